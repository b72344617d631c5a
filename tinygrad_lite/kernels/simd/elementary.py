"""Exponentials, logarithms and hyperbolic functions on vectors, to within a few ulps."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from tinygrad_lite.kernels.simd.lanes import FLOAT64
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.running_sums import add_exactly
from tinygrad_lite.kernels.simd.vectors import any_lane, larger, where

HARMLESS_GAP = 16  # rounding x - top costs its exponential a few ulps at most, up to this


class _Format(NamedTuple):
    fraction_bits: int
    bias: int
    # ln 2 in two parts. The first is short enough for its product with any exponent to be exact.
    ln2: tuple[float, float]
    # (exp(r) - 1 - r) / r**2 for |r| <= ln(2) / 2: a Chebyshev fit, or Taylor's series.
    exp_series: Sequence[float]
    atanh_terms: int


FORMATS = {
    32: _Format(
        23,
        127,
        (0.693145751953125, 1.4286068203094173e-06),
        (0.5, 0.166665778, 0.0416665561, 0.00836317334, 0.00139261759),
        4,
    ),
    64: _Format(
        52,
        1023,
        (0.6931471803691238, 1.9082149292705877e-10),
        [1 / math.factorial(power) for power in range(2, 14)],
        10,
    ),
}


def multiply_add(x: Any, factor: Any, addend: Any) -> Any:
    """Return x * factor + addend, as one instruction where the processor has it."""
    return x.intrinsic("fmuladd", factor, addend)


def polynomial(x: Any, coefficients: Sequence[float]) -> Any:
    """Evaluate by Horner's rule. The constant term comes first."""
    result = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        result = multiply_add(result, x, coefficient)
    return result


def _clamped(x: Any, low: float, high: float) -> Any:
    return where(x > high, high, larger(x.like(low), x))


def _split_exponent(x: Any) -> tuple[Any, Any]:
    """Write x as n ln 2 + r. Returns r, and an integer whose low bits are n plus the bias."""
    form = FORMATS[x.bits]
    # Adding a number this large rounds to a whole number and leaves it in the low bits.
    shift = 1.5 * 2**form.fraction_bits + form.bias
    shifted = multiply_add(x, 1 / math.log(2), shift)
    n = shifted - shift
    return multiply_add(n, -form.ln2[1], multiply_add(n, -form.ln2[0], x)), shifted.reinterpret()


def _power_of_two(biased: Any) -> Any:
    return (biased << FORMATS[biased.bits].fraction_bits).reinterpret()


def _exp_near_zero(r: Any) -> Any:
    return polynomial(r, (1, 1, *FORMATS[r.bits].exp_series))


def _exp_times_power(r: Any, biased: Any) -> Any:
    # 2**n may be out of range where the result is not, so it is applied in two halves.
    twice_biased = biased + FORMATS[r.bits].bias
    half = twice_biased >> 1
    return _exp_near_zero(r) * _power_of_two(half) * _power_of_two(twice_biased - half)


def _within_exponents(x: Any, unit: float) -> Any:
    form = FORMATS[x.bits]
    limit = (form.bias + form.fraction_bits + 2) * unit
    return _clamped(x, -limit, limit)


def exp(x: Any) -> Any:
    """Return e**x, with overflow to infinity and gradual underflow."""
    return _exp_times_power(*_split_exponent(_within_exponents(x, math.log(2))))


def exp2(x: Any) -> Any:
    """Return 2**x, exactly for whole numbers."""
    x, form = _within_exponents(x, 1), FORMATS[x.bits]
    shift = 1.5 * 2**form.fraction_bits + form.bias
    shifted = x + shift
    return _exp_times_power((x - (shifted - shift)) * math.log(2), shifted.reinterpret())


def exp_of_nonpositive(x: Any) -> Any:
    """Return e**x for x <= 0 more cheaply, by giving 0 for half the smallest normal or less."""
    r, biased = _split_exponent(larger(x.like(-FORMATS[x.bits].bias * math.log(2)), x))
    return _exp_near_zero(r) * _power_of_two(biased)


@inline
def exp_of_gap(x: Any, top: Any) -> Any:
    """Return e**(x - top) for x <= top, putting back what rounding takes from a wide gap."""
    exponential = exp_of_nonpositive(x - top)
    wide = x - top < -HARMLESS_GAP
    if any_lane(wide):
        lost = add_exactly(x, x.like(0), -top)[1]
        corrected = multiply_add(exponential, lost, exponential)
        exponential = where(wide & (exponential > 0), corrected, exponential)
    return exponential


def expm1(x: Any) -> Any:
    """Return e**x - 1, keeping its digits near 0."""
    form = FORMATS[x.bits]
    r, biased = _split_exponent(_clamped(x, -40, (form.bias + 1.25) * math.log(2)))
    small = multiply_add(r * r, polynomial(r, form.exp_series), r)
    half = _power_of_two(biased - 1)
    result = where(abs(x) < 0.25, small, multiply_add(small, half, half - 0.5) * 2)
    return result.intrinsic("copysign", x)  # -0 stays -0


def tanh(x: Any) -> Any:
    """Return the hyperbolic tangent."""
    decay = expm1(-2 * abs(x))
    return (decay / (decay + 2)).intrinsic("copysign", x)


def _half_exp(x: Any) -> Any:
    r, biased = _split_exponent(_within_exponents(x, math.log(2)))
    return _exp_times_power(r, biased - 1)


def cosh(x: Any) -> Any:
    """Return the hyperbolic cosine."""
    half = _half_exp(abs(x))
    return half + 0.25 / half


def sinh(x: Any) -> Any:
    """Return the hyperbolic sine."""
    half = _half_exp(abs(x))
    series = [1 / math.factorial(power) for power in range(3, 13 if x.bits == 32 else 21, 2)]
    small = multiply_add(x * x * x, polynomial(x * x, series), x)
    return where(abs(x) < 1, small, half - 0.25 / half).intrinsic("copysign", x)


def _split_power(x: Any) -> tuple[Any, Any]:
    """Write a positive normal x as 2**k (1 + f), with 1 + f within a factor sqrt(2) of 1."""
    fraction_bits = FORMATS[x.bits].fraction_bits
    k = (x.reinterpret() - x.like(math.sqrt(0.5)).reinterpret()) >> fraction_bits
    f = (x.reinterpret() - (k << fraction_bits)).reinterpret() - 1
    # The same trick as in `_split_exponent`, backwards: AVX2 cannot convert 64-bit integers.
    shift = x.like(1.5 * 2**fraction_bits)
    return (shift.reinterpret() + k).reinterpret() - shift, f


def _log_near_one(f: Any) -> Any:
    # ln(1 + f) = 2 atanh(s), whose series is rearranged so that the exact f leads.
    s = f / (2 + f)
    series = [2 / (2 * term + 3) for term in range(FORMATS[f.bits].atanh_terms)]
    return multiply_add(s, multiply_add(s * s, polynomial(s * s, series), -f), f)


def _log_of_parts(k: Any, f: Any) -> Any:
    high, low = FORMATS[f.bits].ln2
    return multiply_add(k, high, multiply_add(k, low, _log_near_one(f)))


def _with_log_limits(x: Any, ordinary: Any) -> Any:
    # Infinity and NaN are their own logarithms.
    limit = where(x < 0, math.nan, where(x == 0, -math.inf, x))
    return where((x > 0) & (x < math.inf), ordinary, limit)


def _split_any_power(x: Any) -> tuple[Any, Any]:
    subnormal = x < 2.0 ** (1 - FORMATS[x.bits].bias)
    k, f = _split_power(where(subnormal, x * 2.0**64, x))
    return where(subnormal, k - 64, k), f


def log(x: Any) -> Any:
    """Return the natural logarithm."""
    return _with_log_limits(x, _log_of_parts(*_split_any_power(x)))


def log2(x: Any) -> Any:
    """Return the logarithm to base 2, exactly for its powers."""
    k, f = _split_any_power(x)
    return _with_log_limits(x, multiply_add(_log_near_one(f), 1 / math.log(2), k))


def log10(x: Any) -> Any:
    """Return the logarithm to base 10, exactly for its powers."""
    k, f = _split_any_power(x)
    high, low = 1233 / 4096, 4.605038981195214e-06  # of log10(2), so that k * high is exact
    rest = multiply_add(_log_near_one(f), math.log10(math.e), k * low)
    return _with_log_limits(x, multiply_add(k, high, rest))


def log1p(x: Any) -> Any:
    """Return ln(1 + x), keeping its digits near 0."""
    k, f = _split_power(1 + x)
    result = _with_log_limits(1 + x, _log_of_parts(k, where(k == 0, x, f)))
    return result.intrinsic("copysign", x)  # -0 stays -0


def _log1p_or_doubled(x: Any, excess: Any) -> Any:
    """Return ln(1 + excess), which is ln(2 x) where x is so large that its square may overflow."""
    huge = x > 2.0**56
    return log1p(where(huge, x, excess)) + where(huge, math.log(2), x.like(0))


def asinh(x: Any) -> Any:
    """Return the inverse hyperbolic sine."""
    excess = abs(x) + x * x / (1 + multiply_add(x, x, 1).intrinsic("sqrt"))
    return _log1p_or_doubled(abs(x), excess).intrinsic("copysign", x)


def acosh(x: Any) -> Any:
    """Return the inverse hyperbolic cosine."""
    excess = x - 1 + ((x - 1) * (x + 1)).intrinsic("sqrt")
    return where(x < 1, math.nan, _log1p_or_doubled(x, excess))


def atanh(x: Any) -> Any:
    """Return the inverse hyperbolic tangent."""
    return (0.5 * log1p(2 * (abs(x) / (1 - abs(x))))).intrinsic("copysign", x)


def _exact_product(x: Any, y: Any) -> tuple[Any, Any]:
    product = x * y
    return product, x.intrinsic("fma", y, -product)


def _exact_sum(greater: Any, lesser: Any) -> tuple[Any, Any]:
    total = greater + lesser
    return total, greater - total + lesser


def _long_log(x: Any) -> tuple[Any, Any]:
    """Return the logarithm of a positive finite float64, and the digits that it has no room for."""
    k, f = _split_any_power(x)
    divisor, divisor_low = _exact_sum(f.like(2), f)
    inverse = 1 / divisor
    s = f * inverse
    s_low = ((-s).intrinsic("fma", divisor, f) - s * divisor_low) * inverse
    # ln(1 + f) = 2 s + 2 s**3 / 3 + ..., where the first two terms need the extra digits.
    square, square_low = _exact_product(s, s)
    cube, cube_low = _exact_product(square, s)
    second, second_low = _exact_product(cube, s.like(2 / 3))
    rest = polynomial(square, [2 / power for power in range(5, 27, 2)]) * square + 2**-53 / 3
    low = cube * rest + second_low + (cube_low + square_low * s) * (2 / 3)
    low += 2 * s_low * polynomial(square, (1, 1, 1)) + k * FORMATS[64].ln2[1]
    near_one, first_error = _exact_sum(2 * s, second)
    high, second_error = _exact_sum(k * FORMATS[64].ln2[0], near_one)
    return _exact_sum(high, low + first_error + second_error)


def _power_of_nonnegative(x: Any, y: Any) -> Any:
    # The exponential magnifies any error in y ln x, so that is found with digits to spare.
    if x.bits == 32:
        return exp(y.to(FLOAT64) * log(x.to(FLOAT64))).to(x.element)
    high, low = _long_log(x)
    exponent, error = _exact_product(y, _with_log_limits(x, high))
    r, biased = _split_exponent(_within_exponents(exponent, math.log(2)))
    correction = where(abs(exponent) < 1000, multiply_add(y, low, error), 0)
    return _exp_times_power(r + correction, biased)


def power(x: Any, y: Any) -> Any:
    """Return x**y."""
    size = _power_of_nonnegative(abs(x), y)
    size = where((y == 0) | (abs(x) == 1), 1, size)
    whole = y.intrinsic("trunc") == y
    odd = whole & ((y * 0.5).intrinsic("trunc") != y * 0.5)
    undefined = (x < 0) & (x > -math.inf) & ~whole
    return where(undefined, math.nan, where(odd, size.intrinsic("copysign", x), size))
