import pytest
from hypothesis import given

import tinygrad_lite as torch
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


@pytest.mark.parametrize("cut", [lambda x: x.unbind(), lambda x: x.split([0, 1, 0, 2])])
def test_parts_of_a_tensor_without_history_follow_later_writes(cut):
    base, weight = torch.zeros(3, 2), torch.ones(2, requires_grad=True)
    *_, last = cut(base)
    last.add_(weight * 3)
    assert base[2].tolist() == [3, 3]
    assert last._version == base._version
    base.mul_(2)
    (last.sum() / len(last.view(-1, 2))).backward()
    assert weight.grad.tolist() == [6, 6]
