"""Modules that pad the last one to three dimensions of their input."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.nn.functional.padding import pad
from tinygrad_lite.nn.modules.docstrings import explained_by
from tinygrad_lite.nn.modules.module import Module

__all__ = [
    "CircularPad1d", "CircularPad2d", "CircularPad3d", "ConstantPad1d", "ConstantPad2d",
    "ConstantPad3d", "ReflectionPad1d", "ReflectionPad2d", "ReflectionPad3d", "ReplicationPad1d",
    "ReplicationPad2d", "ReplicationPad3d", "ZeroPad1d", "ZeroPad2d", "ZeroPad3d",
]  # fmt: skip


class _PadNd(Module):
    """`padding` is one amount for every side, or one for each. Negative ones crop, as in `F.pad`.

    Shapes: each of the last dimensions grows by its two amounts. Before those come (N, C) or (C,),
    or anything if the padding is a constant.
    """

    _mode: str
    _sides: int

    def __init__(self, padding: int | Sequence[int]) -> None:
        super().__init__()
        self.padding = tuple(padding) if isinstance(padding, Iterable) else (padding,) * self._sides

    def forward(self, input: Tensor) -> Tensor:
        return pad(input, self.padding, self._mode)

    def extra_repr(self) -> str:
        return str(self.padding)


class _ConstantPadNd(_PadNd):
    def __init__(self, padding: int | Sequence[int], value: float) -> None:
        super().__init__(padding)
        self.value = value

    def forward(self, input: Tensor) -> Tensor:
        return pad(input, self.padding, "constant", self.value)

    def extra_repr(self) -> str:
        return f"padding={self.padding}, value={self.value}"


@explained_by(_PadNd)
class ConstantPad1d(_ConstantPadNd):
    """Pads by (left, right) with `value`.

    >>> nn.ConstantPad1d((2, 1), 9)(torch.tensor([[1, 2, 3]]))
    tensor([[9, 9, 1, 2, 3, 9]])
    """

    _sides = 2


@explained_by(_PadNd)
class ConstantPad2d(_ConstantPadNd):
    """Pads by (left, right, top, bottom) with `value`.

    >>> nn.ConstantPad2d((1, 0, 0, 1), 9)(torch.tensor([[[1, 2, 3], [4, 5, 6]]])).tolist()
    [[[9, 1, 2, 3], [9, 4, 5, 6], [9, 9, 9, 9]]]
    """

    _sides = 4


@explained_by(_PadNd)
class ConstantPad3d(_ConstantPadNd):
    """Pads by (left, right, top, bottom, front, back) with `value`.

    >>> nn.ConstantPad3d(1, 9)(torch.ones(4, 3, 2, 8, 8)).shape
    torch.Size([4, 3, 4, 10, 10])
    """

    _sides = 6


@explained_by(_PadNd)
class ZeroPad1d(ConstantPad1d):
    """Pads by (left, right) with zeros.

    >>> nn.ZeroPad1d((2, 1))(torch.tensor([[1, 2, 3]]))
    tensor([[0, 0, 1, 2, 3, 0]])
    """

    def __init__(self, padding: int | Sequence[int]) -> None:
        super().__init__(padding, 0.0)

    extra_repr = _PadNd.extra_repr


@explained_by(_PadNd)
class ZeroPad2d(ConstantPad2d):
    """Pads by (left, right, top, bottom) with zeros.

    >>> nn.ZeroPad2d((1, 0, 0, 1))(torch.tensor([[[1, 2, 3], [4, 5, 6]]])).tolist()
    [[[0, 1, 2, 3], [0, 4, 5, 6], [0, 0, 0, 0]]]
    """

    def __init__(self, padding: int | Sequence[int]) -> None:
        super().__init__(padding, 0.0)

    extra_repr = _PadNd.extra_repr


@explained_by(_PadNd)
class ZeroPad3d(ConstantPad3d):
    """Pads by (left, right, top, bottom, front, back) with zeros.

    >>> nn.ZeroPad3d(1)(torch.ones(4, 3, 2, 8, 8)).shape
    torch.Size([4, 3, 4, 10, 10])
    """

    def __init__(self, padding: int | Sequence[int]) -> None:
        super().__init__(padding, 0.0)

    extra_repr = _PadNd.extra_repr


@explained_by(_PadNd)
class ReflectionPad1d(_PadNd):
    """Pads by (left, right) with the input's mirror image.

    >>> nn.ReflectionPad1d((2, 1))(torch.tensor([[1, 2, 3]]))
    tensor([[3, 2, 1, 2, 3, 2]])
    """

    _mode, _sides = "reflect", 2


@explained_by(_PadNd)
class ReflectionPad2d(_PadNd):
    """Pads by (left, right, top, bottom) with the input's mirror image.

    >>> nn.ReflectionPad2d((1, 0, 0, 1))(torch.tensor([[[1, 2, 3], [4, 5, 6]]])).tolist()
    [[[2, 1, 2, 3], [5, 4, 5, 6], [2, 1, 2, 3]]]
    """

    _mode, _sides = "reflect", 4


@explained_by(_PadNd)
class ReflectionPad3d(_PadNd):
    """Pads by (left, right, top, bottom, front, back) with the input's mirror image.

    >>> nn.ReflectionPad3d(1)(torch.ones(4, 3, 2, 8, 8)).shape
    torch.Size([4, 3, 4, 10, 10])
    """

    _mode, _sides = "reflect", 6


@explained_by(_PadNd)
class ReplicationPad1d(_PadNd):
    """Pads by (left, right) with copies of the edge.

    >>> nn.ReplicationPad1d((2, 1))(torch.tensor([[1, 2, 3]]))
    tensor([[1, 1, 1, 2, 3, 3]])
    """

    _mode, _sides = "replicate", 2


@explained_by(_PadNd)
class ReplicationPad2d(_PadNd):
    """Pads by (left, right, top, bottom) with copies of the edge.

    >>> nn.ReplicationPad2d((1, 0, 0, 1))(torch.tensor([[[1, 2, 3], [4, 5, 6]]])).tolist()
    [[[1, 1, 2, 3], [4, 4, 5, 6], [4, 4, 5, 6]]]
    """

    _mode, _sides = "replicate", 4


@explained_by(_PadNd)
class ReplicationPad3d(_PadNd):
    """Pads by (left, right, top, bottom, front, back) with copies of the edge.

    >>> nn.ReplicationPad3d(1)(torch.ones(4, 3, 2, 8, 8)).shape
    torch.Size([4, 3, 4, 10, 10])
    """

    _mode, _sides = "replicate", 6


@explained_by(_PadNd)
class CircularPad1d(_PadNd):
    """Pads by (left, right) with elements from the opposite side.

    >>> nn.CircularPad1d((2, 1))(torch.tensor([[1, 2, 3]]))
    tensor([[2, 3, 1, 2, 3, 1]])
    """

    _mode, _sides = "circular", 2


@explained_by(_PadNd)
class CircularPad2d(_PadNd):
    """Pads by (left, right, top, bottom) with elements from the opposite side.

    >>> nn.CircularPad2d((1, 0, 0, 1))(torch.tensor([[[1, 2, 3], [4, 5, 6]]])).tolist()
    [[[3, 1, 2, 3], [6, 4, 5, 6], [3, 1, 2, 3]]]
    """

    _mode, _sides = "circular", 4


@explained_by(_PadNd)
class CircularPad3d(_PadNd):
    """Pads by (left, right, top, bottom, front, back) with elements from the opposite side.

    >>> nn.CircularPad3d(1)(torch.ones(4, 3, 2, 8, 8)).shape
    torch.Size([4, 3, 4, 10, 10])
    """

    _mode, _sides = "circular", 6
