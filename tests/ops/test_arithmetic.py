import numpy as np
import pytest
from hypothesis import given

import tinygrad_lite as tl
from tests.ops.table import check_row
from tests.strategies import (
    DTYPES,
    FLOATS,
    INTEGERS,
    arrays,
    broadcastable,
    sample,
)
from tests.support import check_expression, check_parity, raises

UNARY = ["-x", "+x", "abs(x)"]
BINARY = ["x + y", "x - y", "x * y", "x / y", "x % y"]
WITH_NUMBERS = [
    "x + 2", "2.5 - x", "x * True", "3 / x", "x / 2", "x * np.float64(1.5)", "x + np.int64(2)",
    "x * np.float32(2)", "x ** 2", "x ** 3", "x ** 0", "x ** 1", "x ** -1", "x ** 0.5",
    "x ** -0.5", "x ** 1.7", "x ** 2.0", "2 ** x", "0.5 ** x", raises("x + 'a'"),
    raises("x + None"),
    "x.add(2, alpha=0.5)", "x.add(x, alpha=0.5)", "x.add(x, alpha=1.0)", "x ** 8",
    "x.add(x, alpha=lib.tensor(2))", "x.addcmul(x, x, value=2.5)",
    raises("x.div(2, rounding_mode='up')"),
    "lib.pow(2, x)", raises("x - True"), "x.lerp(x.double(), 0.5)",
]  # fmt: skip


@pytest.mark.parametrize("row", UNARY)
@given(x=arrays(dtypes=FLOATS + INTEGERS))
def test_unary(torch, row, x):
    check_expression(torch, row, x=x)


@pytest.mark.parametrize("row", BINARY)
@given(pair=broadcastable(dtypes=FLOATS + INTEGERS, positive=True))
def test_broadcasting(torch, row, pair):
    x, y = pair
    check_expression(torch, row, x=x, y=y.astype(x.dtype))


@given(pair=broadcastable(dtypes=["float64"], positive=True))
def test_power_of_tensors(torch, pair):
    check_parity(torch, lambda lib, x, y: x**y, *pair, order=2)


def test_power_at_zero(torch):
    check_expression(torch, "x ** y", order=1, x=np.zeros(3), y=np.array([0.0, 1.0, 2.0]))


@pytest.mark.parametrize("row", ["x + y", "x - y", "x * y", "x / y", "x ** y"])
@pytest.mark.parametrize("shape", [(), (3,)])
def test_type_promotion(torch, row, shape):
    for first in DTYPES:
        for second in DTYPES:
            if "bool" not in (first, second) or row not in ("x - y", "x ** y"):
                x, y = sample(3, first, ties=True), sample(shape, second, 1, True, True)
                check_expression(torch, row, order=0, x=x, y=y)


@pytest.mark.no_slopes
def test_each_gradient_has_the_dtype_of_its_input(torch):
    x, y = np.float32([1, 2]), np.array(3.0)
    check_parity(torch, lambda lib, *xs: lib.autograd.grad((xs[0] * xs[1]).sum(), xs), x, y)


@pytest.mark.parametrize("row", WITH_NUMBERS)
@pytest.mark.parametrize("dtype", [*FLOATS, "int32"])
@pytest.mark.some_raise
def test_with_numbers(torch, row, dtype):
    check_expression(torch, row, x=sample(4, dtype, positive=True))


@pytest.mark.parametrize("row", ["x + x[:2]", "-m", "m - m", "x - m", "m - x", "1 - m", "m - 1"])
@pytest.mark.raises
def test_errors(torch, row):
    check_expression(torch, row, x=sample(3), m=sample(3, "bool"))


def test_negative_integer_exponents(torch):
    x, y = np.array([[-2], [-1], [0], [1], [2]]), np.array([-3, -2, 0, 2])
    check_expression(torch, "x ** y", x=x, y=y)


@pytest.mark.parametrize("row", [*UNARY, "x / 0", "0 / x", "x * 0", "x - x"])
def test_special_values(torch, row):
    check_expression(torch, row, order=0, x=np.array([0, np.inf, -np.inf, np.nan]))


def test_two_numbers_divide_to_a_tensor():
    whole, real = tl.div(-7, 2, rounding_mode="trunc"), tl.div(7.0, 2)
    assert (whole.item(), whole.dtype, real.item(), real.dtype) == (-3, tl.int64, 3.5, tl.float32)


@pytest.mark.parametrize("name", ["add", "sub", "mul", "div"])
@pytest.mark.parametrize("numbers", [(3, 2), (3, 0.5), (0.5, 3), (np.float64(1.5), 2)])
def test_two_plain_numbers_give_a_tensor(name, numbers, real_torch):
    ours, theirs = (getattr(library, name)(*numbers) for library in (tl, real_torch))
    assert (ours.tolist(), str(ours.dtype)) == (pytest.approx(theirs.item()), str(theirs.dtype))


def test_addcdiv_needs_only_one_float_in_its_quotient():
    x, whole = tl.tensor([2.0]), tl.tensor([4])
    assert (tl.addcdiv(x, whole, x).item(), tl.addcdiv(x, x, whole).item()) == (4, 2.5)
    with pytest.raises(RuntimeError, match="does not divide integers"):
        tl.addcdiv(x, whole, whole)


@pytest.mark.parametrize(
    "row", ["lib.floor_divide(-5, 2)", "lib.div(np.int64(-5), 2, rounding_mode='trunc')"]
)
def test_rounded_division_of_two_numbers(torch, row):
    check_row(torch, row)
