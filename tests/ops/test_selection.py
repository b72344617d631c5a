import numpy as np
import pytest
from hypothesis import given, strategies as st

from tests.strategies import (
    FLOATS,
    broadcastable,
    sample,
)
from tests.support import check_expression, raises

ROWS = [
    "x == y", "x != y", "x < y", "x <= y", "x > y", "x >= y", "x > 0.5", "1 == x",
    "x.maximum(y)", "x.minimum(y)", "lib.max(x, y)", "lib.min(x, y)", "lib.where(x > y, x, y)",
    "lib.where(x > 0, x, 0.5)", "lib.where(x > 0, 1.0, 0)", "lib.where(x > 0, 1, 2)",
    "x.clamp(-1.5, 1.5)", "x.clamp(min=0.5)", "x.clamp(max=y)", "x.clamp(1.5, 0.5)",
]  # fmt: skip


@pytest.mark.parametrize("row", ROWS)
@given(data=st.data(), dtype=st.sampled_from([*FLOATS, "int64"]))
def test_parity(torch, row, data, dtype):
    x, y = data.draw(broadcastable(dtypes=[dtype]))
    check_expression(torch, row, x=x, y=y)


@pytest.mark.parametrize(
    "row",
    [
        "x.where(m, 2)", "x.where(m, x * 2)", "lib.where(m)", "lib.where(x)",
        "x.masked_fill(m, x[0, 0])", "x[0].masked_fill(m, 1)", "x.masked_fill(m[0], 1.5)",
        "x.masked_fill(m, -lib.inf)", raises("x.masked_fill(m, 1e40)"), "x.masked_fill(m, 300)",
        "x.masked_fill(m, -1)", raises("x.masked_fill(m, x[0])"), raises("x.masked_fill(x, 0)"),
        "x.clamp(0, 300)",
        "x.equal(x[0])", "x.equal(x.double())", raises("x.isclose(x.double())"),
        raises("x.allclose(x, rtol=-1)"),
    ],
)  # fmt: skip
@pytest.mark.parametrize("dtype", ["float32", "int64", "uint8"])
@pytest.mark.some_raise
def test_options(torch, row, dtype):
    check_expression(torch, row, x=sample((2, 3), dtype), m=sample((2, 3), "bool"))


@pytest.mark.parametrize(
    "row",
    ["x.isnan()", "x.isinf()", "x.isfinite()", "x.maximum(x * 0)", "x.clamp(0, 1)", "x == x"],
)
def test_special_values(torch, row):
    check_expression(torch, row, order=0, x=np.array([0, np.inf, -np.inf, np.nan]))


@pytest.mark.parametrize("row", ["x.clamp()", "lib.where(x, x, x)", "x < x[:2]"])
@pytest.mark.raises
def test_errors(torch, row):
    check_expression(torch, row, x=sample(3))
