"""Exponentials, logarithms, roots and the error function. Integers become the default float."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tinygrad_lite.core.dtypes import promote_to_float
from tinygrad_lite.core.op import Function, Op
from tinygrad_lite.kernels.elementwise.symbols import Symbol
from tinygrad_lite.ops.docstrings import SAME_SHAPE, add_help
from tinygrad_lite.ops.pointwise import binary, pointwise, unary
from tinygrad_lite.ops.promotions import promote_floats
from tinygrad_lite.ops.selection import WHERE

__all__ = [
    "erf", "erfc", "exp", "exp2", "expm1", "log", "log1p", "log2", "log10", "logaddexp", "rsqrt",
    "sqrt", "tanh", "xlogy",
]  # fmt: skip

_LN_2, _LN_10, _ERF_SLOPE = math.log(2), math.log(10), 2 / math.sqrt(math.pi)


def floating(name: str, formula: Function, *rules: Function | None) -> Op:
    """Declare a pointwise op whose result is always floating."""
    return pointwise(name, formula, rules, promote_to_float)


def _special(name: str) -> Function:
    def formula(x: Any) -> Any:
        if type(x) is Symbol:  # the compiled loop has its own, and is spared importing SciPy
            return Symbol(name, [x], x.dtype)
        from scipy import special

        return getattr(special, name)(x)

    return formula


def _sigmoid(x: Any) -> Any:
    # The exponent is never positive, so nothing overflows and both tails keep their digits.
    decay = np.exp(-abs(x))
    return np.where(x >= 0, 1, decay) / (1 + decay)


def _logaddexp(x: Any, y: Any) -> Any:
    gap = np.where(x == y, 0, abs(x - y))  # equal infinities would give NaN
    return np.maximum(x, y) + np.log1p(np.exp(-gap))


def _xlogy(x: Any, y: Any) -> Any:
    # The logarithm of a number has to stay a Python float, or it would widen `x`.
    log_y = float(np.log(y)) if isinstance(y, int | float) else np.log(y)
    return np.where((x == 0) & (y == y), 0, x * log_y)


EXP = floating("exp", np.exp, lambda grad, out: grad * out)
EXP2 = floating("exp2", np.exp2, lambda grad, out: grad * out * _LN_2)
EXPM1 = floating("expm1", np.expm1, lambda grad, x: grad * EXP(x))
LOG = floating("log", np.log, lambda grad, x: grad / x)
LOG2 = floating("log2", np.log2, lambda grad, x: grad * (1 / _LN_2) / x)
LOG10 = floating("log10", np.log10, lambda grad, x: grad * (1 / _LN_10) / x)
LOG1P = floating("log1p", np.log1p, lambda grad, x: grad / (1 + x))
SQRT = floating("sqrt", np.sqrt, lambda grad, out: grad / (2 * out))
RSQRT = floating(
    "rsqrt", lambda x: 1 / np.sqrt(x), lambda grad, out: grad * (-0.5 * out * out * out)
)
TANH = floating("tanh", np.tanh, lambda grad, out: _TANH_SLOPE(grad, out))
# Networks that hold their own derivatives use tanh, so each order is one step and not several.
_TANH_SLOPE: Op = floating(
    "tanh_backward",
    lambda g, y: g * (1 - y * y),
    lambda grad, y: _TANH_SLOPE(grad, y),
    lambda grad, g, y: _TANH_BEND(grad, g, y),
)
_TANH_BEND: Op = floating(
    "tanh_double_backward",
    lambda a, b, c: a * b * c * -2,
    lambda grad, b, c: _TANH_BEND(grad, b, c),
    lambda grad, a, c: _TANH_BEND(grad, a, c),
    lambda grad, a, b: _TANH_BEND(grad, a, b),
)
SIGMOID = floating("sigmoid", _sigmoid, lambda grad, out: grad * (1 - out) * out)
# The sigmoid again, with a slope that keeps its digits where the output has rounded to 1.
LOGISTIC: Op = floating("sigmoid", _sigmoid, lambda grad, x: grad * LOGISTIC_SLOPE(x))
LOGISTIC_SLOPE: Op = floating(
    "sigmoid_slope",
    lambda x: LOGISTIC(x) * LOGISTIC(-x),
    lambda grad, x: grad * (LOGISTIC_SLOPE(x) * TANH(-0.5 * x)),
)
ERF = floating("erf", _special("erf"), lambda grad, x: grad * (_ERF_SLOPE * EXP(-x * x)))
ERFC = floating("erfc", _special("erfc"), lambda grad, x: grad * (-_ERF_SLOPE * EXP(-x * x)))
LOGADDEXP = pointwise(
    "logaddexp",
    _logaddexp,
    [lambda grad, x, y: grad * LOGISTIC(x - y), lambda grad, x, y: grad * LOGISTIC(y - x)],
    promote_floats,
)
XLOGY: Op = floating(
    "xlogy",
    _xlogy,
    lambda grad, x, y: WHERE((x == 0) & (y <= 0), 0, XLOGY(grad, y)),
    lambda grad, x, y: grad * x / y,
)

exp = unary(EXP, "Return e to the power of each element.")
exp2 = unary(EXP2, "Return 2 to the power of each element.")
expm1 = unary(EXPM1, "Return `exp(input) - 1`, accurately near 0.")
log = unary(LOG, "Return the natural logarithm.")
log2 = unary(LOG2, "Return the logarithm to base 2.")
log10 = unary(LOG10, "Return the logarithm to base 10.")
log1p = unary(LOG1P, "Return `log(1 + input)`, accurately near 0.")
sqrt = unary(SQRT, "Return the square root.")
rsqrt = unary(RSQRT, "Return `1 / sqrt(input)`.")
tanh = unary(TANH, "Return the hyperbolic tangent.")
erf = unary(ERF, "Return the error function: `2 / sqrt(pi)` times the integral of `exp(-t²)`.")
erfc = unary(ERFC, "Return `1 - erf(input)`, accurately for large inputs.")
logaddexp = binary(LOGADDEXP, "Return `log(exp(input) + exp(other))`, without overflow.")
xlogy = binary(XLOGY, "Return `input * log(other)`, or 0 where `input` is 0 and `other` not NaN.")


add_help(sqrt, SAME_SHAPE, "torch.sqrt(torch.tensor([4, 9, -1]))", "tensor([2., 3., nan])")
add_help(rsqrt, SAME_SHAPE, "torch.rsqrt(torch.tensor([4.0, 0.0]))", "tensor([0.5000,    inf])")
add_help(exp, SAME_SHAPE, "torch.exp(torch.tensor([0.0, 1.0]))", "tensor([1.0000, 2.7183])")
add_help(
    log, SAME_SHAPE, "torch.log(torch.tensor([1.0, 10.0, 0.0]))", "tensor([0.0000, 2.3026,   -inf])"
)
add_help(
    log2,
    SAME_SHAPE,
    "torch.log2(torch.tensor([0.5, 8.0, 10.0]))",
    "tensor([-1.0000,  3.0000,  3.3219])",
)
add_help(
    tanh,
    SAME_SHAPE,
    "torch.tanh(torch.tensor([-20.0, 0.0, 1.0]))",
    "tensor([-1.0000,  0.0000,  0.7616])",
)
