"""Losses for predicting real numbers."""

from __future__ import annotations

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.state import array_of
from tinygrad_lite.nn.functional.losses.pointwise import PointwiseLoss
from tinygrad_lite.nn.functional.losses.reduction import Reduction, read_reduction
from tinygrad_lite.ops.arithmetic import weighted

_MSE = PointwiseLoss("mse_loss", lambda x, y, w: weighted(w, (x - y).square()), degree=2)
_L1 = PointwiseLoss("l1_loss", lambda x, y, w: weighted(w, (x - y).abs()), degree=1)


def _checked_weight(input: Tensor, weight: Tensor) -> Tensor:
    shape, wanted = array_of(weight, "weight").shape, array_of(input).shape
    if shape != wanted:
        raise ValueError(f"weight must have the input's shape {wanted}, got {shape}")
    return weight


def _weighted_mean(
    loss: PointwiseLoss, reduction: Reduction, input: Tensor, target: Tensor, weight: Tensor
) -> Tensor:
    if reduction != "mean":
        return loss(reduction, input, target, _checked_weight(input, weight))
    return loss("sum", input, target, _checked_weight(input, weight)) / weight.sum()


def mse_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """Return the mean of `(input - target)²`, weighted by `weight` if it is given.

    >>> mse_loss(tensor([3.0, 5.0, 2.0]), tensor([2.0, 5.0, 4.0]))
    tensor(1.6667)
    """
    how = read_reduction(reduction, size_average, reduce)
    if weight is None:
        return _MSE(how, input, target, None)
    return _weighted_mean(_MSE, how, input, target, weight)


def l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """Return the mean of `|input - target|`, weighted by `weight` if it is given."""
    how = read_reduction(reduction, size_average, reduce)
    if weight is None:
        return _L1(how, input, target, None)
    return _weighted_mean(_L1, how, input, target, weight)
