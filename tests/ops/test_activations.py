import numpy as np
import pytest
from hypothesis import given

from tests.strategies import (
    FLOATS,
    arrays,
)
from tests.support import check_expression

NAMES = ["relu", "sigmoid"]


@pytest.mark.parametrize("name", NAMES)
@given(x=arrays(dtypes=(*FLOATS, "int64")))
def test_parity(torch, name, x):
    check_expression(torch, f"lib.{name}(x)", x=x)


@pytest.mark.parametrize("name", NAMES)
def test_special_values(torch, name):
    x = np.array([0, 1e3, -1e3, np.inf, -np.inf, np.nan])
    check_expression(torch, f"x.{name}()", order=1, x=x)
