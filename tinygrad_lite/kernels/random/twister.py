"""The Mersenne Twister, and the ways in which PyTorch turns its words into numbers."""

from __future__ import annotations

import ctypes
import functools
import math
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.launch import Kernel, kernel
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.kernels.simd.elementary import log, multiply_add, polynomial
from tinygrad_lite.kernels.simd.lanes import FLOAT64, INT64, Pointer
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.vectors import load, reserve, store, where

KEY_WORDS = 624
NORMAL_BLOCK = 16

_INT32, _INT64, _FLOAT64 = np.dtype(np.int32), np.dtype(np.int64), np.dtype(np.float64)
_EXACT = 1 << 52  # in float64, with digits to spare for a span
_BLOCKS_PER_THREAD = 1 << 10
_LAG, _LANES = 397, 16
_CHUNK = 1024  # words that are drawn into scratch space, then converted
_scratch = reserve(_CHUNK // _LANES)


class Twister:
    """A stream of words. Each method returns a flat array, and its caller holds `lock`."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.use_kernels = False  # set by whoever holds the lock
        self.spare_normal: float | None = None
        self._bits = np.random.MT19937(0)
        # RandomState seeds as the Twister's authors and PyTorch do. MT19937(seed) does not.
        self._seeder = np.random.RandomState(self._bits)
        # NumPy's own state, which the kernels advance too: the key, then how much of it is used.
        address = ctypes.cast(self._bits.ctypes.state, ctypes.POINTER(ctypes.c_int32))
        self.state: Array = np.ctypeslib.as_array(address, (KEY_WORDS + 1,))

    def restart(self, seed: int) -> None:
        """Go to the start of the stream that the low 32 bits of `seed` choose."""
        self._seeder.seed(seed % 2**32)
        self.spare_normal = None

    def _stream(self, convert: Any, wide: bool, count: int, dtype: Any, a: Any, b: Any) -> Array:
        out = memory.empty((count,), dtype)
        _stream_kernel(convert, dtype, wide)(count, count + 1, self.state, out, a, b)
        return out

    def words(self, count: int, wide: bool) -> Array:
        """Draw unsigned words of 32 bits, or of 64 if `wide`."""
        if self.use_kernels:
            signed = self._stream(_as_drawn, wide, count, _INT64 if wide else _INT32, 0, 0)
            return signed.view(np.uint64 if wide else np.uint32)
        raw: Array = self._bits.random_raw(count << wide)
        return raw[::2] << 32 | raw[1::2] if wide else raw

    def integers(self, count: int, dtype: np.dtype[Any], low: int, span: int, wide: bool) -> Array:
        """Draw `low` plus a word modulo `span`."""
        if dtype == _INT64 and not wide and abs(low) < _EXACT and self.use_kernels:
            return self._stream(_remainder, False, count, dtype, low, span)
        words = self.words(count, wide)
        if span < 2**64:
            # NumPy vectorises division by a constant, but not the remainder.
            multiples = np.floor_divide(words, span, out=memory.empty(words.shape, words.dtype))
            multiples *= span
            words -= multiples
        values = words.view(_INT64) if words.itemsize == 8 else copies.copy(words, _INT64)
        if low:
            values += low
        return values if dtype == _INT64 else copies.copy(values, dtype)

    def permutation(self, count: int, dtype: np.dtype[Any]) -> Array:
        """Shuffle the numbers below `count` as Fisher and Yates do, from the front."""
        if self.use_kernels:
            shuffled = memory.empty((count,), _INT64)
            _shuffle_kernel(_INT64)(count, count + 1, self.state, shuffled)
            return shuffled.astype(dtype, copy=False)
        order = list(range(count))
        for index, word in enumerate(self.words(max(count - 1, 0), False).tolist()):
            other = index + word % (count - index)
            order[index], order[other] = order[other], order[index]
        return np.array(order, dtype)

    def uniform(self, count: int, dtype: Any, low: float = 0.0, high: float = 1.0) -> Array:
        """Draw from [low, high), using as many low bits of a word as `dtype` has digits."""
        if self.use_kernels:
            return self._stream(_between, dtype.itemsize == 8, count, dtype, low, high)
        digits, start, stop = 53 if dtype.itemsize == 8 else 24, dtype.type(low), dtype.type(high)
        # In float64, so that float32 is rounded once, as by PyTorch's fused multiply-add.
        units = (self.words(count, digits > 32) & 2**digits - 1) * 2.0**-digits
        values = (units * (stop - start) + start).astype(dtype)
        return np.asarray(np.where(values == stop, start, values))

    def coins(self, count: int, dtype: np.dtype[Any], chance: float, prize: float = 1.0) -> Array:
        """Draw `prize` with probability `chance`, and otherwise 0."""
        if dtype.kind == "f" and self.use_kernels:
            return self._stream(_coin, True, count, dtype, chance, prize)
        # The same as comparing a uniform float64 with `chance`.
        wins = (self.words(count, True) & 2**53 - 1) < math.ceil(chance * 2**53)
        values: Array = wins * dtype.type(prize)
        return values

    def exponential(self, count: int, dtype: np.dtype[Any], rate: float) -> Array:
        """Draw waiting times, by inverting their distribution in float64."""
        values = self.uniform(count, _FLOAT64)
        np.log1p(np.negative(values, out=values), out=values)
        values *= -1 / rate
        return values if dtype == _FLOAT64 else copies.copy(values, dtype)

    def normal(
        self, count: int, dtype: np.dtype[Any], mean: float, std: float, in_blocks: bool = True
    ) -> Array:
        """Draw by the Box-Muller transform: in blocks if there is a whole one, or else in pairs."""
        if count < NORMAL_BLOCK or not in_blocks:
            return self._normal_pairs(count, dtype, mean, std)
        whole = count - count % NORMAL_BLOCK
        if whole == count:
            return self._box_muller(self.uniform(count, dtype), mean, std)
        # The numbers after the last whole block are dropped, and a further block overlaps it.
        values = self.uniform(count + NORMAL_BLOCK, dtype)
        last = values[whole : whole + NORMAL_BLOCK]
        last[:] = values[count:]
        self._box_muller(values[: whole + NORMAL_BLOCK], mean, std)
        values[count - NORMAL_BLOCK : count] = last
        return values[:count]

    def _normal_pairs(self, count: int, dtype: np.dtype[Any], mean: float, std: float) -> Array:
        """Draw in float64. An odd one out is kept for the next call."""
        spare = [] if self.spare_normal is None else [self.spare_normal]
        missing, self.spare_normal = count - len(spare), None
        pairs = self.uniform(missing + missing % 2, _FLOAT64)
        # A few are faster without NumPy, whose last digit float32 does not keep.
        if count < NORMAL_BLOCK and dtype.itemsize == 4 and missing % 2 == 0:
            for turns, unit in pairs.reshape(-1, 2).tolist():
                spare += _polar(math, turns, unit)
            return np.array([value * std + mean for value in spare], dtype)
        pairs[::2], pairs[1::2] = _polar(np, pairs[::2], pairs[1::2])
        values: Array = np.concatenate([spare, pairs]) if spare else pairs
        self.spare_normal = values.item(count) if len(values) > count else None
        return np.asarray(values[:count] * std + mean, dtype)

    def _box_muller(self, values: Array, mean: float, std: float) -> Array:
        """Work in place. The first half of each block gives the radii, the second the angles."""
        if self.use_kernels:
            kernel = _box_muller_kernel(values.dtype)
            kernel(values.size // NORMAL_BLOCK, _BLOCKS_PER_THREAD, values, mean, std)
            return values
        halves = values.reshape(-1, 2, NORMAL_BLOCK // 2).swapaxes(0, 1)
        both = halves.copy()  # NumPy is quicker to start on contiguous memory
        radius, angle = np.sqrt(-2 * np.log(1 - both[0])), math.tau * both[1]
        halves[0], halves[1] = radius * np.cos(angle), radius * np.sin(angle)
        if std != 1 or mean != 0:
            values *= std
            values += mean
        return values


def _polar(library: Any, turns: Any, unit: Any) -> tuple[Any, Any]:
    angle, radius = math.tau * turns, library.sqrt(-2 * library.log1p(-unit))
    return radius * library.cos(angle), radius * library.sin(angle)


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
        if state[KEY_WORDS] >= KEY_WORDS:
            # The key is a ring, renewed in the three stretches in which no neighbour wraps round.
            turn = KEY_WORDS - _LAG
            _twist(state, state + 1, state + _LAG, turn)
            _twist(state + turn, state + (turn + 1), state, _LAG - 1)
            _twist(state + (KEY_WORDS - 1), state, state + (_LAG - 1), 1)
            state[KEY_WORDS] = 0
        used = state[KEY_WORDS]
        taken = min(count, KEY_WORDS - used)
        for at in range(0, taken, _LANES):
            store(out + at, taken - at, _tempered(load(state + (used + at), taken - at, 0)))
        state[KEY_WORDS] = used + taken
        out, count = out + taken, count - taken


@functools.cache
def _stream_kernel(convert: Callable[..., Any], dtype: np.dtype[Any], wide: bool) -> Kernel:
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

    return kernel(stream, [_INT32, dtype, float, float])


def _fraction(words: Any) -> Any:
    digits = 53 if words.bits == 64 else 24
    return (words & (2**digits - 1)).to(FLOAT64) * 2.0**-digits


def _as_drawn(words: Any, a: Any, b: Any) -> Any:
    """Keep the words."""
    return words


def _between(words: Any, low: Any, high: Any) -> Any:
    """Make floats in [low, high)."""
    element = words.reinterpret().element
    low, high = low.to(element), high.to(element)
    values = (_fraction(words) * (high - low) + low).to(element)
    return where(values == high, low, values)


def _coin(words: Any, chance: Any, prize: Any) -> Any:
    """Make `prize` with probability `chance`, and otherwise 0."""
    fraction = _fraction(words)
    return where(fraction < chance, fraction.like(prize), 0)


def _remainder(words: Any, low: Any, span: Any) -> Any:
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
def _shuffle_kernel(dtype: np.dtype[Any]) -> Kernel:
    """Build `launch(count, count, state, order)`."""
    return kernel(_shuffle, [_INT32, dtype])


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
def _transform_blocks(start: int, stop: int, values: Pointer, mean: float, std: float) -> float:
    for block in range(start, stop, 2):
        _transform(values + block * _LANES, (stop - block) * _LANES, mean, std)
    return 0.0


@functools.cache
def _box_muller_kernel(dtype: np.dtype[Any]) -> Kernel:
    """Build the kernel that turns blocks of sixteen uniform numbers into normal ones."""
    return kernel(_transform_blocks, [dtype, float, float])
