"""Allocation that reuses large buffers.

The first write to each page of a fresh array faults, which costs more than most kernels do.
So a large buffer is kept when its last view dies, and lent again for the next similar size.
"""

from __future__ import annotations

import math
import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tinygrad_lite.kernels import copies

Array = NDArray[Any]

SMALLEST_KEPT = 1 << 16
MOST_KEPT = 1 << 28
_FEWEST_KEPT = SMALLEST_KEPT // 8  # elements, of the widest dtype
_CACHE_LINE = 64

# Each step on these dicts is atomic. A lock could deadlock, as any decref may call `_take_back`.
_idle: dict[int, memoryview] = {}
_lent: dict[int, tuple[weakref.ref[Array], memoryview]] = {}


def empty(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """Return an uninitialised C-contiguous array."""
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
    if type(array) is np.ndarray and array.size < _FEWEST_KEPT:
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


def _buffer(size: int) -> memoryview:
    for key, buffer in reversed(_idle.copy().items()):
        if len(buffer) == size and _idle.pop(key, None) is not None:
            return buffer
    raw = np.empty(size + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + size].data


def _take_back(reference: weakref.ref[Array]) -> None:
    _, buffer = _lent.pop(id(reference))
    _idle[id(buffer)] = buffer
    idle = _idle.copy()
    excess = sum(map(len, idle.values())) - MOST_KEPT
    for key, oldest in idle.items():
        if excess <= 0:
            break
        _idle.pop(key, None)
        excess -= len(oldest)
