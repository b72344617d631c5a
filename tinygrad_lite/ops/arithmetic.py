"""The arithmetic operators."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_lite.core.dtypes import promote, promote_to_float
from tinygrad_lite.core.primitive import apply
from tinygrad_lite.core.state import TensorState
from tinygrad_lite.ops.pointwise import Pointwise, unary, unchanged
from tinygrad_lite.ops.selection import ISINF, WHERE
from tinygrad_lite.ops.transcendental import LOG, RSQRT, SQRT

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor


def _promote_numbers(values: list[Any]) -> None:
    promote(values)
    if getattr(values[0], "dtype", None) == np.bool_:
        raise RuntimeError("bool tensors cannot be subtracted or negated; use ^ or ~ instead")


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
# A product in which a zero weight outweighs an infinity, as in 0 log 0. NaN stays NaN.
WEIGH: Pointwise = Pointwise(
    "weigh",
    lambda x, y: WHERE((x == 0) & ISINF(y), 0, x * y),
    [lambda grad, y: WEIGH(grad, y), lambda grad, x: WEIGH(x, grad)],
)

neg = unary(NEG, "Return `-input`.")
sign = unary(SIGN, "Return -1, 0 or 1 by each element's sign.")
abs = unary(ABS, "Return each element's absolute value.")
square = unary(SQUARE, "Return each element's square.")
reciprocal = unary(RECIPROCAL, "Return `1 / input`.")


def weighted(weight: Tensor | float | None, value: Tensor) -> Tensor:
    """Return `weight * value`, where a weight of 0 silences even an infinity. None counts as 1."""
    return value if weight is None else apply(WEIGH, weight, value)


def add(input: Tensor, other: Tensor | float, *, alpha: float = 1) -> Tensor:
    """Return `input + alpha * other`."""
    return apply(ADD, input, other if alpha == 1 else other * alpha)


def sub(input: Tensor, other: Tensor | float, *, alpha: float = 1) -> Tensor:
    """Return `input - alpha * other`."""
    return apply(SUB, input, other if alpha == 1 else other * alpha)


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
    return apply(POW, input, exponent)
