"""Losses that compare distributions, or score a target under one.

Their terms are large and nearly cancel, so their loops work in float64 whatever the dtype.
"""

from __future__ import annotations

import math
import warnings
from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.dtypes import FLOATING
from tinygrad_lite.core.state import array_of
from tinygrad_lite.nn.functional.losses.pointwise import (
    NEGATIVE_TARGET,
    Forbidden,
    PointwiseLoss,
    common_float,
)
from tinygrad_lite.nn.functional.losses.reduction import read_reduction
from tinygrad_lite.ops.arithmetic import WEIGH, weighted
from tinygrad_lite.ops.creation import full as full_tensor
from tinygrad_lite.ops.pointwise import unchanged
from tinygrad_lite.ops.selection import ISINF, WHERE, where
from tinygrad_lite.ops.transcendental import EXP, LOG, floating

__all__ = ["gaussian_nll_loss", "kl_div", "poisson_nll_loss"]

_HALF_LOG_TAU = math.log(math.tau) / 2

# A probability of 0 has mostly underflowed, and an infinite gradient would become NaN in the model
# that gave it. So its logarithm counts as -100, as in the binary loss.
X_LOG_X = floating(
    "xlogy",
    lambda x: x * np.log(np.where(x == 0, 1, x)),
    lambda grad, x: WEIGH(grad, WHERE(x == 0, -100, LOG(WHERE(x == 0, 1, x))) + 1),
)
# Raises a value to a floor, and lets the gradient through as if it had not.
RAISED = floating("clamp_min", np.maximum, unchanged)


def _pull(mean: Any, y: Any, variance: Any) -> Any:
    """Return `(mean - y) / variance`, even if the difference overflows."""
    error = mean - y
    far = ISINF(error)
    return WHERE(far, 0.5 * mean - 0.5 * y, error) / WHERE(far, 0.5 * variance, variance)


# The variance's gradient is a square, where the chain rule would go through error / variance².
_MISFIT = floating(
    "misfit",
    lambda mean, y, var: (0.5 * mean - 0.5 * y) * _pull(mean, y, var),
    lambda grad, mean, y, var: grad * _pull(mean, y, var),
    lambda grad, mean, y, var: -grad * _pull(mean, y, var),
    lambda grad, mean, y, var: grad * (-0.5 * _pull(mean, y, var) * _pull(mean, y, var)),
)
# exp(x) y, in which the exponential alone may underflow.
_TIMES_EXP = floating(
    "times_exp",
    lambda x, y: EXP(0.5 * x) * WEIGH(EXP(0.5 * x), y),
    lambda grad, out: WEIGH(grad, out),
    lambda grad, x: grad * EXP(x),
)


def _divergence(log_q: Tensor, p: Tensor) -> Tensor:
    divergence: Tensor = X_LOG_X(p) - p * where((p == 0) & log_q.isinf(), 0, log_q)
    return divergence


def _divergence_from_log(log_q: Tensor, log_p: Tensor) -> Tensor:
    impossible = (log_p == -math.inf) & ~log_q.isnan()
    gap = where(impossible, 0, log_p - log_q)
    # A probability that merely underflows to 0 does not silence an infinite gap.
    loss: Tensor = _TIMES_EXP(log_p, gap) + where(gap == math.inf, gap.detach(), 0)
    return loss


def _check_kl(input: Tensor, target: Tensor) -> None:
    x, y = array_of(input), array_of(target, "target")
    if x.dtype.kind not in FLOATING or y.dtype.kind not in FLOATING:
        raise RuntimeError(f"kl_div needs floating point tensors, got {x.dtype} and {y.dtype}")


_LOG_HINT = f"{NEGATIVE_TARGET.message}; for log-probabilities, pass log_target=True"
_NEGATIVE = NEGATIVE_TARGET._replace(message=_LOG_HINT)
_KL = PointwiseLoss("kl_div", _divergence, [_NEGATIVE], wide=True, check=_check_kl)
_KL_FROM_LOG = PointwiseLoss("kl_div", _divergence_from_log, wide=True, check=_check_kl)


def kl_div(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    log_target: bool = False,
) -> Tensor:
    """Return the mean of `p (ln p - input)`, for log-probabilities `input` and a target p.

    `reduction="batchmean"` divides the sum by the batch size, which gives the divergence itself.
    With `log_target`, the target holds ln p. Where p is 0 the term is 0, even if `input` is -inf,
    and its gradients are finite. A negative p raises RuntimeError.

    Shapes: input and target (N, *). The result is a scalar, or with `reduction="none"` (N, *).

    >>> log_q, p = torch.tensor([[0.5, 0.5]]).log(), torch.tensor([[0.9, 0.1]])
    >>> F.kl_div(log_q, p, reduction="batchmean")
    tensor(0.3681)
    """
    loss = _KL_FROM_LOG if log_target else _KL
    if reduction == "batchmean":
        batch = math.prod(array_of(input).shape[:1])
        if size_average is None and reduce is None:
            return loss("mean", input, target, count=batch)
        return loss(read_reduction(reduction, size_average, reduce), input, target).div(batch)
    how = read_reduction(reduction, size_average, reduce)
    if how == "mean":
        advice = "use reduction='batchmean' for the KL divergence"
        warnings.warn(f"reduction='mean' divides by the classes too; {advice}", stacklevel=2)
    return loss(how, input, target)


def _poisson(x: Tensor, count: Tensor, eps: Any, constant: Any) -> Tensor:
    rate, log_rate = (x.exp(), x) if eps is None else (x, (x + eps).log())
    # An infinite rate outgrows its logarithm.
    loss = rate - weighted(count, where(log_rate == math.inf, 0, log_rate))
    if constant is None:
        return loss
    n = where(count > 1, count, 1)
    return loss + where(count > 1, (n + 0.5) * n.log() - n + constant, 0)


_POISSON = PointwiseLoss("poisson_nll_loss", _poisson, wide=True)


def poisson_nll_loss(
    input: Tensor,
    target: Tensor,
    log_input: bool = True,
    full: bool = False,
    size_average: bool | None = None,
    eps: float = 1e-8,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Return the mean of `rate - target ln(rate)`, for targets that are counts.

    `input` is ln(rate), or with `log_input=False` the rate, to which the logarithm adds `eps`.
    `full` adds Stirling's approximation of ln(target!) where the target is above 1.

    Shapes: input and target (*). The result is a scalar, or with `reduction="none"` (*).

    >>> rates = torch.tensor([1.0, 2.0, 4.0])  # the loss is least at the count itself
    >>> F.poisson_nll_loss(rates.log(), torch.full((3,), 2.0), reduction="none")
    tensor([1.0000, 0.6137, 1.2274])
    """
    how = read_reduction(reduction, size_average, reduce)
    return _POISSON(how, input, target, None if log_input else eps, _HALF_LOG_TAU if full else None)


def _gaussian(mean: Tensor, y: Tensor, var: Tensor, eps: Any, constant: Any) -> Tensor:
    variance = RAISED(var, eps)
    loss: Tensor = 0.5 * variance.log() + _MISFIT(mean, y, variance) + constant
    return loss


_GAUSSIAN = PointwiseLoss(
    "gaussian_nll_loss",
    _gaussian,
    [Forbidden(2, lambda var: var < 0, "var must not be negative, got {}", ValueError)],
    wide=True,
)


def gaussian_nll_loss(
    input: Tensor,
    target: Tensor,
    var: Tensor | float,
    full: bool = False,
    eps: float = 1e-6,
    reduction: str = "mean",
) -> Tensor:
    """Return the mean of `(ln(var) + (input - target)² / var) / 2` (Nix and Weigend, 1994).

    `var` counts as at least `eps`. `full` adds the constant ln(2π) / 2.

    Shapes: input and target (*). `var` is a number, or has that shape, that shape without its last
    dimension, or that shape with 1 for some sizes.
    The result is a scalar, or with `reduction="none"` (*).

    >>> var = torch.tensor([1.0, 4.0, 16.0])  # the loss is least at the squared error
    >>> F.gaussian_nll_loss(torch.zeros(3), torch.full((3,), 2.0), var, reduction="none")
    tensor([2.0000, 1.1931, 1.5113])
    """
    how, shape = read_reduction(reduction), array_of(input).shape
    if not isinstance(var, Tensor):
        var = full_tensor((), var, dtype=input.dtype if input.is_floating_point() else None)
    elif var.shape != shape:
        if var.shape == shape[:-1]:
            var = var.unsqueeze(-1)
        elif var.ndim != len(shape) or any(
            n not in (1, size) for n, size in zip(var.shape, shape, strict=True)
        ):
            raise ValueError(
                f"var of shape {var._array.shape} does not fit input of shape {shape}; give it "
                "that shape, without the last dimension, or with 1 where the variance is shared"
            )
    input, target, var = common_float("gaussian_nll_loss", input=input, target=target, var=var)
    return _GAUSSIAN(how, input, target, var, eps, _HALF_LOG_TAU if full else 0.0)
