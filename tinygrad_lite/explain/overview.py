"""A pass drawn layer by layer: the size of each one's values or gradients, on a log scale."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tinygrad_lite.explain.display import number, rms
from tinygrad_lite.explain.figures import (
    BLUE,
    FAINT,
    GLOW,
    GREY,
    INK,
    LETTER,
    LINE,
    NARROW,
    ORANGE,
    RED,
    Canvas,
    wrapped,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from tinygrad_lite.explain.trace import Step

_MOST_ROWS, _FEW_ROWS = 48, 12
_WIDEST_NAME, _CHART, _MARGIN = 270, 230, 8
_MARKS = ("o", BLUE), ("D", ORANGE)  # for the steps, and for their parameters


class _Row(NamedTuple):
    name: str
    steps: list[int]


def _rows(steps: Sequence[Step]) -> list[_Row]:
    """Give each step a row. If they are too many, those of a module, or neighbours, share one."""
    if len(steps) <= _MOST_ROWS:
        return [_Row(f"{step.name}  {step.operation}", [at]) for at, step in enumerate(steps)]
    paths = [step.name.partition(" #")[0].split(".") for step in steps]
    rows: list[_Row] = []
    for depth in range(1, max(map(len, paths)) + 1):
        modules = itertools.groupby(enumerate(path[:depth] for path in paths), lambda x: x[1])
        finer = [_Row(".".join(path), [at for at, _ in group]) for path, group in modules]
        if len(finer) > _MOST_ROWS and len(rows) >= _FEW_ROWS:
            break
        rows = finer
    size = math.ceil(len(rows) / _MOST_ROWS)
    return [
        _Row(
            " to ".join(dict.fromkeys([some[0].name, some[-1].name])),
            [at for row in some for at in row.steps],
        )
        for some in (rows[start : start + size] for start in range(0, len(rows), size))
    ]


class Overview:
    """A row for each layer or block, in the order of the pass, under its whole name."""

    def __init__(self, trace: Any, narrow: bool) -> None:
        self.trace, self.narrow, self.rows = trace, narrow, _rows(trace.steps)
        self.backward = trace[0].role == "loss"
        self.names = [
            wrapped(row.name, NARROW - 16 if narrow else _WIDEST_NAME) for row in self.rows
        ]
        # A narrow row has its name above the chart, and no shape.
        self.heights = [LINE * (len(lines) + narrow) + 2.5 for lines in self.names]
        self.facts = [*map(self._facts, self.rows)]
        self.left, self.right, width = 2.5 * _MARGIN, NARROW - 2.5 * _MARGIN, float(NARROW)
        if not narrow:
            self.left = LETTER * max(len(line) for name in self.names for line in name) + 30
            self.right = self.left + _CHART
            width = self.right + LETTER * max(map(len, self.facts)) + 30
        notes = [problem.text for problem in trace.problems] if self.backward else []
        self.title = wrapped(trace._title(), 0.85 * width)
        self.notes = [line for note in notes for line in wrapped(note, width - 2 * _MARGIN)]
        self.top = _MARGIN + LINE * (len(self.title) + 3 + self.backward)
        self.bottom = self.top + sum(self.heights)
        self.size = width, self.bottom + LINE * (1.5 + len(self.notes)) + _MARGIN

    def _facts(self, row: _Row) -> str:
        """Return the shape that leaves a row, and its worst count of units that pass nothing."""
        steps = [self.trace[at] for at in row.steps]
        worst = max(steps, key=lambda step: (step.dead or 0) / (step.units or 1))
        return f"{steps[0 if self.backward else -1].shape}  {worst._silent_units()}".rstrip()

    def _series(self) -> dict[str, list[float | None]]:
        steps = self.trace.steps
        if self.backward:
            return {
                "norm of the gradient that arrives": [step.norm for step in steps],
                "norm of the gradient to parameters": [step.parameter_norm for step in steps],
            }
        floating = [None if step.values.dtype.kind in "biu" else step.values for step in steps]
        return {"RMS of each step's values": [None if v is None else rms(v) for v in floating]}

    def draw(self, ax: Axes, lit: int | None) -> None:
        """Draw every row, with that of the step `lit` on a glow."""
        canvas, series = Canvas(ax, self.size), self._series()
        y = canvas.lines(_MARGIN, _MARGIN, self.title, ha="left", weight="bold") + LINE
        logs = [math.log10(v) for sizes in series.values() for v in sizes if v and v < math.inf]
        low, high = math.floor(min(logs, default=0)), math.floor(max(logs, default=0)) + 1

        def place(size: float) -> float:
            return float(np.interp(math.log10(size), (low, high), (self.left, self.right)))

        def dots(x: Any, y: Any, mark: tuple[str, str]) -> None:
            ax.plot(x, y, mark[0], color=mark[1], ms=4.5 * canvas.scale, mec="white", mew=0.4)

        for line, (label, mark) in enumerate(zip(series, _MARKS, strict=False)):
            dots(_MARGIN + 4, y + line * LINE, mark)
            canvas.text(_MARGIN + 12, y + line * LINE, label, ha="left", color=GREY)
        for power in range(low, high + 1, math.ceil((high - low) / 5)):
            x = float(np.interp(power, (low, high), (self.left, self.right)))
            ax.plot([x, x], [self.top, self.bottom], color=FAINT, lw=0.6, zorder=1)
            for end in (self.top - 0.6 * LINE, self.bottom + 0.7 * LINE):
                canvas.text(x, end, number(float(f"1e{power}")), color=GREY)

        flagged = {problem.step for problem in self.trace.problems} if self.backward else set()
        top, width = self.top, self.size[0]
        for index, (row, height) in enumerate(zip(self.rows, self.heights, strict=True)):
            if lit in row.steps or not index % 2:
                fill = GLOW if lit in row.steps else "#f3f5f7"
                canvas.box(width / 2, top + height / 2, width - 4, height, fc=fill, lw=0, zorder=0)
            colour = RED if any(self.trace[at].name in flagged for at in row.steps) else INK
            below = canvas.lines(_MARGIN, top + 1.5, self.names[index], ha="left", color=colour)
            y = below + LINE / 2 if self.narrow else top + height / 2
            if not self.narrow:
                canvas.text(width - _MARGIN, y, self.facts[index], ha="right", color=GREY)
            found = [[sizes[at] for at in row.steps] for sizes in series.values()]
            for sizes, mark in zip(found, _MARKS, strict=False):
                xs = [place(size) for size in sizes if size and size < math.inf]
                dots(xs, [y] * len(xs), mark)
            # A log scale has no place for these.
            if any(size is not None and not size < math.inf for size in found[0]):
                canvas.text(self.right, y, "not finite", ha="right", color=RED)
            elif 0 in found[0]:
                canvas.text(self.left - 9, y, "0", color=BLUE)
            elif all(size is None for size in found[0]):
                why = "no gradient" if self.backward else "integers"
                canvas.text(self.left + 4, y, why, ha="left", color=GREY)
            top += height
        canvas.lines(_MARGIN, self.bottom + 1.7 * LINE, self.notes, ha="left", color=RED)
