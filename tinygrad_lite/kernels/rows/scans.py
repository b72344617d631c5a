"""Running sums and products along one axis, and searching such totals."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.launch import kernel_of
from tinygrad_lite.kernels.runtime.memory import Array, round_up
from tinygrad_lite.kernels.runtime.planner import Planner
from tinygrad_lite.kernels.runtime.routine import Routine
from tinygrad_lite.kernels.simd.lanes import FLOAT64, Pointer
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.running_sums import added, empty_sum, finished
from tinygrad_lite.kernels.simd.vectors import filled, lane_count, load, store

_ELEMENTS_PER_BLOCK, _SEARCHES_PER_THREAD = 1 << 15, 1 << 12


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
def _search(
    start: int, stop: int, totals: Pointer, units: Pointer, out: Pointer, length: int, count: int
) -> float:
    """Bisect rows of `length` running totals, each for `count` units."""
    for at in range(start, stop):
        row, found, left, unit = totals + at // count * length, 0, length, units[at]
        while left > 1:
            half = left // 2
            # By the sign bit, as a branch would often be mispredicted. Adding 0 clears that of -0.
            found += half & ((row[found + half - 1].to(FLOAT64) - unit + 0.0).reinterpret() >> 63)
            left -= half
        out[at] = found
    return 0.0


def _first_reaching(totals: Array, units: Array) -> Array:
    """For each of `units`, find the first of its row's running totals that is at least as large."""
    found = list(map(np.searchsorted, totals, units))
    return np.array(found, np.int64).reshape(units.shape)


def _plan_search(planner: Planner, totals: Any, units: Any) -> Any:
    out = planner.empty(units.shape, np.dtype(np.int64))
    arguments = copies.contiguous(totals), units, out, totals.shape[1], units.shape[1]
    kernel = kernel_of(_search, totals.dtype, units.dtype, out.dtype, int, int)
    planner.launch(kernel, out.size, _SEARCHES_PER_THREAD, *arguments)
    return out


first_reaching = Routine(_first_reaching, plan=_plan_search)
