"""Cross-entropy and its gradient in one visit to each row. Notation is that of `softmax`."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite.kernels.rows.softmax_loops import exponentiate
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
from tinygrad_lite.kernels.runtime.launch import Kernel, kernel
from tinygrad_lite.kernels.simd.elementary import exp_of_nonpositive, log1p
from tinygrad_lite.kernels.simd.lanes import Pointer
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.running_sums import (
    add_exactly,
    added,
    corrected,
    empty_sum,
)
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

_LABELS = np.dtype(np.int64)


class Options(NamedTuple):
    """What the kernels take besides their rows. Any of the arrays may be missing."""

    labels: Any
    weight: Any  # of each class
    ignored: Any
    smoothing: Any
    divisor: Any  # of the gradient, in a float64 array


def _option_kinds(dtype: np.dtype[Any]) -> Options:
    return Options(_LABELS, dtype, int, float, np.dtype(np.float64))


@inline
def _scale(options: Options) -> Any:
    return 1 / options.divisor[0] if given(options.divisor) else 1.0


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
    class_step = 1 if walk[3] else walk[1]
    chosen = scratch(x)
    weights, keeps = chosen + lane_count(x), chosen + 2 * lane_count(x)
    for row in range(rows):
        label = labels[position + row]
        keeps[row] = label != ignored
        label = label if label != ignored else 0
        chosen[row] = x[label * class_step + row]
        weights[row] = weight[label] if given(weight) else 1.0
    return (
        per_row(chosen, walk, rows),
        per_row(weights, walk, rows),
        per_row(keeps, walk, rows) != 0,
    )


@inline
def _set_at_labels(
    out: Pointer, slope: Any, walk: Walk, position: int, rows: int, options: Options
) -> None:
    labels, ignored, slopes = options.labels, options.ignored, scratch(out)
    class_step = 1 if walk[3] else walk[1]
    store(slopes, lane_count(out), slope)
    for row in range(rows):
        if labels[position + row] != ignored:
            out[labels[position + row] * class_step + row] = slopes[row]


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
    labels, weight, ignored, scale = (
        options.labels,
        options.weight,
        options.ignored,
        _scale(options),
    )
    total = error = 0.0
    for position in range(start, stop):
        within = position % inner if inner > 1 else 0
        row, label, loss = (position - within) * classes + within, labels[position], 0.0
        if given(out) and within == 0:
            clear(out + row, classes * inner)
        if label != ignored:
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
            factor = row_weight * filled(x, _scale(options)) / (1 + rest)
            for step in range(walk[0]):
                write(out, walk, step, where(kept, read(out, walk, step, 0.0) * factor, 0))
            # At the label, p - 1 is minus the other classes' share, which does not cancel.
            slope = -factor * (rest + (1 - exp_of_nonpositive(z)))
            _set_at_labels(out, slope, walk, position, rows, options)
        return where(kept, row_weight * (log1p(rest) - z), 0)

    return row_kernel(labelled, dtype, _option_kinds(dtype))


@inline
def _target(
    target: Pointer, weight: Pointer, label: Any, uniform: Any, share: Any, walk: Walk, step: int
) -> Any:
    """Return one step of the smoothed and weighted target."""
    if given(target):
        probability = read(target, walk, step, 0.0)
        # NaN hands the call to the definition, which raises.
        smoothed = where(probability < 0, np.nan, uniform + share * probability)
    else:
        first_class = step * walk[3] if walk[3] else step
        smoothed = where(label == first_class, uniform + share, uniform)
    if given(weight):
        return smoothed * (
            read(weight, walk, step, 0.0) if walk[3] else filled(weight, weight[step])
        )
    return where(first_lanes(label, walk[2] - step * walk[3]), smoothed, 0)


@functools.cache
def with_distributions(dtype: np.dtype[Any]) -> Kernel:
    """Build the kernel for targets that weigh every class: probabilities, or smoothed indices."""

    @inline
    def distributed(
        x: Pointer,
        target: Pointer,
        out: Pointer,
        walk: Walk,
        position: int,
        rows: int,
        options: Options,
    ) -> Any:
        labels, weight, ignored, smoothing, _ = options
        zero = label = filled(x, 0)
        if given(labels):
            numbers = scratch(x)
            for row in range(rows):
                numbers[row] = labels[position + row] if labels[position + row] != ignored else -1
            label = per_row(numbers, walk, rows)
        kept = label >= 0
        if walk[3]:
            label -= converted(lane_numbers(zero), zero)
        uniform = filled(x, smoothing / (walk[2] if walk[3] else walk[0]))
        share = filled(x, 1 - smoothing)

        top, rest = exponentiate(x, out, walk)
        wide_dot = wide_others = empty_sum(x)
        at_top = zero
        for chunk in range(0, walk[0], CHUNK):
            dot = others = zero
            for step in range(chunk, min(chunk + CHUNK, walk[0])):
                a = _target(target, weight, label, uniform, share, walk, step)
                gap = top - read(x, walk, step, -np.inf)
                dot += where(a == 0, 0, a * gap)
                # Only a dominant class is set apart, and a row has at most one of those.
                dominant = (gap == 0) & (rest < 0.5)
                others += where(dominant, 0, a)
                at_top = where(dominant, a, at_top)
            wide_dot = added(wide_dot, dot)
            wide_others = added(wide_others, others)
        others, at_top = row_total(wide_others, zero, walk), row_sum(at_top, walk)
        mass = others + at_top

        if given(out):
            factor = filled(x, _scale(options))
            spread, slope_at_top = mass / (1 + rest), (others - at_top * rest) / (1 + rest)
            for step in range(walk[0]):
                a = _target(target, weight, label, uniform, share, walk, step)
                exponential = read(out, walk, step, 0.0)
                dominant = (exponential == 1) & (rest < 0.5)
                slope = where(dominant, slope_at_top, exponential * spread - a)
                write(out, walk, step, where(kept, slope * factor, 0))
        return where(kept, row_total(wide_dot, zero, walk) + mass * log1p(rest), 0)

    return row_kernel(distributed, dtype, _option_kinds(dtype))
