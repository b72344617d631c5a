"""Methods that end in an underscore."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec

from tinygrad_lite.core import writes
from tinygrad_lite.core.modes import mode, quiet
from tinygrad_lite.core.op import apply, unpack
from tinygrad_lite.core.state import TensorState, array_of
from tinygrad_lite.kernels.elementwise.symbols import NotPointwiseError, Symbol
from tinygrad_lite.ops.conversion import cast, clone
from tinygrad_lite.ops.pointwise import CALLS, Call

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

Options = ParamSpec("Options")


def in_place(
    function: Callable[Concatenate[Tensor, Options], Tensor],
) -> Callable[Concatenate[Tensor, Options], Tensor]:
    """Make the form of an operation that stores its result in its first argument."""
    choose = CALLS.get(function)

    def method(self: Tensor, /, *args: Any, **kwargs: Any) -> Tensor:
        if mode.listener is not None and _involves_symbols(self, *args, *kwargs.values()):
            return _rebind(self, function(self, *args, **kwargs))
        if choose is None:
            result = _on_a_copy_if_recorded(function, self, args, kwargs)
        else:
            call = choose(self, *args, **kwargs)
            if mode.listener is None and _overwrite(self, call):
                return self
            saves_self = mode.grad_enabled and _saves(call, self)
            result = (
                _on_a_copy_if_recorded(function, self, args, kwargs) if saves_self else apply(*call)
            )
        writes.replace(self, cast(result, self.dtype) if self.is_floating_point() else result)
        return self

    method.__name__ = method.__qualname__ = f"{function.__name__}_"
    method.__doc__ = f"Do `{function.__name__}` in place."
    return method


def _overwrite(target: Tensor, call: Call) -> bool:
    """Compute straight into `target`, if nothing has to be recorded or cast. Tell if it did."""
    op, array, view = call[0], target._array, target._view
    if type(op) is not Pointwise or array.dtype.kind != "f":
        return False
    values, edges = unpack(call[1:])
    if edges is not None:
        return False
    # A view made under `no_grad` has no edge of its own, but its base may have.
    writes.check_writable(
        target, view is not None and view.base._requires_grad and mode.grad_enabled
    )
    if op.promotion is not None:
        op.promotion(values)
    if not quiet().run(op.overwrite, array, values):
        return False
    target._version_counter[0] += 1
    return True


def _saves(call: Call, target: Tensor) -> bool:
    """Tell whether a derivative may read `target`, as it may if other operations came first."""
    op, *operands = call
    places = {place for place, operand in enumerate(operands) if operand is target}
    return not places or any(rule and places.intersection(rule.tensor_places) for rule in op.rules)


def _on_a_copy_if_recorded(
    function: Callable[..., Tensor], target: Tensor, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Tensor:
    """Call `function` so that its derivative can read the values about to be overwritten."""
    arguments = (target, *args, *kwargs.values())
    if not (mode.grad_enabled and any(getattr(x, "requires_grad", False) for x in arguments)):
        return function(target, *args, **kwargs)
    old = clone(target)
    keywords = {name: old if x is target else x for name, x in kwargs.items()}
    return function(old, *(old if x is target else x for x in args), **keywords)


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
    target._array, target._edge = result._array, result._edge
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
