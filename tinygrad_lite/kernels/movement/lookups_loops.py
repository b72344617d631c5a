"""Reading and writing the middle axis of (outer, length, inner) at given positions.

The values read or written are (outer, count, inner). With `each`, so is the index; otherwise it
is one list of `count` positions. A position below `lowest`, or too high, stops the block, which
then returns 1.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from tinygrad_lite.kernels.movement.copies_loops import move_run
from tinygrad_lite.kernels.runtime.launch import Kernel, kernel
from tinygrad_lite.kernels.simd.lanes import Pointer
from tinygrad_lite.kernels.simd.language import inline

_INDEX = np.dtype(np.int64)
Layout = tuple[int, int, int, int, int]  # length, count, inner, each, lowest


@inline
def _from_front(position: int, length: int) -> int:
    return position + (length & (position >> 63))


@inline
def _take_lines(
    start: int, stop: int, x: Pointer, index: Pointer, out: Pointer, layout: Layout
) -> float:
    length, count, inner, each, lowest = layout
    for outer in range(start // count, (stop + count - 1) // count):
        first, last = max(start - outer * count, 0), min(stop - outer * count, count)
        table, found = x + outer * length * inner, out + outer * count * inner
        picks = index + outer * count * inner * each
        if inner == 1:
            for at in range(first, last):
                if not lowest <= picks[at] < length:
                    return 1.0
                found[at] = table[_from_front(picks[at], length)]
        elif each:
            for line in range(first, last):
                for column in range(inner):
                    at = line * inner + column
                    if not 0 <= picks[at] < length:
                        return 1.0
                    found[at] = table[picks[at] * inner + column]
        else:
            for at in range(first, last):
                if not lowest <= picks[at] < length:
                    return 1.0
                row = _from_front(picks[at], length)
                move_run(table + row * inner, found + at * inner, inner, 0)
    return 0.0


@inline
def _put_parts(
    start: int,
    stop: int,
    target: Pointer,
    index: Pointer,
    values: Pointer,
    layout: Layout,
    parts: int,
    add: int,
) -> float:
    length, count, inner, each, lowest = layout
    for task in range(start, stop):
        outer, part = task // parts, task % parts
        table, given = target + outer * length * inner, values + outer * count * inner
        picks = index + outer * count * inner * each
        if inner == 1:
            for at in range(count):
                if not lowest <= picks[at] < length:
                    return 1.0
                place = _from_front(picks[at], length)
                table[place] = table[place] + given[at] if add else given[at]
        elif each:
            left, right = inner * part // parts, inner * (part + 1) // parts
            for line in range(count):
                for column in range(left, right):
                    at = line * inner + column
                    if not 0 <= picks[at] < length:
                        return 1.0
                    place = picks[at] * inner + column
                    table[place] = table[place] + given[at] if add else given[at]
        else:
            top, bottom = length * part // parts, length * (part + 1) // parts
            for at in range(count):
                if not lowest <= picks[at] < length:
                    return 1.0
                row = _from_front(picks[at], length)
                if top <= row < bottom:
                    move_run(given + at * inner, table + row * inner, inner, add)
    return 0.0


@functools.cache
def take_lines(dtype: np.dtype[Any]) -> Kernel:
    """Build the kernel that reads, over outer × count lines."""
    return kernel(_take_lines, [dtype, _INDEX, dtype, [int] * 5])


@functools.cache
def put_parts(dtype: np.dtype[Any]) -> Kernel:
    """Build the kernel that writes or adds, over outer × parts tasks.

    Tasks divide the target and not the values. So each element has one writer, which meets its
    values in order, and the result does not depend on `parts`.
    """
    return kernel(_put_parts, [dtype, _INDEX, dtype, [int] * 5, int, int])
