"""Reading a recorded graph without changing it, as data and as a drawing by Graphviz."""

from __future__ import annotations

import html
import io
import numbers
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.ancestry import ancestry, is_intact, node_of, nodes_behind
from tinygrad_lite.core.backward import edge_of, propagate, seed
from tinygrad_lite.core.graph import Node
from tinygrad_lite.core.hooks import RETAIN
from tinygrad_lite.core.modes import enable_grad
from tinygrad_lite.core.observers import Listener, observing
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.plan import OUT, Plan
from tinygrad_lite.core.state import array_of, wrap
from tinygrad_lite.explain import display
from tinygrad_lite.explain.display import GREY, INK, RED, printable
from tinygrad_lite.kernels.elementwise.formula import Formula
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.nn import Module
from tinygrad_lite.ops.creation import ones_like
from tinygrad_lite.ops.products import LINEARS
from tinygrad_lite.utils._snapshot import preserved

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["Graph", "GraphNode", "draw_graph"]

_FILLS = {"operation": "#ffffff", "leaf": "#dcebfa", "constant": "#eef0f2"}
_MOST_LISTED = 6
_LONGEST_EDGE = 8  # in rows
_MOST_INCHES = 40  # of a bitmap


@dataclass(frozen=True, eq=False, repr=False)
class GraphNode:
    """A tensor in the graph. `value` and `grad` are copies, or None where they are not known."""

    name: str  # the one that the user gave, if any
    operation: str  # empty unless `kind` is "operation"
    kind: Literal["operation", "leaf", "constant"]
    shape: tuple[int, ...]
    value: Array | None
    grad: Array | None
    inputs: tuple[int, ...]  # indices in `Graph.nodes`
    recomputed: bool = False  # the value was worked out again from those of the inputs
    cut: bool = False  # some inputs lie beyond the limit

    def _title(self) -> str:
        parts = printable(self.name), printable(self.operation)
        return " = ".join(filter(None, parts)) or self.kind

    def _cells(self) -> list[str]:
        """Return the title, shape, value and gradient as text."""
        value = "not kept" if self.value is None else display.summary(self.value, _MOST_LISTED)
        grad = "" if self.grad is None else display.summary(self.grad, _MOST_LISTED)
        return [self._title(), str(self.shape), value + "*" * self.recomputed, grad]

    def __repr__(self) -> str:
        return "GraphNode({}, shape={}, value={}, grad={})".format(*self._cells())


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """The `nodes` behind a loss, each after its inputs. Index it by position or by name.

    `omitted` counts those beyond the limit, and `notes` say what the reader should know.
    """

    nodes: tuple[GraphNode, ...]
    omitted: int
    notes: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.nodes)

    def __getitem__(self, node: int | str) -> GraphNode:
        if isinstance(node, str):
            return {known.name: known for known in self.nodes if known.name}[node]
        return self.nodes[node]

    def to_graphviz(self) -> Any:
        """Return a `graphviz.Digraph`, whose `source` is in the DOT language."""
        import graphviz  # type: ignore[import-untyped, unused-ignore]

        font = {"fontname": "Helvetica", "fontsize": "11", "fontcolor": INK}
        notes = _label([(note, GREY, False) for note in self.notes]) if self.notes else ""
        drawing = graphviz.Digraph(
            graph_attr=font | {"label": notes, "ranksep": "0.3", "pad": "0.15"},
            node_attr=font | {"shape": "box", "style": "rounded,filled", "color": GREY},
            edge_attr={"color": GREY, "arrowsize": "0.7"},
        )
        far = self._far_edges()
        numbered = {source for source, _ in far}
        for index, node in enumerate(self.nodes):
            title, shape, value, grad = node._cells()
            lines = [(f"#{index} {title}" if index in numbered else title, INK, True)]
            lines += [(f"shape {shape}", GREY, False)] * bool(node.shape)
            lines += [(f"value {value}", GREY if node.value is None else INK, False)]
            lines += [(f"grad {grad}", RED, False)] * bool(grad)
            fill = display.GLOW if index == len(self) - 1 else _FILLS[node.kind]
            drawing.node(str(index), _label(lines), fillcolor=fill)
            drawing.edges((str(at), str(index)) for at in node.inputs if (at, index) not in far)
            stubs = [f"#{at} {self.nodes[at]._title()}" for at in node.inputs if (at, index) in far]
            stubs += [f"{self.omitted:,} more nodes"] * node.cut
            for number, text in enumerate(stubs):
                stub = f"{index}.{number}"
                drawing.node(stub, _label([(text, GREY, False)]), style="rounded,dashed")
                drawing.edge(stub, str(index), style="dashed")
        return drawing

    def _far_edges(self) -> set[tuple[int, int]]:
        """Return the edges that span so many rows that routing them would take dot minutes."""
        rows = [0] * len(self)  # counted from the loss
        edges = [(at, index) for index, node in enumerate(self.nodes) for at in node.inputs]
        for source, target in reversed(edges):
            rows[source] = max(rows[source], rows[target] + 1)
        return {(at, index) for at, index in edges if rows[at] - rows[index] > _LONGEST_EDGE}

    def _rendered(self, kind: str) -> bytes:
        drawing = self.to_graphviz()
        if kind == "png":
            drawing.attr(dpi="130", size=str(_MOST_INCHES))
        image: bytes = drawing.pipe(format=kind)
        return image

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the drawing to a file whose name ends in .svg, .png, .pdf or .dot."""
        file = Path(path)
        kind = file.suffix.lower().removeprefix(".")
        if kind not in ("svg", "png", "pdf", "dot"):
            raise ValueError(f"path must end in .svg, .png, .pdf or .dot, got {str(file)!r}")
        file.write_bytes(
            self.to_graphviz().source.encode() if kind == "dot" else self._rendered(kind)
        )

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the graph as an image, and return the axes. A large one reads better as SVG."""
        from PIL import Image

        image = Image.open(io.BytesIO(self._rendered("png")))
        inches_per_pixel = min(1 / 110, 14 / max(image.size))
        width, height = (max(inches_per_pixel * side, 1) for side in image.size)
        ax = display.axes_or_new(ax, (width, height))
        ax.imshow(image)
        ax.set_axis_off()
        return ax

    def _title(self) -> str:
        more = f", and {self.omitted:,} more beyond the limit" if self.omitted else ""
        return f"Graph of {len(self):,} node{'s' * (len(self) != 1)}{more}"

    def __repr__(self) -> str:
        rows = [["", "node", "inputs", "shape", "value", "gradient"]]
        for index, node in enumerate(self.nodes):
            title, *rest = node._cells()
            inputs = ", ".join([*map(str, node.inputs), *["…"] * node.cut])
            rows.append([str(index), title, printable(inputs, 24), *rest])
        return "\n".join([display.text_table(self._title(), rows), *self.notes])

    def _repr_html_(self) -> str:
        return display.html_image(self._rendered("svg"), "svg+xml", self._title())


def _label(lines: list[tuple[str, str, bool]]) -> str:
    """Return an HTML-like label, from each line's text, colour and whether it is bold."""
    rows = []
    for text, colour, bold in lines:
        # Graphviz expands escapes such as \N even here.
        text = html.escape(text).replace("\\", "\\\\")
        text = f"<b>{text}</b>" if bold else text
        rows.append(f'<tr><td><font color="{colour}">{text}</font></td></tr>')
    return f'<<table border="0" cellspacing="0" cellpadding="1">{"".join(rows)}</table>>'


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


def _gradients(loss: Tensor, nodes: Sequence[Node], wanted: Sequence[Vertex]) -> dict[Any, Array]:
    """Differentiate the sum of `loss`, without the hooks that `retain_grad` writes through."""
    hooks = {node: node.hooks for node in nodes if node.hooks}
    try:
        for node, tables in hooks.items():
            node.hooks = {
                output: {key: hook for key, hook in table.items() if key is not RETAIN}
                for output, table in tables.items()
            }
        sums = propagate([seed(loss, ones_like(loss))], True, False, {*wanted})
    finally:
        for node, tables in hooks.items():
            node.hooks = tables
    return {vertex: sums[vertex][0] for vertex in wanted if vertex in sums}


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
        if is_intact(every := nodes_behind(whole[:1])):
            self.grads = _gradients(loss, every, self.drawn)
            self.notes += ["Gradients are those of the sum of the result."] * (loss.numel() != 1)
        else:
            self.grads = {at: t._grad._array for at, t in in_hand.items() if t._grad is not None}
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
