"""Adam and AdamW."""

from __future__ import annotations

import math
from typing import Any, ClassVar

import numpy as np

from tinygrad_lite.optim.optimizer import Group, Params, options_of
from tinygrad_lite.optim.pointwise import (
    BoundUpdate,
    PointwiseOptimizer,
    States,
    Update,
    averaged,
    averaged_square,
    descent_direction,
)


def moments(
    param: Any,
    grad: Any,
    mean: Any,
    square: Any,
    maximize: Any,
    weight_decay: Any,
    shrink: Any,
    mean_rate: Any,
    beta2: Any,
    square_rate: Any,
) -> tuple[Any, Any, Any, Any]:
    """Return the parameter and the gradient after weight decay, and the two new averages."""
    grad = descent_direction(param, grad, maximize, weight_decay)
    mean, square = (
        averaged(mean, grad, mean_rate),
        averaged_square(square, grad, beta2, square_rate),
    )
    return param if shrink is None else shrink * param, grad, mean, square


def moment_options(group: Group) -> tuple[Any, ...]:
    """Return the numbers that `moments` takes after its four arrays."""
    beta1, beta2 = map(float, group["betas"])
    decay, shrink = group["weight_decay"], None
    if decay and group["decoupled_weight_decay"]:
        decay, shrink = 0, 1 - float(group["lr"]) * decay
    return group["maximize"] or None, decay or None, shrink, 1 - beta1, beta2, 1 - beta2


class MomentOptimizer(PointwiseOptimizer):
    """Adam and its variants, whose two running averages decay at the rates `betas`."""

    _STATES: ClassVar[States] = ("exp_avg", None), ("exp_avg_sq", None)

    def _check_options(self, group: Group) -> None:
        super()._check_options(group)
        if len(group["betas"]) != 2 or not all(0 <= beta < 1 for beta in group["betas"]):
            raise ValueError(f"betas must be two numbers in [0, 1), got {group['betas']}")


@Update
def _adam(param: Any, grad: Any, mean: Any, square: Any, peak: Any, *numbers: Any) -> Any:
    correction, eps, step_size, *options = numbers
    param, _, mean, square = moments(param, grad, mean, square, *options)
    if peak is not None:
        peak = np.maximum(peak, square)
    denominator = np.sqrt(square if peak is None else peak) * correction + eps
    return param - step_size * (mean / denominator), mean, square, peak


class Adam(MomentOptimizer):
    """Steps along the average gradient, divided by its root mean square (Kingma and Ba, 2015).

    Step t, with gradient g (to which `weight_decay * param` is added), is::

        m = beta1 * m + (1 - beta1) * g
        v = beta2 * v + (1 - beta2) * g**2
        param -= lr * m / (1 - beta1**t) / (sqrt(v / (1 - beta2**t)) + eps)

    `amsgrad` takes the largest v so far. `decoupled_weight_decay` makes this `AdamW`.

    The first step moves each element by `lr`, whatever the size of its gradient:

    >>> w = torch.tensor([1.0, 1.0], requires_grad=True)
    >>> optimizer = torch.optim.Adam([w], lr=0.1)
    >>> (w @ torch.tensor([100.0, -0.01])).backward()
    >>> optimizer.step()
    >>> w
    tensor([0.9000, 1.1000], requires_grad=True)
    """

    _STATES = (*MomentOptimizer._STATES, ("max_exp_avg_sq", "amsgrad"))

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

    def _bind(self, group: Group, step: float) -> BoundUpdate:
        beta1, beta2 = group["betas"]
        correction = 1 / math.sqrt(1 - float(beta2) ** step)
        step_size = float(group["lr"]) / (1 - float(beta1) ** step)
        return _adam.bind(correction, group["eps"], step_size, *moment_options(group))


class AdamW(Adam):
    """Adam whose weight decay shrinks the parameters directly (Loshchilov and Hutter, 2019).

    A step is `param *= 1 - lr * weight_decay`, and then that of `Adam` without weight decay.

    >>> w = torch.tensor([10.0], requires_grad=True)
    >>> optimizer = torch.optim.AdamW([w], lr=0.1, weight_decay=0.5)
    >>> w.sum().backward()
    >>> optimizer.step()  # shrinks by 5%, then moves by lr
    >>> w
    tensor([9.4000], requires_grad=True)
    """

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
