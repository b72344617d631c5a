"""Reading the values and gradients of a recorded graph without changing it."""

from __future__ import annotations

import numbers
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.ancestry import ancestry, is_intact, node_of, nodes_behind
from tinygrad_lite.core.backward import edge_of
from tinygrad_lite.core.graph import Node
from tinygrad_lite.core.modes import enable_grad
from tinygrad_lite.core.observers import Listener, observing
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.plan import OUT, Plan
from tinygrad_lite.core.state import array_of, wrap
from tinygrad_lite.explain.gradients import gradients
from tinygrad_lite.explain.graph import Graph, GraphNode
from tinygrad_lite.kernels.elementwise.formula import Formula
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.nn import Module
from tinygrad_lite.ops.products import LINEARS
from tinygrad_lite.utils._snapshot import preserved

__all__ = ["draw_graph"]

Vertex = Any  # an edge: a leaf, or a node and the number of one of its outputs
Known = dict[int, Any]  # of one output: its op's arguments by position, and at -1 its value


def _op_of(node: Node) -> Op | None:
    return node.derivative.op if isinstance(node.derivative, Plan) else None


def _shape(vertex: Vertex) -> tuple[int, ...]:
    return tuple((vertex[0].layouts[vertex[1]] if type(vertex) is tuple else vertex).shape)


def _saved(node: Node) -> Known:
    """Return what `node` saved for its derivative, except what has been written to since."""
    if node.saved is None or not isinstance(node.derivative, Plan):
        return {}
    known = dict(enumerate(node.saved[:OUT]))
    if node.derivative.op.definition is None:
        known[OUT] = node.saved[OUT]
    for position in node.derivative.dropped:
        del known[position]
    for position, counter, version in node.watched:
        if counter[0] != version:
            known.pop(position, None)
    return known


def _run(compute: Callable[[], Tensor]) -> tuple[Tensor, dict[Vertex, Known]]:
    """Return `compute()`, and for each output that it recorded, the value and any new inputs."""
    heard: dict[Vertex, Known] = {}

    def hear(op: Op, arguments: tuple[Any, ...], result: Tensor) -> None:
        node = node_of(result._edge)
        # After an unrecorded write, a tensor still has the node of its earlier value.
        if node is not None and _op_of(node) is op and result._edge not in heard:
            known = heard[result._edge] = {OUT: result._array.copy()}
            for position, (argument, edge) in enumerate(zip(arguments, node.edges, strict=True)):
                unheard = edge is None or (type(edge) is tuple and edge not in heard)
                if unheard and argument is not result:
                    is_tensor = isinstance(argument, Tensor)
                    known[position] = argument._array.copy() if is_tensor else argument

    with enable_grad(), observing(Listener(hear)):
        return compute(), heard


def _recompute(vertex: Vertex, known: Known, values: Mapping[Any, Array]) -> Array | None:
    """Run the op behind `vertex` again, if all its arguments are known."""
    (node, output), arguments = vertex, []
    if (op := _op_of(node)) is None:
        return None
    for position, edge in enumerate(node.edges):
        if position not in known and edge not in values:
            return None
        argument = known[position] if position in known else values[edge]
        if edge is not None and np.shape(argument) != _shape(edge):
            return None
        arguments.append(wrap(argument.copy()) if isinstance(argument, np.ndarray) else argument)
    try:
        result: Any = apply(op, *arguments)
    except RuntimeError:  # a leaf has been given another shape or dtype since
        return None
    array: Array = (result[output] if type(result) is tuple else result)._array
    return array if array.shape == _shape(vertex) else None


def _operation_name(node: Node, output: int) -> str:
    if (op := _op_of(node)) is None:
        name = re.sub(r"Backward0?$", "", node.name())
    else:
        name = "linear" if op in LINEARS else op.name
    return f"{name}[{output}]" if output else name


def _is_operand(node: Node, argument: object) -> bool:
    """Tell a constant worth drawing from an option such as an axis."""
    if isinstance(argument, np.ndarray):
        return True
    op = _op_of(node)
    return isinstance(argument, numbers.Real) and op is not None and isinstance(op.forward, Formula)


class _Reading:
    """What can be learnt of the `limit` nodes and leaves nearest to `loss`.

    A node does not keep its output. A value is known if it is that of a tensor in hand, if a
    derivative saved it, or if the operation can be run again on inputs that are known.
    """

    def __init__(
        self,
        loss: Tensor,
        heard: dict[Vertex, Known],
        named: Mapping[str, Tensor],
        limit: int | None,
    ) -> None:
        array_of(loss, "loss")
        whole = ancestry([edge_of(loss)])
        leaves = [vertex for vertex in whole[:limit] if isinstance(vertex, Tensor)]
        nodes: list[Vertex] = [vertex for vertex in whole[:limit] if type(vertex) is tuple]
        nodes.sort(key=lambda vertex: (vertex[0].sequence, vertex[1]))  # each after its inputs
        self.drawn: list[Vertex] = [*leaves, *nodes]
        self.omitted = len(whole) - len(self.drawn)
        self.known = {vertex: heard.get(vertex, {}) | _saved(vertex[0]) for vertex in nodes}
        self.names: dict[object, str] = {
            edge_of(tensor) if tensor.requires_grad else id(tensor._array): name
            for name, tensor in reversed([*named.items()])
        }
        tensors = (*leaves, *named.values(), loss)
        in_hand = {edge_of(tensor): tensor for tensor in tensors if tensor.requires_grad}
        self.values = {vertex: tensor._array for vertex, tensor in in_hand.items()}
        self.recomputed: set[Vertex] = set()
        self._find_values()

        self.notes = ["* recomputed from the present values of its inputs"] * bool(self.recomputed)
        if is_intact(nodes_behind(whole[:1])):
            self.grads = gradients(loss, self.drawn)
            self.notes += ["Gradients are those of the sum of the result."] * (loss.numel() != 1)
        else:
            self.grads = {
                at: np.array(t._grad._array) for at, t in in_hand.items() if t._grad is not None
            }
            self.notes += ["The graph was freed or its tensors changed: gradients are from .grad."]

    def _find_values(self) -> None:
        for vertex, known in self.known.items():
            for position, value in known.items():
                if (
                    type(source := vertex if position == OUT else vertex[0].edges[position])
                    is tuple
                ):
                    self.values.setdefault(source, value)
        for vertex, known in self.known.items():
            if vertex not in self.values:
                if (value := _recompute(vertex, known, self.values)) is not None:
                    self.values[vertex] = value
                    self.recomputed.add(vertex)

    def graph(self) -> Graph:
        """Return the findings, with a node for each constant that is known."""
        nodes: list[GraphNode] = []
        indices: dict[Vertex, int] = {}
        for vertex in self.drawn:
            inputs, cut, operation = [], False, ""
            if type(vertex) is tuple:
                operation = _operation_name(*vertex)
                for index, edge in enumerate(vertex[0].edges):
                    if edge is not None:
                        inputs += [indices[edge]] if edge in indices else []
                        cut |= edge not in indices
                    elif _is_operand(vertex[0], constant := self.known[vertex].get(index)):
                        inputs.append(len(nodes))
                        name, copy = self.names.get(id(constant), ""), np.array(constant)
                        nodes.append(GraphNode(name, "", "constant", copy.shape, copy, None, ()))
            indices[vertex] = len(nodes)
            nodes.append(GraphNode(
                self.names.get(vertex, ""), operation, "operation" if operation else "leaf",
                _shape(vertex),
                np.array(self.values[vertex]) if vertex in self.values else None,
                self.grads.get(vertex),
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
