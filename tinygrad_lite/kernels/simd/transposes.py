"""Transposing squares of elements in registers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tinygrad_lite.kernels.simd.lanes import BYTE, Pointer
from tinygrad_lite.kernels.simd.vectors import load, read, where, write


def _swapped(first: Any, second: Any, block: int) -> tuple[Any, Any]:
    """Exchange the odd blocks of lanes in `first` for the even ones in `second`."""
    size = first.count
    upper = [size + lane - block if lane & block else lane for lane in range(size)]
    lower = [size + lane if lane & block else lane + block for lane in range(size)]
    return first.shuffled(upper, second), first.shuffled(lower, second)


def fold_rows(square: Pointer, combine: Callable[[Any, Any], Any]) -> Any:
    """Combine the lanes of each row of a square, pairwise, into that row's lane of one vector."""
    size = square.blank().count
    vectors = [read(square + row * size) for row in range(size)]
    while len(vectors) > 1:
        pairs, block = zip(vectors[::2], vectors[1::2], strict=True), size // len(vectors)
        vectors = [combine(*_swapped(*pair, block)) for pair in pairs]
    return vectors[0]


def transpose(
    source: Pointer,
    source_step: Any,
    rows: Any,
    columns: Any,
    target: Pointer,
    target_step: Any,
    load: Any = load,
) -> None:
    """Write the first columns of the first rows of `source`, a vector's worth each, as rows.

    A whole square is written, row after row. Beyond `rows` and `columns` it holds filler.
    Bytes may be widened on the way, and are taken as unsigned. Another `load` may widen halves.
    """
    blank = (target if source.element in (BYTE, "i16") else source).blank()
    size = blank.count
    last = rows - 1
    vectors = [
        load(source + where(last < row, last, row) * source_step, columns, blank)
        for row in range(size)
    ]
    if vectors[0].element != blank.element:
        vectors = [vector.to(blank.element) & 255 for vector in vectors]
    # Swapping the off-diagonal blocks of every size, from 1 upwards, transposes the square.
    for block in (1 << power for power in range(size.bit_length() - 1)):
        for row in range(size):
            if not row & block:
                below = row + block
                vectors[row], vectors[below] = _swapped(vectors[row], vectors[below], block)
    for row, vector in enumerate(vectors):
        write(target + row * target_step, vector)
