import numpy as np
import pytest

import tinygrad_lite as tl
from tinygrad_lite.core.op import Op
from tinygrad_lite.kernels.runtime.routine import Routine


def product_kernel(wanted, x, y):
    return np.asarray(x * y), lambda grad: [grad * y, grad * x]


PRODUCT = Op("product", Routine(driver=product_kernel), definition=lambda x, y: x * y)


@pytest.mark.parametrize("value", [0.0, 3.0])
def test_an_input_used_twice_has_derivatives_of_every_order(kernels, value):
    x = tl.full((2,), value, requires_grad=True)
    y = PRODUCT(PRODUCT(x, x), x)
    for expected in [3 * value**2, 6 * value, 6]:
        (y,) = tl.autograd.grad(y.sum(), x, create_graph=True)
        assert y.tolist() == [expected] * 2


def test_a_retained_graph_gives_the_same_gradient_again(kernels):
    x = tl.tensor(3.0, requires_grad=True)
    y = PRODUCT(x, x)
    y.backward(retain_graph=True)
    y.backward()
    assert x.grad.item() == 12


def test_overwriting_an_input_is_noticed(kernels):
    factor = tl.tensor(2.0)
    y = PRODUCT(tl.tensor(3.0, requires_grad=True), factor)
    factor.zero_()
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        y.backward()
