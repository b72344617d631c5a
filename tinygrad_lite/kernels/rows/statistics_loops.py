"""One number for each row: its variance, its sum of squares, its extreme or where that lies."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite.kernels.rows.walk import Walk, read, row_kernel, row_total
from tinygrad_lite.kernels.runtime.launch import Kernel
from tinygrad_lite.kernels.simd.lanes import Pointer
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.running_sums import added, empty_sum
from tinygrad_lite.kernels.simd.vectors import (
    converted,
    filled,
    lane_max,
    lane_numbers,
    lane_sum,
    where,
)


class Squares(NamedTuple):
    """What to make of each row's squares."""

    length: Any  # of a row, to take them about its mean; 0 takes them about 0
    divisor: Any  # of their sum
    root: Any  # whether to return the square root of that
    low: Any  # a row whose root is outside these bounds gives NaN
    high: Any


@functools.cache
def squares(dtype: np.dtype[Any]) -> Kernel:
    """Build the kernel for the variance, standard deviation or Euclidean norm."""

    @inline
    def add_squares(
        x: Pointer, _: Pointer, out: Pointer, walk: Walk, position: int, rows: int, options: Any
    ) -> Any:
        length = options.length
        centre = filled(x, 0)
        if length:
            running = empty_sum(x)
            for step in range(walk[0]):
                running = added(running, read(x, walk, step, 0.0))
            centre = row_total(running, centre, walk) / length
        first, second = empty_sum(x), empty_sum(x)
        for step in range(walk[0]):
            gap = read(x, walk, step, centre) - centre
            first, second = added(first, gap), added(second, gap * gap)
        total = row_total(second, centre, walk)
        if length:  # takes out what rounding the mean added
            drift = row_total(first, centre, walk)
            total -= drift * (drift / length)
        total = where(total < 0, 0, total) / filled(x, options.divisor)
        root = total.intrinsic("sqrt")
        safe = (root > filled(x, options.low)) & (root < filled(x, options.high))
        return where(safe, root if options.root else total, np.nan)

    return row_kernel(add_squares, dtype, Squares(int, float, int, float, float))


@functools.cache
def extremes(dtype: np.dtype[Any]) -> Kernel:
    """Build the kernel for the maximum (sign 1) or minimum (sign -1), or else its first index.

    A row that holds NaN gives NaN. Indices are floats, so rows must be short enough for that.
    """

    @inline
    def choose(
        x: Pointer, _: Pointer, out: Pointer, walk: Walk, position: int, rows: int, options: Any
    ) -> Any:
        sign, want_index = options
        best, index, faults = filled(x, -np.inf), filled(x, 0), filled(x, 0)
        for step in range(walk[0]):
            value = read(x, walk, step, -np.inf * sign) * sign
            better = value > best
            best, index = where(better, value, best), where(better, filled(x, step), index)
            faults = where(value != value, value, faults)
        if walk[3]:
            top = converted(lane_max(best), best)
            index = where(
                best == top, index * walk[1] + converted(lane_numbers(best), best), np.inf
            )
            best, index = top, -converted(lane_max(-index), best)
            faults = converted(lane_sum(faults), best)
        return where(faults != faults, faults, index if want_index else best * sign)

    return row_kernel(choose, dtype, [float, int])
