import math

import pytest
from hypothesis import given

import tinygrad_lite as tl
from tests.ops.table import check_row, with_dims

ROWS = [
    "x.tril()", "x.triu(1)", "lib.tril(x, diagonal=-1)", "x.triu(-9)", "x.clone().tril_(1)",
    "x.diag()", "x.diag(-1)", "x.diagonal(1, d, e)", "x.diagonal(-5)", "x.diag_embed(-1, d, -1)",
    "x.diagflat(1)", "x.reshape(1, -1).expand(2, -1).trace()", "x.unfold(d, 2, 1)",
    "x.unfold(d, 1, 2)", "x.unfold(d, 3, 1)",
    "x.clone().fill_diagonal_(1)", "x.flatten().repeat(2).view(-1, 2).fill_diagonal_(1, True)",
    "(y := x.clone(), y.diagonal().mul_(y.diagonal().detach().clone()))[0]",
]  # fmt: skip


@pytest.mark.parametrize("row", ROWS)
@given(case=with_dims())
def test_parity(torch, row, case):
    x, d, e = case
    check_row(torch, row, x=x, d=d, e=e)


@pytest.mark.parametrize("side", [3, 400])
def test_a_triangle_clears_infinities(kernels, side):
    mask = tl.full((side, side), -math.inf).triu(1)
    assert (mask == 0).sum() == side * (side + 1) // 2
