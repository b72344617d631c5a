"""Sums, means and extremes along dimensions."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tinygrad_lite.core import dtypes
from tinygrad_lite.core.builtin_ops import BROADCAST_TO, Scattered
from tinygrad_lite.core.dtypes import FLOATING
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.shapes import Dims, as_dim, axes_of, axis_of
from tinygrad_lite.core.state import TensorState, array_of
from tinygrad_lite.kernels.elementwise.formula import Formula
from tinygrad_lite.kernels.movement import lookups
from tinygrad_lite.kernels.movement.lookups import Lookup
from tinygrad_lite.kernels.rows import statistics, sums
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.kernels.runtime.routine import Routine, composed
from tinygrad_lite.ops.conversion import cast
from tinygrad_lite.ops.docstrings import REDUCED, add_help
from tinygrad_lite.ops.gathering import GATHER
from tinygrad_lite.ops.pointwise import published
from tinygrad_lite.ops.selection import ISNAN, WHERE, maximum, minimum

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = ["all", "amax", "amin", "any", "argmax", "argmin", "max", "mean", "min", "sum"]

Axes = tuple[int, ...]

_FEW = 256  # elements, which NumPy counts in less time than it takes to start a reduction


def restore_axes(reduced: Any, shape: tuple[int, ...], axes: Axes) -> Any:
    """Reshape the result of a reduction, so that it broadcasts against the input's `shape`."""
    if reduced.ndim in (0, len(shape)):
        return reduced
    return reduced.reshape([1 if axis in axes else size for axis, size in enumerate(shape)])


def needs_dim(name: str) -> TypeError:
    """Return the error of a function whose form without `dim` has no `keepdim`."""
    return TypeError(f"{name}() got keepdim=True, which needs a dim to keep")


def _sum(x: Array, axes: Axes, keepdim: bool) -> Array:
    total = sums.total(x, axes)
    return total if keepdim else total.squeeze(axes)


def _integer_sum(x: Array, axes: Axes, keepdim: bool) -> Array:
    if x.dtype.kind == "b" and len(axes) == x.ndim and x.flags.forc:
        return np.array(np.count_nonzero(x), np.int64, ndmin=x.ndim if keepdim else 0)
    return sums.integer_total(x, axes).squeeze(() if keepdim else axes)


def _expanded(grad: Any, x_shape: tuple[int, ...], axes: Axes) -> Any:
    return BROADCAST_TO(restore_axes(grad, x_shape, axes), x_shape)


def count_along(shape: tuple[int, ...], axes: Axes) -> int:
    """Return how many elements go into each result of a reduction."""
    return math.prod([shape[axis] for axis in axes])


_divided = Formula(lambda x, count: x / count)


def _mean(x: Array, axes: Axes, keepdim: bool) -> Any:
    return _divided(_sum(x, axes, keepdim), count_along(x.shape, axes))


def _mean_rule(grad: Any, x_shape: tuple[int, ...], axes: Axes) -> Any:
    return _expanded(_divided(grad, count_along(x_shape, axes)), x_shape, axes)


SUM = Op("sum", composed(_sum), [_expanded])
MEAN = Op("mean", composed(_mean), [_mean_rule])
_INTEGER_SUM = Op("sum", _integer_sum)


def for_accumulating(input: Tensor, dtype: dtypes.dtype | None) -> Tensor:
    """Cast to `dtype`. Without one, floats stay as they are and the rest become int64."""
    if dtype is None and array_of(input).dtype.kind in FLOATING:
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
    """Add up along `dim`, or over all elements. Integers and bools give int64.

    `dim` may list several dimensions. With `keepdim` they stay, with size 1, so that the result
    broadcasts against the input.

    Shapes: (A, B) -> (A,) for dim 1, (A, 1) with `keepdim`, or () with no dim.

    >>> x = torch.tensor([[1, 2, 3], [4, 5, 6]])
    >>> x.sum(), x.sum(0), x.sum(1)
    (tensor(21), tensor([5, 7, 9]), tensor([ 6, 15]))
    """
    array = array_of(input if dtype is None else (input := cast(input, dtype)))
    op = _INTEGER_SUM if dtype is None and array.dtype.kind not in FLOATING else SUM
    axes = axes_of(dim if axis is None else as_dim(axis, dim), array.ndim)
    return apply(op, input, axes, keepdim or keepdims)


def mean(
    input: Tensor,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: dtypes.dtype | None = None,
    axis: Dims = None,
    keepdims: bool = False,
) -> Tensor:
    """Average along `dim`, or over all elements.

    The input, or `dtype`, must be floating. `dim` may list several dimensions.

    Shapes: (A, B) -> (A,) for dim 1, (A, 1) with `keepdim`, or () with no dim.

    >>> x = torch.tensor([[1.0, 2.0], [3.0, 6.0]])
    >>> x.mean(), x.mean(0)
    (tensor(3.), tensor([2., 4.]))
    """
    array = array_of(input if dtype is None else (input := cast(input, dtype)))
    if array.dtype.kind not in FLOATING:
        raise RuntimeError(f"mean() needs a floating point input, got {input.dtype}; use .float()")
    axes = axes_of(dim if axis is None else as_dim(axis, dim), array.ndim)
    return apply(MEAN, input, axes, keepdim or keepdims)


_is_chosen = Formula(lambda x, best, one: np.where((x == best) | np.isnan(x), one, 0))
_share = Formula(lambda chosen, grad, ties: np.where(chosen > 0, grad / ties, 0))


def _share_among_ties(grad: Any, x: Any, axes: Axes, out: Any) -> Any:
    chosen = (x == restore_axes(out, x.shape, axes)) | ISNAN(x)
    return WHERE(chosen, restore_axes(grad, x.shape, axes) / chosen.sum(axes, keepdims=True), 0)


def _plan_ties(_: Any, grad: Any, x: Any, axes: Axes, out: Any) -> Any:
    chosen = _is_chosen(x, restore_axes(out, x.shape, axes), x.dtype.type(1))
    return _share(chosen, restore_axes(grad, x.shape, axes), sums.total(chosen, axes))


_ties_rule = Routine(_share_among_ties, plan=_plan_ties)
AMAX = Op("amax", statistics.extreme(np.maximum, 1.0), [_ties_rule])
AMIN = Op("amin", statistics.extreme(np.minimum, -1.0), [_ties_rule])
ARGMAX = Op("argmax", statistics.index_of_extreme(np.ndarray.argmax, 1.0))
ARGMIN = Op("argmin", statistics.index_of_extreme(np.ndarray.argmin, -1.0))


def _all(x: Array, axes: Axes, keepdim: Any) -> Any:
    if x.size <= _FEW and len(axes) == x.ndim and not keepdim:
        return np.asarray(np.count_nonzero(x) == x.size)
    return np.logical_and.reduce(x, axes, keepdims=keepdim)


def _any(x: Array, axes: Axes, keepdim: Any) -> Any:
    if x.size <= _FEW and len(axes) == x.ndim and not keepdim:
        return np.asarray(np.count_nonzero(x), bool)
    return np.logical_or.reduce(x, axes, keepdims=keepdim)


ALL, ANY = Op("all", _all), Op("any", _any)


def _is_empty(dims: Dims) -> bool:
    return isinstance(dims, (tuple, list)) and not dims


def _extreme(op: Op, input: Tensor, dim: Dims, keepdim: bool) -> Tensor:
    array = array_of(input)
    axes = axes_of(dim, array.ndim)
    if not array.size and not count_along(array.shape, axes):
        error = RuntimeError if dim is None or _is_empty(dim) else IndexError
        raise error(f"{op.name} needs elements to choose from, got shape {array.shape}")
    return apply(op, input, axes, keepdim)


def _truth(op: Op, input: Tensor, dim: Dims, keepdim: bool) -> Tensor:
    array = array_of(input)
    # Unlike other reductions, these take an empty list of dims at its word.
    result = apply(op, input, () if _is_empty(dim) else axes_of(dim, array.ndim), keepdim)
    return cast(result, dtypes.uint8) if array.dtype.kind == "u" else result


def _index_of(op: Op, input: Tensor, dim: Any, keepdim: bool) -> Tensor:
    array = array_of(input)
    axis = None if dim is None else axis_of(dim, array.ndim)
    if not array.size and (axis is None or not array.shape[axis]):
        raise IndexError(f"{op.name} needs elements to choose from, got shape {array.shape}")
    return apply(op, input, axis if array.ndim else None, keepdim)


def _reduction(reduce: Callable[..., Tensor], op: Op, doc: str) -> Callable[..., Tensor]:
    def function(
        input: Tensor,
        dim: Dims = None,
        keepdim: bool = False,
        *,
        axis: Dims = None,
        keepdims: bool = False,
    ) -> Tensor:
        return reduce(op, input, dim if axis is None else as_dim(axis, dim), keepdim or keepdims)

    return published(function, op.name, doc)


amax = _reduction(_extreme, AMAX, "Return the largest values along `dim`. Ties share the gradient.")
amin = _reduction(_extreme, AMIN, "Return the lowest values along `dim`. Ties share the gradient.")
all = _reduction(_truth, ALL, "Tell whether every element along `dim` is nonzero.")
any = _reduction(_truth, ANY, "Tell whether some element along `dim` is nonzero.")
_INDEX_DOC = "Return the index of the first {} value along `dim`, or in the flattened tensor."
argmax = _reduction(_index_of, ARGMAX, _INDEX_DOC.format("largest"))
argmin = _reduction(_index_of, ARGMIN, _INDEX_DOC.format("smallest"))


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


def _chosen(x: Array, indices: Array, axis: int) -> Array:
    index = indices.reshape(_one_per_row(x.shape, axis))
    return lookups.take(x, index, Lookup(axis, 1, True)).reshape(indices.shape)


def _chosen_rule(grad: Any, x_shape: tuple[int, ...], indices: Any, axis: int) -> Any:
    shape = _one_per_row(x_shape, axis)
    return Scattered(grad.reshape(shape), indices.reshape(shape), Lookup(axis, 1, True))


CHOSEN = Op("select_extremes", composed(_chosen), [_chosen_rule])


def _max_or_min(name: str, along: Op, search: Op, of_two: Any, word: str) -> Callable[..., Any]:
    def check(x: Tensor) -> None:
        if not x._array.size:
            raise RuntimeError(f"{name} needs elements to choose from, got shape {x._array.shape}")

    forward = composed(lambda x: along.forward(x, tuple(range(x.ndim)), False))
    rules = [lambda grad, x, out: _ties_rule(grad, x, tuple(range(x.ndim)), out)]
    whole = Op(name, forward, rules, check=check)

    def function(
        input: Tensor,
        dim: Tensor | int | None = None,
        keepdim: bool = False,
        *,
        other: Tensor | None = None,
        axis: int | None = None,
        keepdims: bool = False,
    ) -> Any:
        dim = dim if axis is None else as_dim(axis, dim)
        if dim is None or other is not None or isinstance(dim, TensorState):
            if keepdim or keepdims:
                raise needs_dim(name)
            second = dim if other is None else other
            return apply(whole, input) if second is None else of_two(input, second)
        indices, ndim = _index_of(search, input, dim, keepdim or keepdims), input._array.ndim
        values = apply(CHOSEN, input, indices, dim % ndim) if ndim else input.clone()
        return ValuesAndIndices(values, indices)

    doc = (
        f"Return the {word} element, or along `dim` a pair of `values` and their `indices`.\n\n"
        f"With a second tensor in place of `dim`, return `{name}imum` of the two."
    )
    return published(function, name, doc)


max = _max_or_min("max", AMAX, ARGMAX, maximum, "largest")
min = _max_or_min("min", AMIN, ARGMIN, minimum, "smallest")


add_help(all, REDUCED, "torch.tensor([[1, 0], [1, 1]]).all(1)", "tensor([False,  True])")
add_help(any, REDUCED, "torch.tensor([[1, 0], [0, 0]]).any(1)", "tensor([ True, False])")
add_help(argmax, REDUCED, "torch.tensor([[1, 9, 2], [7, 3, 7]]).argmax(1)", "tensor([1, 0])")
add_help(max, REDUCED, "tuple(torch.tensor([1, 9, 7]).max(0))", "(tensor(9), tensor(1))")
add_help(min, REDUCED, "tuple(torch.tensor([5, 9, 2]).min(0))", "(tensor(2), tensor(2))")
