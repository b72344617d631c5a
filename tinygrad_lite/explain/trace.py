"""The record of a forward pass, and what the record of a backward pass shares with it."""

from __future__ import annotations

import operator
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

import numpy as np

from tinygrad_lite.explain import display
from tinygrad_lite.explain.diagram import MOST_STEPS, MOST_UNITS, Diagram
from tinygrad_lite.explain.display import Rows, Statistics, printable
from tinygrad_lite.explain.figures import Plottable, fit, points
from tinygrad_lite.explain.overview import Overview
from tinygrad_lite.kernels.runtime.memory import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["Step", "Trace"]

Role = Literal[
    "input", "hidden", "weighted sum", "activation", "output", "logits", "log-probabilities",
    "probabilities", "loss",
]  # fmt: skip
Kind = Literal["units", "overview"]

_RECTIFIER = re.compile(r"relu|hard(tanh|swish)")  # the function `relu6` runs as `hardtanh`
_LEAST_SCALE = 0.92  # of a wide picture, below which it gives way to the narrow one
_MOST_SCALE = 1.3


def plain(operation: str) -> str:
    """Return the name of a layer or of a function in a form that is the same for both."""
    return operation.lower().replace("_", "")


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
    batch_axis: int | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of `values`."""
        return self.values.shape

    @property
    def units(self) -> int:
        """The number of features or channels."""
        return self.shape[self.unit_axis] if self.shape else 1

    @property
    def examples(self) -> int:
        """The size of the batch, which is 1 if there is none."""
        return 1 if self.batch_axis is None else self.shape[self.batch_axis]

    @property
    def statistics(self) -> Statistics:
        """The `mean`, `std`, `min` and `max` of the finite values, and the count `not_finite`."""
        return Statistics.of(self.values)

    @property
    def elementwise(self) -> bool:
        """Whether each value comes from the one at the same place in the source."""
        name = plain(self.operation)
        if self.role in ("activation", "probabilities"):
            return "softmax" not in name and name != "glu"
        return bool(re.fullmatch(r"identity|\w*dropout(\dd)?", name))

    @property
    def off(self) -> Array:
        """For each of `values`, whether it is a 0 from a ReLU or one of its kind."""
        rectifies = self.role == "activation" and _RECTIFIER.search(plain(self.operation))
        return np.asarray((self.values == 0) & bool(rectifies))

    @property
    def dead(self) -> int | None:
        """For an activation, how many units are off at every example and position."""
        if self.role != "activation" or not self.values.size:
            return None
        return int(self._by_unit(self.off).all(axis=1).sum())

    def _by_unit(self, array: Array, example: int | None = None) -> Array:
        """Arrange an array of this step's shape with a row for each unit."""
        if example is not None and self.batch_axis is not None and array.size:
            array = array.take([example], self.batch_axis)
        rows = np.moveaxis(np.atleast_1d(array), self.unit_axis, 0)
        return rows.reshape(self.units, -1) if array.size else rows.reshape(0, 1)

    def _silent_units(self) -> str:
        """Return such as "1 of 2 off". It takes several examples to call a unit dead."""
        word, dead = "dead" if self.examples > 1 else "off", self.dead
        return f"{dead:,} of {self.units:,} {word}" if dead else ""

    def __repr__(self) -> str:
        about = f"{printable(self.name)}: {printable(self.operation)}, {self.role}, {self.shape}"
        return f"Step({about}, {display.summary(self.values)})"


AnyStep = TypeVar("AnyStep", bound=Step)


@dataclass(frozen=True, eq=False, repr=False)
class Pass(Plottable, Generic[AnyStep]):
    """Steps in the order in which a pass takes them. Index it by position or by name."""

    model: str
    steps: tuple[AnyStep, ...]
    parameters: int  # in the whole model, with shared ones counted once
    probabilities: Array | None  # of the classes, if the model is taken for a classifier

    _layout = None

    def __len__(self) -> int:
        return len(self.steps)

    def __iter__(self) -> Iterator[AnyStep]:
        return iter(self.steps)

    def __getitem__(self, step: int | str) -> AnyStep:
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

    def plot(
        self,
        ax: Axes | None = None,
        step: int | str | None = None,
        example: int | None = None,
        *,
        kind: Kind | None = None,
    ) -> Axes:
        """Draw the pass with `step` lit, and return the axes. Narrow axes get a narrow layout.

        "units" shows each unit's number for one `example`, by default the first, as far as `step`.
        "overview" shows each layer's size over the batch. It is the default if no example is
        chosen and there are more than 8 steps, or a step has more than 8 units.
        """
        if kind == "overview" and example is not None:
            raise ValueError('an overview is of the whole batch; kind="units" shows one example')
        examples = max(1, *(known.examples for known in self))
        if example is not None and not -examples <= operator.index(example) < examples:
            raise IndexError(f"example {example} is out of range for a batch of {examples}")
        lit = None if step is None else self._index(step)
        wide, narrow = self._pictures(kind, None if example is None else example % examples)
        ax = self._axes_or_new(ax, wide.size)
        too_small = fit(ax, wide.size) < min(_LEAST_SCALE, fit(ax, narrow.size))
        (narrow if too_small else wide).draw(ax, lit)
        return ax

    def axes(self, width: float | None = None, *, kind: Kind | None = None) -> Axes:
        """Return empty axes for a `plot` of this `kind`, on a figure `width` CSS pixels wide.

        Text stays readable down to a width of 320. Pyplot never learns of the figure.
        """
        wide, narrow = (picture.size for picture in self._pictures(kind, None))
        room = points(width) or wide[0]
        across, down = narrow if room < _LEAST_SCALE * wide[0] else wide
        return self._bare_axes((room, down * min(room / across, _MOST_SCALE)))

    def _pictures(self, kind: Kind | None, example: int | None) -> list[Diagram | Overview]:
        """Return the wide picture and the narrow one."""
        if kind not in (None, "units", "overview"):
            raise ValueError(f'kind must be "units" or "overview", got {kind!r}')
        large = len(self) > MOST_STEPS or any(step.units > MOST_UNITS for step in self)
        if kind == "overview" or (kind is None and example is None and large):
            return [Overview(self, narrow) for narrow in (False, True)]
        return [Diagram(self, narrow, example or 0) for narrow in (False, True)]

    def _table(self) -> tuple[str, Rows, list[str]]:
        """Return a title, rows, and notes."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return display.text_table(*self._table())

    def _repr_html_(self) -> str:
        return f"<div>{super()._repr_html_()}{display.html_table(*self._table())}</div>"


class Trace(Pass[Step]):
    """The steps of a forward pass, in order. Index it by position or by name."""

    def _title(self) -> str:
        parameters = display.counted(self.parameters, "parameter")
        return f"Forward pass of {printable(self.model)}, {parameters}"

    def _table(self) -> tuple[str, Rows, list[str]]:
        rows: list[Any] = [["", "name", "operation", "role", "shape", "parameters", "values", ""]]
        rows += [
            [
                str(index), printable(step.name), printable(step.operation), step.role,
                str(step.shape), f"{step.parameters:,}" if step.parameters else "",
                display.summary(step.values), step._silent_units(),
            ]
            for index, step in enumerate(self)
        ]  # fmt: skip
        return self._title(), display.abridged(rows), []
