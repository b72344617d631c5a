"""Losses that want a score on the right side of a margin. Targets are 1 or -1."""

from __future__ import annotations

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.state import array_of
from tinygrad_lite.nn.functional.losses.pointwise import PointwiseLoss, common_float
from tinygrad_lite.nn.functional.losses.reduction import read_reduction
from tinygrad_lite.ops.activations import SOFTPLUS
from tinygrad_lite.ops.arithmetic import weighted
from tinygrad_lite.ops.selection import where

__all__ = ["hinge_embedding_loss", "margin_ranking_loss", "soft_margin_loss"]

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
    """Return the mean of `ln(1 + exp(-target · input))`: logistic regression on labels of ±1."""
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
    """Return the mean of the distance `input` for target 1, and `max(0, margin - input)` for -1."""
    how = read_reduction(reduction, size_average, reduce)
    return _HINGE(how, input, _in_dtype_of(input, target), margin)


def _in_dtype_of(input: Tensor, target: Tensor) -> Tensor:
    dtype = array_of(input).dtype
    same = array_of(target, "target").dtype is dtype
    return target if same or dtype.kind != "f" else target.to(input.dtype)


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
