"""The definition of the cosine between float64 rows.

Its gradient is the part of one row that is perpendicular to the other. That difference cancels, as
the dot product does, so both are worked out in pairs of floats: a head, and the tail it lost.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.ops.pointwise import unchanged
from tinygrad_lite.ops.reductions import SUM
from tinygrad_lite.ops.selection import WHERE
from tinygrad_lite.ops.transcendental import SQRT

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

Pair = tuple[Array, Array]

_SPLITTER = 2.0**27 + 1
_LARGEST_EXPONENT = 1000


def _halves(x: Array) -> Pair:
    split = x * _SPLITTER
    head = split - (split - x)
    return head, x - head


def _product(x: Array, y: Array) -> Pair:
    """Multiply without error, by Dekker's method."""
    (x_head, x_tail), (y_head, y_tail) = _halves(x), _halves(y)
    head = x * y
    return head, (x_head * y_head - head) + x_head * y_tail + x_tail * y_head + x_tail * y_tail


def _dot(x: Array, y: Array, start: Any = 0.0) -> Pair:
    terms, errors = _product(x, y)
    # Rounded to the last digit of something larger than their sum, terms add up exactly.
    large = 4 * np.abs(terms).sum(-1, keepdims=True)
    coarse = (terms + large) - large
    head = coarse.sum(-1, keepdims=True)
    tail = ((terms - coarse) + errors).sum(-1, keepdims=True) + start
    total = head + tail
    taken = total - head
    return total, (head - (total - taken)) + (tail - taken)


def _perpendicular(x: Array, y: Array, padding: Array) -> Array:
    """Return `y - x (x·y) / (x·x + padding)`."""
    (dot, dot_tail), (square, square_tail) = _dot(x, y), _dot(x, x, padding)
    ratio = dot / square
    back, back_tail = _product(ratio, square)
    ratio_tail = ((dot - back) - back_tail + dot_tail - ratio * square_tail) / square
    along, along_tail = _product(ratio, x)
    return np.asarray((y - along) - (along_tail + ratio_tail * x))


def _scale(x: Array, least: float) -> Any:
    """Return the power of two that brings each row's largest magnitude, or `least`, near 1."""
    _, exponent = np.frexp(np.abs(x).max(-1, keepdims=True, initial=least))
    return np.ldexp(1.0, -exponent.clip(-_LARGEST_EXPONENT, _LARGEST_EXPONENT))


_SCALE = Op("row_scale", _scale)
_PERPENDICULAR = Op("perpendicular", _perpendicular)
# The value of `exact` with the derivatives of `rough`.
_REFINED = Op("refine", lambda rough, exact: exact, [unchanged])


def _row_sum(x: Any) -> Any:
    return SUM(x, (x.ndim - 1,), True)


def _square(x: Any, scale: Any, eps: float, padding: float) -> tuple[Any, Any]:
    """Return the squared lengths of scaled rows, and which of them were raised to `eps`."""
    square, least = _row_sum(x * x) + padding * scale * scale, (eps * scale) ** 2
    short = square < least
    return WHERE(short, least, square), short


def _cosine(x: Array, y: Array, x_scale: Array, y_scale: Array, eps: float, padding: float) -> Any:
    x, y = x * x_scale, y * y_scale
    squares = _square(x, x_scale, eps, padding)[0] * _square(y, y_scale, eps, padding)[0]
    return _dot(x, y)[0] / np.sqrt(squares)


def _gradient(grad: Any, x: Any, y: Any, x_scale: Any, y_scale: Any, eps: Any, padding: Any) -> Any:
    x, y = x * x_scale, y * y_scale
    square, short = _square(x, x_scale, eps, padding)
    rough = y - x * (_row_sum(x * y) / square)
    exact = _PERPENDICULAR(x, y, padding * x_scale * x_scale)
    direction = WHERE(short, y, _REFINED(rough, exact))
    return grad * direction / SQRT(square * _square(y, y_scale, eps, padding)[0]) * x_scale


def _other_gradient(
    grad: Any, x: Any, y: Any, x_scale: Any, y_scale: Any, eps: Any, padding: Any
) -> Any:
    return _gradient(grad, y, x, y_scale, x_scale, eps, padding)


_COSINE = Op("cosine", _cosine, [_gradient, _other_gradient])


def row_cosine(x: Tensor, y: Tensor, eps: float, padding: float) -> Tensor:
    """Return `x·y / (|x| |y|)` for each row, where `|x|² = max(x·x + padding, eps²)`."""
    scales = [apply(_SCALE, rows, max(eps, padding**0.5)) for rows in (x, y)]
    return apply(_COSINE, x, y, *scales, eps, padding).squeeze(-1)
