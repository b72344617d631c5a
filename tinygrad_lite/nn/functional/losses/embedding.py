"""Losses that draw matching vectors together, and push others apart.

Cosines and distances reach the margins in float64, since their differences cancel.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.dtypes import float64
from tinygrad_lite.core.op import apply
from tinygrad_lite.core.state import array_of
from tinygrad_lite.nn.functional.distances import COSINE, as_rows, row_distance
from tinygrad_lite.nn.functional.losses.pointwise import PointwiseLoss
from tinygrad_lite.nn.functional.losses.reduction import Reduction, read_reduction
from tinygrad_lite.ops.conversion import cast
from tinygrad_lite.ops.selection import minimum, where

__all__ = ["cosine_embedding_loss", "triplet_margin_loss", "triplet_margin_with_distance_loss"]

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

    The inputs have shape (N, D) and the target (N,), or (D,) and () for a single pair.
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
    """Return `triplet_margin_loss` with `distance_function` for the Euclidean distance."""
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
