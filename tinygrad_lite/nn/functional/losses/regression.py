"""Losses for predicting real numbers."""

from __future__ import annotations

import sys
from typing import Any

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.state import array_of
from tinygrad_lite.nn.functional.losses.pointwise import PointwiseLoss, Scaling
from tinygrad_lite.nn.functional.losses.reduction import Reduction, read_reduction
from tinygrad_lite.ops.arithmetic import weighted
from tinygrad_lite.ops.selection import CLAMP_MAX, CLAMP_MIN
from tinygrad_lite.ops.transcendental import floating

__all__ = ["huber_loss", "l1_loss", "mse_loss", "smooth_l1_loss"]

_MSE = PointwiseLoss(
    "mse_loss", lambda x, y, w: weighted(w, (x - y).square()), scaling=Scaling(2, 2)
)
_L1 = PointwiseLoss("l1_loss", lambda x, y, w: weighted(w, (x - y).abs()), scaling=Scaling(2, 1))


def _checked_weight(input: Tensor, weight: Tensor) -> Tensor:
    shape, wanted = array_of(weight, "weight").shape, array_of(input).shape
    if shape != wanted:
        raise ValueError(f"weight must have the input's shape {wanted}, got {shape}")
    return weight


def _weighted_mean(
    loss: PointwiseLoss, reduction: Reduction, input: Tensor, target: Tensor, weight: Tensor
) -> Tensor:
    weight = _checked_weight(input, weight)
    if reduction == "mean" and weight.requires_grad:
        return loss("sum", input, target, weight / weight.sum())
    count = weight.sum().item() if reduction == "mean" else None
    return loss(reduction, input, target, weight, count=count)


def mse_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """Return the mean of `(input - target)²`, weighted by `weight` if it is given.

    Shapes: input and target (*). The result is a scalar, or with `reduction="none"` (*).

    >>> F.mse_loss(torch.tensor([3.0, 5.0, 2.0]), torch.tensor([2.0, 5.0, 4.0]))  # (1 + 0 + 4) / 3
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
    """Return the mean of `|input - target|`, weighted by `weight` if it is given.

    Shapes: input and target (*). The result is a scalar, or with `reduction="none"` (*).

    >>> F.l1_loss(torch.tensor([3.0, 5.0, 2.0]), torch.tensor([2.0, 5.0, 4.0]))  # (1 + 0 + 2) / 3
    tensor(1.)
    """
    how = read_reduction(reduction, size_average, reduce)
    if weight is None:
        return _L1(how, input, target, None)
    return _weighted_mean(_L1, how, input, target, weight)


def _limited(error: Any, limit: Any) -> Any:
    return CLAMP_MAX(CLAMP_MIN(error, -limit), limit)


# A parabola up to the limit and straight lines beyond, all times `steepness`.
HUBER = floating(
    "huber",
    lambda error, limit, steepness: (
        steepness * _limited(error, limit) * (error - 0.5 * _limited(error, limit))
    ),
    lambda grad, error, limit, steepness: grad * (steepness * _limited(error, limit)),
)
_HUBER = PointwiseLoss(
    "huber_loss",
    lambda x, y, limit, steepness, w: weighted(w, HUBER(x - y, limit, steepness)),
    scaling=Scaling(3, 2),
)


def huber_loss(
    input: Tensor,
    target: Tensor,
    reduction: str = "mean",
    delta: float = 1.0,
    weight: Tensor | None = None,
) -> Tensor:
    """Return the mean of `d² / 2` where `|d| <= delta`, and `delta (|d| - delta / 2)` elsewhere.

    Here d is `input - target` (Huber, 1964). `weight` multiplies each element's loss.

    Shapes: input and target (*). The result is a scalar, or with `reduction="none"` (*).

    >>> F.huber_loss(torch.tensor([0.5, 1.0, 10.0]), torch.zeros(3), reduction="none")
    tensor([0.1250, 0.5000, 9.5000])
    """
    if not delta > 0:
        raise RuntimeError(f"huber_loss needs a positive delta, got {delta}")
    weight = None if weight is None else _checked_weight(input, weight)
    return _HUBER(read_reduction(reduction), input, target, delta, 1.0, weight)


def smooth_l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    beta: float = 1.0,
) -> Tensor:
    """Return the mean of `d² / (2 beta)` where `|d| < beta`, and `|d| - beta / 2` elsewhere.

    Here d is `input - target`. It is `huber_loss` divided by its delta, and `l1_loss` for `beta=0`.

    Shapes: input and target (*). The result is a scalar, or with `reduction="none"` (*).

    >>> F.smooth_l1_loss(torch.tensor([1.0, 10.0]), torch.zeros(2), reduction="none", beta=2.0)
    tensor([0.2500, 9.0000])
    """
    how = read_reduction(reduction, size_average, reduce)
    if not beta >= 0:
        raise RuntimeError(f"smooth_l1_loss needs beta >= 0, got {beta}")
    if beta < sys.float_info.min:  # 1 / beta would be infinite
        return _L1(how, input, target, None)
    return _HUBER(how, input, target, beta, 1 / beta, None)
