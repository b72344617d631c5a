"""Running users' code in a backward pass, and after it."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable
from traceback import walk_stack
from typing import TYPE_CHECKING, Any

from tinygrad_lite.core.accumulation import accumulate, own_copy
from tinygrad_lite.core.graph import Edge
from tinygrad_lite.core.hooks import RETAIN, Hooks
from tinygrad_lite.core.modes import mode, set_grad_enabled
from tinygrad_lite.core.state import array_of

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor


def hooks_at(edge: Edge) -> Hooks:
    """Return the table of the hooks on an edge's gradient."""
    if isinstance(edge, tuple):
        node, output = edge
        node.hooks = node.hooks or {}
        return node.hooks.setdefault(output, {})
    assert edge is not None
    if edge._leaf_hooks is None:
        edge._leaf_hooks = {}
    return edge._leaf_hooks


def run_hooks(hooks: Hooks, grad: Any, on_tensors: bool) -> Any:
    """Return a gradient as the last of its hooks leaves it."""
    create_graph = on_tensors and mode.grad_enabled
    tensor = grad if create_graph else own_copy(grad)
    with set_grad_enabled(create_graph):
        for hook in list(hooks.values()):
            result = hook(tensor)
            if result is not None:
                new, old = array_of(result, "the hook's result"), tensor._array
                if (new.shape, new.dtype) != (old.shape, old.dtype):
                    raise RuntimeError(
                        f"a hook returned {new.dtype} of shape {new.shape} "
                        f"for a gradient that is {old.dtype} of shape {old.shape}"
                    )
                tensor = result
    return tensor if on_tensors else tensor._array


def retain(tensor: Tensor, edge: Edge) -> None:
    """Make backward passes add to the `grad` of a tensor that is not a leaf."""
    reference = weakref.ref(tensor)

    def keep(grad: Tensor) -> None:
        if (target := reference()) is not None:
            # In a hook, the grad mode is `create_graph`.
            accumulate({target: (grad if mode.grad_enabled else grad._array, False)})

    if type(edge) is tuple:
        hooks_at(edge)[RETAIN] = keep


def run_waiting(backward_pass: Callable[..., Any]) -> None:
    """Call what waits for backward to end, unless this pass was started inside another."""
    if all(frame.f_code is not backward_pass.__code__ for frame, _ in walk_stack(sys._getframe())):
        while waiting := mode.after_backward:
            waiting.pop(next(iter(waiting)))()
