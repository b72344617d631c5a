import pytest

import tinygrad_lite as tl
from tests.ops.table import check_row
from tests.strategies import sample
from tests.support import raises

ROWS = [
    "unfold(x, 2)", "unfold(x, (3, 2), (1, 2), (2, 1), (2, 3))", "unfold(x[0].mT, 3, padding=1)",
    "unfold(x[:0], 2)", raises("unfold(x, 5)"), raises("unfold(x, 0)"),
    raises("unfold(x, 2, stride=0)"),
    raises("unfold(x, 2, padding=-1)"), raises("unfold(x[None], 1)"),
]  # fmt: skip


@pytest.mark.parametrize("row", ROWS)
def test_parity(torch, row):
    check_row(torch, f"lib.nn.functional.{row}", x=sample((2, 8, 4, 6)))


def test_the_result_is_never_a_view():
    x = tl.ones(1, 2, 3, 3)
    tl.nn.functional.unfold(x, 1).zero_()
    assert x.all()
