"""Views of the same elements in another shape or order."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_lite.core.builtin_ops import BROADCAST_TO
from tinygrad_lite.core.primitive import Primitive, apply
from tinygrad_lite.core.shapes import Dims, axes_of, axis_of, integers
from tinygrad_lite.core.state import array_of

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = [
    "flatten", "permute", "reshape", "squeeze", "t", "transpose", "unsqueeze",
]  # fmt: skip

RESHAPE = Primitive(
    "view",
    lambda x, shape: x.reshape(shape),
    [lambda grad, x_shape: grad.reshape(x_shape)],
    view=True,
)
PERMUTE: Primitive = Primitive(
    "permute",
    lambda x, order: x.transpose(order),
    [lambda grad, order: PERMUTE(grad, sorted(range(len(order)), key=order.__getitem__))],
    view=True,
)


def reshape(input: Tensor, *sizes: Any, shape: Sequence[int] | None = None) -> Tensor:
    """Return the elements in a new shape, as a view if possible. One size may be -1."""
    shape = integers(sizes, shape)
    if shape and min(shape) < -1:
        raise RuntimeError(f"invalid shape {list(shape)}: a size must be at least 0, or -1")
    return apply(RESHAPE, input, shape)


def view(input: Tensor, *sizes: Any, size: Sequence[int] | None = None) -> Tensor:
    """Return the same memory in a new shape. One size may be -1."""
    result = reshape(input, *sizes, shape=size)
    if result._view is None and result._array.size:
        raise RuntimeError(
            f"view size {list(result.shape)} is not compatible with input tensor's size and "
            "stride; use .reshape(...), which copies when it has to"
        )
    return result


def view_as(input: Tensor, other: Tensor) -> Tensor:
    """Return a view with the shape of `other`."""
    return view(input, array_of(other, "other").shape)


def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """Merge the dimensions from `start_dim` to `end_dim` into one."""
    shape = array_of(input).shape
    start, stop = axis_of(start_dim, len(shape)), axis_of(end_dim, len(shape)) + 1
    if start >= stop:
        raise RuntimeError(f"flatten: start_dim {start_dim} comes after end_dim {end_dim}")
    return apply(RESHAPE, input, (*shape[:start], math.prod(shape[start:stop]), *shape[stop:]))


def squeeze(input: Tensor, dim: Dims = None) -> Tensor:
    """Remove dimensions of size 1: all of them, or those among `dim`."""
    shape = array_of(input).shape
    axes = () if dim in ((), []) else axes_of(dim, len(shape))
    return apply(RESHAPE, input, [n for axis, n in enumerate(shape) if n != 1 or axis not in axes])


def unsqueeze(input: Tensor, dim: int) -> Tensor:
    """Insert a dimension of size 1."""
    shape = array_of(input).shape
    axis = axis_of(dim, len(shape) + 1)
    return apply(RESHAPE, input, (*shape[:axis], 1, *shape[axis:]))


def permute(input: Tensor, *order: Any, dims: Sequence[int] | None = None) -> Tensor:
    """Reorder the dimensions."""
    ndim, dims = array_of(input).ndim, integers(order, dims)
    if len(dims) != ndim:
        raise RuntimeError(f"permute expects an order of all {ndim} dimensions, got {list(dims)}")
    return apply(PERMUTE, input, [axis_of(dim, ndim) for dim in dims])


def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """Swap two dimensions."""
    order = list(range(array_of(input).ndim))
    first, second = axis_of(dim0, len(order)), axis_of(dim1, len(order))
    if order:
        order[first], order[second] = second, first
    return apply(PERMUTE, input, order)


def t(input: Tensor) -> Tensor:
    """Transpose a matrix. Vectors and scalars stay as they are."""
    if array_of(input).ndim > 2:
        raise RuntimeError(f"t() expects at most 2 dimensions, got shape {input._array.shape}")
    return transpose(input, 0, -1)


def expand(input: Tensor, *sizes: Any, size: Sequence[int] | None = None) -> Tensor:
    """Repeat dimensions of size 1 without copying. A size of -1 keeps a dimension as it is."""
    old, wanted = array_of(input).shape, integers(sizes, size)
    new = len(wanted) - len(old)
    shape = tuple(old[at - new] if n == -1 and at >= new >= 0 else n for at, n in enumerate(wanted))
    if new >= 0 and shape[new:] == old and np.all(np.equal(shape[:new], 1)):
        return apply(RESHAPE, input, shape)  # nothing repeats, so the result can be written to
    return apply(BROADCAST_TO, input, shape)
