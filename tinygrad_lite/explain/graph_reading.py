"""Reading the values and gradients of a recorded graph, and leaving it as it was.

A node does not keep its output. A value is known if it is that of a tensor in hand, if a
derivative saved it, or if the operation can be run again on inputs that are known.
"""

from __future__ import annotations

import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import backward as engine
from tinygrad_lite.core.builtin_ops import BROADCAST_TO, CAST
from tinygrad_lite.core.definitions import Fused
from tinygrad_lite.core.graph import Node
from tinygrad_lite.core.hooks import RETAIN
from tinygrad_lite.core.modes import enable_grad
from tinygrad_lite.core.op import Op, RuleNode, apply
from tinygrad_lite.core.state import array_of, wrap
from tinygrad_lite.explain.graph import Graph, GraphNode
from tinygrad_lite.explain.preserving import overhearing, preserved
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.nn import Module
from tinygrad_lite.ops.creation import ones_like
from tinygrad_lite.ops.products import LINEAR
from tinygrad_lite.ops.reductions import MEAN, SUM
from tinygrad_lite.ops.reshaping import RESHAPE, SQUEEZE, UNSQUEEZE
from tinygrad_lite.utils._snapshot import ancestry

__all__ = ["draw_graph"]

Vertex = Node | Tensor
Known = dict[int, Any]  # of one operation: arguments by place, and at -1 the output

# Options that no derivative saves, by place, but that the shape of the output gives away.
_OPTIONS: dict[Op, Callable[[Any], Known]] = {
    **dict.fromkeys([SUM, MEAN], lambda node: {2: len(node.shape) == len(node.edges[0].shape)}),
    **dict.fromkeys([RESHAPE, SQUEEZE, UNSQUEEZE, BROADCAST_TO], lambda node: {1: node.shape}),
    CAST: lambda node: {1: node.dtype},
}


def _saved(node: Node) -> Known:
    """Return what `node` saved for its derivative, except what has been written to since."""
    known: Known = {}
    if node.saved is not None and isinstance(node, RuleNode):
        for _, rule, values in node.saved:
            pairs = zip(rule.sources, values, strict=True)
            known.update((place, value) for place, value in pairs if place is not None)
    elif node.saved is not None and isinstance(node.operation, Fused):
        known.update(enumerate(node.saved[0]))
    for place, counter, version in node.watched:
        if counter[0] != version:
            known.pop(place, None)
    return known


def _run(compute: Callable[[], Tensor]) -> tuple[Tensor, dict[Node, Known]]:
    """Return `compute()`, and for each node that it made, the output and any new inputs."""
    heard: dict[Node, Known] = {}

    def hear(operation: Any, arguments: tuple[Any, ...], result: Tensor) -> None:
        node = result._edge
        # After an unrecorded write, a tensor still has the node of its earlier value.
        if isinstance(node, Node) and node.operation is operation and node not in heard:
            known = heard[node] = {-1: result._array.copy()}
            for place, (argument, edge) in enumerate(zip(arguments, node.edges, strict=True)):
                unheard = edge is None or (isinstance(edge, Node) and edge not in heard)
                if unheard and argument is not result:
                    is_tensor = isinstance(argument, Tensor)
                    known[place] = argument._array.copy() if is_tensor else argument

    with enable_grad(), overhearing(hear):
        return compute(), heard


def _recompute(node: Node, known: Known, values: Mapping[Any, Array]) -> Array | None:
    """Run the operation of `node` again, if all its arguments are known."""
    operation = node.operation
    arguments: list[Any] = []
    if not isinstance(node, RuleNode) and not isinstance(operation, Fused):
        return None
    if operation in _OPTIONS:
        known = _OPTIONS[operation](node) | known
    for place, edge in enumerate(node.edges):
        if place not in known and edge not in values:
            return None
        argument = known[place] if place in known else values[edge]
        if edge is not None and np.shape(argument) != tuple(edge.shape):
            return None
        arguments.append(argument if edge is None else wrap(np.asarray(argument).copy()))
    if isinstance(operation, Fused):
        for place, _, _ in node.watched:
            if node.edges[place] is None:
                arguments[place] = wrap(arguments[place].copy())
        return operation.apply(*arguments)._array
    try:
        result = apply(operation, *arguments)._array
    except RuntimeError:  # a leaf has been given another shape or dtype since
        return None
    return result if result.shape == node.shape else None


def _gradients(loss: Tensor, whole: Sequence[Vertex], wanted: Sequence[Vertex]) -> dict[Any, Array]:
    """Differentiate the sum of `loss`, without the hooks that `retain_grad` writes through."""
    hooks = {node: node.hooks for node in whole if isinstance(node, Node) and node.hooks}
    try:
        for node, table in hooks.items():
            node.hooks = {key: hook for key, hook in table.items() if key is not RETAIN}
        sums = engine.propagate([engine.seed(loss, ones_like(loss), False)], True, False, {*wanted})
    finally:
        for node, table in hooks.items():
            node.hooks = table
    return {vertex: sums[vertex][0] for vertex in wanted if vertex in sums}


def _is_intact(whole: Sequence[Vertex]) -> bool:
    try:
        for vertex in whole:
            if isinstance(vertex, Node):
                vertex.as_shown()[0].check_saved()
    except RuntimeError:
        return False
    return True


def _operation_name(node: Node) -> str:
    call, place = node.as_shown()
    if call is not node:
        return f"{call.operation.__name__}[{place}]" if place else str(call.operation.__name__)
    return "linear" if node.operation is LINEAR else str(node.operation.name)


def _is_operand(node: Node, argument: object) -> bool:
    """Tell a constant worth drawing from an option such as an axis."""
    if isinstance(argument, np.ndarray):
        return True
    return isinstance(argument, numbers.Real) and isinstance(node.operation, Pointwise)


class _Reading:
    """What can be learnt of the `limit` nodes and leaves nearest to `loss`."""

    def __init__(
        self, loss: Tensor, heard: dict[Node, Known], named: Mapping[str, Tensor], limit: int | None
    ) -> None:
        array_of(loss, "loss")
        whole = ancestry(engine.edge_of(loss), set())
        leaves = [vertex for vertex in whole[:limit] if isinstance(vertex, Tensor)]
        nodes = [vertex for vertex in whole[:limit] if isinstance(vertex, Node)]
        nodes.sort(key=lambda node: -node.rank)  # the oldest first, so each follows its inputs
        self.drawn: list[Vertex] = [*leaves, *nodes]
        self.omitted = len(whole) - len(self.drawn)
        self.known = {node: heard.get(node, {}) | _saved(node) for node in nodes}
        self.names: dict[object, str] = {
            engine.edge_of(tensor) if tensor.requires_grad else id(tensor._array): name
            for name, tensor in reversed([*named.items()])
        }
        tensors = (*leaves, *named.values(), loss)
        in_hand = {engine.edge_of(tensor): tensor for tensor in tensors if tensor.requires_grad}
        self.values = {vertex: tensor._array for vertex, tensor in in_hand.items()}
        self.recomputed: set[Node] = set()
        self._find_values()

        self.notes = ["* recomputed from the present values of its inputs"] * bool(self.recomputed)
        if _is_intact(whole):
            self.grads = _gradients(loss, whole, self.drawn)
            self.notes += ["Gradients are those of the sum of the result."] * (loss.numel() != 1)
        else:
            self.grads = {at: t._grad._array for at, t in in_hand.items() if t._grad is not None}
            self.notes += ["The graph was freed or its tensors changed: gradients are from .grad."]

    def _find_values(self) -> None:
        for node, known in self.known.items():
            for place, value in known.items():
                if isinstance(vertex := node if place < 0 else node.edges[place], Node):
                    self.values.setdefault(vertex, value)
        for node, known in self.known.items():
            if node not in self.values:
                if (value := _recompute(node, known, self.values)) is not None:
                    self.values[node] = value
                    self.recomputed.add(node)

    def graph(self) -> Graph:
        """Return the findings, with a node for each constant that is known."""
        nodes: list[GraphNode] = []
        places: dict[Vertex, int] = {}
        for vertex in self.drawn:
            inputs, cut, operation = [], False, ""
            if isinstance(vertex, Node):
                operation = _operation_name(vertex)
                for place, edge in enumerate(vertex.as_shown()[0].edges):
                    if edge is not None:
                        inputs += [places[edge]] if edge in places else []
                        cut |= edge not in places
                    elif _is_operand(vertex, constant := self.known[vertex].get(place)):
                        inputs.append(len(nodes))
                        name, copy = self.names.get(id(constant), ""), np.array(constant)
                        nodes.append(GraphNode(name, "", "constant", copy.shape, copy, None, ()))
            places[vertex] = len(nodes)
            nodes.append(GraphNode(
                self.names.get(vertex, ""), operation, "operation" if operation else "leaf",
                tuple(vertex.shape),
                np.array(self.values[vertex]) if vertex in self.values else None,
                np.array(self.grads[vertex]) if vertex in self.grads else None,
                tuple(inputs), vertex in self.recomputed, cut,
            ))  # fmt: skip
        return Graph(tuple(nodes), self.omitted, tuple(self.notes))


def draw_graph(
    loss: Tensor | Callable[[], Tensor],
    names: Module | Mapping[str, Tensor] | None = None,
    limit: int | None = 200,
) -> Graph:
    """Return the graph behind `loss`, with shapes, values and gradients, ready to be drawn.

    No `grad` changes, and the graph can still be differentiated. Given a function without
    arguments, this runs it and so sees every value. `names` is a model, or tensors by name.
    Only the `limit` operations and leaves nearest to the loss are included, or all with None.

    >>> w = tensor(3.0, requires_grad=True)
    >>> draw_graph(w * w, {"w": w})["w"]
    GraphNode(w, shape=(), value=3, grad=6)
    """
    if limit is not None and (not isinstance(limit, numbers.Integral) or limit < 1):
        raise ValueError(f"limit must be a positive integer or None, got {limit!r}")
    if not isinstance(names, Module | Mapping | None):
        raise TypeError(f"names must be a Module or a dict of tensors, got {type(names).__name__}")
    named = dict(names.named_parameters() if isinstance(names, Module) else names or {})
    for name, tensor in named.items():
        array_of(tensor, f"names[{name!r}]")
    with preserved(loss):  # the user's code runs here, if only in hooks
        result, heard = _run(loss) if callable(loss) else (loss, {})
        return _Reading(result, heard, named, limit).graph()
