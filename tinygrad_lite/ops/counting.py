"""Finding, counting and grouping elements by their values."""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np

from tinygrad_lite.core.dtypes import promote
from tinygrad_lite.core.op import Op, always, apply
from tinygrad_lite.core.shapes import existing_axis
from tinygrad_lite.core.state import TensorState, array_of
from tinygrad_lite.kernels.movement.lookups import Lookup
from tinygrad_lite.kernels.rows.scans import search
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.ops.gathering import GATHER, gather
from tinygrad_lite.ops.joining import unbind
from tinygrad_lite.ops.promotions import only_first

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = [
    "argwhere", "bincount", "bucketize", "isin", "nonzero", "searchsorted", "unique",
    "unique_consecutive",
]  # fmt: skip

Side = Literal["left", "right"]

_FEW_TO_SEARCH = 1 << 10


def _nonzero(x: Array) -> Array:
    if x.ndim > 1 and x.size <= _FEW_TO_SEARCH:
        return np.array(x.nonzero()).T
    # NumPy's search is free of branches only for a vector of bool.
    flat: Array = (x if x.dtype.kind == "b" else x != 0).ravel().nonzero()[0]
    if x.ndim == 1:
        return flat[:, None]
    found = memory.empty((x.ndim, flat.size), flat.dtype)
    for axis in range(x.ndim - 1, 0, -1):
        rest = flat // x.shape[axis]
        np.subtract(flat, rest * x.shape[axis], out=found[axis])
        flat = rest
    found[:1] = flat
    return found.T


NONZERO = Op("nonzero", _nonzero, sized_by_values=always)


@overload
def nonzero(input: Tensor, *, as_tuple: Literal[False] = False) -> Tensor: ...
@overload
def nonzero(input: Tensor, *, as_tuple: Literal[True]) -> tuple[Tensor, ...]: ...
def nonzero(input: Tensor, *, as_tuple: bool = False) -> Tensor | tuple[Tensor, ...]:
    """Return the indices of the nonzero elements: a row for each, or a vector per dimension.

    With `as_tuple`, the result can index the input.

    Shapes: D dimensions with K nonzero elements -> (K, D), or D vectors of (K,) with `as_tuple`.

    >>> torch.tensor([[0, 5], [7, 0]]).nonzero()
    tensor([[0, 1],
            [1, 0]])
    """
    if not as_tuple:
        return apply(NONZERO, input)
    return unbind(apply(NONZERO, input if array_of(input).ndim else input[None]), 1)


def argwhere(input: Tensor) -> Tensor:
    """Return a row of indices for each nonzero element."""
    return apply(NONZERO, input)


def _bincount(x: Array, weights: Array | None, minlength: int) -> Array:
    counts = np.bincount(x, weights, minlength)  # raises for a negative entry
    if weights is None or not x.size:
        return counts.astype(np.int64, copy=False)
    return counts.astype(np.float32) if weights.dtype == np.float32 else counts


BINCOUNT = Op(
    "bincount",
    _bincount,
    [None, lambda grad, x: GATHER(grad, x, Lookup(0))],
    sized_by_values=always,
)


def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """Count how often 0, 1, 2 and so on occur in a vector, or add up their weights."""
    x = array_of(input)
    if x.ndim != 1 or x.dtype.kind not in "iu":
        raise RuntimeError(f"bincount expects a vector of integers, got {x.dtype} {x.shape}")
    if weights is not None and array_of(weights, "weights").shape != x.shape:
        raise RuntimeError(f"bincount expects weights of {x.shape}, got {weights._array.shape}")
    return apply(BINCOUNT, input, weights, operator.index(minlength))


def _run_starts(items: Array) -> Array:
    """Mark the elements, or the rows, that differ from the one before."""
    starts = np.empty(len(items), np.bool_)
    starts[:1] = True
    differs = items[1:] != items[:-1]
    starts[1:] = differs if items.ndim == 1 else differs.any(1)
    return starts


def _distinct(x: Array, sort: bool) -> Array:
    items = np.sort(x, None) if sort else x.ravel()
    return items.compress(_run_starts(items))


def _groups(x: Array, axis: int | None, sort: bool) -> Array:
    """Number the distinct elements or slices from 0, and return the number of each."""
    items: Array = x.ravel()
    if axis is not None:
        items = np.moveaxis(x, axis, 0).reshape(x.shape[axis], math.prod(x.shape) // x.shape[axis])
    order: Any = slice(None)
    if sort:
        order = items.argsort() if axis is None else np.lexsort(items.T[::-1])
    groups = np.empty(len(items), np.int64)
    groups[order] = _run_starts(items[order]).cumsum() - 1
    return groups.reshape(x.shape) if axis is None else groups


def _members(groups: Array) -> Array:
    """Return the position of one member of each group."""
    members = np.empty(groups.max(initial=-1) + 1, np.int64)
    members[groups] = np.arange(groups.size)
    return members


DISTINCT = Op("unique", _distinct, sized_by_values=always)
GROUPS = Op("unique_inverse", _groups)
MEMBERS = Op("unique_members", _members, sized_by_values=always)


def _unique(input: Tensor, sort: bool, inverse: bool, counts: bool, dim: int | None) -> Any:
    shape, input = array_of(input).shape, input.detach()
    if dim is None and not inverse and not counts:
        return apply(DISTINCT, input, sort)
    axis = None if dim is None else existing_axis(dim, len(shape))
    if axis is not None and 0 in shape:
        if shape[axis] or shape.count(0) > 1:
            raise RuntimeError(f"unique cannot compare the empty slices of shape {shape}")
        groups = apply(GROUPS, input.flatten(), None, sort)
    else:
        groups = apply(GROUPS, input, axis, sort)
    flat = groups.flatten()
    table = input.flatten() if axis is None else input
    found = [table.index_select(axis or 0, apply(MEMBERS, flat))]
    if inverse:
        found.append(groups)
    if counts:
        found.append(bincount(flat))
    return tuple(found) if inverse or counts else found[0]


def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """Return the distinct elements, or slices along `dim`, in order and without a gradient.

    On request, also return where each of the input's went, and how many went to each.
    `sorted=False` allows any order, and so changes nothing.
    """
    return _unique(input, True, return_inverse, return_counts, dim)


def unique_consecutive(
    input: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Any:
    """Do as `unique`, but merge only neighbours that are equal."""
    return _unique(input, False, return_inverse, return_counts, dim)


SEARCH = Op("searchsorted", search, promotion=only_first(2, promote))


def searchsorted(
    sorted_sequence: Tensor,
    input: Tensor | float,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: Side | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    """Return where each value would go in its sorted row: before equal entries, or after.

    A vector serves for all values. `sorter` lists the order of rows that are not sorted.
    """
    rows = array_of(sorted_sequence, "sorted_sequence").shape
    shape = input._array.shape if isinstance(input, TensorState) else ()
    if side not in (None, "left", "right") or (right and side == "left"):
        raise RuntimeError(f"side must be 'left' or 'right' and agree with {right=}, got {side!r}")
    if not rows or (len(rows) > 1 and rows[:-1] != shape[:-1]):
        raise RuntimeError(
            f"searchsorted expects a sorted vector, or a row for each row of {shape}, got {rows}"
        )
    if sorter is not None:
        if array_of(sorter, "sorter").shape != rows:
            raise RuntimeError(f"sorter must have shape {rows}, got {sorter._array.shape}")
        sorted_sequence = gather(sorted_sequence, -1, sorter)
    side = side or ("right" if right else "left")
    return apply(SEARCH, sorted_sequence, input, side, np.dtype("i4" if out_int32 else "i8"))


def bucketize(
    input: Tensor | float, boundaries: Tensor, *, out_int32: bool = False, right: bool = False
) -> Tensor:
    """Return how many of the sorted boundaries lie below each value, or with `right` not above."""
    if array_of(boundaries, "boundaries").ndim != 1:
        raise RuntimeError(f"boundaries must be a vector, got shape {boundaries._array.shape}")
    return searchsorted(boundaries, input, out_int32=out_int32, right=right)


def _isin(x: Any, among: Any) -> Array:
    dtype = np.result_type(x, among)  # or a number would be compared in float64
    return np.isin(np.asarray(x, dtype), np.asarray(among, dtype))


ISIN = Op("isin", _isin, promotion=promote)


def isin(
    elements: Tensor | float,
    test_elements: Tensor | float,
    *,
    assume_unique: bool = False,
    invert: bool = False,
) -> Tensor:
    """Tell which `elements` are among `test_elements`. `assume_unique` is only a speed hint."""
    found = apply(ISIN, elements, test_elements)
    return ~found if invert else found
