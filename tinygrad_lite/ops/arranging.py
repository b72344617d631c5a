"""Blocks, grids and turns of tensors, and copies with one part replaced."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from tinygrad_lite.core import dtypes
from tinygrad_lite.core.builtin_ops import SUM_TO, along
from tinygrad_lite.core.op import apply
from tinygrad_lite.core.shapes import broadcasts, existing_axis, integers
from tinygrad_lite.core.state import array_of
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.ops.creation import Options, tensor, zeros
from tinygrad_lite.ops.joining import cat, stack, tensor_split
from tinygrad_lite.ops.pointwise import published
from tinygrad_lite.ops.reductions import for_accumulating
from tinygrad_lite.ops.reshaping import broadcast_tensors, meshgrid

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = [
    "adjoint", "block_diag", "cartesian_prod", "combinations", "diagonal_scatter", "dsplit",
    "hsplit", "is_same_size", "masked_scatter", "narrow_copy", "put", "rot90", "select_scatter",
    "slice_scatter", "split_with_sizes", "tril_indices", "triu_indices", "unravel_index", "vander",
    "vsplit",
]  # fmt: skip


def _splitter(name: str, axis: int, least: int, doc: str) -> Callable[..., tuple[Tensor, ...]]:
    def function(input: Tensor, indices_or_sections: int | Sequence[int]) -> tuple[Tensor, ...]:
        shape, cuts = array_of(input).shape, indices_or_sections
        if len(shape) < least:
            raise RuntimeError(f"{name} needs {least} or more dimensions, got shape {shape}")
        dim = min(axis, len(shape) - 1)
        if isinstance(cuts, int | np.integer) and (cuts < 1 or shape[dim] % cuts):
            raise RuntimeError(f"{name} cannot cut size {shape[dim]} into {cuts} equal parts")
        return tensor_split(input, cuts, dim)

    return published(function, name, f"Cut {doc} into equal parts, or at the indices listed.")


vsplit = _splitter("vsplit", 0, 2, "the rows")
hsplit = _splitter("hsplit", 1, 1, "the columns, or a vector,")
dsplit = _splitter("dsplit", 2, 3, "the third dimension")


def split_with_sizes(input: Tensor, split_sizes: Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    """Cut into views of the sizes listed."""
    return input.split(list(split_sizes), dim)


def rot90(input: Tensor, k: int = 1, dims: Sequence[int] = (0, 1)) -> Tensor:
    """Make `k` quarter turns, from the first of `dims` towards the second."""
    shape = array_of(input).shape
    if len(dims) != 2 or len({d % len(shape) for d in dims if -len(shape) <= d < len(shape)}) != 2:
        raise RuntimeError(f"rot90 needs two different dimensions of shape {shape}, got {dims}")
    if k % 2:
        return input.flip(dims[k % 4 == 1]).transpose(*dims)
    return input.flip(dims) if k % 4 else input.clone()


def block_diag(*tensors: Tensor) -> Tensor:
    """Set matrices along a diagonal, with zeros around them. A vector counts as one row."""
    if any(array_of(x).ndim > 2 for x in tensors):
        raise RuntimeError(f"block_diag needs matrices, got {[tuple(x.shape) for x in tensors]}")
    blocks = [x[(None,) * (2 - x.ndim)] for x in tensors]
    width, left, rows = sum(x.shape[1] for x in blocks), 0, []
    for x in blocks:
        right = width - left - x.shape[1]
        rows.append(cat([x.new_zeros((len(x), left)), x, x.new_zeros((len(x), right))], 1))
        left += x.shape[1]
    return cat(rows) if rows else zeros(1, 0)


def _check_vectors(name: str, *tensors: Tensor) -> None:
    if any(array_of(x).ndim != 1 for x in tensors):
        raise RuntimeError(f"{name} needs vectors, got shapes {[tuple(x.shape) for x in tensors]}")


def cartesian_prod(*tensors: Tensor) -> Tensor:
    """Return a row for each way to take one element from each vector."""
    _check_vectors("cartesian_prod", *tensors)
    if len(tensors) == 1:
        return tensors[0]
    return stack(meshgrid(*tensors, indexing="ij"), -1).reshape(-1, len(tensors))


def _choices(count: int, r: int, repeats: bool) -> Array:
    rows, low = np.zeros((1, 0), np.int64), np.zeros(1, np.int64)
    for left in reversed(range(r)):  # each row grows by every index that leaves room for the rest
        options = np.maximum(count - (0 if repeats else left) - low, 0)
        column = np.arange(options.sum()) + np.repeat(low + options - options.cumsum(), options)
        rows, low = np.column_stack([rows.repeat(options, 0), column]), column + (not repeats)
    return rows


def combinations(input: Tensor, r: int = 2, with_replacement: bool = False) -> Tensor:
    """Return a row for each way to choose `r` elements of a vector."""
    _check_vectors("combinations", input)
    if r < 0:
        raise RuntimeError(f"combinations needs r >= 0, got {r}")
    return input[tensor(_choices(len(input), r, with_replacement))] if r else input.new_empty(0)


def vander(x: Tensor, N: int | None = None, increasing: bool = False) -> Tensor:
    """Return the first `N` powers of a vector as columns, by default the highest first."""
    _check_vectors("vander", x)
    N = len(x) if N is None else N
    powers = cat([x.new_ones((len(x), min(N, 1))), x[:, None].expand(-1, max(N - 1, 0))], 1)
    return powers.cumprod(1) if increasing else powers.cumprod(1).flip(1)


def _triangle(name: str, upper: bool, doc: str) -> Callable[..., Tensor]:
    def function(row: int, col: int, offset: int = 0, **options: Unpack[Options]) -> Tensor:
        if row < 0 or col < 0:
            raise RuntimeError(f"{name} needs sizes of 0 or more, got {row} and {col}")
        rows = np.arange(row)
        edges = np.clip(rows + offset + (not upper), 0, col)
        counts = col - edges if upper else edges
        columns = np.arange(counts.sum()) + np.repeat(
            edges * upper + counts - counts.cumsum(), counts
        )
        options["dtype"] = options.get("dtype") or dtypes.int64
        return tensor(np.stack([rows.repeat(counts), columns]), **options)

    return published(function, name, f"Return the rows and columns of what `{doc}` keeps.")


tril_indices = _triangle("tril_indices", False, "tril")
triu_indices = _triangle("triu_indices", True, "triu")


def unravel_index(indices: Tensor, shape: int | Sequence[int]) -> tuple[Tensor, ...]:
    """Turn positions in a flattened tensor into a coordinate for each dimension of `shape`."""
    sizes = integers([shape])
    if array_of(indices, "indices").dtype.kind not in "iu":
        raise TypeError(f"unravel_index needs integer indices, got {indices.dtype}")
    if min(sizes, default=0) < 0:
        raise ValueError(f"unravel_index needs sizes of 0 or more, got {sizes}")
    return tuple(indices.long() // math.prod(sizes[i + 1 :]) % n for i, n in enumerate(sizes))


def masked_scatter(input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    """Return a copy with the first elements of `source`, in order, where `mask` is true.

    Shapes: (*) -> (*), with a bool mask that broadcasts to it. `source` is read as a vector.

    >>> torch.zeros(3).masked_scatter(torch.tensor([True, False, True]), torch.tensor([7.0, 8.0]))
    tensor([7., 0., 8.])
    """
    if array_of(mask, "mask").dtype.kind != "b":
        raise RuntimeError(f"masked_scatter needs a bool mask, got {mask.dtype}")
    input, mask = broadcast_tensors(input, mask)
    places = mask.reshape(-1).nonzero()[:, 0]
    if array_of(source, "source").size < len(places):
        raise RuntimeError(f"the mask needs {len(places)} elements, source has {source.numel()}")
    return input.reshape(-1).scatter(0, places, source.reshape(-1)).reshape(input.shape)


def put(input: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    """Return a copy with `source` written, or added, at positions in the flattened tensor."""
    if array_of(index, "index").size != array_of(source, "source").size:
        raise IndexError(f"put got {index.numel()} positions for {source.numel()} values")
    flat = input.reshape(-1).index_put((index.reshape(-1),), source.reshape(-1), accumulate)
    return flat.reshape(input.shape)


def _replaced(input: Tensor, part_of: Callable[[Tensor], Tensor], src: Tensor) -> Tensor:
    part = part_of(out := input.clone())
    if part.shape != array_of(src, "src").shape:
        raise RuntimeError(f"expected src of shape {tuple(part.shape)}, got {tuple(src.shape)}")
    part.copy_(src)
    return out


def select_scatter(input: Tensor, src: Tensor, dim: int, index: int) -> Tensor:
    """Return a copy with `src` in place of `input.select(dim, index)`."""
    return _replaced(input, lambda x: x.select(dim, index), src)


def slice_scatter(
    input: Tensor,
    src: Tensor,
    dim: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
) -> Tensor:
    """Return a copy with `src` in place of the slice `start:end:step` of `dim`."""
    key = along(existing_axis(dim, array_of(input).ndim), slice(start, end, step))
    return _replaced(input, lambda x: x[key], src)


def diagonal_scatter(
    input: Tensor, src: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1
) -> Tensor:
    """Return a copy with `src` in place of `input.diagonal(offset, dim1, dim2)`."""
    return _replaced(input, lambda x: x.diagonal(offset, dim1, dim2), src)


def sum_to_size(self: Tensor, *size: Any) -> Tensor:
    """Undo broadcasting from `size`, by adding up."""
    shape = integers(size)
    if not broadcasts(shape, self.shape):
        raise RuntimeError(f"size {shape} does not expand to shape {tuple(self.shape)}")
    return apply(SUM_TO, for_accumulating(self, None), shape)


def adjoint(input: Tensor) -> Tensor:
    """Return a view with the last two dimensions swapped."""
    return input.mT


def narrow_copy(input: Tensor, dim: int, start: int, length: int) -> Tensor:
    """Return a copy of `narrow`."""
    return input.narrow(dim, start, length).clone()


def is_same_size(input: Tensor, other: Tensor) -> bool:
    """Tell whether two tensors have one shape."""
    return array_of(input).shape == array_of(other, "other").shape
