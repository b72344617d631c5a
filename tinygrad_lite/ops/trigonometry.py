"""Circular and hyperbolic functions, and their inverses. Angles are in radians."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tinygrad_lite.core.op import Function, Op
from tinygrad_lite.ops.docstrings import SAME_SHAPE, add_help
from tinygrad_lite.ops.pointwise import binary, pointwise, unary
from tinygrad_lite.ops.promotions import promote_floats
from tinygrad_lite.ops.selection import WHERE
from tinygrad_lite.ops.transcendental import floating

__all__ = [
    "acos", "acosh", "arccos", "arccosh", "arcsin", "arcsinh", "arctan", "arctan2", "arctanh",
    "asin", "asinh", "atan", "atan2", "atanh", "cos", "cosh", "deg2rad", "hypot", "rad2deg", "sin",
    "sinh", "tan",
]  # fmt: skip


# From here on x² + 1 rounds to x², which may overflow.
_LARGE = 1e9


def _scaled(x: Any, y: Any) -> tuple[Any, Any, Any]:
    """Return x and x² + y² in units of the larger magnitude, and that unit."""
    unit = np.maximum(abs(x), abs(y))
    unit = np.where(np.isinf(unit), 1, unit)
    x, y = x / unit, y / unit
    return x, x * x + y * y, unit


def _over_radius(x: Any, y: Any) -> Any:
    x, square, _ = _scaled(x, y)
    return x / np.sqrt(square)


def _over_squared_radius(x: Any, y: Any) -> Any:
    x, square, unit = _scaled(x, y)
    return np.where(unit == 0, 0, x / square / unit)


def _difference_of_squared_slopes(x: Any, y: Any) -> Any:
    first, second = _ATAN2_SLOPE(y, x), _ATAN2_SLOPE(x, y)
    return (first - second) * (first + second)


def _bend(formula: Function) -> Function:
    """Make the rule of a second derivative that fades with the distance from the origin."""
    return lambda grad, x, y: WHERE(
        (abs(x) == math.inf) | (abs(y) == math.inf), 0, grad * formula(x, y)
    )


def _scaling(name: str, factor: float) -> Op:
    return floating(name, lambda x: x * factor, lambda grad: grad * factor)


# These slopes have rules of their own, as the chain rule's steps would overflow or cancel.
_ASIN_SLOPE = floating(
    "asin_slope",
    lambda x: 1 / np.sqrt((1 - x) * (1 + x)),
    lambda grad, x, out: grad * (x * out * out * out),
)
_ATAN_SLOPE = floating(
    "atan_slope",
    lambda x: np.where(abs(x) > _LARGE, 1 / x / x, 1 / (1 + x * x)),
    lambda grad, x, out: grad * (-2 * (x * out) * out),
)
_ASINH_SLOPE = floating(
    "asinh_slope",
    lambda x: 1 / np.where(abs(x) > _LARGE, abs(x), np.sqrt(x * x + 1)),
    lambda grad, x, out: grad * (-x * out * out * out),
)
_ACOSH_SLOPE = floating(
    "acosh_slope",
    lambda x: 1 / np.where(abs(x) > _LARGE, abs(x), np.sqrt((abs(x) - 1) * (abs(x) + 1))),
    lambda grad, x, out: grad * (-x * out * out * out),
)
_ATANH_SLOPE = floating(
    "atanh_slope",
    lambda x: 1 / ((1 - x) * (1 + x)),
    lambda grad, x, out: grad * (2 * x * out * out),
)
_HYPOT_SLOPE: Op = floating(
    "hypot_slope",
    _over_radius,
    _bend(lambda x, y: _ATAN2_SLOPE(y, x) * _HYPOT_SLOPE(y, x)),
    _bend(lambda x, y: -_ATAN2_SLOPE(x, y) * _HYPOT_SLOPE(y, x)),
)
_ATAN2_SLOPE: Op = floating(
    "atan2_slope",
    _over_squared_radius,
    _bend(_difference_of_squared_slopes),
    _bend(lambda x, y: -2 * _ATAN2_SLOPE(x, y) * _ATAN2_SLOPE(y, x)),
)

SIN: Op = floating("sin", np.sin, lambda grad, x: grad * COS(x))
COS: Op = floating("cos", np.cos, lambda grad, x: -grad * SIN(x))
TAN = floating("tan", np.tan, lambda grad, out: grad * (1 + out * out))
ASIN = floating("asin", np.arcsin, lambda grad, x: grad * _ASIN_SLOPE(x))
ACOS = floating("acos", np.arccos, lambda grad, x: -grad * _ASIN_SLOPE(x))
ATAN = floating("atan", np.arctan, lambda grad, x: grad * _ATAN_SLOPE(x))
ATAN2 = floating(
    "atan2",
    np.arctan2,
    lambda grad, x, y: grad * _ATAN2_SLOPE(y, x),
    lambda grad, x, y: -grad * _ATAN2_SLOPE(x, y),
)
HYPOT = pointwise(
    "hypot",
    np.hypot,
    [lambda grad, x, y: grad * _HYPOT_SLOPE(x, y), lambda grad, x, y: grad * _HYPOT_SLOPE(y, x)],
    promote_floats,
)
SINH: Op = floating("sinh", np.sinh, lambda grad, x: grad * COSH(x))
COSH: Op = floating("cosh", np.cosh, lambda grad, x: grad * SINH(x))
ASINH = floating("asinh", np.arcsinh, lambda grad, x: grad * _ASINH_SLOPE(x))
ACOSH = floating("acosh", np.arccosh, lambda grad, x: grad * _ACOSH_SLOPE(x))
ATANH = floating("atanh", np.arctanh, lambda grad, x: grad * _ATANH_SLOPE(x))

sin = unary(SIN, "Return the sine.")
cos = unary(COS, "Return the cosine.")
tan = unary(TAN, "Return the tangent.")
asin = arcsin = unary(ASIN, "Return the inverse sine, from -pi/2 to pi/2.")
acos = arccos = unary(ACOS, "Return the inverse cosine, from 0 to pi.")
atan = arctan = unary(ATAN, "Return the inverse tangent, from -pi/2 to pi/2.")
atan2 = arctan2 = binary(ATAN2, "Return the angle of the point (`other`, `input`), from -pi to pi.")
hypot = binary(HYPOT, "Return `sqrt(input² + other²)`, without overflow.")
sinh = unary(SINH, "Return the hyperbolic sine.")
cosh = unary(COSH, "Return the hyperbolic cosine.")
asinh = arcsinh = unary(ASINH, "Return the inverse hyperbolic sine.")
acosh = arccosh = unary(ACOSH, "Return the inverse hyperbolic cosine.")
atanh = arctanh = unary(ATANH, "Return the inverse hyperbolic tangent.")
deg2rad = unary(_scaling("deg2rad", math.pi / 180), "Convert degrees to radians.")
rad2deg = unary(_scaling("rad2deg", 180 / math.pi), "Convert radians to degrees.")


add_help(sin, SAME_SHAPE, "torch.sin(torch.tensor([0, torch.pi / 6]))", "tensor([0.0000, 0.5000])")
add_help(cos, SAME_SHAPE, "torch.cos(torch.tensor([0, torch.pi / 3]))", "tensor([1.0000, 0.5000])")
