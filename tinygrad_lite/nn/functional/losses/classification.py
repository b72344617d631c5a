"""Cross-entropy and negative log-likelihood."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import dtypes
from tinygrad_lite.core.builtin_ops import Deferred
from tinygrad_lite.core.fused import Fused, KernelResult, scaled
from tinygrad_lite.core.state import array_of
from tinygrad_lite.kernels import memory
from tinygrad_lite.kernels.memory import Array
from tinygrad_lite.kernels.pointwise import Loop
from tinygrad_lite.kernels.rows import Rows, load_kernel
from tinygrad_lite.kernels.tape import as_scalar
from tinygrad_lite.nn.functional.losses.class_targets import (
    at_labels,
    check_class_weight,
    check_several_classes,
    checked_ignore_index,
    checked_labels,
    class_axis,
    kept_labels,
    label_weights,
)
from tinygrad_lite.nn.functional.losses.reduction import Reduction, read_reduction, reduced, widened
from tinygrad_lite.ops.arithmetic import weighted
from tinygrad_lite.ops.selection import where
from tinygrad_lite.ops.softmax import LOG_SOFTMAX, log_softmax

__all__ = ["cross_entropy", "nll_loss"]

_LABELS_PER_BLOCK = 1 << 16
_MOST_SMOOTHED_CLASSES = 1 << 24  # the kernel compares class numbers as floats

# The sum of the products tells whether all of them are finite.
_CHECKED_PRODUCT = Loop(lambda x, factor: [x * factor] * 2, summed=True)


def _along_classes(weight: Tensor | None, like: Tensor, axis: int) -> Tensor | None:
    return None if weight is None else weight.double().reshape(-1, *[1] * (like.ndim - axis - 1))


def _nll_definition(
    log_p: Tensor, target: Tensor, weight: Tensor | None, ignored: int, reduction: Reduction
) -> Tensor:
    axis = class_axis(log_p)
    kept, labels = kept_labels(target, log_p.shape[axis], ignored)
    weights = label_weights(weight, kept, labels)
    losses = where(kept, weighted(weights, 0 - at_labels(log_p, labels, axis).double()), 0)
    return _reduced_over_kept(losses, kept, weights.sum(), reduction).to(log_p.dtype)


def _reduced_over_kept(losses: Tensor, kept: Tensor, count: Tensor, how: Reduction) -> Tensor:
    return losses if how == "none" else reduced(losses[kept], how, count)


def _surprisal(logits: Tensor, axis: int) -> tuple[Tensor, float]:
    """Return -log_softmax in float64, divided by a factor that keeps it finite, and the factor."""
    x = logits.double()
    surprisal = 0 - log_softmax(x, axis)
    overflowed = surprisal.isinf() & x.isfinite()
    if not overflowed.any():
        return surprisal, 1.0
    # Only the gap to the largest logit counts there, and half of any gap is finite.
    halves = x * 0.5
    return where(overflowed, halves.amax(axis, True) - halves, surprisal * 0.5), 2.0


def _cross_entropy_definition(
    logits: Tensor,
    target: Tensor,
    weight: Tensor | None,
    ignored: int,
    reduction: Reduction,
    smoothing: float,
    divisor: Tensor | None = None,
) -> Tensor:
    axis = class_axis(logits)
    classes, class_weight = logits.shape[axis], _along_classes(weight, logits, axis)
    uniform = smoothing / max(classes, 1)
    if target.is_floating_point():
        surprisal, factor = _surprisal(logits, axis)
        smoothed = widened(target) * (1 - smoothing) + uniform
        losses = weighted(weighted(class_weight, smoothed), surprisal).sum(axis)
        return (reduced(losses, reduction, divisor) * factor).to(logits.dtype)

    kept, labels = kept_labels(target, classes, ignored)
    # An ignored row may hold anything, so it is replaced before any arithmetic.
    surprisal, factor = _surprisal(where(kept.unsqueeze(axis), logits, 0), axis)
    weights = label_weights(weight, kept, labels)
    losses = weighted(weights * (1 - smoothing), at_labels(surprisal, labels, axis))
    if smoothing:
        losses = losses + where(kept, weighted(class_weight, surprisal * uniform).sum(axis), 0)
    count = weights.sum() if divisor is None else divisor
    return (_reduced_over_kept(losses, kept, count, reduction) * factor).to(logits.dtype)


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
        count = load_kernel("cross_entropy", "label_weight", rows.dtype)(
            count, _LABELS_PER_BLOCK, labels, weight, rows.classes, ignored
        )
        if not math.isfinite(count):
            return None
    if reduction != "mean":
        return 1.0
    count = count if divisor is None else float(divisor)
    return 1 / count if count and math.isfinite(count) else None


def _cross_entropy_kernel(
    edges: Any,
    x: Array,
    target: Array,
    weight: Array | None,
    ignored: int,
    reduction: Reduction,
    smoothing: float,
    divisor: Array | None = None,
) -> KernelResult:
    # Gradients for class weights are rare, and come from the definition.
    if not x.size or (edges is not None and edges[2] is not None):
        return None
    rows, name = Rows(x, 1 if x.ndim > 1 else 0), "with_distributions"
    if weight is not None:
        weight = memory.contiguous(weight)
    if target.dtype.kind == "f":
        labels, distribution = None, target
    else:
        labels, distribution = memory.contiguous(target), None
        if not smoothing:
            name = "with_labels"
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
    kernel = load_kernel("cross_entropy", name, rows.dtype)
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


def _nll_kernel(
    edges: Any,
    log_p: Array,
    target: Array,
    weight: Array | None,
    ignored: int,
    reduction: Reduction,
) -> KernelResult:
    if not log_p.size or (edges is not None and edges[2] is not None):
        return None
    rows, labels = Rows(log_p, 1 if log_p.ndim > 1 else 0), memory.contiguous(target)
    weight = weight if weight is None else memory.contiguous(weight)
    scale = _mean_scale(rows, labels, weight, ignored, reduction)
    if scale is None:
        return None
    kernel = load_kernel("cross_entropy", "likelihood", rows.dtype)
    options = (labels, weight, None, ignored, 0.0, scale)
    total, _, value = rows.run(kernel, options, None, False, reduction == "none", True)

    def pullback(grad: Array) -> Sequence[Any]:
        options: tuple[Any, ...]
        if value is None:
            options = (labels, weight, None, ignored, 0.0, scale * grad.item())
        else:
            options = (labels, weight, memory.contiguous(grad), ignored, 0.0, 1.0)

        def through_log_softmax(logits: Array, axis: int) -> Array | None:
            """Do as cross-entropy does, and never write out a gradient that is nearly all 0."""
            if axis != rows.axis:
                return None
            fused = load_kernel("cross_entropy", "with_labels", rows.dtype)
            total, slope, _ = Rows(logits, axis).run(fused, options, None, True)
            return slope if math.isfinite(total) else None

        def make() -> Any:
            return rows.run(kernel, options, None, True, False, True)[1]

        return [Deferred(make, LOG_SOFTMAX, through_log_softmax)]

    result = np.array(total * scale, rows.dtype) if value is None else value
    return (result, pullback) if math.isfinite(total) else None


# An optional last argument replaces the mean's divisor, so that a batch can be taken in parts.
CROSS_ENTROPY = Fused("cross_entropy", _cross_entropy_definition, _cross_entropy_kernel, taped=True)
_NLL = Fused("nll_loss", _nll_definition, _nll_kernel)


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """Return the mean of `-log_softmax(input)[target]`.

    `input` holds logits of shape (C,) or (N, C, ...). `target` holds int64 class indices, in
    that shape without C, or probabilities in the same shape, for `-Σ target · log_softmax(input)`.
    `weight` scales each class; with indices, the mean divides by the rows' total weight. Rows
    labelled `ignore_index` count for nothing, whatever they hold. `label_smoothing` mixes that
    much of a uniform distribution into the target (Szegedy et al., 2016).

    Raises IndexError for a label out of range.

    >>> cross_entropy(tensor([[0.0, 2.0, 0.0]]), tensor([1]))
    tensor(0.2395)
    """
    how = read_reduction(reduction, size_average, reduce)
    ignored = checked_ignore_index(ignore_index)
    target = checked_target(input, target, weight, ignored, label_smoothing)
    if target._array.dtype.kind == "f":
        input, target, weight = promoted(input, target, weight)
    return CROSS_ENTROPY.apply(input, target, weight, ignored, how, float(label_smoothing))


def check_smoothing(label_smoothing: float) -> None:
    """Require a share of the uniform distribution from 0 to 1."""
    if not 0 <= label_smoothing <= 1:
        raise RuntimeError(f"label_smoothing must be between 0.0 and 1.0, got {label_smoothing}")


def checked_target(
    logits: Tensor, target: Tensor, weight: Tensor | None, ignored: int, smoothing: float
) -> Tensor:
    """Check cross-entropy's arguments, reading only the logits' shape and dtype.

    Returns int64 class indices, or the probabilities as they are.
    """
    axis = class_axis(logits)
    shape = logits._array.shape
    check_smoothing(smoothing)
    if array_of(target, "target").shape != shape or (
        shape == (1,) and not target.is_floating_point()
    ):
        target = checked_labels(shape, axis, target)
        if weight is not None:
            check_class_weight(weight, shape[axis], logits)
        return target
    if not target.is_floating_point():
        raise RuntimeError(
            f"a target of the input's shape {shape} holds probabilities, and must be floating "
            f"point, got {target.dtype}; class indices have no class dimension"
        )
    check_several_classes(shape, axis, "binary_cross_entropy_with_logits")
    if ignored >= 0:
        raise RuntimeError(f"ignore_index={ignored} needs class indices, got probabilities")
    if weight is not None:
        check_class_weight(weight, shape[axis])
    return target


def promoted(
    logits: Tensor, probabilities: Tensor, weight: Tensor | None
) -> tuple[Tensor, Tensor, Tensor | None]:
    """Return the three in their common dtype."""
    operands = [logits._array, probabilities._array]
    if weight is not None:
        operands.append(weight._array)
    elif operands[0].dtype is operands[1].dtype:
        return logits, probabilities, None
    dtype = dtypes.BY_NUMPY[dtypes.result_type(operands)]
    return logits.to(dtype), probabilities.to(dtype), None if weight is None else weight.to(dtype)


def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Return the mean of `-input[target]`, for log-probabilities such as `log_softmax` gives.

    Shapes and options are those of `cross_entropy` with class indices.
    """
    how = read_reduction(reduction, size_average, reduce)
    axis = class_axis(input)
    target = checked_labels(input._array.shape, axis, target)
    if weight is not None:
        check_class_weight(weight, input._array.shape[axis], input)
    return _NLL.apply(input, target, weight, checked_ignore_index(ignore_index), how)
