"""Resilient backpropagation."""

from __future__ import annotations

from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.ops.creation import full_like
from tinygrad_lite.optim.optimizer import Group, Params, options_of
from tinygrad_lite.optim.pointwise import BoundUpdate, PointwiseOptimizer, Update, descent_direction


@Update
def _rprop(
    param: Any,
    grad: Any,
    previous: Any,
    size: Any,
    maximize: Any,
    down: Any,
    up: Any,
    least: Any,
    most: Any,
) -> tuple[Any, ...]:
    grad = descent_direction(param, grad, maximize, None)
    agreement = grad * previous
    size = np.where(agreement > 0, size * up, np.where(agreement < 0, size * down, size))
    size = np.minimum(np.maximum(size, least), most)
    grad = np.where(agreement < 0, 0, grad)
    return param - np.sign(grad) * size, grad, size


class Rprop(PointwiseOptimizer):
    """Follows the gradient's sign, by steps that grow while it holds (Riedmiller and Braun, 1993).

    Each element's step starts at `lr`, is multiplied by one of `etas`, and stays in `step_sizes`.
    """

    _STATES = ("prev", None), ("step_size", None)

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        etas: tuple[float, float] = (0.5, 1.2),
        step_sizes: tuple[float, float] = (1e-6, 50),
        *,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(params, options_of(locals()))

    def _check_options(self, group: Group) -> None:
        super()._check_options(group)
        if not 0 < group["etas"][0] < 1 < group["etas"][1]:
            raise ValueError(
                f"etas must be one number in (0, 1) and one above, got {group['etas']}"
            )

    def _initial_state(self, name: str, param: Tensor, group: Group) -> Tensor:
        return full_like(param, float(group["lr"]) if name == "step_size" else 0)

    def _bind(self, group: Group, step: float) -> BoundUpdate:
        return _rprop.bind(group["maximize"] or None, *group["etas"], *group["step_sizes"])
