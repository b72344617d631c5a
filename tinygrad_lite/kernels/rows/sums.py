"""Sums whose rounding error grows with the logarithm of their length, along any axes."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.buffers import Buffer
from tinygrad_lite.kernels.runtime.launch import kernel_of
from tinygrad_lite.kernels.runtime.memory import Array, axis_order, ceil_div, inverse
from tinygrad_lite.kernels.runtime.planner import Planner
from tinygrad_lite.kernels.runtime.routine import Routine
from tinygrad_lite.kernels.simd.lanes import Pointer
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.running_sums import added, empty_sum, finished
from tinygrad_lite.kernels.simd.vectors import filled, lane_count, lane_sum, load, store

_MOST_EXPANDED, _ELEMENTS_PER_BLOCK = 1 << 20, 1 << 15
# How many terms one pass of the kernel adds: along memory, and across it.
_TERMS_ALONG, _TERMS_ACROSS = 1 << 13, 64


def _total(x: Array, axes: tuple[int, ...]) -> Array:
    """Sum over `axes`, which are sorted and stay in the result with length 1."""
    if x.dtype.kind == "f" and axes:
        if is_expanded(x):
            return reduce_expanded(lambda once, repeats: total(once, axes) * repeats, x, axes)
        if math.prod([x.shape[axis] for axis in axes]) > _TERMS_ACROSS:
            # NumPy adds pairwise only along contiguous memory.
            kept = [axis for axis in range(x.ndim) if axis not in axes]
            rows = copies.contiguous(x.transpose(*kept, *axes))
            sums: Array = np.add.reduce(rows, tuple(range(len(kept), x.ndim)), keepdims=True)
            return sums.reshape([1 if at in axes else n for at, n in enumerate(x.shape)])
    return np.asarray(np.add.reduce(x, axes, x.dtype, keepdims=True))


def _plan_total(planner: Planner, x: Buffer, axes: tuple[int, ...]) -> Any:
    if x.dtype.kind != "f" or not axes or not x.size or is_expanded(x):
        return None
    if not x.flags.c_contiguous:
        order = axis_order(x.strides)
        sums = total(copies.contiguous(x.transpose(order)), tuple(sorted(map(order.index, axes))))
        return sums.transpose(inverse(order))

    kernel = kernel_of(_sum_pieces, x.dtype, x.dtype, int, int, int)
    shape, remaining = list(x.shape), list(axes)
    while remaining:
        first = last = remaining.pop()
        while remaining and remaining[-1] == first - 1:
            first = remaining.pop()
        outer, inner = math.prod(shape[:first]), math.prod(shape[last + 1 :])
        length, terms = x.size // (outer * inner), _TERMS_ACROSS if inner > 1 else _TERMS_ALONG
        while True:
            pieces = ceil_div(length, terms)
            sums = planner.empty((outer, pieces, inner), x.dtype)
            grain = _ELEMENTS_PER_BLOCK // min(terms, length)
            planner.launch(kernel, sums.size, grain, x, sums, length, terms, inner)
            x, length = sums, pieces
            if length == 1:
                break
        shape[first : last + 1] = [1] * (last + 1 - first)
    return x.reshape(shape)


total = Routine(_total, plan=_plan_total)


def integer_total(x: Array, axes: tuple[int, ...]) -> Array:
    """Sum integers or bools in int64, without a widened copy."""
    if is_expanded(x):
        return reduce_expanded(lambda once, repeats: integer_total(once, axes) * repeats, x, axes)
    return np.asarray(np.add.reduce(x, axes, np.int64, keepdims=True))


def down_columns(matrix: Array) -> Array:
    """Sum over the rows."""
    return total(matrix, (0,)).reshape(-1)


def is_expanded(x: Array | Buffer) -> bool:
    """Tell whether an array repeats elements, and is too large to write out."""
    return bool(x.size > _MOST_EXPANDED and memory.distinct(x).size < x.size)


def reduce_expanded(
    reduce: Callable[[Array, int], Array], x: Array, axes: tuple[int, ...]
) -> Array:
    """Reduce the distinct elements, given how often each repeats along `axes`, which stay."""
    once = memory.distinct(x)
    found = reduce(once, math.prod(x.shape[axis] // once.shape[axis] for axis in axes))
    shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    return copies.copy(np.broadcast_to(found, shape))


@inline
def _sum_pieces(
    start: int, stop: int, x: Pointer, out: Pointer, length: int, terms: int, inner: int
) -> float:
    """Take (outer, length, inner) to (outer, pieces, inner), adding runs of `terms` in float64."""
    lanes, pieces = lane_count(x), ceil_div(length, terms)
    line, column = start // inner, start % inner
    outer, piece = line // pieces, line % pieces
    index = start
    while index < stop:
        source = x + ((outer * length + piece * terms) * inner + column)
        count, width = min(terms, length - piece * terms), min(lanes, inner - column, stop - index)
        sums = empty_sum()
        if inner == 1:
            for at in range(0, count, lanes):
                sums = added(sums, load(source + at, count - at, 0.0))
            out[index] = lane_sum(finished(sums, filled(x, 0)))
        else:
            for term in range(count):
                sums = added(sums, load(source + term * inner, width, 0.0))
            store(out + index, width, finished(sums, filled(x, 0)))
        index, column = index + width, column + width
        if column == inner:
            column, piece = 0, piece + 1
            if piece == pieces:
                piece, outer = 0, outer + 1
    return 0.0
