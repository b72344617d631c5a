"""The wrapper that older PyTorch code puts round its tensors."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any, Self, cast

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.ops.conversion import detach

if TYPE_CHECKING:  # the class only ever makes tensors
    _Base = Tensor
else:
    _Base = object


class _AnyTensor(type):
    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, Tensor)


class Variable(_Base, metaclass=_AnyTensor):
    """Return a plain leaf that shares the memory of `data`. Every tensor counts as an instance."""

    def __new__(cls, data: Tensor, requires_grad: bool = False, volatile: bool = False) -> Self:
        """Detach `data`. As in PyTorch, `volatile` only warns."""
        if volatile and requires_grad:
            raise ValueError("a Variable cannot be both volatile and require a gradient")
        if volatile:
            warnings.warn("volatile has no effect; use `with no_grad():`", stacklevel=2)
        return cast("Self", detach(data).requires_grad_(requires_grad))
