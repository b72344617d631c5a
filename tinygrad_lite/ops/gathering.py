"""Reading at positions that a tensor lists."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_lite.core.builtin_ops import GATHER as GATHER
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.shapes import axis_of
from tinygrad_lite.core.state import array_of
from tinygrad_lite.kernels.movement.lookups import Lookup
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.ops.reshaping import RESHAPE, expand

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = ["gather", "index_select", "take", "take_along_dim"]


def reading(name: str, check: Any = None) -> Op:
    """Make `GATHER` under another name."""
    return Op(name, GATHER.forward, GATHER.rules, check=check)


INDEX_SELECT = reading("index_select")
FROM_FRONT = Op(
    "from_front",
    lambda index, length: np.where((index < 0) & (index >= -length), index + length, index),
)


def index_array(name: str, index: Tensor) -> Array:
    """Return the array of an index, having checked its dtype."""
    array = array_of(index, "index")
    if array.size and (array.dtype.kind != "i" or array.itemsize < 4):
        raise RuntimeError(f"{name} expects an index of int32 or int64, got {array.dtype}")
    return array


def with_a_dimension(tensor: Tensor) -> Tensor:
    """Turn a 0-d tensor into a vector."""
    return tensor if tensor._array.ndim else apply(RESHAPE, tensor, (1,))


@functools.lru_cache(maxsize=1024)
def check_fits(
    name: str, index: tuple[int, ...], other: tuple[int, ...], free_axis: int | None
) -> None:
    """Raise unless the index is nowhere longer than `other`, except along `free_axis`."""
    sizes, limits = index or (1,), other or (1,)
    too_long = (axis != free_axis and size > limits[axis] for axis, size in enumerate(sizes))
    if len(sizes) != len(limits) or any(too_long):
        exception = "" if free_axis is None else f", except in dimension {free_axis}"
        raise RuntimeError(
            f"{name} expects an index with as many dimensions as shape {other} and no "
            f"larger{exception}, got shape {index}"
        )


def _check_gather(input: Tensor, index: Tensor, lookup: Lookup) -> None:
    check_fits("gather", index_array("gather", index).shape, input._array.shape, lookup.axis)


_GATHER = reading("gather", _check_gather)


def gather(input: Tensor, dim: int, index: Tensor, *, sparse_grad: bool = False) -> Tensor:
    """Pick one element for each entry of `index`: `out[i, j] = input[i, index[i, j]]` for dim 1.

    Shapes: the result has the shape of `index`, which has as many dimensions as the input and is no
    larger, except along `dim`.

    >>> scores, labels = torch.tensor([[10, 11], [20, 21]]), torch.tensor([[1], [0]])
    >>> scores.gather(1, labels)
    tensor([[11],
            [20]])
    """
    if sparse_grad:
        raise NotImplementedError("sparse gradients are not supported; pass sparse_grad=False")
    x, picks = array_of(input), array_of(index, "index")
    lookup = Lookup(axis_of(dim, x.ndim), 1, True)
    if not picks.size:
        return apply(RESHAPE, input.reshape(-1)[:0], picks.shape)
    if x.ndim and picks.ndim:
        return apply(_GATHER, input, index, lookup)
    out = apply(_GATHER, with_a_dimension(input), with_a_dimension(index), lookup)
    return out if picks.ndim else apply(RESHAPE, out, ())


def take_along_dim(input: Tensor, indices: Tensor, dim: int | None = None) -> Tensor:
    """Gather along `dim` with the other dimensions broadcast, or from the flattened input."""
    own, theirs = array_of(input).shape, array_of(indices, "indices").shape
    if dim is None:
        return gather(input.reshape(-1), 0, indices.reshape(-1))
    if len(own) != len(theirs) or not own:
        raise RuntimeError(f"take_along_dim expects as many dimensions as {own}, got {theirs}")
    axis = axis_of(dim, len(own))
    common = [size if size != 1 else other for size, other in zip(own, theirs, strict=True)]
    common[axis] = -1
    return gather(
        expand(input, common), axis, apply(FROM_FRONT, expand(indices, common), own[axis])
    )


def take(input: Tensor, index: Tensor) -> Tensor:
    """Pick elements of the flattened input, in the shape of `index`."""
    array_of(input)
    if index_array("take", index).dtype != np.int64:
        raise RuntimeError(f"take expects an index of int64, got {index._array.dtype}")
    return apply(GATHER, input.reshape(-1), index, Lookup(0, wraps=True))


def list_of_positions(name: str, index: Tensor) -> Tensor:
    """Check an index that lists slices, and return it as a vector."""
    array = array_of(index, "index")
    if array.ndim > 1:
        raise IndexError(f"{name} expects a vector of indices, got shape {array.shape}")
    if array.dtype.kind != "i" or array.itemsize < 4:
        raise RuntimeError(f"{name} expects an index of int32 or int64, got {array.dtype}")
    return with_a_dimension(index)


def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """Pick the slices along `dim` that the vector `index` lists. Negative entries raise.

    Shapes: (A, B) and an index (K,) -> (K, B) for dim 0.

    >>> torch.tensor([10, 20, 30]).index_select(0, torch.tensor([2, 0, 2]))
    tensor([30, 10, 30])
    """
    ndim, index = array_of(input).ndim, list_of_positions("index_select", index)
    if not ndim and index._array.size != 1:
        raise RuntimeError(f"a 0-d tensor takes one index, got {index._array.size}")
    out = apply(INDEX_SELECT, with_a_dimension(input), index, Lookup(axis_of(dim, ndim)))
    return out if ndim else apply(RESHAPE, out, ())
