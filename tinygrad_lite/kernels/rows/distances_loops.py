"""Cosines and Euclidean distances between pairs of contiguous rows, and their gradients.

All arithmetic is in float64, which holds any product of float32 numbers exactly. For float64
rows the dot products carry a tail of rounding errors, and a row whose squares leave the safe
range makes the kernel return NaN, so that the caller turns to the definition.

A forward kernel writes each row's value, and `notes` from which its gradient kernel works.
"""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from tinygrad_lite.kernels.runtime.launch import Kernel, kernel
from tinygrad_lite.kernels.simd.lanes import FLOAT64, VECTOR_BYTES, Pointer
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.running_sums import add_exactly
from tinygrad_lite.kernels.simd.vectors import (
    first_lanes,
    given,
    lane_count,
    lane_sum,
    load,
    store,
    where,
)

_WIDE = np.dtype(np.float64)
_SMALLEST_SQUARE, _LARGEST_SQUARE = 1e-120, 1e120


def _widened(vector: Any) -> Any:
    return vector.to(FLOAT64)


def _fma(x: Any, y: Any, z: Any) -> Any:
    return x.intrinsic("fma", y, z)


def _empty_dot(x: Pointer) -> Any:
    zeros = _widened(x.blank())
    return zeros, zeros


def _with_product(dot: Any, x: Any, y: Any) -> Any:
    """Add `x * y` to a head and a tail. Rows of float32 have twice the lanes, and need no tail."""
    head, tail = dot
    if x.count > VECTOR_BYTES // 8:
        return _fma(x, y, head), tail
    product = x * y
    return add_exactly(head, tail + _fma(x, y, -product), product)


def _across_lanes(dot: Any, like: Pointer, start: Any) -> Any:
    """Add up `start` and the lanes of a dot product, into a head and a tail."""
    head, tail = dot
    if like.element != FLOAT64:
        return lane_sum(head) + start, 0.0
    # Rounded to the last digit of something larger than their sum, lanes add up exactly.
    large = 4 * lane_sum(abs(head))
    coarse = (head + large) - large
    return add_exactly(lane_sum(coarse), 0.0, lane_sum((head - coarse) + tail) + start)


@inline
def _read(row: Pointer, at: int, length: int, fill: float) -> Any:
    return _widened(load(row + at, length - at, fill))


@inline
def _is_safe(square: float, row: Pointer, length: int) -> bool:
    if square != 0:
        return _SMALLEST_SQUARE < square < _LARGEST_SQUARE
    for at in range(length):  # noqa: SIM110 (a generator cannot loop at run time)
        if row[at] != 0:
            return False
    return True


@inline
def _note_ratio(notes: Pointer, dot: Any, square: Any, least: float) -> None:
    """Write the head and tail of `dot / square`, or 0 for a row whose length is held constant."""
    ratio = dot[0] / square[0]
    tail = (_fma(-ratio, square[0], dot[0]) + dot[1] - ratio * square[1]) / square[0]
    notes[0] = 0.0 if square[0] < least else ratio
    notes[1] = 0.0 if square[0] < least else tail


@functools.cache
def cosine(dtype: np.dtype[Any]) -> Kernel:
    """Build the kernel for cosines. A row's notes are 1 / (|x| |y|), and two ratios with tails."""

    @inline
    def over_rows(
        start: int, stop: int, xs: Any, ys: Any, length: int, out: Any, notes: Any, options: Any
    ) -> float:
        least, padding = options[0] * options[0], options[1]
        for row in range(start, stop):
            x, y = xs + row * length, ys + row * length
            xy = xx = yy = _empty_dot(x)
            for at in range(0, length, lane_count(x)):
                a, b = _read(x, at, length, 0.0), _read(y, at, length, 0.0)
                xy = _with_product(xy, a, b)
                xx = _with_product(xx, a, a)
                yy = _with_product(yy, b, b)
            dot = _across_lanes(xy, x, 0.0)
            x_square, y_square = _across_lanes(xx, x, padding), _across_lanes(yy, x, padding)
            squares = max(x_square[0], least) * max(y_square[0], least)
            safe = _is_safe(x_square[0], x, length) and _is_safe(y_square[0], y, length)
            if not (safe and _SMALLEST_SQUARE**2 < squares < _LARGEST_SQUARE**2):
                return math.nan
            lengths = math.sqrt(squares)
            out[row] = dot[0] / lengths
            if given(notes):
                notes[5 * row] = 1 / lengths
                _note_ratio(notes + (5 * row + 1), dot, x_square, least)
                _note_ratio(notes + (5 * row + 3), dot, y_square, least)
        return 0.0

    return kernel(over_rows, [dtype, dtype, int, _WIDE, _WIDE, [float, float]])


@inline
def _perpendicular(x: Any, y: Any, ratio: Pointer) -> Any:
    return _fma(x, -ratio[1], _fma(x, -ratio[0], y))


@functools.cache
def cosine_gradient(dtype: np.dtype[Any]) -> Kernel:
    """Build the kernel for either or both gradients of `cosine`."""

    @inline
    def over_rows(
        start: int, stop: int, xs: Any, ys: Any, length: int, grad: Any, notes: Any, outs: Any
    ) -> float:
        for row in range(start, stop):
            factor, end = grad[row] * notes[5 * row], (row + 1) * length
            x_ratio, y_ratio = notes + (5 * row + 1), notes + (5 * row + 3)
            for at in range(row * length, end, lane_count(xs)):
                x, y = _read(xs, at, end, 0.0), _read(ys, at, end, 0.0)
                if given(outs[0]):
                    store(outs[0] + at, end - at, _perpendicular(x, y, x_ratio) * factor)
                if given(outs[1]):
                    store(outs[1] + at, end - at, _perpendicular(y, x, y_ratio) * factor)
        return 0.0

    return kernel(over_rows, [dtype, dtype, int, _WIDE, _WIDE, [dtype, dtype]])


@inline
def _difference(xs: Pointer, ys: Pointer, at: int, end: int, eps: float) -> Any:
    difference = (_read(xs, at, end, 0.0) - _read(ys, at, end, 0.0)) + eps
    return where(first_lanes(difference, end - at), difference, 0)


@functools.cache
def euclidean(dtype: np.dtype[Any]) -> Kernel:
    """Build the kernel for `|x - y + eps|`. A row's notes are 1 / distance, and eps."""

    @inline
    def over_rows(
        start: int, stop: int, xs: Any, ys: Any, length: int, out: Any, notes: Any, options: Any
    ) -> float:
        eps = options[0]
        for row in range(start, stop):
            dot, end = _empty_dot(xs), (row + 1) * length
            for at in range(row * length, end, lane_count(xs)):
                difference = _difference(xs, ys, at, end, eps)
                dot = _with_product(dot, difference, difference)
            square = _across_lanes(dot, xs, 0.0)[0]
            if square == 0:
                for at in range(row * length, end, lane_count(xs)):
                    if lane_sum(abs(_difference(xs, ys, at, end, eps))) != 0:
                        return math.nan
            elif not _SMALLEST_SQUARE < square < _LARGEST_SQUARE:
                return math.nan
            out[row] = distance = math.sqrt(square)
            if given(notes):
                notes[2 * row] = 1 / distance if distance else 0.0
                notes[2 * row + 1] = eps
        return 0.0

    return kernel(over_rows, [dtype, dtype, int, _WIDE, _WIDE, [float]])


@functools.cache
def euclidean_gradient(dtype: np.dtype[Any]) -> Kernel:
    """Build the kernel for either or both gradients of `euclidean`."""

    @inline
    def over_rows(
        start: int, stop: int, xs: Any, ys: Any, length: int, grad: Any, notes: Any, outs: Any
    ) -> float:
        for row in range(start, stop):
            factor, eps, end = grad[row] * notes[2 * row], notes[2 * row + 1], (row + 1) * length
            for at in range(row * length, end, lane_count(xs)):
                gradient = _difference(xs, ys, at, end, eps) * factor
                if given(outs[0]):
                    store(outs[0] + at, end - at, gradient)
                if given(outs[1]):
                    store(outs[1] + at, end - at, -gradient)
        return 0.0

    return kernel(over_rows, [dtype, dtype, int, _WIDE, _WIDE, [dtype, dtype]])


@inline
def pair_sums(start: int, stop: int, x: Pointer, out: Pointer, shape: Any, p: int) -> float:
    """Add up `|x[i] - x[j]| ** p` for each i < j in turn, where p is 1 or 2."""
    (rows, length), overall = shape, 0.0
    for j in range(start + 1, rows):  # outermost, so that a block's own rows stay in the cache
        for i in range(start, min(stop, j)):
            total = _widened(x.blank())
            for at in range(0, length, lane_count(x)):
                first, second = [load(x + (row * length + at), length - at, 0.0) for row in (i, j)]
                gap = _widened(first - second)
                total = total + abs(gap) if p == 1 else _fma(gap, gap, total)
            out[i * (2 * rows - i - 3) // 2 + j - 1] = found = lane_sum(total)
            overall += found
    return overall  # which declines if a difference overflowed
