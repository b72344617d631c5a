"""The Mersenne Twister, and the ways in which PyTorch turns its words into numbers."""

from __future__ import annotations

import ctypes
import math
import threading
from typing import Any

import numpy as np

from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.random import twister_loops as loops
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.memory import Array

KEY_WORDS = 624
NORMAL_BLOCK = 16

_INT32, _INT64, _FLOAT64 = np.dtype(np.int32), np.dtype(np.int64), np.dtype(np.float64)
_EXACT = 1 << 52  # in float64, with digits to spare for a span
_WORTH_TRANSFORMING, _BLOCKS_PER_THREAD = 1 << 8, 1 << 10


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
        loops.stream_kernel(convert, dtype, wide)(count, count + 1, self.state, out, a, b)
        return out

    def words(self, count: int, wide: bool) -> Array:
        """Draw unsigned words of 32 bits, or of 64 if `wide`."""
        if self.use_kernels:
            signed = self._stream(loops.as_drawn, wide, count, _INT64 if wide else _INT32, 0, 0)
            return signed.view(np.uint64 if wide else np.uint32)
        raw: Array = self._bits.random_raw(count << wide)
        return raw[::2] << 32 | raw[1::2] if wide else raw

    def integers(self, count: int, dtype: np.dtype[Any], low: int, span: int, wide: bool) -> Array:
        """Draw `low` plus a word modulo `span`."""
        if dtype == _INT64 and not wide and abs(low) < _EXACT and self.use_kernels:
            return self._stream(loops.remainder, False, count, dtype, low, span)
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
            loops.shuffle(_INT64)(count, count + 1, self.state, shuffled)
            return shuffled.astype(dtype, copy=False)
        order = list(range(count))
        for index, word in enumerate(self.words(max(count - 1, 0), False).tolist()):
            other = index + word % (count - index)
            order[index], order[other] = order[other], order[index]
        return np.array(order, dtype)

    def uniform(self, count: int, dtype: Any, low: float = 0.0, high: float = 1.0) -> Array:
        """Draw from [low, high), using as many low bits of a word as `dtype` has digits."""
        if self.use_kernels:
            return self._stream(loops.between, dtype.itemsize == 8, count, dtype, low, high)
        digits, start, stop = 53 if dtype.itemsize == 8 else 24, dtype.type(low), dtype.type(high)
        # In float64, so that float32 is rounded once, as by PyTorch's fused multiply-add.
        units = (self.words(count, digits > 32) & 2**digits - 1) * 2.0**-digits
        values = (units * (stop - start) + start).astype(dtype)
        return np.asarray(np.where(values == stop, start, values))

    def coins(self, count: int, dtype: np.dtype[Any], chance: float, prize: float = 1.0) -> Array:
        """Draw `prize` with probability `chance`, and otherwise 0."""
        if dtype.kind == "f" and self.use_kernels:
            return self._stream(loops.coin, True, count, dtype, chance, prize)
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
        # The kernel rounds otherwise than NumPy, so this size settles a seed's last digits.
        if self.use_kernels and values.size >= _WORTH_TRANSFORMING:
            kernel = loops.box_muller(values.dtype)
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
