"""Adadelta."""

from __future__ import annotations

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


@Update
def _adadelta(
    param: Any,
    grad: Any,
    grad_square: Any,
    move_square: Any,
    maximize: Any,
    weight_decay: Any,
    rho: Any,
    rate: Any,
    eps: Any,
    lr: Any,
) -> tuple[Any, ...]:
    grad = descent_direction(param, grad, maximize, weight_decay)
    grad_square = rho * flushed(grad_square) + rate * grad * grad
    move_square = flushed(move_square)
    move = np.sqrt(move_square + eps) / np.sqrt(grad_square + eps) * grad
    return param - lr * move, grad_square, rho * move_square + rate * move * move


class Adadelta(PointwiseOptimizer):
    """Scales the gradient by the size of recent moves over its own recent size (Zeiler, 2012)."""

    def __init__(
        self,
        params: Params,
        lr: float = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        capturable: bool = False,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(params, options_of(locals()))

    def _check_options(self, group: Group) -> None:
        super()._check_options(group)
        if not 0 <= group["rho"] <= 1:
            raise ValueError(f"rho must be in [0, 1], got {group['rho']}")

    def _states(self, param: Tensor, group: Group) -> tuple[float, Sequence[Tensor | None]]:
        state = self.state[param]
        return count_step(state), (
            buffer(state, "square_avg", param),
            buffer(state, "acc_delta", param),
        )

    def _bind(self, group: Group, step: float) -> BoundUpdate:
        return _adadelta.bind(
            group["maximize"] or None,
            group["weight_decay"] or None,
            group["rho"],
            1 - group["rho"],
            group["eps"],
            float(group["lr"]),
        )
