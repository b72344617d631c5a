"""Stable sorting orders, in which NaN counts as the largest value."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.rows import sums
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.launch import Kernel, kernel, kernel_of
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.kernels.runtime.planner import Planner
from tinygrad_lite.kernels.runtime.routine import Routine
from tinygrad_lite.kernels.simd.lanes import Pointer
from tinygrad_lite.kernels.simd.language import inline

_WORTH_PACKING, _ELEMENTS_PER_BLOCK = 1 << 10, 1 << 15
_FEW, _SMALL_SHARE = 16, 128  # a heap is fastest for up to 16 elements, or one in 128
_LOW_HALF = (1 << 32) - 1
_INT32, _INT64 = np.dtype(np.int32), np.dtype(np.int64)


def _first_in_order(x: Array, axis: int, descending: bool, count: int) -> Array:
    """Return the indices along `axis` of the first `count` elements in sorted order."""
    if not x.ndim:
        return np.zeros((), _INT64)
    rows = x.swapaxes(axis, -1)
    length = rows.shape[-1]
    if sums.is_expanded(x):
        once, order = memory.distinct(rows), np.arange(count)
        if once.shape[-1] == length:  # or else each row repeats one element
            order = first_in_order(once, x.ndim - 1, descending, count)
        order = np.broadcast_to(order, (*rows.shape[:-1], count))
    elif x.size >= _WORTH_PACKING and x.itemsize == 4 and length <= _LOW_HALF:
        packed = _packed(rows, descending)
        if 0 < 2 * count < length:
            packed.partition(count - 1)
            packed = packed[..., :count]
        packed.sort()
        order = np.bitwise_and(packed, _LOW_HALF, out=packed)
    elif x.size >= _WORTH_PACKING and 0 < 2 * count < length:
        indices = _candidates(rows, descending, count)
        order = _sorted(np.take_along_axis(rows, indices, -1), descending)
        order = np.take_along_axis(indices, order[..., :count], -1)
    else:
        order = _sorted(rows, descending)
    order = order[..., :count].swapaxes(axis, -1)
    # A view of a few would keep the rest alive, and a broadcast one cannot be written to.
    whole = count == length and order.flags.writeable
    return copies.contiguous(order) if whole else copies.copy(order)


def plan_indices(
    planner: Planner, kernel: Kernel, x: Any, axis: int, count: int, *rest: Any
) -> Any:
    """State `kernel(rows, out, length, *rest)`, which finds `count` indices in each row."""
    rows, length = np.swapaxes(x, axis, -1), x.shape[axis]
    out, grain = planner.empty((*rows.shape[:-1], count), _INT64), _ELEMENTS_PER_BLOCK // length + 1
    planner.launch(kernel, x.size // length, grain, copies.contiguous(rows), out, length, *rest)
    return copies.contiguous(np.swapaxes(out, axis, -1))


def _plan_by_heap(planner: Planner, x: Any, axis: int, descending: bool, count: int) -> Any:
    if x.dtype.kind != "f" or not x.ndim or not x.size or sums.is_expanded(x):
        return None
    if not 0 < count <= max(_FEW, x.shape[axis] // _SMALL_SHARE):
        return None
    return plan_indices(planner, _heap_kernel(x.dtype, bool(descending)), x, axis, count, count)


first_in_order: Routine[Array] = Routine(_first_in_order, plan=_plan_by_heap)


def index_of_rank(x: Array, axis: int, rank: int, nan_wins: bool) -> Array:
    """Return where the element that sorts to `rank` lies along `axis`, which keeps length 1."""
    if not x.ndim:
        return np.zeros((), _INT64)
    rows = copies.copy(x.swapaxes(axis, -1))
    rows.partition(rank)
    return _index_of(x, rows[..., rank, None].swapaxes(axis, -1), axis, rank, nan_wins)


def _find(x: Array, value: Array, axis: int, rank: int, nan_wins: bool) -> Array:
    """Choose, among the elements equal to `value`, the one that a stable sort puts at `rank`."""
    missing = x != x
    smaller = np.count_nonzero(~((x >= value) | missing), axis, keepdims=True)
    ties = (x == value) | (missing & (value != value))
    index: Array = (ties.cumsum(axis) > rank - smaller).argmax(axis, keepdims=True)
    if nan_wins and (has_nan := missing.any(axis, keepdims=True)).any():
        return np.where(has_nan, missing.argmax(axis, keepdims=True), index)
    return index


@inline
def _find_in_rows(
    start: int, stop: int, x: Pointer, out: Pointer, length: int, wanted: Any
) -> float:
    values, rank, nan_wins = wanted
    for position in range(start, stop):
        row, value, smaller, missing = x + position * length, values[position], 0, 0
        for at in range(length):
            smaller, missing = smaller + (row[at] < value), missing + (row[at] != row[at])
        seeks_nan, skipped = value != value or (nan_wins and missing > 0), rank - smaller
        if seeks_nan:
            skipped = 0 if nan_wins else rank - (length - missing)
        for at in range(length):
            skipped -= row[at] != row[at] if seeks_nan else row[at] == value
            if skipped < 0:
                out[position] = at
                break
    return 0.0


def _plan_find(planner: Planner, x: Any, value: Any, axis: int, rank: int, nan_wins: bool) -> Any:
    if x.dtype.kind not in "fi" or not x.size:
        return None
    loop = kernel_of(_find_in_rows, x.dtype, _INT64, int, (x.dtype, int, int))
    values = copies.contiguous(np.swapaxes(value, axis, -1))
    return plan_indices(planner, loop, x, axis, 1, (values, rank, nan_wins))


_index_of = Routine(_find, plan=_plan_find)


def _sorted(rows: Array, descending: bool) -> Array:
    if descending:  # reversing twice keeps equal elements in their first order
        order: Array = rows.shape[-1] - 1 - rows[..., ::-1].argsort(kind="stable")[..., ::-1]
        return order
    return np.argsort(rows, kind="stable")


def _candidates(rows: Array, descending: bool, count: int) -> Array:
    """Return indices that include each row's first `count` and all ties with them, in order."""
    rank = -count if descending else count - 1
    last = np.partition(rows, rank)[..., rank, None]
    beyond = rows < last if descending else rows > last
    fewest = np.count_nonzero(beyond, -1).min()
    return np.argsort(beyond, kind="stable")[..., : rows.shape[-1] - int(fewest)]


def _packed(rows: Array, descending: bool) -> Array:
    """Put each element's rank above its index, so that NumPy's fast unstable sort is stable."""
    keys = copies.copy(rows)
    if rows.dtype.kind == "f":
        keys += 0  # -0.0 becomes 0.0
        keys[np.isnan(keys)] = np.nan  # without a sign, so above infinity
        keys = keys.view(_INT32)
        flips = np.right_shift(keys, 31, out=memory.empty(keys.shape, _INT32))
        flips &= 0x7FFFFFFF
        keys ^= flips
    elif rows.dtype.kind == "u":
        keys ^= 1 << 31  # which gives them the order of signed numbers
        keys = keys.view(_INT32)
    if descending:
        np.invert(keys, out=keys)
    packed = copies.copy(keys, _INT64)
    packed <<= 32
    packed |= np.arange(rows.shape[-1])
    return packed


@inline
def _precedes(a: float, b: float, descending: int) -> bool:
    if descending:
        return not a <= b and b == b
    return not a >= b and a == a


@inline
def _follows(row: Pointer, a: int, b: int, descending: int) -> bool:
    if a > b:  # ties keep their order
        return not _precedes(row[a], row[b], descending)
    return _precedes(row[b], row[a], descending)


@inline
def _sift_down(
    row: Pointer, heap: Pointer, size: int, slot: int, index: int, descending: int
) -> None:
    """Put `index` at or below `slot` in a heap whose root is the last in sorted order."""
    while 2 * slot + 1 < size:
        child = 2 * slot + 1
        if child + 1 < size and _follows(row, heap[child + 1], heap[child], descending):
            child += 1
        if _follows(row, index, heap[child], descending):
            break
        heap[slot], slot = heap[child], child
    heap[slot] = index


@inline
def _select(
    descending: bool, start: int, stop: int, x: Pointer, out: Pointer, length: int, count: int
) -> float:
    for position in range(start, stop):
        row, heap = x + position * length, out + position * count
        for index in range(count - 1, -1, -1):
            _sift_down(row, heap, count, index, index, descending)
        last = row[heap[0]]
        for index in range(count, length):
            if _precedes(row[index], last, descending):
                _sift_down(row, heap, count, 0, index, descending)
                last = row[heap[0]]
        for size in range(count - 1, 0, -1):
            index, heap[size] = heap[size], heap[0]
            _sift_down(row, heap, size, 0, index, descending)
    return 0.0


@functools.cache
def _heap_kernel(dtype: np.dtype[Any], descending: bool) -> Kernel:
    """Build `launch(rows, grain, x, out, length, count)`."""
    return kernel(functools.partial(_select, descending), [dtype, _INT64, int, int])
