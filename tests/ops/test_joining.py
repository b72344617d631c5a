import pytest
from hypothesis import given, strategies as st

from tests.strategies import (
    arrays,
    dims,
    sample,
)
from tests.support import check_expression

ROWS = [
    "lib.cat([x, x * x], d)", "lib.cat([x, x.long()], d)", "lib.stack([x, x * x], d)",
    "lib.stack((x,), -1)", "x.split(2, d)", "x.split([1, 2], d)", "x.split(0, d)",
]  # fmt: skip


@pytest.mark.parametrize("row", ROWS)
@given(x=arrays(), data=st.data())
def test_parity(torch, row, x, data):
    check_expression(torch, f"(lambda d: {row})({data.draw(dims(x.ndim))})", x=x)


@pytest.mark.parametrize(
    "row",
    [
        "lib.cat([])", "lib.stack([])", "lib.cat(x)", "lib.cat([x, x.T])", "lib.cat([x, x[0]])",
        "lib.stack([x, x.T])", "lib.cat([lib.tensor([]), x])",
        "lib.cat([lib.tensor([]), x.long()])",
    ],
)  # fmt: skip
def test_odd_lists(torch, row):
    check_expression(torch, row, x=sample((2, 3)))
