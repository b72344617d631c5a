"""The passes over a tile of elements that every normalisation is made of.

A mean is held in two parts: a *centre* that is near it, and the *drift* that is left over.
Elements enter every formula as *gaps* from the centre, which are exact when the mean dwarfs the
deviation. So neither the variance nor the output loses digits to a large mean. The centre is
first taken to be 0. Only if the drift then exceeds the deviation is it moved, for a second pass.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from tinygrad_lite.kernels.simd.elementary import multiply_add
from tinygrad_lite.kernels.simd.lanes import Pointer
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.running_sums import add_exactly
from tinygrad_lite.kernels.simd.vectors import filled, given, lane_count, load, prefetch, store

# Along a piece, plain sums join compensated ones after this many vectors. Pieces are few.
_SPAN = 32


class Line(NamedTuple):
    """The map `(x - centre) * factor + offset + grad * gain`."""

    centre: Any
    factor: Any
    offset: Any
    gain: Any


@inline
def load_or(values: Pointer, at: int, count: int, default: float) -> Any:
    """Load a vector from an array that may be None."""
    return load(values + at, count, default) if given(values) else filled(values, default)


@inline
def item_or(values: Pointer, at: int, default: float) -> Any:
    """Read one element of an array that may be None."""
    return values[at] if given(values) else default


@inline
def _terms(x: Pointer, grad: Any, weight: Any, at: int, left: int, centre: Any, ahead: int) -> Any:
    prefetch(x + (at + ahead))
    term = gap = load(x + at, left, centre) - centre
    if grad is not None:
        prefetch(grad + (at + ahead))
        term = load(grad + at, left, 0.0)
    if weight is not None:
        term = term * load_or(weight, at, left, 1.0)
    return term, term * gap


@inline
def paired_sums(
    x: Pointer, grad: Any, weight: Any, tile: Any, centre: Any, ahead: int
) -> tuple[Any, Any]:
    """Return the sums of t and of t * gap in each lane.

    t is the gap itself if `grad` is None, and otherwise `grad`, times `weight` unless that is None.
    A tile is (pieces, stride, length): piece j starts at j * stride and has `length` elements.
    The inputs `ahead` elements on are fetched meanwhile.
    """
    pieces, stride, length = tile
    zero, lanes = filled(x, 0), lane_count(x)
    first = second = first_total = second_total = first_error = second_error = zero
    if length <= lanes:
        for piece in range(pieces):
            term, product = _terms(x, grad, weight, piece * stride, length, centre, ahead)
            first, second = first + term, second + product
        return first, second
    for piece in range(pieces):
        at, stop = piece * stride, piece * stride + length
        while True:
            end = min(at + _SPAN * lanes, stop)
            while at < end:
                term, product = _terms(x, grad, weight, at, stop - at, centre, ahead)
                first, second, at = first + term, second + product, at + lanes
            if end == stop:
                break
            first_total, first_error = add_exactly(first_total, first_error, first)
            second_total, second_error = add_exactly(second_total, second_error, second)
            first = second = zero
    return first_total + (first_error + first), second_total + (second_error + second)


@inline
def write_line(x: Pointer, grad: Any, out: Pointer, length: int, line: Line) -> None:
    """Write the line's values, without its last term if `grad` is None."""
    centre, factor, offset, gain = line
    at = 0
    while at < length:
        result = multiply_add(load(x + at, length - at, centre) - centre, factor, offset)
        if grad is not None:
            result = multiply_add(load(grad + at, length - at, 0.0), gain, result)
        store(out + at, length - at, result)
        at += lane_count(x)
