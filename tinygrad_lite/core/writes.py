"""Writing into a tensor, so that its views, its base and the graph all learn of it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_lite.core.builtin_ops import INDEX, OVERWRITE, Index
from tinygrad_lite.core.graph import Edge, keep_retaining
from tinygrad_lite.core.modes import mode, quiet
from tinygrad_lite.core.observers import constant
from tinygrad_lite.core.op import record, replay_view, unpack
from tinygrad_lite.core.state import TensorState, View

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor


def check_writable(target: Tensor, recorded: bool) -> None:
    """Raise if `target` cannot be written to, or if the graph could not express the write."""
    view = target._view
    base = target if view is None else view.base
    if recorded and base._requires_grad and base._edge is None:
        raise RuntimeError(
            f"{'a' if view is None else 'a view of a'} leaf Variable that requires grad is being "
            "used in an in-place operation; do it under no_grad(), or on a clone()"
        )
    if recorded and view is not None and not view.tracked:
        raise RuntimeError(
            "a view created in no_grad mode, by a custom Function or for a module's backward hook "
            "is being modified inplace with grad mode enabled; write to a clone() of it, or make "
            "the view and the write both inside no_grad() or both outside"
        )
    if recorded and view is not None:
        view.check_attached()
    if not target._array.flags.writeable:
        raise RuntimeError(
            "cannot write to this tensor: it is expanded, so that elements share a memory "
            "location, or wraps a read-only array; clone() it first"
        )
    if mode.before_write is not None:
        mode.before_write(target)


def assign(target: Tensor, index: Index, value: Any) -> None:
    """Set `target[index]` to a tensor or a number."""
    arguments = (target, value, index)
    values, edges = unpack(arguments)
    if target._array.dtype.kind != "f":
        edges = None
    # A view made under `no_grad` has no edge of its own, but its base may have.
    view = target._view
    untracked = view is not None and view.base._requires_grad and mode.grad_enabled
    check_writable(target, edges is not None or untracked)
    try:
        quiet().run(target._array.__setitem__, index, values[1])
    except (ValueError, OverflowError) as error:
        raise RuntimeError(f"cannot assign to {target._array.dtype} tensor: {error}") from None
    target._version_counter[0] += 1
    if edges is not None:
        before = target._edge
        record(OVERWRITE, arguments, values, edges, target)
        announce(target, before)
    if mode.listener is not None:
        mode.listener(OVERWRITE, arguments, target)


def replace(target: Tensor, result: Tensor) -> None:
    """Make `target` take on the values and the history of `result`, computed from it."""
    old, new = target._array, result._array
    if new.shape != old.shape:
        raise RuntimeError(
            f"output with shape {old.shape} doesn't match the broadcast shape {new.shape}"
        )
    if old.dtype.kind != "f" and new.dtype.kind not in (old.dtype.kind, "b"):
        if old.dtype.kind == "b" or new.dtype.kind == "f":
            raise RuntimeError(
                f"result type {new.dtype} can't be cast to the desired output type {old.dtype}"
            )
    if result._edge is None:
        assign(target, (...,), result)
        return
    check_writable(target, True)
    quiet().run(np.copyto, old, new, "unsafe")
    counter = target._version_counter
    counter[0] += 1
    node = result._edge
    if any(place < 0 for place, _, _ in node.watched):
        node.watched.append((-1, counter, counter[0]))
    before, target._edge, target._requires_grad = target._edge, node, True
    announce(target, before)
    if mode.listener is not None:
        mode.listener(OVERWRITE, (target, result, (...,)), target)


def announce(target: TensorState, before: Edge) -> None:
    """Follow up a write that replaced the node `before`. To a view, it is one to its base too."""
    keep_retaining(before, target)
    view = target._view
    if view is not None:
        base = view.base
        target._view = None  # so that reading its edge does not rebuild it
        arguments = (base, target, _region(view))
        values, edges = unpack(arguments)
        if edges is not None:
            before = base._edge
            record(OVERWRITE, arguments, values, edges, base)
            keep_retaining(before, base)
        # Its gradient must now pass through the base, to meet that of later writes.
        target._view = view


def _region(view: View) -> Index:
    if view.step.earlier is None and view.step.op is INDEX:
        index: Index = view.step.options[0]
        return index
    array = view.base._array
    positions = replay_view(view.step, np.arange(array.size).reshape(array.shape))
    if array.ndim == 0:
        return (*(None,) * positions.ndim, ...)
    return tuple(constant(np.asarray(part)) for part in np.unravel_index(positions, array.shape))
