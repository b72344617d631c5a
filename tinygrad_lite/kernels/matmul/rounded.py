"""Matrix products whose operands are rounded to bfloat16, and whose sums are float32.

Both operands are first packed alike: a *strip* holds 16 rows of the left or columns of the right,
as one vector for each pair of terms. The order of the sums does not depend on the threads.
"""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from tinygrad_lite.kernels.movement.halves import reader
from tinygrad_lite.kernels.runtime.buffers import Buffer
from tinygrad_lite.kernels.runtime.launch import Kernel, kernel
from tinygrad_lite.kernels.runtime.planner import Planner
from tinygrad_lite.kernels.simd import pairs
from tinygrad_lite.kernels.simd.lanes import Pointer
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.pairs import LANES, PairSums, pair_lanes, pair_neighbours
from tinygrad_lite.kernels.simd.registers import cases, counting, when
from tinygrad_lite.kernels.simd.transposes import transpose
from tinygrad_lite.kernels.simd.vectors import first_lanes, given, prefetch, read, write

_FLOAT, _INDEX = np.dtype(np.float32), np.dtype(np.int64)
_ROWS, _VECTORS = 8, 3  # of the sums held in registers
_TILE_ROWS, _TILE_COLUMNS, _DEPTH = 128, 192, 512  # the depth is in pairs
_RUN = 4  # pairs of rows that are packed side by side
_SHORTEST_SIDE, _LEAST_WORK = 64, 1 << 20
_WORTH_A_THREAD = 1 << 15  # elements to pack


def pays(m: int, n: int, k: int, dtype: np.dtype[Any]) -> bool:
    """Tell whether the processor can do such a product, and gains more than packing costs."""
    large = min(m, n, k) >= _SHORTEST_SIDE and m * n * k >= _LEAST_WORK
    return large and dtype == _FLOAT and pairs.available()


@inline
def pack_strip(source: Pointer, step: int, count: int, k: int, out: Pointer, load: Any) -> None:
    """Pack `count` rows of `k` contiguous terms, which start `step` apart."""
    for term in range(0, k, 2 * LANES):
        square = out + term * (LANES // 2)
        for row in range(count):
            here = source + (row * step + term)
            prefetch(here + LANES * step)
            prefetch(here + (LANES * step + LANES))
            low, high = load(here, k - term, 0.0), load(here + LANES, k - term - LANES, 0.0)
            write(square + row * LANES, pair_neighbours(low, high))
        transpose(square, LANES, count, LANES, square, LANES)


@inline
def pack_terms(source: Pointer, step: int, count: int, k: int, out: Pointer, load: Any) -> None:
    """Pack `k` terms of `count` contiguous elements, which start `step` apart."""
    for term in range(0, k, 2):
        here = source + term * step
        prefetch(here + 2 * _RUN * step)
        prefetch(here + (2 * _RUN + 1) * step)
        second = load(here + step, count if term + 1 < k else 0, 0.0)
        write(out + term * (LANES // 2), pair_lanes(load(here, count, 0.0), second))


@inline
def _pack_along(start: int, stop: int, x: Pointer, out: Pointer, sizes: Any, load: Any) -> float:
    """Pack whole strips, from matrices whose terms are contiguous."""
    length, k, strips, pitch = sizes
    for strip in range(start, stop):
        first = strip % strips * LANES
        source, count = x + (strip // strips * length + first) * k, min(LANES, length - first)
        pack_strip(source, k, count, k, out + strip * pitch, load)
    return 0.0


@inline
def _pack_across(start: int, stop: int, x: Pointer, out: Pointer, sizes: Any, load: Any) -> float:
    """Pack runs of terms of every strip, from matrices with a row for each term."""
    length, k, strips, pitch = sizes
    runs = (k + 2 * _RUN - 1) // (2 * _RUN)
    for run in range(start, stop):
        matrix, first = run // runs, run % runs * 2 * _RUN
        for strip in range(strips):
            source = x + ((matrix * k + first) * length + strip * LANES)
            target = out + ((matrix * strips + strip) * pitch + first * (LANES // 2))
            count, terms = length - strip * LANES, min(2 * _RUN, k - first)
            pack_terms(source, length, count, terms, target, load)
    return 0.0


def _block(a: Pointer, b: Pointer, sizes: Any, target: Any, addend: Any) -> None:
    """Multiply half a strip by a few strips. The addend, which may be null, has its own step."""
    (rows, columns, depth, pitch), (out, n), (earlier, step) = sizes, target, addend
    for width in cases(range(1, _VECTORS + 1), (columns + (LANES - 1)) // LANES):
        sums, starts = PairSums(out, _ROWS, width), range(0, width * LANES, LANES)
        for row in range(_ROWS):
            for at in starts:
                prefetch(out + (row * n + at))
        for term in counting(depth):
            vectors = [read(b + (strip * pitch + term * LANES)) for strip in range(width)]
            for row in range(_ROWS):
                sums.add_products(row, (a + term * LANES)[row], vectors)
        masks = [*[None] * (width - 1), first_lanes(sums.zero, columns - starts[-1])]
        for row in range(_ROWS):
            with when(rows > row):
                with when(given(earlier)):
                    addresses = [earlier + (row * step + at) for at in starts]
                    sums.add(row, 1, list(map(read, addresses, masks)))
                for at, total, mask in zip(starts, sums.row(row), masks, strict=True):
                    write(out + (row * n + at), total, mask)


@inline
def multiply_strips(a: Pointer, b: Pointer, sizes: Any, target: Any, addend: Any) -> None:
    """Do as `_block`, for any number of strips, which lie `pitch` apart."""
    (rows, columns, depth, pitch), (out, n), (earlier, step) = sizes, target, addend
    column = 0
    while column < columns:
        count = min(columns - column, _VECTORS * LANES)
        if (columns - column - 1) // LANES == _VECTORS:  # a lone vector would be slow
            count -= LANES
        for row in range(0, rows, _ROWS):
            _block(
                a + (row // LANES * pitch + row % LANES),
                b + column // LANES * pitch,
                (rows - row, count, depth, pitch),
                (out + (row * n + column), n),
                (earlier + (row * step + column if given(earlier) else 0), step),
            )
        column += count


@inline
def _tiles(start: int, stop: int, arrays: Any, indices: Any, sizes: Any) -> float:
    (a, b, bias, out), (a_indices, b_indices), (m, n, depth, pitch, add) = arrays, indices, sizes
    down, across = (m + _TILE_ROWS - 1) // _TILE_ROWS, (n + _TILE_COLUMNS - 1) // _TILE_COLUMNS
    for tile in range(start, stop):
        batch = tile // (down * across)
        top, first = tile % down * _TILE_ROWS, tile // down % across * _TILE_COLUMNS
        left = (a_indices[batch] if given(a_indices) else batch) * ((m + LANES - 1) // LANES)
        right = (b_indices[batch] if given(b_indices) else batch) * ((n + LANES - 1) // LANES)
        rows, columns = min(_TILE_ROWS, m - top), min(_TILE_COLUMNS, n - first)
        target = out + ((batch * m + top) * n + first)
        for term in range(0, depth, _DEPTH):
            multiply_strips(
                a + ((left + top // LANES) * pitch + term * LANES),
                b + ((right + first // LANES) * pitch + term * LANES),
                (rows, columns, min(_DEPTH, depth - term), pitch),
                (target, n),
                (target, n) if add or term else (bias + (first if given(bias) else 0), 0),
            )
    return 0.0


@functools.cache
def _packer(along: bool, stored: np.dtype[Any]) -> Kernel:
    element, load = reader(stored)
    body = functools.partial(_pack_along if along else _pack_across, load=load)
    return kernel(body, [element, _FLOAT, [int] * 4])


@functools.cache
def _product() -> Kernel:
    return kernel(_tiles, [[_FLOAT] * 4, [_INDEX] * 2, [int] * 5])


def _packed(planner: Planner, x: Buffer, along: bool, pitch: int) -> Buffer:
    length, k = x.shape[-2:] if along else x.shape[:-3:-1]
    matrices, strips = math.prod(x.shape[:-2]), -(-length // LANES)
    out: Buffer = planner.empty((matrices * strips, pitch), _FLOAT)
    tasks = matrices * (strips if along else -(-k // (2 * _RUN)))
    grain = _WORTH_A_THREAD * tasks // x.size + 1
    planner.launch(_packer(along, x.dtype), tasks, grain, x, out, (length, k, strips, pitch))
    return out


def multiply(planner: Planner, left: Any, right: Any, bias: Any, out: Buffer, add: bool) -> None:
    """State a product, plus `out` if `add`, or else plus the bias.

    An operand is its data, whether that is transposed, and batch indices.
    """
    (a, a_transposed, a_indices), (b, b_transposed, b_indices) = left, right
    (m, n), k = out.shape[-2:], a.shape[-2 if a_transposed else -1]
    # Whole squares, and a spare vector that spreads the strips over the cache's sets.
    pitch = (-(-k // (2 * LANES)) * LANES + 1) * LANES
    a, b = _packed(planner, a, not a_transposed, pitch), _packed(planner, b, b_transposed, pitch)
    tiles = math.prod(out.shape[:-2]) * -(-m // _TILE_ROWS) * -(-n // _TILE_COLUMNS)
    sizes = m, n, -(-k // 2), pitch, add
    planner.launch(_product(), tiles, 1, (a, b, bias, out), (a_indices, b_indices), sizes)
