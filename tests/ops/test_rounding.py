import numpy as np
import pytest

import tinygrad_lite as tl
from tests.support import check_expression, raises

DIVISIONS = ["x // y", "x % y", "x.fmod(y)", "x.div(y, rounding_mode='trunc')"]


@pytest.mark.parametrize("row", [*DIVISIONS, "7 // y", "7 % y", "x // -2", "x % 2.5", "x // 0.1"])
@pytest.mark.parametrize("dtype", ["float32", "int64", "int8"])
def test_division_with_each_pair_of_signs(torch, row, dtype):
    x, y = np.array([[-7], [-6], [0], [1], [7]], dtype), np.array([-3, -1, 2], dtype)
    check_expression(torch, row, order=0, x=x, y=y)


@pytest.mark.parametrize("row", [*DIVISIONS, "x // 0", "x % 0"])
@pytest.mark.parametrize("dtype", ["float32", raises("int64")])
def test_division_by_zero(torch, row, dtype):
    check_expression(torch, row, order=0, x=np.array([1, 0], dtype), y=np.zeros(2, dtype))


@pytest.mark.parametrize("row", [*DIVISIONS, "x.floor()", "x.round()"])
def test_large_integers_stay_exact(torch, row):
    check_expression(torch, row, x=np.array([2**62 + 1, -(2**62) - 1]), y=np.array(3))


def test_ties_round_to_even():
    assert tl.tensor([-1.5, -0.5, 0.5, 1.5, 2.5]).round().tolist() == [-2, 0, 0, 2, 2]


def test_floor_division_has_a_zero_gradient():
    x = tl.tensor([1.5, -7.0], requires_grad=True)
    (x // 2).sum().backward()
    assert x.grad.tolist() == [0, 0]
