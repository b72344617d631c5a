"""Stochastic gradient descent."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.ops.creation import zeros_like
from tinygrad_lite.optim.optimizer import Group, Params, options_of
from tinygrad_lite.optim.pointwise import (
    BoundUpdate,
    PointwiseOptimizer,
    Update,
    descent_direction,
    flushed,
)


@Update
def _sgd(
    param: Any,
    grad: Any,
    velocity: Any,
    maximize: Any,
    weight_decay: Any,
    momentum: Any,
    intake: Any,
    nesterov: Any,
    lr: Any,
) -> tuple[Any, Any]:
    direction = descent_direction(param, grad, maximize, weight_decay)
    if velocity is not None:
        velocity = momentum * flushed(velocity) + intake * direction
        direction = velocity if nesterov is None else direction + momentum * velocity
    return param - lr * direction, velocity


class SGD(PointwiseOptimizer):
    """Gradient descent, with classical or Nesterov momentum (Sutskever et al., 2013).

    A step is `param -= lr * g`, where g is the gradient plus `weight_decay * param`. With
    `momentum`, a velocity takes g's place. It starts as g, and is then
    `v = momentum * v + (1 - dampening) * g`. `nesterov` looks ahead, to `g + momentum * v`.

    >>> w = torch.tensor([1.0, -2.0], requires_grad=True)
    >>> optimizer = torch.optim.SGD([w], lr=0.1)
    >>> for _ in range(2):
    ...     optimizer.zero_grad()
    ...     w.square().sum().backward()
    ...     optimizer.step()
    >>> w
    tensor([ 0.6400, -1.2800], requires_grad=True)
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        super().__init__(params, options_of(locals()))
        # How many more times a step will come to each parameter whose momentum it starts.
        self._first_visits: Counter[Tensor] = Counter()

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._first_visits = Counter()  # a step may have been interrupted

    def _check_options(self, group: Group) -> None:
        super()._check_options(group)
        if group["nesterov"] and (group["momentum"] <= 0 or group["dampening"] != 0):
            raise ValueError(
                "Nesterov momentum requires a momentum and zero dampening, "
                f"got momentum={group['momentum']} and dampening={group['dampening']}"
            )

    def _states(self, param: Tensor, group: Group) -> tuple[float, Sequence[Tensor | None]]:
        # Steps are not counted. All that matters is whether this is the first.
        if not group["momentum"]:
            return 1, (None,)
        state = self.state[param]
        first = state.get("momentum_buffer") is None
        if first:
            if param not in self._first_visits:
                self._first_visits.update(filter(self._is_starting, group["params"]))
            state["momentum_buffer"] = zeros_like(param)
        if param in self._first_visits:  # momentum starts anew at each listing of a duplicate
            first = True
            state["momentum_buffer"]._array.fill(0)
            self._first_visits[param] -= 1
            if not self._first_visits[param]:
                del self._first_visits[param]
        return 1 if first else 2, (state["momentum_buffer"],)

    def _is_starting(self, param: Tensor) -> bool:
        return param._grad is not None and self.state[param].get("momentum_buffer") is None

    def _bind(self, group: Group, step: float) -> BoundUpdate:
        return _sgd.bind(
            group["maximize"] or None,
            group["weight_decay"] or None,
            group["momentum"],
            1.0 if step == 1 else 1.0 - group["dampening"],
            group["nesterov"] or None,
            float(group["lr"]),
        )
