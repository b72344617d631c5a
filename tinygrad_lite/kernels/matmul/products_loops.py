"""Matrix products, a tile of the result at a time.

Each element of the result is added up in the same order however the work is divided.
"""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite.kernels.matmul.panels import (
    DEPTH,
    VECTORS,
    copy_columns,
    copy_rows,
    multiply_block,
    panel_scratch,
)
from tinygrad_lite.kernels.movement.halves import reader
from tinygrad_lite.kernels.runtime.launch import Kernel, kernel
from tinygrad_lite.kernels.runtime.memory import ceil_div, round_up
from tinygrad_lite.kernels.simd.lanes import Pointer
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.vectors import given, lane_count, reserve

TILE_VECTORS = 24  # the height of the tallest tile
# Scratch for a transposed left operand's rows. The odd length puts them in different cache sets.
_LEFT_VECTORS = TILE_VECTORS + 1

_left_scratch = reserve(DEPTH * _LEFT_VECTORS)


class Sizes(NamedTuple):
    """A product of (m, k) and (k, n) matrices, how they are stored, and whether it is added."""

    m: Any
    n: Any
    k: Any
    a_transposed: Any
    b_transposed: Any
    add: Any


@inline
def _tile(
    a: Pointer,
    b: Pointer,
    bias: Pointer,
    out: Pointer,
    rows: int,
    columns: int,
    sizes: Sizes,
    load: Any,
) -> None:
    m, n, k, a_transposed, b_transposed, add = sizes
    lanes, panel, copied = lane_count(out), panel_scratch(out), _left_scratch(out)
    for term in range(0, k, DEPTH):
        depth, left = min(DEPTH, k - term), (a + term, k, 1)
        if a_transposed:
            copy_rows(a + term * m, m, depth, rows, copied, _LEFT_VECTORS * lanes)
            left = (copied, 1, _LEFT_VECTORS * lanes)
        for column in range(0, columns, VECTORS * lanes):
            count = min(VECTORS * lanes, columns - column)
            width = round_up(count, lanes)
            if b_transposed:
                copy_columns(b + (column * k + term), k, depth, count, panel, width, load)
            else:
                copy_rows(b + (term * n + column), n, depth, count, panel, width, load)
            addend, step = bias + (column if given(bias) else 0), 0
            if add or term:
                addend, step = out + column, n
            multiply_block(left, panel, (rows, count, depth), out + column, n, addend, step)


@inline
def _tiles(
    start: int,
    stop: int,
    a: Pointer,
    b: Pointer,
    bias: Pointer,
    out: Pointer,
    a_indices: Pointer,
    b_indices: Pointer,
    sizes: Sizes,
    tile_rows: int,
    tile_columns: int,
    load: Any,
) -> float:
    m, n, k, a_transposed, b_transposed, _ = sizes
    across, down = ceil_div(n, tile_columns), ceil_div(m, tile_rows)
    for tile in range(start, stop):
        batch = tile // (across * down)
        row, column = tile // across % down * tile_rows, tile % across * tile_columns
        left = a_indices[batch] if given(a_indices) else batch
        right = b_indices[batch] if given(b_indices) else batch
        _tile(
            a + (left * m * k + (row if a_transposed else row * k)),
            b + (right * k * n + (column * k if b_transposed else column)),
            bias + (column if given(bias) else 0),
            out + ((batch * m + row) * n + column),
            min(tile_rows, m - row),
            min(tile_columns, n - column),
            sizes,
            load,
        )
    return 0.0


@functools.cache
def product(dtype: np.dtype[Any], stored: np.dtype[Any]) -> Kernel:
    """Build the kernel for tiles of a product.

    The right operand may be `stored` in half precision, and is widened as it is copied.
    """
    index, (right, load) = np.dtype(np.int64), reader(stored)
    return kernel(
        functools.partial(_tiles, load=load),
        [dtype, right, dtype, dtype, index, index, Sizes(*[int] * 6), int, int],
    )
