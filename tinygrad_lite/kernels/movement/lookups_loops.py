"""Reading and writing the middle axis of (outer, length, inner) at source positions.

The values read or written are (outer, count, inner). With `each`, so is the index; otherwise it
is one list of `count` positions. A position below `lowest`, or too high, stops the block, which
then declines.
"""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite.kernels.movement.copies_loops import move_run
from tinygrad_lite.kernels.runtime.launch import Kernel, kernel
from tinygrad_lite.kernels.simd.lanes import Pointer
from tinygrad_lite.kernels.simd.language import inline


class Sizes(NamedTuple):
    """The lengths of the axes, and how to read the index."""

    length: Any
    picks: Any
    inner: Any
    each: Any
    lowest: Any


@inline
def _from_front(position: int, length: int) -> int:
    return position + (length & (position >> 63))


@inline
def _take(start: int, stop: int, x: Pointer, index: Pointer, out: Pointer, sizes: Sizes) -> float:
    length, count, inner, each, lowest = sizes
    for outer in range(start // count, (stop + count - 1) // count):
        first, last = max(start - outer * count, 0), min(stop - outer * count, count)
        table, found = x + outer * length * inner, out + outer * count * inner
        picks = index + outer * count * inner * each
        if inner == 1:
            for at in range(first, last):
                if not lowest <= picks[at] < length:
                    return math.inf
                found[at] = table[_from_front(picks[at], length)]
        elif each:
            for line in range(first, last):
                for column in range(inner):
                    at = line * inner + column
                    if not 0 <= picks[at] < length:
                        return math.inf
                    found[at] = table[picks[at] * inner + column]
        else:
            for at in range(first, last):
                if not lowest <= picks[at] < length:
                    return math.inf
                row = _from_front(picks[at], length)
                move_run(table + row * inner, found + at * inner, inner, 0)
    return 0.0


@inline
def _put(
    start: int,
    stop: int,
    target: Pointer,
    index: Pointer,
    values: Pointer,
    sizes: Sizes,
    shares: int,
    add: int,
) -> float:
    length, count, inner, each, lowest = sizes
    for task in range(start, stop):
        outer, share = task // shares, task % shares
        table, source = target + outer * length * inner, values + outer * count * inner
        picks = index + outer * count * inner * each
        if inner == 1:
            for at in range(count):
                if not lowest <= picks[at] < length:
                    return math.inf
                position = _from_front(picks[at], length)
                table[position] = table[position] + source[at] if add else source[at]
        elif each:
            left, right = inner * share // shares, inner * (share + 1) // shares
            for line in range(count):
                for column in range(left, right):
                    at = line * inner + column
                    if not 0 <= picks[at] < length:
                        return math.inf
                    position = picks[at] * inner + column
                    table[position] = table[position] + source[at] if add else source[at]
        else:
            top, bottom = length * share // shares, length * (share + 1) // shares
            for at in range(count):
                if not lowest <= picks[at] < length:
                    return math.inf
                row = _from_front(picks[at], length)
                if top <= row < bottom:
                    move_run(source + at * inner, table + row * inner, inner, add)
    return 0.0


@functools.cache
def take(dtype: np.dtype[Any], index: np.dtype[Any]) -> Kernel:
    """Build the kernel that reads, over outer × count lines."""
    return kernel(_take, [dtype, index, dtype, Sizes(*[int] * 5)])


@functools.cache
def put(dtype: np.dtype[Any], index: np.dtype[Any]) -> Kernel:
    """Build the kernel that writes or adds, over outer × shares tasks.

    Tasks divide the target and not the values. So each element has one writer, which meets its
    values in order, and the result does not depend on `shares`.
    """
    return kernel(_put, [dtype, index, dtype, Sizes(*[int] * 5), int, int])
