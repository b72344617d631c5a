"""Allocation that reuses large buffers, and a cache for plans that hold large tables.

The first write to each page of a fresh array faults, which costs more than most kernels do.
So the buffers lent most recently are kept, and each is lent again once its last view has died.
"""

from __future__ import annotations

import math
import weakref
from collections import defaultdict
from collections.abc import Callable
from pickle import PickleBuffer
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.tape import recording

Array = NDArray[Any]
Plan = TypeVar("Plan")

SMALLEST_KEPT = 1 << 16
MOST_KEPT, MOST_PLANNED = 1 << 28, 1 << 27  # bytes of buffers, and of plans
_FEWEST_KEPT = SMALLEST_KEPT // 8  # elements, of the widest dtype
_CACHE_LINE = 64

# Each step on these is atomic, so they need no lock. A loan is a weak reference to an array.
_kept: dict[int, tuple[weakref.ref[Array], Any, int]] = {}  # by the loan's id, in order
_returned: defaultdict[int, list[weakref.ref[Array]]] = defaultdict(list)  # by size
_plans: dict[tuple[Any, ...], Any] = {}
_kept_bytes = _planned_bytes = 0


def empty(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """Return an uninitialised C-contiguous array."""
    if recording.tape is not None:
        return recording.tape.empty(shape, dtype)
    size = math.prod(shape) * dtype.itemsize
    if size < SMALLEST_KEPT or size > MOST_KEPT:
        return np.ndarray(shape, dtype)
    # Sixteen sizes per doubling, so that batches of nearly equal length share buffers.
    step = 1 << (size.bit_length() - 5)
    size = -(-size // step) * step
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


def distinct(array: Array, stop: int | None = None) -> Array:
    """Undo broadcasting: cut each axis before `stop` that repeats one element to length 1."""
    return array[(*(slice(None if step else 1) for step in array.strides[:stop]), ...)]


def cache_plans(make: Callable[..., Plan], nbytes: Callable[[Plan], int]) -> Callable[..., Plan]:
    """Cache a function's results. All such caches are emptied when they fill `MOST_PLANNED`."""

    def cached(*arguments: Any) -> Plan:
        global _planned_bytes
        try:
            plan: Plan = _plans[make, arguments]
            return plan
        except KeyError:
            pass
        plan = make(*arguments)
        size = nbytes(plan) + SMALLEST_KEPT  # which bounds the number of small plans too
        if size <= MOST_PLANNED:
            if _planned_bytes + size > MOST_PLANNED:
                _plans.clear()
                _planned_bytes = 0
            _planned_bytes += size
            _plans[make, arguments] = plan
        return plan

    return cached


def _new_buffer(size: int) -> PickleBuffer:
    """Allocate, after dropping the oldest buffers if need be. One in use dies with its array."""
    global _kept_bytes
    if _kept_bytes + size > MOST_KEPT:
        kept = _kept.copy()
        _kept_bytes = sum(entry[2] for entry in kept.values())
        for key, entry in kept.items():
            if _kept_bytes + size > MOST_KEPT * 15 // 16:  # spare room makes this scan rare
                _kept.pop(key, None)
                _kept_bytes -= entry[2]
    raw = np.empty(size + _CACHE_LINE, np.uint8)
    _kept_bytes += size
    return PickleBuffer(raw[-raw.ctypes.data % _CACHE_LINE :].data)
