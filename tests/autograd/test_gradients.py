import pytest

import tinygrad_lite as tl
from tinygrad_lite.autograd import grad


def test_leaves_and_intermediates_without_touching_grad():
    x = tl.tensor(3.0, requires_grad=True)
    h = x * x
    assert [each.item() for each in grad([h * x, h], [x, h])] == [33, 4]
    assert x.grad is None


def test_derivatives_of_any_order():
    x = tl.tensor(2.0, requires_grad=True)
    y = x**4
    for expected in [32, 48, 48, 24]:
        (y,) = grad(y, x, create_graph=True)
        assert y.item() == expected


def test_unused_inputs():
    x, unused = tl.ones(1, requires_grad=True), tl.ones(2, requires_grad=True)
    with pytest.raises(RuntimeError, match="allow_unused"):
        grad(x + 1, unused)
    assert grad(x + 1, unused, allow_unused=True) == (None,)
    assert grad(x + 1, unused, materialize_grads=True)[0].tolist() == [0, 0]


def test_the_graph_beneath_an_input_is_left_alone():
    x = tl.tensor(3.0, requires_grad=True)
    h = x * x
    grad(h * h, h)
    assert grad(h, x)[0].item() == 6
