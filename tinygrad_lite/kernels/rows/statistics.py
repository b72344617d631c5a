"""Variances, Euclidean norms and extremes along any axes."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.rows import sums
from tinygrad_lite.kernels.rows.walk import Rows, Walk, row_kernel
from tinygrad_lite.kernels.runtime.launch import Builder, Kernel
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.kernels.runtime.planner import Planner
from tinygrad_lite.kernels.runtime.routine import Routine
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

Axes = tuple[int, ...]

_LARGE, _EXACT_AS_FLOAT32 = 1 << 13, 1 << 24
# Euclidean norms between these bounds lose nothing to the overflow or underflow of a square.
SAFE_RANGE = {4: (1e-12, 1e18), 8: (1e-140, 1e150)}


class Squares(NamedTuple):
    """What to make of each row's squares."""

    length: Any  # of a row, to take them about its mean; 0 takes them about 0
    divisor: Any  # of their sum
    root: Any  # whether to return the square root of that
    low: Any  # a row whose root is outside these bounds, and not exactly 0, gives NaN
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
            running = empty_sum()
            for step in range(walk.steps):
                running = added(running, walk.read(x, step, 0.0))
            centre = walk.row_total(running, centre) / length
        first, second, size = empty_sum(), empty_sum(), filled(x, 0)
        for step in range(walk.steps):
            gap = walk.read(x, step, centre) - centre
            first, second = added(first, gap), added(second, gap * gap)
            size += abs(gap)
        total, divisor = walk.row_total(second, centre), filled(x, options.divisor)
        rough = (total / divisor).intrinsic("sqrt")
        large_enough = (rough > filled(x, options.low)) | (walk.row_sum(size) == 0)
        if length:  # takes out what rounding the mean added
            drift = walk.row_total(first, centre)
            total -= drift * (drift / length)
        total = where(total < 0, 0, total) / divisor
        result = total.intrinsic("sqrt") if options.root else total
        return where(large_enough & (rough < filled(x, options.high)), result, np.nan)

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
        for step in range(walk.steps):
            value = walk.read(x, step, -np.inf * sign) * sign
            better = value > best
            best, index = where(better, value, best), where(better, filled(x, step), index)
            faults = where(value != value, value, faults)
        if walk.along_row:
            top = converted(lane_max(best), best)
            index = where(
                best == top, index * walk.stride + converted(lane_numbers(best), best), np.inf
            )
            best, index = top, -converted(lane_max(-index), best)
            faults = converted(lane_sum(faults), best)
        return where(faults != faults, faults, index if want_index else best * sign)

    return row_kernel(choose, dtype, [float, int])


def _per_row(x: Any, build: Builder, axes: Axes, keepdim: bool, options: Any) -> Any:
    """State a launch that reduces a buffer over `axes`, or return None if NumPy has to."""
    if not axes or x.dtype.kind != "f" or not x.size or sums.is_expanded(x):
        return None
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    shape = [x.shape[axis] for axis in kept]
    if len(axes) == 1:
        rows = Rows(x, axes[0])
    else:
        at = axes[0] if _are_neighbours(axes) else len(kept)
        joined = copies.contiguous(x.transpose(*kept[:at], *axes, *kept[at:]))
        rows = Rows(joined.reshape(*shape[:at], -1, *shape[at:]), at)
    if keepdim:
        shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    return rows.launch(build(x.dtype), options, want_values=True).values.reshape(shape)


def _are_neighbours(axes: Axes) -> bool:
    return not axes or axes[-1] - axes[0] < len(axes)


def plan_squares(x: Any, axes: Axes, keepdim: bool, count: int, divisor: float, root: bool) -> Any:
    """State a launch as `Squares` describes, which declines outside `SAFE_RANGE`."""
    if x.dtype.kind != "f":
        return None
    options = Squares(count, divisor, root, *SAFE_RANGE[x.itemsize])
    return _per_row(x, squares, axes, keepdim, options)


def _variance(x: Array, axes: Axes, count: int, divisor: float) -> Any:
    """Sum the squared distances from the mean of `count` elements and divide, keeping `axes`."""
    if sums.is_expanded(x):
        return sums.reduce_expanded(
            lambda once, n: variance(once, axes, count // n, divisor / n), x, axes
        )
    gaps = x.astype(np.float64)
    gaps -= np.add.reduce(gaps, axes, keepdims=True) / count
    if x.itemsize == 8:  # with no wider type at hand, a second pass corrects the mean
        gaps -= np.add.reduce(gaps, axes, keepdims=True) / count
    return sums.total(gaps * gaps, axes) / divisor


def _plan_variance(_: Planner, x: Any, axes: Axes, count: int, divisor: float) -> Any:
    return _per_row(x, squares, axes, True, Squares(count, divisor, False, -1.0, math.inf))


variance: Routine[Any] = Routine(_variance, plan=_plan_variance, smallest=_LARGE)


def extreme(ufunc: Any, sign: float) -> Routine[Any]:
    """Make the routine for `np.maximum` with a `sign` of 1, or for `np.minimum` with -1."""

    def plan(_: Planner, x: Any, axes: Axes, keepdim: bool) -> Any:
        if x.size >= _LARGE and (len(axes) == x.ndim or not _are_neighbours(axes)):
            return None  # NumPy is faster on one long row, and needs no copy
        return _per_row(x, extremes, axes, keepdim, (sign, 0))

    return Routine(lambda x, axes, keep: ufunc.reduce(x, axes, keepdims=keep), plan=plan)


_float_indices: Routine[Any] = Routine(
    plan=lambda _, x, axis, keep, sign: _per_row(x, extremes, (axis,), keep, (sign, 1))
)


def index_of_extreme(search: Any, sign: float) -> Routine[Any]:
    """Make the routine for `ndarray.argmax` with a `sign` of 1, or for `argmin` with -1."""

    def plain(x: Array, axis: int | None, keepdim: bool) -> Any:
        if axis is None or not sums.is_expanded(x):
            return search(x, axis, keepdims=keepdim)
        first = sums.reduce_expanded(lambda once, _: search(once, axis, keepdims=True), x, (axis,))
        return first if keepdim else first.squeeze(axis)

    def driver(x: Array, axis: int | None, keepdim: bool) -> Any:
        if axis is None or x.shape[axis] >= min(x.size, _EXACT_AS_FLOAT32):
            return None
        found = _float_indices(x, axis, keepdim, sign)
        return None if found is None else found.astype(np.int64)

    return Routine(plain, driver=driver, smallest=_LARGE)
