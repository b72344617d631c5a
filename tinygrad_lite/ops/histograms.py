"""Counting values in bins."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tinygrad_lite.core.dtypes import FLOATING
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.state import TensorState
from tinygrad_lite.kernels.runtime.memory import Array

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = ["histc", "histogram"]


class Histogram(NamedTuple):
    """What fell in each bin, and the edges between the bins."""

    hist: Tensor
    bin_edges: Tensor


def _limits(x: Array, bins: int, given: Sequence[float] | None) -> tuple[float, float]:
    """Return the range to cover: that of the data if none is given, and never of no width."""
    if x.dtype.kind not in FLOATING or bins < 1:
        raise RuntimeError(f"expected floats and 1 or more bins, got {x.dtype} and {bins}")
    low, high = map(float, given or ((x.min(), x.max()) if x.size else (0, 0)))
    if not -math.inf < low <= high < math.inf:
        raise RuntimeError(f"expected a finite range from low to high, got [{low}, {high}]")
    return low, high


def _histc(x: Array, bins: int, low: float, high: float) -> Array:
    low, high = _limits(x, bins, (low, high) if low != high or not x.size else None)
    low, high = (low - 1, high + 1) if low == high else (low, high)
    inside = x[(x >= low) & (x <= high)].astype(np.result_type(x, np.float32), copy=False)
    places = ((inside - low) * bins / (high - low)).astype(np.int64)
    return np.bincount(places.clip(0, bins - 1), minlength=bins).astype(x.dtype)


def _histogram(x: Array, bins: Any, given: Any, weight: Any, density: bool) -> tuple[Array, Array]:
    if np.ndim(bins):
        edges = bins.copy()
    else:
        low, high = _limits(x, bins, given or (None if x.size else (0, 1)))
        margin = 0.5 * (low == high)
        edges = np.linspace(low - margin, high + margin, bins + 1).astype(x.dtype)
    wide = None if weight is None else weight.astype(np.float64)
    return np.histogram(x, edges, weights=wide, density=density)[0].astype(x.dtype), edges


HISTC, HISTOGRAM = Op("histc", _histc), Op("histogram", _histogram)


def histc(input: Tensor, bins: int = 100, min: float = 0, max: float = 0) -> Tensor:
    """Count in equal bins from `min` to `max`, or over the data's range if those are equal."""
    return apply(HISTC, input, operator.index(bins), min, max)


def histogram(
    input: Tensor,
    bins: Tensor | int = 100,
    *,
    range: Sequence[float] | None = None,
    weight: Tensor | None = None,
    density: bool = False,
) -> Histogram:
    """Count, or add up `weight`, in equal bins over `range` or between the edges in `bins`."""
    if range is not None and isinstance(bins, TensorState):
        raise TypeError("histogram takes edges in `bins` or a `range`, got both")
    return Histogram(*apply(HISTOGRAM, input, bins, range and tuple(range), weight, density))
