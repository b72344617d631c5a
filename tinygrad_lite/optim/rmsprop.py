"""RMSprop."""

from __future__ import annotations

from typing import Any

import numpy as np

from tinygrad_lite.optim.optimizer import Group, Params, check_at_least, options_of
from tinygrad_lite.optim.pointwise import (
    BoundUpdate,
    PointwiseOptimizer,
    Update,
    averaged,
    averaged_square,
    descent_direction,
    flushed,
)


@Update
def _rmsprop(
    param: Any,
    grad: Any,
    square: Any,
    mean: Any,
    velocity: Any,
    maximize: Any,
    weight_decay: Any,
    alpha: Any,
    rate: Any,
    eps: Any,
    momentum: Any,
    lr: Any,
) -> tuple[Any, ...]:
    grad = descent_direction(param, grad, maximize, weight_decay)
    variance = square = averaged_square(square, grad, alpha, rate)
    if mean is not None:
        mean = averaged(mean, grad, rate)
        variance = np.maximum(square - mean * mean, 0)  # rounding can take it below 0
    direction = grad / (np.sqrt(variance) + eps)
    if velocity is not None:
        direction = velocity = momentum * flushed(velocity) + direction
    return param - lr * direction, square, mean, velocity


class RMSprop(PointwiseOptimizer):
    """Divides the gradient by its recent root mean square (Tieleman and Hinton, 2012).

    With gradient g, a step is `v = alpha * v + (1 - alpha) * g**2`, and then
    `param -= lr * g / (sqrt(v) + eps)`. `centered` divides by the recent standard deviation
    instead, and `momentum` accumulates the quotients as `SGD` does gradients.

    >>> w = torch.tensor([1.0, 1.0], requires_grad=True)
    >>> optimizer = torch.optim.RMSprop([w], lr=0.01)
    >>> (w @ torch.tensor([100.0, -0.01])).backward()
    >>> optimizer.step()
    >>> w
    tensor([0.9000, 1.1000], requires_grad=True)
    """

    _STATES = ("square_avg", None), ("grad_avg", "centered"), ("momentum_buffer", "momentum")

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(params, options_of(locals()))

    def _check_options(self, group: Group) -> None:
        super()._check_options(group)
        check_at_least(0, group, "alpha")

    def _bind(self, group: Group, step: float) -> BoundUpdate:
        return _rmsprop.bind(
            group["maximize"] or None,
            group["weight_decay"] or None,
            group["alpha"],
            1 - group["alpha"],
            group["eps"],
            group["momentum"],
            float(group["lr"]),
        )
