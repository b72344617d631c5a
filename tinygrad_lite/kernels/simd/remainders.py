"""Exact remainders on vectors, and the division that goes with them."""

from __future__ import annotations

import math
from typing import Any

from tinygrad_lite.kernels.simd.elementary import FORMATS
from tinygrad_lite.kernels.simd.vectors import or_from_library, where


def fmod(x: Any, y: Any) -> Any:
    """Return the remainder that has the sign of x."""
    size, step = abs(x), abs(y)
    steps = (size / step).intrinsic("trunc")
    # While the quotient's units are held, it is at most 1 too large, and what is left is exact.
    left = (-steps).intrinsic("fma", step, size)
    left = where(left < 0, left + step, left).intrinsic("copysign", x)
    hard = (steps >= 2.0 ** FORMATS[x.bits].fraction_bits) | (step == math.inf)
    return or_from_library(left, hard, "fmod", x, y)


def _opposes(left: Any, y: Any) -> Any:
    return (left != 0) & ((left < 0) ^ (y < 0))


def remainder(x: Any, y: Any) -> Any:
    """Return the remainder that has the sign of y."""
    left = fmod(x, y)
    return where(_opposes(left, y), left + y, left).intrinsic("copysign", y)


def floor_divide(x: Any, y: Any) -> Any:
    """Return x // y. Flooring x / y would be wrong where that rounds up to a whole number."""
    left, ratio = fmod(x, y), x / y
    quotient = (x - left) / y - x.like(_opposes(left, y))
    whole = quotient.intrinsic("floor")
    whole = where(quotient - whole > 0.5, whole + 1, whole)
    return where(y == 0, ratio, whole.intrinsic("copysign", ratio))
