"""Modules that move elements between channels and space."""

from __future__ import annotations

from collections.abc import Sequence

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.nn import functional
from tinygrad_lite.nn.functional.options import Ints, per_axis
from tinygrad_lite.nn.modules.docstrings import explained_by
from tinygrad_lite.nn.modules.module import Module

__all__ = [
    "ChannelShuffle", "Fold", "MaxUnpool1d", "MaxUnpool2d", "MaxUnpool3d", "PixelShuffle",
    "PixelUnshuffle", "Unfold",
]  # fmt: skip


@explained_by(functional.pixel_shuffle)
class PixelShuffle(Module):
    """Trades channels for resolution.

    >>> nn.PixelShuffle(2)(torch.arange(4).reshape(4, 1, 1))
    tensor([[[0, 1],
             [2, 3]]])
    """

    def __init__(self, upscale_factor: int) -> None:
        super().__init__()
        self.upscale_factor = upscale_factor

    def forward(self, input: Tensor) -> Tensor:
        return functional.pixel_shuffle(input, self.upscale_factor)

    def extra_repr(self) -> str:
        return f"upscale_factor={self.upscale_factor}"


@explained_by(functional.pixel_unshuffle)
class PixelUnshuffle(Module):
    """Trades resolution for channels.

    >>> nn.PixelUnshuffle(2)(torch.ones(4, 3, 8, 8)).shape
    torch.Size([4, 12, 4, 4])
    """

    def __init__(self, downscale_factor: int) -> None:
        super().__init__()
        self.downscale_factor = downscale_factor

    def forward(self, input: Tensor) -> Tensor:
        return functional.pixel_unshuffle(input, self.downscale_factor)

    def extra_repr(self) -> str:
        return f"downscale_factor={self.downscale_factor}"


@explained_by(functional.channel_shuffle)
class ChannelShuffle(Module):
    """Mixes the groups of channels, so that a grouped convolution sees some of each.

    >>> nn.ChannelShuffle(2)(torch.arange(6).reshape(1, 6, 1)).flatten()
    tensor([0, 3, 1, 4, 2, 5])
    """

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


@explained_by(functional.unfold)
class Unfold(_Patches):
    """Cuts images into patches, which may overlap.

    >>> nn.Unfold(kernel_size=4, stride=4)(torch.ones(2, 3, 8, 8)).shape
    torch.Size([2, 48, 4])
    """

    def forward(self, input: Tensor) -> Tensor:
        window = self.kernel_size, self.dilation, self.padding, self.stride
        return functional.unfold(input, *window)


@explained_by(functional.fold)
class Fold(_Patches):
    """Builds images from patches: the transpose of `Unfold`.

    >>> nn.Fold(output_size=(1, 4), kernel_size=(1, 2))(torch.ones(2, 3))
    tensor([[[1., 2., 2., 1.]]])
    """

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


@explained_by(functional.max_unpool1d)
class MaxUnpool1d(_MaxUnpoolNd):
    """Undoes `MaxPool1d` as far as can be done.

    >>> maxima, indices = F.max_pool1d(torch.tensor([[1.0, 5.0, 3.0, 2.0]]), 2, return_indices=True)
    >>> nn.MaxUnpool1d(2)(maxima, indices)
    tensor([[0., 5., 3., 0.]])
    """

    _rank = 1


@explained_by(functional.max_unpool2d)
class MaxUnpool2d(_MaxUnpoolNd):
    """Undoes `MaxPool2d` as far as can be done.

    >>> image = torch.tensor([[[1.0, 5.0], [3.0, 2.0]]])
    >>> nn.MaxUnpool2d(2)(*F.max_pool2d(image, 2, return_indices=True))
    tensor([[[0., 5.],
             [0., 0.]]])
    """

    _rank = 2


@explained_by(functional.max_unpool3d)
class MaxUnpool3d(_MaxUnpoolNd):
    """Undoes `MaxPool3d` as far as can be done.

    >>> nn.MaxUnpool3d(2)(*F.max_pool3d(torch.ones(3, 4, 4, 4), 2, return_indices=True)).shape
    torch.Size([3, 4, 4, 4])
    """

    _rank = 3
