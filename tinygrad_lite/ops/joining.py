"""Joining tensors, and cutting them up."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_lite.core.builtin_ops import INDEX
from tinygrad_lite.core.dtypes import from_numpy, promote, result_type
from tinygrad_lite.core.primitive import Primitive, apply
from tinygrad_lite.core.shapes import axis_of
from tinygrad_lite.core.state import array_of
from tinygrad_lite.ops.conversion import cast
from tinygrad_lite.ops.reshaping import unsqueeze

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = [
    "cat", "split", "stack",
]  # fmt: skip


def along(axis: int, item: Any) -> tuple[Any, ...]:
    """Return the index that applies `item` to one axis."""
    return (*(slice(None),) * axis, item, ...)


def _promote_parts(values: list[Any]) -> None:
    parts = values[2:]
    promote(parts)
    values[2:] = parts


def _part_of(grad: Any, axis: int, bounds: list[int], place: int) -> Any:
    return INDEX(grad, along(axis, slice(bounds[place - 2], bounds[place - 1])))


CAT = Primitive(
    "cat",
    lambda axis, bounds, *parts: np.concatenate(parts, axis),
    [None, None, _part_of],
    _promote_parts,
)


def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join tensors along an existing dimension."""
    if not isinstance(tensors, list | tuple):
        raise TypeError(f"cat expects a list or tuple of tensors, got {type(tensors).__name__}")
    if not tensors:
        raise ValueError("cat expects a non-empty list of tensors")
    # An empty vector joins anything, so that a result can be grown from `tensor([])`.
    parts = [part for part in tensors if array_of(part, "tensors").shape != (0,)] or tensors
    if len(parts) < len(tensors):  # it still has a say in the dtype
        dtype = from_numpy(result_type([tensor._array for tensor in tensors]))
        parts = [cast(part, dtype) for part in parts]
    shapes = [part._array.shape for part in parts]
    if len(set(map(len, shapes))) > 1 or not shapes[0]:
        raise RuntimeError(f"cat expects equally many dimensions, and at least one, got {shapes}")
    axis = axis_of(dim, len(shapes[0]))
    return apply(CAT, axis, [0, *itertools.accumulate(shape[axis] for shape in shapes)], *parts)


def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join tensors of one shape along a new dimension."""
    shapes = {array_of(tensor, "tensors").shape for tensor in tensors}
    if len(shapes) != 1:
        raise RuntimeError(f"stack expects one or more tensors of equal size, got {sorted(shapes)}")
    return cat([unsqueeze(tensor, dim) for tensor in tensors], dim)


def split(
    tensor: Tensor, split_size_or_sections: int | Sequence[int], dim: int = 0
) -> tuple[Tensor, ...]:
    """Cut into views of one size (the last may be shorter), or of the sizes listed."""
    shape, sizes = array_of(tensor).shape, split_size_or_sections
    if not shape:
        raise RuntimeError("split expects at least a 1-dimensional tensor")
    axis = axis_of(dim, len(shape))
    length = shape[axis]
    if isinstance(sizes, Sequence):
        if sum(sizes) != length or min(sizes, default=0) < 0:
            raise RuntimeError(f"split sizes {list(sizes)} must be >= 0 and add up to {length}")
        bounds = [0, *itertools.accumulate(sizes)]
    elif sizes > 0 or sizes == length == 0:
        bounds = [0, *range(sizes, length, sizes or 1), length]
    else:
        raise RuntimeError(f"split expects a positive size, got {sizes}")
    pairs = itertools.pairwise(bounds)
    return tuple(apply(INDEX, tensor, along(axis, slice(*pair))) for pair in pairs)
