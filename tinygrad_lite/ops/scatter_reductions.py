"""Combining values into listed positions by their sum, product, mean or extreme."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from tinygrad_lite.core.dtypes import FLOATING
from tinygrad_lite.core.op import Function, Op, apply
from tinygrad_lite.core.state import array_of
from tinygrad_lite.kernels.movement.lookups import Lookup
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.ops.creation import arange
from tinygrad_lite.ops.gathering import check_fits, index_array, with_a_dimension
from tinygrad_lite.ops.scattering import PUT_ADD
from tinygrad_lite.ops.selection import WHERE, where

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = [
    "index_reduce", "scatter_reduce",
]  # fmt: skip


Reduction = Literal["sum", "prod", "mean", "amax", "amin"]


def _combining(name: str, ufunc: np.ufunc, *rules: Function | None) -> Op:
    def forward(x: Array, places: Array, values: Array) -> Array:
        ufunc.at(out := x.copy(), places, values)
        return out

    return Op(name, forward, rules)


def _count_ties(x: Array, places: Array, values: Array, out: Array) -> Array:
    ties = np.bincount(places, values == out[places], x.size) + (x == out)
    return np.asarray(np.maximum(ties, 1), x.dtype)


_TIES = Op("count_ties", _count_ties)
_SHARED_AMONG_TIES: list[Function | None] = [
    lambda grad, x, places, values, out: WHERE(x == out, grad / _TIES(x, places, values, out), 0),
    None,
    lambda grad, x, places, values, out: WHERE(
        values == out[places], (grad / _TIES(x, places, values, out))[places], 0
    ),
]
_EXTREMES = {
    "amax": _combining("scatter_amax", np.maximum, *_SHARED_AMONG_TIES),
    "amin": _combining("scatter_amin", np.minimum, *_SHARED_AMONG_TIES),
}
_PRODUCT_OF_NONZEROS = _combining(
    "scatter_prod",
    np.multiply,
    lambda grad, x, out: grad * out / x,
    None,
    lambda grad, places, values, out: (grad * out)[places] / values,
)


def _added(x: Tensor, places: Tensor, values: Tensor) -> Tensor:
    return apply(PUT_ADD, x, places, Lookup(0), values)


def _multiplied(x: Tensor, places: Tensor, values: Tensor) -> Tensor:
    if not (x.requires_grad or values.requires_grad):
        return apply(_PRODUCT_OF_NONZEROS, x, places, values)
    # Zeros cannot be divided out again. Their product is written in sums, which keeps the first
    # two derivatives: z for one of them, and (sum² - sum of squares) / 2 for two.
    rest = apply(_PRODUCT_OF_NONZEROS, where(x == 0, 1, x), places, where(values == 0, 1, values))
    count = _added((x == 0).long(), places, (values == 0).long())
    x, values = where(x == 0, x, 0), where(values == 0, values, 0)
    total, squares = _added(x, places, values), _added(x * x, places, values * values)
    pair = where(count == 2, (total * total - squares) / 2, 0)
    return rest * where(count == 0, 1, where(count == 1, total, pair))


def _neutral(reduce: str, dtype: np.dtype[Any]) -> float:
    if reduce not in _EXTREMES:
        return int(reduce == "prod")
    if dtype.kind in FLOATING:
        return -math.inf if reduce == "amax" else math.inf
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return low if reduce == "amax" else high


def _reduced(
    input: Tensor, places: Tensor, values: Tensor, reduce: str, include_self: bool
) -> Tensor:
    """Combine values into the given places of the flattened input."""
    if reduce not in ("sum", "prod", "mean", *_EXTREMES):
        raise RuntimeError(f"reduce must be sum, prod, mean, amax or amin, got {reduce!r}")
    if values.dtype != input.dtype:
        raise RuntimeError(f"expected a source of {input.dtype}, got {values.dtype}")
    x, places, values = input.reshape(-1), places.reshape(-1), values.reshape(-1)
    if not include_self:
        x = x.index_fill(0, places, _neutral(reduce, x._array.dtype))
    if reduce in _EXTREMES:
        x = apply(_EXTREMES[reduce], x, places, values)
    else:
        x = (_multiplied if reduce == "prod" else _added)(x, places, values)
    if reduce == "mean":
        own = places.new_full(x.shape, int(include_self))
        count = _added(own, places, places.new_ones(places.shape)).clamp(min=1)
        x = x / count if x.is_floating_point() else (x // count).to(x.dtype)
    return x.reshape(input.shape)


def _places(input: Tensor) -> Tensor:
    return arange(array_of(input).size).reshape(input.shape)


def scatter_reduce(
    input: Tensor,
    dim: int,
    index: Tensor,
    src: Tensor,
    reduce: Reduction,
    *,
    include_self: bool = True,
) -> Tensor:
    """Do `scatter`, combining all that lands in a place, and what was there if `include_self`."""
    places, shape = _places(input).gather(dim, index), index_array("scatter_reduce", index).shape
    if not math.prod(shape):
        return _reduced(input, places, src.reshape(-1)[:0], reduce, include_self)
    check_fits("scatter_reduce", shape, array_of(src, "src").shape, None)
    values = with_a_dimension(src)[tuple(map(slice, shape or (1,)))]
    return _reduced(input, places, values, reduce, include_self)


def index_reduce(
    input: Tensor,
    dim: int,
    index: Tensor,
    source: Tensor,
    reduce: Reduction,
    *,
    include_self: bool = True,
) -> Tensor:
    """Combine `source[i]` into slice `index[i]`, as `scatter_reduce` does with elements."""
    places = with_a_dimension(_places(input)).index_select(dim, index)
    if (given := array_of(source, "source").shape or (1,)) != places.shape:
        raise RuntimeError(
            f"index_reduce expects a source of shape {tuple(places.shape)}, got {given}"
        )
    return _reduced(input, places, source, reduce, include_self)
