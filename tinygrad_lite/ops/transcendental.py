"""Exponentials, logarithms, roots and trigonometry. Integers become the default float."""

from __future__ import annotations

import numpy as np

from tinygrad_lite.core.dtypes import promote_to_float
from tinygrad_lite.ops.pointwise import Formula, Pointwise, unary

__all__ = [
    "cos", "exp", "expm1", "log", "log1p", "rsqrt", "sin", "sqrt", "tanh",
]  # fmt: skip


def floating(name: str, formula: Formula, *rules: Formula | None) -> Pointwise:
    """Declare a pointwise primitive whose result is always floating."""
    return Pointwise(name, formula, rules, promote_to_float)


EXP = floating("exp", np.exp, lambda grad, out: grad * out)
EXPM1 = floating("expm1", np.expm1, lambda grad, x: grad * EXP(x))
LOG = floating("log", np.log, lambda grad, x: grad / x)
LOG1P = floating("log1p", np.log1p, lambda grad, x: grad / (1 + x))
SQRT = floating("sqrt", np.sqrt, lambda grad, out: grad / (2 * out))
RSQRT = floating(
    "rsqrt", lambda x: 1 / np.sqrt(x), lambda grad, out: -0.5 * grad * (out * out * out)
)
SIN: Pointwise = floating("sin", np.sin, lambda grad, x: grad * COS(x))
COS: Pointwise = floating("cos", np.cos, lambda grad, x: -grad * SIN(x))
TANH = floating("tanh", np.tanh, lambda grad, out: grad * (1 - out * out))

exp = unary(EXP, "Return e to the power of each element.")
expm1 = unary(EXPM1, "Return `exp(input) - 1`, accurately near 0.")
log = unary(LOG, "Return the natural logarithm.")
log1p = unary(LOG1P, "Return `log(1 + input)`, accurately near 0.")
sqrt = unary(SQRT, "Return the square root.")
rsqrt = unary(RSQRT, "Return `1 / sqrt(input)`.")
sin = unary(SIN, "Return the sine.")
cos = unary(COS, "Return the cosine.")
tanh = unary(TANH, "Return the hyperbolic tangent.")
