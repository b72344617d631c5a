import pytest

import tinygrad_lite as tl
from tests.strategies import sample
from tinygrad_lite import nn
from tinygrad_lite.autograd import Function, GradcheckError, gradcheck, gradgradcheck


def leaf(*shape):
    return tl.tensor(sample(shape), dtype=tl.float64, requires_grad=True)


def square_with(slope):
    class Square(Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x * x

        @staticmethod
        def backward(ctx, grad):
            return grad * slope(*ctx.saved_tensors)

    return Square.apply


@pytest.mark.parametrize("check", [gradcheck, gradgradcheck])
def test_right_derivatives_pass_and_leave_the_inputs_alone(check):
    x, y = leaf(2, 3), leaf()
    before = x.tolist()
    assert check(lambda x, n, y: (x.tanh() * y**n, x.argmax(), x.t()), (x.t(), 2, y))
    assert (x.tolist(), x.grad) == (before, None)


def test_parameters_are_varied_where_they_lie():
    layer, x = nn.Linear(3, 2).double(), leaf(2, 3)
    assert gradcheck(lambda *_: layer(x), tuple(layer.parameters()))


def test_wrong_derivatives_fail():
    with pytest.raises(GradcheckError, match="output 0 with respect to input 0"):
        gradcheck(square_with(lambda x: 2.01 * x), leaf(3))
    assert not gradcheck(lambda x: x.detach() * 2, leaf(3), raise_exception=False)
    first_order_only = square_with(lambda x: 2 * x.detach())
    assert gradcheck(first_order_only, leaf(3))
    assert not gradgradcheck(first_order_only, leaf(3), raise_exception=False)


def test_a_backward_that_varies_fails():
    noisy = square_with(lambda x: 2 * x + tl.rand_like(x) * 1e-8)
    with pytest.raises(GradcheckError, match="not reentrant"):
        gradcheck(noisy, leaf(3))
    assert gradcheck(noisy, leaf(3), nondet_tol=1e-7)


def test_unsuitable_inputs_are_pointed_out():
    with pytest.raises(ValueError, match="at least one"):
        gradcheck(tl.exp, tl.ones(2))
    with pytest.warns(UserWarning, match="use float64"):
        gradcheck(tl.exp, leaf(2).float(), raise_exception=False)
