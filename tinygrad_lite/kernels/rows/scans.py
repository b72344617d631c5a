"""Running sums, products and extremes along one axis, and searching sorted rows."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.rows.sorting import plan_indices
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.buffers import Buffer
from tinygrad_lite.kernels.runtime.launch import kernel_of
from tinygrad_lite.kernels.runtime.memory import Array, round_up
from tinygrad_lite.kernels.runtime.planner import Planner
from tinygrad_lite.kernels.runtime.routine import Routine
from tinygrad_lite.kernels.simd.lanes import INT32, Pointer, constant, where
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.running_sums import added, empty_sum, finished
from tinygrad_lite.kernels.simd.vectors import filled, gather, lane_count, likely, load, store

_ELEMENTS_PER_BLOCK, _SEARCHES_PER_THREAD = 1 << 15, 1 << 12
_INT64 = np.dtype(np.int64)


@inline
def _accumulate(
    start: int, stop: int, x: Pointer, out: Pointer, length: int, inner: int, reverse: int
) -> float:
    position, step = start, -inner if reverse else inner
    while position < stop:
        column = position % inner
        width = min(lane_count(x), inner - column, stop - position)
        at = (position - column) * length + column + reverse * (length - 1) * inner
        if inner == 1:
            total = 0.0
            for _ in range(length):
                total += x[at]
                out[at] = total
                at += step
        else:
            running = empty_sum()
            for _ in range(length):
                running = added(running, load(x + at, width, 0.0))
                store(out + at, width, finished(running, filled(x, 0)))
                at += step
        position += width
    return 0.0


@inline
def _multiply(
    start: int, stop: int, x: Pointer, out: Pointer, length: int, inner: int, reverse: int
) -> float:
    for position in range(start, stop):
        column = position % inner
        at, product = (position - column) * length + column + reverse * (length - 1) * inner, 1.0
        for _ in range(length):
            product *= x[at]
            out[at] = product
            at += -inner if reverse else inner
    return 0.0


def scan(ufunc: np.ufunc) -> Routine[Array]:
    """Make the routine for running sums or products, which takes floats in float64."""

    def plain(x: Array, axis: int, reverse: bool) -> Array:
        out, dtype = memory.empty(x.shape, x.dtype), np.float64 if x.dtype.kind == "f" else x.dtype
        order = (*(slice(None),) * axis, slice(None, None, -1 if reverse else 1))
        out[order] = ufunc.accumulate(x[order], axis, dtype)
        return out

    def plan(planner: Planner, x: Any, axis: int, reverse: bool) -> Any:
        if x.dtype.kind != "f" or not x.size:
            return None
        length, inner = x.shape[axis], math.prod(x.shape[axis + 1 :])
        out, grain = planner.empty(x.shape, x.dtype), _ELEMENTS_PER_BLOCK // length + 1
        grain = grain if inner == 1 else round_up(grain, 64)
        arguments = copies.contiguous(x), out, length, inner, reverse
        body = _accumulate if ufunc is np.add else _multiply
        kernel = kernel_of(body, x.dtype, x.dtype, int, int, int)
        planner.launch(kernel, x.size // length, grain, *arguments)
        return out

    return Routine(plain, plan=plan)


@inline
def _records(start: int, stop: int, x: Pointer, out: Pointer, length: int, largest: int) -> float:
    for first in range(start * length, stop * length, length):
        best, place = x[first], 0
        for at in range(length):
            value = x[first + at]
            if likely((value >= best if largest else value <= best) or value != value, False):
                best, place = value, at
            out[first + at] = place
    return 0.0


def _latest_records(x: Array, axis: int, largest: bool) -> Array:
    """Return where the running maximum or minimum along `axis`, or a NaN, was last met."""
    if not x.ndim:
        return np.zeros((), _INT64)
    places = np.arange(x.shape[axis]).reshape(x.shape[axis], *[1] * (x.ndim - axis - 1))
    best = (np.maximum if largest else np.minimum).accumulate(x, axis)
    records = ((x == best) | (x != x)) * places
    return np.maximum.accumulate(records, axis, out=records)


def _plan_records(planner: Planner, x: Any, axis: int, largest: bool) -> Any:
    if x.dtype.kind == "u" or not x.ndim or not x.size:
        return None
    kernel = kernel_of(_records, x.dtype, _INT64, int, int)
    return plan_indices(planner, kernel, x, axis, x.shape[axis], largest)


latest_records = Routine(_latest_records, plan=_plan_records)


def _precedes(a: Any, b: Any) -> Any:
    return ~(a >= b) & (a == a)  # NaN is the largest


@inline
def _bisect(
    start: int, stop: int, table: Pointer, values: Pointer, out: Pointer, sizes: Any
) -> float:
    """Search rows of `length` entries, each for `count` values, a vector of those at a time."""
    (length, count, right), at = sizes, start
    while at < stop:
        width = min(lane_count(values), count - at % count, stop - at)
        row, value = table + at // count * length, load(values + at, width, 0)
        found, left = constant(0, INT32, value.count), length + 1
        while left > 1:
            half = left // 2
            entry = gather(row + (half - 1), found, found == found)
            beyond = ~_precedes(value, entry) if right else _precedes(entry, value)
            found, left = where(beyond, found + half, found), left - half
        store(out + at, width, found)
        at += width
    return 0.0


def _search(table: Array, values: Any, side: Any = "left", dtype: Any = _INT64) -> Array:
    """Return where values would go in a sorted vector, or each row of them in its own row."""
    if table.ndim == 1:
        return np.asarray(table.searchsorted(values, side), dtype)
    found: Array = np.empty(values.shape, dtype)
    for row in np.ndindex(table.shape[:-1]):
        found[row] = table[row].searchsorted(values[row], side)
    return found


def _plan_search(
    planner: Planner, table: Any, values: Any, side: str = "left", dtype: Any = _INT64
) -> Any:
    if type(values) is not Buffer or table.dtype.kind not in "fi" or table.size >> 31:
        return None
    if not table.size * values.size or (table.size > values.size and not table.flags.c_contiguous):
        return None
    out, length = planner.empty(values.shape, dtype), table.shape[-1]
    sizes = length, out.size * length // table.size, side == "right"
    arguments = copies.contiguous(table), copies.contiguous(values), out, sizes
    kernel = kernel_of(_bisect, table.dtype, values.dtype, dtype, (int, int, int))
    planner.launch(kernel, out.size, _SEARCHES_PER_THREAD, *arguments)
    return out


search = Routine(_search, plan=_plan_search, numbers=True)
