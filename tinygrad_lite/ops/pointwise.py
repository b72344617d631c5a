"""Declaring an operation that treats each element by itself."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from numpy import ndarray

from tinygrad_lite.core.dtypes import float32, promote
from tinygrad_lite.core.primitive import Primitive, Promotion, apply
from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.pointwise import Loop, can_loop
from tinygrad_lite.kernels.symbols import Symbol, flatten

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

Formula = Callable[..., Any]

# From this size the compiled loop beats a single ufunc. Longer formulas gain from it sooner.
_WORTH_IT_FOR_UFUNC, _NEVER_WORTH_IT = 1 << 13, 1 << 7
_WORTH_PLANNING = 1 << 12


def unchanged(grad: Any) -> Any:
    """Pass the gradient on: the rule of an input that is merely added."""
    return grad


def fuse(formula: Formula) -> Formula:
    """Make a pointwise formula run as one compiled loop when given large floating arrays."""
    loop = Loop(lambda *operands: [formula(*operands)])

    @functools.cache
    def smallest(arity: int) -> int:
        symbols = [Symbol("input", [place], float32.numpy) for place in range(arity)]
        operations = [step[0] for step in flatten([formula(*symbols)]).instructions]
        calls = len(operations) - operations.count("input") + 2 * operations.count("where")
        return _WORTH_IT_FOR_UFUNC // max(calls, 1) ** 2

    def fused(*operands: Any) -> Any:
        size = 0
        for operand in operands:
            if type(operand) is ndarray and operand.size > size:
                size = operand.size
        if size >= _NEVER_WORTH_IT and size >= smallest(len(operands)) and settings.enabled:
            result = loop.if_aligned(operands)
            if result is not None:
                return result[1][0]
            if size >= _WORTH_PLANNING and can_loop(operands):
                return loop(operands)[1][0]
        return formula(*operands)

    return fused


class Pointwise(Primitive):
    """A primitive whose formula and rules are NumPy expressions, each fused when that pays."""

    def __init__(
        self,
        name: str,
        formula: Formula,
        rules: Sequence[Formula | None] = (),
        promotion: Promotion | None = promote,
    ) -> None:
        super().__init__(name, formula, rules, promotion)
        self.forward = fuse(formula)
        for rule in self.rules:
            if rule is not None and rule.function is not unchanged:
                rule.function = fuse(rule.function)


def unary(primitive: Primitive, doc: str) -> Callable[[Tensor], Tensor]:
    """Make the public function for a primitive of one tensor."""

    def function(input: Tensor) -> Tensor:
        return apply(primitive, input)

    function.__name__ = function.__qualname__ = primitive.name
    function.__doc__, function.__module__ = doc, "tinygrad_lite"
    return function


def binary(primitive: Primitive, doc: str) -> Callable[[Tensor, Tensor | float], Tensor]:
    """Make the public function for a primitive of two operands that broadcast."""

    def function(input: Tensor, other: Tensor | float) -> Tensor:
        return apply(primitive, input, other)

    function.__name__ = function.__qualname__ = primitive.name
    function.__doc__, function.__module__ = doc, "tinygrad_lite"
    return function
