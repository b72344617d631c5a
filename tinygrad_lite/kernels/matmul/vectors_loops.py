"""Products of a few vectors with a matrix, as in generating text a token at a time.

They wait for memory, so the matrix is read once, where it lies, and is asked for ahead of its use.
"""

from __future__ import annotations

import functools
import itertools
from typing import Any

import numpy as np

from tinygrad_lite.kernels.matmul.panels import DEPTH
from tinygrad_lite.kernels.movement.halves import reader
from tinygrad_lite.kernels.runtime.launch import Kernel, kernel
from tinygrad_lite.kernels.runtime.memory import round_up
from tinygrad_lite.kernels.simd.elementary import multiply_add
from tinygrad_lite.kernels.simd.lanes import Pointer
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.running_sums import added, empty_sum, finished
from tinygrad_lite.kernels.simd.vectors import (
    clear,
    filled,
    lane_count,
    lane_sum,
    load,
    prefetch,
    read,
    reserve,
    store,
    write,
)

FEW = 6  # the most vectors
_AHEAD = 64  # how many SIMD vectors ahead a dot product asks for
_ROWS_AHEAD = 4  # and how many rows ahead a weighted sum does

_partial_scratch = reserve(FEW * DEPTH)


def _accumulated(totals: Any, terms: Any, factors: Any) -> tuple[Any, ...]:
    pairs = itertools.product(terms, factors)
    return tuple(multiply_add(*pair, total) for total, pair in zip(totals, pairs, strict=True))


@functools.cache
def dots(dtype: np.dtype[Any], count: int, stored: np.dtype[Any]) -> Kernel:
    """Build `launch(n, grain, vectors, matrix, out, k, n)`, for `vectors @ matrix.T`.

    The matrix may be `stored` in half precision, and is then widened as it is read.
    """
    each, (element, load_matrix) = tuple(range(count)), reader(stored)
    height = 1 if count == 1 else 3  # rows that share each load from the vectors
    down = tuple(range(height))

    @inline
    def dot_rows(
        start: int, stop: int, vectors: Pointer, matrix: Pointer, out: Pointer, k: int, n: int
    ) -> float:
        lanes, zero = lane_count(out), filled(out, 0)
        ahead = _AHEAD * lane_count(matrix) if height == 1 else height * k
        for first in range(start, stop, height):
            rows = tuple([min(first + j, stop - 1) for j in down])  # the last may repeat
            running = (empty_sum(),) * (height * count)
            for chunk in range(0, k, DEPTH):
                partial = (zero,) * (height * count)
                for at in range(chunk, min(chunk + DEPTH, k), lanes):
                    for row in rows:
                        prefetch(matrix + (row * k + at + ahead))
                    terms = [load_matrix(matrix + (row * k + at), k - at, 0.0) for row in rows]
                    factors = [load(vectors + (i * k + at), k - at, 0.0) for i in each]
                    partial = _accumulated(partial, terms, factors)
                running = tuple(map(added, running, partial))
            for pair, (row, i) in enumerate(itertools.product(rows, each)):
                out[i * n + row] = lane_sum(finished(running[pair], zero))
        return 0.0

    return kernel(dot_rows, [dtype, element, dtype, int, int])


@functools.cache
def weighted_rows(dtype: np.dtype[Any], count: int, stored: np.dtype[Any]) -> Kernel:
    """Build `launch(n, grain, vectors, matrix, out, k, n)`, for `vectors @ matrix`, likewise."""
    element, load_matrix = reader(stored)
    # Memory is read fastest a row at a time, but several rows share the loads of many totals.
    each, streams = tuple(range(count)), 1 if count == 1 else 4

    @inline
    def weigh_rows(
        start: int, stop: int, vectors: Pointer, matrix: Pointer, out: Pointer, k: int, n: int
    ) -> float:
        lanes, partial = lane_count(out), _partial_scratch(out)
        for column in range(start, stop, DEPTH * lanes):
            width = min(DEPTH * lanes, stop - column)
            pitch = round_up(width, lanes)
            for chunk in range(0, k, DEPTH):
                end = min(chunk + DEPTH, k)
                clear(partial, count * pitch)
                for first in range(chunk, end, streams):
                    for at in range(0, width, lanes):
                        totals = tuple([read(partial + (i * pitch + at)) for i in each])
                        for term in range(first, min(first + streams, end)):
                            here = matrix + (term * n + column + at)
                            prefetch(here + _ROWS_AHEAD * n)
                            factors = [vectors[i * k + term] for i in each]
                            terms = [load_matrix(here, width - at, 0.0)]
                            totals = _accumulated(totals, terms, factors)
                        for i in each:
                            write(partial + (i * pitch + at), totals[i])
                for i in each:
                    for at in range(0, width, lanes):
                        there = out + (i * n + column + at)
                        earlier = load(there, width - at if chunk else 0, 0.0)
                        latest = read(partial + (i * pitch + at))
                        store(there, width - at, earlier + latest)
        return 0.0

    return kernel(weigh_rows, [dtype, element, dtype, int, int])
