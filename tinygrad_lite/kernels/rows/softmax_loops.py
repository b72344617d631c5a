"""Softmax, its relatives and their gradients.

With z = x - max(x), and r the sum of exp(z) over all classes but the largest,
log p = z - log1p(r) and p = exp(z) / (1 + r). Keeping r apart from the 1 is what preserves
the digits of a confident row. A row with no finite answer gives a result that is not finite,
and the caller then turns to the definition.
"""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite.kernels.rows.walk import (
    CHUNK,
    Walk,
    per_row,
    read,
    row_kernel,
    row_sum,
    row_total,
    write,
)
from tinygrad_lite.kernels.runtime.launch import Kernel
from tinygrad_lite.kernels.simd.elementary import exp_of_nonpositive, log1p
from tinygrad_lite.kernels.simd.lanes import Pointer
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.running_sums import (
    add_exactly,
    added,
    empty_sum,
)
from tinygrad_lite.kernels.simd.vectors import (
    converted,
    filled,
    given,
    lane_max,
    larger,
    prefetch,
    where,
)

_HARMLESS_GAP = 16


@inline
def _extremes(x: Pointer, walk: Walk) -> tuple[Any, Any]:
    """Return each row's largest element and each lane's smallest finite one, passing over NaN."""
    top, bottom = filled(x, -np.inf), filled(x, np.inf)
    for step in range(walk[0]):
        value = read(x, walk, step, -np.inf)
        top = larger(value, top)
        finite = where(value > -np.inf, value, np.inf)
        bottom = where(finite < bottom, finite, bottom)
    return converted(lane_max(top), top) if walk[3] else top, bottom


@inline
def exponentiate(x: Pointer, out: Pointer, walk: Walk) -> tuple[Any, Any]:
    """Return max(x) and r, and store exp(z) if there is an `out`."""
    top, bottom = _extremes(x, walk)
    # The rounding error of z becomes a relative error in exp(z), and grows with the gap.
    wide_gaps = lane_max(top - bottom) > _HARMLESS_GAP
    peaks = filled(x, 0)
    rest = empty_sum(x)
    # What comes next in memory: the following row, or the following lanes of each class.
    ahead = walk[2] if walk[3] else 2 * walk[2]
    for chunk in range(0, walk[0], CHUNK):
        partial = filled(x, 0)
        for step in range(chunk, min(chunk + CHUNK, walk[0])):
            prefetch(x + (step * walk[1] + ahead))
            z, lost = add_exactly(read(x, walk, step, -np.inf), filled(x, 0), -top)
            exponential = exp_of_nonpositive(z)
            if wide_gaps:
                exponential += where(exponential > 0, exponential * lost, 0)
            partial += where(z == 0, 0, exponential)
            peaks = where(z == 0, peaks + 1, peaks)
            if given(out):
                write(out, walk, step, exponential)
        rest = added(rest, partial)
    return top, row_total(rest, top, walk) + (row_sum(peaks, walk) - 1)


class Options(NamedTuple):
    """Whether to take the logarithm of the probabilities, and what to multiply each row's by."""

    logarithm: Any
    factors: Any


@functools.cache
def softmax(dtype: np.dtype[Any]) -> Kernel:
    """Build the kernel for softmax or its logarithm. Each row's value is its logsumexp."""

    @inline
    def normalise(
        x: Pointer, _: Pointer, out: Pointer, walk: Walk, position: int, rows: int, options: Any
    ) -> Any:
        logarithm, factors = options
        top, rest = exponentiate(x, _ if logarithm else out, walk)
        excess = log1p(rest)
        if logarithm:
            for step in range(walk[0]):
                write(out, walk, step, (read(x, walk, step, 0.0) - top) - excess)
        elif given(out):
            factor = per_row(factors + position, walk, rows) if given(factors) else filled(x, 1)
            factor /= 1 + rest
            for step in range(walk[0]):
                write(out, walk, step, read(out, walk, step, 0.0) * factor)
        return top + excess

    return row_kernel(normalise, dtype, Options(int, dtype))


@functools.cache
def softmax_gradient(dtype: np.dtype[Any]) -> Kernel:
    """Build the kernel for p * (g - sum(p * g))."""

    @inline
    def pull_back(
        p: Pointer, g: Pointer, out: Pointer, walk: Walk, position: int, rows: int, options: Any
    ) -> Any:
        # Shifting g changes nothing in theory. Making it 0 at a dominant class avoids cancellation.
        pivot = filled(p, 0)
        dot = empty_sum(p)
        for step in range(walk[0]):
            pivot = where(read(p, walk, step, 0.0) > 0.75, read(g, walk, step, 0.0), pivot)
        pivot = row_sum(pivot, walk)
        for step in range(walk[0]):
            dot = added(dot, read(p, walk, step, 0.0) * (read(g, walk, step, 0.0) - pivot))
        mean = row_total(dot, pivot, walk)
        for step in range(walk[0]):
            shifted = read(g, walk, step, 0.0) - pivot
            write(out, walk, step, read(p, walk, step, 0.0) * (shifted - mean))
        return mean

    return row_kernel(pull_back, dtype, ())


@functools.cache
def log_softmax_gradient(dtype: np.dtype[Any]) -> Kernel:
    """Build the kernel for g - softmax(x) * sum(g)."""

    @inline
    def pull_back(
        x: Pointer, g: Pointer, out: Pointer, walk: Walk, position: int, rows: int, options: Any
    ) -> Any:
        _, rest = exponentiate(x, out, walk)
        # At a dominant class the difference cancels, so it is written with the other classes.
        peak = where(rest < 0.5, filled(x, 1), 2)
        running, at_top = empty_sum(x), filled(x, 0)
        for chunk in range(0, walk[0], CHUNK):
            partial = filled(x, 0)
            for step in range(chunk, min(chunk + CHUNK, walk[0])):
                dominant, grad = read(out, walk, step, 0.0) == peak, read(g, walk, step, 0.0)
                partial += where(dominant, 0, grad)
                at_top = where(dominant, grad, at_top)
            running = added(running, partial)
        others, at_top = row_total(running, rest, walk), row_sum(at_top, walk)
        spread, slope_at_top = (others + at_top) / (1 + rest), (at_top * rest - others) / (1 + rest)
        for step in range(walk[0]):
            exponential = read(out, walk, step, 0.0)
            slope = read(g, walk, step, 0.0) - exponential * spread
            write(out, walk, step, where(exponential == peak, slope_at_top, slope))
        return spread

    return row_kernel(pull_back, dtype, ())
