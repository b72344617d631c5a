import numpy as np
import pytest
from hypothesis import given, strategies as st

import tinygrad_lite as tl
from tests.strategies import (
    FLOATS,
    INTEGERS,
    arrays,
    dim_tuples,
    dims,
    sample,
)
from tests.support import check_expression

ONE_DIM = ["max", "min", "argmax", "argmin"]
MANY_DIMS = ["sum", "mean", "amax", "amin", "all", "any"]


@pytest.mark.parametrize("name", ONE_DIM + MANY_DIMS)
@given(x=arrays(dtypes=FLOATS + INTEGERS), data=st.data(), keepdim=st.booleans())
def test_along_dims(torch, name, x, data, keepdim):
    dim = data.draw(dims(x.ndim) if name in ONE_DIM else dim_tuples(x.ndim))
    check_expression(torch, f"x.{name}({dim}, keepdim={keepdim})", x=x)


@pytest.mark.parametrize("name", ONE_DIM + MANY_DIMS)
@pytest.mark.parametrize("shape", [(), (2, 3), (0, 2)], ids=str)
@pytest.mark.some_raise
def test_over_everything(torch, name, shape):
    for dtype in [*FLOATS, *INTEGERS]:
        check_expression(torch, f"lib.{name}(x)", x=sample(shape, dtype, ties=True))


@pytest.mark.parametrize("name", ONE_DIM + MANY_DIMS)
@pytest.mark.parametrize("dim", [0, 1, 2])
@pytest.mark.some_raise
def test_nan_and_empty_and_missing_dims(torch, name, dim):
    for x in [np.array([[1, np.nan, 2], [3, 0, np.inf]]), np.zeros((0, 2))]:
        check_expression(torch, f"x.{name}({dim})", order=0, x=x)


@pytest.mark.parametrize(
    "row",
    [
        "x.sum((0, -1))", "x.sum(axis=1, keepdims=True)", "x.int().sum(dtype=lib.int8)",
        "x.sum(())",
        "(x > 0).sum(0)", "x.long().mean(dtype=lib.float64)", "x.max(1).values", "x.all(())",
        "x.any(())", "(x > 0).max()", "x.argmax(keepdim=True)",
    ],
)  # fmt: skip
def test_options(torch, row):
    check_expression(torch, row, x=sample((2, 3)))


@pytest.mark.parametrize("dim", [0, 1])
def test_long_float32_sums_keep_their_digits(dim):
    x = tl.full((200_000, 2) if dim == 0 else (2, 200_000), 0.1)
    np.testing.assert_allclose(x.sum(dim).numpy(), 20_000, rtol=1e-6)


@pytest.mark.parametrize("name", ["max", "min", "prod", "median", "nanmedian"])
def test_keepdim_without_a_dim_is_refused(name):
    with pytest.raises(TypeError, match="needs a dim"):
        getattr(tl.ones(2, 3), name)(keepdim=True)


def test_a_numpy_integer_serves_as_a_dim():
    x, dim = tl.tensor([[1, 0], [1, 0]]), np.int64(0)
    assert x.all(dim).tolist() == x.any(dim).tolist() == [True, False]
    with pytest.raises(IndexError, match="needs elements"):
        x[:0].amax(dim)


@pytest.mark.parametrize("name", ["sum", "max", "var", "sort", "cumsum", "softmax", "squeeze"])
def test_dim_and_axis_are_not_both_taken(name):
    with pytest.raises(TypeError, match="both dim=1 and axis=0"):
        getattr(tl, name)(tl.ones(2, 3), dim=1, axis=0)
