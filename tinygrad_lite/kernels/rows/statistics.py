"""Variances, Euclidean norms and extremes along any axes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.rows import sums
from tinygrad_lite.kernels.rows.layout import Rows
from tinygrad_lite.kernels.rows.statistics_loops import Squares, extremes, squares
from tinygrad_lite.kernels.runtime.launch import Builder
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.kernels.runtime.planner import Planner
from tinygrad_lite.kernels.runtime.routine import Routine

Axes = tuple[int, ...]

_LARGE, _EXACT_AS_FLOAT32 = 1 << 13, 1 << 24
# Euclidean norms between these bounds lose nothing to the overflow or underflow of a square.
SAFE_RANGE = {4: (1e-12, 1e18), 8: (1e-140, 1e150)}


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
