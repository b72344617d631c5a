"""Circular and hyperbolic functions, and their inverses. Angles are in radians."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tinygrad_lite.ops.pointwise import Pointwise, binary, unary
from tinygrad_lite.ops.promotions import promote_floats
from tinygrad_lite.ops.selection import WHERE
from tinygrad_lite.ops.transcendental import SQRT, floating

__all__ = [
    "acos", "acosh", "arccos", "arccosh", "arcsin", "arcsinh", "arctan", "arctan2", "arctanh",
    "asin", "asinh", "atan", "atan2", "atanh", "cos", "cosh", "deg2rad", "hypot", "rad2deg", "sin",
    "sinh", "tan",
]  # fmt: skip


def _over_squared_radius(value: Any, x: Any, y: Any) -> Any:
    square = x * x + y * y
    return value * WHERE(square == 0, 0, 1 / square)


def _scaling(name: str, factor: float) -> Pointwise:
    return floating(name, lambda x: x * factor, lambda grad: grad * factor)


SIN: Pointwise = floating("sin", np.sin, lambda grad, x: grad * COS(x))
COS: Pointwise = floating("cos", np.cos, lambda grad, x: -grad * SIN(x))
TAN = floating("tan", np.tan, lambda grad, out: grad * (1 + out * out))
ASIN = floating("asin", np.arcsin, lambda grad, x: grad / SQRT((1 - x) * (1 + x)))
ACOS = floating("acos", np.arccos, lambda grad, x: -grad / SQRT((1 - x) * (1 + x)))
ATAN = floating("atan", np.arctan, lambda grad, x: grad / (1 + x * x))
ATAN2 = floating(
    "atan2",
    np.arctan2,
    lambda grad, x, y: _over_squared_radius(grad * y, x, y),
    lambda grad, x, y: _over_squared_radius(-grad * x, x, y),
)
HYPOT = Pointwise(
    "hypot",
    np.hypot,
    [lambda grad, x, out: grad * (x / out), lambda grad, y, out: grad * (y / out)],
    promote_floats,
)
SINH: Pointwise = floating("sinh", np.sinh, lambda grad, x: grad * COSH(x))
COSH: Pointwise = floating("cosh", np.cosh, lambda grad, x: grad * SINH(x))
ASINH = floating("asinh", np.arcsinh, lambda grad, x: grad / SQRT(x * x + 1))
ACOSH = floating("acosh", np.arccosh, lambda grad, x: grad / SQRT(x * x - 1))
ATANH = floating("atanh", np.arctanh, lambda grad, x: grad / ((1 - x) * (1 + x)))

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
