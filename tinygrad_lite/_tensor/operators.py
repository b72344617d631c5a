"""Making Python operators out of functions."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.state import TensorState
from tinygrad_lite.ops import creation

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

_OPERANDS = (TensorState, float, int, np.generic)
Operator = Callable[["Tensor", Any], "Tensor"]


def operator(function: Callable[[Any, Any], Tensor], reflected: bool = False) -> Operator:
    """Make a method of a function or an op. It leaves operands of unknown types to their class."""
    op = function if isinstance(function, Op) else None

    def method(self: Tensor, other: Any) -> Tensor:
        if not isinstance(other, _OPERANDS):
            if not isinstance(other, np.ndarray):
                return NotImplemented  # type: ignore[no-any-return]
            other = creation.from_numpy(other)
        if reflected:
            self, other = other, self
        return function(self, other) if op is None else apply(op, self, other)

    return method


def both_ways(function: Callable[[Any, Any], Tensor]) -> tuple[Operator, Operator]:
    """Make an operator's method and its reflected one."""
    return operator(function), operator(function, reflected=True)
