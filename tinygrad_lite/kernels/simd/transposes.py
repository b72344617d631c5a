"""Transposing squares of elements in registers."""

from __future__ import annotations

from typing import Any

from tinygrad_lite.kernels.simd.lanes import BYTE, Pointer
from tinygrad_lite.kernels.simd.vectors import load, where, write


def transpose(
    source: Pointer, source_step: Any, rows: Any, columns: Any, target: Pointer, target_step: Any
) -> None:
    """Write the first columns of the first rows of `source`, a vector's worth each, as rows.

    A whole square is written, row after row. Beyond `rows` and `columns` it holds filler.
    Bytes may be widened on the way, and are taken as unsigned.
    """
    blank = (target if source.element == BYTE else source).blank()
    size = blank.count
    last = rows - 1
    vectors = [
        load(source + where(last < row, last, row) * source_step, columns, blank)
        for row in range(size)
    ]
    if source.element != blank.element:
        vectors = [vector.to(blank.element) & 255 for vector in vectors]
    # Swapping the off-diagonal blocks of every size, from 1 upwards, transposes the square.
    for block in (1 << power for power in range(size.bit_length() - 1)):
        upper = [size + lane - block if lane & block else lane for lane in range(size)]
        lower = [size + lane if lane & block else lane + block for lane in range(size)]
        for row in range(size):
            if not row & block:
                first, second = vectors[row], vectors[row + block]
                vectors[row] = first.shuffled(upper, second)
                vectors[row + block] = first.shuffled(lower, second)
    for row, vector in enumerate(vectors):
        write(target + row * target_step, vector)
