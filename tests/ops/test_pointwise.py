import pytest

from tests.strategies import (
    sample,
)
from tests.support import check_expression


@pytest.mark.parametrize("row", ["(x * y).relu()", "x.t().sigmoid()"])
def test_arrays_large_enough_to_be_fused(torch, kernels, row):
    x, y = sample((96, 96), "float32"), sample((96, 96), "float32", 1)
    check_expression(torch, row, order=1, x=x, y=y)


@pytest.mark.parametrize("row", ["x[::2, ::3] * y[0]", "x[:, :1].expand(6, 2) * y"])
@pytest.mark.parametrize("then", ["exp()", "sum(0)", "softmax(0)", "mm(y.T)", "max(1)"])
def test_operands_with_gaps_and_repeats(torch, row, then):
    x, y = sample((6, 6)), sample((6, 2), seed=1)
    for operand in [f"({row})", row.partition(" * ")[0]]:
        check_expression(torch, f"{operand}.{then}", x=x, y=y)
