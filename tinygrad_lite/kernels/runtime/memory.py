"""Allocation that reuses large buffers.

The first write to each page of a fresh array faults, which costs more than most kernels do.
So the buffers lent most recently are kept, and each is lent again once its last view has died.
"""

from __future__ import annotations

import math
import weakref
from collections import defaultdict
from collections.abc import Sequence
from pickle import PickleBuffer
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

SMALLEST_KEPT = 1 << 16
MOST_KEPT = 1 << 28  # in bytes
_CACHE_LINE = 64

# Each step on these is atomic, so they need no lock. A loan is a weak reference to an array.
_kept: dict[int, tuple[weakref.ref[Array], Any, int]] = {}  # by the loan's id, in order
_returned: defaultdict[int, list[weakref.ref[Array]]] = defaultdict(list)  # by size
_kept_bytes = 0


def empty(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """Return an uninitialised C-contiguous array."""
    size = math.prod(shape) * dtype.itemsize
    if size < SMALLEST_KEPT or size > MOST_KEPT:
        return np.ndarray(shape, dtype)
    # Sixteen sizes per doubling, so that batches of nearly equal length share buffers.
    step = 1 << (size.bit_length() - 5)
    size = round_up(size, step)
    returned = _returned[size]
    try:
        while (entry := _kept.pop(id(returned.pop()), None)) is None:
            pass  # that one was dropped to make room
        buffer = entry[1]
    except IndexError:
        buffer = _new_buffer(size)
    # The buffer is no array, so every view has this one as its base and keeps it alive.
    array: Array = np.ndarray(shape, dtype, buffer)
    # A callback written in Python would swallow any Ctrl-C that arrived while it ran.
    loan = weakref.ref(array, returned.append)
    _kept[id(loan)] = loan, buffer, size
    return array


def ceil_div(total: int, size: int) -> int:
    """Count the blocks of `size` that cover `total`. Kernels can call this too."""
    return (total + size - 1) // size


def round_up(total: int, size: int) -> int:
    """Return the least multiple of `size` that covers `total`, in kernels too."""
    return ceil_div(total, size) * size


def aligned_bytes(size: int) -> Array:
    """Return uninitialised bytes that start on a cache line."""
    raw = np.empty(size + _CACHE_LINE, np.uint8)
    return raw[-raw.ctypes.data % _CACHE_LINE :]


def axis_order(strides: Sequence[int]) -> list[int]:
    """Return the axes from the slowest in memory to the fastest. An expanded one stays put."""
    stored = iter(
        sorted(
            filter(strides.__getitem__, range(len(strides))), key=lambda axis: -abs(strides[axis])
        )
    )
    return [next(stored) if stride else axis for axis, stride in enumerate(strides)]


def inverse(order: Sequence[int]) -> list[int]:
    """Return the permutation that undoes another."""
    return sorted(range(len(order)), key=order.__getitem__)


def broadcast(x: Any, shape: tuple[int, ...]) -> Any:
    """Return a read-only view that repeats `x`."""
    if type(x) is not np.ndarray or not x.size or not x.flags.c_contiguous or x.ndim > len(shape):
        return np.broadcast_to(x, shape)
    strides = [0] * len(shape)
    for axis in range(-x.ndim, 0):
        if x.shape[axis] == shape[axis]:
            strides[axis] = x.strides[axis]
        elif x.shape[axis] != 1:
            raise ValueError(f"cannot broadcast shape {x.shape} to {shape}")
    view = np.ndarray(shape, x.dtype, x.data, 0, strides)  # a third of `broadcast_to`'s time
    view.flags.writeable = False
    return view


def overlaps(result: Array, source: Array) -> bool:
    """Tell whether `result`, which was made from `source`, may share its memory."""
    if type(result) is not np.ndarray or (owner := result.base) is None:
        return result is source and result.size > 0
    if owner is source or owner is source.base:  # spares nearly all calls of the slower test
        return result.size > 0
    return np.may_share_memory(result, source)


def distinct(array: Any, stop: int | None = None) -> Any:
    """Undo broadcasting: cut each axis before `stop` that repeats one element to length 1."""
    return array[(*(slice(None if step else 1) for step in array.strides[:stop]), ...)]


def _new_buffer(size: int) -> PickleBuffer:
    """Allocate, after dropping the oldest buffers if need be. One in use dies with its array."""
    global _kept_bytes
    if _kept_bytes + size > MOST_KEPT:
        kept = _kept.copy()
        _kept_bytes = sum(entry[2] for entry in kept.values())
        for key, entry in kept.items():
            if _kept_bytes + size > MOST_KEPT * 15 // 16:  # the margin makes this scan rare
                _kept.pop(key, None)
                _kept_bytes -= entry[2]
    buffer = PickleBuffer(aligned_bytes(size).data)
    _kept_bytes += size
    return buffer
