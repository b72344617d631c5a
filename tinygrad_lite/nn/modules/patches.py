"""Modules that move pixels between an image's plane and its channels."""

from __future__ import annotations

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.nn.functional.patches import pixel_shuffle, pixel_unshuffle, unfold
from tinygrad_lite.nn.functional.windows import Ints
from tinygrad_lite.nn.modules.module import Module

__all__ = ["PixelShuffle", "PixelUnshuffle", "Unfold"]


class Unfold(Module):
    """Copies each patch of an image to a column, as `unfold` does."""

    def __init__(
        self, kernel_size: Ints, dilation: Ints = 1, padding: Ints = 0, stride: Ints = 1
    ) -> None:
        super().__init__()
        self.kernel_size, self.dilation = kernel_size, dilation
        self.padding, self.stride = padding, stride

    def forward(self, input: Tensor) -> Tensor:
        return unfold(input, self.kernel_size, self.dilation, self.padding, self.stride)

    def extra_repr(self) -> str:
        names = "kernel_size", "dilation", "padding", "stride"
        return ", ".join(f"{name}={getattr(self, name)}" for name in names)


class PixelShuffle(Module):
    """Trades channels for resolution, as `pixel_shuffle` does."""

    def __init__(self, upscale_factor: int) -> None:
        super().__init__()
        self.upscale_factor = upscale_factor

    def forward(self, input: Tensor) -> Tensor:
        return pixel_shuffle(input, self.upscale_factor)

    def extra_repr(self) -> str:
        return f"upscale_factor={self.upscale_factor}"


class PixelUnshuffle(Module):
    """Trades resolution for channels, as `pixel_unshuffle` does."""

    def __init__(self, downscale_factor: int) -> None:
        super().__init__()
        self.downscale_factor = downscale_factor

    def forward(self, input: Tensor) -> Tensor:
        return pixel_unshuffle(input, self.downscale_factor)

    def extra_repr(self) -> str:
        return f"downscale_factor={self.downscale_factor}"
