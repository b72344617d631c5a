import numpy as np
import pytest

import tinygrad_lite as tl
from tests.explain.scene import AWKWARD, new_axes, render
from tinygrad_lite import nn
from tinygrad_lite.explain import cost_surface


def bowl(**options):
    w, b = tl.zeros(2, 2, requires_grad=True), tl.tensor(0.5)
    options = {"x": (-2, 2), "y": (-3, 1), "steps": 5} | options
    return cost_surface(
        lambda: (w[1, 0] - 1) ** 2 + 3 * (b + 2) ** 2, (w, (-1, 0)), (b, ()), **options
    )


def of_formula(formula):
    w = tl.zeros(2)
    return cost_surface(lambda: formula(w[0], w[1]), (w, 0), (w, 1), steps=5)


def marks(ax):
    return {line.get_label().split()[0]: line for line in ax.lines}


def test_the_grid_holds_the_cost_and_its_minimum():
    surface = bowl()
    np.testing.assert_allclose(
        surface.cost, (surface.x - 1) ** 2 + 3 * (surface.y[:, None] + 2) ** 2
    )
    assert (surface.minimum, surface.minimum_cost, surface.current) == ((1, -2), 0, (0, 0.5))
    assert "minimum 0 at (1, -2)" in repr(surface)
    assert bowl(y=None).y.tolist() == [-0.5, 0, 0.5, 1, 1.5]


def test_the_loss_may_differentiate_even_under_no_grad():
    w, t = tl.zeros(2), tl.tensor(2.0, requires_grad=True)
    with tl.no_grad():
        surface = cost_surface(
            lambda: tl.autograd.grad(w[0] * t * t + w[1] * t, t)[0], (w, 0), (w, 1), steps=3
        )
    np.testing.assert_allclose(surface.cost, 4 * surface.x + surface.y[:, None])


def test_tied_weights_move_together_and_cannot_be_both_axes():
    first, second = nn.Linear(1, 1, bias=False), nn.Linear(1, 1)
    second.weight = first.weight

    def loss():
        return second(first(tl.ones(1)))

    surface = cost_surface(loss, (first.weight, (0, 0)), (second.bias, 0), steps=3)
    np.testing.assert_allclose(surface.cost, surface.x**2 + surface.y[:, None], atol=1e-6)
    with pytest.raises(ValueError, match="same element"):
        cost_surface(loss, (first.weight, (0, 0)), (second.weight[0], 0))


@pytest.mark.parametrize("projection", [None, "3d"])
def test_cells_that_are_not_finite_are_passed_over(projection):
    partly = of_formula(lambda a, b: a.sqrt() + 1 / b**2)
    assert partly.minimum == (0, -1)
    assert "13 of the costs are not finite" in repr(partly)
    nowhere = of_formula(lambda a, b: a * tl.nan)
    with pytest.raises(ValueError, match="NaN at every point"):
        _ = nowhere.minimum
    assert "25 of the costs" in repr(nowhere)
    for surface in (partly, nowhere, of_formula(lambda a, b: 1.0)):
        render(surface.plot(new_axes(projection)))


def test_a_contour_plot_marks_the_minimum_and_the_path():
    ax, path = new_axes(), [(-2, 1), tl.tensor([0.0, -1], requires_grad=True), (1e9, 0)]
    assert bowl(labels=(AWKWARD, "b")).plot(ax, path=path) is ax
    render(ax)
    assert marks(ax)["minimum"].get_xydata().tolist() == [[1, -2]]
    assert marks(ax)["path"].get_xydata().tolist() == [[-2, 1], [0, -1], [1e9, 0]]
    assert (ax.get_xlabel(), ax.get_xlim()) == (AWKWARD, (-2, 2))


def test_in_three_dimensions_the_path_lies_on_the_surface():
    ax = bowl().plot(new_axes("3d"), path=[(-2, 1), (0, -1)])
    assert marks(ax)["path"].get_data_3d()[2].tolist() == [36, 4]


def test_steep_costs_get_a_logarithmic_scale():
    steep = of_formula(lambda a, b: (9 * a).exp())
    assert steep.plot(new_axes("3d")).get_zlabel() == "cost (log scale)"
    assert steep.plot(new_axes("3d"), log=False).get_zlabel() == "cost"


def test_a_notebook_gets_a_picture_with_labels_escaped():
    page = bowl(labels=(AWKWARD, "b"))._repr_html_()
    assert page.startswith('<img src="data:image/png')
    assert page.count("<") == 1


W = tl.zeros(2, 2)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"loss": W.sum()}, TypeError, "function without arguments"),
        ({"loss": lambda: W}, ValueError, r"one number, got shape \(2, 2\)"),
        ({"loss": lambda: None}, TypeError, "got NoneType"),
        ({"first": W}, TypeError, r"pair \(tensor, index\)"),
        ({"first": (W, 0)}, IndexError, "does not pick one element"),
        ({"first": (W, (0, 2))}, IndexError, "does not pick one element"),
        ({"first": (W, (0, slice(1)))}, TypeError, "an integer or a tuple"),
        ({"first": (W.long(), (0, 0))}, TypeError, "floating point"),
        ({"first": (tl.zeros(1).expand(3), 0)}, RuntimeError, "expanded"),
        ({"x": (1, 1)}, ValueError, "low < high"),
        ({"y": 3}, TypeError, "y must be a pair"),
        ({"steps": 1}, ValueError, "at least 2"),
        ({"labels": "ab"}, ValueError, "pair of names"),
    ],
)
def test_bad_arguments(change, error, message):
    with pytest.raises(error, match=message):
        cost_surface(**{"loss": W.sum, "first": (W, (0, 0)), "second": (W, (0, 1))} | change)
    assert not W.any()


def test_bad_plot_options():
    surface = bowl()
    for options, message in [
        ({"kind": "pie"}, "kind must be"),
        ({"kind": "3d"}, "cannot be drawn on"),
        ({"path": [1, 2]}, "pairs"),
        ({"log": True}, "all positive"),
    ]:
        with pytest.raises(ValueError, match=message):
            surface.plot(new_axes(), **options)
    with pytest.raises(TypeError, match="ax must be"):
        surface.plot([(0, 0)])
