"""Methods that rearrange, select and overwrite elements."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tinygrad_lite.ops import (
    gathering,
    indexing,
    joining,
    repeating,
    reshaping,
)

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor


class ShapeMethods:
    """Part of `Tensor`."""

    __slots__ = ()

    __getitem__ = indexing.get_item
    __setitem__ = indexing.set_item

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

    # Repeating and reordering
    repeat = repeating.repeat
    tile = repeating.tile
    repeat_interleave = repeating.repeat_interleave
    flip = repeating.flip
    fliplr = repeating.fliplr
    flipud = repeating.flipud
    roll = repeating.roll

    # Parts
    split = joining.split
    select = indexing.select
    narrow = indexing.narrow

    # Listed positions
    masked_select = indexing.masked_select
    index_put = indexing.index_put
    gather = gathering.gather
    take = gathering.take
    take_along_dim = gathering.take_along_dim
    index_select = gathering.index_select
    scatter = gathering.scatter
    scatter_add = gathering.scatter_add
    index_add = gathering.index_add
    index_copy = gathering.index_copy
    index_fill = gathering.index_fill

    @property
    def T(self: Any) -> Tensor:
        """A view with the dimensions in reverse order."""
        return reshaping.permute(self, list(reversed(range(self.ndim))))

    @property
    def mT(self: Any) -> Tensor:
        """A view with the last two dimensions swapped."""
        if self._array.ndim == 1:
            raise RuntimeError(
                f"mT needs a matrix or a batch of them, got shape {self._array.shape}"
            )
        return reshaping.transpose(self, -2, -1)
