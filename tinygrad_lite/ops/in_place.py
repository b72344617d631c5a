"""Methods that end in an underscore."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec

from tinygrad_lite.core import writes
from tinygrad_lite.core.modes import mode
from tinygrad_lite.core.state import TensorState, array_of
from tinygrad_lite.kernels.symbols import NotPointwiseError, Symbol
from tinygrad_lite.ops.conversion import cast, clone

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

Options = ParamSpec("Options")


def in_place(
    function: Callable[Concatenate[Tensor, Options], Tensor],
) -> Callable[Concatenate[Tensor, Options], Tensor]:
    """Make the form of an operation that stores its result in its first argument."""

    def method(self: Tensor, /, *args: Any, **kwargs: Any) -> Tensor:
        if mode.listener is not None and _involves_symbols(self, *args, *kwargs.values()):
            return _rebind(self, function(self, *args, **kwargs))
        old = self
        if mode.grad_enabled and any(
            getattr(argument, "requires_grad", False)
            for argument in (self, *args, *kwargs.values())
        ):
            # The derivative may need the values that are about to be overwritten.
            old = clone(self)
            args = tuple(old if argument is self else argument for argument in args)
        result = function(old, *args, **kwargs)
        writes.replace(self, cast(result, self.dtype) if self.is_floating_point() else result)
        return self

    method.__name__ = method.__qualname__ = f"{function.__name__}_"
    method.__doc__ = f"Do `{function.__name__}` in place."
    return method


def _involves_symbols(*arguments: Any) -> bool:
    return any(isinstance(getattr(argument, "_array", None), Symbol) for argument in arguments)


def _rebind(target: Tensor, result: Tensor) -> Tensor:
    """Let a tensor in a pointwise formula stand for `result`. It has no memory to write to."""
    if not _involves_symbols(target):
        raise NotPointwiseError(
            "a pointwise formula can update in place only what it computed from its input or "
            "target; write `a = a + b`"
        )
    result = cast(result, target.dtype)
    target._array, target._node = result._array, result._node
    target._requires_grad = result._requires_grad
    return target


def copy_(self: Tensor, src: Tensor, non_blocking: bool = False) -> Tensor:
    """Overwrite with the elements of `src`, broadcast and cast as needed."""
    if array_of(src, "src").ndim > self.ndim:
        raise RuntimeError(f"cannot copy shape {src._array.shape} into shape {self._array.shape}")
    writes.assign(self, (...,), src)
    return self


def fill_(self: Tensor, value: Tensor | float) -> Tensor:
    """Set every element to `value`."""
    if isinstance(value, TensorState) and value._array.ndim:
        raise RuntimeError(f"fill_ takes a number or a 0-d tensor, got shape {value._array.shape}")
    self[...] = value
    return self


def zero_(self: Tensor) -> Tensor:
    """Set every element to 0."""
    return fill_(self, 0)
