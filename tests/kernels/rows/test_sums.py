import itertools
import math

import numpy as np
import pytest

from tests.kernels.layouts import LAYOUTS, whole_numbers
from tinygrad_lite.kernels.rows.sums import total

pytestmark = pytest.mark.usefixtures("kernels")


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "shape", [(3, 5), (70, 3, 2), (67, 5, 1, 33), (2, 20011), (20011, 3), (0, 9000)], ids=str
)
def test_every_choice_of_axes(shape, layout):
    x = LAYOUTS[layout](whole_numbers(shape))
    for count in range(x.ndim + 1):
        for axes in itertools.combinations(range(x.ndim), count):
            got = total(x, axes)
            np.testing.assert_array_equal(got, x.sum(axes, keepdims=True), strict=True)
            assert not np.may_share_memory(got, x)


def test_zero_strides():
    x = np.broadcast_to(whole_numbers((50, 1)), (7, 50, 40))
    np.testing.assert_array_equal(total(x, (0, 2)), x.sum((0, 2), keepdims=True))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("shape", "axis"), [((1, 1_000_003), 1), ((300_001, 3), 0), ((2500, 3), 0)], ids=str
)
def test_long_sums_keep_their_digits(shape, axis, dtype):
    x = np.random.default_rng(0).uniform(0.1, 0.11, shape).astype(dtype)
    want = [math.fsum(line.tolist()) for line in np.moveaxis(x, axis, -1)]
    np.testing.assert_allclose(total(x, (axis,)).ravel(), want, rtol=2 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("axis", [0, 1])
def test_infinities_nan_and_overflow_stay_in_their_own_sums(axis, dtype):
    x = np.ones((6, 9000), dtype)
    x[0, 5], x[1, -1], x[2, 70] = np.inf, -np.inf, np.nan
    x[3, :2] = np.inf, -np.inf
    x[4] = np.finfo(dtype).max
    with np.errstate(all="ignore"):
        got = total(x if axis else x.T.copy(), (axis,))
    np.testing.assert_array_equal(got.ravel(), [np.inf, -np.inf, np.nan, np.nan, np.inf, 9000])
