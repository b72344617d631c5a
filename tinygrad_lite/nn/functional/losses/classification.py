"""Cross-entropy and negative log-likelihood."""

from __future__ import annotations

import operator
from typing import Any

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import dtypes
from tinygrad_lite.core.dtypes import FLOATING
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.kernels.elementwise.scaling import scaled_by_row
from tinygrad_lite.kernels.rows.cross_entropy import plan_cross_entropy, plan_likelihood
from tinygrad_lite.kernels.runtime.routine import Routine
from tinygrad_lite.nn.functional.losses.class_targets import (
    at_labels,
    check_labels,
    check_target,
    class_axis,
    kept_labels,
    label_weights,
)
from tinygrad_lite.nn.functional.losses.pointwise import NEGATIVE_TARGET
from tinygrad_lite.nn.functional.losses.reduction import Reduction, read_reduction, reduced
from tinygrad_lite.ops.arithmetic import weighted
from tinygrad_lite.ops.selection import where
from tinygrad_lite.ops.softmax_definitions import SCIPY_LOG_SOFTMAX

__all__ = ["cross_entropy", "nll_loss"]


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
    """Return the mean of `-log_softmax(input)[target]`, where `input` holds logits.

    For one row x and its class y, that is `logsumexp(x) - x[y]`, and its gradient is
    `softmax(x) - one_hot(y)`. A floating `target` holds probabilities instead of int64 class
    indices, and the loss is then `-Σ target · log_softmax(x)`.

    `reduction` is "mean", "sum" or "none". `weight` scales each class; with indices, the mean
    divides by the rows' total weight. Rows labelled `ignore_index` count for nothing, whatever they
    hold. `label_smoothing` mixes that much of a uniform distribution into the target (Szegedy et
    al., 2016). `size_average` and `reduce` are an older way to choose the reduction.

    Raises IndexError for a label out of range, and RuntimeError for a negative probability.

    Shapes: input (N, C, *) or (C,), for C classes. Indices have that shape without C, and
    probabilities with it. `weight` is (C,).
    The result is a scalar, or with `reduction="none"` (N, *).

    >>> logits = torch.tensor([[0.0, 0.0, 0.0], [0.0, 4.0, 0.0], [0.0, 4.0, 0.0]])
    >>> F.cross_entropy(logits, torch.tensor([1, 1, 2]), reduction="none")  # unsure, right, wrong
    tensor([1.0986, 0.0360, 4.0360])
    """
    how, ignored = read_reduction(reduction, size_average, reduce), operator.index(ignore_index)
    return apply(CROSS_ENTROPY, input, target, weight, ignored, how, float(label_smoothing))


def cross_entropy_definition(
    logits: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    ignored: int = -100,
    reduction: Reduction = "mean",
    smoothing: float = 0.0,
    divisor: Tensor | None = None,
) -> Tensor:
    """Compute `cross_entropy` in float64, from `scipy.special.logsumexp`.

    `divisor` replaces the mean's own, so that a batch can be taken in pieces.
    """
    axis = class_axis(logits)
    along_classes = (-1, *[1] * (logits.ndim - axis - 1))
    class_weight = None if weight is None else weight.double().reshape(along_classes)
    uniform = smoothing / max(logits.shape[axis], 1)
    if target.is_floating_point():
        NEGATIVE_TARGET.check("cross_entropy", target)
        surprisal, factor = _surprisal(logits, axis)
        smoothed = target.double() * (1 - smoothing) + uniform
        losses = weighted(weighted(class_weight, smoothed), surprisal).sum(axis)
        return (reduced(losses, reduction, divisor) * factor).to(logits.dtype)

    kept, labels = kept_labels(logits, axis, target, ignored)
    # An ignored row may hold anything, so it is replaced before any arithmetic.
    surprisal, factor = _surprisal(where(kept.unsqueeze(axis), logits, 0), axis)
    weights = label_weights(weight, kept, labels)
    losses = weighted(weights * (1 - smoothing), at_labels(surprisal, labels, axis))
    if smoothing:
        losses = losses + where(kept, weighted(class_weight, surprisal * uniform).sum(axis), 0)
    count = weights.sum() if divisor is None else divisor
    return (_reduced_over_kept(losses, kept, count, reduction) * factor).to(logits.dtype)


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


def _reduced_over_kept(losses: Tensor, kept: Tensor, count: Tensor, how: Reduction) -> Tensor:
    return losses if how == "none" else reduced(losses[kept], how, count)


def promote(values: list[Any]) -> bool:
    """Make labels int64, or give probabilities, logits and weights their common dtype."""
    if values[1].dtype.kind not in FLOATING:
        values[1] = values[1].astype(dtypes.int64.numpy, copy=False)
    else:
        dtype = dtypes.result_type(values[:3])
        values[:3] = [dtypes.promoted(value, dtype) for value in values[:3]]
    return True


# The kernel gives the value and the gradient. The definition gives higher derivatives, and takes
# over for whatever is not finite.
CROSS_ENTROPY = Op(
    "cross_entropy",
    Routine(plan=plan_cross_entropy),
    definition=cross_entropy_definition,
    pullback=scaled_by_row,
    promotion=promote,
    check=check_target,
)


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

    `weight` scales each class, and the mean then divides by the rows' total weight. Rows labelled
    `ignore_index` count for nothing.

    Shapes: input (N, C, *) or (C,), and int64 target (N, *) or (). `weight` is (C,).
    The result is a scalar, or with `reduction="none"` (N, *).

    >>> F.nll_loss(torch.tensor([[0.5, 0.25, 0.25]]).log(), torch.tensor([0]))  # -ln 0.5
    tensor(0.6931)
    """
    how = read_reduction(reduction, size_average, reduce)
    return apply(_NLL, input, target, weight, operator.index(ignore_index), how)


def _nll_definition(x: Tensor, target: Tensor, weight: Any, ignored: int, how: Reduction) -> Tensor:
    axis = class_axis(x)
    kept, labels = kept_labels(x, axis, target, ignored)
    weights = label_weights(weight, kept, labels)
    losses = where(kept, weighted(weights, 0 - at_labels(x, labels, axis).double()), 0)
    return _reduced_over_kept(losses, kept, weights.sum(), how).to(x.dtype)


_NLL = Op(
    "nll_loss",
    Routine(plan=plan_likelihood),
    definition=_nll_definition,
    pullback=scaled_by_row,
    promotion=promote,
    check=check_labels,
)
