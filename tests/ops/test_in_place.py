import pytest

from tests.strategies import (
    sample,
)
from tests.support import check_expression

ROWS = [
    "add_(y)", "add_(y, alpha=2)", "sub_(y)", "mul_(y)", "div_(y)", "pow_(2)", "relu_()",
    "clamp_(-0.5, 0.5)", "copy_(y)", "fill_(0.5)", "zero_()", "add_(y.expand(4, 2, 3))",
]  # fmt: skip


@pytest.mark.parametrize("row", ROWS)
@pytest.mark.parametrize("target", ["z", "z[1:]", "z.t().t()", "x", "z.long()"])
def test_parity(torch, row, target):
    expression = f"(lambda z: ({target}.{row} * 1, z * z))(x * 2)"
    check_expression(torch, expression, x=sample((2, 3)), y=sample(3, seed=1))
