"""The pieces of a matrix product, laid out as by Goto and van de Geijn (2008).

A narrow *panel* of the right operand is copied where it stays in cache, and a few rows of the left
at a time are multiplied into it, with the sums held in registers. `matmul`, `attention` and
`recurrence` build their products from these.
"""

from __future__ import annotations

from typing import Any

from tinygrad_lite.kernels.runtime.memory import ceil_div
from tinygrad_lite.kernels.simd.lanes import HAS_AVX512, Pointer
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.registers import Sums, cases, counting
from tinygrad_lite.kernels.simd.transposes import transpose
from tinygrad_lite.kernels.simd.vectors import (
    given,
    lane_count,
    load,
    prefetch,
    read,
    reserve,
    store,
    where,
    write,
)

# Six rows of sums fill 24 of AVX-512's 32 registers, or 12 of AVX2's 16.
ROWS, VECTORS = 6, 4 if HAS_AVX512 else 1
DEPTH = 256  # the most rows in a panel

panel_scratch = reserve(DEPTH * VECTORS)
sums_scratch = reserve(ROWS * VECTORS)


def write_products(
    rows: list[Pointer], term_step: Any, panel: Pointer, width: int, depth: Any, out: Pointer
) -> None:
    """Write the product of each row with a panel that is `width` vectors wide, end to end."""
    sums, lanes = Sums(panel, len(rows), width), lane_count(panel)
    for term in counting(depth):
        vectors = [read(panel + (term * width + at) * lanes) for at in range(width)]
        for number, row in enumerate(rows):
            sums.add(number, row[term * term_step], vectors)
    for number in range(len(rows)):
        for at, total in enumerate(sums.row(number)):
            write(out + (number * width + at) * lanes, total)


def _multiply(left: Any, rows: Any, panel: Pointer, depth: Any, vectors: Any, sums: Any) -> None:
    """Multiply `ROWS` rows, repeating the last if there are fewer, by a panel of any width."""
    a, row_step, term_step = left
    starts = [a + where(rows > row, row, rows - 1) * row_step for row in range(ROWS)]
    for width in cases(range(1, VECTORS + 1), vectors):
        write_products(starts, term_step, panel, width, depth, sums)


@inline
def copy_rows(
    source: Pointer, step: int, rows: int, columns: int, out: Pointer, width: int, load: Any = load
) -> None:
    """Copy rows that start `step` apart so that they start `width` apart, padded with zeros."""
    for row in range(rows):
        for at in range(0, columns, lane_count(out)):
            prefetch(source + ((row + 8) * step + at))
            vector = load(source + (row * step + at), columns - at, 0.0)
            write(out + (row * width + at), vector)


@inline
def copy_columns(
    source: Pointer, step: int, rows: int, columns: int, out: Pointer, width: int, load: Any = load
) -> None:
    """Do as `copy_rows`, from a matrix whose columns are contiguous and start `step` apart."""
    lanes = lane_count(out)
    for at in range(0, columns, lanes):
        for row in range(0, rows, lanes):
            square = out + (row * width + at)
            corner = source + (at * step + row)
            transpose(corner, step, columns - at, rows - row, square, width, load)


@inline
def multiply_block(
    left: Any, panel: Pointer, size: Any, out: Pointer, n: int, addend: Pointer, addend_step: int
) -> None:
    """Set a block of `out` to the product with one panel, plus `addend` if there is one."""
    (a, row_step, term_step), (rows, columns, depth) = left, size
    lanes, sums = lane_count(out), sums_scratch(out)
    vectors = ceil_div(columns, lanes)
    for first in range(0, rows, ROWS):
        count = min(ROWS, rows - first)
        for row in range(first, first + count):
            for at in range(0, columns, lanes):
                prefetch(out + (row * n + at))
        _multiply((a + first * row_step, row_step, term_step), count, panel, depth, vectors, sums)
        for row in range(count):
            for at in range(0, columns, lanes):
                total = read(sums + (row * vectors * lanes + at))
                if given(addend):
                    total += load(addend + ((first + row) * addend_step + at), columns - at, 0.0)
                store(out + ((first + row) * n + at), columns - at, total)
