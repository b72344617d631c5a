"""Writing into a tensor, so that its views, its base and the graph all learn of it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tinygrad_lite.core.builtin_ops import ASSIGN, Index
from tinygrad_lite.core.dtypes import FLOATING
from tinygrad_lite.core.modes import mode, no_grad
from tinygrad_lite.core.op import apply
from tinygrad_lite.core.state import TensorState, layout_of
from tinygrad_lite.core.views import announce, check_attached, refresh_view

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor


def is_recorded(target: Tensor, *operands: Any) -> bool:
    """Tell whether a write of values made from these operands has to enter the graph."""
    if not mode.grad_enabled or target._array.dtype.kind not in FLOATING:
        return False
    for operand in (target, *operands):
        if isinstance(operand, TensorState):
            if operand._view is not None:
                refresh_view(operand)
            if operand._requires_grad:
                return True
    # A view made under `no_grad` has no edge of its own, but its base may have.
    return target._view is not None and target._view.base._requires_grad


def is_writable(target: Tensor) -> bool:
    """Tell whether each element has writable memory of its own."""
    return target._array.flags.writeable and not (target._layout or layout_of(target)).is_expanded


def check_writable(target: Tensor, recorded: bool) -> None:
    """Raise if `target` cannot be written to, or if the graph could not express the write."""
    if recorded:
        view = target._view
        base = target if view is None else view.base
        if base._requires_grad and base._edge is None:
            raise RuntimeError(
                f"{'a' if view is None else 'a view of a'} leaf Variable that requires grad is "
                "being used in an in-place operation; do it under no_grad(), or on a clone()"
            )
        if view is not None and not view.tracked:
            raise RuntimeError(
                "a view created in no_grad mode, by a custom Function or for a module's backward "
                "hook is being modified inplace with grad mode enabled; write to a clone() of it, "
                "or make the view and the write both inside no_grad() or both outside"
            )
        if view is not None:
            check_attached(view)
    if not is_writable(target):
        raise RuntimeError(
            "cannot write to this tensor: it is expanded, so that elements share a memory "
            "location, or wraps a read-only array; clone() it first"
        )


def assign(target: Tensor, index: Index, value: Any) -> None:
    """Set `target[index]` to a tensor or a number."""
    check_writable(target, recorded := is_recorded(target, value))
    before = target._edge
    apply(ASSIGN, target, value, index)
    if recorded:
        announce(target, before)


def replace(target: Tensor, result: Tensor) -> None:
    """Make `target` take on the values and the history of `result`, computed from it."""
    old, new = target._array, result._array
    if new.shape != old.shape:
        raise RuntimeError(
            f"output with shape {old.shape} doesn't match the broadcast shape {new.shape}"
        )
    if old.dtype.kind not in FLOATING and new.dtype.kind not in (old.dtype.kind, "b"):
        if old.dtype.kind == "b" or new.dtype.kind in FLOATING:
            raise RuntimeError(
                f"result type {new.dtype} can't be cast to the desired output type {old.dtype}"
            )
    if not isinstance(result._edge, tuple):
        assign(target, (...,), result)
        return
    check_writable(target, True)
    counter, node = target._version_counter, result._edge[0]
    with no_grad():
        apply(ASSIGN, target, result, (...,))
    if any(position < 0 for position, _, _ in node.watched):
        node.watched.append((-1, counter, counter[0]))
    before, target._edge, target._requires_grad = target._edge, result._edge, True
    announce(target, before)
