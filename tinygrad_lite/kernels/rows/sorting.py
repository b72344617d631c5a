"""Stable sorting orders, in which NaN counts as the largest value."""

from __future__ import annotations

import numpy as np

from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.rows import sorting_loops as compiled
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.memory import Array

_WORTH_PACKING, _ELEMENTS_PER_BLOCK = 1 << 10, 1 << 15
_FEW, _SMALL_SHARE = 16, 128  # a heap is fastest for up to 16 elements, or one in 128
_LOW_HALF = (1 << 32) - 1
_INT32, _INT64 = np.dtype(np.int32), np.dtype(np.int64)


def first_in_order(x: Array, axis: int, descending: bool, count: int) -> Array:
    """Return the places along `axis` of the first `count` elements in sorted order."""
    rows = x.swapaxes(axis, -1)
    length = rows.shape[-1]
    few = 0 < count <= max(_FEW, length // _SMALL_SHARE)
    if few and x.dtype.kind == "f" and settings.enabled and x.size >= 64:
        order = memory.empty((*rows.shape[:-1], count), _INT64)
        grain, options = _ELEMENTS_PER_BLOCK // length + 1, (length, count, int(descending))
        kernel = compiled.first_few(x.dtype)
        kernel(x.size // length, grain, copies.contiguous(rows), order, *options)
    elif x.size >= _WORTH_PACKING and x.itemsize == 4 and length <= _LOW_HALF:
        packed = _packed(rows, descending)
        if 0 < 2 * count < length:
            packed.partition(count - 1)
            packed = packed[..., :count]
        packed.sort()
        order = np.bitwise_and(packed, _LOW_HALF, out=packed)
    elif x.size >= _WORTH_PACKING and 0 < 2 * count < length:
        places = _candidates(rows, descending, count)
        order = _sorted(np.take_along_axis(rows, places, -1), descending)
        order = np.take_along_axis(places, order[..., :count], -1)
    else:
        order = _sorted(rows, descending)
    return copies.contiguous(order[..., :count].swapaxes(axis, -1))


def index_of_rank(x: Array, axis: int, rank: int) -> Array:
    """Return where the element that sorts to `rank` lies along `axis`, which keeps length 1."""
    value = np.partition(x, rank, axis).take([rank], axis)
    missing = x != x
    smaller = np.count_nonzero(~((x >= value) | missing), axis, keepdims=True)
    ties = (x == value) | (missing & (value != value))
    index: Array = (ties.cumsum(axis) > rank - smaller).argmax(axis, keepdims=True)
    return index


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
    """Put each element's rank above its place, so that NumPy's fast unstable sort is stable."""
    keys = copies.copy(rows)
    if rows.dtype.kind == "f":
        keys += 0  # -0.0 becomes 0.0
        keys[np.isnan(keys)] = np.nan  # without a sign, so above infinity
        keys = keys.view(_INT32)
        flips = np.right_shift(keys, 31, out=memory.empty(keys.shape, _INT32))
        flips &= 0x7FFFFFFF
        keys ^= flips
    if descending:
        np.invert(keys, out=keys)
    packed = copies.copy(keys, _INT64)
    packed <<= 32
    packed |= np.arange(rows.shape[-1])
    return packed
