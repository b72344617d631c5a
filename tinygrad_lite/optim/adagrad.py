"""Adagrad."""

from __future__ import annotations

from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.ops.creation import full_like, zeros
from tinygrad_lite.optim.optimizer import Group, Params, check_at_least, options_of
from tinygrad_lite.optim.pointwise import (
    BoundUpdate,
    PointwiseOptimizer,
    Update,
    descent_direction,
    step_dtype,
)


@Update
def _adagrad(
    param: Any, grad: Any, total: Any, maximize: Any, weight_decay: Any, eps: Any, lr: Any
) -> tuple[Any, Any]:
    grad = descent_direction(param, grad, maximize, weight_decay)
    total = total + grad * grad
    return param - lr * (grad / (np.sqrt(total) + eps)), total


class Adagrad(PointwiseOptimizer):
    """Divides the gradient by the root of all its squares so far (Duchi et al., 2011).

    After `n` steps the learning rate is `lr / (1 + n * lr_decay)`.
    """

    _STATES = (("sum", None),)

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        super().__init__(params, options_of(locals()))
        # PyTorch's state dicts have these entries before the first step.
        for group in self.param_groups:
            for param in group["params"]:
                total = self._initial_state("sum", param, group)
                self.state[param].update(step=zeros((), dtype=step_dtype()), sum=total)

    def _check_options(self, group: Group) -> None:
        super()._check_options(group)
        check_at_least(0, group, "lr_decay", "initial_accumulator_value")

    def _initial_state(self, name: str, param: Tensor, group: Group) -> Tensor:
        return full_like(param, group["initial_accumulator_value"])

    def _bind(self, group: Group, step: float) -> BoundUpdate:
        return _adagrad.bind(
            group["maximize"] or None,
            group["weight_decay"] or None,
            group["eps"],
            float(group["lr"]) / (1 + (step - 1) * group["lr_decay"]),
        )
