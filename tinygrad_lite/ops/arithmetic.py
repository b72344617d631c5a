"""The arithmetic operators."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from tinygrad_lite.core.builtin_ops import ADD
from tinygrad_lite.core.dtypes import promote, promote_to_float, result_type
from tinygrad_lite.core.op import Op, Promotion, apply
from tinygrad_lite.core.state import TensorState, array_of
from tinygrad_lite.kernels.elementwise.symbols import Symbol
from tinygrad_lite.ops.conversion import CLONE
from tinygrad_lite.ops.pointwise import Call, binary, flat, operation, pointwise, unary, unchanged
from tinygrad_lite.ops.promotions import promote_floats, promote_numbers, with_coefficient
from tinygrad_lite.ops.rounding import FLOOR_DIVIDE, TRUNC_DIVIDE
from tinygrad_lite.ops.selection import ISINF, WHERE
from tinygrad_lite.ops.transcendental import LOG, RSQRT, SQRT

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = [
    "abs", "absolute", "add", "addcdiv", "addcmul", "div", "divide", "lerp", "mul", "multiply",
    "neg", "negative", "positive", "pow", "reciprocal", "rsub", "sgn", "sign", "square", "sub",
    "subtract", "true_divide",
]  # fmt: skip


def _promote_signed(values: list[Any]) -> bool:
    for value in values:
        if type(value) is bool or (type(value) is np.ndarray and value.dtype.kind == "b"):
            raise RuntimeError("bool tensors cannot be subtracted or negated; use ^ or ~ instead")
    return promote(values)


def _with_alpha(promotion: Promotion) -> Promotion:
    convert = with_coefficient(promotion)

    def promote_terms(values: list[Any]) -> None:
        alpha = values[2]
        convert(values)
        if isinstance(alpha, float) and type(values[2]) is not float:
            raise RuntimeError(f"alpha must be an integer for integer operands, got {alpha}")

    return promote_terms


SUB = pointwise("sub", np.subtract, [unchanged, lambda grad: -grad], _promote_signed)
_ADD_SCALED = pointwise(
    "add",
    lambda x, y, alpha: x + y * alpha,
    [unchanged, lambda grad, alpha: grad * alpha, lambda grad, y: grad * y],
    _with_alpha(promote),
)
_SUB_SCALED = pointwise(
    "sub",
    lambda x, y, alpha: x - y * alpha,
    [unchanged, lambda grad, alpha: grad * -alpha, lambda grad, y: grad * -y],
    _with_alpha(_promote_signed),
)
MUL = pointwise("mul", np.multiply, [lambda grad, y: grad * y, lambda grad, x: grad * x])
DIV = pointwise(
    "div",
    np.divide,
    [lambda grad, y: grad / y, lambda grad, x, y: -grad * (x / y / y)],
    promote_to_float,
)
NEG = pointwise("neg", np.negative, [lambda grad: -grad], _promote_signed)
SIGN = pointwise("sign", np.sign, [flat])
_SIGN_OR_ZERO = pointwise("sign", lambda x: np.where(x != x, 0, np.sign(x)), [flat])
ABS = pointwise("abs", np.absolute, [lambda grad, x: grad * SIGN(x)], promote_numbers)
RECIPROCAL = pointwise(
    "reciprocal", np.reciprocal, [lambda grad, out: -grad * (out * out)], promote_to_float
)


def _divides(x: Any, y: Any) -> Any:
    """Tell where to take `x ** (y - 1)` as `x ** y / x`, so that a small factor y goes in first."""
    return (y > -1) & (y < 0.5) & (x > 0) & (x < math.inf)


def _power_slope(x: Any, y: Any) -> Any:
    if type(y) is float and not -1 < y < 0.5:
        return y * x ** (y - 1)
    y = flat(x) + y  # a number takes the dtype of x
    divides = _divides(x, y)
    return WHERE(y == 0, 0, y * x ** WHERE(divides, y, y - 1) / WHERE(divides, x, 1))


def _power_bend(grad: Any, x: Any, y: Any) -> Any:
    y = flat(x) + y
    divides = _divides(x, y)
    slope = _POWER_SLOPE(x, WHERE(divides, y, y - 1)) * WHERE(divides, y - 1, y)
    return WHERE(y == 0, 0, grad * (slope / WHERE(divides, x, 1)))


def _power_twist(grad: Any, x: Any, y: Any) -> Any:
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
# A product in which a zero weight outweighs an infinity, as in 0 log 0. NaN stays NaN.
WEIGH: Op = pointwise(
    "weigh",
    lambda x, y: WHERE((x == 0) & ISINF(y), 0, x * y),
    [lambda grad, y: WEIGH(grad, y), lambda grad, x: WEIGH(x, grad)],
)

neg = negative = unary(NEG, "Return `-input`.")
abs = absolute = unary(ABS, "Return each element's absolute value.")
reciprocal = unary(RECIPROCAL, "Return `1 / input`.")
mul = multiply = binary(MUL, "Return `input * other`.")
true_divide = binary(DIV, "Return `input / other`. Integers give the default floating type.")


def positive(input: Tensor) -> Tensor:
    """Return `+input`, which is the tensor itself."""
    promote_numbers([array_of(input)])
    return input


@operation
def sign(input: Tensor) -> Call:
    """Return -1, 0 or 1 by each element's sign. NaN gives 0."""
    return CLONE if array_of(input).dtype.kind == "b" else _SIGN_OR_ZERO, input


def weighted(weight: Tensor | float | None, value: Tensor) -> Tensor:
    """Return `weight * value`, where a weight of 0 silences even an infinity. None counts as 1."""
    return value if weight is None else apply(WEIGH, weight, value)


@operation
def add(input: Tensor, other: Tensor | float, *, alpha: float = 1) -> Call:
    """Return `input + alpha * other`."""
    if type(alpha) is int and alpha == 1:
        return ADD, input, other
    return _ADD_SCALED, input, other, alpha


@operation
def sub(input: Tensor | float, other: Tensor | float, *, alpha: float = 1) -> Call:
    """Return `input - alpha * other`."""
    if type(alpha) is int and alpha == 1:
        return SUB, input, other
    return _SUB_SCALED, input, other, alpha


def rsub(input: Tensor, other: Tensor | float, *, alpha: float = 1) -> Tensor:
    """Return `other - alpha * input`."""
    return sub(other, input, alpha=alpha)


_DIVISIONS = {None: DIV, "floor": FLOOR_DIVIDE, "trunc": TRUNC_DIVIDE}


@operation
def div(
    input: Tensor, other: Tensor | float, *, rounding_mode: Literal["floor", "trunc"] | None = None
) -> Call:
    """Return `input / other`. Integers give the default floating type, unless it is rounded."""
    if rounding_mode not in _DIVISIONS:
        raise RuntimeError(f"rounding_mode must be None, 'trunc' or 'floor', got {rounding_mode!r}")
    return _DIVISIONS[rounding_mode], input, other


subtract, divide, sgn = sub, div, sign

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
def addcmul(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: float = 1) -> Call:
    """Return `input + value * tensor1 * tensor2`."""
    return _ADDCMUL, input, tensor1, tensor2, value


@operation
def addcdiv(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: float = 1) -> Call:
    """Return `input + value * tensor1 / tensor2`."""
    if array_of(tensor1, "tensor1").dtype.kind != "f" != array_of(tensor2, "tensor2").dtype.kind:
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
        if other.dtype != start.dtype or start.dtype.kind != "f":
            raise RuntimeError(
                f"lerp needs one floating dtype, got {start.dtype} and {other.dtype}"
            )
    return _LERP, input, end, weight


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
    """Raise `input` to the power `exponent`."""
    if isinstance(exponent, int | float) and isinstance(input, TensorState):
        if input._array.dtype.kind == "f":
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
