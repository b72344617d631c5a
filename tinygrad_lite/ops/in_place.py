"""Methods that end in an underscore."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec

import numpy as np

from tinygrad_lite.core import writes
from tinygrad_lite.core.modes import mode
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.plan import inputs_read
from tinygrad_lite.core.shapes import broadcasts
from tinygrad_lite.core.state import TensorState, array_of, layout_of, mark_written, set_array
from tinygrad_lite.kernels.elementwise.formula import Formula
from tinygrad_lite.kernels.elementwise.symbols import NotPointwiseError, Symbol
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.ops.conversion import cast, clone
from tinygrad_lite.ops.pointwise import CALLS, Call
from tinygrad_lite.ops.promotions import surely_fits
from tinygrad_lite.ops.signatures import in_place_form

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

Options = ParamSpec("Options")

_MOST_OPERANDS = 4
_KEEP_INTEGERS = {"add": np.add, "sub": np.subtract, "mul": np.multiply}


def in_place(
    function: Callable[Concatenate[Tensor, Options], Tensor],
) -> Callable[Concatenate[Tensor, Options], Tensor]:
    """Make the form of an operation that stores its result in its first argument."""
    choose = CALLS.get(function)

    def method(self: Tensor, /, *args: Any, **kwargs: Any) -> Tensor:
        call = choose and (choose(self, *args, **kwargs) if kwargs else choose(self, *args))
        if mode.observers:
            if _involves_symbols(self, *args, *kwargs.values()):
                return _rebind(self, apply(*call) if call else function(self, *args, **kwargs))
        elif call and _overwrite(self, call):
            return self
        if not call or (mode.grad_enabled and _saves(call, self)):
            result = _on_a_copy_if_recorded(function, self, args, kwargs)
        else:
            result = apply(*call)
        writes.replace(self, cast(result, self.dtype) if self.is_floating_point() else result)
        return self

    return in_place_form(method, function)


def _overwrite(target: Tensor, call: Call) -> bool:
    """Compute straight into `target`, if nothing has to be recorded or cast. Tell if it did."""
    array, operands, position, at = target._array, call[1:], -1, 0
    recordable = target._requires_grad or target._view is not None
    for operand in operands:
        if operand is target:
            position = at
        elif isinstance(operand, TensorState):
            recordable = recordable or operand._requires_grad or operand._view is not None
            if operand._array.base is not None or array.base is not None:
                if np.may_share_memory(operand._array, array):  # the loop would read its own writes
                    return False
        at += 1  # noqa: SIM113 (`enumerate` would add a tenth to the whole call)
    if recordable and mode.grad_enabled and writes.is_recorded(target, *operands):
        return False
    overwriting = _overwriting(call[0])[position]
    if overwriting is None:
        return False
    if not (target._layout or layout_of(target)).is_floating:
        return position == 0 and len(operands) == 2 and _overwrite_integers(*call)
    return array.flags.writeable and apply(overwriting, *operands) is target


def _overwrite_integers(op: Op, target: Tensor, other: Any) -> bool:
    array, ufunc = target._array, _KEEP_INTEGERS.get(op.name)
    if isinstance(other, TensorState) and other._array.dtype == array.dtype:
        other = other._array
    elif type(other) is not int:
        return False
    if ufunc is None or array.dtype.kind == "b" or not array.flags.carray:
        return False
    try:
        ufunc(array, other, array)
    except (OverflowError, ValueError):  # the general way wraps the number, or names the mistake
        return False
    mark_written(target)
    return True


def is_unwatched(target: Tensor) -> bool:
    """Tell whether constants may go straight into a tensor's memory, which is then in C order."""
    if mode.observers or (mode.grad_enabled and (target._requires_grad or target._view)):
        return False
    return target._array.flags.carray


@functools.cache
def _overwriting(op: Op) -> list[Op | None]:
    """Return the forms of an op that write to each operand, and last None for none of them."""
    fits = isinstance(op.forward, Formula) and op.rules  # the others give truth values
    return [*(_writing_to(op, at) if fits else None for at in range(_MOST_OPERANDS)), None]


def _writing_to(op: Op, position: int) -> Op:
    def promote_others(values: list[Any]) -> Any:
        target, by_types = values[position], op.promotion and op.promotion(values)
        values[position] = target
        return by_types

    def check(*operands: Any) -> None:
        writes.check_writable(operands[position], False)
        shape = operands[position].shape
        for other in operands:
            if isinstance(other, TensorState) and not broadcasts(other._array.shape, shape):
                raise RuntimeError(
                    f"{op.name}_: shape {other._array.shape} does not broadcast to that of the "
                    f"output, {tuple(shape)}"
                )

    routine = op.forward.overwriting(position)  # type: ignore[attr-defined]
    return Op(op.name, routine, promotion=promote_others, check=check, writes=[position])


def _saves(call: Call, target: Tensor) -> bool:
    """Tell whether a derivative may read `target`, as it may if other operations came first."""
    op, *operands = call
    positions = {position for position, operand in enumerate(operands) if operand is target}
    return not positions or not positions.isdisjoint(inputs_read(op))


def _on_a_copy_if_recorded(
    function: Callable[..., Tensor], target: Tensor, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Tensor:
    """Call `function` so that its derivative can read the values about to be overwritten."""
    if not writes.is_recorded(target, *args, *kwargs.values()):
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
    set_array(target, result._array)
    target._edge, target._requires_grad = result._edge, result._requires_grad
    return target


def copy_(self: Tensor, src: Tensor, non_blocking: bool = False) -> Tensor:
    """Overwrite with the elements of `src`, broadcast and cast as needed.

    Shapes: `src` broadcasts to this tensor's shape, which stays.

    >>> torch.zeros(3).copy_(torch.tensor([7]))
    tensor([7., 7., 7.])
    """
    new, old = array_of(src, "src"), self._array
    if new.ndim > old.ndim:
        raise RuntimeError(f"cannot copy shape {new.shape} into shape {old.shape}")
    if (
        new.shape == old.shape
        and new.dtype == old.dtype
        and is_unwatched(self)
        and is_unwatched(src)
    ):
        copies.assign(old, new)
        mark_written(self)
    else:
        writes.assign(self, (...,), src)
    return self


def fill_(self: Tensor, value: Tensor | float) -> Tensor:
    """Set every element to `value`."""
    if isinstance(value, TensorState) and value._array.ndim:
        raise RuntimeError(f"fill_ takes a number or a 0-d tensor, got shape {value._array.shape}")
    if surely_fits(value, self._array.dtype) and is_unwatched(self):
        copies.fill(self._array, value)
        mark_written(self)
    else:
        self[...] = value
    return self


def zero_(self: Tensor) -> Tensor:
    """Set every element to 0.

    Shapes: (*) -> (*), the tensor itself.

    >>> torch.ones(2).zero_()
    tensor([0., 0.])
    """
    if not is_unwatched(self):
        return fill_(self, 0)
    copies.fill(self._array, 0)
    mark_written(self)
    return self
