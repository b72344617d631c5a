"""Special functions, mostly SciPy's, and their derivatives. Integers become the default float."""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_lite.core.dtypes import promote_to_float
from tinygrad_lite.core.op import Function, Op, apply
from tinygrad_lite.kernels.elementwise.formula import Formula
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.ops.pointwise import binary, unary
from tinygrad_lite.ops.promotions import only_first
from tinygrad_lite.ops.selection import WHERE
from tinygrad_lite.ops.transcendental import ERF, ERFC, EXP, LOG, floating
from tinygrad_lite.ops.trigonometry import COS

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = [
    "digamma", "erfinv", "i0", "igamma", "igammac", "lgamma", "mvlgamma", "polygamma", "sinc",
]  # fmt: skip


_ROOT_PI, _ROOT_2 = math.sqrt(math.pi), math.sqrt(2)


def _scipy() -> Any:
    from scipy import special

    return special


def _in_float64(function: Function, *operands: Any) -> Any:
    dtype = next((x.dtype for x in operands if hasattr(x, "dtype")), None)
    result = function(*[np.asarray(x, np.float64) for x in operands])
    return float(result) if dtype is None else np.asarray(result, dtype)


def _op(name: str, function: Function | str, *rules: Function) -> Op:
    """Declare an op by a function on arrays, or by the name of one in `scipy.special`."""

    def by_name(*operands: Array) -> Any:
        return getattr(_scipy(), str(function))(*operands)

    compute = by_name if isinstance(function, str) else function
    if len(rules) == 1:
        return Op(name, lambda x: _in_float64(compute, x), rules, promote_to_float)
    return Op(name, lambda x, y: _in_float64(compute, x, y), rules, promote_to_float)


def _polygamma(x: Array, n: Array) -> Any:
    special = _scipy()
    if n == 0:
        return special.psi(x)
    return (-1) ** (n + 1) * special.gamma(n + 1) * special.zeta(n + 1, x)


def _trigamma(x: Any) -> Any:
    """Sum ten terms of 1 / (x + k)², and the rest by Euler and Maclaurin. Reflect if x < 0."""
    z, total = np.where(x < 0, 1 - x, x), 0
    for _ in range(10):
        z, total = z + 1, total + 1 / (z * z)
    series = 0
    for bernoulli in (7 / 6, -691 / 2730, 5 / 66, -1 / 30, 1 / 42, -1 / 30, 1 / 6):
        series = (series + bernoulli) * (1 / (z * z))
    total = total + (1 + 0.5 / z + series) / z
    sine = np.sin(math.pi * (x - np.rint(x)))
    return np.where(x < 0, math.pi**2 / (sine * sine) - total, total)


def _erfinv(x: Any) -> Any:
    """Improve Winitzki's estimate, which has three digits, by two of Halley's steps."""
    size = abs(x)
    w = -np.log1p(-size * size)
    t = 2 / (math.pi * 0.147) - w / 2
    y = np.sqrt(w / 0.147 / (np.sqrt(t * t + w / 0.147) + t))
    for _ in range(2):
        error = np.where(size < 0.5, ERF(y) - size, (1 - size) - ERFC(y))
        step = error * (_ROOT_PI / 2) * np.exp(y * y)
        y = y - step / (1 + y * step)
    y = np.where(size == 1, np.inf, y)
    return np.where(x < 0, -y, y)


def _entr(x: Any) -> Any:
    return np.where(x < 0, -np.inf, np.where(x == 0, 0, -x * np.log(x)))


def _no_derivative(grad: Any) -> Any:
    raise NotImplementedError("this function has no derivative for its first argument")


def _gamma_density(a: Any, x: Any) -> Any:
    return EXP((a - 1) * LOG(x) - x - LGAMMA(a))


def _over(values: Any, x: Any) -> Any:
    """Return `values / x` for `i1` or `i1e`, whose limit at 0 is a half."""
    return WHERE(x == 0, 0.5, values / WHERE(x == 0, 1, x))


def _signed(values: Any, x: Any) -> Any:
    return WHERE(x == 0, 0, WHERE(x < 0, -values, values))


_sinc = Formula(lambda x: np.where(x == 0, 1, np.sin(math.pi * x) / (math.pi * x)))


def _sinc_rule(grad: Any, x: Any, out: Any) -> Any:
    # Near 0 the quotient would lose its digits, so the series serves there.
    near = abs(x) < 0.05
    small = WHERE(near, x, 0)
    s = small * small * math.pi**2
    series = small * (-(math.pi**2) / 3) * (1 - s / 10 * (1 - s / 28 * (1 - s / 54 * (1 - s / 88))))
    return grad * WHERE(near, series, (COS(math.pi * x) - out) / WHERE(near, 1, x))


POLYGAMMA: Op = Op(
    "polygamma",
    lambda x, n: _in_float64(_polygamma, x, n),
    [lambda grad, x, n: grad * POLYGAMMA(x, n + 1)],
    only_first(1, promote_to_float),
)
# SciPy takes over ten times as long as a compiled formula for these three.
TRIGAMMA = Op(
    "trigamma", Formula(_trigamma), [lambda grad, x: grad * POLYGAMMA(x, 2)], promote_to_float
)
ERFINV = floating("erfinv", _erfinv, lambda grad, out: grad * (_ROOT_PI / 2 * EXP(out * out)))
ENTR = floating("entr", _entr, lambda grad, x: grad * (-1 - LOG(x)))

DIGAMMA = _op("digamma", "psi", lambda grad, x: grad * TRIGAMMA(x))
LGAMMA = _op("lgamma", "gammaln", lambda grad, x: grad * DIGAMMA(x))
ERFCX = _op("erfcx", "erfcx", lambda grad, x, out: grad * (2 * x * out - 2 / _ROOT_PI))
NDTR = _op("ndtr", "ndtr", lambda grad, x: grad * EXP(-0.5 * x * x) / (_ROOT_2 * _ROOT_PI))
NDTRI = _op("ndtri", "ndtri", lambda grad, out: grad * EXP(0.5 * out * out) * (_ROOT_2 * _ROOT_PI))
# Through erfcx, as the density and the probability both vanish in the left tail.
LOG_NDTR = _op(
    "log_ndtr", "log_ndtr", lambda grad, x: grad * (_ROOT_2 / _ROOT_PI) / ERFCX(-x / _ROOT_2)
)
I0: Op = _op("i0", "i0", lambda grad, x: grad * I1(x))
I1: Op = _op("i1", "i1", lambda grad, x, out: grad * (I0(x) - _over(out, x)))
I0E: Op = _op("i0e", "i0e", lambda grad, x, out: grad * (I1E(x) - _signed(out, x)))
I1E: Op = _op("i1e", "i1e", lambda grad, x, out: grad * (I0E(x) - _signed(out, x) - _over(out, x)))
SINC = _op("sinc", _sinc, _sinc_rule)
IGAMMA = _op("igamma", "gammainc", _no_derivative, lambda grad, x, y: grad * _gamma_density(x, y))
IGAMMAC = _op(
    "igammac", "gammaincc", _no_derivative, lambda grad, x, y: -grad * _gamma_density(x, y)
)
ZETA: Op = _op("zeta", "zeta", _no_derivative, lambda grad, x, y: -grad * x * ZETA(x + 1, y))
XLOG1PY: Op = _op(
    "xlog1py",
    "xlog1py",
    lambda grad, x, y: WHERE((x == 0) & (y <= -1), 0, XLOG1PY(grad, y)),
    lambda grad, x, y: grad * x / (1 + y),
)

lgamma = unary(LGAMMA, "Return the logarithm of the gamma function's absolute value.")
digamma = unary(DIGAMMA, "Return the derivative of `lgamma`.")
erfinv = unary(ERFINV, "Return the inverse of `erf`.")
erfcx = unary(ERFCX, "Return `exp(input²) * erfc(input)`, without overflow for large inputs.")
ndtr = unary(NDTR, "Return the probability that a standard normal value is below `input`.")
ndtri = unary(NDTRI, "Return the inverse of `ndtr`.")
log_ndtr = unary(LOG_NDTR, "Return the logarithm of `ndtr`, accurately in both tails.")
entr = unary(ENTR, "Return `-input * log(input)`: 0 at 0, and -inf below it.")
i0 = unary(I0, "Return the modified Bessel function of the first kind and order 0.")
i1 = unary(I1, "Return the modified Bessel function of the first kind and order 1.")
i0e = unary(I0E, "Return `exp(-abs(input)) * i0(input)`.")
i1e = unary(I1E, "Return `exp(-abs(input)) * i1(input)`.")
sinc = unary(SINC, "Return `sin(pi * input) / (pi * input)`, or 1 at 0.")
igamma = binary(IGAMMA, "Return the regularised lower incomplete gamma function.")
igammac = binary(IGAMMAC, "Return `1 - igamma(input, other)`, accurately where that is small.")
zeta = binary(ZETA, "Return the sum of `(k + other) ** -input` over k = 0, 1, 2 and so on.")
xlog1py = binary(XLOG1PY, "Return `input * log1p(other)`, or 0 where `input` is 0.")


def polygamma(n: int, input: Tensor) -> Tensor:
    """Return the `n`-th derivative of `digamma`."""
    if operator.index(n) < 0:
        raise RuntimeError(f"polygamma needs n >= 0, got {n}")
    return apply(TRIGAMMA, input) if n == 1 else apply(POLYGAMMA, input, operator.index(n))


def polygamma_of(self: Tensor, n: int) -> Tensor:
    """Return the `n`-th derivative of `digamma`."""
    return polygamma(n, self)


def mvlgamma(input: Tensor, p: int) -> Tensor:
    """Return the logarithm of the multivariate gamma function in `p` dimensions."""
    if p < 1:
        raise RuntimeError(f"mvlgamma needs p >= 1, got {p}")
    total = lgamma(input) + p * (p - 1) / 4 * math.log(math.pi)
    for step in range(1, p):
        total = total + lgamma(input - step / 2)
    return total
