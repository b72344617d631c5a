"""Sines, cosines, tangents and their inverses on vectors, to within a few ulps."""

from __future__ import annotations

import math
from typing import Any

from tinygrad_lite.kernels.simd.elementary import FORMATS, multiply_add, polynomial
from tinygrad_lite.kernels.simd.vectors import or_from_library, where

# pi / 2 as a sum of three floats, and the size up to which that has digits enough.
_QUARTER_TURN = {
    32: (1.5707963705062866, -4.371138828673793e-08, -1.7151245100058819e-15),
    64: (1.5707963267948966, 6.123233995736766e-17, -1.4973849048591698e-33),
}
_LARGEST_REDUCED = {32: 2.0**17, 64: 2.0**40}
_TAYLOR_TERMS = {32: 4, 64: 8}

# Chebyshev fits to (atan(t) / t - 1) / t**2, in powers of t**2, for 0 <= t <= 1.
_ATAN_SERIES = {
    32: (
        -0.333333317, 0.199997393, -0.142785687, 0.110337641, -0.0865688043, 0.0625016944,
        -0.035871539, 0.0135077714, -0.00238699732,
    ),
    64: (
        -0.3333333333333333, 0.19999999999999554, -0.14285714285648404, 0.11111111107234799,
        -0.09090908969557403, 0.07692305354678655, -0.06666636435777692, 0.05882074956371294,
        -0.05261265735709454, 0.04752086773576656, -0.04308119655330471, 0.03872640214042632,
        -0.033750132001619734, 0.027567942297344678, -0.020238706986393518, 0.012756172907694298,
        -0.006575683344151699, 0.002622977891906089, -0.0007518472526973822,
        0.0001368724853148122, -1.1832505417555694e-05,
    ),
}  # fmt: skip


def _reduced(x: Any) -> tuple[Any, Any, Any]:
    """Write |x| as n pi / 2 + r. Returns an integer whose low bits are n, sin r and cos r."""
    shift = 1.5 * 2 ** FORMATS[x.bits].fraction_bits
    shifted = multiply_add(abs(x), 2 / math.pi, shift)
    n, r = shifted - shift, abs(x)
    for part in _QUARTER_TURN[x.bits]:
        r = n.intrinsic("fma", -part, r)  # the product must not be rounded
    terms, square = range(1, _TAYLOR_TERMS[x.bits] + 1), r * r
    odd = polynomial(square, [(-1) ** k / math.factorial(2 * k + 1) for k in terms])
    cosine = polynomial(square, [1, *((-1) ** k / math.factorial(2 * k) for k in terms)])
    return shifted.reinterpret(), multiply_add(r * square, odd, r), cosine


def _sine_after(quarters: Any, sine: Any, cosine: Any) -> Any:
    value = where((quarters & 1) == 0, sine, cosine)
    return where((quarters & 2) == 0, value, -value)


def _sign_of(x: Any) -> Any:
    return x.like(1).intrinsic("copysign", x)


def _unless_huge(name: str, x: Any, ordinary: Any) -> Any:
    return or_from_library(ordinary, abs(x) > _LARGEST_REDUCED[x.bits], name, x)


def sin(x: Any) -> Any:
    """Return the sine."""
    return _unless_huge("sin", x, _sine_after(*_reduced(x)) * _sign_of(x))


def cos(x: Any) -> Any:
    """Return the cosine."""
    quarters, sine, cosine = _reduced(x)
    return _unless_huge("cos", x, _sine_after(quarters + 1, sine, cosine))


def tan(x: Any) -> Any:
    """Return the tangent."""
    quarters, sine, cosine = _reduced(x)
    even = (quarters & 1) == 0
    ratio = where(even, sine, -cosine) / where(even, cosine, sine)
    return _unless_huge("tan", x, ratio * _sign_of(x))


def atan2(y: Any, x: Any) -> Any:
    """Return the angle of the point (x, y)."""
    across, up = abs(x), abs(y)
    steep = up > across
    t = where(steep, across, up) / where(steep, up, across)
    t = where(across == up, x.like(up > 0), t)  # 0 / 0 and inf / inf
    angle = multiply_add(t * t * t, polynomial(t * t, _ATAN_SERIES[x.bits]), t)
    angle = where(steep, math.pi / 2 - angle, angle)
    return where(x.reinterpret() < 0, math.pi - angle, angle).intrinsic("copysign", y)


def atan(x: Any) -> Any:
    """Return the inverse tangent."""
    return atan2(x, x.like(1))


def _other_leg(x: Any) -> Any:
    return ((1 - x) * (1 + x)).intrinsic("sqrt")


def asin(x: Any) -> Any:
    """Return the inverse sine."""
    return atan2(x, _other_leg(x))


def acos(x: Any) -> Any:
    """Return the inverse cosine."""
    return atan2(_other_leg(x), x)


def hypot(x: Any, y: Any) -> Any:
    """Return sqrt(x**2 + y**2). Scaling by a power of 2 keeps the squares in range."""
    bias, size = FORMATS[x.bits].bias, abs(x) + abs(y)
    limit, step = 2.0 ** (bias // 3), 2.0 ** int(0.7 * bias)
    huge, tiny = size > limit, size < 1 / limit
    scale = where(huge, 1 / step, where(tiny, step, x.like(1)))
    undo = where(huge, step, where(tiny, 1 / step, x.like(1)))
    across, up = x * scale, y * scale
    length = multiply_add(across, across, up * up).intrinsic("sqrt") * undo
    return where((abs(x) == math.inf) | (abs(y) == math.inf), math.inf, length)
