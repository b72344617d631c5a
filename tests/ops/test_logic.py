import numpy as np
import pytest

from tests.strategies import sample
from tests.support import check_expression, raises


@pytest.mark.parametrize("symbol", ["&", "|", "^", "<<", ">>"])
@pytest.mark.parametrize("row", ["x {} y", "x {} True", "3 {} y", "x {} 70", raises("x {} 1.5")])
@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64"])
@pytest.mark.some_raise
def test_operators(torch, row, symbol, dtype):
    x, y = sample(5, dtype), sample(5, "int32", 1, positive=True)
    check_expression(torch, row.format(symbol), x=x, y=y)


def test_logical_operands_are_rounded_to_a_common_type(torch):
    check_expression(torch, "x.logical_and(y)", x=np.ones(2, np.float32), y=np.array(1e-300))
