"""Optimizers that update each element by itself, in one pass over memory."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy import ndarray

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import writes
from tinygrad_lite.core.modes import enable_grad, mode, quiet
from tinygrad_lite.core.observers import Recorder
from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.elementwise.formula import Loop
from tinygrad_lite.ops.creation import full, zeros, zeros_like
from tinygrad_lite.optim.optimizer import Group, Optimizer, check_at_least

BoundUpdate = tuple["Update", tuple[Any, ...]]


class Update:
    """A NumPy formula `(param, grad, *states, *numbers)` that returns the new param and states.

    A state or number that is None stands for an option that is off, and stays None.
    """

    def __init__(self, formula: Callable[..., Sequence[Any]]) -> None:
        self._formula = lambda *operands: [x for x in formula(*operands) if x is not None]
        self._loop = Loop(self._formula)

    def bind(self, *numbers: Any) -> BoundUpdate:
        """Pair the formula with the numbers of one step."""
        return self, numbers

    def overwrite(self, arrays: list[Any], numbers: Any, number_types: tuple[type, ...]) -> None:
        """Update a parameter and its states, given `[param, grad, *states]`."""
        written = [arrays[0]]
        for state in arrays[2:]:
            if state is not None:
                written.append(state)
        if not settings.enabled:
            results = [np.array(x) for x in quiet().run(self._formula, *arrays, *numbers)]
            for array, result in zip(written, results, strict=True):
                array[...] = result
        elif ndarray in number_types or not self._loop.if_aligned(
            arrays, written, numbers, number_types
        ):
            self._loop((*arrays, *numbers), written)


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
                    if not param._array.flags.writeable:
                        writes.check_writable(param, recorded=False)
                    work.append((param, group))
        if isinstance(mode.listener, Recorder):
            mode.listener.update(self, work)
            return loss
        bound_group = bound_step = None
        for param, group in work:
            step, states = self._states(param, group)
            if group is not bound_group or step != bound_step:
                (update, numbers), bound_group, bound_step = self._bind(group, step), group, step
                number_types = (*map(type, numbers),)
            arrays: list[Any] = [param._array, param._grad._array]
            for state in states:
                arrays.append(None if state is None else state._array)
            update.overwrite(arrays, numbers, number_types)
            param._version_counter[0] += 1
        return loss

    def _states(self, param: Tensor, group: Group) -> tuple[float, Sequence[Tensor | None]]:
        """Return which step this is for the parameter, and its states, made at the first."""
        raise NotImplementedError

    def _bind(self, group: Group, step: float) -> BoundUpdate:
        raise NotImplementedError
