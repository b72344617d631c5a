"""Sums, means and extremes along dimensions."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple, overload

import numpy as np

from tinygrad_lite.core import dtypes
from tinygrad_lite.core.builtin_ops import BROADCAST_TO, Scattered
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.shapes import Dims, axes_of, axis_of
from tinygrad_lite.core.state import TensorState, array_of
from tinygrad_lite.kernels.elementwise.formula import Formula
from tinygrad_lite.kernels.movement import lookups
from tinygrad_lite.kernels.movement.lookups import Lookup
from tinygrad_lite.kernels.rows import statistics, sums
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.kernels.runtime.routine import composed
from tinygrad_lite.ops.conversion import cast
from tinygrad_lite.ops.gathering import GATHER
from tinygrad_lite.ops.selection import ISNAN, WHERE, maximum, minimum

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = [
    "all", "amax", "amin", "any", "argmax", "argmin", "max", "mean", "min", "sum",
]  # fmt: skip

Axes = tuple[int, ...]


def restore_axes(reduced: Any, shape: tuple[int, ...], axes: Axes) -> Any:
    """Reshape the result of a reduction, so that it broadcasts against the input's `shape`."""
    if reduced.ndim in (0, len(shape)):
        return reduced
    return reduced.reshape([1 if axis in axes else size for axis, size in enumerate(shape)])


def _sum(x: Array, axes: Axes, keepdim: bool) -> Array:
    total = sums.total(x, axes)
    return total if keepdim else total.squeeze(axes)


def _spread(grad: Any, x_shape: tuple[int, ...], axes: Axes) -> Any:
    return BROADCAST_TO(restore_axes(grad, x_shape, axes), x_shape)


def count_along(shape: tuple[int, ...], axes: Axes) -> int:
    """Return how many elements go into each result of a reduction."""
    return math.prod([shape[axis] for axis in axes])


_divided = Formula(lambda x, count: x / count)
SUM = Op("sum", composed(_sum), [_spread])
MEAN = Op(
    "mean",
    composed(lambda x, axes, keep: _divided(_sum(x, axes, keep), count_along(x.shape, axes))),
    [
        lambda grad, x_shape, axes: _spread(
            _divided(grad, count_along(x_shape, axes)), x_shape, axes
        )
    ],
)


def for_accumulating(input: Tensor, dtype: dtypes.dtype | None) -> Tensor:
    """Cast to `dtype`. Without one, floats stay as they are and the rest become int64."""
    if dtype is None and array_of(input).dtype.kind == "f":
        return input
    return cast(input, dtype or dtypes.int64)


def sum(
    input: Tensor,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: dtypes.dtype | None = None,
    axis: Dims = None,
    keepdims: bool = False,
) -> Tensor:
    """Add up along `dim`, or over all elements. Integers and bools give int64."""
    input = for_accumulating(input, dtype)
    axes = axes_of(dim if axis is None else axis, input._array.ndim)
    return apply(SUM, input, axes, keepdim or keepdims)


def mean(
    input: Tensor,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: dtypes.dtype | None = None,
    axis: Dims = None,
    keepdims: bool = False,
) -> Tensor:
    """Average along `dim`, or over all elements."""
    array = array_of(input if dtype is None else (input := cast(input, dtype)))
    if array.dtype.kind != "f":
        raise RuntimeError(f"mean() needs a floating point input, got {input.dtype}; use .float()")
    axes = axes_of(dim if axis is None else axis, array.ndim)
    return apply(MEAN, input, axes, keepdim or keepdims)


_is_chosen = Formula(lambda x, best, one: np.where((x == best) | np.isnan(x), one, 0))
_where_chosen = Formula(lambda chosen, share: np.where(chosen > 0, share, 0))


def _share_among_ties(grad: Any, x: Any, axes: Axes, out: Any) -> Any:
    best, grad = restore_axes(out, x.shape, axes), restore_axes(grad, x.shape, axes)
    if type(grad) is np.ndarray:
        chosen = _is_chosen(x, best, x.dtype.type(1))
        return _where_chosen(chosen, grad / sums.total(chosen, axes))
    chosen = (x == best) | ISNAN(x)
    return WHERE(chosen, grad / chosen.sum(axes, keepdims=True), 0)


AMAX = Op("amax", lambda x, axes, keep: statistics.extreme(x, axes, keep, 1.0), [_share_among_ties])
AMIN = Op(
    "amin", lambda x, axes, keep: statistics.extreme(x, axes, keep, -1.0), [_share_among_ties]
)
ARGMAX = Op("argmax", lambda x, axis, keep: statistics.place_of_extreme(x, axis, keep, 1.0))
ARGMIN = Op("argmin", lambda x, axis, keep: statistics.place_of_extreme(x, axis, keep, -1.0))
ALL = Op("all", lambda x, axes, keep: x.all(axes, keepdims=keep))
ANY = Op("any", lambda x, axes, keep: x.any(axes, keepdims=keep))


def _extreme(op: Op, input: Tensor, dim: Dims, keepdim: bool) -> Tensor:
    array = array_of(input)
    axes = axes_of(dim, array.ndim)
    if not array.size and not count_along(array.shape, axes):
        error = RuntimeError if dim in (None, (), []) else IndexError
        raise error(f"{op.name} needs elements to choose from, got shape {array.shape}")
    return apply(op, input, axes, keepdim)


def _truth(op: Op, input: Tensor, dim: Dims, keepdim: bool) -> Tensor:
    array = array_of(input)
    # Unlike other reductions, these take an empty list of dims at its word.
    result = apply(op, input, () if dim in ((), []) else axes_of(dim, array.ndim), keepdim)
    return cast(result, dtypes.uint8) if array.dtype == np.uint8 else result


def amax(
    input: Tensor,
    dim: Dims = (),
    keepdim: bool = False,
    *,
    axis: Dims = None,
    keepdims: bool = False,
) -> Tensor:
    """Return the largest values along `dim`. Ties share the gradient."""
    return _extreme(AMAX, input, dim if axis is None else axis, keepdim or keepdims)


def amin(
    input: Tensor,
    dim: Dims = (),
    keepdim: bool = False,
    *,
    axis: Dims = None,
    keepdims: bool = False,
) -> Tensor:
    """Return the smallest values along `dim`. Ties share the gradient."""
    return _extreme(AMIN, input, dim if axis is None else axis, keepdim or keepdims)


def all(
    input: Tensor,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    axis: Dims = None,
    keepdims: bool = False,
) -> Tensor:
    """Tell whether every element along `dim` is nonzero."""
    return _truth(ALL, input, dim if axis is None else axis, keepdim or keepdims)


def any(
    input: Tensor,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    axis: Dims = None,
    keepdims: bool = False,
) -> Tensor:
    """Tell whether some element along `dim` is nonzero."""
    return _truth(ANY, input, dim if axis is None else axis, keepdim or keepdims)


def _place_of(op: Op, input: Tensor, dim: int | None, keepdim: bool) -> Tensor:
    array = array_of(input)
    axis = None if dim is None else axis_of(dim, array.ndim)
    if (array.size if axis is None or array.ndim == 0 else array.shape[axis]) == 0:
        raise IndexError(f"{op.name} needs elements to choose from, got shape {array.shape}")
    return apply(op, input, axis if array.ndim else None, keepdim)


def argmax(
    input: Tensor,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    axis: int | None = None,
    keepdims: bool = False,
) -> Tensor:
    """Return the index of the first largest value along `dim`, or in the flattened tensor."""
    return _place_of(ARGMAX, input, dim if axis is None else axis, keepdim or keepdims)


def argmin(
    input: Tensor,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    axis: int | None = None,
    keepdims: bool = False,
) -> Tensor:
    """Return the index of the first smallest value along `dim`, or in the flattened tensor."""
    return _place_of(ARGMIN, input, dim if axis is None else axis, keepdim or keepdims)


class ValuesAndIndices(NamedTuple):
    """Chosen elements, and where along the dimension they were."""

    values: Tensor
    indices: Tensor


def picked(input: Tensor, axis: int, indices: Tensor, keepdim: bool = True) -> ValuesAndIndices:
    """Pair indices along `axis` with the elements that they point at."""
    if not input._array.ndim:
        return ValuesAndIndices(input.clone(), indices)
    values = apply(GATHER, input, indices, Lookup(axis, 1, True))
    if keepdim:
        return ValuesAndIndices(values, indices)
    return ValuesAndIndices(values.squeeze(axis), indices.squeeze(axis))


def _one_per_row(shape: tuple[int, ...], axis: int) -> tuple[int, ...]:
    return (*shape[:axis], 1, *shape[axis + 1 :])


def _chosen(x: Array, places: Array, axis: int) -> Array:
    index = places.reshape(_one_per_row(x.shape, axis))
    return lookups.take(x, index, Lookup(axis, 1, True)).reshape(places.shape)


def _chosen_rule(grad: Any, x_shape: tuple[int, ...], places: Any, axis: int) -> Any:
    shape = _one_per_row(x_shape, axis)
    return Scattered(grad.reshape(shape), places.reshape(shape), Lookup(axis, 1, True))


CHOSEN = Op("select_extremes", _chosen, [_chosen_rule])


def _extremes(op: Op, input: Tensor, dim: int, keepdim: bool) -> ValuesAndIndices:
    indices = _place_of(op, input, dim, keepdim)
    if not input._array.ndim:
        return ValuesAndIndices(input.clone(), indices)
    return ValuesAndIndices(apply(CHOSEN, input, indices, dim % input._array.ndim), indices)


@overload
def max(input: Tensor, dim: Tensor | None = None, *, other: Tensor | None = None) -> Tensor: ...
@overload
def max(input: Tensor, dim: int, keepdim: bool = False) -> ValuesAndIndices: ...
@overload
def max(input: Tensor, *, axis: int, keepdims: bool = False) -> ValuesAndIndices: ...
def max(
    input: Tensor,
    dim: Any = None,
    keepdim: bool = False,
    *,
    other: Tensor | None = None,
    axis: int | None = None,
    keepdims: bool = False,
) -> Any:
    """Return the largest element, those along `dim` with their indices, or of two tensors."""
    dim = dim if axis is None else axis
    if other is not None or isinstance(dim, TensorState):
        return maximum(input, dim if other is None else other)
    return amax(input) if dim is None else _extremes(ARGMAX, input, dim, keepdim or keepdims)


@overload
def min(input: Tensor, dim: Tensor | None = None, *, other: Tensor | None = None) -> Tensor: ...
@overload
def min(input: Tensor, dim: int, keepdim: bool = False) -> ValuesAndIndices: ...
@overload
def min(input: Tensor, *, axis: int, keepdims: bool = False) -> ValuesAndIndices: ...
def min(
    input: Tensor,
    dim: Any = None,
    keepdim: bool = False,
    *,
    other: Tensor | None = None,
    axis: int | None = None,
    keepdims: bool = False,
) -> Any:
    """Return the smallest element, those along `dim` with their indices, or of two tensors."""
    dim = dim if axis is None else axis
    if other is not None or isinstance(dim, TensorState):
        return minimum(input, dim if other is None else other)
    return amin(input) if dim is None else _extremes(ARGMIN, input, dim, keepdim or keepdims)
