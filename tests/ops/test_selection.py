import numpy as np
import pytest
from hypothesis import given, strategies as st

from tests.strategies import (
    FLOATS,
    broadcastable,
    sample,
)
from tests.support import check_expression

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


@pytest.mark.parametrize("row", ["x & y", "x | y", "x ^ y", "~x", "x & True", "1 | x"])
@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64"])
def test_bitwise(torch, row, dtype):
    check_expression(torch, row, x=sample(5, dtype), y=sample(5, "bool", 1))


@pytest.mark.parametrize(
    "row",
    ["x.isnan()", "x.isinf()", "x.isfinite()", "x.maximum(x * 0)", "x.clamp(0, 1)", "x == x"],
)
def test_special_values(torch, row):
    check_expression(torch, row, order=0, x=np.array([0, np.inf, -np.inf, np.nan]))


@pytest.mark.parametrize("row", ["x.clamp()", "lib.where(x, x, x)", "x < x[:2]"])
def test_errors(torch, row):
    check_expression(torch, row, x=sample(3))
