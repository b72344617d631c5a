"""The record of a forward pass."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from tinygrad_lite.explain import display, trace_plot
from tinygrad_lite.explain.display import Statistics, printable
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
    sources: tuple[int, ...] = ()  # the places of the steps that it was computed from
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
    """The steps of a forward pass, in order. Index it by place or by name."""

    model: str
    steps: tuple[Step, ...]
    parameters: int  # in the whole model, with shared ones counted once

    def __len__(self) -> int:
        return len(self.steps)

    def __iter__(self) -> Iterator[Step]:
        return iter(self.steps)

    def __getitem__(self, step: int | str) -> Step:
        return self.steps[self._place(step)]

    def _place(self, step: int | str) -> int:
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
        return trace_plot.draw(self, ax, self._place(step), example)

    def _table(self) -> tuple[str, list[list[str]]]:
        rows = [["", "name", "operation", "role", "shape", "parameters", "dead", "values"]]
        for place, step in enumerate(self):
            dead = step.dead
            rows.append([
                str(place), printable(step.name), printable(step.operation), step.role,
                str(step.shape), f"{step.parameters:,}" if step.parameters else "",
                "" if dead is None else f"{dead}/{step.units}", display.summary(step.values),
            ])  # fmt: skip
        return f"Forward pass of {printable(self.model)}, {self.parameters:,} parameters", rows

    def __repr__(self) -> str:
        return display.text_table(*self._table())

    def _repr_html_(self) -> str:
        title, rows = self._table()
        picture = display.html_plot(self.plot, trace_plot.size_for(self), title)
        return f"<div>{picture}{display.html_table(title, rows)}</div>"
