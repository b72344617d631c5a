import pytest
from hypothesis import given, strategies as st

import tinygrad_lite as tl
from tests.strategies import arrays, dims
from tests.support import check_expression

ROWS = [
    "x.reshape(-1)", "x.reshape(2, -1)", "x.reshape(())", "x.reshape(-1, -1)", "x.reshape(-2)",
    "x.view(-1)", "x.view_as(x)", "x.flatten()", "x.flatten(1)", "x.flatten(0, d)", "x.squeeze()",
    "x.squeeze(d)", "x.unsqueeze(d)", "x.unsqueeze(4)", "x.transpose(0, d)", "x.t()",
    "x.permute(2, 0, 1)", "x.permute(0, 0)", "x.expand(2, *x.shape)", "x.expand(-1, 3)",
    "x[None].expand(3, *x.shape)", "x.contiguous()",
]  # fmt: skip


@pytest.mark.parametrize("row", ROWS)
@given(x=arrays(), data=st.data())
def test_parity(torch, row, x, data):
    check_expression(torch, f"(lambda d: {row} ** 2)({data.draw(dims(x.ndim))})", x=x)


@pytest.mark.parametrize(
    "row", ["x.view(6)", "x.T", "x.mT", "x[1]", "x.unsqueeze(0)", "x.flatten()"]
)
def test_views_share_memory(row):
    x = tl.zeros(2, 3)
    view = eval(row)
    x += 1
    assert (view == 1).all()
