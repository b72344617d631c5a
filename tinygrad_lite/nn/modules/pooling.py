"""Modules that take maxima or averages over windows."""

from __future__ import annotations

from typing import Any

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.nn.functional import neighbourhoods, pooling
from tinygrad_lite.nn.functional.options import Ints, per_axis
from tinygrad_lite.nn.functional.pooling import OutputSize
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


class MaxPool1d(_MaxPoolNd):
    """Takes the maximum of each window of an input of shape (N, C, L) or (C, L)."""

    def forward(self, input: Tensor) -> Any:
        window = self.kernel_size, self.stride, self.padding, self.dilation
        return pooling.max_pool1d(input, *window, self.ceil_mode, self.return_indices)


class MaxPool2d(_MaxPoolNd):
    """Takes the maximum of each window of an input of shape (N, C, H, W) or (C, H, W)."""

    def forward(self, input: Tensor) -> Any:
        window = self.kernel_size, self.stride, self.padding, self.dilation
        return pooling.max_pool2d(input, *window, self.ceil_mode, self.return_indices)


class AvgPool1d(_SlidingPool):
    """Averages each window of an input of shape (N, C, L) or (C, L)."""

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


class AvgPool2d(_AvgPoolNd):
    """Averages each window of an input of shape (N, C, H, W) or (C, H, W)."""

    def forward(self, input: Tensor) -> Tensor:
        window = self.kernel_size, self.stride, self.padding, self.ceil_mode
        return pooling.avg_pool2d(input, *window, self.count_include_pad, self.divisor_override)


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


class AdaptiveMaxPool1d(_AdaptiveMaxPoolNd):
    """Takes maxima of (N, C, L) or (C, L) over windows that give `output_size`."""

    def forward(self, input: Tensor) -> Any:
        return pooling.adaptive_max_pool1d(input, self.output_size, self.return_indices)


class AdaptiveMaxPool2d(_AdaptiveMaxPoolNd):
    """Takes maxima of (N, C, H, W) or (C, H, W) over windows that give `output_size`."""

    def forward(self, input: Tensor) -> Any:
        return pooling.adaptive_max_pool2d(input, self.output_size, self.return_indices)


class AdaptiveAvgPool1d(_AdaptivePool):
    """Averages (N, C, L) or (C, L) over windows that give `output_size`."""

    def forward(self, input: Tensor) -> Tensor:
        return pooling.adaptive_avg_pool1d(input, self.output_size)


class AdaptiveAvgPool2d(_AdaptivePool):
    """Averages (N, C, H, W) or (C, H, W) over windows that give `output_size`."""

    def forward(self, input: Tensor) -> Tensor:
        return pooling.adaptive_avg_pool2d(input, self.output_size)


class MaxPool3d(_MaxPoolNd):
    """Takes the maximum of each window of an input of shape (N, C, D, H, W) or (C, D, H, W)."""

    def forward(self, input: Tensor) -> Any:
        window = self.kernel_size, self.stride, self.padding, self.dilation
        return pooling.max_pool3d(input, *window, self.ceil_mode, self.return_indices)


class AvgPool3d(_AvgPoolNd):
    """Averages each window of an input of shape (N, C, D, H, W) or (C, D, H, W)."""

    def forward(self, input: Tensor) -> Tensor:
        window = self.kernel_size, self.stride, self.padding, self.ceil_mode
        return pooling.avg_pool3d(input, *window, self.count_include_pad, self.divisor_override)


class AdaptiveMaxPool3d(_AdaptiveMaxPoolNd):
    """Takes maxima of (N, C, D, H, W) or (C, D, H, W) over windows that give `output_size`."""

    def forward(self, input: Tensor) -> Any:
        return pooling.adaptive_max_pool3d(input, self.output_size, self.return_indices)


class AdaptiveAvgPool3d(_AdaptivePool):
    """Averages (N, C, D, H, W) or (C, D, H, W) over windows that give `output_size`."""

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


class LPPool1d(_LPPoolNd):
    """See `functional.lp_pool1d`."""

    def forward(self, input: Tensor) -> Any:
        window = self.kernel_size, self.stride, self.ceil_mode
        return neighbourhoods.lp_pool1d(input, self.norm_type, *window)


class LPPool2d(_LPPoolNd):
    """See `functional.lp_pool2d`."""

    def forward(self, input: Tensor) -> Any:
        window = self.kernel_size, self.stride, self.ceil_mode
        return neighbourhoods.lp_pool2d(input, self.norm_type, *window)


class LPPool3d(_LPPoolNd):
    """See `functional.lp_pool3d`."""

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


class FractionalMaxPool2d(_FractionalMaxPoolNd):
    """See `functional.fractional_max_pool2d`."""

    _rank = 2


class FractionalMaxPool3d(_FractionalMaxPoolNd):
    """See `functional.fractional_max_pool3d`."""

    _rank = 3
