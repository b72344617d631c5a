"""Sums of any length that keep every digit of the working precision.

A running sum of float32 lanes is held in float64. One of float64 lanes is twice as long, and
carries the rounding errors in its second half.
"""

from __future__ import annotations

import math
from typing import Any

from tinygrad_lite.kernels.simd.lanes import FLOAT64, LANES, constant, lift
from tinygrad_lite.kernels.simd.vectors import where

_ALL = list(range(LANES))
_FIRST, _SECOND = _ALL[: LANES // 2], _ALL[LANES // 2 :]


def add_exactly(total: Any, error: Any, term: Any) -> tuple[Any, Any]:
    """Add a term, and collect what the rounding lost (Knuth's two-sum)."""
    total = lift(total)
    term = total.like(term)
    new = total + term
    taken = new - total
    return new, error + ((total - (new - taken)) + (term - taken))


def corrected(total: Any, error: Any) -> Any:
    """Finish what `add_exactly` began. Past an infinity, the error means nothing."""
    return where(abs(total) < math.inf, total + error, total)


def empty_sum() -> Any:
    """Start a running sum."""
    return constant(0, FLOAT64, LANES)


def added(running: Any, vector: Any) -> Any:
    """Return the running sum with each lane of `vector` added."""
    if vector.count == LANES:
        return running + vector.to(FLOAT64)
    total, error = add_exactly(running.shuffled(_FIRST), running.shuffled(_SECOND), vector)
    return total.shuffled(_ALL, error)


def finished(running: Any, like: Any) -> Any:
    """Return the sums in float64, with as many lanes as `like`."""
    if like.count == LANES:
        return running
    return corrected(running.shuffled(_FIRST), running.shuffled(_SECOND))
