"""The three products of a convolution, each by the first method that accepts it.

| Method | Takes | A vector's lanes hold |
|---|---|---|
| `winograd` | plain 3x3 layers of many channels, with no zero weight | channels |
| `depthwise` | one filter to each of many channels | channels |
| `direct` | any stride, dilation and groups | neighbouring outputs |
| `unfolding` | integers, tiny images, huge filters, and wide layers that are rounded | |
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from tinygrad_lite.kernels.conv import depthwise, direct, unfolding, winograd
from tinygrad_lite.kernels.conv.declining import decline_if_any, is_not_finite
from tinygrad_lite.kernels.conv.geometry import Geometry
from tinygrad_lite.kernels.matmul import rounded
from tinygrad_lite.kernels.matmul.products import rounded_matmul
from tinygrad_lite.kernels.movement.copies import contiguous
from tinygrad_lite.kernels.rows import sums
from tinygrad_lite.kernels.runtime.buffers import Buffer
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.kernels.runtime.planner import Planner
from tinygrad_lite.kernels.runtime.routine import Routine

_WIDE = 128  # the shortest side of a product that is worth unfolding for, to round it


def _unfolds(geometry: Geometry, x: Buffer) -> bool:
    """Tell whether rounded products gain more than it costs to unfold the windows."""
    positions = geometry.images * geometry.down.outputs * geometry.across.outputs
    sides = geometry.filters, positions, geometry.channels * geometry.taps
    return min(sides) >= _WIDE and rounded.pays(*sides, x.dtype)


def _method(
    planner: Planner, x: Buffer, weight: Any, geometry: Geometry, exact: bool, rounding: bool
) -> tuple[Any, dict[str, bool]]:
    """Return the module that takes a layer, or None to unfold it, and that module's options."""
    if x.dtype.kind != "f" or not x.size:
        return None, {}
    if not exact and winograd.suits(geometry, x.dtype):
        if weight is not None:
            winograd.decline_zeros(planner, contiguous(weight))
        return winograd, {"rounding": rounding}
    if rounding and _unfolds(geometry, x):
        return None, {}
    return depthwise if depthwise.suits(geometry, x.dtype) else direct, {}


def _plan_product(transposing: bool, planner: Planner, *arguments: Any, **choices: bool) -> Any:
    x, weight, bias, geometry = arguments
    weight, bias = contiguous(weight), contiguous(bias)
    method, options = _method(planner, x, weight, geometry, **choices)
    out = method and method.convolve(planner, x, weight, bias, geometry, transposing, **options)
    if transposing and out is not None and method is not winograd and geometry.taps > 1:
        # Decline a weight that is not finite, as it makes NaN of the zeros staged round the inputs.
        # It shows in the output too, so the smaller of the two is searched.
        searched = contiguous(out) if out.size < weight.size else weight
        decline_if_any(planner, is_not_finite, searched)
    return out


def _plan_weight_gradient(
    planner: Planner, x: Buffer, y: Buffer, geometry: Geometry, weight: Any = None, **choices: bool
) -> Any:
    method, options = _method(planner, x, weight, geometry, **choices)
    partials = method and method.weight_gradient(planner, x, y, geometry, **options)
    if partials is None:
        return None
    total = partials if len(partials) == 1 else sums.down_columns(partials)
    return total.reshape(geometry.weight_shape)


def _routine(
    plain: Callable[..., Array], plan: Callable[..., Any], rounding: bool = False
) -> Routine[Array]:
    """Winograd's method declines some values, and the direct sum then takes them."""
    plan = partial(plan, rounding=rounding)
    if rounding:
        plain = partial(plain, multiply=rounded_matmul)
    return Routine(Routine(plain, plan=partial(plan, exact=True)), plan=partial(plan, exact=False))


forward = _routine(unfolding.forward, partial(_plan_product, False))
transposed = _routine(unfolding.transposed, partial(_plan_product, True))
weight_gradient = _routine(unfolding.weight_gradient, _plan_weight_gradient)
# These may round to bfloat16: Winograd's components, or else the operands of unfolded products.
rounded_forward = _routine(unfolding.forward, partial(_plan_product, False), True)
rounded_transposed = _routine(unfolding.transposed, partial(_plan_product, True), True)
rounded_weight_gradient = _routine(unfolding.weight_gradient, _plan_weight_gradient, True)
