"""Combining values into listed positions by their sum, product, mean or extreme."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from tinygrad_lite.core.dtypes import FLOATING, int64
from tinygrad_lite.core.op import Function, Op, apply
from tinygrad_lite.core.state import array_of
from tinygrad_lite.kernels.movement.lookups import Lookup
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.ops.creation import arange
from tinygrad_lite.ops.gathering import GATHER
from tinygrad_lite.ops.scattering import PUT, PUT_ADD, Update, write_elements, write_slices
from tinygrad_lite.ops.selection import WHERE, where

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = ["index_reduce", "scatter_reduce"]


Reduction = Literal["sum", "prod", "mean", "amax", "amin"]


def _combining(name: str, ufunc: np.ufunc, *rules: Function | None) -> Op:
    def forward(x: Array, index: Array, values: Array) -> Array:
        ufunc.at(out := x.copy(), index, values)
        return out

    return Op(name, forward, rules)


def _count_ties(x: Array, index: Array, values: Array, out: Array) -> Array:
    ties = np.bincount(index, values == out[index], x.size) + (x == out)
    return np.asarray(np.maximum(ties, 1), x.dtype)


_TIES = Op("count_ties", _count_ties)
_SHARED_AMONG_TIES: list[Function | None] = [
    lambda grad, x, index, values, out: WHERE(x == out, grad / _TIES(x, index, values, out), 0),
    None,
    lambda grad, x, index, values, out: WHERE(
        values == out[index], (grad / _TIES(x, index, values, out))[index], 0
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
    lambda grad, index, values, out: (grad * out)[index] / values,
)


def _added(x: Tensor, index: Tensor, values: Tensor) -> Tensor:
    return apply(PUT_ADD, x, index, Lookup(0), values)


def _multiplied(x: Tensor, index: Tensor, values: Tensor) -> Tensor:
    if not (x.requires_grad or values.requires_grad):
        return apply(_PRODUCT_OF_NONZEROS, x, index, values)
    # Zeros cannot be divided out again. Their product is written in sums, which keeps the first
    # two derivatives: z for one of them, and (sum² - sum of squares) / 2 for two.
    rest = apply(_PRODUCT_OF_NONZEROS, where(x == 0, 1, x), index, where(values == 0, 1, values))
    count = _added((x == 0).long(), index, (values == 0).long())
    x, values = where(x == 0, x, 0), where(values == 0, values, 0)
    total, squares = _added(x, index, values), _added(x * x, index, values * values)
    pair = where(count == 2, (total * total - squares) / 2, 0)
    return rest * where(count == 0, 1, where(count == 1, total, pair))


def _neutral(reduce: str, dtype: np.dtype[Any]) -> float:
    if reduce not in _EXTREMES:
        return int(reduce == "prod")
    if dtype.kind in FLOATING:
        return -math.inf if reduce == "amax" else math.inf
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return low if reduce == "amax" else high


def _reduced(input: Tensor, update: Update, reduce: str, include_self: bool) -> Tensor:
    if reduce not in ("sum", "prod", "mean", *_EXTREMES):
        raise RuntimeError(f"reduce must be sum, prod, mean, amax or amin, got {reduce!r}")
    x, (_, index, lookup, values) = input, update
    if not include_self:
        x = Update(PUT, index, lookup, _neutral(reduce, x._array.dtype)).on_a_copy(x)
    if reduce == "sum":
        return update.on_a_copy(x)
    if reduce == "mean":
        own = x.new_full(x.shape, int(include_self), dtype=int64)
        count = update._replace(values=1).on_a_copy(own).clamp(min=1)
        x = update.on_a_copy(x)
        return x / count if x.is_floating_point() else (x // count).to(x.dtype)
    # NumPy's `ufunc.at` is fast only on vectors.
    positions = apply(GATHER, arange(x.numel()).reshape(x.shape or (1,)), index, lookup)
    flat = x.reshape(-1), positions.reshape(-1), values.reshape(-1)
    x = _multiplied(*flat) if reduce == "prod" else apply(_EXTREMES[reduce], *flat)
    return x.reshape(input.shape)


def scatter_reduce(
    input: Tensor,
    dim: int,
    index: Tensor,
    src: Tensor,
    reduce: Reduction,
    *,
    include_self: bool = True,
) -> Tensor:
    """Do `scatter`, combining all that lands in one place, and its value if `include_self`."""
    array_of(src, "src")
    update = write_elements("scatter_reduce", PUT_ADD, input, dim, index, src)
    return _reduced(input, update, reduce, include_self)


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
    update = write_slices("index_reduce", PUT_ADD, input, dim, index, source)
    return _reduced(input, update, reduce, include_self)
