"""Allocation that reuses large buffers.

The first write to each page of a fresh array faults, which costs more than most kernels do.
So a large buffer is kept when its last view dies, and lent again for the next similar size.
"""

from __future__ import annotations

import itertools
import math
import weakref
from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tinygrad_lite.kernels import copies
from tinygrad_lite.kernels.tape import recording

Array = NDArray[Any]

SMALLEST_KEPT = 1 << 16
MOST_KEPT = 1 << 28
_FEWEST_KEPT = SMALLEST_KEPT // 8  # elements, of the widest dtype
_CACHE_LINE = 64

# Each step on these dicts is atomic. A lock could deadlock, as any decref may call `_take_back`.
_idle: dict[int, memoryview] = {}
_keys, _idle_bytes = itertools.count(), 0
_keys_by_size: defaultdict[int, list[int]] = defaultdict(list)
_lent: dict[int, tuple[weakref.ref[Array], memoryview]] = {}


def empty(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """Return an uninitialised C-contiguous array."""
    if recording.tape is not None:
        return recording.tape.empty(shape, dtype)
    count = math.prod(shape)
    size = count * dtype.itemsize
    if size < SMALLEST_KEPT or size > MOST_KEPT:
        return np.ndarray(shape, dtype)
    # Sixteen sizes per doubling, so that batches of nearly equal length share buffers.
    step = 1 << (size.bit_length() - 5)
    buffer = _buffer(-(-size // step) * step)
    # Every view keeps this array alive as its base, so its death means the buffer is free.
    owner = np.frombuffer(buffer, dtype, count)
    reference = weakref.ref(owner, _take_back)
    _lent[id(reference)] = (reference, buffer)
    return owner.reshape(shape)


def zeros(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """Return a C-contiguous array of zeros."""
    array = empty(shape, dtype)
    copies.write(array, 0)
    return array


def copy(array: Array, dtype: np.dtype[Any] | None = None) -> Array:
    """Return a C-contiguous copy, cast to `dtype` if one is given."""
    if type(array) is np.ndarray and array.size < _FEWEST_KEPT and recording.tape is None:
        return array.astype(array.dtype if dtype is None else dtype, "C")
    result = empty(array.shape, array.dtype if dtype is None else dtype)
    copies.write(result, array)
    return result


def copy_like(array: Array, like: Array) -> Array:
    """Return a copy with the dtype of `like`, and its axes in the same order in memory."""
    if like.flags.c_contiguous or 0 in like.strides:
        return copy(array, like.dtype)
    order = sorted(range(like.ndim), key=lambda axis: -abs(like.strides[axis]))
    return copy(array.transpose(order), like.dtype).transpose(np.argsort(order))


def contiguous(array: Array) -> Array:
    """Return the array itself if it is C-contiguous, and a copy otherwise."""
    return array if array.flags.c_contiguous else copy(array)


def overlaps(result: Array, source: Array) -> bool:
    """Tell whether `result`, which was made from `source`, may share its memory."""
    if type(result) is not np.ndarray or (owner := result.base) is None:
        return result is source and result.size > 0
    if owner is source or owner is source.base:  # spares nearly all calls of the slower test
        return result.size > 0
    return np.may_share_memory(result, source)


def _buffer(size: int) -> memoryview:
    global _idle_bytes
    keys = _keys_by_size[size]
    try:
        while (buffer := _idle.pop(keys.pop(), None)) is None:
            pass  # that one was dropped to make room
    except IndexError:
        raw = np.empty(size + _CACHE_LINE, np.uint8)
        start = -raw.ctypes.data % _CACHE_LINE
        return raw[start : start + size].data
    _idle_bytes -= size
    return buffer


def _take_back(reference: weakref.ref[Array]) -> None:
    global _idle_bytes
    buffer, key = _lent.pop(id(reference))[1], next(_keys)
    size = len(buffer)
    _idle[key] = buffer
    _keys_by_size[size].append(key)
    _idle_bytes += size
    if _idle_bytes > MOST_KEPT:
        idle = _idle.copy()
        total = sum(map(len, idle.values()))
        for key, oldest in idle.items():
            if total > MOST_KEPT:
                _idle.pop(key, None)
                total -= len(oldest)
        _idle_bytes = total
