"""Tensors that a module learns."""

from __future__ import annotations

from typing import Any

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.state import array_of, wrap
from tinygrad_lite.ops.creation import empty

__all__ = ["Parameter"]


class Parameter(Tensor):
    """A leaf that shares the memory of `data`. Assigned to a module, it joins `parameters()`."""

    def __new__(cls, data: Tensor | None = None, requires_grad: bool = True) -> Any:
        """Wrap `data`, or an empty tensor."""
        data = empty(0) if data is None else data
        return wrap(array_of(data, "data"), data._version_counter, cls).requires_grad_(
            requires_grad
        )

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"
