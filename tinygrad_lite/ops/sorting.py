"""Sorting, and picking elements by rank. Equal elements keep their order, and NaN is largest."""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING, overload

from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.shapes import as_dim, axis_of
from tinygrad_lite.core.state import array_of
from tinygrad_lite.kernels.rows.sorting import first_in_order, index_of_rank
from tinygrad_lite.ops.reductions import ValuesAndIndices, needs_dim, picked
from tinygrad_lite.ops.selection import where

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = ["argsort", "kthvalue", "median", "sort", "topk"]


ARGSORT = Op("argsort", first_in_order)
_INDEX_OF_RANK = Op("kthvalue", index_of_rank)


def _axis_and_length(input: Tensor, dim: int) -> tuple[int, int]:
    shape = array_of(input).shape
    axis = axis_of(dim, len(shape))
    return axis, shape[axis] if shape else 1


def rows_to_choose_from(input: Tensor, dim: int) -> tuple[int, int]:
    """Return the axis of `dim` and its length, which must not be 0."""
    axis, length = _axis_and_length(input, dim)
    if not length:
        raise IndexError(f"expected elements to choose from, got shape {input._array.shape}")
    return axis, length


def argsort(
    input: Tensor,
    dim: int = -1,
    descending: bool = False,
    *,
    stable: bool | None = False,
    axis: int | None = None,
) -> Tensor:
    """Return the indices that sort along `dim`. The sort is stable even without `stable`."""
    axis, length = _axis_and_length(input, dim if axis is None else as_dim(axis, dim, -1))
    return apply(ARGSORT, input, axis, descending, length)


def sort(
    input: Tensor,
    dim: int = -1,
    descending: bool = False,
    *,
    stable: bool | None = False,
    axis: int | None = None,
) -> ValuesAndIndices:
    """Return the elements sorted along `dim` and their indices, always stably.

    Equal elements keep their order, and NaN counts as the largest.

    Shapes: (*) -> values and indices of (*).

    >>> values, indices = torch.tensor([30, 10, 20]).sort()
    >>> values, indices
    (tensor([10, 20, 30]), tensor([1, 2, 0]))
    """
    axis, length = _axis_and_length(input, dim if axis is None else as_dim(axis, dim, -1))
    return picked(input, axis, apply(ARGSORT, input, axis, descending, length))


def topk(
    input: Tensor,
    k: int,
    dim: int = -1,
    largest: bool = True,
    sorted: bool = True,
    *,
    axis: int | None = None,
) -> ValuesAndIndices:
    """Return the `k` largest or smallest elements along `dim` and their indices, always sorted.

    Shapes: (A, B) -> values and indices of (A, k) for the last dim.

    >>> values, indices = torch.tensor([3, 9, 1, 7]).topk(2)
    >>> values, indices
    (tensor([9, 7]), tensor([1, 3]))
    """
    axis, length = _axis_and_length(input, dim if axis is None else as_dim(axis, dim, -1))
    if not 0 <= operator.index(k) <= length:
        raise RuntimeError(f"topk: selected index k out of range, got {k} for {length} elements")
    return picked(input, axis, apply(ARGSORT, input, axis, largest, operator.index(k)))


def _ranked(input: Tensor, dim: int, k: int | None, keepdim: bool) -> ValuesAndIndices:
    """Pick the `k`-th smallest element, or else the median."""
    axis, length = rows_to_choose_from(input, dim)
    rank = (length - 1) // 2 if k is None else operator.index(k) - 1
    if not 0 <= rank < length:
        raise RuntimeError(f"kthvalue: k must be from 1 to {length}, got {k}")
    return picked(input, axis, apply(_INDEX_OF_RANK, input, axis, rank, k is None), keepdim)


def kthvalue(input: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> ValuesAndIndices:
    """Return the `k`-th smallest elements along `dim`, counting from 1, and their indices."""
    return _ranked(input, dim, k, keepdim)


@overload
def median(input: Tensor) -> Tensor: ...
@overload
def median(input: Tensor, dim: int, keepdim: bool = False) -> ValuesAndIndices: ...
def median(
    input: Tensor, dim: int | None = None, keepdim: bool = False, *, axis: int | None = None
) -> Tensor | ValuesAndIndices:
    """Return the lower middle element, or those along `dim` with their indices. NaN spreads."""
    dim = dim if axis is None else as_dim(axis, dim)
    if dim is not None:
        return _ranked(input, dim, None, keepdim)
    if keepdim:
        raise needs_dim("median")
    if not array_of(input).size:
        return input.mean()
    middle = _ranked(input.detach().reshape(-1), 0, None, False).values
    if not input.requires_grad:
        return middle
    # As the largest of the elements equal to it, so that they share the gradient.
    lowest = -math.inf if input.is_floating_point() else middle
    return where((input == middle) | input.isnan(), input, lowest).amax()
