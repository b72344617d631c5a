"""Optimizers that update each element by itself, in one pass over memory."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import writes
from tinygrad_lite.core.dtypes import float32, get_default_dtype, is_half
from tinygrad_lite.core.modes import enable_grad, mode
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.kernels.elementwise.formula import Loop, can_loop
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime.planner import Planner
from tinygrad_lite.kernels.runtime.routine import Routine
from tinygrad_lite.ops.creation import full, zeros, zeros_like
from tinygrad_lite.optim.optimizer import Group, Optimizer, check_at_least

_WIDE = float32.numpy

BoundUpdate = tuple["Update", tuple[Any, ...]]
# The name of each tensor that a parameter has, and the option that asks for it, if any.
States = tuple[tuple[str, str | None], ...]


class _Pass:
    def __init__(self, formula: Callable[..., Any]) -> None:
        self.formula, self.loop = formula, Loop(formula)


class Update:
    """A NumPy formula `(param, grad, *states, *numbers)` that returns the new param and states.

    A state or number that is None stands for an option that is off, and stays None.
    With `advance`, the last state is a single number, which the formula reads and does not return.
    It becomes `advance(state, numbers[0])` first.
    """

    def __init__(
        self, formula: Callable[..., Sequence[Any]], advance: Callable[..., Any] | None = None
    ) -> None:
        self._main = _Pass(lambda *operands: [x for x in formula(*operands) if x is not None])
        self._advance = advance and _Pass(lambda state, number: [advance(state, number)])
        self.op = functools.lru_cache(maxsize=64)(self._make_op)

    def bind(self, *numbers: Any) -> BoundUpdate:
        """Pair the formula with the numbers of one step."""
        return self, numbers

    def _make_op(self, params: int, states: int) -> Op:
        """Make the op that takes each parameter with its gradient and states, then the numbers."""
        width = 2 + states

        def each(operands: Sequence[Any]) -> Iterator[tuple[Any, ...]]:
            for start in range(0, params * width, width):
                yield (*operands[start : start + width], *operands[params * width :])

        def passes(own: Sequence[Any]) -> Iterator[tuple[_Pass, Any, list[Any]]]:
            written = [x for x in (own[0], *own[2:width]) if x is not None]
            if self._advance:
                yield self._advance, own[width - 1 : width + 1], [written.pop()]
            yield self._main, own, written

        def plain(*operands: Any) -> Any:
            for own in each(operands):
                if is_half(own[0].dtype):
                    wide = [x if x is None else copies.recast(x, _WIDE) for x in own[:width]]
                    self.op(1, states).forward(*wide, *own[width:])
                    for at in (0, *range(2, width)):
                        if own[at] is not None:
                            copies.write(own[at], wide[at])
                    continue
                for part, arguments, written in passes(own):
                    results = [np.array(x) for x in part.formula(*arguments)]
                    for array, result in zip(written, results, strict=True):
                        copies.write(array, result)
            return ()

        def plan(planner: Planner, *operands: Any) -> Any:
            for own in each(operands):
                for part, arguments, written in passes(own):
                    if written[0].size:
                        if not can_loop(arguments):
                            return None
                        part.loop.plan(planner, arguments, written)
            return ()

        routine = Routine(plain, plan=plan, numbers=True)
        return Op("update", routine, writes=range(0, params * width, width))


def descent_direction(param: Any, grad: Any, maximize: Any, weight_decay: Any) -> Any:
    """Return the gradient, reversed to maximize, with L2 weight decay added."""
    grad = grad if maximize is None else -grad
    return grad if weight_decay is None else grad + weight_decay * param


def flushed(average: Any) -> Any:
    """Replace subnormal numbers by 0. Idle averages decay into them, and they are slow."""
    return np.where(abs(average) < np.finfo(average.dtype).tiny, 0, average)


def averaged(mean: Any, grad: Any, rate: Any) -> Any:
    """Move a running average towards the gradient."""
    mean = flushed(mean)
    return mean + rate * (grad - mean)


def averaged_square(square: Any, grad: Any, decay: Any, rate: Any) -> Any:
    """Move a running average towards the gradient's square. `rate` is `1 - decay`."""
    return decay * flushed(square) + rate * grad * grad


def step_dtype() -> Any:
    """Return the dtype of a step count. bfloat16 could not count past 256."""
    return float32 if get_default_dtype().itemsize < 4 else None


class PointwiseOptimizer(Optimizer):
    """Subclasses list their `_STATES`, and `_bind` their `Update` to a group.

    `foreach` and `fused` are speed hints: every update is fused.
    """

    _STATES: ClassVar[States] = ()

    def _check_options(self, group: Group) -> None:
        check_at_least(0, group, "lr", "eps", "weight_decay", "momentum", "momentum_decay")

    def _check_supported(self, group: Group) -> None:
        for name in ("capturable", "differentiable"):
            if group.get(name):
                raise NotImplementedError(f"{name}=True is not supported")

    def _adopt(self, name: str, value: Any, param: Tensor) -> Any:
        if name == "step":  # older checkpoints hold a plain number
            return (
                value if isinstance(value, Tensor) else full((), float(value), dtype=step_dtype())
            )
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
                    if not writes.is_writable(param):
                        writes.check_writable(param, False)
                    work.append((param, group))
        if mode.observers:
            apply(STEP, self, work)
        else:
            self._update(work)
        return loss

    def _update(self, work: Sequence[tuple[Tensor, Group]]) -> None:
        """Update runs of parameters that share a group and a step count, each in one call."""
        run: dict[Tensor, Sequence[Any]] = {}
        shared: Any = None
        for param, group in work:
            if param in run:  # a duplicate must meet the states that its first visit leaves
                self._update_alike(run, *shared)
            step, states = self._states(param, group)
            if run and (group is not shared[0] or step != shared[1]):
                self._update_alike(run, *shared)
            run[param], shared = states, (group, step)
        if run:
            self._update_alike(run, *shared)

    def _update_alike(self, run: dict[Tensor, Sequence[Any]], group: Group, step: float) -> None:
        update, numbers = self._bind(group, step)
        operands: list[Any] = []
        for param, states in run.items():
            operands += param, param._grad, *states
        apply(update.op(len(run), len(states)), *operands, *numbers)
        run.clear()

    def _states(self, param: Tensor, group: Group) -> tuple[float, Sequence[Tensor | None]]:
        """Count a step for the parameter. Return its number and the parameter's states."""
        state = self.state[param]
        if (counter := state.get("step")) is None:  # a tensor, as in PyTorch's state dicts
            counter = state["step"] = zeros((), dtype=step_dtype())
        counter._array[()] = step = counter._array.item() + 1
        states: list[Tensor | None] = []
        for name, option in self._STATES:
            if option and not group[option]:
                states.append(None)
                continue
            if (found := state.get(name)) is None:
                found = state[name] = self._initial_state(name, param, group)
            states.append(found)
        return step, states

    def _initial_state(self, name: str, param: Tensor, group: Group) -> Tensor:
        return zeros_like(param)

    def _bind(self, group: Group, step: float) -> BoundUpdate:
        raise NotImplementedError


# A whole step is one op, so that `compile` can work out its numbers afresh in each replay.
STEP = Op("optimizer_step", PointwiseOptimizer._update, needs_tensor=False)
