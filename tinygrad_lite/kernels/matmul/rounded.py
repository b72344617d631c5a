"""Matrix products whose operands are rounded to bfloat16, and whose sums are float32.

Both operands are packed alike: a *strip* holds 16 rows of the left or columns of the right, as one
vector for each pair of terms. The left is packed whole, and the right a block at a time. The order
of the sums does not depend on the threads.
"""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.matmul.products_loops import Sizes
from tinygrad_lite.kernels.movement.halves import reader
from tinygrad_lite.kernels.runtime.buffers import Buffer
from tinygrad_lite.kernels.runtime.launch import Kernel, kernel, kernel_of
from tinygrad_lite.kernels.runtime.memory import ceil_div, round_up
from tinygrad_lite.kernels.runtime.planner import Planner
from tinygrad_lite.kernels.simd import pairs
from tinygrad_lite.kernels.simd.lanes import LANES, Pointer
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.pairs import PairSums, pair_lanes, pair_neighbours
from tinygrad_lite.kernels.simd.registers import cases, counting, when
from tinygrad_lite.kernels.simd.transposes import transpose
from tinygrad_lite.kernels.simd.vectors import (
    first_lanes,
    given,
    load,
    prefetch,
    read,
    reserve,
    write,
)

_FLOAT, _INDEX = np.dtype(np.float32), np.dtype(np.int64)
_ROWS, _VECTORS = 8, 3  # of the sums held in registers
_TILE_ROWS, _TILE_COLUMNS, _DEPTH = 128, 192, 512  # the depth is in pairs
_RUN = 4  # pairs of rows that are packed side by side
_SHORTEST_SIDE, _LEAST_WORK = 64, 1 << 20
_WORTH_A_THREAD = 1 << 15  # elements to pack
_LONG_TILE = 1 << 26  # multiply-adds
_PITCH = (_DEPTH + 1) * LANES

_columns_scratch = reserve(_TILE_COLUMNS // LANES * (_DEPTH + 1))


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
def _pack_along(start: int, stop: int, x: Pointer, out: Pointer, sizes: Any) -> float:
    """Pack whole strips, from matrices whose terms are contiguous."""
    length, k, strips, pitch = sizes
    for strip in range(start, stop):
        first = strip % strips * LANES
        source, count = x + (strip // strips * length + first) * k, min(LANES, length - first)
        pack_strip(source, k, count, k, out + strip * pitch, load)
    return 0.0


@inline
def _pack_across(start: int, stop: int, x: Pointer, out: Pointer, sizes: Any) -> float:
    """Pack runs of terms of every strip, from matrices with a row for each term."""
    length, k, strips, pitch = sizes
    runs = ceil_div(k, 2 * _RUN)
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
    (rows, columns, depth, pitch, a_pitch), (out, n), (earlier, step) = sizes, target, addend
    for width in cases(range(1, _VECTORS + 1), ceil_div(columns, LANES)):
        sums, starts = PairSums(out, _ROWS, width), range(0, width * LANES, LANES)
        for row in range(_ROWS):
            for at in starts:
                prefetch(out + (row * n + at))
        for term in counting(depth):
            prefetch(a + (a_pitch + term * LANES))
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
def multiply_strips(left: Any, right: Any, sizes: Any, target: Any, addend: Any) -> None:
    """Do as `_block`, for any number of strips. An operand is its first strip and their pitch."""
    (a, a_pitch), (b, pitch), (rows, columns, depth) = left, right, sizes
    (out, n), (earlier, step) = target, addend
    column = 0
    while column < columns:
        count = min(columns - column, _VECTORS * LANES)
        if (columns - column - 1) // LANES == _VECTORS:  # a lone vector would be slow
            count -= LANES
        for row in range(0, rows, _ROWS):
            _block(
                a + (row // LANES * a_pitch + row % LANES),
                b + column // LANES * pitch,
                (rows - row, count, depth, pitch, a_pitch),
                (out + (row * n + column), n),
                (earlier + (row * step + column if given(earlier) else 0), step),
            )
        column += count


@inline
def _pack_columns(
    b: Pointer, sizes: Sizes, corner: Any, size: Any, out: Pointer, load: Any
) -> None:
    """Pack a block of the right operand, which has `size` terms and columns from `corner`."""
    (term, first), (terms, columns) = corner, size
    if sizes.b_transposed:
        for at in range(0, columns, LANES):
            source, strip = b + ((first + at) * sizes.k + term), out + at // LANES * _PITCH
            pack_strip(source, sizes.k, min(LANES, columns - at), terms, strip, load)
    else:
        for run in range(0, terms, 2 * _RUN):
            for at in range(0, columns, LANES):
                source = b + ((term + run) * sizes.n + first + at)
                strip = out + (at // LANES * _PITCH + run * (LANES // 2))
                pack_terms(source, sizes.n, columns - at, min(2 * _RUN, terms - run), strip, load)


@inline
def _tiles(
    start: int, stop: int, arrays: Any, indices: Any, sizes: Sizes, tiling: Any, load: Any
) -> float:
    (a, b, bias, out), (a_indices, b_indices), (m, n, k, _, _, add) = arrays, indices, sizes
    (height, width, pitch), packed = tiling, _columns_scratch(out)
    down, across = ceil_div(m, height), ceil_div(n, width)
    for tile in range(start, stop):
        batch = tile // (down * across)
        top, first = tile // across % down * height, tile % across * width
        left = (a_indices[batch] if given(a_indices) else batch) * ceil_div(m, LANES)
        right = b + (b_indices[batch] if given(b_indices) else batch) * k * n
        columns = min(width, n - first)
        for term in range(0, k, 2 * _DEPTH):
            terms = min(2 * _DEPTH, k - term)
            _pack_columns(right, sizes, (term, first), (terms, columns), packed, load)
            for row in range(top, min(top + height, m), _TILE_ROWS):
                target = out + ((batch * m + row) * n + first)
                multiply_strips(
                    (a + ((left + row // LANES) * pitch + term * (LANES // 2)), pitch),
                    (packed, _PITCH),
                    (min(_TILE_ROWS, m - row), columns, ceil_div(terms, 2)),
                    (target, n),
                    (target, n) if add or term else (bias + (first if given(bias) else 0), 0),
                )
    return 0.0


@functools.cache
def _product(stored: np.dtype[Any]) -> Kernel:
    element, load = reader(stored)
    kinds = [[_FLOAT, element, _FLOAT, _FLOAT], [_INDEX] * 2, Sizes(*[int] * 6), [int] * 3]
    return kernel(functools.partial(_tiles, load=load), kinds)


def _packed(planner: Planner, x: Buffer, sizes: Sizes) -> Buffer:
    """Pack the left operand, a strip in each row of the result."""
    along, matrices = not sizes.a_transposed, math.prod(x.shape[:-2])
    strips = ceil_div(sizes.m, LANES)
    # Whole squares, and a spare vector that spreads the strips over the cache's sets.
    pitch = (ceil_div(sizes.k, 2 * LANES) * LANES + 1) * LANES
    out: Buffer = planner.empty((matrices * strips, pitch), _FLOAT)
    tasks = matrices * (strips if along else ceil_div(sizes.k, 2 * _RUN))
    grain = _WORTH_A_THREAD * tasks // x.size + 1
    packer = kernel_of(_pack_along if along else _pack_across, _FLOAT, _FLOAT, (int,) * 4)
    planner.launch(packer, tasks, grain, x, out, (sizes.m, sizes.k, strips, pitch))
    return out


def _tiling(m: int, n: int, k: int, matrices: int) -> tuple[int, int, int]:
    """Return a tile's rows and columns, and the number of tiles. Each packs its own columns."""
    rows, columns = round_up(m, _TILE_ROWS), _TILE_COLUMNS
    threads = settings.threads
    while True:
        tiles = matrices * ceil_div(m, rows) * ceil_div(n, columns)
        # Spare tiles let the other threads make up for one that is held back.
        spare = 8 if rows * columns * k > _LONG_TILE else 1
        balanced = tiles >= spare * threads and (tiles % threads == 0 or tiles >= 8 * threads)
        if threads == 1 or balanced or (columns == _VECTORS * LANES and rows == _TILE_ROWS):
            return rows, columns, tiles
        if columns > _VECTORS * LANES and rows <= 16 * columns:
            columns //= 2
        else:
            rows = ceil_div(rows, 2 * _TILE_ROWS) * _TILE_ROWS


def multiply(planner: Planner, operands: Any, sizes: Sizes) -> None:
    """State a product, given what `products_loops.product` takes."""
    a, b, bias, out, *indices = operands
    a = _packed(planner, a, sizes)
    rows, columns, tiles = _tiling(*sizes[:3], math.prod(out.shape[:-2]))
    arguments = (a, b, bias, out), tuple(indices), sizes, (rows, columns, a.shape[1])
    planner.launch(_product(b.dtype), tiles, 1, *arguments)
