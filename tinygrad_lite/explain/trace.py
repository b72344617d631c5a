"""The record of a forward pass, and its drawing: a column of units for each step."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from tinygrad_lite.explain import display
from tinygrad_lite.explain.display import (
    BLUE,
    FAINT,
    GREY,
    INK,
    ORANGE,
    Statistics,
    number,
    printable,
)
from tinygrad_lite.kernels.runtime.memory import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["Step", "Trace"]

Role = Literal[
    "input", "hidden", "pre-activation", "activation", "output", "logits", "log-probabilities",
    "probabilities",
]  # fmt: skip


@dataclass(eq=False, repr=False)
class Step:
    """One tensor of a forward pass, as it was when it was made."""

    name: str  # unique in the trace
    operation: str  # the class of a layer, or the names of functions
    role: Role
    values: Array
    unit_axis: int  # the axis of features or channels
    sources: tuple[int, ...] = ()  # the indices of the steps that it was computed from
    parameters: int = 0  # how many it used
    weight: Array | None = None  # of a linear layer with one source

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of `values`."""
        return self.values.shape

    @property
    def units(self) -> int:
        """The number of features or channels."""
        return self.shape[self.unit_axis] if self.shape else 1

    @property
    def statistics(self) -> Statistics:
        """The `mean`, `std`, `min` and `max` of the finite values, and the count `not_finite`."""
        return Statistics.of(self.values)

    @property
    def dead(self) -> int | None:
        """For an activation, how many units are zero at every example and position."""
        if self.role != "activation" or not self.values.size:
            return None
        by_unit = np.moveaxis(np.atleast_1d(self.values), self.unit_axis, 0)
        return int(np.count_nonzero(~by_unit.any(axis=tuple(range(1, by_unit.ndim)))))

    def __repr__(self) -> str:
        about = f"{printable(self.name)}: {printable(self.operation)}, {self.role}, {self.shape}"
        return f"Step({about}, {display.summary(self.values)})"


@dataclass(frozen=True, eq=False, repr=False)
class Trace:
    """The steps of a forward pass, in order. Index it by position or by name."""

    model: str
    steps: tuple[Step, ...]
    parameters: int  # in the whole model, with shared ones counted once

    def __len__(self) -> int:
        return len(self.steps)

    def __iter__(self) -> Iterator[Step]:
        return iter(self.steps)

    def __getitem__(self, step: int | str) -> Step:
        return self.steps[self._index(step)]

    def _index(self, step: int | str) -> int:
        if isinstance(step, str):
            names = [known.name for known in self.steps]
            if step not in names:
                raise KeyError(f"no step is named {step!r}; the names are {names}")
            return names.index(step)
        if not -len(self) <= operator.index(step) < len(self):
            raise IndexError(f"step {step} is out of range for a trace of {len(self)} steps")
        return step % len(self)

    @property
    def logits(self) -> Array | None:
        """The scores of the classes, if the model is taken for a classifier."""
        return next((step.values for step in self if step.role == "logits"), None)

    @property
    def probabilities(self) -> Array | None:
        """The probabilities of the classes, if the model is taken for a classifier."""
        return next((step.values for step in self if step.role == "probabilities"), None)

    def plot(self, ax: Axes | None = None, step: int | str = -1, example: int = 0) -> Axes:
        """Draw the network with `step` lit, for one `example` of a batch, and return the axes."""
        return _draw(self, ax, self._index(step), example)

    def _table(self) -> tuple[str, list[list[str]]]:
        rows = [["", "name", "operation", "role", "shape", "parameters", "dead", "values"]]
        for index, step in enumerate(self):
            dead = step.dead
            rows.append([
                str(index), printable(step.name), printable(step.operation), step.role,
                str(step.shape), f"{step.parameters:,}" if step.parameters else "",
                "" if dead is None else f"{dead}/{step.units}", display.summary(step.values),
            ])  # fmt: skip
        return f"Forward pass of {printable(self.model)}, {self.parameters:,} parameters", rows

    def __repr__(self) -> str:
        return display.text_table(*self._table())

    def _repr_html_(self) -> str:
        title, rows = self._table()
        picture = display.html_plot(self.plot, _size_for(self), title)
        return f"<div>{picture}{display.html_table(title, rows)}</div>"


_MOST_COLUMNS, _MOST_UNITS = 8, 7
_MOST_WEIGHT_LABELS = 6
# Lengths are in units of the distance between rows.
_GAP, _RADIUS, _HEAD, _FOOT = 2.5, 0.41, 1.25, 1.15
_SCORES = "logits", "log-probabilities", "probabilities"


class _Column(NamedTuple):
    step: Step
    x: float
    units: Array  # the ones that are drawn
    y: Array
    values: Array


def _extent(trace: Trace) -> tuple[float, float]:
    """Return the width of the diagram, and its number of rows."""
    rows = min(max(step.units for step in trace), _MOST_UNITS + 1)
    return _GAP * max(min(len(trace), _MOST_COLUMNS), 3), max(rows, 2)


def _size_for(trace: Trace) -> display.Size:
    """Return a size of figure that suits the diagram."""
    width, rows = _extent(trace)
    scale = min(0.64, 11 / width)
    return scale * width + 0.2, scale * (rows + _HEAD + _FOOT) + 0.5


def _batch_axis(step: Step, trace: Trace) -> int | None:
    """Return the first axis, other than that of units, that is as long as the input's first."""
    fitting = (axis for axis, size in enumerate(step.shape) if (size,) == trace[0].shape[:1])
    return next((axis for axis in fitting if axis != step.unit_axis), None)


def _unit_values(step: Step, trace: Trace, example: int) -> Array:
    """Return a value for each unit: that of the example, averaged over any positions."""
    values, batch_axis = np.atleast_1d(step.values), _batch_axis(step, trace)
    if not values.size:
        return np.empty(0)
    if batch_axis is not None:
        values = values.take([example], batch_axis)
    with np.errstate(all="ignore"):
        by_unit = np.moveaxis(values, step.unit_axis, 0).reshape(step.units, -1)
        means: Array = by_unit.mean(axis=1, dtype="f8")
    return means


def _column(step: Step, x: float, values: Array) -> _Column:
    units, rows = np.arange(len(values)), len(values)
    if rows > _MOST_UNITS + 1:  # the last row then says how many are left out
        ranked = np.argsort(-values, kind="stable") if step.role in _SCORES else units
        units, rows = np.sort(ranked[:_MOST_UNITS]), _MOST_UNITS + 1
    return _Column(step, x, units, (rows - 1) / 2 - np.arange(len(units)), values[units])


def _brief(value: float) -> str:
    """Format a number to fit in a circle."""
    size = abs(value)
    if size == 0 or 0.005 < size < 1e4:
        return number(round(value, 2 if size < 10 else 1 if size < 100 else 0))
    return np.format_float_scientific(value, 0, trim="-", exp_digits=1).replace("+", "")


class _Diagram:
    """Draws on axes, with text sized to the room that they have."""

    def __init__(self, ax: Axes, width: float, rows: float) -> None:
        self.ax, self.top, self.bottom = ax, rows / 2, -rows / 2
        room = ax.get_position(original=True).transformed(ax.figure.transSubfigure)
        pixels = min(room.width / width, room.height / (rows + _HEAD + _FOOT))
        self.font = min(0.29 * pixels * 72 / ax.figure.dpi, 12)
        ax.set(ylim=(self.bottom - _FOOT, self.top + _HEAD), aspect="equal")
        ax.set_axis_off()

    def text(self, x: float, y: float, text: str, scale: float = 1, **style: Any) -> None:
        usual: dict[str, Any] = {"ha": "center", "va": "center", "color": INK, "zorder": 4}
        self.ax.text(x, y, text, size=scale * self.font, parse_math=False, **usual | style)

    def light(self, column: _Column) -> None:
        from matplotlib.patches import FancyBboxPatch

        corner = column.x - _GAP / 2 + 0.3, self.bottom - _FOOT + 0.2
        size = _GAP - 0.6, self.top - self.bottom + _HEAD + _FOOT - 0.4
        style = "round,pad=0.15"
        self.ax.add_patch(FancyBboxPatch(corner, *size, style, fc=display.GLOW, lw=0, zorder=0))

    def units(self, column: _Column, reached: bool) -> None:
        from matplotlib.colors import to_rgb
        from matplotlib.patches import Circle

        step, x = column.step, column.x
        largest = np.abs(column.values[np.isfinite(column.values)]).max(initial=0) or 1
        for unit, y, value in zip(column.units, column.y, column.values, strict=True):
            strength = 0.85 * abs(value) / largest if reached and np.isfinite(value) else 0
            fill = 1 - strength * (1 - np.array(to_rgb(BLUE if value > 0 else ORANGE)))
            off = reached and step.role == "activation" and value == 0
            edge, dashes = GREY if reached else FAINT, "--" if off else "-"
            self.ax.add_patch(Circle((x, y), _RADIUS, fc=tuple(fill), ec=edge, ls=dashes, zorder=3))
            if reached:
                colour = "white" if strength > 0.6 else GREY if off else INK
                self.text(x, y, _brief(value), 0.88, color=colour)
                if step.role == "probabilities" and step.units > 1:
                    weight = "bold" if value == column.values.max() else "normal"
                    self.text(x + _RADIUS + 0.1, y, str(unit), 0.85, ha="left", weight=weight)
        if len(column.units) and (hidden := step.units - len(column.units)):
            self.text(x, column.y[-1] - 0.9, f"+{hidden:,} more", 0.85, color=GREY)

    def captions(self, column: _Column, reached: bool) -> None:
        step, x, colour = column.step, column.x, INK if reached else GREY
        self.text(x, self.top + 0.85, step.role, 0.95, weight="bold", color=colour)
        self.text(x, self.top + 0.4, printable(step.operation, 17), 0.9, color=GREY)
        name = f"layer {step.name}" if step.name.isdigit() else step.name
        self.text(x, self.bottom - 0.3, printable(name, 17), 0.9, color=colour)
        facts = [str(step.shape)]
        if reached and step.dead:
            facts.append(f"{step.dead:,} dead")
        self.text(x, self.bottom - 0.75, "  ".join(facts), 0.8, color=GREY)

    def join(self, source: _Column, target: _Column, lit: bool) -> None:
        """Connect neighbours: by the weights, unit to unit, or else by one arrow."""
        from matplotlib.collections import LineCollection

        step, left, right = target.step, source.x + _RADIUS, target.x - _RADIUS
        if step.weight is not None and step.weight.shape == (step.units, source.step.units):
            weights = np.nan_to_num(step.weight[np.ix_(target.units, source.units)].ravel())
            lines = [[(left, start), (right, end)] for end in target.y for start in source.y]
            widths = 0.4 + 2.2 * (abs(weights) / (abs(weights).max(initial=0) or 1))
            signs = [BLUE if w > 0 else ORANGE if w < 0 else GREY for w in weights]
            colours = signs if lit else FAINT
            self.ax.add_collection(LineCollection(lines, colors=colours, lw=widths, alpha=0.8))
            if lit and len(lines) <= _MOST_WEIGHT_LABELS:
                box = {"boxstyle": "round,pad=0.05", "fc": "white", "lw": 0}
                for (start, end), weight, colour in zip(
                    np.array(lines), weights, signs, strict=True
                ):
                    x, y = start + 0.68 * (end - start)
                    self.text(x, y, _brief(weight), 0.72, color=colour, bbox=box)
        elif step.shape == source.step.shape and np.array_equal(source.units, target.units):
            by_unit = step.role == "activation" and "softmax" not in step.operation.lower()
            for y in target.y if by_unit else [0]:
                self.arrow((left + 0.08, y), (right - 0.08, y), lit)
        else:
            self.arrow((left + 0.08, 0), (right - 0.08, 0), lit)

    def arrow(self, start: Any, end: Any, lit: bool, bend: float = 0) -> None:
        from matplotlib.patches import FancyArrowPatch

        style: dict[str, Any] = {"arrowstyle": "-|>", "connectionstyle": f"arc3,rad={bend}"}
        style |= {"color": INK if lit else FAINT, "lw": 1.3, "mutation_scale": 1.2 * self.font}
        self.ax.add_patch(FancyArrowPatch(start, end, zorder=2, **style))

    def skip(self, start: float, end: float, lit: bool) -> None:
        """Connect columns that are not neighbours, by an arc that passes beneath those between."""
        y = self.bottom + 0.1
        self.arrow((start + _RADIUS, y), (end - _RADIUS, y), lit, 0.35 / (end - start))


def _draw(trace: Trace, ax: Axes | None, lit: int, example: int) -> Axes:
    """Do `Trace.plot`."""
    batched = any(_batch_axis(step, trace) is not None for step in trace)
    examples = max(trace[0].shape[0], 1) if batched else 1
    if not -examples <= operator.index(example) < examples:
        raise IndexError(f"example {example} is out of range for a batch of {examples}")
    ax = display.axes_or_new(ax, _size_for(trace))
    width, rows = _extent(trace)
    diagram = _Diagram(ax, width, rows)
    first = max(min(lit - _MOST_COLUMNS // 2, len(trace) - _MOST_COLUMNS), 0)
    columns = {
        index: _column(step, _GAP * index, _unit_values(step, trace, example))
        for index, step in enumerate(trace.steps[first : first + _MOST_COLUMNS], first)
    }
    middle = _GAP * (first + max(columns)) / 2
    ax.set_xlim(middle - width / 2, middle + width / 2)
    diagram.light(columns[lit])
    for index, column in columns.items():
        diagram.units(column, index <= lit)
        diagram.captions(column, index <= lit)
        for source in column.step.sources:
            if source == index - 1 and source in columns:
                diagram.join(columns[source], column, index == lit)
            elif source in columns:
                diagram.skip(columns[source].x, column.x, index == lit)
    notes = [f"{printable(trace.model, 30)}, step {lit} of 0–{len(trace) - 1}"]
    if len(columns) < len(trace):
        notes.append(f"showing {first}–{max(columns)}")
    if examples > 1:
        notes.append(f"example {example % examples} of 0–{examples - 1}")
    if any(column.step.values.size > column.step.units * examples for column in columns.values()):
        notes.append("means over positions")
    ax.set_title("  ·  ".join(notes), size=1.05 * diagram.font, color=GREY, parse_math=False)
    return ax
