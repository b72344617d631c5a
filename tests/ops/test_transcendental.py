import numpy as np
import pytest
from hypothesis import given

from tests.strategies import (
    FLOATS,
    arrays,
)
from tests.support import check_expression

NAMES = ["exp", "expm1", "log", "log1p", "sqrt", "rsqrt", "sin", "cos", "tanh"]


@pytest.mark.parametrize("name", NAMES)
@given(x=arrays(dtypes=(*FLOATS, "int64", "bool"), positive=True))
def test_parity(torch, name, x):
    check_expression(torch, f"lib.{name}(x)", x=x)


@pytest.mark.parametrize("name", NAMES)
def test_special_values(torch, name):
    check_expression(torch, f"x.{name}()", order=0, x=np.array([0, -1, np.inf, -np.inf, np.nan]))
