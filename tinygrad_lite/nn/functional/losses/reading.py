"""Reading a user's formula: running it on stand-ins, and noting the operations that they meet.

A formula runs on every call, so whatever it reads is current (see `rereading` for an exception).
That is cheap, because the steps that it took before are kept in a tree, and following a known
branch computes nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.modes import mode
from tinygrad_lite.core.observers import Observer, observed_by
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.state import TensorState, layout_of, wrap
from tinygrad_lite.kernels.elementwise.symbols import NotPointwiseError, Symbol
from tinygrad_lite.kernels.runtime.routine import is_half

_NUMBERS = (int, float, np.number)


class Operand(NamedTuple):
    """A step's result, counting the input and the target first, or else something `given`."""

    number: int
    differentiated: bool
    given: bool = False  # from outside, such as a constant or a captured tensor


Step = tuple[Op, tuple[Any, ...]]


class Branch:
    """The steps so far, what stands for the last one's result, and where they have led."""

    def __init__(self, steps: tuple[Step, ...], symbol: Any, differentiable: bool = True) -> None:
        self.steps, self.symbol, self.differentiable = steps, symbol, differentiable
        self.next: dict[Any, Any] = {}


def stand_in(dtype: np.dtype[Any], shape: tuple[int, ...]) -> Symbol:
    """Return a symbol for values of which nothing else is known."""
    # A loss computes half precision in float32.
    return Symbol("input", [], np.dtype(np.float32) if is_half(dtype) else dtype, shape)


def _is_half(value: Any) -> bool:
    return isinstance(value, Tensor) and is_half(value._array.dtype)


class Reader(Observer):
    """Follows one run of a formula. The root holds two symbols: the input's and the target's."""

    def __init__(self, root: Branch) -> None:
        self.root = self.branch = root
        self.given: list[Any] = []
        self._numbers = {id(root.symbol[0]): 0, id(root.symbol[1]): 1}

    def read(self, formula: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        """Run the formula, and return what it does."""
        input, target = map(wrap, self.root.symbol)
        input._requires_grad, target._requires_grad = True, target._array.dtype.kind != "i"
        before = mode.observers, mode.grad_enabled
        mode.observers, mode.grad_enabled = (*before[0], self), True
        try:
            return formula(input, target, *args, **kwargs)
        finally:
            mode.observers, mode.grad_enabled = before

    def loss_for(self, name: str, result: Any, make: Callable[..., Any]) -> Any:
        """Return `make(name, steps, operand)` for the result of the formula."""
        number = self._numbers.get(id(getattr(result, "_array", None)))
        if number is None:
            raise NotPointwiseError(f"{name} must return a tensor computed from input or target")
        if (key := (number, result._requires_grad)) not in self.branch.next:
            self.branch.next[key] = make(name, self.branch.steps, Operand(*key))
        return self.branch.next[key]

    def apply(self, op: Op, arguments: tuple[Any, ...]) -> Any:
        """Take one step, unless the op involves no stand-in."""
        key: list[Any] = [op, mode.grad_enabled]
        given: list[Any] = []
        symbolic = False
        for argument in arguments:
            if isinstance(argument, TensorState):
                if (number := self._numbers.get(id(argument._array))) is not None:
                    symbolic = True
                    key.append((number, argument._requires_grad))
                else:
                    given.append(argument)
                    key.append((layout_of(argument), argument._requires_grad))
            elif isinstance(argument, _NUMBERS):
                given.append(argument.item() if isinstance(argument, np.number) else argument)
                key.append(type(argument))
            else:
                key.append(argument)
        if not symbolic:
            return self.outside(op, arguments)
        try:
            branch = self.branch.next[tuple(key)]
        except (KeyError, TypeError):  # ops whose options have no hash, such as slices, are refused
            branch = None
        if branch is None:
            branch = self.branch.next[tuple(key)] = self._new_branch(op, arguments)
        self.branch = branch
        self.given += given
        self._numbers[id(branch.symbol)] = len(self._numbers)
        result = wrap(branch.symbol)
        result._requires_grad = branch.differentiable
        return result

    def outside(self, op: Op, arguments: tuple[Any, ...]) -> Any:
        """Run an op that involves no stand-in."""
        return apply(op, *arguments)

    def _new_branch(self, op: Op, arguments: tuple[Any, ...]) -> Branch:
        operands, given = [], len(self.given)
        for argument in arguments:
            if isinstance(argument, Tensor) and id(argument._array) in self._numbers:
                differentiated = argument._requires_grad and mode.grad_enabled
                argument = Operand(self._numbers[id(argument._array)], differentiated)
            elif isinstance(argument, (Tensor, *_NUMBERS)):
                differentiated = mode.grad_enabled or not isinstance(argument, Tensor)
                argument, given = Operand(given, differentiated, given=True), given + 1
            operands.append(argument)
        with observed_by():
            step, symbol, differentiable = self.examine(op, arguments, tuple(operands))
        return Branch((*self.branch.steps, step), symbol, differentiable)

    def examine(self, op: Op, arguments: Any, operands: Any) -> tuple[Step, Symbol, bool]:
        """Return a step, a symbol for its result, and whether that has a gradient. Or refuse it."""
        result = apply(op, *(x.float() if _is_half(x) else x for x in arguments))
        if not isinstance(getattr(result, "_array", None), Symbol):
            raise NotPointwiseError(f"a pointwise formula cannot use {op.name}")
        symbol = stand_in(result._array.dtype, result._array.shape)
        return (op, operands), symbol, result._requires_grad


def replay(
    steps: Sequence[Step], result: Operand, operands: Sequence[Any], run: Any = apply
) -> Tensor:
    """Take the steps on `(input, target, *given)`, each as `run(op, *its_operands)`."""
    computed = list(operands[:2])

    def look_up(operand: Any) -> Any:
        if type(operand) is not Operand:
            return operand
        value = operands[2 + operand.number] if operand.given else computed[operand.number]
        return value if operand.differentiated else value.detach()

    for op, its_operands in steps:
        computed.append(run(op, *map(look_up, its_operands)))
    loss: Tensor = look_up(result)
    return loss.to(operands[0].dtype)
