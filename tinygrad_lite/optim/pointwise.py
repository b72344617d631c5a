"""Optimizers that update each element by itself, in one pass over memory."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import writes
from tinygrad_lite.core.modes import enable_grad
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.kernels.elementwise.formula import Loop, can_loop
from tinygrad_lite.kernels.runtime.planner import Planner
from tinygrad_lite.kernels.runtime.routine import Routine
from tinygrad_lite.ops.creation import full, zeros, zeros_like
from tinygrad_lite.optim.optimizer import Group, Optimizer, check_at_least

BoundUpdate = tuple["Update", tuple[Any, ...]]


class Update:
    """A NumPy formula `(param, grad, *states, *numbers)` that returns the new param and states.

    A state or number that is None stands for an option that is off, and stays None.
    """

    def __init__(self, formula: Callable[..., Sequence[Any]]) -> None:
        self._formula: Callable[..., Any] = lambda *operands: [
            x for x in formula(*operands) if x is not None
        ]
        self._loop = Loop(self._formula)
        self.op = functools.cache(self._make_op)

    def bind(self, *numbers: Any) -> BoundUpdate:
        """Pair the formula with the numbers of one step."""
        return self, numbers

    def _make_op(self, states: int) -> Op:
        """Make the op that overwrites a parameter and this many states."""

        def written(operands: Sequence[Any]) -> list[Any]:
            return [x for x in (operands[0], *operands[2 : 2 + states]) if x is not None]

        def plain(*operands: Any) -> Any:
            results = [np.array(x) for x in self._formula(*operands)]
            for array, result in zip(written(operands), results, strict=True):
                array[...] = result
            return operands[0]

        def plan(planner: Planner, *operands: Any) -> Any:
            looped = can_loop(operands)
            return self._loop.plan(planner, operands, written(operands))[0] if looped else None

        return Op("update", Routine(plain, plan=plan, numbers=True), writes=[0])


def descent_direction(param: Any, grad: Any, maximize: Any, weight_decay: Any) -> Any:
    """Return the gradient, reversed to maximize, with L2 weight decay added."""
    grad = grad if maximize is None else -grad
    return grad if weight_decay is None else grad + weight_decay * param


def flushed(average: Any) -> Any:
    """Replace subnormal numbers by 0. Idle averages decay into them, and they are slow."""
    return np.where(abs(average) < np.finfo(average.dtype).tiny, 0, average)


def count_step(state: dict[str, Any]) -> float:
    """Add one to the step count, which PyTorch's state dicts hold as a tensor, and return it."""
    if "step" not in state:
        state["step"] = zeros(())
    array = state["step"]._array
    count: float = array.item() + 1
    array.fill(count)
    return count


def buffer(state: dict[str, Any], name: str, param: Tensor) -> Tensor:
    """Return a state tensor, which starts as zeros."""
    found: Tensor | None = state.get(name)
    if found is None:
        found = state[name] = zeros_like(param)
    return found


class PointwiseOptimizer(Optimizer):
    """Subclasses say what `_states` a parameter has, and `_bind` their `Update` to a group.

    `foreach` and `fused` are speed hints: every update is fused.
    """

    def _check_options(self, group: Group) -> None:
        check_at_least(0, group, "lr", "eps", "weight_decay", "momentum")

    def _check_supported(self, group: Group) -> None:
        for name in ("capturable", "differentiable"):
            if group.get(name):
                raise NotImplementedError(f"{name}=True is not supported")

    def _adopt(self, name: str, value: Any, param: Tensor) -> Any:
        if name == "step":  # older checkpoints hold a plain number
            return value if isinstance(value, Tensor) else full((), float(value))
        if not isinstance(value, Tensor):
            return value
        if value.shape != param.shape:
            raise ValueError(
                f"the loaded {name} has shape {value.shape}, and its parameter has {param.shape}"
            )
        return value.to(param.dtype)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update each parameter that has a gradient. `closure` runs first, and returns the loss."""
        loss = None
        if closure is not None:
            with enable_grad():
                loss = closure()
        work = []
        for group in self.param_groups:
            for param in group["params"]:
                if param._grad is not None:
                    writes.check_writable(param, False)
                    work.append((param, group))
        apply(STEP, self, work)
        return loss

    def _update(self, work: Sequence[tuple[Tensor, Group]]) -> None:
        bound_group = bound_step = None
        for param, group in work:
            step, states = self._states(param, group)
            if group is not bound_group or step != bound_step:
                (update, numbers), bound_group, bound_step = self._bind(group, step), group, step
                op = update.op(len(states))
            apply(op, param, param._grad, *states, *numbers)

    def _states(self, param: Tensor, group: Group) -> tuple[float, Sequence[Tensor | None]]:
        """Return which step this is for the parameter, and its states, made at the first."""
        raise NotImplementedError

    def _bind(self, group: Group, step: float) -> BoundUpdate:
        raise NotImplementedError


# A whole step is one op, so that `compile` can work out its numbers afresh in each replay.
STEP = Op("optimizer_step", PointwiseOptimizer._update, needs_tensor=False)
