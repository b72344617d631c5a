"""The signs, exponents, neighbours and divisors of numbers."""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tinygrad_lite.core import dtypes
from tinygrad_lite.core.dtypes import FLOATING, promote, promote_to_float
from tinygrad_lite.core.op import Function, Op, apply
from tinygrad_lite.core.state import array_of
from tinygrad_lite.ops.pointwise import binary, flat, unary
from tinygrad_lite.ops.powers import pow
from tinygrad_lite.ops.promotions import promote_floats, promote_integers
from tinygrad_lite.ops.selection import WHERE
from tinygrad_lite.ops.transcendental import EXP2, LOGISTIC

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = [
    "angle", "copysign", "float_power", "fmax", "fmin", "frexp", "gcd", "heaviside", "is_nonzero",
    "is_signed", "isreal", "lcm", "ldexp", "logaddexp2", "nextafter", "signbit",
]  # fmt: skip


_LN_2 = math.log(2)


def _ufunc(ufunc: np.ufunc, promotion: Any, *rules: Function) -> Op:
    return Op(ufunc.__name__, lambda x, y: ufunc(x, y), rules, promotion)


def _passing_over_nan(ufunc: np.ufunc, beats: Function) -> Op:
    return _ufunc(
        ufunc,
        promote,
        lambda grad, x, y: WHERE(beats(x, y) | (y != y), grad, 0),
        lambda grad, x, y: WHERE(beats(x, y) | (y != y), 0, grad),
    )


def _scaled(x: Any, n: Any) -> Any:
    return np.ldexp(x, np.clip(n, np.int16(-4096), np.int16(4096)))


def _next_after(x: Any, y: Any) -> Any:
    if np.size(x) >= 1024 and np.shape(y) in ((), x.shape):
        # NumPy's loop is not vectorised, but neighbours of one sign have neighbouring bits.
        up, down, y = x < y, x > y, np.broadcast_to(np.asarray(y, x.dtype), x.shape)
        outwards = (up == (x > 0)).view(np.int8)
        out = (x.view(f"i{x.itemsize}") + (outwards + outwards - 1)).view(x.dtype)
        if (special := (up == down) | (x == 0)).any():
            out[special] = _one_by_one(x[special], y[special])
        return out
    return _one_by_one(x, y)


def _one_by_one(x: Any, y: Any) -> Any:
    out = np.asarray(np.nextafter(x, y))
    np.copyto(out, y, where=x == y)  # in float16, NumPy keeps the sign of the wrong zero
    return out


NEXTAFTER = Op(
    "nextafter", _next_after, [lambda grad, x, y: WHERE(x != y, grad, 0), flat], promote_floats
)
COPYSIGN = _ufunc(
    np.copysign,
    promote_to_float,
    lambda grad, x, out: WHERE(x == 0, 0, WHERE(x == out, grad, -grad)),
    flat,
)
LOGADDEXP2 = _ufunc(
    np.logaddexp2,
    promote_floats,
    lambda grad, x, y: grad * LOGISTIC((x - y) * _LN_2),
    lambda grad, x, y: grad * LOGISTIC((y - x) * _LN_2),
)
HEAVISIDE = Op("heaviside", lambda x, y: np.where(x == 0, y, x > 0), [flat, flat], promote)
LDEXP: Op = Op("ldexp", _scaled, [lambda grad, n: LDEXP(grad, n)])
ANGLE = Op(
    "angle", lambda x: np.where(x != x, x, (x < 0) * x.dtype.type(np.pi)), [flat], promote_to_float
)
EXPONENT = Op("frexp", lambda x: np.frexp(x)[1], promotion=promote_floats)

nextafter = binary(NEXTAFTER, "Return the float next to `input` in the direction of `other`.")
copysign = binary(COPYSIGN, "Return the magnitude of `input` with the sign of `other`.")
logaddexp2 = binary(LOGADDEXP2, "Return `log2(2 ** input + 2 ** other)`, without overflow.")
signbit = unary(Op("signbit", lambda x: np.signbit(x)), "Tell where the sign is minus, as in -0.0.")
fmax = binary(_passing_over_nan(np.fmax, operator.ge), "Return the larger, passing over NaN.")
fmin = binary(_passing_over_nan(np.fmin, operator.le), "Return the smaller, passing over NaN.")
gcd = binary(_ufunc(np.gcd, promote_integers), "Return the greatest common divisor.")
lcm = binary(_ufunc(np.lcm, promote_integers), "Return the least common multiple.")


def heaviside(input: Tensor, values: Tensor) -> Tensor:
    """Return 1 where `input` is positive, `values` where it is 0, and 0 elsewhere."""
    if array_of(input).dtype != array_of(values, "values").dtype:
        raise RuntimeError(f"heaviside needs one dtype, got {input.dtype} and {values.dtype}")
    return apply(HEAVISIDE, input, values)


class MantissaAndExponent(NamedTuple):
    """Numbers as `mantissa * 2 ** exponent`."""

    mantissa: Tensor
    exponent: Tensor


def frexp(input: Tensor) -> MantissaAndExponent:
    """Split into a mantissa, of magnitude in [0.5, 1), and a power of 2."""
    exponent = apply(EXPONENT, input)
    return MantissaAndExponent(apply(LDEXP, input, -exponent), exponent)


def ldexp(input: Tensor, other: Tensor) -> Tensor:
    """Return `input * 2 ** other`."""
    if array_of(other, "other").dtype.kind in FLOATING:
        return input * apply(EXP2, other.to((input.new_empty(0) * other.new_empty(0)).dtype))
    return apply(LDEXP, input * 1.0, other.long())


def float_power(input: Tensor | float, exponent: Tensor | float) -> Tensor:
    """Return `input ** exponent`, worked out and returned in float64."""
    operands: list[Any] = [input, exponent]
    base, power = (x.double() if hasattr(x, "double") else x for x in operands)
    return pow(base, power)


def angle(input: Tensor) -> Tensor:
    """Return pi for negative numbers, NaN for NaN, and 0 for the rest."""
    return apply(ANGLE, input)


def isreal(input: Tensor) -> Tensor:
    """Return True for each element, as no dtype is complex."""
    return input.new_ones(array_of(input).shape, dtype=dtypes.bool)


def is_signed(input: Tensor) -> bool:
    """Tell whether the dtype holds negative numbers."""
    return array_of(input).dtype.kind not in "bu"


def is_nonzero(input: Tensor) -> bool:
    """Tell whether a tensor's only element is not 0."""
    array_of(input)
    return bool(input)
