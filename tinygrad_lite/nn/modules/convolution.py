"""Convolutional layers."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import dtypes
from tinygrad_lite.core.devices import Device
from tinygrad_lite.nn import init
from tinygrad_lite.nn.functional import convolution
from tinygrad_lite.nn.functional.convolution import margins, transposed_sizes
from tinygrad_lite.nn.functional.options import Ints, per_axis
from tinygrad_lite.nn.functional.padding import pad
from tinygrad_lite.nn.modules.docstrings import explained_by
from tinygrad_lite.nn.modules.module import Module
from tinygrad_lite.nn.parameter import Parameter
from tinygrad_lite.ops.creation import empty

__all__ = ["Conv1d", "Conv2d", "Conv3d", "ConvTranspose1d", "ConvTranspose2d", "ConvTranspose3d"]


class _ConvNd(Module):
    _dims: int
    _function: ClassVar[Callable[..., Tensor]]
    _padding_modes: ClassVar[tuple[str, ...]] = ("zeros", "reflect", "replicate", "circular")
    weight: Parameter
    bias: Parameter | Any  # or None, which type checkers should not hold against each use

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints,
        padding: Ints | str,
        dilation: Ints,
        transposed: bool,
        output_padding: Ints,
        groups: int,
        bias: bool,
        padding_mode: str,
        device: Device = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        super().__init__()
        if groups <= 0:
            raise ValueError(f"groups must be a positive integer, got {groups}")
        for name, count in (("in_channels", in_channels), ("out_channels", out_channels)):
            if count % groups:
                raise ValueError(f"{name} must be divisible by groups, got {count} and {groups}")
        if padding_mode not in self._padding_modes:
            wanted = self._padding_modes
            raise ValueError(f"padding_mode must be one of {wanted}, got {padding_mode!r}")
        if not hasattr(self, "_dims"):  # a direct subclass gives a size for each axis
            self._dims = np.size(kernel_size)
        self.in_channels, self.out_channels = in_channels, out_channels
        self.kernel_size = per_axis("kernel_size", kernel_size, self._dims)
        self.stride = per_axis("stride", stride, self._dims)
        self.dilation = per_axis("dilation", dilation, self._dims)
        self.output_padding = per_axis("output_padding", output_padding, self._dims)
        self.transposed = transposed
        self.groups, self.padding_mode = groups, padding_mode
        if not isinstance(padding, str):
            padding = per_axis("padding", padding, self._dims)
        elif padding not in ("same", "valid"):
            raise ValueError(f"padding must be 'same', 'valid' or integers, got {padding!r}")
        elif padding == "same" and max(self.stride) > 1:
            raise ValueError(f"padding='same' needs a stride of 1, got {stride}")
        self.padding = padding
        sides = margins(padding, self.kernel_size, self.dilation)
        self._reversed_padding_repeated_twice = [size for both in sides[::-1] for size in both]

        first, second = (in_channels, out_channels)[:: 1 if self.transposed else -1]
        shape = first, second // groups, *self.kernel_size
        self.weight = Parameter(empty(shape, device=device, dtype=dtype))
        self.register_parameter(
            "bias", Parameter(empty(out_channels, device=device, dtype=dtype)) if bias else None
        )
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weight and the bias afresh, uniform within ±1 / sqrt(weight[0].numel())."""
        init.kaiming_uniform_(self.weight, a=math.sqrt(5))
        if self.bias is not None and (fan_in := math.prod(self.weight.shape[1:])):
            init.uniform_(self.bias, -1 / math.sqrt(fan_in), 1 / math.sqrt(fan_in))

    def extra_repr(self) -> str:
        defaults = {
            "padding": (0,) * self._dims,
            "dilation": (1,) * self._dims,
            "output_padding": (0,) * self._dims,
            "groups": 1,
        }
        parts = [
            f"{self.in_channels}, {self.out_channels}",
            f"kernel_size={self.kernel_size}, stride={self.stride}",
            *(f"{k}={getattr(self, k)}" for k in defaults if getattr(self, k) != defaults[k]),
        ]
        if self.bias is None:
            parts.append("bias=False")
        if self.padding_mode != "zeros":
            parts.append(f"padding_mode={self.padding_mode}")
        return ", ".join(parts)


class _Conv(_ConvNd):
    """`padding_mode` is "zeros", or "reflect", "replicate" or "circular" as in `F.pad`.

    `weight` is (out_channels, in_channels / groups, *kernel_size). It and the bias start uniform
    within ±1 / sqrt(weight[0].numel()).
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        padding: Ints | str = 0,
        dilation: Ints = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Device = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        options = stride, padding, dilation, False, 0, groups, bias, padding_mode
        super().__init__(in_channels, out_channels, kernel_size, *options, device, dtype)

    def forward(self, input: Tensor) -> Tensor:
        return self._conv_forward(input, self.weight, self.bias)

    # Subclasses written for PyTorch call this by name, with a weight of their own making.
    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        padding: Ints | str = self.padding
        if self.padding_mode != "zeros":
            input, padding = pad(input, self._reversed_padding_repeated_twice, self.padding_mode), 0
        options = self.stride, padding, self.dilation, self.groups
        return type(self)._function(input, weight, bias, *options)


class _ConvTransposeNd(_ConvNd):
    """A call may name the `output_size`, which then takes the place of `output_padding`.

    `weight` is (in_channels, out_channels / groups, *kernel_size). It and the bias start uniform
    within ±1 / sqrt(weight[0].numel()).
    """

    _padding_modes = ("zeros",)
    padding: tuple[int, ...]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        padding: Ints = 0,
        output_padding: Ints = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Ints = 1,
        padding_mode: str = "zeros",
        device: Device = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        padding = per_axis("padding", padding, self._dims)
        options = stride, padding, dilation, True, output_padding, groups, bias, padding_mode
        super().__init__(in_channels, out_channels, kernel_size, *options, device, dtype)

    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        extra = self.output_padding if output_size is None else self._reaching(output_size, input)
        options = self.stride, self.padding, extra, self.groups, self.dilation
        return type(self)._function(input, self.weight, self.bias, *options)

    def _reaching(self, output_size: Sequence[int], input: Tensor) -> tuple[int, ...]:
        """Return the output padding that gives `output_size`."""
        dims = self._dims
        if len(output_size) not in (dims, input.ndim):
            wanted = f"{dims} or {input.ndim} elements"
            raise ValueError(f"output_size must have {wanted}, got {list(output_size)}")
        sizes = list(output_size[-dims:])
        options = self.kernel_size, self.stride, self.padding, self.dilation
        least = transposed_sizes(input.shape[-dims:], *options)
        most = [size + stride - 1 for size, stride in zip(least, self.stride, strict=True)]
        if not all(least[at] <= sizes[at] <= most[at] for at in range(dims)):
            raise ValueError(
                f"requested an output size of {sizes}, but valid sizes range from {least} "
                f"to {most} for an input of size {list(input.shape)}"
            )
        return tuple(sizes[at] - least[at] for at in range(dims))


@explained_by(_Conv, convolution.conv2d)
class Conv1d(_Conv):
    """Slides `out_channels` learnt filters along signals.

    Shapes: ([N,] in_channels, L) -> ([N,] out_channels, L').

    >>> nn.Conv1d(2, 8, kernel_size=5)(torch.ones(4, 2, 100)).shape
    torch.Size([4, 8, 96])
    """

    _dims, _function = 1, convolution.conv1d


@explained_by(_Conv, convolution.conv2d)
class Conv2d(_Conv):
    """Slides `out_channels` learnt filters over images.

    Shapes: ([N,] in_channels, H, W) -> ([N,] out_channels, H', W').

    >>> nn.Conv2d(3, 8, kernel_size=3, stride=2, padding=1)(torch.ones(4, 3, 32, 32)).shape
    torch.Size([4, 8, 16, 16])
    """

    _dims, _function = 2, convolution.conv2d


@explained_by(_Conv, convolution.conv2d)
class Conv3d(_Conv):
    """Slides `out_channels` learnt filters through volumes.

    Shapes: ([N,] in_channels, D, H, W) -> ([N,] out_channels, D', H', W').

    >>> nn.Conv3d(1, 2, kernel_size=3)(torch.ones(4, 1, 5, 8, 8)).shape
    torch.Size([4, 2, 3, 6, 6])
    """

    _dims, _function = 3, convolution.conv3d


@explained_by(_ConvTransposeNd, convolution.conv_transpose2d)
class ConvTranspose1d(_ConvTransposeNd):
    """The transpose of `Conv1d`, whose stride makes signals longer.

    Shapes: ([N,] in_channels, L) -> ([N,] out_channels, L').

    >>> nn.ConvTranspose1d(8, 2, kernel_size=2, stride=2)(torch.ones(4, 8, 50)).shape
    torch.Size([4, 2, 100])
    """

    _dims, _function = 1, convolution.conv_transpose1d


@explained_by(_ConvTransposeNd, convolution.conv_transpose2d)
class ConvTranspose2d(_ConvTransposeNd):
    """The transpose of `Conv2d`, whose stride makes images larger.

    Shapes: ([N,] in_channels, H, W) -> ([N,] out_channels, H', W').

    >>> nn.ConvTranspose2d(8, 3, kernel_size=4, stride=2, padding=1)(torch.ones(4, 8, 7, 7)).shape
    torch.Size([4, 3, 14, 14])
    """

    _dims, _function = 2, convolution.conv_transpose2d


@explained_by(_ConvTransposeNd, convolution.conv_transpose2d)
class ConvTranspose3d(_ConvTransposeNd):
    """The transpose of `Conv3d`, whose stride makes volumes larger.

    Shapes: ([N,] in_channels, D, H, W) -> ([N,] out_channels, D', H', W').

    >>> nn.ConvTranspose3d(2, 1, kernel_size=2, stride=2)(torch.ones(4, 2, 3, 5, 5)).shape
    torch.Size([4, 1, 6, 10, 10])
    """

    _dims, _function = 3, convolution.conv_transpose3d
