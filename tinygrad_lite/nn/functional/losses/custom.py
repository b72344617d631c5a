"""Losses from a user's own pointwise formula."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.modes import enable_grad, mode
from tinygrad_lite.core.observers import Listener, observed_by
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.state import wrap
from tinygrad_lite.kernels.elementwise.symbols import NotPointwiseError, Symbol
from tinygrad_lite.nn.functional.losses.pointwise import PointwiseLoss, common_float
from tinygrad_lite.nn.functional.losses.reduction import read_reduction

__all__ = ["pointwise_loss"]


class _Computed(NamedTuple):
    """An operand that is the input, the target, or the result of an earlier step."""

    number: int
    differentiated: bool


class _Given(NamedTuple):
    """An operand from outside, such as a constant or a captured tensor."""

    number: int


_Steps = tuple[tuple[Op, tuple[Any, ...]], ...]


class _Reader:
    """Notes the operations that involve symbols."""

    def __init__(self, symbols: list[Symbol]) -> None:
        self.symbols = symbols  # kept alive, so that their ids stay theirs
        self.numbers = {id(symbol): number for number, symbol in enumerate(symbols)}
        self.steps: list[tuple[Op, tuple[Any, ...]]] = []
        self.given: list[Any] = []

    def refer_to(self, operand: Any) -> Any:
        if isinstance(operand, Tensor) and id(operand._array) in self.numbers:
            differentiated = operand._requires_grad and mode.grad_enabled
            return _Computed(self.numbers[id(operand._array)], differentiated)
        if isinstance(operand, Tensor | int | float | np.number):
            self.given.append(operand.item() if isinstance(operand, np.number) else operand)
            return _Given(len(self.given) - 1)
        return operand

    def hear(self, op: Op, arguments: tuple[Any, ...], result: Any) -> None:
        if isinstance(result._array, Symbol):
            self.steps.append((op, tuple(map(self.refer_to, arguments))))
            self.numbers[id(result._array)] = len(self.symbols)
            self.symbols.append(result._array)


@functools.lru_cache(maxsize=256)
def _loss_for(name: str, steps: _Steps, result: _Computed) -> PointwiseLoss:
    def replay(input: Tensor, target: Tensor, *given: Any) -> Tensor:
        computed = [input, target]

        def look_up(operand: Any) -> Any:
            if type(operand) is _Computed:
                value = computed[operand.number]
                return value if operand.differentiated else value.detach()
            return given[operand.number] if type(operand) is _Given else operand

        for op, operands in steps:
            computed.append(apply(op, *map(look_up, operands)))
        loss: Tensor = look_up(result)
        return loss.to(input.dtype)

    return PointwiseLoss(name, replay)


def pointwise_loss(formula: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Turn `formula(input, target, ...)` into a loss that runs as one compiled loop.

    The formula computes each element's loss with elementwise tensor operations. The result takes
    the same arguments, and `reduction` as a keyword. Gradients of every order reach the input,
    the target and any other tensor that the formula uses. The formula is read afresh on every
    call, so a variable that it uses may change, and new numbers cause no new compilation.

    Raises TypeError if the formula is not elementwise, or branches on the tensors' values.

    >>> @pointwise_loss
    ... def pinball(input, target, quantile=0.9):
    ...     miss = target - input
    ...     return maximum(quantile * miss, (quantile - 1) * miss)
    >>> pinball(tensor([1.0, 3.0]), tensor([2.0, 2.0]), reduction="none")
    tensor([0.9000, 0.1000])
    """
    name = getattr(formula, "__name__", "pointwise_loss")

    @functools.wraps(formula)
    def loss(
        input: Tensor, target: Tensor, *args: Any, reduction: str = "mean", **kwargs: Any
    ) -> Tensor:
        how = read_reduction(reduction)
        input, target = common_float(name, input=input, target=target)
        symbols = [Symbol("input", [], x._array.dtype, x._array.shape) for x in (input, target)]
        stand_ins = [wrap(symbol).requires_grad_() for symbol in symbols]
        reader = _Reader(symbols)
        try:
            with enable_grad(), observed_by(Listener(reader.hear)):
                result = reader.refer_to(formula(*stand_ins, *args, **kwargs))
        except (AttributeError, IndexError, RuntimeError) as error:
            # An ordinary mistake fails on real tensors too, and is reported as itself.
            formula(input.detach().clone(), target.detach().clone(), *args, **kwargs)
            raise NotPointwiseError(
                f"a pointwise formula works on one element at a time, and {name} does not"
            ) from error
        if type(result) is not _Computed:
            raise NotPointwiseError(f"{name} must return a tensor computed from input or target")
        return _loss_for(name, tuple(reader.steps), result)(how, input, target, *reader.given)

    return loss
