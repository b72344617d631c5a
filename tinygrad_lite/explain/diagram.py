"""A pass drawn unit by unit. Steps go from left to right, or downwards in a narrow picture."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tinygrad_lite.explain.display import SMALL, called, number, values_or_size
from tinygrad_lite.explain.figures import (
    BLUE,
    FAINT,
    GLOW,
    GREY,
    INK,
    LINE,
    NARROW,
    ORANGE,
    Canvas,
    wrapped,
)
from tinygrad_lite.kernels.runtime.memory import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from tinygrad_lite.explain.trace import Pass, Step

MOST_STEPS, MOST_UNITS = 8, 8
_MOST_NARROW_UNITS = 3
_MOST_LABELS = 6  # on the lines between two steps
_BOX = 50, 21  # of a unit, which has room for any `number`
_WIDE_PITCH, _NARROW_PITCH = (104.0, 42), (76.0, 55)  # between steps, and between units
_CAPTION = 72  # the width of the captions in a narrow picture
_SCORES = "logits", "log-probabilities", "probabilities"


class _Layer(NamedTuple):
    step: Any
    along: float
    units: Array  # the ones that are drawn
    across: Array
    numbers: Array | None  # for every unit, if the pass has come this far


class Diagram:
    """The units of at most 8 steps, with one example's values, or its gradients going backward."""

    def __init__(self, trace: Pass[Any], narrow: bool, example: int) -> None:
        self.trace, self.narrow, self.example = trace, narrow, example
        self.backward = trace[0].role == "loss"
        self.most = _MOST_NARROW_UNITS if narrow else MOST_UNITS
        self.pitch, self.unit_pitch = _NARROW_PITCH if narrow else _WIDE_PITCH
        # The size is the same whichever step is lit, so that a series of pictures holds still.
        lines = np.max([[*map(len, self._captions(step, True))] for step in trace], axis=0)
        steps, units = min(len(trace), MOST_STEPS), max(step.units for step in trace)
        if narrow:
            self.pitch = max(self.pitch, LINE * int(lines.sum()) + 8)
            width, self.start, self.bottom = float(NARROW), self.pitch / 2, steps * self.pitch
            self.middle = (_CAPTION + NARROW) / 2
        else:
            width, head = self.pitch * max(steps, 3), 8 + LINE * int(lines[:2].sum())
            self.start = (width - (steps - 1) * self.pitch) / 2
            self.band = self.unit_pitch * max(min(units, self.most), 2)
            self.middle = head + self.band / 2
            self.bottom = head + self.band + LINE * int(lines[2:].sum()) + 8
        notes = max(len(self._notes(lit, width)) for lit in range(len(trace)))
        self.size = width, self.bottom + (LINE * notes + 8) * bool(notes)

    def _captions(self, step: Step, reached: bool) -> list[list[str]]:
        """Return the lines of a step's role, operation, name and other facts."""
        name = called(step.name)
        facts = [str(step.shape)] * (len(step.shape) > 1)
        facts += [f"+{step.units - self.most:,} more"] * (step.units > self.most)
        facts += [step._silent_units()] * reached
        width = _CAPTION + 4 if self.narrow else self.pitch - 4
        return [
            wrapped(step.role, width),
            wrapped(step.operation, width),
            wrapped(name * (name != step.role), width),
            [line for fact in facts for line in wrapped(fact, width)],
        ]

    def _window(self, lit: int) -> range:
        first = max(min(lit - MOST_STEPS // 2, len(self.trace) - MOST_STEPS), 0)
        return range(first, min(first + MOST_STEPS, len(self.trace)))

    def _notes(self, lit: int, width: float) -> list[str]:
        window, notes = self._window(lit), []
        steps = [self.trace[index] for index in window]
        examples = max(step.examples for step in steps)
        if len(window) < len(self.trace):
            notes.append(f"steps {window[0]}–{window[-1]} of 0–{len(self.trace) - 1}")
        if examples > 1:
            notes.append(f"example {self.example} of 0–{examples - 1}")
        if any(step.values.size > step.units * step.examples for step in steps):
            notes.append("means over positions")
        paragraphs = [", ".join(notes)]
        if self.backward:
            paragraphs.append("Units show gradients, lines derivatives.")
            paragraphs += [
                f"to {name}: {values_or_size(gradient)}"
                for name, gradient in self.trace[lit].parameter_gradients.items()
            ]
        return [line for text in paragraphs for line in wrapped(text, width - 8)]

    def _per_unit(self, step: Step, array: Array) -> Array:
        """Return the example's number for each unit, averaged over any positions."""
        with np.errstate(all="ignore"):
            means: Array = step._by_unit(array, self.example).mean(axis=1, dtype="f8")
        return means.astype(array.dtype) if array.dtype.kind == "f" else means

    def _layer(self, index: int, lit: int) -> _Layer:
        step, window = self.trace[index], self._window(lit)
        values = self._per_unit(step, step.values)
        ranked = np.argsort(-values, kind="stable") if step.role in _SCORES else range(len(values))
        units = np.sort(np.array(ranked[: self.most], int))
        shown = step.values if index <= lit else None
        if self.backward:  # a source of the lit step shows what it is passed
            shown = step.gradient if index <= lit else self.trace[lit].passed.get(step.name)
        place = window[-1] - index if self.backward else index - window[0]
        across = self.middle + self.unit_pitch * (np.arange(len(units)) - (len(units) - 1) / 2)
        numbers = None if shown is None else self._per_unit(step, shown)
        return _Layer(step, self.start + place * self.pitch, units, across, numbers)

    def _at(self, along: float, across: float) -> tuple[float, float]:
        return (across, along) if self.narrow else (along, across)

    def draw(self, ax: Axes, lit: int | None) -> None:
        """Draw the pass as far as the step `lit`, or to its end."""
        self.canvas = canvas = Canvas(ax, self.size)
        lit = len(self.trace) - 1 if lit is None else lit
        layers = {index: self._layer(index, lit) for index in self._window(lit)}
        breadth = NARROW if self.narrow else self.bottom
        glow = *self._at(layers[lit].along, breadth / 2), *self._at(self.pitch - 4, breadth - 2)
        canvas.box(*glow, fc=GLOW, lw=0, zorder=0)
        for index, layer in layers.items():
            self._units(layer)
            self._caption(layer)
            for source in layer.step.sources:
                if source in layers:
                    join = self._join if abs(index - source) == 1 else self._skip
                    join(layers[source], layer, index == lit)
        notes = self._notes(lit, self.size[0])
        canvas.lines(self.size[0] / 2, self.bottom + 4, notes, color=GREY)

    def _units(self, layer: _Layer) -> None:
        from matplotlib.colors import to_rgb

        step, numbers = layer.step, layer.numbers
        places = [self._at(layer.along, across) for across in layer.across]
        if numbers is None:
            for place in places:
                self.canvas.box(*place, *_BOX, fc="white", ec=FAINT, zorder=3)
            return
        off = step._by_unit(step.off, self.example).all(axis=1)
        largest = abs(numbers[np.isfinite(numbers)]).max(initial=0) or 1
        for unit, (x, y) in zip(layer.units, places, strict=True):
            value, text = numbers[unit], number(numbers[unit], among=numbers)
            strength = 0.45 * (abs(value) / largest) if np.isfinite(value) else 0
            fill = 1 - strength * (1 - np.array(to_rgb(BLUE if value > 0 else ORANGE)))
            dashes = "--" if off[unit] else "-"
            self.canvas.box(x, y, *_BOX, fc=tuple(fill), ec=GREY, ls=dashes, zorder=3)
            self.canvas.text(x, y, text)
            tag, wins = "off" * bool(off[unit]), False
            if step.role == "probabilities" and step.units > 1 and not self.backward:
                tag, wins = f"class {unit}", bool(np.isclose(value, numbers.max(), 1e-5, 0))
            if tag:
                paper = {"boxstyle": "round,pad=0.05", "fc": "white", "lw": 0, "alpha": 0.8}
                style = {"weight": "bold"} if wins else {"color": GREY}
                self.canvas.text(x, y + (_BOX[1] + LINE) / 2 + 1, tag, bbox=paper, **style)

    def _caption(self, layer: _Layer) -> None:
        reached = layer.numbers is not None
        parts, colour = self._captions(layer.step, reached), INK if reached else GREY
        styles = [{"weight": "bold", "color": colour}, {"color": GREY}, {"color": colour}]
        x, y, align = layer.along, 5.0, "center"
        if self.narrow:
            x, y, align = 4, layer.along - LINE * sum(map(len, parts)) / 2, "left"
        for index, (lines, style) in enumerate(zip(parts, [*styles, styles[1]], strict=True)):
            if index == 2 and not self.narrow:
                y = self.middle + self.band / 2 + 3
            y = self.canvas.lines(x, y, lines, ha=align, **style)

    def _ends(self, source: _Layer, target: _Layer, start: float, end: float) -> Array:
        """Return the ends of a line between the boxes at `start` and `end` of two layers."""
        half = self._at(*_BOX)[0] / 2
        return np.array([self._at(source.along + half, start), self._at(target.along - half, end)])

    def _join(self, source: _Layer, target: _Layer, lit: bool) -> None:
        """Connect neighbours: by the weights, unit to unit, or else by one arrow."""
        step = target.step
        derivative = step.derivatives.get(source.step.name) if self.backward else None
        if step.elementwise and step.shape == source.step.shape:
            if np.array_equal(source.units, target.units):
                slopes = None if derivative is None else self._per_unit(step, derivative)
                for unit, across in zip(target.units, target.across, strict=True):
                    self._arrow(ends := self._ends(source, target, across, across), lit)
                    if lit and slopes is not None:
                        above = 0, 0 if self.narrow else LINE  # or it hides the arrow
                        self._label(ends.mean(axis=0) - above, slopes[unit], slopes, INK)
                return
        weight = step.weight
        if weight is None and derivative is not None and derivative.size <= SMALL:
            weight = np.atleast_2d(derivative)
        if weight is not None and weight.shape == (step.units, source.step.units):
            self._weights(source, target, weight, lit)
        else:
            self._arrow(self._ends(source, target, self.middle, self.middle), lit)

    def _weights(self, source: _Layer, target: _Layer, matrix: Array, lit: bool) -> None:
        from matplotlib.collections import LineCollection

        weights = matrix[np.ix_(target.units, source.units)].ravel()
        lines = [self._ends(source, target, a, b) for b in target.across for a in source.across]
        sizes = np.nan_to_num(abs(weights.astype("f8")))
        widths = self.canvas.scale * (0.4 + 2 * (sizes / (sizes.max(initial=0) or 1)))
        signs = [BLUE if w > 0 else ORANGE if w < 0 else GREY for w in weights]
        self.canvas.ax.add_collection(
            LineCollection(lines, colors=signs if lit else FAINT, lw=widths, alpha=0.8)
        )
        if lit and len(lines) <= _MOST_LABELS:
            # Lines are furthest apart near the side that has more units.
            share = 0.66 if len(target.units) >= len(source.units) else 0.34
            for (start, end), weight, colour in zip(lines, weights, signs, strict=True):
                self._label(start + share * (end - start), weight, matrix, colour)

    def _label(self, place: Array, value: float, among: Array, colour: str) -> None:
        paper = {"boxstyle": "round,pad=0.08", "fc": "white", "lw": 0}
        self.canvas.text(place[0], place[1], number(value, among=among), color=colour, bbox=paper)

    def _arrow(self, ends: Any, lit: bool, bend: float = 0) -> None:
        from matplotlib.patches import FancyArrowPatch

        self.canvas.ax.add_patch(FancyArrowPatch(
            *ends, arrowstyle="<|-" if self.backward else "-|>", color=INK if lit else FAINT,
            connectionstyle=f"arc3,rad={bend}", lw=1.2, mutation_scale=10 * self.canvas.scale,
        ))  # fmt: skip

    def _skip(self, source: _Layer, target: _Layer, lit: bool) -> None:
        """Connect steps that are not neighbours, by an arc that passes outside those between."""
        side = NARROW - 8 if self.narrow else self.middle + self.band / 2 - 8
        bend = 12 / (target.along - source.along)
        self._arrow(self._ends(source, target, side, side), lit, bend)
