"""Sums of any length that keep every digit of the working precision.

A running sum of float32 lanes is held in float64. One of float64 lanes is twice as long, and
carries the rounding errors in its second half.
"""

from __future__ import annotations

import math
from typing import Any

from llvmlite import ir

from tinygrad_lite.kernels.compiled.lanes import FLOAT64, VECTOR_BYTES, Lanes
from tinygrad_lite.kernels.compiled.native import lanewise
from tinygrad_lite.kernels.compiled.vectors import where

_LENGTH = VECTOR_BYTES // 4
_LANES = list(range(_LENGTH))
_FIRST, _SECOND = _LANES[: _LENGTH // 2], _LANES[_LENGTH // 2 :]


@lanewise
def add_exactly(total: Any, error: Any, term: Any) -> tuple[Any, Any]:
    """Add a term, and collect what the rounding lost (Knuth's two-sum)."""
    term = total.like(term)
    new = total + term
    taken = new - total
    return new, error + ((total - (new - taken)) + (term - taken))


@lanewise
def corrected(total: Any, error: Any) -> Any:
    """Finish what `add_exactly` began. Past an infinity, the error means nothing."""
    return where(abs(total) < math.inf, total + error, total)


@lanewise
def empty_sum(anything: Any) -> Any:
    """Start a running sum."""
    return Lanes(anything.builder, ir.Constant(ir.VectorType(FLOAT64, _LENGTH), None))


@lanewise
def added(running: Any, vector: Any) -> Any:
    """Return the running sum with each lane of `vector` added."""
    if vector.count == _LENGTH:
        return running + vector.to(FLOAT64)
    total, error = add_exactly(running.shuffled(_FIRST), running.shuffled(_SECOND), vector)
    return total.shuffled(_LANES, error)


@lanewise
def finished(running: Any, like: Any) -> Any:
    """Return the sums in float64, with as many lanes as `like`."""
    if like.count == _LENGTH:
        return running
    return corrected(running.shuffled(_FIRST), running.shuffled(_SECOND))
