"""Matrix products, laid out as by Goto and van de Geijn (2008).

A narrow panel of the right operand is copied where it stays in cache, and a few rows of the left
at a time are multiplied into it, with the sums held in registers. Each element of the result is
added up in the same order however the work is divided.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numba.core import cgutils

from tinygrad_lite.kernels.compiled.elementary import multiply_add
from tinygrad_lite.kernels.compiled.lanes import HAS_AVX512, Lanes, Pointer
from tinygrad_lite.kernels.compiled.launch import Launch, kernel
from tinygrad_lite.kernels.compiled.native import inline, lanewise
from tinygrad_lite.kernels.compiled.running_sums import added, empty_sum, finished
from tinygrad_lite.kernels.compiled.transposes import transpose
from tinygrad_lite.kernels.compiled.vectors import (
    clear,
    filled,
    given,
    lane_count,
    lane_sum,
    load,
    prefetch,
    reserve,
    store,
    where,
)

_ROWS = 6
# Six rows of sums fill 24 of AVX-512's 32 registers, or 12 of AVX2's 16.
_VECTORS = 4 if HAS_AVX512 else 1
_DEPTH = 256
# Room for a transposed left operand's rows. The odd length spreads them over the cache's sets.
_LEFT_VECTORS = 25
# A product with a vector waits for memory. It asks this many vectors ahead, or reads this many
# rows side by side.
_AHEAD, _STREAMS = 64, 8

_panel_room = reserve(_DEPTH * _VECTORS)
_left_room = reserve(_DEPTH * _LEFT_VECTORS)
_sums_room = reserve(_ROWS * _VECTORS)


@lanewise
def _multiply(left: Any, rows: Any, panel: Pointer, depth: Any, vectors: Any, sums: Any) -> None:
    """Store the products of `_ROWS` rows with the panel's first `vectors` columns of vectors."""
    builder, zero = panel.builder, panel.blank()
    a, row_step, term_step = left
    starts = [a + where(rows > row, row, rows - 1) * row_step for row in range(_ROWS)]
    for width in range(1, _VECTORS + 1):
        with builder.if_then((vectors == width).value):
            slots = [
                [cgutils.alloca_once_value(builder, zero.value) for _ in range(width)]
                for _ in starts
            ]
            with cgutils.for_range(builder, depth.value) as loop:
                term = Lanes(builder, loop.index)
                addresses = [panel + (term * width + at) * zero.count for at in range(width)]
                right = [zero.new(builder.load(place.to_vector(zero))) for place in addresses]
                for start, row_slots in zip(starts, slots, strict=True):
                    factor = zero.like(start[term * term_step])
                    for vector, slot in zip(right, row_slots, strict=True):
                        total = multiply_add(vector, factor, zero.new(builder.load(slot)))
                        builder.store(total.value, slot)
            for place, slot in enumerate(slot for row_slots in slots for slot in row_slots):
                builder.store(builder.load(slot), (sums + place * zero.count).to_vector(zero))


@inline
def _copy_rows(
    source: Pointer, step: int, rows: int, columns: int, out: Pointer, width: int
) -> None:
    for row in range(rows):
        for at in range(0, columns, lane_count(out)):
            prefetch(source + ((row + 8) * step + at))
            vector = load(source + (row * step + at), columns - at, 0.0)
            store(out + (row * width + at), lane_count(out), vector)


@inline
def _multiply_block(
    left: Any, panel: Pointer, size: Any, out: Pointer, n: int, addend: Pointer, addend_step: int
) -> None:
    """Set a block of `out` to the product with one panel, plus `addend` if there is one."""
    (a, row_step, term_step), (rows, columns, depth) = left, size
    lanes, sums = lane_count(out), _sums_room(out)
    vectors = (columns + lanes - 1) // lanes
    for first in range(0, rows, _ROWS):
        count = min(_ROWS, rows - first)
        for row in range(first, first + count):
            for at in range(0, columns, lanes):
                prefetch(out + (row * n + at))
        _multiply((a + first * row_step, row_step, term_step), count, panel, depth, vectors, sums)
        for row in range(count):
            for at in range(0, columns, lanes):
                total = load(sums + (row * vectors * lanes + at), lanes, 0.0)
                if given(addend):
                    total += load(addend + ((first + row) * addend_step + at), columns - at, 0.0)
                store(out + ((first + row) * n + at), columns - at, total)


@inline
def _tile(
    a: Pointer, b: Pointer, bias: Pointer, out: Pointer, rows: int, columns: int, layout: Any
) -> None:
    m, n, k, a_transposed, b_transposed, add = layout
    lanes, panel, copied = lane_count(out), _panel_room(out), _left_room(out)
    for term in range(0, k, _DEPTH):
        depth, left = min(_DEPTH, k - term), (a + term, k, 1)
        if a_transposed:
            _copy_rows(a + term * m, m, depth, rows, copied, _LEFT_VECTORS * lanes)
            left = (copied, 1, _LEFT_VECTORS * lanes)
        for column in range(0, columns, _VECTORS * lanes):
            count = min(_VECTORS * lanes, columns - column)
            width = (count + lanes - 1) // lanes * lanes
            if b_transposed:
                for at in range(0, count, lanes):
                    for done in range(0, depth, lanes):
                        source = b + ((column + at) * k + term + done)
                        target = panel + (done * width + at)
                        transpose(source, k, count - at, depth - done, target, width)
            else:
                _copy_rows(b + (term * n + column), n, depth, count, panel, width)
            addend, step = bias + (column if given(bias) else 0), 0
            if add or term:
                addend, step = out + column, n
            _multiply_block(left, panel, (rows, count, depth), out + column, n, addend, step)


@inline
def _tiles(
    start: int, stop: int, a: Pointer, b: Pointer, bias: Pointer, out: Pointer, plan: Any
) -> float:
    layout, (tile_rows, tile_columns, a_batch, b_batch) = plan
    m, n, k, a_transposed, b_transposed, _ = layout
    across, down = (n + tile_columns - 1) // tile_columns, (m + tile_rows - 1) // tile_rows
    for tile in range(start, stop):
        batch = tile // (across * down)
        row, column = tile // across % down * tile_rows, tile % across * tile_columns
        _tile(
            a + (batch * a_batch + (row if a_transposed else row * k)),
            b + (batch * b_batch + (column * k if b_transposed else column)),
            bias + (column if given(bias) else 0),
            out + ((batch * m + row) * n + column),
            min(tile_rows, m - row),
            min(tile_columns, n - column),
            layout,
        )
    return 0.0


@inline
def _dots(start: int, stop: int, matrix: Pointer, vector: Pointer, out: Pointer, k: int) -> float:
    lanes, zero = lane_count(out), filled(out, 0)
    for row in range(start, stop):
        running = empty_sum(out)
        for chunk in range(0, k, _DEPTH):
            partial = zero
            for at in range(chunk, min(chunk + _DEPTH, k), lanes):
                prefetch(matrix + (row * k + at + _AHEAD * lanes))
                terms = load(matrix + (row * k + at), k - at, 0.0)
                partial = multiply_add(terms, load(vector + at, k - at, 0.0), partial)
            running = added(running, partial)
        out[row] = lane_sum(finished(running, zero))
    return 0.0


@inline
def _weighted_rows(
    start: int, stop: int, vector: Pointer, matrix: Pointer, out: Pointer, k: int, n: int
) -> float:
    lanes, partial = lane_count(out), _panel_room(out)
    for column in range(start, stop, _DEPTH * lanes):
        count = min(_DEPTH * lanes, stop - column)
        for chunk in range(0, k, _DEPTH):
            end = min(chunk + _DEPTH, k)
            clear(partial, count)
            for first in range(chunk, end, _STREAMS):
                for at in range(0, count, lanes):
                    total = load(partial + at, count - at, 0.0)
                    for term in range(first, min(first + _STREAMS, end)):
                        terms = load(matrix + (term * n + column + at), count - at, 0.0)
                        total = multiply_add(terms, vector[term], total)
                    store(partial + at, count - at, total)
            for at in range(0, count, lanes):
                earlier = load(out + (column + at), count - at if chunk else 0, 0.0)
                store(out + (column + at), count - at, earlier + load(partial + at, lanes, 0.0))
    return 0.0


def vector_times_matrix(dtype: np.dtype[Any]) -> Launch:
    """Build `launch(columns, grain, vector, matrix, out, rows, columns)`, which needs no panels."""
    return kernel(_weighted_rows, [dtype, dtype, dtype, int, int])


def matrix_times_vector(dtype: np.dtype[Any]) -> Launch:
    """Build `launch(rows, grain, matrix, vector, out, columns)`, which needs no panels."""
    return kernel(_dots, [dtype, dtype, dtype, int])


def product(dtype: np.dtype[Any]) -> Launch:
    """Build `launch(tiles, grain, a, b, bias, out, plan)`. A tile is at most 24 vectors tall."""
    return kernel(_tiles, [dtype, dtype, dtype, dtype, [[int] * 6, [int] * 4]])
