"""The first few places of each row in sorted order, found without sorting the rest."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from tinygrad_lite.kernels.runtime.launch import Kernel, kernel
from tinygrad_lite.kernels.simd.lanes import Pointer
from tinygrad_lite.kernels.simd.language import inline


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
    start: int, stop: int, x: Pointer, out: Pointer, length: int, count: int, descending: int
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
def first_few(dtype: np.dtype[Any]) -> Kernel:
    """Build `launch(rows, grain, x, out, length, count, descending)`."""
    return kernel(_select, [dtype, np.dtype(np.int64), int, int, int])
