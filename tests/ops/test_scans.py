import numpy as np
import pytest
from hypothesis import given, strategies as st

import tinygrad_lite as tl
from tests.strategies import DTYPES, arrays, dims, sample
from tests.support import check_expression, raises


@pytest.mark.parametrize("name", ["cumsum", "cumprod", "prod"])
@given(x=arrays(dtypes=("float64", *DTYPES)), data=st.data())
def test_parity(torch, name, x, data):
    check_expression(torch, f"x.{name}({data.draw(dims(x.ndim))})", x=x)


@pytest.mark.parametrize("name", ["cumprod", "prod"])
def test_derivatives_at_zeros(name):
    def slope(values, create_graph=False):
        x = tl.tensor(values, requires_grad=True)
        return x, tl.autograd.grad(getattr(x, name)(0).sum(), x, create_graph=create_graph)[0]

    values = np.array([2.0, 0, 3, 0, 5])
    x, first = slope(values, True)
    for place, step in enumerate(np.eye(5)):  # linear in each element, so a whole step is exact
        (second,) = tl.autograd.grad(first[place], x, retain_graph=True)
        np.testing.assert_allclose(second.numpy(), (slope(values + step)[1] - slope(values)[1]))


@pytest.mark.parametrize(
    "row",
    [
        "x.prod()", "x.prod(axis=1, keepdims=True)", "x.float().cumsum(0, dtype=lib.float64)",
        "x.clone().cumsum_(1)", "x.int().cumprod_(0)", raises("x.cumsum()"), "x.diff()",
        "x.diff(2, 0, x)",
        "(x > 0).diff(append=x > 1)", "x.diff(9)", raises("x.diff(-1)"),
    ],
)  # fmt: skip
def test_options(torch, row):
    check_expression(torch, row, x=sample((2, 3)))


def test_prod_of_a_view_whose_base_gained_a_history():
    x, base = tl.tensor([[0.0, 1], [2, 3]], requires_grad=True), tl.zeros(2, 2)
    view = base[:]
    base += x
    view.prod().backward()
    assert x.grad.tolist() == [[6, 0], [0, 0]]


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64", "int8", "uint8", "bool"])
@pytest.mark.parametrize("dim", [0, 1, 2])
def test_running_extremes_with_ties_and_nan(torch, dtype, dim):
    x = sample((30, 40, 35), dtype, ties=True)
    if x.dtype.kind == "f":
        x[::7, 5::9, 3::11] = np.nan
    check_expression(torch, f"(*x.cummax({dim}), *x.cummin({dim}))", 1, x=x)
