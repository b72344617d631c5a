"""Padding planes row by row, and the reverse.

A padded row is constant, or comes from the input row that `rows` names. Of that it holds a run,
and single elements, whose old and new columns `edges` lists.
"""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite.kernels.movement.copies_loops import move_run
from tinygrad_lite.kernels.runtime.launch import Kernel, kernel
from tinygrad_lite.kernels.simd.lanes import Pointer
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.vectors import clear, filled, given, lane_count, store

_INDEX = np.dtype(np.int64)


class Sizes(NamedTuple):
    """A plane before and after padding, the run that each row keeps, and the number of edges."""

    height: Any
    width: Any
    new_height: Any
    new_width: Any
    source: Any
    target: Any
    length: Any
    edges: Any


@inline
def _extend(
    start: int,
    stop: int,
    x: Pointer,
    out: Pointer,
    rows: Pointer,
    edges: Pointer,
    sizes: Sizes,
    value: Pointer,
) -> float:
    height, width, new_height, new_width, source, target, length, count = sizes
    if given(value):
        size, filler = new_height * new_width, filled(x, value[0])
        for at in range(start * size, stop * size, lane_count(x)):
            store(out + at, stop * size - at, filler)
    for plane in range(start, stop):
        for row in range(new_height):
            if rows[row] >= 0:
                line = x + (plane * height + rows[row]) * width
                padded = out + (plane * new_height + row) * new_width
                move_run(line + source, padded + target, length, 0)
                for edge in range(count):
                    padded[edges[2 * edge + 1]] = line[edges[2 * edge]]
    return 0.0


@inline
def _fold(
    start: int,
    stop: int,
    grad: Pointer,
    out: Pointer,
    rows: Pointer,
    edges: Pointer,
    sizes: Sizes,
    add: int,
) -> float:
    height, width, new_height, new_width, source, target, length, count = sizes
    if add:
        clear(out + start * height * width, (stop - start) * height * width)
    # A load that overlaps a recent store of another shape stalls. So short rows are taken across
    # planes, and edges after all the runs.
    together = 1 + 1024 // (height * width)
    for first in range(start, stop, together):
        for at_edges in range(1 + (count > 0)):
            for row in range(new_height):
                for plane in range(first, min(first + together, stop) if rows[row] >= 0 else 0):
                    line = out + (plane * height + rows[row]) * width
                    padded = grad + (plane * new_height + row) * new_width
                    if at_edges:
                        for edge in range(count):
                            line[edges[2 * edge]] += padded[edges[2 * edge + 1]]
                    else:
                        move_run(padded + target, line + source, length, add)
    return 0.0


@functools.cache
def extend(dtype: np.dtype[Any]) -> Kernel:
    """Build the kernel that pads, having filled the output with `value` if there is one."""
    return kernel(_extend, [dtype, dtype, _INDEX, _INDEX, Sizes(*[int] * 8), dtype])


@functools.cache
def fold(dtype: np.dtype[Any]) -> Kernel:
    """Build the kernel that adds padded planes onto their sources, or without `add` just crops."""
    return kernel(_fold, [dtype, dtype, _INDEX, _INDEX, Sizes(*[int] * 8), int])
