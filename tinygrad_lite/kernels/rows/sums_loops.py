"""One level of a blocked sum."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from tinygrad_lite.kernels.runtime.launch import Kernel, kernel
from tinygrad_lite.kernels.simd.lanes import Pointer
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.running_sums import (
    added,
    empty_sum,
    finished,
)
from tinygrad_lite.kernels.simd.vectors import (
    filled,
    lane_count,
    lane_sum,
    load,
    store,
)


@inline
def _sum_pieces(
    start: int, stop: int, x: Pointer, out: Pointer, length: int, terms: int, inner: int
) -> float:
    lanes, pieces = lane_count(x), (length + terms - 1) // terms
    line, column = start // inner, start % inner
    outer, piece = line // pieces, line % pieces
    index = start
    while index < stop:
        source = x + ((outer * length + piece * terms) * inner + column)
        count, width = min(terms, length - piece * terms), min(lanes, inner - column, stop - index)
        sums = empty_sum(x)
        if inner == 1:
            for at in range(0, count, lanes):
                sums = added(sums, load(source + at, count - at, 0.0))
            out[index] = lane_sum(finished(sums, filled(x, 0)))
        else:
            for term in range(count):
                sums = added(sums, load(source + term * inner, width, 0.0))
            store(out + index, width, finished(sums, filled(x, 0)))
        index, column = index + width, column + width
        if column == inner:
            column, piece = 0, piece + 1
            if piece == pieces:
                piece, outer = 0, outer + 1
    return 0.0


@functools.cache
def partial_sums(dtype: np.dtype[Any]) -> Kernel:
    """Build the kernel that takes (outer, length, inner) to (outer, pieces, inner).

    Each piece is the sum of up to `terms` consecutive entries, accumulated in float64.
    """
    return kernel(_sum_pieces, [dtype, dtype, int, int, int])
