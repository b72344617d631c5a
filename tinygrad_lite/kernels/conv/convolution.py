"""The three products of a convolution, each by the first method that accepts it.

| Method | Takes | A vector's lanes hold |
|---|---|---|
| `winograd` | plain 3x3 layers of many channels, with no zero weight | channels |
| `depthwise` | one filter to each of many channels | channels |
| `direct` | any stride, dilation and groups | neighbouring outputs |
| `unfolding` | integers, tiny images, huge filters, and all when kernels are off | |
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from tinygrad_lite.kernels.conv import depthwise, direct, unfolding, winograd
from tinygrad_lite.kernels.conv.geometry import Geometry
from tinygrad_lite.kernels.movement.copies import contiguous
from tinygrad_lite.kernels.rows import sums
from tinygrad_lite.kernels.runtime.buffers import Buffer
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.kernels.runtime.planner import Planner
from tinygrad_lite.kernels.runtime.routine import Routine


def _method(planner: Planner, x: Buffer, weight: Any, geometry: Geometry, exact: bool) -> Any:
    if not exact and winograd.suits(geometry, x.dtype):
        if weight is not None:
            winograd.decline_zeros(planner, contiguous(weight))
        return winograd
    return depthwise if depthwise.suits(geometry, x.dtype) else direct


def _plan_product(transposing: bool, planner: Planner, *arguments: Any, exact: bool) -> Any:
    x, weight, bias, geometry = arguments
    if x.dtype.kind != "f" or not x.size:
        return None
    weight, bias = contiguous(weight), contiguous(bias)
    method = _method(planner, x, weight, geometry, exact)
    return method.convolve(planner, x, weight, bias, geometry, transposing)


def _plan_weight_gradient(
    planner: Planner, x: Buffer, y: Buffer, geometry: Geometry, weight: Any = None, *, exact: bool
) -> Any:
    if x.dtype.kind != "f" or not x.size:
        return None
    partials = _method(planner, x, weight, geometry, exact).weight_gradient(planner, x, y, geometry)
    if partials is None:
        return None
    total = partials if len(partials) == 1 else sums.down_columns(partials)
    return total.reshape(geometry.weight_shape)


def _routine(plain: Callable[..., Array], plan: Callable[..., Any]) -> Routine[Array]:
    """Winograd's method declines some values, and the direct sum then takes them."""
    return Routine(Routine(plain, plan=partial(plan, exact=True)), plan=partial(plan, exact=False))


forward = _routine(unfolding.forward, partial(_plan_product, False))
transposed = _routine(unfolding.transposed, partial(_plan_product, True))
weight_gradient = _routine(unfolding.weight_gradient, _plan_weight_gradient)
