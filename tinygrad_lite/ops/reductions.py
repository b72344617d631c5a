"""Sums, means and extremes along dimensions."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple, overload

import numpy as np

from tinygrad_lite.core import dtypes
from tinygrad_lite.core.builtin_ops import BROADCAST_TO, INDEX
from tinygrad_lite.core.primitive import Primitive, apply
from tinygrad_lite.core.shapes import Dims, axes_of, axis_of
from tinygrad_lite.core.state import TensorState, array_of
from tinygrad_lite.kernels import sums
from tinygrad_lite.kernels.memory import Array
from tinygrad_lite.ops.conversion import cast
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


def _count(shape: tuple[int, ...], axes: Axes) -> int:
    return math.prod([shape[axis] for axis in axes])


SUM = Primitive("sum", _sum, [_spread])
MEAN = Primitive(
    "mean",
    lambda x, axes, keepdim: _sum(x, axes, keepdim) / _count(x.shape, axes),
    [lambda grad, x_shape, axes: _spread(grad / _count(x_shape, axes), x_shape, axes)],
)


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
    array = array_of(input)
    if dtype is not None or array.dtype.kind != "f":
        input = cast(input, dtype or dtypes.int64)
    return apply(
        SUM, input, axes_of(dim if axis is None else axis, array.ndim), keepdim or keepdims
    )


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


def _share_among_ties(grad: Any, x: Any, axes: Axes, out: Any) -> Any:
    chosen = (x == restore_axes(out, x.shape, axes)) | ISNAN(x)
    count = chosen.sum(axes, keepdims=True)
    return WHERE(chosen, restore_axes(grad, x.shape, axes) / count, 0)


AMAX = Primitive("amax", lambda x, axes, keep: x.max(axes, keepdims=keep), [_share_among_ties])
AMIN = Primitive("amin", lambda x, axes, keep: x.min(axes, keepdims=keep), [_share_among_ties])
ARGMAX = Primitive("argmax", lambda x, axis, keep: x.argmax(axis, keepdims=keep))
ARGMIN = Primitive("argmin", lambda x, axis, keep: x.argmin(axis, keepdims=keep))
ALL = Primitive("all", lambda x, axes, keep: x.all(axes, keepdims=keep))
ANY = Primitive("any", lambda x, axes, keep: x.any(axes, keepdims=keep))


def _extreme(primitive: Primitive, input: Tensor, dim: Dims, keepdim: bool) -> Tensor:
    array = array_of(input)
    axes = axes_of(dim, array.ndim)
    if not array.size and not _count(array.shape, axes):
        error = RuntimeError if dim in (None, (), []) else IndexError
        raise error(f"{primitive.name} needs elements to choose from, got shape {array.shape}")
    return apply(primitive, input, axes, keepdim)


def _truth(primitive: Primitive, input: Tensor, dim: Dims, keepdim: bool) -> Tensor:
    array = array_of(input)
    # Unlike other reductions, these take an empty list of dims at its word.
    result = apply(primitive, input, () if dim in ((), []) else axes_of(dim, array.ndim), keepdim)
    return cast(result, dtypes.uint8) if array.dtype == np.uint8 else result


def amax(input: Tensor, dim: Dims = (), keepdim: bool = False) -> Tensor:
    """Return the largest values along `dim`. Ties share the gradient."""
    return _extreme(AMAX, input, dim, keepdim)


def amin(input: Tensor, dim: Dims = (), keepdim: bool = False) -> Tensor:
    """Return the smallest values along `dim`. Ties share the gradient."""
    return _extreme(AMIN, input, dim, keepdim)


def all(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, keepdims: bool = False
) -> Tensor:
    """Tell whether every element along `dim` is nonzero."""
    return _truth(ALL, input, dim, keepdim or keepdims)


def any(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """Tell whether some element along `dim` is nonzero."""
    return _truth(ANY, input, dim, keepdim)


def _place_of(primitive: Primitive, input: Tensor, dim: int | None, keepdim: bool) -> Tensor:
    array = array_of(input)
    axis = None if dim is None else axis_of(dim, array.ndim)
    if (array.size if axis is None or array.ndim == 0 else array.shape[axis]) == 0:
        raise IndexError(f"{primitive.name} needs elements to choose from, got shape {array.shape}")
    return apply(primitive, input, axis if array.ndim else None, keepdim)


def argmax(
    input: Tensor, dim: int | None = None, keepdim: bool = False, *, axis: int | None = None
) -> Tensor:
    """Return the index of the first largest value along `dim`, or in the flattened tensor."""
    return _place_of(ARGMAX, input, dim if axis is None else axis, keepdim)


def argmin(
    input: Tensor, dim: int | None = None, keepdim: bool = False, *, axis: int | None = None
) -> Tensor:
    """Return the index of the first smallest value along `dim`, or in the flattened tensor."""
    return _place_of(ARGMIN, input, dim if axis is None else axis, keepdim)


class ValuesAndIndices(NamedTuple):
    """Chosen elements, and where along the dimension they were."""

    values: Tensor
    indices: Tensor


def _extremes(primitive: Primitive, input: Tensor, dim: int, keepdim: bool) -> ValuesAndIndices:
    indices = _place_of(primitive, input, dim, True)
    if input.ndim == 0:
        return ValuesAndIndices(input.clone(), indices)
    index = list(np.indices(indices.shape, sparse=True))
    index[dim] = indices._array.copy()
    values = apply(INDEX, input, tuple(index))
    if keepdim:
        return ValuesAndIndices(values, indices)
    return ValuesAndIndices(values.squeeze(dim), indices.squeeze(dim))


@overload
def max(input: Tensor, dim: Tensor | None = None) -> Tensor: ...
@overload
def max(input: Tensor, dim: int, keepdim: bool = False) -> ValuesAndIndices: ...
def max(input: Tensor, dim: Any = None, keepdim: bool = False) -> Any:
    """Return the largest element, those along `dim` with their indices, or of two tensors."""
    if isinstance(dim, TensorState):
        return maximum(input, dim)  # type: ignore[arg-type]
    return amax(input) if dim is None else _extremes(ARGMAX, input, dim, keepdim)


@overload
def min(input: Tensor, dim: Tensor | None = None) -> Tensor: ...
@overload
def min(input: Tensor, dim: int, keepdim: bool = False) -> ValuesAndIndices: ...
def min(input: Tensor, dim: Any = None, keepdim: bool = False) -> Any:
    """Return the smallest element, those along `dim` with their indices, or of two tensors."""
    if isinstance(dim, TensorState):
        return minimum(input, dim)  # type: ignore[arg-type]
    return amin(input) if dim is None else _extremes(ARGMIN, input, dim, keepdim)
