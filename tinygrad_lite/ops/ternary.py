"""Arithmetic on three tensors at once."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_lite.core.dtypes import FLOATING
from tinygrad_lite.core.state import TensorState, array_of
from tinygrad_lite.kernels.elementwise.symbols import Symbol
from tinygrad_lite.ops.pointwise import Call, leading_factor, operation, pointwise, unchanged
from tinygrad_lite.ops.promotions import promote_floats, promote_numbers, with_coefficient

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor


__all__ = ["addcdiv", "addcmul", "lerp"]


_ADDCMUL = pointwise(
    "addcmul",
    lambda x, y, z, value: x + value * y * z,
    [
        unchanged,
        lambda grad, z, value: grad * (z * value),
        lambda grad, y, value: grad * (y * value),
        lambda grad, y, z: grad * (y * z),
    ],
    with_coefficient(promote_numbers),
)
_ADDCDIV = pointwise(
    "addcdiv",
    lambda x, y, z, value: x + value * y / z,
    [
        unchanged,
        lambda grad, z, value: grad * (value / z),
        lambda grad, y, z, value: -grad * (value * (y / z / z)),
        lambda grad, y, z: grad * (y / z),
    ],
    with_coefficient(promote_floats),
)


@operation
def addcmul(
    input: Tensor, tensor1: Any, tensor2: Tensor, last: Tensor | None = None, *, value: float = 1
) -> Call:
    """Return `input + value * tensor1 * tensor2`. In the older order, `value` is second."""
    if last is not None:
        value, tensor1, tensor2 = leading_factor(tensor1, value), tensor2, last
    return _ADDCMUL, input, tensor1, tensor2, value


@operation
def addcdiv(
    input: Tensor, tensor1: Any, tensor2: Tensor, last: Tensor | None = None, *, value: float = 1
) -> Call:
    """Return `input + value * tensor1 / tensor2`. In the older order, `value` is second."""
    if last is not None:
        value, tensor1, tensor2 = leading_factor(tensor1, value), tensor2, last
    top, bottom = array_of(tensor1, "tensor1"), array_of(tensor2, "tensor2")
    if top.dtype.kind not in FLOATING and bottom.dtype.kind not in FLOATING:
        raise RuntimeError("addcdiv does not divide integers; make tensor1 or tensor2 floating")
    return _ADDCDIV, input, tensor1, tensor2, value


def _lerp(x: Any, y: Any, weight: Any) -> Any:
    # Measured from the nearer end, weights of 0 and 1 give the ends exactly.
    span = y - x
    between = np.where(np.absolute(weight) < 0.5, x + weight * span, y - span * (1 - weight))
    if type(span) is not Symbol and not np.isinf(span).any():
        return between
    overflowed = np.isinf(span) & np.isfinite(x) & np.isfinite(y)
    return np.where(overflowed, x * (1 - weight) + y * weight, between)


_LERP = pointwise(
    "lerp",
    _lerp,
    [
        lambda grad, weight: grad * (1 - weight),
        lambda grad, weight: grad * weight,
        lambda grad, x, y: grad * (y - x),
    ],
    promote_floats,
)


@operation
def lerp(input: Tensor, end: Tensor, weight: Tensor | float) -> Call:
    """Return `input + weight * (end - input)`."""
    start = array_of(input)
    others = [array_of(end, "end")]
    if isinstance(weight, TensorState) and weight._array.ndim:
        others.append(weight._array)
    for other in others:
        if other.dtype != start.dtype or start.dtype.kind not in FLOATING:
            raise RuntimeError(
                f"lerp needs one floating dtype, got {start.dtype} and {other.dtype}"
            )
    return _LERP, input, end, weight
