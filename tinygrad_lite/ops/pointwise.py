"""Declaring an operation that treats each element by itself."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ParamSpec

import numpy as np
from numpy import ndarray

from tinygrad_lite.core.dtypes import float32, promote
from tinygrad_lite.core.op import Op, Promotion, apply
from tinygrad_lite.core.shapes import broadcasts
from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.elementwise.formula import Formula, Loop, can_loop
from tinygrad_lite.kernels.elementwise.symbols import Symbol, flatten
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.kernels.tape import recording

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

Formula = Callable[..., Any]
Call = tuple[Any, ...]  # an op, and then its operands
Arguments = ParamSpec("Arguments")

# From this size the compiled loop beats a single ufunc. Longer formulas gain from it sooner.
_WORTH_IT_FOR_UFUNC, _NEVER_WORTH_IT = 1 << 13, 1 << 7
_WORTH_PLANNING = 1 << 12
# In plain ufunc calls. NumPy and SciPy take the dear ones an element at a time.
_COSTS = {"input": 0, "where": 3} | dict.fromkeys(
    ["erf", "erfc", "fmod", "remainder", "floor_divide", "hypot"], 6
)

# For each public function, how it turns its arguments into a call. In-place forms share this.
CALLS: dict[Callable[..., Any], Callable[..., Call]] = {}


def unchanged(grad: Any) -> Any:
    """Pass the gradient on: the rule of an input that is merely added."""
    return grad


def flat(grad: Any) -> Any:
    """Return zeros: the rule of a function that moves only in steps."""
    return _ZEROS(grad)


def _loop_for(formula: Formula) -> Loop:
    return Loop(lambda *operands: [formula(*operands)])


def Formula(formula: Formula) -> Formula:
    """Make a pointwise formula run as one compiled loop when given large floating arrays."""
    loop = _loop_for(formula)
    at_least = _NEVER_WORTH_IT

    @functools.cache
    def smallest(arity: int) -> int:
        nonlocal at_least
        symbols = [Symbol("input", [place], float32.numpy) for place in range(arity)]
        calls = sum(_COSTS.get(step[0], 1) for step in flatten([formula(*symbols)]).instructions)
        at_least = max(_WORTH_IT_FOR_UFUNC // max(calls, 1) ** 2, _NEVER_WORTH_IT)
        return at_least

    def fused(*operands: Any) -> Any:
        size = 0
        for operand in operands:
            if type(operand) is ndarray and operand.size > size:
                size = operand.size
        if size >= at_least and size >= smallest(len(operands)) and settings.enabled:
            result = loop.if_aligned(operands)
            if result is not None:
                return result[1][0]
            if size >= _WORTH_PLANNING and can_loop(operands):
                return loop(operands)[1][0]
        if recording.tape is not None and can_loop(operands):
            return loop(operands)[1][0]
        return formula(*operands)

    return fused


class pointwise(Op):
    """An op whose formula and rules are NumPy expressions, each fused when that pays."""

    def __init__(
        self,
        name: str,
        formula: Formula,
        rules: Sequence[Formula | None] = (),
        promotion: Promotion | None = promote,
    ) -> None:
        super().__init__(name, formula, rules, promotion)
        self.forward = Formula(formula)
        self._formula, self._loop = formula, _loop_for(formula)
        self._gives_numbers = bool(rules)  # and not truth values
        for rule in self.rules:
            if rule is not None and rule.function not in (unchanged, flat):
                rule.function = Formula(rule.function)

    def overwrite(self, target: Array, operands: list[Any]) -> bool:
        """Store the result in `target`, a floating operand, or return False and do nothing."""
        large = target.size >= _WORTH_IT_FOR_UFUNC and settings.enabled
        found = False
        for operand in operands:
            if operand is target:
                found = True
            elif type(operand) is ndarray:
                if operand.shape != target.shape and not broadcasts(operand.shape, target.shape):
                    return False
                # The loop would read elements that it has overwritten already.
                if large and np.may_share_memory(operand, target):
                    return False
        if not found or not self._gives_numbers:
            return False
        if large and can_loop(operands):
            self._loop(operands, (target,))
        elif type(self._formula) is np.ufunc:
            self._formula(*operands, out=target)
        else:
            target[...] = self.forward(*operands)
        return True


_ZEROS = pointwise("zeros_like", lambda x: np.where(False, x, 0), [flat])


def operation(call: Callable[Arguments, Call]) -> Callable[Arguments, Tensor]:
    """Make a public function of one that checks its arguments and chooses an op."""

    @functools.wraps(call)
    def function(*args: Any, **kwargs: Any) -> Tensor:
        return apply(*call(*args, **kwargs))

    CALLS[function] = call
    return function


def _publish(function: Callable[..., Tensor], op: Op, doc: str) -> None:
    function.__name__ = function.__qualname__ = op.name
    function.__doc__, function.__module__ = doc, "tinygrad_lite"


def unary(op: Op, doc: str) -> Callable[[Tensor], Tensor]:
    """Make the public function for an op of one tensor."""

    def function(input: Tensor) -> Tensor:
        return apply(op, input)

    _publish(function, op, doc)
    CALLS[function] = lambda input: (op, input)
    return function


def binary(op: Op, doc: str) -> Callable[[Tensor, Tensor | float], Tensor]:
    """Make the public function for an op of two operands that broadcast."""

    def function(input: Tensor, other: Tensor | float) -> Tensor:
        return apply(op, input, other)

    _publish(function, op, doc)
    CALLS[function] = lambda input, other: (op, input, other)
    return function
