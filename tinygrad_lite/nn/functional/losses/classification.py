"""Cross-entropy and negative log-likelihood."""

from __future__ import annotations

import operator
from typing import Any

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import dtypes
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.state import array_of
from tinygrad_lite.kernels.rows import cross_entropy as kernels
from tinygrad_lite.kernels.runtime.routine import Routine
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
from tinygrad_lite.nn.functional.losses.pointwise import NEGATIVE_TARGET
from tinygrad_lite.nn.functional.losses.reduction import Reduction, read_reduction, reduced, widened
from tinygrad_lite.ops.arithmetic import weighted
from tinygrad_lite.ops.selection import where
from tinygrad_lite.ops.softmax import SCIPY_LOG_SOFTMAX

__all__ = ["cross_entropy", "nll_loss"]


def _along_classes(weight: Tensor | None, like: Tensor, axis: int) -> Tensor | None:
    return None if weight is None else weight.double().reshape(-1, *[1] * (like.ndim - axis - 1))


def _nll_definition(
    log_p: Tensor, target: Tensor, weight: Tensor | None, ignored: int, reduction: Reduction
) -> Tensor:
    axis = class_axis(log_p)
    kept, labels = kept_labels(
        checked_labels(log_p.shape, axis, target), log_p.shape[axis], ignored
    )
    weights = label_weights(weight, kept, labels)
    losses = where(kept, weighted(weights, 0 - at_labels(log_p, labels, axis).double()), 0)
    return _reduced_over_kept(losses, kept, weights.sum(), reduction).to(log_p.dtype)


def _reduced_over_kept(losses: Tensor, kept: Tensor, count: Tensor, how: Reduction) -> Tensor:
    return losses if how == "none" else reduced(losses[kept], how, count)


def _surprisal(logits: Tensor, axis: int) -> tuple[Tensor, float]:
    """Return -log_softmax in float64, divided by a factor that keeps it finite, and the factor."""
    x = logits.double()
    surprisal = 0 - apply(SCIPY_LOG_SOFTMAX, x, axis)
    overflowed = surprisal.isinf() & x.isfinite()
    if not overflowed.any():
        return surprisal, 1.0
    # Only the gap to the largest logit counts there, and half of any gap is finite.
    halves = x * 0.5
    return where(overflowed, halves.amax(axis, True) - halves, surprisal * 0.5), 2.0


def cross_entropy_definition(
    logits: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    ignored: int = -100,
    reduction: Reduction = "mean",
    smoothing: float = 0.0,
    divisor: Tensor | None = None,
) -> Tensor:
    """Compute `cross_entropy` in float64, from `scipy.special.logsumexp`."""
    axis = class_axis(logits)
    classes, class_weight = logits.shape[axis], _along_classes(weight, logits, axis)
    uniform = smoothing / max(classes, 1)
    if target.is_floating_point():
        NEGATIVE_TARGET.check("cross_entropy", target)
        surprisal, factor = _surprisal(logits, axis)
        smoothed = widened(target) * (1 - smoothing) + uniform
        losses = weighted(weighted(class_weight, smoothed), surprisal).sum(axis)
        return (reduced(losses, reduction, divisor) * factor).to(logits.dtype)

    kept, labels = kept_labels(checked_labels(logits.shape, axis, target), classes, ignored)
    # An ignored row may hold anything, so it is replaced before any arithmetic.
    surprisal, factor = _surprisal(where(kept.unsqueeze(axis), logits, 0), axis)
    weights = label_weights(weight, kept, labels)
    losses = weighted(weights * (1 - smoothing), at_labels(surprisal, labels, axis))
    if smoothing:
        losses = losses + where(kept, weighted(class_weight, surprisal * uniform).sum(axis), 0)
    count = weights.sum() if divisor is None else divisor
    return (_reduced_over_kept(losses, kept, count, reduction) * factor).to(logits.dtype)


def _promote(values: list[Any]) -> bool:
    """Make labels int64, or give probabilities, logits and weights their common dtype."""
    if values[1].dtype.kind != "f":
        values[1] = values[1].astype(dtypes.int64.numpy, copy=False)
    else:
        dtype = dtypes.result_type(values[:3])
        values[:3] = [dtypes.promoted(value, dtype) for value in values[:3]]
    return True


def _check_cross_entropy(
    logits: Tensor, target: Tensor, weight: Any, ignored: int, _: str, smoothing: float, *__: Any
) -> None:
    checked_target(logits, target, weight, checked_ignore_index(ignored), smoothing)


def _check_nll(log_p: Tensor, target: Tensor, weight: Tensor | None, ignored: int, _: str) -> None:
    checked_labels(array_of(log_p).shape, axis := class_axis(log_p), target)
    checked_ignore_index(ignored)
    if weight is not None:
        check_class_weight(weight, log_p.shape[axis], log_p)


# An optional last argument replaces the mean's divisor, so that a batch can be taken in parts.
CROSS_ENTROPY = Op(
    "cross_entropy",
    Routine(plan=kernels.plan_cross_entropy),
    definition=cross_entropy_definition,
    pullback=kernels.pull_back,
    promotion=_promote,
    check=_check_cross_entropy,
)
_NLL = Op(
    "nll_loss",
    Routine(plan=kernels.plan_likelihood),
    definition=_nll_definition,
    pullback=kernels.pull_back,
    promotion=_promote,
    check=_check_nll,
)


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

    Raises IndexError for a label out of range, and RuntimeError for a negative probability.

    >>> cross_entropy(tensor([[0.0, 2.0, 0.0]]), tensor([1]))
    tensor(0.2395)
    """
    how, ignored = read_reduction(reduction, size_average, reduce), operator.index(ignore_index)
    return apply(CROSS_ENTROPY, input, target, weight, ignored, how, float(label_smoothing))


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
    return apply(_NLL, input, target, weight, operator.index(ignore_index), how)
