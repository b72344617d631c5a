"""The Mersenne Twister a vector at a time, and what is made from its words."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tinygrad_lite.kernels.runtime.launch import Kernel, kernel
from tinygrad_lite.kernels.simd.elementary import log, multiply_add, polynomial
from tinygrad_lite.kernels.simd.lanes import FLOAT64, INT64, Pointer
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.vectors import load, reserve, store, where

_KEY, _LAG, _LANES = 624, 397, 16
_CHUNK = 1024  # words that are drawn into scratch space, then converted
_scratch = reserve(_CHUNK // _LANES)
_WORD = np.dtype(np.int32)


def _signed(word: int) -> int:
    return word - 2**32


def _shifted_down(words: Any, bits: int) -> Any:
    return (words >> bits) & (2 ** (32 - bits) - 1)


def _twisted(word: Any, following: Any, far: Any) -> Any:
    joined = (word & _signed(0x80000000)) | (following & 0x7FFFFFFF)
    return far ^ _shifted_down(joined, 1) ^ (-(joined & 1) & _signed(0x9908B0DF))


def _tempered(words: Any) -> Any:
    words ^= _shifted_down(words, 11)
    words ^= (words << 7) & _signed(0x9D2C5680)
    words ^= (words << 15) & _signed(0xEFC60000)
    return words ^ _shifted_down(words, 18)


@inline
def _twist(key: Pointer, following: Pointer, far: Pointer, count: int) -> None:
    for at in range(0, count, _LANES):
        left = count - at
        word, after = load(key + at, left, 0), load(following + at, left, 0)
        store(key + at, left, _twisted(word, after, load(far + at, left, 0)))


@inline
def _draw(state: Pointer, out: Pointer, count: int) -> None:
    while count > 0:
        if state[_KEY] >= _KEY:
            # The key is a ring, renewed in the three stretches in which no neighbour wraps round.
            turn = _KEY - _LAG
            _twist(state, state + 1, state + _LAG, turn)
            _twist(state + turn, state + (turn + 1), state, _LAG - 1)
            _twist(state + (_KEY - 1), state, state + (_LAG - 1), 1)
            state[_KEY] = 0
        used = state[_KEY]
        taken = min(count, _KEY - used)
        for at in range(0, taken, _LANES):
            store(out + at, taken - at, _tempered(load(state + (used + at), taken - at, 0)))
        state[_KEY] = used + taken
        out, count = out + taken, count - taken


@functools.cache
def stream_kernel(convert: Callable[..., Any], dtype: np.dtype[Any], wide: bool) -> Kernel:
    """Build `launch(count, count, state, out, a, b)`, which stores `convert(word, a, b)`."""
    width = 2 if wide else 1

    def finish(source: Pointer, out: Pointer, count: Any, a: Any, b: Any) -> None:
        words = load(source, count * width, source.blank())
        if wide:
            high, low = (words.shuffled(list(range(half, _LANES, 2))).to(INT64) for half in (0, 1))
            words = (high << 32) | (low & 0xFFFFFFFF)
        store(out, count, convert(words, a, b))

    @inline
    def stream(start: int, stop: int, state: Pointer, out: Pointer, a: float, b: float) -> float:
        words = _scratch(state)
        for first in range(start, stop, _CHUNK // width):
            count = min(_CHUNK // width, stop - first)
            _draw(state, words, count * width)
            for at in range(0, count, _LANES // width):
                finish(words + at * width, out + (first + at), count - at, a, b)
        return 0.0

    return kernel(stream, [_WORD, dtype, float, float])


def _fraction(words: Any) -> Any:
    digits = 53 if words.bits == 64 else 24
    return (words & (2**digits - 1)).to(FLOAT64) * 2.0**-digits


def as_drawn(words: Any, a: Any, b: Any) -> Any:
    """Keep the words."""
    return words


def between(words: Any, low: Any, high: Any) -> Any:
    """Make floats in [low, high)."""
    element = words.reinterpret().element
    low, high = low.to(element), high.to(element)
    values = (_fraction(words) * (high - low) + low).to(element)
    return where(values == high, low, values)


def coin(words: Any, chance: Any, prize: Any) -> Any:
    """Make `prize` with probability `chance`, and otherwise 0."""
    fraction = _fraction(words)
    return where(fraction < chance, fraction.like(prize), 0)


def remainder(words: Any, low: Any, span: Any) -> Any:
    """Make `low` plus a 32-bit word modulo `span`."""
    whole = (words.to(INT64) & 0xFFFFFFFF).to(FLOAT64)  # in float64 all of this is exact
    return whole - (whole / span).intrinsic("floor") * span + low


@inline
def _shuffle(start: int, stop: int, state: Pointer, order: Pointer) -> float:
    words = _scratch(state)
    for index in range(stop):
        order[index] = index
    for index in range(stop - 1):
        if index % _CHUNK == 0:
            _draw(state, words, min(_CHUNK, stop - 1 - index))
        other = index + (words[index % _CHUNK] & 0xFFFFFFFF) % (stop - index)
        order[index], order[other] = order[other], order[index]
    return 0.0


@functools.cache
def shuffle(dtype: np.dtype[Any]) -> Kernel:
    """Build `launch(count, count, state, order)`."""
    return kernel(_shuffle, [_WORD, dtype])


@inline
def _search(
    start: int, stop: int, totals: Pointer, units: Pointer, out: Pointer, length: int, count: int
) -> float:
    for at in range(start, stop):
        row, found, left, unit = totals + at // count * length, 0, length, units[at]
        while left > 1:
            half = left // 2
            # By the sign bit, as a branch would often be mispredicted. Adding 0 clears that of -0.
            found += half & ((row[found + half - 1].to(FLOAT64) - unit + 0.0).reinterpret() >> 63)
            left -= half
        out[at] = found
    return 0.0


@functools.cache
def search(dtype: np.dtype[Any]) -> Kernel:
    """Build the kernel that bisects rows of `length` running totals, each for `count` units."""
    return kernel(_search, [dtype, np.dtype(np.float64), np.dtype(np.int64), int, int])


def _cos_and_sin(angle: Any) -> tuple[Any, Any]:
    """Work for angles from 0 to 2 pi, by Taylor's series about the nearest quarter turn."""
    quarters = (angle * (2 / math.pi)).intrinsic("rint")
    # pi / 2 in two parts. The first is short enough for its product to be exact.
    r = multiply_add(quarters, -4.838267948966192e-4, multiply_add(quarters, -1.5703125, angle))
    powers = range(0, 10 if angle.bits == 32 else 18, 2)
    cos = polynomial(r * r, [(-1) ** (n // 2) / math.factorial(n) for n in powers])
    sin = polynomial(r * r, [(-1) ** (n // 2) / math.factorial(n + 1) for n in powers]) * r
    odd, opposite = abs(quarters - 2) == 1, abs(quarters - 2.5) < 1
    cos, sin = where(odd, -sin, cos), where(odd, cos, sin)
    return where(opposite, -cos, cos), where(opposite, -sin, sin)


def _transform(values: Pointer, count: Any, mean: Any, std: Any) -> None:
    """Do two blocks, so that the radii and the angles each fill sixteen lanes."""
    pair = load(values, count, values[0].like(0).spread(2 * _LANES))
    firsts = [*range(8), *range(16, 24)]
    radius = (-2 * log(1 - pair.shuffled(firsts))).intrinsic("sqrt")
    cos, sin = _cos_and_sin(math.tau * pair.shuffled([lane + 8 for lane in firsts]))
    units = (radius * cos).shuffled(firsts + [lane + 8 for lane in firsts], radius * sin)
    store(values, count, multiply_add(units, std, mean))


@inline
def _box_muller(start: int, stop: int, values: Pointer, mean: float, std: float) -> float:
    for block in range(start, stop, 2):
        _transform(values + block * _LANES, (stop - block) * _LANES, mean, std)
    return 0.0


@functools.cache
def box_muller(dtype: np.dtype[Any]) -> Kernel:
    """Build the kernel that turns blocks of sixteen uniform numbers into normal ones."""
    return kernel(_box_muller, [dtype, float, float])
