"""The arithmetic operators."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_lite.core.dtypes import promote, promote_to_float, result_type
from tinygrad_lite.core.primitive import Primitive, apply, unpack
from tinygrad_lite.core.state import TensorState
from tinygrad_lite.ops.pointwise import Pointwise, unary, unchanged
from tinygrad_lite.ops.selection import ISINF, ISNAN, WHERE
from tinygrad_lite.ops.transcendental import LOG, RSQRT, SQRT

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = [
    "abs", "add", "div", "mul", "neg", "pow", "reciprocal", "sign", "square", "sub",
]  # fmt: skip


def _promote_numbers(values: list[Any]) -> None:
    for value in values:
        if type(value) is np.ndarray and value.dtype.kind == "b":
            raise RuntimeError("bool tensors cannot be subtracted or negated; use ^ or ~ instead")
    promote(values)


ADD = Pointwise("add", np.add, [unchanged, unchanged])
SUB = Pointwise("sub", np.subtract, [unchanged, lambda grad: -grad], _promote_numbers)
MUL = Pointwise("mul", np.multiply, [lambda grad, y: grad * y, lambda grad, x: grad * x])
DIV = Pointwise(
    "div",
    np.divide,
    [lambda grad, y: grad / y, lambda grad, x, y: -grad * (x / y / y)],
    promote_to_float,
)
NEG = Pointwise("neg", np.negative, [lambda grad: -grad], _promote_numbers)
SIGN = Pointwise("sign", np.sign, [lambda grad: WEIGH(0, grad)])
ABS = Pointwise("abs", np.absolute, [lambda grad, x: grad * SIGN(x)])
SQUARE = Pointwise("square", np.square, [lambda grad, x: grad * (2 * x)])
CUBE = Pointwise("pow", lambda x: x * x * x, [lambda grad, x: grad * (3 * (x * x))])
RECIPROCAL = Pointwise(
    "reciprocal", np.reciprocal, [lambda grad, out: -grad * (out * out)], promote_to_float
)
POW = Pointwise(
    "pow",
    np.power,
    [
        lambda grad, x, y: WHERE(y == 0, 0, grad * (y * x ** (y - 1))),
        lambda grad, x, y, out: WHERE((x == 0) & (y >= 0), 0, grad * (out * LOG(x))),
    ],
)
# NumPy refuses negative exponents. They truncate to 0, unless the base is 1 or -1.
INTEGER_POW = Primitive(
    "pow",
    lambda x, y: np.where(y < 0, (np.abs(x) == 1) * x ** (y & 1), x ** np.maximum(y, 0)),
    promotion=promote,
)
# A product in which a zero weight outweighs an infinity, as in 0 log 0. NaN stays NaN.
WEIGH: Pointwise = Pointwise(
    "weigh",
    lambda x, y: WHERE((x == 0) & ISINF(y), 0, x * y),
    [lambda grad, y: WEIGH(grad, y), lambda grad, x: WEIGH(x, grad)],
)

neg = unary(NEG, "Return `-input`.")
abs = unary(ABS, "Return each element's absolute value.")
square = unary(SQUARE, "Return each element's square.")
reciprocal = unary(RECIPROCAL, "Return `1 / input`.")


def sign(input: Tensor) -> Tensor:
    """Return -1, 0 or 1 by each element's sign. NaN gives 0."""
    return apply(WHERE, apply(ISNAN, input), 0, apply(SIGN, input))


def weighted(weight: Tensor | float | None, value: Tensor) -> Tensor:
    """Return `weight * value`, where a weight of 0 silences even an infinity. None counts as 1."""
    return value if weight is None else apply(WEIGH, weight, value)


def _scaled(input: Tensor, other: Tensor | float, alpha: float) -> Tensor | float:
    """Return `alpha * other`, where `alpha` may not turn a sum of integers into floats."""
    operands, _ = unpack((input, other))
    if isinstance(alpha, float) and result_type(operands).kind != "f":
        raise RuntimeError(f"alpha must be an integer for integer operands, got {alpha}")
    return other * alpha


def add(input: Tensor, other: Tensor | float, *, alpha: float = 1) -> Tensor:
    """Return `input + alpha * other`."""
    return apply(ADD, input, other if alpha == 1 else _scaled(input, other, alpha))


def sub(input: Tensor, other: Tensor | float, *, alpha: float = 1) -> Tensor:
    """Return `input - alpha * other`."""
    return apply(SUB, input, other if alpha == 1 else _scaled(input, other, alpha))


def mul(input: Tensor, other: Tensor | float) -> Tensor:
    """Return `input * other`."""
    return apply(MUL, input, other)


def div(input: Tensor, other: Tensor | float) -> Tensor:
    """Return `input / other`. Integers give the default floating type."""
    return apply(DIV, input, other)


# General powers are many times slower than these.
_POWERS = {2: SQUARE, 3: CUBE, -1: RECIPROCAL, 0.5: SQRT, -0.5: RSQRT}


def pow(input: Tensor | float, exponent: Tensor | float) -> Tensor:
    """Raise `input` to the power `exponent`."""
    if isinstance(exponent, int | float) and exponent in _POWERS:
        if isinstance(input, TensorState) and input._array.dtype.kind == "f":
            return apply(_POWERS[exponent], input)
    if isinstance(exponent, TensorState) and exponent._array.dtype.kind == "i":
        if result_type(unpack((input, exponent))[0]).kind == "i":
            return apply(INTEGER_POW, input, exponent)
    return apply(POW, input, exponent)
