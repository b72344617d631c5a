"""A recorded graph as data, as a table, and as a drawing by Graphviz."""

from __future__ import annotations

import html
import io
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from tinygrad_lite._extras import from_extra
from tinygrad_lite.explain import display
from tinygrad_lite.explain.display import printable
from tinygrad_lite.explain.figures import GLOW, GREY, INK, RED, Plottable
from tinygrad_lite.kernels.runtime.memory import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["Graph", "GraphNode"]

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
class Graph(Plottable):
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
        graphviz = from_extra("explain", "graphviz")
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
            fill = GLOW if index == len(self) - 1 else _FILLS[node.kind]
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
        image = from_extra("explain", "PIL.Image").open(io.BytesIO(self._rendered("png")))
        points_per_pixel = 72 * min(1 / 110, 14 / max(image.size))
        width, height = (max(points_per_pixel * side, 72) for side in image.size)
        ax = self._axes_or_new(ax, (width, height))
        ax.imshow(image)
        ax.set_axis_off()
        return ax

    def _title(self) -> str:
        more = f", and {self.omitted:,} more beyond the limit" if self.omitted else ""
        return f"Graph of {display.counted(len(self), 'node')}{more}"

    def __repr__(self) -> str:
        rows = [["", "node", "inputs", "shape", "value", "gradient"]]
        for index, node in enumerate(self.nodes):
            title, *rest = node._cells()
            inputs = ", ".join([*map(str, node.inputs), *["…"] * node.cut])
            rows.append([str(index), title, printable(inputs, 24), *rest])
        return display.text_table(self._title(), display.abridged(rows), self.notes)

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
