"""Convolving images whose channels come last with packed filters. A linear layer is the 1x1 case.

The filters lie as (panel, tap, channel, filter), so each thread reads memory in one long run.
"""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite.kernels.conv.geometry import Axis
from tinygrad_lite.kernels.elementwise.loop import evaluate
from tinygrad_lite.kernels.elementwise.symbols import Program
from tinygrad_lite.kernels.matmul.panels import ROWS, VECTORS
from tinygrad_lite.kernels.runtime.launch import Kernel, kernel
from tinygrad_lite.kernels.runtime.memory import ceil_div, round_up
from tinygrad_lite.kernels.simd.lanes import (
    FLOAT32,
    INT64,
    LANES,
    VECTOR_BYTES,
    Pointer,
    call,
    constant,
)
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.registers import Sums, cases, counting, within
from tinygrad_lite.kernels.simd.vectors import (
    as_bits,
    clear,
    filled,
    given,
    load,
    prefetch,
    read,
    reserve,
    store,
    where,
    write,
)

PANEL, MOST_ROWS = VECTORS * LANES, 16 * ROWS  # the filters and the pixels of a tile
_DEPTH = 128  # so many rows of a panel stay in the first cache

_totals_scratch, _zeros_scratch = reserve(MOST_ROWS * VECTORS), reserve(_DEPTH // LANES)
# For each pixel of a tile: where its image starts, and the row and column of its first tap.
_corners_scratch = reserve(3 * MOST_ROWS * 8 // VECTOR_BYTES)
_STARTS = tuple(range(0, PANEL, LANES))


class Sizes(NamedTuple):
    """A layer, and the number of output pixels in a tile."""

    pixels: Any = int
    channels: Any = int
    filters: Any = int
    rows: Any = int


def _add_products(rows: Any, count: Any, panel: Any, depth: Any, ahead: Any, totals: Any) -> None:
    """Add to `totals` the products of `count` rows with a panel, while fetching from `ahead`."""
    even = where(count < ROWS, round_up(count, 2), ROWS)
    for height in cases(range(2, ROWS + 1, 2), even):
        sums = Sums(panel, height, VECTORS)
        for term in counting(depth):
            prefetch(ahead + term * LANES)
            vectors = [read(panel + (term * PANEL + lane)) for lane in _STARTS]
            for number in range(height):
                sums.add(number, rows[number][term], vectors)
        _add_to(totals, sums)


def _add_to(totals: Pointer, sums: Sums) -> None:
    for number in range(len(sums.slots)):
        for at, total in enumerate(sums.row(number)):
            address = totals + (number * PANEL + at * LANES)
            write(address, read(address) + total)


@inline
def _add_row(row: Pointer, panel: Pointer, depth: int, totals: Pointer) -> None:
    """Do likewise for one row, which waits for memory. So inputs of 0, as after ReLU, are skipped.

    That is exact for finite weights.
    """
    sums = Sums(panel, 1, VECTORS)
    for first in range(0, depth, 64):
        left = as_bits(load(row + first, depth - first, constant(0, FLOAT32, 64)) != 0)
        while left:
            term = first + call("llvm.cttz.i64", INT64, left, True)
            sums.add(0, row[term], [read(panel + (term * PANEL + lane)) for lane in _STARTS])
            left &= left - 1
    _add_to(totals, sums)


def _rows(x: Any, zeros: Any, corners: Any, tap: Any, shape: Any) -> list[Pointer]:
    """Return the inputs that one tap reads for a block of pixels."""
    (height, width, channels), rows = shape, []
    for number in range(ROWS):
        y, column = corners[3 * number + 1] + tap[0], corners[3 * number + 2] + tap[1]
        pixel = x + (corners[3 * number] + y * width + column) * channels
        rows.append(where(within(y, height) & within(column, width), pixel, zeros))
    return rows


@functools.cache
def product(finish: Program) -> Kernel:
    """Build `launch(tiles, grain, (x, packed, bias, other, out), sizes, down, across)`.

    What is stored is `finish` of the layer's output and of `other`.
    """

    def finished(total: Any, other: Any) -> Any:
        return evaluate(finish, total.like(0), (total, other).__getitem__)[0]

    @inline
    def tiles(start: int, stop: int, arrays: Any, sizes: Sizes, down: Axis, across: Axis) -> float:
        (x, packed, bias, other, out), (pixels, channels, filters, rows) = arrays, sizes
        totals, zeros = _totals_scratch(out), _zeros_scratch(out)
        corners = _corners_scratch(Pointer("null", INT64))
        taps, blocks = down.taps * across.taps, ceil_div(pixels, rows)
        shape = down.inputs, across.inputs, channels
        clear(zeros, _DEPTH)
        for tile in range(start, stop):
            first, column = tile % blocks * rows, tile // blocks * PANEL
            count, panel = min(rows, pixels - first), packed + column * taps * channels
            for row in range(round_up(count, ROWS)):  # the last pixel may repeat
                line, pixel = divmod(first + min(row, count - 1), across.outputs)
                corners[3 * row] = line // down.outputs * down.inputs * across.inputs
                corners[3 * row + 1] = line % down.outputs * down.stride - down.padding
                corners[3 * row + 2] = pixel * across.stride - across.padding
            clear(totals, round_up(count, ROWS) * PANEL)
            for tap in range(taps):
                shift = tap // across.taps * down.dilation, tap % across.taps * across.dilation
                for term in range(0, channels, _DEPTH):
                    depth = min(_DEPTH, channels - term)
                    for row in range(0, count, ROWS):
                        inputs = _rows(x + term, zeros, corners + 3 * row, shift, shape)
                        # Each block of rows asks for a share of the next part of the panel.
                        ahead = panel + depth * (PANEL + min(row // ROWS, VECTORS - 1) * LANES)
                        block = totals + row * PANEL
                        if count - row == 1:
                            _add_row(inputs[0], panel, depth, block)
                        else:
                            _add_products(inputs, count - row, panel, depth, ahead, block)
                    panel += depth * PANEL
            for row in range(count):
                for at in range(column, min(column + PANEL, filters), LANES):
                    biases = load(bias + at, filters - at, 0.0) if given(bias) else filled(out, 0)
                    there, left = (first + row) * filters + at, filters - at
                    total = read(totals + (row * PANEL + at - column)) + biases
                    extra = load(other + there, left, 0.0) if given(other) else total
                    store(out + there, left, finished(total, extra))
        return 0.0

    axis = Axis(*[int] * 6)  # type: ignore[arg-type]
    return kernel(tiles, [[np.dtype(np.float32)] * 5, Sizes(), axis, axis])
