import pytest
from hypothesis import given

from tests.ops.table import check_row, with_dims
from tests.support import raises

ROWS = [
    "x.repeat(2, 1, 3)", "x.repeat((2,))", "x.repeat(0, 2, 1)", "x.tile(2, 3)",
    "lib.tile(x, dims=(2,))", "x.repeat_interleave(2)", "x.repeat_interleave(3, d)",
    "x.repeat_interleave(0, dim=d)", "x.repeat_interleave(lib.tensor([2, 0, 1]), d)",
    "x.repeat_interleave(lib.tensor(2), d)", "x.repeat_interleave(2, output_size=4)",
    "x.flip(d)", "x.flip(d, e)", "lib.flip(x, [])", "x.fliplr()", "x.flipud()", "x.roll(1)",
    "x.roll(-5, d)", "x.roll((1, 2), (d, e))", raises("x.roll((1, 2), d)"),
]  # fmt: skip


@pytest.mark.parametrize("row", ROWS)
@given(case=with_dims())
def test_parity(torch, row, case):
    x, d, e = case
    check_row(torch, row, x=x, d=d, e=e)


@pytest.mark.parametrize(
    "row",
    [
        "lib.repeat_interleave(lib.tensor([1, 0, 2]))", raises("lib.ones(2).repeat_interleave(-1)"),
        raises("lib.ones(2).repeat_interleave(lib.tensor([1, -1]))"),
        raises("lib.ones(2).repeat_interleave(0.5)"),
        "lib.repeat_interleave(lib.tensor([2], dtype=lib.int32))", raises("lib.ones(2).repeat(-1)"),
    ],
)  # fmt: skip
def test_counts(torch, row):
    check_row(torch, row)
