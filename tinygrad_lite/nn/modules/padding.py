"""Modules that pad the last one to three dimensions of their input."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.nn.functional.padding import pad
from tinygrad_lite.nn.modules.module import Module

__all__ = [
    "CircularPad1d", "CircularPad2d", "CircularPad3d", "ConstantPad1d", "ConstantPad2d",
    "ConstantPad3d", "ReflectionPad1d", "ReflectionPad2d", "ReflectionPad3d", "ReplicationPad1d",
    "ReplicationPad2d", "ReplicationPad3d", "ZeroPad1d", "ZeroPad2d", "ZeroPad3d",
]  # fmt: skip


class _PadNd(Module):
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


class ConstantPad1d(_ConstantPadNd):
    """Pads by (left, right) with `value`."""

    _sides = 2


class ConstantPad2d(_ConstantPadNd):
    """Pads by (left, right, top, bottom) with `value`."""

    _sides = 4


class ZeroPad1d(ConstantPad1d):
    """Pads by (left, right) with zeros."""

    def __init__(self, padding: int | Sequence[int]) -> None:
        super().__init__(padding, 0.0)

    extra_repr = _PadNd.extra_repr


class ZeroPad2d(ConstantPad2d):
    """Pads by (left, right, top, bottom) with zeros."""

    def __init__(self, padding: int | Sequence[int]) -> None:
        super().__init__(padding, 0.0)

    extra_repr = _PadNd.extra_repr


class ReflectionPad1d(_PadNd):
    """Pads by (left, right) with the input's mirror image."""

    _mode, _sides = "reflect", 2


class ReflectionPad2d(_PadNd):
    """Pads by (left, right, top, bottom) with the input's mirror image."""

    _mode, _sides = "reflect", 4


class ReplicationPad1d(_PadNd):
    """Pads by (left, right) with copies of the edge."""

    _mode, _sides = "replicate", 2


class ReplicationPad2d(_PadNd):
    """Pads by (left, right, top, bottom) with copies of the edge."""

    _mode, _sides = "replicate", 4


class CircularPad1d(_PadNd):
    """Pads by (left, right) with elements from the opposite side."""

    _mode, _sides = "circular", 2


class CircularPad2d(_PadNd):
    """Pads by (left, right, top, bottom) with elements from the opposite side."""

    _mode, _sides = "circular", 4


class ConstantPad3d(_ConstantPadNd):
    """Pads by (left, right, top, bottom, front, back) with `value`."""

    _sides = 6


class ZeroPad3d(ConstantPad3d):
    """Pads by (left, right, top, bottom, front, back) with zeros."""

    def __init__(self, padding: int | Sequence[int]) -> None:
        super().__init__(padding, 0.0)

    extra_repr = _PadNd.extra_repr


class ReflectionPad3d(_PadNd):
    """Pads by (left, right, top, bottom, front, back) with the input's mirror image."""

    _mode, _sides = "reflect", 6


class ReplicationPad3d(_PadNd):
    """Pads by (left, right, top, bottom, front, back) with copies of the edge."""

    _mode, _sides = "replicate", 6


class CircularPad3d(_PadNd):
    """Pads by (left, right, top, bottom, front, back) with elements from the opposite side."""

    _mode, _sides = "circular", 6
