"""Layers that normalise each example by its own statistics."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import dtypes
from tinygrad_lite.core.devices import Device
from tinygrad_lite.core.shapes import integers
from tinygrad_lite.nn import init
from tinygrad_lite.nn.functional.normalization import layer_norm
from tinygrad_lite.nn.modules.module import Module
from tinygrad_lite.nn.parameter import Parameter
from tinygrad_lite.ops.creation import ones, zeros

__all__ = ["LayerNorm"]


class _Norm(Module):
    """Ends with a learnt scale that starts at 1 and a shift that starts at 0. Both are optional."""

    weight: Parameter | None
    bias: Parameter | None

    def __init__(
        self,
        shape: tuple[int, ...],
        eps: float,
        affine: bool,
        bias: bool,
        device: Device,
        dtype: dtypes.dtype | None,
    ) -> None:
        super().__init__()
        self.eps = eps
        scale, shift = ones(shape, device=device, dtype=dtype), zeros(shape, dtype=dtype)
        self.register_parameter("weight", Parameter(scale) if affine else None)
        self.register_parameter("bias", Parameter(shift) if affine and bias else None)

    def reset_parameters(self) -> None:
        """Set the weight to 1 and the bias to 0."""
        if self.weight is not None:
            init.ones_(self.weight)
        if self.bias is not None:
            init.zeros_(self.bias)


def _as_shape(sizes: int | Sequence[int]) -> tuple[int, ...]:
    return integers(list(sizes) if isinstance(sizes, Iterable) else [sizes])


class LayerNorm(_Norm):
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
        super().__init__(shape, eps, elementwise_affine, bias, device, dtype)
        self.normalized_shape, self.elementwise_affine = shape, elementwise_affine

    def forward(self, input: Tensor) -> Tensor:
        return layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        affine = f"elementwise_affine={self.elementwise_affine}, bias={self.bias is not None}"
        return f"{self.normalized_shape}, eps={self.eps}, {affine}"
