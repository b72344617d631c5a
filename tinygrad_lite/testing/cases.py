"""The inputs that a check tries, smaller versions of them, and their source code.

The checks do not search with Hypothesis. With it, as many cases take 1.1 to 2.4 times as long, and
the first check a second more. Its examples also depend on its version and on which modules are
loaded, it writes to the working directory, and it refuses to run inside another of its tests.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.testing.domains import Domain

Shape = tuple[int, ...]
Arrays = dict[str, Array]
Dtype = np.dtype[Any]

_WRITTEN_IN_FULL = 64  # elements


@dataclass(frozen=True)
class Case:
    """The arguments of one call by name, as values drawn from their domains."""

    domains: Mapping[str, Domain]
    drawn: Arrays

    @property
    def shapes(self) -> tuple[Shape, ...]:
        """The shape of each drawn array."""
        return tuple(array.shape for array in self.drawn.values())

    @property
    def is_ordinary(self) -> bool:
        """Whether no value is extreme."""
        return not any(
            np.isin(x, self.domains[name].extreme).any() for name, x in self.drawn.items()
        )

    def arguments(self, dtype: Dtype) -> Arrays:
        """Return the arguments, with the floating ones in `dtype`."""
        return cast({name: self.domains[name].finish(x) for name, x in self.drawn.items()}, dtype)

    def code(self, dtype: Dtype) -> str:
        """Return Python source that makes the arguments, exactly."""
        lines = ["import tinygrad_lite as torch"]
        for name, array in self.arguments(dtype).items():
            typed, usual = f"dtype=torch.{array.dtype}", np.sort(array, None)[array.size // 2]
            others = np.argwhere(array != usual).tolist()
            if array.size <= _WRITTEN_IN_FULL or len(others) > array.size // 8:
                lines.append(f"{name} = torch.tensor({_literal(array)}, {typed})")
            else:
                lines.append(f"{name} = torch.full({array.shape}, {usual!s}, {typed})")
                lines += [f"{name}{index} = {array[tuple(index)]!s}" for index in others]
        return "\n".join(lines)


def _literal(array: Array) -> str:
    return f"[{', '.join(map(_literal, array))}]" if array.ndim else str(array)


def cast(arrays: Arrays, dtype: Dtype) -> Arrays:
    """Copy the arrays, with the floating ones in `dtype`."""
    return {
        name: np.array(array, dtype if array.dtype.kind == "f" else None, order="C")
        for name, array in arrays.items()
    }


def ordinary_case(
    domains: Mapping[str, Domain], shapes: Sequence[Shape], seed: int, ties: bool = False
) -> Case:
    """Draw well-scaled arguments. With `ties` they are round, and often equal."""
    random = np.random.default_rng(seed)
    drawn = {
        name: np.asarray(random.choice(domain.round if ties else domain.ordinary, shape))
        for (name, domain), shape in zip(domains.items(), shapes, strict=True)
    }
    return Case(domains, drawn)


def ordinary_cases(
    domains: Mapping[str, Domain], shapes: Sequence[Sequence[Shape]], count: int
) -> list[Case]:
    """Draw `count` cases, taking the `shapes` in turn. Every third has ties."""
    return [
        ordinary_case(domains, shapes[seed % len(shapes)], seed, ties=seed % 3 == 2)
        for seed in range(count)
    ]


def extreme_cases(
    domains: Mapping[str, Domain], shapes: Sequence[Sequence[Shape]]
) -> Iterator[Case]:
    """Yield cases without end: a constant one, and then sweeps over the extreme values."""
    plain = ordinary_case(domains, shapes[0], 0).drawn
    yield Case(domains, {n: np.full_like(x, domains[n].ordinary[0]) for n, x in plain.items()})
    steps = max(1, *(len(domain.extreme) for domain in domains.values()))
    for seed in itertools.count():
        sweep, step = divmod(seed, steps)
        drawn = ordinary_case(domains, shapes[seed % len(shapes)], seed, sweep % 2 == 1).drawn
        random = np.random.default_rng([seed, 1])
        for position, (name, domain) in enumerate(domains.items()):
            if domain.extreme and (position == 0 or random.random() < 0.5):
                # The first sweep mixes all the values. The next take one, for half or all elements.
                shape = drawn[name].shape
                one = domain.extreme[step % len(domain.extreme)]
                values = one if sweep % 3 else random.choice(domain.extreme, shape)
                share = 1 if sweep % 3 == 2 else 0.5
                drawn[name] = np.where(random.random(shape) < share, values, drawn[name])
        yield Case(domains, drawn)


def cuts(case: Case) -> Iterator[Case]:
    """Yield the case with part of one dimension left out, the boldest cuts first."""
    for axis, size in dict.fromkeys(each for shape in case.shapes for each in enumerate(shape)):
        positions = np.arange(size)
        parts = [positions[: size // 2], positions[size // 2 :]] if size > 1 else []
        parts += [np.delete(positions, position) for position in positions] if 2 < size <= 8 else []
        for kept in parts:
            drawn = {
                name: array.take(kept, axis) if array.shape[axis : axis + 1] == (size,) else array
                for name, array in case.drawn.items()
            }
            yield replace(case, drawn=drawn)


def stretches(case: Case) -> Iterator[tuple[str, slice]]:
    """Yield runs of each argument's elements: all, then halves, and so on to single ones."""
    width = max(array.size for array in case.drawn.values())
    while True:
        for name, array in case.drawn.items():
            for start in range(0, array.size, width):
                yield name, slice(start, start + width)
        if width == 1:
            return
        width = (width + 1) // 2


def simplifications(case: Case, name: str, run: slice) -> Iterator[Case]:
    """Yield the case with simpler values in one run of elements, the simplest first."""
    domain, old = case.domains[name], case.drawn[name].flat[run]
    ranks = {value: rank for rank, value in enumerate(domain.ordinary + domain.extreme)}
    values = list(domain.round[:3])
    if old.min() == old.max():
        values = [*domain.round, round(old[0], 0), round(old[0], 1), *domain.extreme]
    old_ranks = [ranks[value] for value in np.unique(old)]
    for value in dict.fromkeys(values):
        if value in ranks and ranks[value] < max(old_ranks):
            array = case.drawn[name].copy()
            simpler = [each for each in np.unique(old) if ranks[each] <= ranks[value]]
            array.flat[run] = np.where(np.isin(old, simpler), old, value)
            yield replace(case, drawn=case.drawn | {name: array})
