"""Powers, with derivatives that hold at zero and infinity."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_lite.core.dtypes import FLOATING, promote, result_type
from tinygrad_lite.core.op import Op
from tinygrad_lite.core.state import TensorState, array_of
from tinygrad_lite.ops.arithmetic import RECIPROCAL, WEIGH
from tinygrad_lite.ops.pointwise import Call, flat, operation, pointwise, unchanged
from tinygrad_lite.ops.promotions import promote_numbers
from tinygrad_lite.ops.selection import WHERE
from tinygrad_lite.ops.transcendental import LOG, RSQRT, SQRT

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor


__all__ = ["pow", "square"]


def _divides(x: Any, y: Any) -> Any:
    """Tell where to take `x ** (y - 1)` as `x ** y / x`, so that a small factor y goes in first."""
    return (y > -1) & (y < 0.5) & (x > 0) & (x < math.inf)


def _power_slope(x: Any, y: Any) -> Any:
    """Return `y * x ** (y - 1)`, the derivative of `x ** y` in x."""
    if type(y) is float and not -1 < y < 0.5:
        return y * x ** (y - 1)
    y = flat(x) + y  # a number takes the dtype of x
    divides = _divides(x, y)
    return WHERE(y == 0, 0, y * x ** WHERE(divides, y, y - 1) / WHERE(divides, x, 1))


def _power_bend(grad: Any, x: Any, y: Any) -> Any:
    """Multiply by the second derivative of `x ** y` in x."""
    y = flat(x) + y
    divides = _divides(x, y)
    slope = _POWER_SLOPE(x, WHERE(divides, y, y - 1)) * WHERE(divides, y - 1, y)
    return WHERE(y == 0, 0, grad * (slope / WHERE(divides, x, 1)))


def _power_twist(grad: Any, x: Any, y: Any) -> Any:
    """Multiply by the mixed derivative of `x ** y`, once in x and once in y."""
    return WHERE((x == 0) & (y > 1), 0, WEIGH(grad, WEIGH(x ** (y - 1), 1 + WEIGH(y, LOG(x)))))


_POWER_SLOPE: Op = pointwise("pow_slope", _power_slope, [_power_bend, _power_twist])
# The slope in the exponent, given the power. Its rules account for the power's part too.
_GROWTH = pointwise(
    "pow_growth",
    lambda x, y, power: power * LOG(x),
    [_power_twist, lambda grad, x, y, out: WHERE((x == 0) & (y >= 0), 0, grad * (out * LOG(x)))],
)
POW = pointwise(
    "pow",
    np.power,
    [
        lambda grad, x, y: WHERE(y == 0, 0, grad * _POWER_SLOPE(x, y)),
        lambda grad, x, y, out: WHERE((x == 0) & (y >= 0), 0, grad * _GROWTH(x, y, out)),
    ],
    promote_numbers,
)
# NumPy refuses negative exponents. They truncate to 0, unless the base is 1 or -1.
INTEGER_POW = Op(
    "pow",
    lambda x, y: np.where(y < 0, (np.abs(x) == 1) * x ** (y & 1), x ** np.maximum(y, 0)),
    promotion=promote,
)


def _multiplied(x: Any, count: int) -> Any:
    if count == 1:
        return x
    root = _multiplied(x, count // 2)
    return root * root * x if count % 2 else root * root


def _whole_power(count: int) -> Op:
    return pointwise(
        "pow",
        lambda x: _multiplied(x, count),
        [lambda grad, x: grad * (count * _multiplied(x, count - 1))],
    )


# General powers are many times slower than these.
_POWERS: dict[float, Op] = {
    **{count: _whole_power(count) for count in range(2, 9)},
    -2: pointwise("pow", lambda x: 1 / x / x, [lambda grad, x, out: grad * (-2 * out / x)]),
    -1: RECIPROCAL,
    -0.5: RSQRT,
    0.5: SQRT,
    1: pointwise("pow", np.positive, [unchanged]),
}


@operation
def pow(input: Tensor | float, exponent: Tensor | float) -> Call:
    """Raise `input` to the power `exponent`.

    Either may be a number. An integer tensor cannot take a negative int as its exponent.

    Shapes: the two broadcast, so (A, 1) and (B,) -> (A, B).

    >>> torch.tensor([2, 3]).pow(2), torch.pow(2, torch.arange(4))
    (tensor([4, 9]), tensor([1, 2, 4, 8]))
    """
    if isinstance(exponent, int | float) and isinstance(input, TensorState):
        if input._array.dtype.kind in FLOATING:
            if exponent in _POWERS:
                return _POWERS[exponent], input
        elif isinstance(exponent, int) and exponent < 0:
            raise RuntimeError(f"integers cannot be raised to a negative integer, got {exponent}")
    if isinstance(exponent, TensorState) and exponent._array.dtype.kind == "i":
        if result_type([getattr(input, "_array", input), exponent._array]).kind == "i":
            return INTEGER_POW, input, exponent
    return POW, input, exponent


@operation
def square(input: Tensor) -> Call:
    """Return each element's square."""
    return (POW, input, 2) if array_of(input).dtype.kind == "b" else (_POWERS[2], input)
