"""Combining values into listed positions by their sum, product, mean or extreme."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from tinygrad_lite.core.dtypes import FLOATING, int64
from tinygrad_lite.core.op import Op
from tinygrad_lite.core.state import array_of
from tinygrad_lite.kernels.elementwise.formula import Formula
from tinygrad_lite.kernels.movement.lookups import Lookup
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.ops.arithmetic import DIV, MUL
from tinygrad_lite.ops.gathering import GATHER
from tinygrad_lite.ops.scattering import (
    PUT,
    PUT_ADD,
    Update,
    combining,
    write_elements,
    write_slices,
)
from tinygrad_lite.ops.selection import WHERE, where

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = ["index_reduce", "scatter_reduce"]


Reduction = Literal["sum", "prod", "mean", "amax", "amin"]


def _count_ties(x: Array, index: Array, lookup: Lookup, values: Array, out: Array) -> Any:
    one = np.ones((), np.float64 if values.size >> 24 else x.dtype)  # of a type that counts so far
    hits = _where_equal(values, GATHER(out, index, lookup), one)
    return _at_least_one(PUT_ADD(_where_equal(x, out, one), index, lookup, hits))


def _share_of_x(grad: Any, x: Any, index: Any, lookup: Lookup, values: Any, out: Any) -> Any:
    return WHERE(x == out, DIV(grad, _TIES(x, index, lookup, values, out)), 0)


def _share_of_values(grad: Any, x: Any, index: Any, lookup: Lookup, values: Any, out: Any) -> Any:
    shares = GATHER(DIV(grad, _TIES(x, index, lookup, values, out)), index, lookup)
    return WHERE(values == GATHER(out, index, lookup), shares, 0)


_where_equal = Formula(lambda x, y, one: np.where(x == y, one, 0))
_at_least_one = Formula(lambda x: np.maximum(x, 1))
_TIES = Op("count_ties", _count_ties)
_EXTREMES = {
    "amax": combining("scatter_amax", np.maximum, _share_of_x, _share_of_values),
    "amin": combining("scatter_amin", np.minimum, _share_of_x, _share_of_values),
}
_PRODUCT_OF_NONZEROS = combining(
    "scatter_prod",
    np.multiply,
    lambda grad, x, out: DIV(MUL(grad, out), x),
    lambda grad, index, lookup, values, out: DIV(GATHER(MUL(grad, out), index, lookup), values),
)


def _multiplied(x: Tensor, update: Update) -> Tensor:
    def combined(op: Op, x: Tensor, values: Tensor) -> Tensor:
        return update._replace(op=op, values=values).on_a_copy(x)

    values = update.values
    if not (x.requires_grad or values.requires_grad):
        return combined(_PRODUCT_OF_NONZEROS, x, values)
    # Zeros cannot be divided out again. Their product is written in sums, which keeps the first
    # two derivatives: z for one of them, and (sum² - sum of squares) / 2 for two.
    rest = combined(_PRODUCT_OF_NONZEROS, where(x == 0, 1, x), where(values == 0, 1, values))
    count = combined(PUT_ADD, (x == 0).long(), (values == 0).long())
    x, values = where(x == 0, x, 0), where(values == 0, values, 0)
    total, squares = combined(PUT_ADD, x, values), combined(PUT_ADD, x * x, values * values)
    pair = where(count == 2, (total * total - squares) / 2, 0)
    return rest * where(count == 0, 1, where(count == 1, total, pair))


def _neutral(reduce: str, dtype: np.dtype[Any]) -> float:
    if reduce not in _EXTREMES:
        return int(reduce == "prod")
    if dtype.kind in FLOATING:
        return -math.inf if reduce == "amax" else math.inf
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return low if reduce == "amax" else high


def _counts(x: Tensor, update: Update, own: int) -> Tensor:
    """Count what lands on each element, but only once along dimensions where that cannot vary."""
    index, lookup, shape = update.positions, update.lookup, list(x.shape)
    for axis, size in enumerate(shape):
        if axis != lookup.axis and not lookup.each:
            shape[axis] = 1
        elif axis != lookup.axis and index.shape[axis] == size and not index._array.strides[axis]:
            shape[axis], index = 1, index.narrow(axis, 0, 1)
    return Update(PUT_ADD, index, lookup, 1).on_a_copy(x.new_full(shape, own, dtype=int64))


def _reduced(input: Tensor, update: Update, reduce: str, include_self: bool) -> Tensor:
    if reduce not in ("sum", "prod", "mean", *_EXTREMES):
        raise RuntimeError(f"reduce must be sum, prod, mean, amax or amin, got {reduce!r}")
    x, (_, index, lookup, values) = input, update
    if not include_self:
        x = Update(PUT, index, lookup, _neutral(reduce, x._array.dtype)).on_a_copy(x)
    if reduce == "sum":
        return update.on_a_copy(x)
    if reduce == "mean":
        count = _counts(x, update, int(include_self)).clamp(min=1)
        x = update.on_a_copy(x)
        return x / count if x.is_floating_point() else (x // count).to(x.dtype)
    if x.element_size() < 4 and not x.is_floating_point():  # too narrow for the kernels
        return _reduced(x.int(), update._replace(values=values.int()), reduce, True).to(x.dtype)
    if reduce == "prod":
        return _multiplied(x, update)
    return update._replace(op=_EXTREMES[reduce]).on_a_copy(x)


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
