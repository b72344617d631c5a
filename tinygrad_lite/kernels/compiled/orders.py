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
def _insert_each(
    start: int, stop: int, x: Pointer, out: Pointer, length: int, count: int, descending: int
) -> float:
    for position in range(start, stop):
        row, best = x + position * length, out + position * count
        last = row[0]
        for place in range(length):
            if place < count or _precedes(row[place], last, descending):
                slot = min(place, count - 1)
                while slot and _precedes(row[place], row[best[slot - 1]], descending):
                    best[slot] = best[slot - 1]
                    slot -= 1
                best[slot] = place
                last = row[best[min(place, count - 1)]]
    return 0.0


@functools.cache
def first_few(dtype: np.dtype[Any]) -> Kernel:
    """Build `launch(rows, grain, x, out, length, count, descending)`."""
    return kernel(_insert_each, [dtype, np.dtype(np.int64), int, int, int])
