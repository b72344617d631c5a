"""What a check knows about its subject, and what it has to say when a property fails."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tinygrad_lite.testing.cases import Arrays, Case, Dtype, Shape, ordinary_case
from tinygrad_lite.testing.domains import Domain
from tinygrad_lite.testing.subject import FLOAT32, FLOAT64, Subject, all_finite


class Failure(NamedTuple):
    """A broken property, and the dtype of the input that shows it."""

    problem: str
    dtype: Dtype
    error: Exception | None = None


class Batch(NamedTuple):
    """The arguments' batch dimension, and for each output the dimensions that follow it."""

    dim: int
    followers: dict[str, tuple[int, ...]]


@dataclass
class Trial:
    """A subject, with the arguments that it takes."""

    subject: Subject
    domains: Mapping[str, Domain]
    shapes: Sequence[Sequence[Shape]]  # each entry has a shape for every argument
    dtypes: Sequence[Dtype] = (FLOAT32, FLOAT64)  # the most precise comes last
    batch: Batch | None = None
    smallest: Shape = ()  # the leading sizes below which a failing input is not cut
    # For some parameters, 0 where the gradient is by design not the derivative, and 1 elsewhere.
    masks: Arrays = field(default_factory=dict)

    def probe(self, shapes: Sequence[Shape], dtype: Dtype, seed: int = 0) -> Arrays | Exception:
        """Return the outputs for ordinary arguments of these shapes, or what the call raised."""
        arguments = ordinary_case(self.domains, shapes, seed).arguments(dtype)
        try:
            return self.subject.run(arguments, dtype).outputs
        except Exception as error:
            return error

    def accepts(self, shapes: Sequence[Shape]) -> bool:
        """Tell whether ordinary arguments of these shapes give finite outputs."""
        if any(size < least for size, least in zip(shapes[0], self.smallest, strict=False)):
            return False
        outputs = self.probe(shapes, self.dtypes[-1])
        return not isinstance(outputs, Exception) and all_finite(outputs)

    def point(self, case: Case, dtype: Dtype) -> Arrays:
        """Return the arguments and parameters, as `dtype` rounds them."""
        parameters = {name: x.astype(dtype) for name, x in self.subject.parameters.items()}
        return case.arguments(dtype) | parameters

    def moved(self, point: Arrays, steps: Arrays) -> Arrays:
        """Add the steps to some arrays of a point, without leaving their domains."""
        point = dict(point)
        for name, step in steps.items():
            bounds = self.domains[name].bounds if name in self.domains else None
            point[name] = np.asarray(np.clip(point[name] + step, *(bounds or (-np.inf, np.inf))))
        return point

    def find_batch(self, dim: int) -> Batch | None:
        """Vary the size of dimension `dim`, to see that it may vary and which outputs follow it."""
        sizes = 3, 4
        small, large = (self.probe(resized(self.shapes[0], dim, n), self.dtypes[-1]) for n in sizes)
        if isinstance(small, Exception) or isinstance(large, Exception):
            return None
        followers = {}
        for name in small:
            if name in large and small[name].ndim == large[name].ndim:
                pairs = enumerate(zip(small[name].shape, large[name].shape, strict=True))
                changed = {axis: pair for axis, pair in pairs if pair[0] != pair[1]}
                if all(pair == sizes for pair in changed.values()):
                    followers[name] = tuple(changed)
        return Batch(dim, followers)


def resized(shapes: Sequence[Shape], dim: int, size: int) -> list[Shape]:
    """Give dimension `dim` of each shape another size."""
    return [(*shape[:dim], size, *shape[dim + 1 :]) for shape in shapes]


def first_accepted(candidates: Iterable[Trial], advice: str) -> Trial:
    """Return the first trial whose ordinary arguments give finite outputs, with its dtypes set.

    Failing that, return the first that raises nothing, so that its outputs get reported.
    """
    runnable: list[Trial] = []
    errors: list[Exception] = []
    for trial in candidates:
        verdicts = {dtype: _verdict(trial, dtype) for dtype in (FLOAT32, FLOAT64)}
        errors = errors or [found for found in verdicts.values() if isinstance(found, Exception)]
        trial.dtypes = [key for key, found in verdicts.items() if not isinstance(found, Exception)]
        if trial.dtypes and verdicts[trial.dtypes[-1]]:
            return trial
        runnable += [trial] if trial.dtypes else []
    if runnable:
        return runnable[0]
    problem = f"{type(errors[0]).__name__}: {errors[0]}"
    raise ValueError(f"every call failed, the first with {problem}\n{advice}") from errors[0]


def _verdict(trial: Trial, dtype: Dtype) -> bool | Exception:
    """Return whether ordinary arguments give finite outputs, or what they raise."""
    finite = True
    # Enough draws that some value lies outside any narrower domain, even in a small argument.
    size = min(np.prod(shapes[0]) for shapes in trial.shapes)
    for seed in range(max(len(trial.shapes), 16 // int(size))):
        outputs = trial.probe(trial.shapes[seed % len(trial.shapes)], dtype, seed)
        if isinstance(outputs, Exception):
            return outputs
        finite = finite and all_finite(outputs)
    return finite
