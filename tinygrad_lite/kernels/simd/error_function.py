"""The error function and its complement on vectors, to within a few ulps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from tinygrad_lite.kernels.simd.elementary import (
    exp,
    exp_of_nonpositive,
    multiply_add,
    polynomial,
)
from tinygrad_lite.kernels.simd.vectors import larger, where


class _Fit(NamedTuple):
    """Chebyshev fits, and their ranges."""

    erf_is_one: float
    erfc_is_zero: float
    # erf(x) / x - 1 in powers of x**2, for |x| <= 1.
    near_zero: Sequence[float]
    # erfc(x) exp(x**2) (x + centre) in powers of (x - centre) / (x + centre), for x >= 1 / 2.
    centre: float
    tail: Sequence[float]


_FITS = {
    32: _Fit(
        4,
        10.1,
        (
            0.128379166, -0.376126267, 0.112835947, -0.026854212, 0.00518908742, -0.000801686429,
            7.87587506e-05,
        ),
        2,
        (
            1.02158271, -0.687160663, 0.279471813, -0.0364431276, -0.0215049941, 0.00648903529,
            0.00304952126, -0.000878518313, -0.00053770131, 0.000101266272,
        ),
    ),
    64: _Fit(
        6,
        27.3,
        (
            0.12837916709551256, -0.3761263890318375, 0.11283791670954879, -0.026866170645076792,
            0.0052239776248180145, -0.000854832698083379, 0.0001205533111164271,
            -1.4925595266831182e-05, 1.6461000484121368e-06, -1.6350312701054695e-07,
            1.4659775274047436e-08, -1.1372848856791674e-09, 5.957176147748911e-11,
        ),
        3,
        (
            1.0740069070883398, -0.8833944531698836, 0.5902283571041016, -0.31046726190056434,
            0.11952776128730815, -0.026827234624601723, -0.0012124166276575054,
            0.0030340620033010753, -0.0005483096864296824, -0.0002767778649977339,
            0.00010756145436961962, 3.0398255480306198e-05, -1.747047275829165e-05,
            -4.749471748958198e-06, 2.765345036174246e-06, 9.991483351225392e-07,
            -4.084500667217438e-07, -2.331400946131009e-07, 4.74978470584512e-08,
            4.909252099275895e-08, -2.7509757675653253e-09, -6.5756592668592174e-09,
        ),
    ),
}  # fmt: skip


def _erf_near_zero(x: Any) -> Any:
    return multiply_add(x, polynomial(x * x, _FITS[x.bits].near_zero), x)


def _scaled_tail(x: Any) -> Any:
    """Return erfc(x) exp(x**2)."""
    fit = _FITS[x.bits]
    inverse = 1 / (x + fit.centre)
    return polynomial((x - fit.centre) * inverse, fit.tail) * inverse


def erf(x: Any) -> Any:
    """Return the error function."""
    size = -larger(x.like(-_FITS[x.bits].erf_is_one), -abs(x))
    far = multiply_add(exp_of_nonpositive(-size * size), -_scaled_tail(size), 1)
    return where(size < 1, _erf_near_zero(size), far).intrinsic("copysign", x)


def erfc(x: Any) -> Any:
    """Return 1 - erf(x), keeping its digits as it falls to 0."""
    size = -larger(x.like(-_FITS[x.bits].erfc_is_zero), -abs(x))
    square, tail = size * size, _scaled_tail(size)
    # The exponential would magnify the rounding error of the square, so that is taken back out.
    tail = exp(-square) * multiply_add(tail, (-size).intrinsic("fma", size, square), tail)
    return where(size < 0.5, 1 - _erf_near_zero(x), where(x < 0, 2 - tail, tail))
