"""Focal losses, which play down the examples that are already right (Lin et al., 2017)."""

from __future__ import annotations

from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.nn.functional.losses.binary import BAD_TARGET, check_binary_target, logistic_loss
from tinygrad_lite.nn.functional.losses.class_targets import (
    check_class_weight,
    checked_labels,
    class_axis,
)
from tinygrad_lite.nn.functional.losses.pointwise import PointwiseLoss
from tinygrad_lite.nn.functional.losses.reduction import read_reduction
from tinygrad_lite.nn.functional.losses.rowwise import built_in
from tinygrad_lite.ops.arithmetic import weighted
from tinygrad_lite.ops.selection import WHERE, where
from tinygrad_lite.ops.transcendental import LOGISTIC, floating

__all__ = ["sigmoid_focal_loss", "softmax_focal_loss"]

_NO_MISS = 1e-308  # the reciprocal of anything larger is finite
# Beyond this loss the factor's gradient is 0, and an overflow must not turn it into NaN.
_HOPELESS = 1000.0


def _read_gamma(gamma: float) -> float | None:
    """Return None for the usual 2, as a square is much cheaper than a general power."""
    if not gamma >= 0:
        raise ValueError(f"gamma must be at least 0, got {gamma}")
    return None if gamma == 2 else float(gamma)


def _focus_rule(grad: Any, miss: Any, gamma: Any, out: Any) -> Any:
    # `grad` holds the loss, which shrinks with the miss: their ratio is safe, and a power is not.
    hit = miss <= _NO_MISS
    return WHERE(hit, 0, grad / WHERE(hit, 1, miss) * (gamma * out))


_FOCUS = floating("pow", lambda miss, gamma: np.power(miss, gamma), _focus_rule)


def _focused(loss: Tensor, miss: Tensor, gamma: Any) -> Tensor:
    factor = miss.square() if gamma is None else _FOCUS(miss, gamma)
    return loss.mul(where(loss > _HOPELESS, factor.detach(), factor))


def _sigmoid_focal(x: Tensor, y: Tensor, alpha: Any, gamma: Any) -> Tensor:
    miss = y * LOGISTIC(-x) + (1 - y) * LOGISTIC(x)
    balance = None if alpha is None else alpha * y + (1 - alpha) * (1 - y)
    return weighted(balance, _focused(logistic_loss(x, y), miss, gamma))


_SIGMOID_FOCAL = PointwiseLoss(
    "sigmoid_focal_loss",
    _sigmoid_focal,
    [BAD_TARGET],
    check=lambda x, y, *_: check_binary_target(x, y),
)


def _softmax_focal(x: Tensor, label: Tensor, weight: Any, gamma: Any) -> Tensor:
    log_p = x.log_softmax(0)[label]
    loss = _focused(0 - log_p, -log_p.expm1(), gamma)
    return loss if weight is None else weighted(weight[label], loss)


_SOFTMAX_FOCAL = built_in("softmax_focal_loss", _softmax_focal)


def sigmoid_focal_loss(
    input: Tensor, target: Tensor, alpha: float = 0.25, gamma: float = 2.0, reduction: str = "mean"
) -> Tensor:
    """Return the mean of `-a (1 - p)^gamma ln p`, where p is the probability given to the target.

    `input` holds logits, and `target` 0 or 1. The factor a is `alpha` for a target of 1 and
    `1 - alpha` for 0; `alpha=-1` leaves it out (Lin et al., 2017).

    Shapes: input and a floating target (*). The result is a scalar, or with `reduction="none"` (*).

    >>> logits = torch.tensor([2.0, 0.0, -2.0])
    >>> F.sigmoid_focal_loss(logits, torch.ones(3), alpha=-1, reduction="none")
    tensor([0.0018, 0.1733, 1.6501])
    """
    how = read_reduction(reduction)
    if not (0 <= alpha <= 1 or alpha == -1):
        raise ValueError(f"alpha must be between 0 and 1, or -1 for no balancing, got {alpha}")
    return _SIGMOID_FOCAL(how, input, target, None if alpha < 0 else alpha, _read_gamma(gamma))


def softmax_focal_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    gamma: float = 2.0,
    ignore_index: int = -100,
    reduction: str = "mean",
) -> Tensor:
    """Return the mean of `-(1 - p)^gamma ln p`, where p is `softmax(input)[target]`.

    `weight` and `ignore_index` act as in `cross_entropy`, which `gamma=0` gives (Lin et al., 2017).

    Shapes: input (N, C, *) or (C,), and int64 target (N, *) or (). `weight` is (C,).
    The result is a scalar, or with `reduction="none"` (N, *).

    >>> F.softmax_focal_loss(torch.tensor([[0.0, 0.0]]), torch.tensor([0]))  # 0.5² ln 2
    tensor(0.1733)
    """
    how, axis, power = read_reduction(reduction), class_axis(input), _read_gamma(gamma)
    target = checked_labels(input._array.shape, axis, target)
    if weight is not None:
        check_class_weight(weight, input.shape[axis], input)
    return _SOFTMAX_FOCAL(how, ignore_index, input, target, weight, power)
