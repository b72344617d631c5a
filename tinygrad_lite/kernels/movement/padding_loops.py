"""Padding planes row by row, as `kernels.padding.Padding` lays them out, and the reverse."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from tinygrad_lite.kernels.movement.copies_loops import move_run
from tinygrad_lite.kernels.runtime.launch import Kernel, kernel
from tinygrad_lite.kernels.simd.lanes import Pointer
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.vectors import clear, filled, given, lane_count, store

_INDEX = np.dtype(np.int64)
_LAYOUT = [[int, int], [int, int], _INDEX, [int, int, int], _INDEX, int]


@inline
def _extend(start: int, stop: int, x: Pointer, out: Pointer, layout: Any, value: Pointer) -> float:
    (height, width), (new_height, new_width), rows, (source, target, length), edges, count = layout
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
def _fold(start: int, stop: int, grad: Pointer, out: Pointer, layout: Any, add: int) -> float:
    (height, width), (new_height, new_width), rows, (source, target, length), edges, count = layout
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
    return kernel(_extend, [dtype, dtype, _LAYOUT, dtype])


@functools.cache
def fold(dtype: np.dtype[Any]) -> Kernel:
    """Build the kernel that adds padded planes onto their sources, or without `add` just crops."""
    return kernel(_fold, [dtype, dtype, _LAYOUT, int])
