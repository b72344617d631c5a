"""The values that an argument may take, listed from the simplest on.

The checks draw from these lists and shrink towards their heads. Strategies share the extremes.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from tinygrad_lite.kernels.runtime.memory import Array

Option = TypeVar("Option")


def chosen(options: Mapping[str, Option], key: Any, name: str) -> Option:
    """Return the option that the argument `name` asks for."""
    if not isinstance(key, str) or key not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, got {key!r}")
    return options[key]


def signed(magnitudes: Iterable[float]) -> tuple[float, ...]:
    """Return each magnitude, followed by its negative."""
    return tuple(value for magnitude in magnitudes for value in (magnitude, -magnitude))


def _by_roundness(hundredths: range) -> tuple[float, ...]:
    ranked = sorted(hundredths, key=lambda n: ([n % step > 0 for step in (10, 50, 100)], n))
    return tuple(n / 100 for n in ranked)


def _as_drawn(drawn: Array) -> Array:
    return drawn


def normalised(weights: Array, dim: int = 1) -> Array:
    """Scale weights to sum to 1 along `dim`. Where all are 0 they count as equal."""
    weights = np.where(weights.any(dim, keepdims=True), weights, 1)
    return np.asarray(weights / weights.sum(dim, keepdims=True))


def _log_softmax(scores: Array) -> Array:
    shifted = scores - scores.max(1, keepdims=True)
    return np.asarray(shifted - np.logaddexp.reduce(shifted, 1, keepdims=True))


def _listed_classes(present: Array) -> Array:
    classes = np.argsort(-present, 1, kind="stable")
    return np.where(np.take_along_axis(present, classes, 1), classes, -1)


@dataclass(frozen=True)
class Domain:
    """A kind of argument: `finish` makes one from any array of the listed values.

    So an array can be cut, or its elements replaced, and still give a valid argument. `bounds`
    is None if the argument is discrete, and cannot be moved a little.
    """

    name: str
    ordinary: tuple[float, ...]
    extreme: tuple[float, ...] = ()
    bounds: tuple[float, float] | None = None
    finish: Callable[[Array], Array] = _as_drawn

    @property
    def round(self) -> tuple[float, ...]:
        """The few simplest values. Drawing from these gives ties, and lands on kinks."""
        return self.ordinary[:5]

    def up_to(self, largest: float) -> Domain:
        """Leave out the extreme values whose magnitude is above `largest`."""
        return replace(self, extreme=tuple(x for x in self.extreme if abs(x) <= largest))


def integers(values: range) -> Domain:
    """Return the domain of int64 elements in `values`, thinned out evenly if there are many."""
    if not values:
        raise ValueError(f"input must hold at least one integer, got {values}")
    listed = dict.fromkeys([*values[:5], *values[:: len(values) // 500 + 1], values[-1]])
    return Domain(f"integers in {values}", tuple(listed), finish=lambda x: x.astype(np.int64))


# exp(x) swamps 1 from 17 in float32 and 37 in float64, and overflows from 89 and 710.
# The squares of all these fit in float32, and that of 999.9 loses digits there.
_MAGNITUDES = (20.0, 100.0, 1e3, 1e4, 1e6, 1e10, 1e15, 999.9, 1e-7, 1e-15)
_UP_TO_THREE = _by_roundness(range(1, 301))

REAL = Domain("real", (0.0, *signed(_UP_TO_THREE)), signed(_MAGNITUDES), (-math.inf, math.inf))
POSITIVE = Domain(
    "positive", tuple(x for x in _UP_TO_THREE if x >= 0.1), _MAGNITUDES, (0, math.inf)
)
PROBABILITIES = Domain(
    "probabilities", _by_roundness(range(5, 96)), (0.0, 1.0, 1e-3, 0.999, 1e-7, 1e-15), (0, 1)
)
DISTRIBUTIONS = replace(PROBABILITIES, finish=normalised)
LOG_DISTRIBUTIONS = replace(REAL, name="log_probabilities", finish=_log_softmax)
LABELS = Domain("labels", (0.0, 1.0))
SIGNS = Domain("signs", (1.0, -1.0))
CLASSES = Domain("indices", REAL.ordinary, finish=lambda x: x.argmax(1).astype(np.int64))
CLASS_LISTS = Domain("index_lists", LABELS.ordinary, finish=_listed_classes)
