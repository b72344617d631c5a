"""The record of a backward pass: what arrives at each step, and what the step passes on."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass, field

import numpy as np

from tinygrad_lite.explain import diagnosis, display
from tinygrad_lite.explain.diagnosis import Problem
from tinygrad_lite.explain.display import Rows, called, norm, number, printable

# The annotations that dataclasses inherit are looked up here.
from tinygrad_lite.explain.trace import AnyStep, Pass, Role, Step, plain  # noqa: F401
from tinygrad_lite.kernels.runtime.memory import Array

__all__ = ["BackwardStep", "BackwardTrace"]

_STEEPEST = {"sigmoid": 1 / 4, "hardsigmoid": 1 / 6, "tanh": 1, "hardtanh": 1, "softsign": 1}
_FLAT = 0.04  # of the steepest slope, which a sigmoid falls to at ±4.6
_MOST_IN_FULL = 24  # steps that a table gives several rows each


@dataclass(eq=False, repr=False)
class BackwardStep(Step):
    """A `Step` with the chain rule at it: `gradient` times `derivatives` gives `passed`."""

    gradient: Array | None = None  # of the loss by `values`, or None if none arrives
    # By the name of a source: slopes of its shape for an elementwise step, the weight for a linear
    # one, and else, if both are small, the Jacobian of shape `(*shape, *source.shape)`.
    derivatives: dict[str, Array] = field(default_factory=dict)
    passed: dict[str, Array] = field(default_factory=dict)  # this step's share, by source
    parameter_gradients: dict[str, Array] = field(default_factory=dict)  # its share, by name
    frozen: tuple[str, ...] = ()  # the names of its parameters that need no gradient

    @property
    def derivative(self) -> Array | None:
        """The local derivative by the first source."""
        return self.derivatives.get(next(iter(self.passed), ""))

    @property
    def input_gradient(self) -> Array | None:
        """What is passed to the first source."""
        return next(iter(self.passed.values()), None)

    @property
    def weight_gradient(self) -> Array | None:
        """What is passed to the parameter that is called `weight`."""
        return self._parameter_gradient("weight")

    @property
    def bias_gradient(self) -> Array | None:
        """What is passed to the parameter that is called `bias`."""
        return self._parameter_gradient("bias")

    def _parameter_gradient(self, wanted: str) -> Array | None:
        found = self.parameter_gradients.items()
        return next((grad for name, grad in found if name.rpartition(".")[2] == wanted), None)

    @functools.cached_property
    def norm(self) -> float | None:
        """The Euclidean length of `gradient`."""
        return None if self.gradient is None else norm(self.gradient)

    @functools.cached_property
    def parameter_norm(self) -> float | None:
        """The Euclidean length of all `parameter_gradients` together."""
        found = self.parameter_gradients.values()
        return math.hypot(*map(norm, found)) if found else None

    @functools.cached_property
    def gain(self) -> float | None:
        """By how much the step multiplies the norm, towards the source that is passed the most."""
        if not self.norm or not self.passed:
            return None
        return float(np.max([*map(norm, self.passed.values())])) / self.norm

    @property
    def saturated(self) -> int | None:
        """For a sigmoid, tanh or the like, how many values lie where it is nearly flat."""
        steepest, slopes = _STEEPEST.get(plain(self.operation)), self.derivative
        if steepest is None or slopes is None:
            return None
        return int(np.count_nonzero((abs(slopes) < _FLAT * steepest) & ~self.off))

    def _rows(self) -> list[list[str]]:
        """Return a row for each term of the chain rule: what it is, its shape and its numbers."""

        def row(what: str, array: Array) -> list[str]:
            return [what, str(array.shape), display.values_or_size(array)]

        if self.gradient is None:
            return [["arrives", str(self.shape), "no gradient"]]
        rows = [row("arrives", self.gradient)]
        for name, passed in self.passed.items():
            what = "local derivative" + f" by {called(name)}" * (len(self.passed) > 1)
            if name in self.derivatives:
                rows.append(row(what, self.derivatives[name]))
            elif self.norm:
                rows.append(
                    [what, "", f"multiplies the norm by {number(norm(passed) / self.norm)}"]
                )
            rows.append(row(f"to {called(name)}", passed))
        rows += [row(f"to {printable(name)}", to) for name, to in self.parameter_gradients.items()]
        return rows + [[f"to {printable(name)}", "", "frozen"] for name in self.frozen]

    def _remark(self) -> str:
        if saturated := self.saturated:
            return f"{saturated:,} of {self.values.size:,} saturated"
        return self._silent_units()

    def __repr__(self) -> str:
        about = [printable(self.operation), self.role, self._remark()]
        title = f"{printable(self.name)}: {', '.join(filter(None, about))}"
        return display.text_table(title, self._rows())


@dataclass(frozen=True, eq=False, repr=False)
class BackwardTrace(Pass[BackwardStep]):
    """The steps of a backward pass, from the loss to the input. Index it by position or by name.

    `gradients` holds what `backward` would add to each parameter's `grad`, by name.
    """

    gradients: dict[str, Array]
    unreached: tuple[str, ...]  # the parameters that were used and want a gradient, but get none

    @property
    def loss(self) -> float:
        """The value of the loss."""
        return float(self.steps[0].values)

    @functools.cached_property
    def problems(self) -> tuple[Problem, ...]:
        """Where the gradient vanishes, explodes or is stopped. A healthy network has none."""
        return diagnosis.problems(self)

    @property
    def notes(self) -> list[str]:
        """In sentences: the problems, or that there are none, and what else is worth knowing."""
        return diagnosis.notes(self)

    def _title(self) -> str:
        return f"Backward pass of {printable(self.model)}, loss {number(self.loss)}"

    def _table(self) -> tuple[str, Rows, list[str]]:
        in_full = len(self) <= _MOST_IN_FULL
        headings = ["gradient", "shape", "values"]
        sizes = ["shape", "norm that arrives", "gain", "norm to parameters"]
        rows = [["", "name", "operation", *(headings if in_full else sizes), ""]]
        for index, step in enumerate(self):
            about = [str(index), printable(step.name), printable(step.operation)]
            if in_full:
                first, *rest = step._rows()
                rows += [
                    [*about, *first, step._remark()],
                    *(["", "", "", *row, ""] for row in rest),
                ]
            else:
                found = step.norm, step.gain, step.parameter_norm
                cells = ["" if size is None else number(size) for size in found]
                rows.append([*about, str(step.shape), *cells, step._remark()])
        return self._title(), rows if in_full else display.abridged(rows), self.notes
