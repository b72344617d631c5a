"""One number for each row: its spread, its sum of squares, its extreme or where that lies."""

from __future__ import annotations

import functools
from typing import Any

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


@functools.cache
def squares(dtype: np.dtype[Any]) -> Kernel:
    """Build the kernel for the sum of squares: about the mean if given the row's length, else 0."""

    @inline
    def spread(
        x: Pointer, _: Pointer, out: Pointer, walk: Walk, position: int, rows: int, options: Any
    ) -> Any:
        (length,) = options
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
        return where(total < 0, 0, total)

    return row_kernel(spread, dtype, [int])


@functools.cache
def extremes(dtype: np.dtype[Any]) -> Kernel:
    """Build the kernel for the maximum (sign 1) or minimum (sign -1), or else its first place.

    A row that holds NaN gives NaN. Places are floats, so rows must be short enough for that.
    """

    @inline
    def choose(
        x: Pointer, _: Pointer, out: Pointer, walk: Walk, position: int, rows: int, options: Any
    ) -> Any:
        sign, want_place = options
        best, place, faults = filled(x, -np.inf), filled(x, 0), filled(x, 0)
        for step in range(walk[0]):
            value = read(x, walk, step, -np.inf * sign) * sign
            better = value > best
            best, place = where(better, value, best), where(better, filled(x, step), place)
            faults = where(value != value, value, faults)
        if walk[3]:
            top = converted(lane_max(best), best)
            place = where(
                best == top, place * walk[1] + converted(lane_numbers(best), best), np.inf
            )
            best, place = top, -converted(lane_max(-place), best)
            faults = converted(lane_sum(faults), best)
        return where(faults != faults, faults, place if want_place else best * sign)

    return row_kernel(choose, dtype, [float, int])
