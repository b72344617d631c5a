"""Taking gradients from a recorded graph, and leaving it and every `grad` as they are."""

from __future__ import annotations

import contextlib
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.accumulation import Sums, summed
from tinygrad_lite.core.ancestry import nodes_behind
from tinygrad_lite.core.backward import edge_of, propagate, seed
from tinygrad_lite.core.graph import Edge, Node
from tinygrad_lite.core.hooks import RETAIN
from tinygrad_lite.core.observers import Observer, PullBack, observing
from tinygrad_lite.core.state import layout_of
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.nn.modules.hooks import _Tap
from tinygrad_lite.ops.creation import ones_like


@contextlib.contextmanager
def _hooks_off(nodes: Iterable[Node], every: bool) -> Iterator[None]:
    """Take off every hook, or only those that `retain_grad` writes through."""
    hooks = {node: node.hooks for node in nodes if node.hooks}
    try:
        for node, tables in hooks.items():
            node.hooks = {
                output: {key: hook for key, hook in table.items() if key is not RETAIN}
                for output, table in tables.items()
                if not every
            }
        yield
    finally:
        for node, tables in hooks.items():
            node.hooks = tables


def gradients(loss: Tensor, wanted: Iterable[Edge]) -> dict[Any, Array]:
    """Return a copy of the gradient of the sum of `loss`, for each `wanted` edge that gets one."""
    targets = {*wanted}
    with _hooks_off(nodes_behind([edge_of(loss)]), every=False):
        sums = propagate([seed(loss, ones_like(loss))], True, False, targets)
    return {edge: np.array(grad) for edge, (grad, _) in sums.items() if edge in targets}


class Piece(Observer):
    """The part of a graph from one edge back to its `ends`: leaves, and edges among `stops`."""

    def __init__(self, edge: tuple[Node, int], stops: Container[Any]) -> None:
        self._edge = edge
        self.nodes = [*nodes_behind(edge[0].edges, stops), edge[0]]
        inputs = (each for node in self.nodes for each in node.edges)
        self.ends = dict.fromkeys(end for end in inputs if isinstance(end, Tensor) or end in stops)
        self._sums: Sums = {}

    def times(self, gradient: Array) -> dict[Any, Array]:
        """Return what each end is passed if `gradient` arrives. Users' hooks see none of this."""
        self._sums = {}
        with _hooks_off(self.nodes, every=True), observing(self):
            propagate([(self._edge, gradient)], True, False)
        return {end: np.array(self._sums[end][0]) for end in self.ends if end in self._sums}

    def pull_back(
        self, proceed: PullBack, node: Node, grad: Any, edges: Sequence[Edge], on_tensors: bool
    ) -> Sequence[Any]:
        """Keep the parts that are bound for the ends, so that the pass goes no further."""
        if node.name() == f"{_Tap.__name__}Backward":  # which calls a module's backward hooks
            grads = grad if isinstance(grad, list) else [grad]
            parts = [None] * (len(edges) - len(grads)) + grads
        else:
            parts = list(proceed(node, grad, edges, on_tensors))
        end: Any
        for position, end in enumerate(edges):
            if end in self.ends and (part := parts[position]) is not None:
                like = end[0].layouts[end[1]] if type(end) is tuple else layout_of(end)
                self._sums[end] = summed(self._sums.get(end), part, like, grad)
                parts[position] = None
        return parts
