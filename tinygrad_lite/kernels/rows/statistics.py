"""Spreads, extremes and running sums: by NumPy for small arrays, and by kernels for large ones."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.rows import (
    scans_loops as scans_kernels,
    statistics_loops as statistics_kernels,
    sums,
)
from tinygrad_lite.kernels.rows.layout import Rows
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.launch import Builder
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.kernels.runtime.planner import Planner
from tinygrad_lite.kernels.runtime.routine import Routine

Axes = tuple[int, ...]

_SMALLEST_FOR_KERNEL = 1 << 13
_ELEMENTS_PER_BLOCK = 1 << 15
_EXACT_AS_FLOAT32 = 1 << 24


def _suits_kernel(x: Array) -> bool:
    return x.size >= _SMALLEST_FOR_KERNEL and x.dtype.kind == "f" and settings.enabled


def _plan_per_row(planner: Planner, x: Any, build: Builder, axes: Axes, options: Any) -> Any:
    if not axes or axes[-1] - axes[0] >= len(axes):
        return None
    before, after = x.shape[: axes[0]], x.shape[axes[-1] + 1 :]
    rows = Rows(
        (x if len(axes) == 1 else copies.contiguous(x)).reshape(*before, -1, *after), axes[0]
    )
    values = rows.launch(build(x.dtype), options, want_values=True).values
    return values.reshape(before + (1,) * len(axes) + after)


# Runs a row kernel over neighbouring axes, and keeps them. None means that NumPy has to.
_per_row: Routine[Any] = Routine(plan=_plan_per_row)


def squares(x: Array, axes: Axes) -> Array:
    """Sum the squares over `axes`, which stay in the result."""
    if sums.is_expanded(x):
        return sums.reduce_expanded(lambda once, n: squares(once, axes) * n, x, axes)
    found = _per_row(x, statistics_kernels.squares, axes, (0,)) if _suits_kernel(x) else None
    return sums.total(x * x, axes) if found is None else found


def variance(x: Array, axes: Axes, count: int, divisor: float) -> Any:
    """Sum the squared distances from the mean of `count` elements and divide, keeping `axes`."""
    if sums.is_expanded(x):
        return sums.reduce_expanded(
            lambda once, n: variance(once, axes, count // n, divisor / n), x, axes
        )
    if (
        _suits_kernel(x)
        and (found := _per_row(x, statistics_kernels.squares, axes, (count,))) is not None
    ):
        if np.isfinite(found).all():
            return found / divisor
    gaps = x.astype(np.float64)
    gaps -= np.add.reduce(gaps, axes, keepdims=True) / count
    if x.itemsize == 8:  # with no wider type at hand, a second pass corrects the mean
        gaps -= np.add.reduce(gaps, axes, keepdims=True) / count
        return sums.total(gaps * gaps, axes) / divisor
    return np.add.reduce(gaps * gaps, axes, keepdims=True) / divisor


def extreme(x: Array, axes: Axes, keepdim: bool, sign: float) -> Any:
    """Return the largest elements for a `sign` of 1, and the smallest for -1."""
    if _suits_kernel(x) and len(axes) < x.ndim and not sums.is_expanded(x):
        if (found := _per_row(x, statistics_kernels.extremes, axes, (sign, 0))) is not None:
            return found if keepdim else found.squeeze(axes)
    ufunc: Any = np.maximum if sign > 0 else np.minimum
    return ufunc.reduce(x, axes, keepdims=keepdim)


def place_of_extreme(x: Array, axis: int | None, keepdim: bool, sign: float) -> Any:
    """Return where the first such element lies along `axis`, or in the flattened array."""
    if axis is not None and sums.is_expanded(x):
        first = sums.reduce_expanded(lambda y, _: place_of_extreme(y, axis, True, sign), x, (axis,))
        return first if keepdim else first.squeeze(axis)
    if _suits_kernel(x) and axis is not None and x.shape[axis] < min(x.size, _EXACT_AS_FLOAT32):
        if (found := _per_row(x, statistics_kernels.extremes, (axis,), (sign, 1))) is not None:
            return (found if keepdim else found.squeeze(axis)).astype(np.int64)
    search: Any = x.argmax if sign > 0 else x.argmin
    return search(axis, keepdims=keepdim)


def accumulate(ufunc: np.ufunc, x: Array, axis: int, reverse: bool) -> Array:
    """Return running sums or products, from the far end if `reverse`. Floats run in float64."""
    out = memory.empty(x.shape, x.dtype)
    if _suits_kernel(x):
        length, inner = x.shape[axis], math.prod(x.shape[axis + 1 :])
        grain = _ELEMENTS_PER_BLOCK // length + 1
        grain = grain if inner == 1 else (grain + 63) & -64
        build = scans_kernels.running_totals if ufunc is np.add else scans_kernels.running_products
        kernel = build(x.dtype)
        kernel(x.size // length, grain, copies.contiguous(x), out, length, inner, reverse)
        return out
    order = (*(slice(None),) * axis, slice(None, None, -1 if reverse else 1))
    out[order] = ufunc.accumulate(x[order], axis, np.float64 if x.dtype.kind == "f" else x.dtype)
    return out
