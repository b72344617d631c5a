"""The backward pass."""

from __future__ import annotations

import functools
import os
import sys
import threading
import weakref
from collections.abc import Collection, Iterable, Sequence
from heapq import heappop, heappush
from traceback import walk_stack
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy import ndarray

from tinygrad_lite.core.builtin_ops import (
    ACCUMULATE,
    ADD,
    ADD_AT,
    CAST,
    COPY_LIKE,
    SCATTER,
    SUM_TO,
    Scattered,
)
from tinygrad_lite.core.graph import Edge, Node, nodes_behind
from tinygrad_lite.core.hooks import RETAIN, Hooks
from tinygrad_lite.core.modes import mode, quiet, set_grad_enabled
from tinygrad_lite.core.observers import constant
from tinygrad_lite.core.op import apply
from tinygrad_lite.core.state import TensorState, array_of, layout_of, wrap
from tinygrad_lite.core.views import refresh_view
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime.memory import overlaps

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

# An edge's gradient so far, and whether its memory is ours alone to overwrite or give away.
Sums = dict[Any, tuple[Any, bool]]
Heap = list[tuple[int, Node]]

_ONE = {size: np.broadcast_to(np.ones((), f"f{size}"), ()) for size in (4, 8)}  # read-only


def edge_of(tensor: Tensor) -> Edge:
    """Return where the gradient of `tensor` is collected."""
    if tensor._view is not None:
        refresh_view(tensor)
    if not tensor._requires_grad:
        raise RuntimeError(
            "the tensor does not require grad and does not have a grad_fn; it was made under "
            "no_grad, detached, or computed only from tensors without requires_grad=True"
        )
    return tensor if tensor._edge is None else tensor._edge


def seed(output: Tensor, gradient: Tensor | None) -> tuple[Edge, Any]:
    """Return the edge at which a backward pass starts, and the gradient that it starts with."""
    edge, array = edge_of(output), output._array
    if gradient is None:
        if array.size != 1:
            raise RuntimeError(
                "grad can be implicitly created only for scalar outputs, and this one has shape "
                f"{array.shape}; reduce it with .sum() or .mean(), or pass a gradient"
            )
        return edge, np.ones_like(array) if array.ndim else _ONE[array.itemsize]
    if array_of(gradient, "gradient").shape != array.shape:
        raise RuntimeError(
            f"Mismatch in shape: the gradient has shape {gradient._array.shape} "
            f"and the output has shape {array.shape}"
        )
    return edge, gradient


def propagate(
    seeds: Iterable[tuple[Any, Any]],
    retain_graph: bool,
    create_graph: bool,
    targets: Collection[Any] | None = None,
    final: bool = False,
) -> Sums:
    """Return the gradient of each leaf, or of each edge in `targets`, that the seeds reach.

    Gradients are arrays, or tensors under `create_graph`. If the targets are `final`, no gradient
    passes through one on its way to another.
    """
    if not create_graph and not mode.observers:
        return _propagate(seeds, retain_graph, False, targets, final)
    on_tensors = create_graph or _is_followed()
    with set_grad_enabled(create_graph):
        sums = _propagate(seeds, retain_graph, on_tensors, targets, final)
    if on_tensors and not create_graph:
        return {edge: (grad._array, False) for edge, (grad, _) in sums.items()}
    return sums


def _is_followed() -> bool:
    return any(observer.follows_gradients for observer in mode.observers)


def _propagate(
    seeds: Iterable[tuple[Any, Any]],
    retain_graph: bool,
    on_tensors: bool,
    targets: Collection[Any] | None,
    final: bool,
) -> Sums:
    sums: Sums = {}
    # A node was made after all its inputs, so if the newest goes first, its gradient is complete.
    heap: Heap = []
    for edge, grad in seeds:
        if isinstance(grad, TensorState) is not on_tensors:
            grad = wrap(constant(grad.copy())) if on_tensors else grad._array
        _add(sums, heap, edge, grad, grad)
    useful = None if targets is None else _leading_to(targets, list(sums))
    observed: Any = None
    for observer in mode.observers:
        observed = functools.partial(observer.pull_back, observed or _pull_back)

    while heap:
        node = heappop(heap)[1]
        if len(node.layouts) == 1 and node.hooks is None and targets is None:
            grad, owned = sums.pop((node, 0))
        else:
            while heap and heap[0][1] is node:  # it was queued for each output
                heappop(heap)
            grad, owned = _gather(sums, node, targets or (), final, on_tensors), False
        edges = node.edges
        if useful is not None:
            edges = [edge if edge in useful else None for edge in edges]
            if grad is None or useful.isdisjoint(edges):
                continue
        if node.watched:
            node.check_saved()
        parts = (observed or node.derivative.pull_back)(node, grad, edges, on_tensors)
        # Memory that was ours passes to the input, if there is only one.
        source = (
            None if owned and (len(edges) == 1 or (len(edges) == 2 and edges[1] is None)) else grad
        )
        for edge, part in zip(edges, parts):  # noqa: B905
            if part is not None and edge is not None:
                _add(sums, heap, edge, part, source)
        if node.watched and not retain_graph:
            node.saved = None

    for edge in sums:
        if type(edge) is not tuple and edge._leaf_hooks:
            sums[edge] = (_run_hooks(edge._leaf_hooks, sums[edge][0], on_tensors), False)
    return sums


def _pull_back(node: Node, grad: Any, edges: Sequence[Edge], on_tensors: bool) -> Sequence[Any]:
    return node.derivative.pull_back(node, grad, edges, on_tensors)


def _gather(sums: Sums, node: Node, targets: Collection[Any], final: bool, on_tensors: bool) -> Any:
    """Take out the gradients of a node's outputs and run their hooks. Those of targets stay."""
    grads = []
    for output in range(len(node.layouts)):
        grad, _ = sums.pop(edge := (node, output), (None, False))
        if grad is not None and node.hooks and node.hooks.get(output):
            grad = _run_hooks(node.hooks[output], grad, on_tensors)
        if grad is not None and edge in targets:
            sums[edge] = (grad, False)
            grad = None if final else grad
        grads.append(grad)
    return grads if len(grads) > 1 and any(grad is not None for grad in grads) else grads[0]


def _add(sums: Sums, heap: Heap, edge: Any, part: Any, source: Any) -> None:
    """Add `part`, which a node made from `source`, to the gradient of `edge`."""
    known = sums.get(edge)
    if type(edge) is tuple:
        node, output = edge
        like = node.layouts[output]
        if known is None:
            heappush(heap, (-node.sequence, node))
    else:
        like = edge._layout or layout_of(edge)

    if known is None and type(part) is ndarray and part.base is None and type(source) is not list:
        if part.shape == like.shape and part.dtype is like.dtype:  # the usual case, in short
            sums[edge] = (part, part is not source and part.flags.writeable)
            return
    if type(part) is Scattered:
        if known is None or (mode.grad_enabled and isinstance(part.values, TensorState)):
            part = SCATTER(part.values, like.shape, part.where, part.lookup)
        else:
            total = known[0] if known[1] else CAST(known[0], like.dtype)
            sums[edge] = (quiet().run(ADD_AT, total, *part), True)
            return
    array = part if type(part) is ndarray or not isinstance(part, TensorState) else part._array
    if array.shape != like.shape:
        part = quiet().run(SUM_TO, part, like.shape)
    if array.dtype is not like.dtype and array.dtype != like.dtype:
        part = quiet().run(CAST, part, like.dtype)
    if known is not None and known[1] and type(part) is ndarray:
        quiet().run(copies.add, known[0], part)
        return
    if known is not None:
        part, source = quiet().run(ADD, known[0], part), None
    if type(part) is not ndarray:
        sums[edge] = (np.asarray(part) if isinstance(part, np.generic) else part, False)
    else:
        sources = source if type(source) is list else [source]
        shared = any(overlaps(part, each) for each in sources if type(each) is ndarray)
        sums[edge] = (part, part.flags.writeable and not shared)


def _leading_to(targets: Collection[Any], roots: Sequence[Edge]) -> set[Edge]:
    """Return the targets, and the edges from which one can be reached."""
    # Nothing older than the oldest target can lead to it, but anything may lead to a leaf.
    oldest = min((edge[0].sequence if type(edge) is tuple else 0 for edge in targets), default=0)
    useful: set[Edge] = set(targets)
    for node in nodes_behind(roots, oldest=oldest):
        if not useful.isdisjoint(node.edges):
            useful.update([(node, output) for output in range(len(node.layouts))])
    return useful


def own_copy(grad: Any) -> Tensor:
    """Return a gradient as a tensor that the user may write to, as other edges may share it."""
    tensor = grad if isinstance(grad, TensorState) else wrap(np.asarray(grad))
    copy: Tensor = CAST(tensor, tensor._array.dtype)
    return copy


def _run_hooks(hooks: Hooks, grad: Any, on_tensors: bool) -> Any:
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


_accumulating = threading.RLock()
if sys.platform != "win32":
    os.register_at_fork(
        before=_accumulating.acquire,
        after_in_parent=_accumulating.release,
        after_in_child=_accumulating.release,
    )


def _accumulate(tensor: Tensor, grad: Any, owned: bool) -> None:
    """Add an array to a tensor's `grad`, or add a tensor and record that."""
    current = tensor._grad
    if isinstance(grad, TensorState):
        with set_grad_enabled(True):
            tensor._grad = own_copy(grad) if current is None else current + grad
    elif current is not None:
        apply(ACCUMULATE, current, wrap(grad))
    elif owned and grad.strides == tensor._array.strides:
        tensor._grad = wrap(grad)
        tensor._grad._layout = tensor._layout
    else:
        tensor._grad = apply(COPY_LIKE, wrap(grad), tensor)


def hooks_of(tensor: Tensor) -> Hooks:
    """Return the table of the hooks on a tensor's gradient."""
    edge = edge_of(tensor)
    if isinstance(edge, tuple):
        node, output = edge
        node.hooks = node.hooks or {}
        return node.hooks.setdefault(output, {})
    if tensor._leaf_hooks is None:
        tensor._leaf_hooks = {}
    return tensor._leaf_hooks


def retain(tensor: Tensor) -> None:
    """Make backward passes add to the `grad` of a tensor that is not a leaf."""
    reference = weakref.ref(tensor)

    def keep(grad: Tensor) -> None:
        if (target := reference()) is not None:
            with _accumulating:  # in a hook, the grad mode is `create_graph`
                _accumulate(target, grad if mode.grad_enabled else grad._array, False)

    if type(edge_of(tensor)) is tuple:
        hooks_of(tensor)[RETAIN] = keep


def backward(
    seeds: Iterable[tuple[Any, Any]],
    retain_graph: bool,
    create_graph: bool,
    inputs: Sequence[Tensor] | None = None,
) -> None:
    """Add to the `grad` of every leaf, or only of `inputs`. On an error, no leaf's has changed."""
    if inputs is None:
        sums = propagate(seeds, retain_graph, create_graph)
    else:
        if not inputs:
            raise RuntimeError("the 'inputs' argument to backward() cannot be empty")
        targets = set(map(edge_of, inputs))
        for tensor in inputs:
            retain(tensor)
        found = propagate(seeds, retain_graph, create_graph, targets)
        sums = {edge: found[edge] for edge in found.keys() & targets if type(edge) is not tuple}
    with _accumulating:  # threads that share a parameter take turns
        for leaf, (grad, owned) in sums.items():
            if leaf._requires_grad:
                _accumulate(leaf, grad, owned)
    while (waiting := mode.after_backward) and not _within_a_pass():
        waiting.pop(next(iter(waiting)))()


def _within_a_pass() -> bool:
    """Tell whether a hook or a custom Function has started this backward pass inside another."""
    return any(frame.f_code is _propagate.__code__ for frame, _ in walk_stack(sys._getframe()))


def clear_gradients(leaves: Iterable[Tensor], set_to_none: bool) -> None:
    """Forget the leaves' gradients, or fill them with zeros and drop their history."""
    for leaf in leaves:
        if set_to_none:
            leaf._grad = None
        elif leaf._grad is not None:
            leaf._grad._edge, leaf._grad._requires_grad = None, False
            leaf._grad.zero_()
