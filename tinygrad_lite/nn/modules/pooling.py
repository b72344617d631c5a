"""Modules that take maxima or averages over windows."""

from __future__ import annotations

from typing import Any

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.nn.functional import neighbourhoods, pooling
from tinygrad_lite.nn.functional.options import Ints, per_axis
from tinygrad_lite.nn.functional.pooling import OutputSize
from tinygrad_lite.nn.modules.docstrings import explained_by
from tinygrad_lite.nn.modules.module import Module

__all__ = [
    "AdaptiveAvgPool1d", "AdaptiveAvgPool2d", "AdaptiveAvgPool3d", "AdaptiveMaxPool1d",
    "AdaptiveMaxPool2d", "AdaptiveMaxPool3d", "AvgPool1d", "AvgPool2d", "AvgPool3d",
    "FractionalMaxPool2d", "FractionalMaxPool3d", "LPPool1d", "LPPool2d", "LPPool3d", "MaxPool1d",
    "MaxPool2d", "MaxPool3d",
]  # fmt: skip


class _SlidingPool(Module):
    def __init__(
        self, kernel_size: Ints, stride: Ints | None, padding: Ints, ceil_mode: bool
    ) -> None:
        super().__init__()
        self.kernel_size, self.stride = kernel_size, kernel_size if stride is None else stride
        self.padding, self.ceil_mode = padding, ceil_mode

    def extra_repr(self) -> str:
        return f"kernel_size={self.kernel_size}, stride={self.stride}, padding={self.padding}"


class _MaxPoolNd(_SlidingPool):
    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = 0,
        dilation: Ints = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode)
        self.dilation, self.return_indices = dilation, return_indices

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, dilation={self.dilation}, ceil_mode={self.ceil_mode}"


@explained_by(pooling.max_pool2d)
class MaxPool1d(_MaxPoolNd):
    """Shortens signals by keeping the largest element of each window.

    Shapes: ([N,] C, L) -> ([N,] C, L').

    >>> nn.MaxPool1d(2)(torch.tensor([[1.0, 5.0, 3.0, 2.0]]))
    tensor([[5., 3.]])
    """

    def forward(self, input: Tensor) -> Any:
        window = self.kernel_size, self.stride, self.padding, self.dilation
        return pooling.max_pool1d(input, *window, self.ceil_mode, self.return_indices)


@explained_by(pooling.max_pool2d)
class MaxPool2d(_MaxPoolNd):
    """Shrinks images by keeping the largest pixel of each window.

    >>> nn.MaxPool2d(2)(torch.tensor([[[1.0, 2.0, 8.0, 4.0], [5.0, 6.0, 7.0, 3.0]]]))
    tensor([[[6., 8.]]])
    """

    def forward(self, input: Tensor) -> Any:
        window = self.kernel_size, self.stride, self.padding, self.dilation
        return pooling.max_pool2d(input, *window, self.ceil_mode, self.return_indices)


@explained_by(pooling.max_pool2d)
class MaxPool3d(_MaxPoolNd):
    """Shrinks volumes by keeping the largest element of each window.

    Shapes: ([N,] C, D, H, W) -> ([N,] C, D', H', W').

    >>> nn.MaxPool3d(2)(torch.ones(4, 3, 6, 8, 8)).shape
    torch.Size([4, 3, 3, 4, 4])
    """

    def forward(self, input: Tensor) -> Any:
        window = self.kernel_size, self.stride, self.padding, self.dilation
        return pooling.max_pool3d(input, *window, self.ceil_mode, self.return_indices)


@explained_by(pooling.avg_pool2d)
class AvgPool1d(_SlidingPool):
    """Shortens signals by keeping the mean of each window.

    Shapes: ([N,] C, L) -> ([N,] C, L').

    >>> nn.AvgPool1d(2)(torch.tensor([[1.0, 5.0, 3.0, 2.0]]))
    tensor([[3.0000, 2.5000]])
    """

    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode)
        self.kernel_size = per_axis("kernel_size", kernel_size, 1)
        self.stride = per_axis("stride", self.stride, 1)
        self.padding = per_axis("padding", padding, 1)
        self.count_include_pad = count_include_pad

    def forward(self, input: Tensor) -> Tensor:
        window = self.kernel_size, self.stride, self.padding, self.ceil_mode
        return pooling.avg_pool1d(input, *window, self.count_include_pad)


class _AvgPoolNd(_SlidingPool):
    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode)
        self.count_include_pad, self.divisor_override = count_include_pad, divisor_override


@explained_by(pooling.avg_pool2d)
class AvgPool2d(_AvgPoolNd):
    """Shrinks images by keeping the mean of each window.

    >>> nn.AvgPool2d(2)(torch.tensor([[[1.0, 2.0, 8.0, 4.0], [5.0, 6.0, 7.0, 3.0]]]))
    tensor([[[3.5000, 5.5000]]])
    """

    def forward(self, input: Tensor) -> Tensor:
        window = self.kernel_size, self.stride, self.padding, self.ceil_mode
        return pooling.avg_pool2d(input, *window, self.count_include_pad, self.divisor_override)


@explained_by(pooling.avg_pool2d)
class AvgPool3d(_AvgPoolNd):
    """Shrinks volumes by keeping the mean of each window.

    Shapes: ([N,] C, D, H, W) -> ([N,] C, D', H', W').

    >>> nn.AvgPool3d(2)(torch.ones(4, 3, 6, 8, 8)).shape
    torch.Size([4, 3, 3, 4, 4])
    """

    def forward(self, input: Tensor) -> Tensor:
        window = self.kernel_size, self.stride, self.padding, self.ceil_mode
        return pooling.avg_pool3d(input, *window, self.count_include_pad, self.divisor_override)


class _AdaptivePool(Module):
    def __init__(self, output_size: OutputSize) -> None:
        super().__init__()
        self.output_size = output_size

    def extra_repr(self) -> str:
        return f"output_size={self.output_size}"


class _AdaptiveMaxPoolNd(_AdaptivePool):
    def __init__(self, output_size: OutputSize, return_indices: bool = False) -> None:
        super().__init__(output_size)
        self.return_indices = return_indices


@explained_by(pooling.adaptive_max_pool2d)
class AdaptiveMaxPool1d(_AdaptiveMaxPoolNd):
    """Takes signals of any length to `output_size`, by maxima.

    Shapes: ([N,] C, L) -> ([N,] C, output_size).

    >>> nn.AdaptiveMaxPool1d(3)(torch.tensor([[1.0, 5.0, 3.0, 2.0]]))
    tensor([[5., 5., 3.]])
    """

    def forward(self, input: Tensor) -> Any:
        return pooling.adaptive_max_pool1d(input, self.output_size, self.return_indices)


@explained_by(pooling.adaptive_max_pool2d)
class AdaptiveMaxPool2d(_AdaptiveMaxPoolNd):
    """Takes images of any size to `output_size`, by maxima. With 1, that is global max pooling.

    >>> nn.AdaptiveMaxPool2d(1)(torch.tensor([[[1.0, 2.0, 8.0, 4.0], [5.0, 6.0, 7.0, 3.0]]]))
    tensor([[[8.]]])
    """

    def forward(self, input: Tensor) -> Any:
        return pooling.adaptive_max_pool2d(input, self.output_size, self.return_indices)


@explained_by(pooling.adaptive_max_pool2d)
class AdaptiveMaxPool3d(_AdaptiveMaxPoolNd):
    """Takes volumes of any size to `output_size`, by maxima.

    Shapes: ([N,] C, D, H, W) -> ([N,] C, *output_size).

    >>> nn.AdaptiveMaxPool3d((1, 2, 2))(torch.ones(4, 3, 6, 8, 8)).shape
    torch.Size([4, 3, 1, 2, 2])
    """

    def forward(self, input: Tensor) -> Any:
        return pooling.adaptive_max_pool3d(input, self.output_size, self.return_indices)


@explained_by(pooling.adaptive_avg_pool2d)
class AdaptiveAvgPool1d(_AdaptivePool):
    """Takes signals of any length to `output_size`, by means.

    Shapes: ([N,] C, L) -> ([N,] C, output_size).

    >>> nn.AdaptiveAvgPool1d(3)(torch.tensor([[1.0, 5.0, 3.0, 2.0]]))
    tensor([[3.0000, 4.0000, 2.5000]])
    """

    def forward(self, input: Tensor) -> Tensor:
        return pooling.adaptive_avg_pool1d(input, self.output_size)


@explained_by(pooling.adaptive_avg_pool2d)
class AdaptiveAvgPool2d(_AdaptivePool):
    """Takes images of any size to `output_size`, by means. With 1, that is global average pooling.

    >>> nn.AdaptiveAvgPool2d(1)(torch.ones(4, 64, 7, 9)).shape
    torch.Size([4, 64, 1, 1])
    """

    def forward(self, input: Tensor) -> Tensor:
        return pooling.adaptive_avg_pool2d(input, self.output_size)


@explained_by(pooling.adaptive_avg_pool2d)
class AdaptiveAvgPool3d(_AdaptivePool):
    """Takes volumes of any size to `output_size`, by means.

    Shapes: ([N,] C, D, H, W) -> ([N,] C, *output_size).

    >>> nn.AdaptiveAvgPool3d((None, 2, 2))(torch.ones(4, 3, 6, 8, 8)).shape
    torch.Size([4, 3, 6, 2, 2])
    """

    def forward(self, input: Tensor) -> Tensor:
        return pooling.adaptive_avg_pool3d(input, self.output_size)


class _LPPoolNd(Module):
    """Takes the `norm_type`-norm of each window."""

    def __init__(
        self,
        norm_type: float,
        kernel_size: Ints,
        stride: Ints | None = None,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__()
        self.norm_type, self.kernel_size = norm_type, kernel_size
        self.stride, self.ceil_mode = stride, ceil_mode

    def extra_repr(self) -> str:
        return ", ".join(
            f"{name}={getattr(self, name)}"
            for name in ("norm_type", "kernel_size", "stride", "ceil_mode")
        )


@explained_by(neighbourhoods.lp_pool1d)
class LPPool1d(_LPPoolNd):
    """Shortens signals by keeping a norm of each window.

    >>> nn.LPPool1d(norm_type=2, kernel_size=2)(torch.tensor([[3.0, 4.0, 1.0, 1.0]]))
    tensor([[5.0000, 1.4142]])
    """

    def forward(self, input: Tensor) -> Any:
        window = self.kernel_size, self.stride, self.ceil_mode
        return neighbourhoods.lp_pool1d(input, self.norm_type, *window)


@explained_by(neighbourhoods.lp_pool2d)
class LPPool2d(_LPPoolNd):
    """Shrinks images by keeping a norm of each window.

    >>> nn.LPPool2d(norm_type=2, kernel_size=2)(torch.tensor([[[1.0, 0.0], [0.0, 2.0]]]))
    tensor([[[2.2361]]])
    """

    def forward(self, input: Tensor) -> Any:
        window = self.kernel_size, self.stride, self.ceil_mode
        return neighbourhoods.lp_pool2d(input, self.norm_type, *window)


@explained_by(neighbourhoods.lp_pool3d)
class LPPool3d(_LPPoolNd):
    """Shrinks volumes by keeping a norm of each window.

    >>> nn.LPPool3d(norm_type=2, kernel_size=2)(torch.ones(4, 3, 6, 8, 8)).shape
    torch.Size([4, 3, 3, 4, 4])
    """

    def forward(self, input: Tensor) -> Any:
        window = self.kernel_size, self.stride, self.ceil_mode
        return neighbourhoods.lp_pool3d(input, self.norm_type, *window)


class _FractionalMaxPoolNd(Module):
    _rank: int

    def __init__(
        self,
        kernel_size: Ints,
        output_size: Ints | None = None,
        output_ratio: Any = None,
        return_indices: bool = False,
        _random_samples: Tensor | None = None,
    ) -> None:
        super().__init__()
        self.kernel_size, self.return_indices = kernel_size, return_indices
        self.output_size, self.output_ratio = output_size, output_ratio
        self.register_buffer("_random_samples", _random_samples)

    def forward(self, input: Tensor) -> Any:
        pool = getattr(neighbourhoods, f"fractional_max_pool{self._rank}d")
        sizes = self.kernel_size, self.output_size, self.output_ratio
        return pool(input, *sizes, self.return_indices, self._random_samples)


@explained_by(neighbourhoods.fractional_max_pool2d)
class FractionalMaxPool2d(_FractionalMaxPoolNd):
    """Shrinks images (H, W) by a factor that need not be whole.

    >>> nn.FractionalMaxPool2d(2, output_ratio=0.75)(torch.ones(4, 3, 8, 8)).shape
    torch.Size([4, 3, 6, 6])
    """

    _rank = 2


@explained_by(neighbourhoods.fractional_max_pool3d)
class FractionalMaxPool3d(_FractionalMaxPoolNd):
    """Shrinks volumes (D, H, W) by a factor that need not be whole.

    >>> nn.FractionalMaxPool3d(2, output_size=4)(torch.ones(4, 3, 6, 8, 8)).shape
    torch.Size([4, 3, 4, 4, 4])
    """

    _rank = 3
