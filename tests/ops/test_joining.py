import pytest
from hypothesis import given

from tests.ops.table import check_row, with_dims
from tests.strategies import (
    sample,
)
from tests.support import check_expression, raises

ROWS = [
    "lib.cat([x, x * x], d)", "lib.cat([x, x.long()], d)", "lib.stack([x, x * x], d)",
    "lib.stack((x,), -1)", "x.split(2, d)", "x.split([1, 2], d)", raises("x.split(0, d)"),
    "x.chunk(3, d)", "x.unbind(d)", "x.tensor_split(3, d)", "x.tensor_split([2, 1], d)",
    "lib.stack([x] * 5, axis=d)", "lib.hstack([x, x])", "lib.vstack([x, x])", "lib.dstack([x, x])",
    "lib.column_stack([x, x])", "x.narrow(d, -2, 1)", "x.narrow(d, 1, 2)", "x.select(d, 1)",
]  # fmt: skip


@pytest.mark.parametrize("row", ROWS)
@given(case=with_dims())
def test_parity(torch, row, case):
    x, d, e = case
    check_row(torch, row, x=x, d=d, e=e)


@pytest.mark.parametrize(
    "row",
    [
        raises("lib.cat([])"), raises("lib.stack([])"), raises("lib.cat(x)"),
        raises("lib.cat([x, x.T])"), raises("lib.cat([x, x[0]])"),
        raises("lib.stack([x, x.T])"), "lib.cat([lib.tensor([]), x])",
        "lib.cat([lib.tensor([]), x.long()])",
    ],
)  # fmt: skip
def test_odd_lists(torch, row):
    check_expression(torch, row, x=sample((2, 3)))
