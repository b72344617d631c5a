import re

import pytest

import tinygrad_lite as tl
from tests.explain.scene import classifier, new_axes, render
from tinygrad_lite import explain, nn


def both(model, x):
    backward = explain.backward_trace(model, x, None, lambda output, _: output.square().sum())
    return explain.forward_trace(model, x), backward


def readable(ax):
    """Return the texts, which must be 11 pixels high or more and inside the figure."""
    texts, frame = render(ax), ax.figure.bbox.padded(1)
    for text in ax.texts:
        assert text.get_size() >= 8.25
        assert all(frame.contains(*corner) for corner in text.get_window_extent().corners())
    return texts


@pytest.mark.parametrize(
    ("activation", "x", "step", "wanted"),
    [(nn.Sigmoid, [-2.0, -2], "h", "[0.5, 0.00247]"), (nn.ReLU, [1.6, 1.2], 3, "[1, 1.2, 0]")],
)
def test_text_and_picture_print_the_same_numbers(activation, x, step, wanted):
    for trace in both(classifier(activation), tl.tensor(x)):
        ax = trace.plot(trace.axes(320))
        assert ax.figure.bbox.width == pytest.approx(320)
        drawn = readable(ax)
        for each in trace:
            text = explain.number(getattr(each, "gradient", each.values))
            assert text in repr(trace)
            assert set(re.findall(r"[^][, ]+", text)) <= set(drawn)
    forward = explain.forward_trace(classifier(activation), tl.tensor(x))
    assert explain.number(forward[step].values) == wanted


def test_every_class_of_a_tie_is_bold():
    ax = explain.forward_trace(lambda x: x + 1, tl.tensor([1.0, 0, 1])).plot(new_axes())
    bold = [text.get_text() for text in ax.texts if text.get_weight() == "bold"]
    assert [text for text in bold if "class" in text] == ["class 0", "class 2"]


@pytest.mark.parametrize("width", [None, 320])
def test_a_large_model_gets_an_overview_under_whole_names(width):
    name, model = "an_encoder_with_a_long_name", nn.Sequential()
    blocks = [nn.Sequential(nn.Linear(9, 9), *[nn.Tanh() for _ in range(3)]) for _ in range(14)]
    model.add_module(name, nn.Sequential(*blocks))
    for trace in both(model, tl.ones(9)):
        assert {f"{name}.{k}" for k in range(14)} <= set(readable(trace.plot(trace.axes(width))))


def test_legends_lie_outside_the_data():
    w = tl.zeros(2)
    for result in (explain.plot_losses(), explain.cost_surface(w.sum, (w, 0), (w, 1), steps=2)):
        for ax in (result.axes(320), new_axes()):
            render(result.plot(ax))
            assert ax.get_legend().get_window_extent().y0 >= 0
            assert not ax.get_legend().get_window_extent().overlaps(ax.bbox)


def test_a_narrow_picture_breaks_a_matrix_between_its_rows():
    x, loss = tl.tensor([2.0, 1.5]), nn.CrossEntropyLoss()
    trace = explain.backward_trace(classifier(), x, tl.tensor(0), loss)
    assert "[0.00794, 0.0238]]" in readable(trace.plot(trace.axes(320), step="logits"))
