"""Adding up gradients: those that meet at one edge, and those of passes in a tensor's `grad`."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy import ndarray

from tinygrad_lite.core.builtin_ops import (
    ACCUMULATE,
    ACCUMULATE_APART,
    ADD,
    ADD_AT,
    CAST,
    COPY_LIKE,
    SCATTER,
    SUM_TO,
    Scattered,
)
from tinygrad_lite.core.modes import mode, quiet, set_grad_enabled
from tinygrad_lite.core.op import apply
from tinygrad_lite.core.state import Layout, TensorState, wrap
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime.memory import overlaps

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor


# An edge's gradient so far, and whether its memory is ours alone to overwrite or give away.
Sum = tuple[Any, bool]
Sums = dict[Any, Sum]


# Threads that share a parameter take turns.
_accumulating = threading.RLock()
if sys.platform != "win32":
    os.register_at_fork(
        before=_accumulating.acquire,
        after_in_parent=_accumulating.release,
        after_in_child=_accumulating.release,
    )


def summed(known: Sum | None, part: Any, like: Layout, source: Any) -> Sum:
    """Add `part`, which a node made from `source`, in the shape and dtype of `like`."""
    if type(part) is Scattered:
        if known is None or (mode.grad_enabled and isinstance(part.values, TensorState)):
            part = SCATTER(part.values, like.shape, part.where, part.lookup)
        else:
            total = known[0] if known[1] else CAST(known[0], like.dtype)
            add_at = ADD_AT.forward if type(total) is type(part.values) is ndarray else ADD_AT
            return quiet().run(add_at, total, *part), True
    array = part if type(part) is ndarray or not isinstance(part, TensorState) else part._array
    if array.shape != like.shape:
        part = quiet().run(SUM_TO, part, like.shape)
    if array.dtype is not like.dtype and array.dtype != like.dtype:
        part = quiet().run(CAST, part, like.dtype)
    if known is not None and known[1] and type(part) is ndarray:
        quiet().run(copies.add, known[0], part)
        return known
    if known is not None:
        part, source = quiet().run(ADD, known[0], part), None
    if type(part) is not ndarray:
        return np.asarray(part) if isinstance(part, np.generic) else part, False
    for each in source if type(source) is list else (source,):
        if type(each) is ndarray and overlaps(part, each):
            return part, False
    return part, part.flags.writeable and 0 not in part.strides  # or elements share memory


def own_copy(grad: Any) -> Tensor:
    """Return a gradient as a tensor that the user may write to, as other edges may share it."""
    grad = np.asarray(grad) if np.isscalar(grad) else grad
    tensor = grad if isinstance(grad, TensorState) else wrap(grad)
    copy: Tensor = CAST(tensor, tensor._array.dtype)
    return copy


def accumulate(sums: Sums) -> None:
    """Add to each tensor's `grad`. A sum that is itself a tensor is recorded in the graph."""
    with _accumulating:
        for tensor, (grad, owned) in sums.items():
            if not tensor._requires_grad:
                continue
            current = tensor._grad
            if type(grad) is not ndarray and isinstance(grad, TensorState):
                with set_grad_enabled(True):
                    tensor._grad = own_copy(grad) if current is None else current + grad
                continue
            new = wrap(grad)
            if alike := grad.strides == tensor._array.strides:
                new._layout = tensor._layout
            if current is not None:
                apart = owned and current._array.flags.carray
                apply(ACCUMULATE_APART if apart else ACCUMULATE, current, new)
            else:
                tensor._grad = new if owned and alike else apply(COPY_LIKE, new, tensor)


def clear_gradients(leaves: Iterable[Tensor], set_to_none: bool) -> None:
    """Forget the leaves' gradients, or fill them with zeros and drop their history."""
    for leaf in leaves:
        if set_to_none:
            leaf._grad = None
        elif leaf._grad is not None:
            leaf._grad._edge, leaf._grad._requires_grad = None, False
            leaf._grad.zero_()
