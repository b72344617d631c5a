"""Exponentials and logarithms on vectors, without branches, to within a few ulps."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from tinygrad_lite.kernels.compiled.lanes import FLOAT64
from tinygrad_lite.kernels.compiled.native import lanewise
from tinygrad_lite.kernels.compiled.vectors import larger, where


class _Format(NamedTuple):
    fraction_bits: int
    bias: int
    # ln 2 in two parts. The first is short enough for its product with any exponent to be exact.
    ln2: tuple[float, float]
    # (exp(r) - 1 - r) / r**2 for |r| <= ln(2) / 2: a Chebyshev fit, or Taylor's series.
    exp_series: Sequence[float]
    atanh_terms: int


_FORMATS = {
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


@lanewise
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
    form = _FORMATS[x.bits]
    # Adding a number this large rounds to a whole number and leaves it in the low bits.
    shift = 1.5 * 2**form.fraction_bits + form.bias
    shifted = multiply_add(x, 1 / math.log(2), shift)
    n = shifted - shift
    return multiply_add(n, -form.ln2[1], multiply_add(n, -form.ln2[0], x)), shifted.reinterpret()


def _power_of_two(biased: Any) -> Any:
    return (biased << _FORMATS[biased.bits].fraction_bits).reinterpret()


def _exp_near_zero(r: Any) -> Any:
    return polynomial(r, (1, 1, *_FORMATS[r.bits].exp_series))


@lanewise
def exp(x: Any) -> Any:
    """Return e**x, with overflow to infinity and gradual underflow."""
    form = _FORMATS[x.bits]
    limit = (form.bias + form.fraction_bits + 2) * math.log(2)
    r, biased = _split_exponent(_clamped(x, -limit, limit))
    # 2**n may be out of range where the result is not, so it is applied in two halves.
    twice_biased = biased + form.bias
    half = twice_biased >> 1
    return _exp_near_zero(r) * _power_of_two(half) * _power_of_two(twice_biased - half)


@lanewise
def exp_of_nonpositive(x: Any) -> Any:
    """Return e**x for x <= 0 more cheaply, by giving 0 for half the smallest normal or less."""
    r, biased = _split_exponent(larger(x.like(-_FORMATS[x.bits].bias * math.log(2)), x))
    return _exp_near_zero(r) * _power_of_two(biased)


@lanewise
def expm1(x: Any) -> Any:
    """Return e**x - 1, keeping its digits near 0."""
    form = _FORMATS[x.bits]
    r, biased = _split_exponent(_clamped(x, -40, (form.bias + 1.25) * math.log(2)))
    small = multiply_add(r * r, polynomial(r, form.exp_series), r)
    half = _power_of_two(biased - 1)
    result = where(abs(x) < 0.25, small, multiply_add(small, half, half - 0.5) * 2)
    return result.intrinsic("copysign", x)  # -0 stays -0


@lanewise
def tanh(x: Any) -> Any:
    """Return the hyperbolic tangent."""
    decay = expm1(-2 * abs(x))
    return (decay / (decay + 2)).intrinsic("copysign", x)


def _split_power(x: Any) -> tuple[Any, Any]:
    """Write a positive normal x as 2**k (1 + f), with 1 + f within a factor sqrt(2) of 1."""
    fraction_bits = _FORMATS[x.bits].fraction_bits
    k = (x.reinterpret() - x.like(math.sqrt(0.5)).reinterpret()) >> fraction_bits
    f = (x.reinterpret() - (k << fraction_bits)).reinterpret() - 1
    # The same trick as in `_split_exponent`, backwards: AVX2 cannot convert 64-bit integers.
    shift = x.like(1.5 * 2**fraction_bits)
    return (shift.reinterpret() + k).reinterpret() - shift, f


def _log_of_parts(k: Any, f: Any) -> Any:
    # ln(1 + f) = 2 atanh(s), whose series is rearranged so that the exact f leads.
    form = _FORMATS[f.bits]
    s = f / (2 + f)
    series = [2 / (2 * term + 3) for term in range(form.atanh_terms)]
    near_one = multiply_add(s, multiply_add(s * s, polynomial(s * s, series), -f), f)
    return multiply_add(k, form.ln2[0], multiply_add(k, form.ln2[1], near_one))


def _with_log_limits(x: Any, ordinary: Any) -> Any:
    # Infinity and NaN are their own logarithms.
    limit = where(x < 0, math.nan, where(x == 0, -math.inf, x))
    return where((x > 0) & (x < math.inf), ordinary, limit)


@lanewise
def log(x: Any) -> Any:
    """Return the natural logarithm."""
    subnormal = x < 2.0 ** (1 - _FORMATS[x.bits].bias)
    k, f = _split_power(where(subnormal, x * 2.0**64, x))
    return _with_log_limits(x, _log_of_parts(where(subnormal, k - 64, k), f))


@lanewise
def log1p(x: Any) -> Any:
    """Return ln(1 + x), keeping its digits near 0."""
    k, f = _split_power(1 + x)
    result = _with_log_limits(1 + x, _log_of_parts(k, where(k == 0, x, f)))
    return result.intrinsic("copysign", x)  # -0 stays -0


@lanewise
def power(x: Any, y: Any) -> Any:
    """Return x**y. Float32 goes through float64's exp and log; float64 has no digits to spare."""
    if x.bits == 64:
        return x.intrinsic("pow", y)
    size = exp(y.to(FLOAT64) * log(abs(x).to(FLOAT64))).to(x.element)
    size = where((y == 0) | (abs(x) == 1), 1, size)
    whole = y.intrinsic("trunc") == y
    odd = whole & ((y * 0.5).intrinsic("trunc") != y * 0.5)
    undefined = (x < 0) & (x > -math.inf) & ~whole
    return where(undefined, math.nan, where(odd, size.intrinsic("copysign", x), size))
