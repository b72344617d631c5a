"""Softmax, its relatives and their gradients.

With z = x - max(x), and r the sum of exp(z) over all classes but the largest,
log p = z - log1p(r) and p = exp(z) / (1 + r). Keeping r apart from the 1 is what preserves
the digits of a confident row. A row with no finite answer gives a result that is not finite,
and the caller then turns to the definition.
"""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite.kernels.elementwise.formula import Loop
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.rows.walk import CHUNK, Rows, Walk, row_kernel
from tinygrad_lite.kernels.runtime.buffers import Buffer
from tinygrad_lite.kernels.runtime.launch import Kernel
from tinygrad_lite.kernels.runtime.planner import Planner
from tinygrad_lite.kernels.simd.elementary import HARMLESS_GAP, exp_of_nonpositive, log1p
from tinygrad_lite.kernels.simd.lanes import Pointer
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.running_sums import add_exactly, added, empty_sum
from tinygrad_lite.kernels.simd.vectors import (
    converted,
    filled,
    given,
    lane_max,
    larger,
    prefetch,
    where,
)

_ADD = Loop(lambda x, y: [x + y])


@inline
def _extremes(x: Pointer, walk: Walk) -> tuple[Any, Any]:
    """Return each row's largest element and each lane's smallest finite one, passing over NaN."""
    top, bottom = filled(x, -np.inf), filled(x, np.inf)
    for step in range(walk.steps):
        value = walk.read(x, step, -np.inf)
        top = larger(value, top)
        finite = where(value > -np.inf, value, np.inf)
        bottom = where(finite < bottom, finite, bottom)
    return converted(lane_max(top), top) if walk.along_row else top, bottom


@inline
def exponentiate(x: Pointer, out: Pointer, walk: Walk, g: Pointer | None = None) -> Any:
    """Return max(x) and r, and store exp(z) if there is an `out`.

    With `g`, also return its sums away from the maximum and at it, which are free on the way.
    """
    top, bottom = _extremes(x, walk)
    # The rounding error of z becomes a relative error in exp(z), and grows with the gap.
    wide_gaps = lane_max(top - bottom) > HARMLESS_GAP
    peaks = at_top = filled(x, 0)
    rest = others = empty_sum()
    # What comes next in memory: the following row, or the following lanes of each class.
    ahead = walk.valid if walk.along_row else 2 * walk.valid
    for chunk in range(0, walk.steps, CHUNK):
        partial = partial_g = filled(x, 0)
        for step in range(chunk, min(chunk + CHUNK, walk.steps)):
            prefetch(x + (step * walk.stride + ahead))
            z, lost = add_exactly(walk.read(x, step, -np.inf), filled(x, 0), -top)
            exponential = exp_of_nonpositive(z)
            if wide_gaps:
                exponential += where(exponential > 0, exponential * lost, 0)
            partial += where(z == 0, 0, exponential)
            peaks = where(z == 0, peaks + 1, peaks)
            if given(out):
                walk.write(out, step, exponential)
            if g is not None:
                grad = walk.read(g, step, 0.0)
                partial_g += where(z == 0, 0, grad)
                at_top = where(z == 0, at_top + grad, at_top)
        rest = added(rest, partial)
        others = others if g is None else added(others, partial_g)
    r = walk.row_total(rest, top) + (walk.row_sum(peaks) - 1)
    return (top, r) if g is None else (top, r, walk.row_total(others, top), walk.row_sum(at_top))


class Options(NamedTuple):
    """Whether to take the logarithm of the probabilities, and what to multiply each row's by."""

    logarithm: Any = False
    factors: Any = None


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
            for step in range(walk.steps):
                walk.write(out, step, (walk.read(x, step, 0.0) - top) - excess)
        elif given(out):
            factor = walk.per_row(factors + position, rows) if given(factors) else filled(x, 1)
            factor /= 1 + rest
            for step in range(walk.steps):
                walk.write(out, step, walk.read(out, step, 0.0) * factor)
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
        dot = empty_sum()
        for step in range(walk.steps):
            pivot = where(walk.read(p, step, 0.0) > 0.75, walk.read(g, step, 0.0), pivot)
        pivot = walk.row_sum(pivot)
        for step in range(walk.steps):
            dot = added(dot, walk.read(p, step, 0.0) * (walk.read(g, step, 0.0) - pivot))
        mean = walk.row_total(dot, pivot)
        for step in range(walk.steps):
            shifted = walk.read(g, step, 0.0) - pivot
            walk.write(out, step, walk.read(p, step, 0.0) * (shifted - mean))
        return mean

    return row_kernel(pull_back, dtype, ())


@functools.cache
def log_softmax_gradient(dtype: np.dtype[Any]) -> Kernel:
    """Build the kernel for g - softmax(x) * sum(g)."""

    @inline
    def pull_back(
        x: Pointer, g: Pointer, out: Pointer, walk: Walk, position: int, rows: int, options: Any
    ) -> Any:
        _, rest, others, at_top = exponentiate(x, out, walk, g)
        # At a dominant class the difference cancels, so it is written with the other classes.
        peak = where(rest < 0.5, filled(x, 1), 2)
        scale, grad_at_top = (others + at_top) / (1 + rest), (at_top * rest - others) / (1 + rest)
        for step in range(walk.steps):
            exponential = walk.read(out, step, 0.0)
            gradient = walk.read(g, step, 0.0) - exponential * scale
            walk.write(out, step, where(exponential == peak, grad_at_top, gradient))
        return scale

    return row_kernel(pull_back, dtype, ())


def plan_softmax(planner: Planner, x: Buffer, axis: int, factors: Buffer | None = None) -> Any:
    """Plan the probabilities, times a factor for each row if there are any."""
    options = Options(logarithm=False, factors=copies.contiguous(factors))
    return Rows(x, axis).launch(softmax(x.dtype), options, want_array=True).array


def plan_log_softmax(planner: Planner, x: Buffer, axis: int) -> Any:
    """Plan their logarithms."""
    return Rows(x, axis).launch(softmax(x.dtype), Options(logarithm=True), want_array=True).array


def without_repeats(x: Any, axis: int) -> tuple[Any, float]:
    """Undo any `expand`. Also return what the repeats along `axis` add to a logsumexp."""
    distinct = x[tuple(slice(None if stride else 1) for stride in x.strides)]
    return distinct, 0.0 if x.strides[axis] else math.log(max(x.shape[axis], 1))


def plan_logsumexp(planner: Planner, x: Buffer, axis: int) -> Any:
    """Plan each row's value."""
    distinct, repeats = without_repeats(x, axis)
    values = Rows(distinct, axis).launch(softmax(x.dtype), Options(), want_values=True).values
    if distinct.size == x.size:
        return values
    (values,) = _ADD.plan(planner, (values, repeats))
    return copies.copy(np.broadcast_to(values, x.shape[:axis] + x.shape[axis + 1 :]))


def plan_softmax_gradient(planner: Planner, grad: Buffer, out: Buffer, axis: int) -> Any:
    """Plan `out * (grad - sum(out * grad))`."""
    return Rows(out, axis).launch(softmax_gradient(out.dtype), (), grad, True).array


def plan_log_softmax_gradient(planner: Planner, grad: Buffer, x: Buffer, axis: int) -> Any:
    """Plan `grad - softmax(x) * sum(grad)`."""
    return Rows(x, axis).launch(log_softmax_gradient(x.dtype), (), grad, True).array


def plan_logsumexp_gradient(planner: Planner, grad: Buffer, x: Buffer, axis: int) -> Any:
    """Plan `grad * softmax(x)`."""
    return plan_softmax(planner, x, axis, factors=grad)
