"""Adadelta."""

from __future__ import annotations

from typing import Any

import numpy as np

from tinygrad_lite.optim.optimizer import Group, Params, options_of
from tinygrad_lite.optim.pointwise import (
    BoundUpdate,
    PointwiseOptimizer,
    Update,
    averaged_square,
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
    grad_square = averaged_square(grad_square, grad, rho, rate)
    move = np.sqrt(flushed(move_square) + eps) / np.sqrt(grad_square + eps) * grad
    return param - lr * move, grad_square, averaged_square(move_square, move, rho, rate)


class Adadelta(PointwiseOptimizer):
    """Scales the gradient by the size of recent moves over its own recent size (Zeiler, 2012)."""

    _STATES = ("square_avg", None), ("acc_delta", None)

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

    def _bind(self, group: Group, step: float) -> BoundUpdate:
        return _adadelta.bind(
            group["maximize"] or None,
            group["weight_decay"] or None,
            group["rho"],
            1 - group["rho"],
            group["eps"],
            float(group["lr"]),
        )
