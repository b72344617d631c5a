"""Running the kernels of cross-entropy and negative log-likelihood on checked arrays."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tinygrad_lite.core.builtin_ops import Deferred
from tinygrad_lite.core.definitions import KernelResult, scaled
from tinygrad_lite.kernels.elementwise.formula import Loop
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.rows import cross_entropy_loops as compiled
from tinygrad_lite.kernels.rows.layout import Rows
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.kernels.tape import as_scalar
from tinygrad_lite.nn.functional.losses.reduction import Reduction
from tinygrad_lite.ops.softmax import LOG_SOFTMAX

_LABELS_PER_BLOCK = 1 << 16
_MOST_SMOOTHED_CLASSES = 1 << 24  # the kernel compares class numbers as floats

# The sum of the products tells whether all of them are finite.
_CHECKED_PRODUCT = Loop(lambda x, factor: [x * factor] * 2, summed=True)


def _target_slope(x: Array, axis: int, weight: Array | None, scale: float) -> Array | None:
    """Return `-scale * weight * log_softmax(x)`, the gradient for probabilities, if finite."""
    factor: Any = -scale
    if weight is not None:
        factor = (weight * factor).reshape(-1, *[1] * (x.ndim - axis - 1))
    log_p = LOG_SOFTMAX.forward(x, axis)
    total, (slope,) = _CHECKED_PRODUCT((log_p, factor), (log_p,))
    return slope if math.isfinite(total) else None


def _mean_scale(
    rows: Rows,
    labels: Array | None,
    weight: Array | None,
    ignored: int,
    reduction: Reduction,
    divisor: Array | None = None,
) -> float | None:
    """Return what the reduction multiplies by. None means a bad label, or nothing to divide by."""
    count: float = rows.positions
    if labels is not None:
        count = compiled.label_weight(rows.dtype)(
            count, _LABELS_PER_BLOCK, labels, weight, rows.classes, ignored
        )
        if not math.isfinite(count):
            return None
    if reduction != "mean":
        return 1.0
    count = count if divisor is None else float(divisor)
    return 1 / count if count and math.isfinite(count) else None


def cross_entropy_kernel(
    edges: Any,
    x: Array,
    target: Array,
    weight: Array | None,
    ignored: int,
    reduction: Reduction,
    smoothing: float,
    divisor: Array | None = None,
) -> KernelResult:
    """Compute the value and its gradients in one visit to each row, or decline."""
    # Gradients for class weights are rare, and come from the definition.
    if not x.size or (edges is not None and edges[2] is not None):
        return None
    rows, build = Rows(x, 1 if x.ndim > 1 else 0), compiled.with_distributions
    if weight is not None:
        weight = copies.contiguous(weight)
    if target.dtype.kind == "f":
        labels, distribution = None, target
    else:
        labels, distribution = copies.contiguous(target), None
        if not smoothing:
            build = compiled.with_labels
        elif rows.classes > _MOST_SMOOTHED_CLASSES:
            return None
    scale = _mean_scale(rows, labels, weight, ignored, reduction, divisor)
    if scale is None:
        return None
    target_slope = None
    if edges is not None and edges[1] is not None:
        target_slope = _target_slope(x, rows.axis, weight, scale * (1 - smoothing))
        if target_slope is None:
            return None
    kernel = build(rows.dtype)
    options = (labels, weight, None, ignored, smoothing, scale)
    total, slope, value = rows.run(
        kernel, options, distribution, edges is not None, reduction == "none"
    )
    if not math.isfinite(total):
        return None
    slopes = [slope] if target_slope is None else [slope, target_slope]
    if value is None:
        return as_scalar(total, scale, rows.dtype), functools.partial(scaled, slopes)
    return value, lambda grad: scaled(slopes, grad[:, None] if rows.axis else grad)


def nll_kernel(
    edges: Any,
    log_p: Array,
    target: Array,
    weight: Array | None,
    ignored: int,
    reduction: Reduction,
) -> KernelResult:
    """Compute the value, or decline. The gradient is deferred, in case `log_softmax` is next."""
    if not log_p.size or (edges is not None and edges[2] is not None):
        return None
    rows, labels = Rows(log_p, 1 if log_p.ndim > 1 else 0), copies.contiguous(target)
    weight = weight if weight is None else copies.contiguous(weight)
    scale = _mean_scale(rows, labels, weight, ignored, reduction)
    if scale is None:
        return None
    kernel = compiled.likelihood(rows.dtype)
    options = (labels, weight, None, ignored, 0.0, scale)
    total, _, value = rows.run(kernel, options, None, False, reduction == "none", True)

    def pullback(grad: Array) -> Sequence[Any]:
        options: tuple[Any, ...]
        if value is None:
            options = (labels, weight, None, ignored, 0.0, scale * grad.item())
        else:
            options = (labels, weight, copies.contiguous(grad), ignored, 0.0, 1.0)

        def through_log_softmax(logits: Array, axis: int) -> Array | None:
            """Do as cross-entropy does, and never write out a gradient that is nearly all 0."""
            if axis != rows.axis:
                return None
            fused = compiled.with_labels(rows.dtype)
            total, slope, _ = Rows(logits, axis).run(fused, options, None, True)
            return slope if math.isfinite(total) else None

        def make() -> Any:
            return rows.run(kernel, options, None, True, False, True)[1]

        return [Deferred(make, LOG_SOFTMAX, through_log_softmax)]

    result = np.array(total * scale, rows.dtype) if value is None else value
    return (result, pullback) if math.isfinite(total) else None
