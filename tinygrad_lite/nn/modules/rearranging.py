"""Modules that move elements between channels and space."""

from __future__ import annotations

from collections.abc import Sequence

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.nn import functional
from tinygrad_lite.nn.functional.options import Ints, per_axis
from tinygrad_lite.nn.modules.module import Module

__all__ = [
    "ChannelShuffle", "Fold", "MaxUnpool1d", "MaxUnpool2d", "MaxUnpool3d", "PixelShuffle",
    "PixelUnshuffle", "Unfold",
]  # fmt: skip


class PixelShuffle(Module):
    """See `functional.pixel_shuffle`."""

    def __init__(self, upscale_factor: int) -> None:
        super().__init__()
        self.upscale_factor = upscale_factor

    def forward(self, input: Tensor) -> Tensor:
        return functional.pixel_shuffle(input, self.upscale_factor)

    def extra_repr(self) -> str:
        return f"upscale_factor={self.upscale_factor}"


class PixelUnshuffle(Module):
    """See `functional.pixel_unshuffle`."""

    def __init__(self, downscale_factor: int) -> None:
        super().__init__()
        self.downscale_factor = downscale_factor

    def forward(self, input: Tensor) -> Tensor:
        return functional.pixel_unshuffle(input, self.downscale_factor)

    def extra_repr(self) -> str:
        return f"downscale_factor={self.downscale_factor}"


class ChannelShuffle(Module):
    """See `functional.channel_shuffle`."""

    def __init__(self, groups: int) -> None:
        super().__init__()
        self.groups = groups

    def forward(self, input: Tensor) -> Tensor:
        return functional.channel_shuffle(input, self.groups)

    def extra_repr(self) -> str:
        return f"groups={self.groups}"


class _Patches(Module):
    """Holds the window of a convolution."""

    def __init__(
        self, kernel_size: Ints, dilation: Ints = 1, padding: Ints = 0, stride: Ints = 1
    ) -> None:
        super().__init__()
        self.kernel_size, self.dilation = kernel_size, dilation
        self.padding, self.stride = padding, stride

    def extra_repr(self) -> str:
        return ", ".join(
            f"{name}={getattr(self, name)}"
            for name in ("kernel_size", "dilation", "padding", "stride")
        )


class Unfold(_Patches):
    """See `functional.unfold`."""

    def forward(self, input: Tensor) -> Tensor:
        window = self.kernel_size, self.dilation, self.padding, self.stride
        return functional.unfold(input, *window)


class Fold(_Patches):
    """See `functional.fold`."""

    def __init__(
        self,
        output_size: Ints,
        kernel_size: Ints,
        dilation: Ints = 1,
        padding: Ints = 0,
        stride: Ints = 1,
    ) -> None:
        super().__init__(kernel_size, dilation, padding, stride)
        self.output_size = output_size

    def forward(self, input: Tensor) -> Tensor:
        window = self.kernel_size, self.dilation, self.padding, self.stride
        return functional.fold(input, self.output_size, *window)

    def extra_repr(self) -> str:
        return f"output_size={self.output_size}, {super().extra_repr()}"


class _MaxUnpoolNd(Module):
    """Puts maxima back where max pooling found them, with zeros elsewhere."""

    _rank: int

    def __init__(self, kernel_size: Ints, stride: Ints | None = None, padding: Ints = 0) -> None:
        super().__init__()
        self.kernel_size = per_axis("kernel_size", kernel_size, self._rank)
        self.stride = per_axis("stride", kernel_size if stride is None else stride, self._rank)
        self.padding = per_axis("padding", padding, self._rank)

    def forward(
        self, input: Tensor, indices: Tensor, output_size: Sequence[int] | None = None
    ) -> Tensor:
        unpool = getattr(functional, f"max_unpool{self._rank}d")
        out: Tensor = unpool(
            input, indices, self.kernel_size, self.stride, self.padding, output_size
        )
        return out

    def extra_repr(self) -> str:
        return f"kernel_size={self.kernel_size}, stride={self.stride}, padding={self.padding}"


class MaxUnpool1d(_MaxUnpoolNd):
    """See `functional.max_unpool1d`."""

    _rank = 1


class MaxUnpool2d(_MaxUnpoolNd):
    """See `functional.max_unpool2d`."""

    _rank = 2


class MaxUnpool3d(_MaxUnpoolNd):
    """See `functional.max_unpool3d`."""

    _rank = 3
