"""The three products of a convolution, each by the first method that accepts it.

| Method | Takes | A vector's lanes hold |
|---|---|---|
| `winograd` | plain 3x3 layers of many channels, with no zero weight | channels |
| `depthwise` | one filter to each of many channels | channels |
| `direct` | any stride, dilation and groups | neighbouring outputs |
| `unfolding` | integers, tiny images, huge filters, and all when kernels are off | |
"""

from __future__ import annotations

from types import ModuleType

from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.conv import depthwise, direct, unfolding, winograd
from tinygrad_lite.kernels.conv.geometry import Geometry
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.rows import sums
from tinygrad_lite.kernels.runtime.memory import Array


def _methods(weight: Array | None, geometry: Geometry) -> tuple[ModuleType, ...]:
    if weight is not None and winograd.would_leak(weight, geometry):
        return depthwise, direct
    return winograd, depthwise, direct


def _by_kernel(
    x: Array, weight: Array, bias: Array | None, geometry: Geometry, transposing: bool
) -> Array | None:
    out: Array | None = None
    if settings.enabled and x.dtype.kind == "f":
        weight, bias = copies.contiguous(weight), bias if bias is None else copies.contiguous(bias)
        for method in _methods(weight, geometry):
            if (out := method.convolve(x, weight, bias, geometry, transposing)) is not None:
                break
    return out


def forward(x: Array, weight: Array, bias: Array | None, geometry: Geometry) -> Array:
    """Correlate the input with the weight, and add a bias to each channel."""
    out = _by_kernel(x, weight, bias, geometry, False)
    return unfolding.forward(x, weight, bias, geometry) if out is None else out


def transposed(y: Array, weight: Array, bias: Array | None, geometry: Geometry) -> Array:
    """Spread each output over the inputs that it read, and add a bias to each channel."""
    out = _by_kernel(y, weight, bias, geometry, True)
    return unfolding.transposed(y, weight, bias, geometry) if out is None else out


def weight_gradient(x: Array, y: Array, geometry: Geometry, weight: Array | None = None) -> Array:
    """Sum, for each weight, the products of the inputs and outputs that it connects.

    `weight` only chooses the method.
    """
    if settings.enabled and x.dtype.kind == "f":
        for method in _methods(weight, geometry):
            if (parts := method.weight_gradient(x, y, geometry)) is not None:
                total: Array = parts if len(parts) == 1 else sums.down_columns(parts)
                return total.reshape(geometry.weight_shape)
    return unfolding.weight_gradient(x, y, geometry)
