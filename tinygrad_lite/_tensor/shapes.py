"""Methods that rearrange, select and overwrite elements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tinygrad_lite.core.op import apply
from tinygrad_lite.ops import (
    arranging,
    counting,
    creation,
    diagonals,
    gathering,
    histograms,
    indexing,
    joining,
    repeating,
    reshaping,
    scatter_reductions,
    scattering,
)
from tinygrad_lite.ops.in_place import in_place

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor


class ShapeMethods:
    """Part of `Tensor`."""

    __slots__ = ()

    __getitem__ = indexing.get_item
    __setitem__ = scattering.set_item

    # Shape
    reshape = reshaping.reshape
    reshape_as = reshaping.reshape_as
    view = reshaping.view
    view_as = reshaping.view_as
    flatten = reshaping.flatten
    unflatten = reshaping.unflatten
    ravel = reshaping.ravel
    squeeze = reshaping.squeeze
    unsqueeze = reshaping.unsqueeze
    permute = reshaping.permute
    transpose = reshaping.transpose
    swapaxes = reshaping.swapaxes
    swapdims = reshaping.swapdims
    movedim = reshaping.movedim
    moveaxis = reshaping.moveaxis
    t = reshaping.t
    expand = reshaping.expand
    expand_as = reshaping.expand_as
    broadcast_to = reshaping.broadcast_to
    squeeze_ = reshaping.in_place(squeeze)
    unsqueeze_ = reshaping.in_place(unsqueeze)
    transpose_ = reshaping.in_place(transpose)
    swapaxes_ = reshaping.in_place(swapaxes)
    swapdims_ = reshaping.in_place(swapdims)
    t_ = reshaping.in_place(t)

    # Repeating and reordering
    repeat = repeating.repeat
    tile = repeating.tile
    repeat_interleave = repeating.repeat_interleave
    flip = repeating.flip
    fliplr = repeating.fliplr
    flipud = repeating.flipud
    roll = repeating.roll

    # Parts
    chunk = joining.chunk
    tensor_split = joining.tensor_split
    unbind = joining.unbind
    select = indexing.select
    narrow = indexing.narrow

    # Listed positions
    masked_select = indexing.masked_select
    gather = gathering.gather
    take = gathering.take
    take_along_dim = gathering.take_along_dim
    index_select = gathering.index_select
    scatter = scattering.scatter
    scatter_ = scattering.in_place(scatter)
    scatter_add = scattering.scatter_add
    scatter_add_ = scattering.in_place(scatter_add)
    index_add = scattering.index_add
    index_add_ = scattering.in_place(index_add)
    index_copy = scattering.index_copy
    index_copy_ = scattering.in_place(index_copy)
    index_fill = scattering.index_fill
    index_fill_ = scattering.in_place(index_fill)
    index_put = scattering.index_put
    index_put_ = scattering.in_place(index_put)
    scatter_reduce = scatter_reductions.scatter_reduce
    scatter_reduce_ = in_place(scatter_reduce)
    index_reduce = scatter_reductions.index_reduce
    index_reduce_ = in_place(index_reduce)

    # Diagonals and windows
    diag = diagonals.diag
    diagonal = diagonals.diagonal
    diag_embed = diagonals.diag_embed
    diagflat = diagonals.diagflat
    trace = diagonals.trace
    tril = diagonals.tril
    triu = diagonals.triu
    unfold = diagonals.unfold
    fill_diagonal_ = diagonals.fill_diagonal_
    tril_ = in_place(tril)
    triu_ = in_place(triu)

    # Blocks, turns and replaced parts
    hsplit = arranging.hsplit
    vsplit = arranging.vsplit
    dsplit = arranging.dsplit
    split_with_sizes = arranging.split_with_sizes
    rot90 = arranging.rot90
    masked_scatter = arranging.masked_scatter
    masked_scatter_ = in_place(masked_scatter)
    put = arranging.put
    put_ = in_place(put)
    select_scatter = arranging.select_scatter
    slice_scatter = arranging.slice_scatter
    diagonal_scatter = arranging.diagonal_scatter
    sum_to_size = arranging.sum_to_size
    adjoint = arranging.adjoint
    mH = property(adjoint)
    narrow_copy = arranging.narrow_copy
    is_same_size = arranging.is_same_size

    # Finding and counting
    nonzero = counting.nonzero
    argwhere = counting.argwhere
    bincount = counting.bincount
    unique = counting.unique
    unique_consecutive = counting.unique_consecutive
    histc = histograms.histc
    histogram = histograms.histogram

    # New tensors of the same dtype
    new = creation.new
    new_empty = creation.new_empty
    new_zeros = creation.new_zeros
    new_ones = creation.new_ones
    new_full = creation.new_full
    new_tensor = creation.new_tensor

    def split(self: Any, split_size: int | Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
        """Cut into views of one size (the last may be shorter), or of the sizes listed."""
        return joining.split(self, split_size, dim)

    @property
    def T(self: Any) -> Tensor:
        """A view with the dimensions in reverse order."""
        return apply(reshaping.REVERSE_AXES, self)

    @property
    def H(self: Any) -> Tensor:
        """A matrix's conjugate transpose, which for real numbers is its transpose."""
        if self._array.ndim not in (0, 2):
            raise RuntimeError(f"H needs a matrix, got shape {self._array.shape}")
        return apply(reshaping.REVERSE_AXES, self)

    @property
    def mT(self: Any) -> Tensor:
        """A view with the last two dimensions swapped."""
        if self._array.ndim == 1:
            raise RuntimeError(
                f"mT needs a matrix or a batch of them, got shape {self._array.shape}"
            )
        return reshaping.transpose(self, -2, -1)
