"""Adam and AdamW."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.optim.optimizer import Group, Params, options_of
from tinygrad_lite.optim.pointwise import (
    BoundUpdate,
    PointwiseOptimizer,
    Update,
    buffer,
    count_step,
    descent_direction,
    flushed,
)


def averaged(mean: Any, grad: Any, rate: Any) -> Any:
    """Move a running average towards the gradient."""
    mean = flushed(mean)
    return mean + rate * (grad - mean)


def averaged_square(square: Any, grad: Any, beta2: Any, square_rate: Any) -> Any:
    """Move a running average towards the gradient's square."""
    return beta2 * flushed(square) + square_rate * grad * grad


@Update
def _adam(
    param: Any,
    grad: Any,
    mean: Any,
    square: Any,
    peak: Any,
    maximize: Any,
    weight_decay: Any,
    shrink: Any,
    mean_rate: Any,
    square_rate: Any,
    beta2: Any,
    correction: Any,
    eps: Any,
    step_size: Any,
) -> tuple[Any, ...]:
    grad = descent_direction(param, grad, maximize, weight_decay)
    mean = averaged(mean, grad, mean_rate)
    square = averaged_square(square, grad, beta2, square_rate)
    if peak is not None:
        peak = np.maximum(peak, square)
    spread = np.sqrt(square if peak is None else peak) * correction + eps
    param = param if shrink is None else shrink * param
    return param - step_size * (mean / spread), mean, square, peak


def check_betas(group: Group) -> None:
    """Raise ValueError unless the two averages' decay rates are in range."""
    if len(group["betas"]) != 2 or not all(0 <= beta < 1 for beta in group["betas"]):
        raise ValueError(f"betas must be two numbers in [0, 1), got {group['betas']}")


def decay_and_shrink(group: Group) -> tuple[float | None, float | None]:
    """Return the weight decay for the gradient, and the factor for the parameter. One is None."""
    decay = group["weight_decay"]
    if decay and group["decoupled_weight_decay"]:
        return None, 1 - float(group["lr"]) * decay
    return decay or None, None


class Adam(PointwiseOptimizer):
    """Steps along the average gradient, divided by its root mean square (Kingma and Ba, 2015).

    `amsgrad` divides by the largest such root so far. `decoupled_weight_decay` shrinks the
    parameters directly, and not through the gradient.
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        super().__init__(params, options_of(locals()))

    def _check_options(self, group: Group) -> None:
        super()._check_options(group)
        check_betas(group)

    def _states(self, param: Tensor, group: Group) -> tuple[float, Sequence[Tensor | None]]:
        state = self.state[param]
        return count_step(state), (
            buffer(state, "exp_avg", param),
            buffer(state, "exp_avg_sq", param),
            buffer(state, "max_exp_avg_sq", param) if group["amsgrad"] else None,
        )

    def _bind(self, group: Group, step: float) -> BoundUpdate:
        beta1, beta2 = map(float, group["betas"])
        return _adam.bind(
            group["maximize"] or None,
            *decay_and_shrink(group),
            1 - beta1,
            1 - beta2,
            beta2,
            1 / math.sqrt(1 - beta2**step),
            group["eps"],
            float(group["lr"]) / (1 - beta1**step),
        )


class AdamW(Adam):
    """Adam whose weight decay shrinks the parameters directly (Loshchilov and Hutter, 2019)."""

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        super().__init__(params, **options_of(locals()), decoupled_weight_decay=True)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for group in self.param_groups:  # even if the state came from an Adam
            group["decoupled_weight_decay"] = True
