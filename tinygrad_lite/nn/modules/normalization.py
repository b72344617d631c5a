"""Layers that normalise each example by its own statistics."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import dtypes
from tinygrad_lite.core.devices import Device
from tinygrad_lite.core.shapes import integers
from tinygrad_lite.nn import init
from tinygrad_lite.nn.functional.normalization import group_norm, layer_norm, rms_norm
from tinygrad_lite.nn.modules.module import Module
from tinygrad_lite.nn.parameter import Parameter
from tinygrad_lite.ops.creation import ones, zeros

__all__ = ["GroupNorm", "LayerNorm", "RMSNorm"]


class NormBase(Module):
    """Ends with a learnt scale that starts at 1 and a shift that starts at 0. Both are optional."""

    weight: Parameter | None
    bias: Parameter | None

    def __init__(
        self,
        shape: tuple[int, ...],
        affine: bool,
        bias: bool,
        device: Device,
        dtype: dtypes.dtype | None,
    ) -> None:
        super().__init__()
        scale, shift = ones(shape, device=device, dtype=dtype), zeros(shape, dtype=dtype)
        self.register_parameter("weight", Parameter(scale) if affine else None)
        self.register_parameter("bias", Parameter(shift) if affine and bias else None)

    def reset_parameters(self) -> None:
        """Set the weight to 1 and the bias to 0."""
        for name, start in (("weight", 1), ("bias", 0)):
            if (parameter := getattr(self, name, None)) is not None:
                init.constant_(parameter, start)


def _as_shape(sizes: int | Sequence[int]) -> tuple[int, ...]:
    return integers(list(sizes) if isinstance(sizes, Iterable) else [sizes])


class LayerNorm(NormBase):
    """Applies `layer_norm` over the trailing dimensions, whose sizes are `normalized_shape`."""

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: Device = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        shape = _as_shape(normalized_shape)
        super().__init__(shape, elementwise_affine, bias, device, dtype)
        self.normalized_shape, self.eps, self.elementwise_affine = shape, eps, elementwise_affine

    def forward(self, input: Tensor) -> Tensor:
        return layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        affine = f"elementwise_affine={self.elementwise_affine}, bias={self.bias is not None}"
        return f"{self.normalized_shape}, eps={self.eps}, {affine}"


class RMSNorm(NormBase):
    """Applies `rms_norm` over the trailing dimensions, whose sizes are `normalized_shape`."""

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float | None = None,
        elementwise_affine: bool = True,
        device: Device = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        shape = _as_shape(normalized_shape)
        super().__init__(shape, elementwise_affine, False, device, dtype)
        del self.bias  # as in PyTorch, where code that initialises layers asks `hasattr`
        self.normalized_shape, self.eps, self.elementwise_affine = shape, eps, elementwise_affine

    def forward(self, x: Tensor) -> Tensor:
        return rms_norm(x, self.normalized_shape, self.weight, self.eps)

    def extra_repr(self) -> str:
        affine = f"elementwise_affine={self.elementwise_affine}"
        return f"{self.normalized_shape}, eps={self.eps}, {affine}"


class GroupNorm(NormBase):
    """Applies `group_norm` to an input of shape (N, num_channels, ...)."""

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        device: Device = None,
        dtype: dtypes.dtype | None = None,
        *,
        bias: bool = True,
    ) -> None:
        if num_groups < 1 or num_channels % num_groups:
            raise ValueError(
                f"num_groups must be positive and divide num_channels ({num_channels}), "
                f"got {num_groups}"
            )
        super().__init__((num_channels,), affine, bias, device, dtype)
        self.num_groups, self.num_channels = num_groups, num_channels
        self.eps, self.affine = eps, affine

    def forward(self, input: Tensor) -> Tensor:
        return group_norm(input, self.num_groups, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        affine = f"affine={self.affine}, bias={self.bias is not None}"
        return f"{self.num_groups}, {self.num_channels}, eps={self.eps}, {affine}"
