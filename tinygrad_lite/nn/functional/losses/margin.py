"""Losses that want a score, a class or a distance on the right side of a margin.

Cosines and distances reach the margins in float64, since their differences cancel.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.dtypes import FLOATING, float64
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.plan import Wanted
from tinygrad_lite.core.state import array_of, wrap
from tinygrad_lite.kernels.elementwise.scaling import scaled
from tinygrad_lite.kernels.rows.multiclass_margin import plan_hinges
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.kernels.runtime.routine import Routine
from tinygrad_lite.nn.functional.distances import COSINE, as_rows, row_distance
from tinygrad_lite.nn.functional.losses.class_targets import at_labels, check_class_weight
from tinygrad_lite.nn.functional.losses.pointwise import PointwiseLoss, common_float
from tinygrad_lite.nn.functional.losses.reduction import Reduction, read_reduction, reduced
from tinygrad_lite.ops.activations import SOFTPLUS
from tinygrad_lite.ops.arithmetic import weighted
from tinygrad_lite.ops.conversion import cast
from tinygrad_lite.ops.selection import minimum, where

__all__ = [
    "cosine_embedding_loss", "hinge_embedding_loss", "margin_ranking_loss", "multi_margin_loss",
    "multilabel_margin_loss", "soft_margin_loss", "triplet_margin_loss",
    "triplet_margin_with_distance_loss",
]  # fmt: skip

_SOFT_MARGIN = PointwiseLoss("soft_margin_loss", lambda x, y: SOFTPLUS(-weighted(y, x)))
_HINGE = PointwiseLoss(
    "hinge_embedding_loss",
    # The last term lets a NaN target through.
    lambda x, y, margin: where(y != -1, x, 0) + where(y != 1, (margin - x).clamp(0), 0) + 0 * y,
)
_RANKING = PointwiseLoss(
    "margin_ranking_loss", lambda first, second, y, margin: (margin - y * (first - second)).clamp(0)
)


def soft_margin_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Return the mean of `ln(1 + exp(-target · input))`: logistic regression on labels of ±1.

    Shapes: input and target (*). The result is a scalar, or with `reduction="none"` (*).

    >>> F.soft_margin_loss(torch.tensor([2.0, 2.0]), torch.tensor([1.0, -1.0]), reduction="none")
    tensor([0.1269, 2.1269])
    """
    how = read_reduction(reduction, size_average, reduce)
    return _SOFT_MARGIN(how, input, _in_dtype_of(input, target))


def hinge_embedding_loss(
    input: Tensor,
    target: Tensor,
    margin: float = 1.0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Return the mean of the distance `input` for target 1, and `max(0, margin - input)` for -1.

    Shapes: input and target (*). The result is a scalar, or with `reduction="none"` (*).

    >>> distances = torch.tensor([0.25, 0.25, 3.0])
    >>> F.hinge_embedding_loss(distances, torch.tensor([1, -1, -1]), reduction="none")
    tensor([0.2500, 0.7500, 0.0000])
    """
    how = read_reduction(reduction, size_average, reduce)
    return _HINGE(how, input, _in_dtype_of(input, target), margin)


def _in_dtype_of(input: Tensor, target: Tensor) -> Tensor:
    dtype = array_of(input).dtype
    same = array_of(target, "target").dtype is dtype
    return target if same or dtype.kind not in FLOATING else target.to(input.dtype)


def margin_ranking_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Return the mean of `max(0, margin - target (input1 - input2))`.

    A target of 1 says that `input1` should be the higher, and -1 that `input2` should.

    Shapes: both inputs and the target (*). The result is a scalar, or with `reduction="none"` (*).

    >>> first, second = torch.tensor([3.0, 3.0]), torch.tensor([1.0, 1.0])
    >>> F.margin_ranking_loss(first, second, torch.tensor([1, -1]), reduction="none")
    tensor([0., 2.])
    """
    how = read_reduction(reduction, size_average, reduce)
    first, second, y = common_float(_RANKING.name, input1=input1, input2=input2, target=target)
    if not first.ndim == second.ndim == y.ndim:
        raise RuntimeError(
            "margin_ranking_loss needs tensors with equally many dimensions, got shapes "
            f"{first._array.shape}, {second._array.shape} and {y._array.shape}"
        )
    if y.numel() > max(first.numel(), second.numel()):
        first = first.expand(y.shape)
    return _RANKING(how, first, second, y, margin)


def _listed(labels: Array, classes: int, several: bool) -> Array:
    """Return which entries precede their row's first -1. Raises on a bad label."""
    wrong = labels[(labels < -several) | (labels >= classes)]
    if wrong.size:
        raise RuntimeError(
            f"target {wrong[0]} is out of range. With {classes} classes, a label must be "
            f"from 0 to {classes - 1}" + (", or -1 to end the list" if several else "")
        )
    listed: Array = np.logical_and.accumulate(labels >= 0, axis=1)
    return listed


def _hinges(input: Tensor, target: Tensor, weight: Any, *options: Any) -> Tensor:
    several, power, margin, how = options
    classes = input.shape[-1] if input.ndim else 1
    # Halves, whose differences cannot overflow.
    x = input.double().reshape(-1, classes) * 0.5
    labels = target._array.reshape(len(x), classes if several else 1)
    listed = _listed(labels, classes, several)
    rivals = np.ones(x.shape, bool)
    rivals[listed.nonzero()[0], labels[listed]] = False

    # A NaN reaches the loss and the gradient even if it is in no pair.
    losses = (where(x.isnan(), x, 0) ** 2).sum(1)
    for index in range(listed.sum(1).max(initial=0)):
        label = np.where(listed[:, index], labels[:, index], 0)
        excess = x - at_labels(x, label, 1)[:, None] + margin / 2
        hinge = where(wrap(rivals & listed[:, index, None]) & ~(excess <= 0), excess, 0)
        terms = (hinge / classes if power == 1 else hinge / classes * hinge).sum(1)
        losses = losses + (terms if weight is None else weighted(weight.double()[label], terms))
    losses = losses.reshape(target.shape[:-1] if several else target.shape)
    return (reduced(losses, how) * (2 if power == 1 else 4)).to(input.dtype)


def _pull_back(wanted: Wanted, inputs: Any, gradients: Any, grad: Any) -> Any:
    return scaled(gradients, grad.reshape(*inputs[0].shape[:-1], 1) if grad.ndim else grad)


def _check_hinges(input: Tensor, target: Tensor, weight: Any, several: bool, *_: Any) -> None:
    x, labels = array_of(input), array_of(target, "target")
    if x.dtype.kind not in FLOATING:
        raise NotImplementedError(f"scores must be floating point, got {x.dtype}; use .float()")
    if x.ndim > 2 or x.shape[-1:] == (0,):
        raise RuntimeError(f"scores must have shape (C,) or (N, C) with C > 0, got {x.shape}")
    if labels.dtype != np.int64:
        raise RuntimeError(f"class indices must be int64, got {labels.dtype}; use target.long()")
    if several and (labels.shape or (1,)) != (x.shape or (1,)):
        raise RuntimeError(
            f"target must list each row's labels, padded with -1 to the input's shape {x.shape}, "
            f"got shape {labels.shape}"
        )
    if not several and (labels.ndim > 1 or labels.size != math.prod(x.shape[:-1])):
        raise RuntimeError(
            f"input of shape {x.shape} needs class indices of shape {x.shape[:-1]}, "
            f"got a target of shape {labels.shape}"
        )
    if weight is not None:
        check_class_weight(weight, x.shape[-1] if x.ndim else 1, input)


_HINGES = Routine[Any](plan=plan_hinges)
_MULTI_MARGIN, _MULTILABEL_MARGIN = (
    Op(name, _HINGES, definition=_hinges, pullback=_pull_back, check=_check_hinges)
    for name in ("multi_margin_loss", "multilabel_margin_loss")
)


def check_margin_options(p: int, weight: Tensor | None) -> None:
    """Check the options of `multi_margin_loss` as far as can be done without an input."""
    if p not in (1, 2):
        raise ValueError(f"p must be 1 or 2, got {p}")
    if weight is not None and array_of(weight, "weight").ndim != 1:
        raise ValueError(f"weight must have one dimension, got shape {weight._array.shape}")


def multi_margin_loss(
    input: Tensor,
    target: Tensor,
    p: int = 1,
    margin: float = 1.0,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Return the mean over rows of `Σ max(0, margin - x[y] + x[i]) ** p / C`, for all i but y.

    x is a row of scores, and y its class. `p` is 1 or 2. `weight[y]` scales a row, and the mean
    still divides by N (Weston and Watkins, 1999). Raises RuntimeError for a label out of range.

    Shapes: input (N, C) or (C,), and int64 target (N,) or (). `weight` is (C,).
    The result is a scalar, or with `reduction="none"` (N,).

    >>> F.multi_margin_loss(torch.tensor([[0.5, 1.0, -1.0, 2.0]]), torch.tensor([1]))  # 2.5 / 4
    tensor(0.6250)
    """
    how = read_reduction(reduction, size_average, reduce)
    check_margin_options(p, weight)
    return apply(_MULTI_MARGIN, input, target, weight, False, int(p), float(margin), how)


def multilabel_margin_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Return the mean over rows of `Σ max(0, 1 - x[y] + x[i]) / C`, for labels y and other i.

    x is a row of scores. Its row of `target` lists its labels, up to the first -1. Raises
    RuntimeError for a label out of range.

    Shapes: input and int64 target (N, C) or (C,).
    The result is a scalar, or with `reduction="none"` (N,).

    >>> scores = torch.tensor([[0.5, 1.0, -1.0, 2.0]])
    >>> F.multilabel_margin_loss(scores, torch.tensor([[1, 3, -1, -1]]))  # 0.5 / 4
    tensor(0.1250)
    """
    how = read_reduction(reduction, size_average, reduce)
    return apply(_MULTILABEL_MARGIN, input, target, None, True, 1, 1.0, how)


# PyTorch adds this float32 to both squared lengths, which gives a zero vector a cosine of 0.
_PADDING = float(np.float32(1e-12))


def _cosine_margin(cosine: Tensor, y: Tensor, margin: float) -> Tensor:
    # The last choice is 0 for any other target, unless that or the cosine is NaN.
    return where(y == 1, 1 - cosine, where(y == -1, (cosine - margin).clamp(0), 0 * y * cosine))


_COSINE_MARGIN = PointwiseLoss("cosine_embedding_loss", _cosine_margin)
_TRIPLET = PointwiseLoss(
    "triplet_margin_loss", lambda near, far, margin: (near - far + margin).clamp(0)
)


def cosine_embedding_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Return the mean of `1 - cosine` for target 1, and `max(0, cosine - margin)` for -1.

    Shapes: both inputs (N, D) and target (N,), or (D,) and () for a single pair.
    The result is a scalar, or with `reduction="none"` (N,).

    >>> first, second = torch.tensor([[1.0, 0.0]]), torch.tensor([[3.0, 4.0]])  # the cosine is 0.6
    >>> F.cosine_embedding_loss(first, second, torch.tensor([1]))
    tensor(0.4000)
    """
    how = read_reduction(reduction, size_average, reduce)
    first, second = array_of(input1, "input1"), array_of(input2, "input2")
    labels = array_of(target, "target")
    if labels.ndim > 1 or not first.ndim == second.ndim == labels.ndim + 1:
        raise RuntimeError(
            "cosine_embedding_loss needs inputs (N, D) with a target (N,), or (D,) with (), got "
            f"{first.shape} and {second.shape} with {labels.shape}"
        )
    x, y = as_rows("cosine_embedding_loss", input1, input2)
    cosine = apply(COSINE, x, y, float64, (0.0, _PADDING))
    target = cast(target.detach() if target.requires_grad else target, float64)
    return cast(_COSINE_MARGIN(how, cosine, target, margin), x.dtype)


def check_margin(margin: float) -> None:
    """Refuse a triplet margin that identical embeddings would meet."""
    if margin <= 0:
        raise ValueError(f"margin must be greater than 0, got {margin}")


def _check_triplet(anchor: Tensor, positive: Tensor, negative: Tensor, margin: float) -> None:
    check_margin(margin)
    ndim = array_of(anchor, "anchor").ndim
    if not ndim == array_of(positive, "positive").ndim == array_of(negative, "negative").ndim:
        raise RuntimeError(
            "anchor, positive and negative need equally many dimensions, got shapes "
            f"{anchor._array.shape}, {positive._array.shape} and {negative._array.shape}"
        )


def _triplet_loss(how: Reduction, near: Tensor, far: Tensor, margin: float) -> Tensor:
    if near._array.shape != far._array.shape:
        # Setting every positive against every negative is a usual way to form triplets.
        near, far = as_rows(_TRIPLET.name, near, far)
    return _TRIPLET(how, near, far, margin)


def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2,
    eps: float = 1e-6,
    swap: bool = False,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Return the mean of `max(0, d(anchor, positive) - d(anchor, negative) + margin)`.

    `d` is `pairwise_distance` with `p` and `eps`. With `swap`, the negative's distance is to the
    nearer of the anchor and the positive.

    Shapes: anchor, positive and negative (*, D).
    The result is a scalar, or with `reduction="none"` (*).

    >>> anchor, positive, negative = torch.tensor([[0.0, 0.0], [3.0, 4.0], [0.0, 2.5]])
    >>> F.triplet_margin_loss(anchor, positive, negative)  # 5 - 2.5 + 1
    tensor(3.5000)
    """
    how = read_reduction(reduction, size_average, reduce)
    _check_triplet(anchor, positive, negative, margin)
    matching, differing = (as_rows(_TRIPLET.name, anchor, other) for other in (positive, negative))
    near, far = row_distance(*matching, p, eps, float64), row_distance(*differing, p, eps, float64)
    if swap:
        swapped = as_rows(_TRIPLET.name, positive, negative)
        far = minimum(far, row_distance(*swapped, p, eps, float64))
    loss = _triplet_loss(how, near, far, margin)
    return loss if differing[0].dtype is float64 else cast(loss, matching[0].dtype)


def triplet_margin_with_distance_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    *,
    distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
    margin: float = 1.0,
    swap: bool = False,
    reduction: str = "mean",
) -> Tensor:
    """Return `triplet_margin_loss` with `distance_function` for the Euclidean distance.

    Shapes: anchor, positive and negative (N, *). `distance_function` takes two of them to (N,).
    The result is a scalar, or with `reduction="none"` (N,).

    >>> triplet = torch.tensor([[0.0, 0.0], [3.0, 4.0], [0.0, 2.0]])
    >>> squared = lambda x, y: (x - y).square().sum(-1)
    >>> F.triplet_margin_with_distance_loss(*triplet, distance_function=squared)  # 25 - 4 + 1
    tensor(22.)
    """
    if distance_function is None:
        return triplet_margin_loss(
            anchor, positive, negative, margin, swap=swap, reduction=reduction
        )
    how = read_reduction(reduction)
    _check_triplet(anchor, positive, negative, margin)
    near, far = distance_function(anchor, positive), distance_function(anchor, negative)
    if swap:
        far = minimum(far, distance_function(positive, negative))
    return _triplet_loss(how, near, far, margin)
