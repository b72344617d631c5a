import numpy as np
import pytest

from tests.strategies import sample
from tests.support import check_expression

SHAPES = [(37, 301), (1500, 7), (5, 70, 33)]


@pytest.mark.parametrize("name", ["var", "std", "norm", "amax", "amin", "max", "min", "cumsum"])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_large_inputs_along_each_dim(torch, name, shape):
    x = sample(shape, "float32", ties=True)
    for dim in range(x.ndim):
        check_expression(torch, f"x.{name}(dim={dim})", 1, x=x)
        check_expression(torch, f"x.{name}(dim={dim})", 0, x=x.T)


@pytest.mark.parametrize("name", ["var", "norm", "amax", "argmax", "argmin", "cumsum"])
@pytest.mark.parametrize("special", [np.nan, np.inf, -np.inf])
def test_values_that_are_not_finite(torch, name, special):
    x = sample(SHAPES[0], "float32")
    x[3, 200:] = x[:, 7] = special
    check_expression(torch, f"x.{name}(dim=0), x.{name}(dim=1)", 0, x=x)


@pytest.mark.parametrize("dim", [0, 1])
def test_running_products_of_a_large_input(torch, dim):
    check_expression(torch, f"(1 + x / 50).cumprod({dim})", 1, x=sample(SHAPES[0]))


def test_several_dims(torch):
    row = "x.var(), x.std((1, 2)), x.var((0, 2)), x.amin((0, 1)), x.max(), x.norm()"
    check_expression(torch, row, 1, x=sample(SHAPES[2]))


@pytest.mark.parametrize("name", ["var", "std", "norm"])
@pytest.mark.parametrize("length", [7, 301])
def test_rows_of_zeros_beside_others(torch, name, length):
    x = sample((5, length), "float32")
    x[1] = 0
    check_expression(torch, f"x.{name}(dim=1)", 1, x=x)
