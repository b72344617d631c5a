"""Running sums and products along one dimension of an array seen as (outer, length, inner)."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from tinygrad_lite.kernels.runtime.launch import Kernel, kernel
from tinygrad_lite.kernels.simd.lanes import Pointer
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.running_sums import added, empty_sum, finished
from tinygrad_lite.kernels.simd.vectors import filled, lane_count, load, store


@inline
def _accumulate(
    start: int, stop: int, x: Pointer, out: Pointer, length: int, inner: int, reverse: int
) -> float:
    position, step = start, -inner if reverse else inner
    while position < stop:
        column = position % inner
        width = min(lane_count(x), inner - column, stop - position)
        at = (position - column) * length + column + reverse * (length - 1) * inner
        if inner == 1:
            total = 0.0
            for _ in range(length):
                total += x[at]
                out[at] = total
                at += step
        else:
            running = empty_sum(x)
            for _ in range(length):
                running = added(running, load(x + at, width, 0.0))
                store(out + at, width, finished(running, filled(x, 0)))
                at += step
        position += width
    return 0.0


@inline
def _multiply(
    start: int, stop: int, x: Pointer, out: Pointer, length: int, inner: int, reverse: int
) -> float:
    for position in range(start, stop):
        column = position % inner
        at, product = (position - column) * length + column + reverse * (length - 1) * inner, 1.0
        for _ in range(length):
            product *= x[at]
            out[at] = product
            at += -inner if reverse else inner
    return 0.0


@functools.cache
def running_products(dtype: np.dtype[Any]) -> Kernel:
    """Build the same kernel as `running_totals`, for products."""
    return kernel(_multiply, [dtype, dtype, int, int, int])


@functools.cache
def running_totals(dtype: np.dtype[Any]) -> Kernel:
    """Build `launch(outer * inner, grain, x, out, length, inner, reverse)`."""
    return kernel(_accumulate, [dtype, dtype, int, int, int])
