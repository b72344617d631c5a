"""Cross-entropy and negative log-likelihood, each with its gradient in one visit to each row.

The plans come first, and then their loops, whose notation is that of `softmax`.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite.kernels.elementwise.formula import Loop
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.rows.softmax import exponentiate, plan_log_softmax
from tinygrad_lite.kernels.rows.walk import CHUNK, Rows, Walk, gradient_scale, row_kernel
from tinygrad_lite.kernels.runtime.buffers import Buffer
from tinygrad_lite.kernels.runtime.launch import Kernel, kernel
from tinygrad_lite.kernels.runtime.planner import Planner
from tinygrad_lite.kernels.simd.elementary import exp_of_nonpositive, log1p
from tinygrad_lite.kernels.simd.lanes import Pointer
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.running_sums import add_exactly, added, corrected, empty_sum
from tinygrad_lite.kernels.simd.vectors import (
    clear,
    converted,
    filled,
    first_lanes,
    given,
    lane_count,
    lane_numbers,
    scratch,
    store,
    where,
)

_LABELS, _WIDE = np.dtype(np.int64), np.dtype(np.float64)
_LABELS_PER_BLOCK = 1 << 16
_MOST_SMOOTHED_CLASSES = 1 << 24  # the kernel compares class numbers as floats

# The sum of the products tells whether all of them are finite.
_TARGET_GRADIENT = Loop(
    lambda log_p, weight, share, count: (
        [log_p * ((-share / count) * (1 if weight is None else weight))] * 2
    ),
    summed=True,
)


def plan_cross_entropy(
    planner: Planner,
    wanted: Sequence[bool],
    x: Buffer,
    target: Buffer,
    weight: Buffer | None,
    ignored: int,
    reduction: str,
    smoothing: float,
    divisor: Buffer | None = None,
) -> Any:
    """Plan the loss and the wanted gradients, in one visit to each row."""
    axis, soft = min(x.ndim - 1, 1), target.dtype.kind == "f"
    if smoothing and not soft and x.shape[axis] > _MOST_SMOOTHED_CLASSES:
        return None
    kernel = (with_distributions if soft or smoothing else with_labels)(x.dtype)
    result = _plan(kernel, wanted, x, target, weight, ignored, reduction, smoothing, divisor)
    if result is None or not wanted[1]:
        return result
    count = x.size // x.shape[axis] if divisor is None else divisor
    count = count if reduction == "mean" else 1
    along = None if weight is None else weight.reshape(-1, *[1] * (x.ndim - axis - 1))
    log_p = plan_log_softmax(planner, x, axis)
    return *result, *_TARGET_GRADIENT.plan(planner, (log_p, along, 1 - smoothing, count), [log_p])


def plan_likelihood(planner: Planner, wanted: Sequence[bool], log_p: Buffer, *others: Any) -> Any:
    """Plan `nll_loss` and its gradient."""
    return _plan(likelihood(log_p.dtype), wanted, log_p, *others, whole_examples=True)


def plan_divisor(planner: Planner, x: Buffer, target: Buffer, weight: Any, ignored: int) -> Any:
    """Plan what a mean divides by. This declines for a label out of range, before it is used."""
    classes = x.shape[min(x.ndim - 1, 1)]
    if target.dtype.kind == "f":
        return planner.constant(x.size // classes)
    arguments = copies.contiguous(target), copies.contiguous(weight), classes, ignored
    count = planner.empty((), _WIDE)
    planner.launch(label_weight(x.dtype), target.size, _LABELS_PER_BLOCK, *arguments, total=count)
    return count


def _plan(
    kernel: Kernel,
    wanted: Sequence[bool],
    x: Buffer,
    target: Buffer,
    weight: Buffer | None,
    ignored: int,
    reduction: str,
    smoothing: float = 0.0,
    divisor: Buffer | None = None,
    *,
    whole_examples: bool = False,
) -> Any:
    # Gradients for class weights are rare, and come from the definition.
    if not x.size or any(wanted[2:]):
        return None
    planner, rows, weight = x.planner, Rows(x, min(x.ndim - 1, 1)), copies.contiguous(weight)
    labels, soft = (None, target) if target.dtype.kind == "f" else (copies.contiguous(target), None)
    count = plan_divisor(planner, x, target if labels is None else labels, weight, ignored)
    divisor = (count if divisor is None else divisor) if reduction == "mean" else None
    options = Options(labels, weight, ignored, smoothing, divisor)
    total = None if reduction == "none" else planner.empty((), x.dtype)
    wants = wanted[0], total is None, whole_examples
    gradient, values = rows.launch(kernel, options, soft, *wants, total=total, divisor=divisor)
    return values if total is None else total, *[gradient] * wanted[0]


class Options(NamedTuple):
    """What the kernels take besides their rows. Any of the arrays may be missing."""

    labels: Any
    weight: Any  # of each class
    ignored: Any
    smoothing: Any
    divisor: Any  # of the gradient, in a float64 array


def _option_kinds(dtype: np.dtype[Any]) -> Options:
    return Options(_LABELS, dtype, int, float, _WIDE)


@functools.cache
def label_weight(dtype: np.dtype[Any]) -> Kernel:
    """Build the kernel that sums the labels' weights, and gives NaN for a label out of range."""

    @inline
    def sum_weights(
        start: int, stop: int, labels: Pointer, weight: Pointer, classes: int, ignored: int
    ) -> float:
        kept, invalid = 0, 0
        for position in range(start, stop):
            label = labels[position]
            kept += label != ignored
            invalid += (label != ignored) & ((label < 0) | (label >= classes))
        if invalid or not given(weight):
            return np.nan if invalid else float(kept)
        total = error = 0.0
        for position in range(start, stop):
            if labels[position] != ignored:
                total, error = add_exactly(total, error, weight[labels[position]])
        return float(corrected(total, error))

    return kernel(sum_weights, [_LABELS, dtype, int, int])


@inline
def _at_labels(
    x: Pointer, walk: Walk, position: int, rows: int, options: Options
) -> tuple[Any, Any, Any]:
    """Return each row's element at its label, its weight, and whether it counts."""
    labels, weight, ignored = options.labels, options.weight, options.ignored
    class_step = 1 if walk.along_row else walk.stride
    chosen = scratch(x)
    weights, keeps = chosen + lane_count(x), chosen + 2 * lane_count(x)
    for row in range(rows):
        label = labels[position + row]
        keeps[row] = label != ignored
        label = label if label != ignored else 0
        chosen[row] = x[label * class_step + row]
        weights[row] = weight[label] if given(weight) else 1.0
    kept = walk.per_row(keeps, rows) != 0
    return walk.per_row(chosen, rows), walk.per_row(weights, rows), kept


@inline
def _set_at_labels(
    out: Pointer, gradient: Any, walk: Walk, position: int, rows: int, options: Options
) -> None:
    labels, ignored, gradients = options.labels, options.ignored, scratch(out)
    class_step = 1 if walk.along_row else walk.stride
    store(gradients, lane_count(out), gradient)
    for row in range(rows):
        if labels[position + row] != ignored:
            out[labels[position + row] * class_step + row] = gradients[row]


@inline
def _pick(
    start: int,
    stop: int,
    x: Pointer,
    _: Pointer,
    out: Pointer,
    values: Pointer,
    classes: int,
    inner: int,
    options: Options,
) -> float:
    labels, weight, scale = options.labels, options.weight, gradient_scale(options.divisor)
    total = error = 0.0
    for position in range(start, stop):
        within = position % inner if inner > 1 else 0
        row, label, loss = (position - within) * classes + within, labels[position], 0.0
        if given(out) and within == 0:
            clear(out + row, classes * inner)
        if label != options.ignored:
            row_weight = weight[label] if given(weight) else 1.0
            loss = row_weight * (0.0 - x[row + label * inner])
            if given(out):
                out[row + label * inner] = -row_weight * scale
        if given(values):
            values[position] = loss
        total, error = add_exactly(total, error, loss)
    return float(corrected(total, error))


@functools.cache
def likelihood(dtype: np.dtype[Any]) -> Kernel:
    """Build the kernel for `nll_loss`, called as a row kernel is. Blocks must be whole examples."""
    return kernel(_pick, [dtype, dtype, dtype, dtype, int, int, _option_kinds(dtype)])


@functools.cache
def with_labels(dtype: np.dtype[Any]) -> Kernel:
    """Build the kernel for class indices without smoothing."""

    @inline
    def labelled(
        x: Pointer, _: Pointer, out: Pointer, walk: Walk, position: int, rows: int, options: Options
    ) -> Any:
        logit, row_weight, kept = _at_labels(x, walk, position, rows, options)
        top, rest = exponentiate(x, out, walk)
        z = logit - top
        if given(out):
            factor = row_weight * filled(x, gradient_scale(options.divisor)) / (1 + rest)
            for step in range(walk.steps):
                walk.write(out, step, where(kept, walk.read(out, step, 0.0) * factor, 0))
            # At the label, p - 1 is minus the other classes' share, which does not cancel.
            gradient = -factor * (rest + (1 - exp_of_nonpositive(z)))
            _set_at_labels(out, gradient, walk, position, rows, options)
        return where(kept, row_weight * (log1p(rest) - z), 0)

    return row_kernel(labelled, dtype, _option_kinds(dtype))


@inline
def _target(
    target: Pointer, weight: Pointer, label: Any, uniform: Any, share: Any, walk: Walk, step: int
) -> Any:
    """Return one step of the smoothed and weighted target."""
    if given(target):
        probability = walk.read(target, step, 0.0)
        # NaN hands the call to the definition, which raises.
        smoothed = where(probability < 0, np.nan, uniform + share * probability)
    else:
        first_class = step * walk.shrink if walk.along_row else step
        smoothed = where(label == first_class, uniform + share, uniform)
    if given(weight):
        weights = walk.read(weight, step, 0.0) if walk.along_row else filled(weight, weight[step])
        return smoothed * weights
    return where(first_lanes(label, walk.valid - step * walk.shrink), smoothed, 0)


@functools.cache
def with_distributions(dtype: np.dtype[Any]) -> Kernel:
    """Build the kernel for targets that weigh every class: probabilities, or smoothed indices."""

    @inline
    def distributed(
        x: Pointer, y: Pointer, out: Pointer, walk: Walk, position: int, rows: int, options: Options
    ) -> Any:
        labels, weight, ignored, smoothing, _ = options
        zero = label = filled(x, 0)
        if given(labels):
            numbers = scratch(x)
            for row in range(rows):
                numbers[row] = labels[position + row] if labels[position + row] != ignored else -1
            label = walk.per_row(numbers, rows)
        kept = label >= 0
        if walk.along_row:
            label -= converted(lane_numbers(zero), zero)
        uniform = filled(x, smoothing / (walk.valid if walk.along_row else walk.steps))
        share = filled(x, 1 - smoothing)

        top, rest = exponentiate(x, out, walk)
        wide_dot = wide_others = empty_sum()
        at_top = zero
        for chunk in range(0, walk.steps, CHUNK):
            dot = others = zero
            for step in range(chunk, min(chunk + CHUNK, walk.steps)):
                a = _target(y, weight, label, uniform, share, walk, step)
                gap = top - walk.read(x, step, -np.inf)
                dot += where(a == 0, 0, a * gap)
                # Only a dominant class is set apart, and a row has at most one of those.
                dominant = (gap == 0) & (rest < 0.5)
                others += where(dominant, 0, a)
                at_top = where(dominant, a, at_top)
            wide_dot = added(wide_dot, dot)
            wide_others = added(wide_others, others)
        others, at_top = walk.row_total(wide_others, zero), walk.row_sum(at_top)
        mass = others + at_top

        if given(out):
            factor = filled(x, gradient_scale(options.divisor))
            scale, grad_at_top = mass / (1 + rest), (others - at_top * rest) / (1 + rest)
            for step in range(walk.steps):
                a = _target(y, weight, label, uniform, share, walk, step)
                exponential = walk.read(out, step, 0.0)
                dominant = (exponential == 1) & (rest < 0.5)
                gradient = where(dominant, grad_at_top, exponential * scale - a)
                walk.write(out, step, where(kept, gradient * factor, 0))
        return where(kept, walk.row_total(wide_dot, zero) + mass * log1p(rest), 0)

    return row_kernel(distributed, dtype, _option_kinds(dtype))
