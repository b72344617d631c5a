"""Declaring an operation that treats each element by itself."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_lite.core.dtypes import promote
from tinygrad_lite.core.primitive import Primitive, Promotion, apply
from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.pointwise import Loop

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

Formula = Callable[..., Any]

# Sizes from which the compiled loop beats a single ufunc, and an expression of several.
_WORTH_IT_FOR_UFUNC, _WORTH_IT_FOR_EXPRESSION = 1 << 13, 1 << 10
_NUMBERS = (float, int, bool, type(None))


def unchanged(grad: Any) -> Any:
    """Pass the gradient on: the rule of an input that is merely added."""
    return grad


def fuse(formula: Formula) -> Formula:
    """Make a pointwise formula run as one compiled loop when given large floating arrays."""
    loop = Loop(lambda *operands: [formula(*operands)])
    smallest = _WORTH_IT_FOR_UFUNC if isinstance(formula, np.ufunc) else _WORTH_IT_FOR_EXPRESSION

    def fused(*operands: Any) -> Any:
        for operand in operands:
            if type(operand) is np.ndarray and operand.size >= smallest:
                if settings.enabled and _all_floating(operands):
                    return loop(operands)[1][0]
                break
        return formula(*operands)

    return fused


def _all_floating(operands: Sequence[Any]) -> bool:
    kinds = set()
    for operand in operands:
        if type(operand) is np.ndarray:
            kinds.add(operand.dtype.kind)
        elif not isinstance(operand, (*_NUMBERS, np.floating)):
            return False
    return "f" in kinds and kinds <= {"f", "b"}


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
