import pytest
from hypothesis import given

import tinygrad_lite as tl
import tinygrad_lite as torch
from tests.ops.table import check_row, with_dims
from tests.support import raises

ROWS = [
    "x.reshape(-1)", "x.reshape(2, -1)", "x.reshape(())", raises("x.reshape(-1, -1)"),
    raises("x.reshape(-2)"),
    "x.view(-1)", "x.view_as(x)", "x.flatten()", "x.flatten(1)", "x.flatten(0, d)", "x.squeeze()",
    "x.squeeze(d)", "x.unsqueeze(d)", raises("x.unsqueeze(4)"), "x.transpose(0, d)", "x.t()",
    "x.permute(2, 0, 1)", raises("x.permute(0, 0)"), "x.expand(2, *x.shape)",
    raises("x.expand(-1, 3)"),
    "x[None].expand(3, *x.shape)", "x.contiguous()",
    "x.movedim(d, e)", "x.movedim((0, -1), (d, e))", "x.swapaxes(d, e)", "x.unflatten(d, (2, -1))",
    "x.ravel()", "x.squeeze(d, e)", "x.expand(2, 3, 4)", "lib.broadcast_tensors(x, lib.ones(2, 1))",
    "lib.atleast_2d(x)", "lib.atleast_3d(x, x)", "x.detach().unsqueeze_(d)",
    "lib.meshgrid(x.flatten(), x.flatten()[:2], x.flatten()[1:], indexing='xy')",
    "x.clone()[None].squeeze_(0)", "lib.meshgrid([x, x], indexing='ij')",
    "x.unsqueeze(axis=d).squeeze(axis=d)",
]  # fmt: skip


@pytest.mark.parametrize("row", ROWS)
@given(case=with_dims())
def test_parity(torch, row, case):
    x, d, e = case
    check_row(torch, row, x=x, d=d, e=e)


@pytest.mark.parametrize(
    "row",
    [
        "x.view(6)",
        "x.T",
        "x.mT",
        "x[1]",
        "x.unsqueeze(0)",
        "x.flatten()",
        "x.diagonal()",
        "x.unfold(1, 2, 1)",
        "x.narrow(1, 1, 2)",
        "x.unbind(1)[0]",
        "x.chunk(2)[1]",
        "x.movedim(0, 1)",
        "x.view(tl.int32).view(tl.float32)",
    ],
)
def test_views_share_memory(row):
    x = tl.zeros(2, 3)
    view = eval(row)
    x += 1
    assert (view == 1).all()


def test_expand_needs_a_size_for_a_new_dimension():
    with pytest.raises(RuntimeError, match="need sizes"):
        torch.tensor(1.0).expand(-1)
