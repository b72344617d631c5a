"""The backward pass: the chain rule, applied to each node from the newest to the oldest.

`sums` holds each edge's gradient so far. A node takes its own out, and adds a *part* to the sum of
each input. Whatever is left at the end belongs to leaves.
"""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterable, Sequence
from heapq import heappop, heappush
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy import ndarray

from tinygrad_lite.core.accumulation import Sums, accumulate, summed
from tinygrad_lite.core.ancestry import leading_to
from tinygrad_lite.core.gradient_hooks import retain, run_hooks, run_waiting
from tinygrad_lite.core.graph import Edge, Node
from tinygrad_lite.core.modes import mode, set_grad_enabled
from tinygrad_lite.core.observers import constant
from tinygrad_lite.core.state import TensorState, array_of, layout_of, wrap
from tinygrad_lite.core.views import refresh_view

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

Heap = list[tuple[int, tuple[Node, int]]]  # edges with a gradient, by negated sequence number

# The gradient of a loss with respect to itself, by item size. All passes share it.
_ONE = {size: np.ones((), f"f{size}") for size in (4, 8)}
for _one in _ONE.values():
    _one.flags.writeable = False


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
        shared = array.ndim == 0 and array.itemsize in _ONE
        return edge, _ONE[array.itemsize] if shared else np.ones_like(array)
    if array_of(gradient, "gradient").shape != array.shape:
        raise RuntimeError(
            f"Mismatch in shape: the gradient has shape {gradient._array.shape} "
            f"and the output has shape {array.shape}"
        )
    return edge, gradient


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
            retain(tensor, edge_of(tensor))
        found = propagate(seeds, retain_graph, create_graph, targets)
        sums = {edge: found[edge] for edge in found.keys() & targets if type(edge) is not tuple}
    accumulate(sums)
    if mode.after_backward:
        run_waiting(_propagate)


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
    on_tensors = create_graph or any(observer.follows_gradients for observer in mode.observers)
    with set_grad_enabled(create_graph):
        sums = _propagate(seeds, retain_graph, on_tensors, targets, final)
    if on_tensors and not create_graph:
        return {edge: (grad._array, False) for edge, (grad, _) in sums.items()}
    return sums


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
        _add(sums, heap, (edge,), (grad,), grad)
    useful = None if targets is None else leading_to(targets, list(sums))
    observed: Any = None
    for observer in mode.observers:
        observed = functools.partial(observer.pull_back, observed or _pull_back)

    while heap:
        newest = heappop(heap)[1]
        node = newest[0]
        if len(node.layouts) == 1 and node.hooks is None and targets is None:
            grad, owned = sums.pop(newest)
        else:
            while heap and heap[0][1][0] is node:  # it was queued for each output
                heappop(heap)
            grad, owned = _gather(sums, node, targets or (), final, on_tensors), False
        edges = node.edges
        if useful is not None:
            edges = [edge if edge in useful else None for edge in edges]
            if grad is None or useful.isdisjoint(edges):
                continue
        if node.watched:
            node.check_saved()
        if observed is None:
            parts = node.derivative.pull_back(node, grad, edges, on_tensors)
        else:
            parts = observed(node, grad, edges, on_tensors)
        # A part may share `grad`'s memory. If that was ours, a lone input inherits it.
        source = (
            None if owned and (len(edges) == 1 or (len(edges) == 2 and edges[1] is None)) else grad
        )
        _add(sums, heap, edges, parts, source)
        if node.watched and not retain_graph:
            node.saved = None

    for edge in sums:
        if type(edge) is not tuple and edge._leaf_hooks:
            sums[edge] = (run_hooks(edge._leaf_hooks, sums[edge][0], on_tensors), False)
    return sums


def _pull_back(node: Node, grad: Any, edges: Sequence[Edge], on_tensors: bool) -> Sequence[Any]:
    return node.derivative.pull_back(node, grad, edges, on_tensors)


def _gather(sums: Sums, node: Node, targets: Collection[Any], final: bool, on_tensors: bool) -> Any:
    """Take out the gradients of a node's outputs and run their hooks. Those of targets stay."""
    grads = []
    for output in range(len(node.layouts)):
        grad, _ = sums.pop(edge := (node, output), (None, False))
        if grad is not None and node.hooks and node.hooks.get(output):
            grad = run_hooks(node.hooks[output], grad, on_tensors)
        if grad is not None and edge in targets:
            sums[edge] = (grad, False)
            grad = None if final else grad
        grads.append(grad)
    return grads if len(grads) > 1 and any(grad is not None for grad in grads) else grads[0]


def _add(sums: Sums, heap: Heap, edges: Sequence[Any], parts: Sequence[Any], source: Any) -> None:
    """Add each part, which a node made from `source`, to the gradient of its edge."""
    position = -1  # counted by hand, as `zip` would add a tenth to the cost of a node
    for edge in edges:
        position += 1
        if edge is None or (part := parts[position]) is None:
            continue
        known = sums.get(edge)
        if type(edge) is tuple:
            node, output = edge
            like = node.layouts[output]
            if known is None:
                heappush(heap, (-node.sequence, edge))
        else:
            like = edge._layout or layout_of(edge)

        whole = type(part) is ndarray and part.base is None and type(source) is not list
        if known is None and whole and part.shape == like.shape and part.dtype is like.dtype:
            sums[edge] = (part, part is not source and part.flags.writeable)
        else:  # there is something to add, sum or cast
            sums[edge] = summed(known, part, like, source)
