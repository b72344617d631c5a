"""Making Python operators out of functions."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_lite.core.state import TensorState
from tinygrad_lite.ops import creation

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

_OPERANDS = (TensorState, float, int, np.generic)
Operator = Callable[["Tensor", Any], "Tensor"]


def operator(function: Callable[[Any, Any], Tensor], reflected: bool = False) -> Operator:
    """Make a method that leaves operands of unknown types to their own class."""

    def method(self: Tensor, other: Any) -> Tensor:
        if not isinstance(other, _OPERANDS):
            if not isinstance(other, np.ndarray):
                return NotImplemented  # type: ignore[no-any-return]
            other = creation.from_numpy(other)
        return function(other, self) if reflected else function(self, other)

    return method


def both_ways(function: Callable[[Any, Any], Tensor]) -> tuple[Operator, Operator]:
    """Make an operator's method and its reflected one."""
    return operator(function), operator(function, reflected=True)
