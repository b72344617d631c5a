"""Methods that rearrange, select and overwrite elements."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tinygrad_lite.ops import (
    indexing,
    joining,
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
    view = reshaping.view
    view_as = reshaping.view_as
    flatten = reshaping.flatten
    squeeze = reshaping.squeeze
    unsqueeze = reshaping.unsqueeze
    permute = reshaping.permute
    transpose = reshaping.transpose
    t = reshaping.t
    expand = reshaping.expand
    split = joining.split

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
