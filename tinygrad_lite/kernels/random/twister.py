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
from tinygrad_lite.kernels.runtime.launch import Kernel, kernel, kernel_of
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.kernels.runtime.planner import Planner
from tinygrad_lite.kernels.runtime.routine import Routine
from tinygrad_lite.kernels.simd.elementary import log, log1p, multiply_add, polynomial
from tinygrad_lite.kernels.simd.lanes import FLOAT64, INT64, LANES, Pointer, call
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.vectors import load, reserve, store, where

KEY_WORDS = 624
NORMAL_BLOCK = 16

_INT32, _INT64, _FLOAT64 = np.dtype(np.int32), np.dtype(np.int64), np.dtype(np.float64)
_BLOCKS_PER_THREAD = 1 << 10
# A state is the key, how much of that is used, whether there is a spare normal, and its float64.
_HAS_SPARE, _SPARE = KEY_WORDS + 1, KEY_WORDS + 2
_LAG = 397
_CHUNK = 1024  # words that are drawn into scratch space, then converted
_scratch = reserve(_CHUNK // LANES)


class Twister:
    """A stream of words. Whoever draws from its `state` holds its `lock`."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.state: Array = np.zeros(_SPARE + 2, _INT32)

    def restart(self, seed: int) -> None:
        """Go to the start of the stream that the low 32 bits of `seed` choose."""
        _numpy.seeder.seed(seed % 2**32)
        self.state[:_HAS_SPARE], self.state[_HAS_SPARE] = _numpy.state, 0

    @property
    def spare_normal(self) -> float | None:
        """The second of a pair of normal numbers, if only the first has been used."""
        return self.state[_SPARE:].view(_FLOAT64).item() if self.state[_HAS_SPARE] else None

    @spare_normal.setter
    def spare_normal(self, value: float | None) -> None:
        self.state[_HAS_SPARE] = value is not None
        self.state[_SPARE:].view(_FLOAT64)[0] = value or 0.0


class _NumPyTwister(threading.local):
    """NumPy's own twister, to which a state is lent for a draw without kernels."""

    def __init__(self) -> None:
        self.bits = np.random.MT19937(0)
        # RandomState seeds as the Twister's authors and PyTorch do. MT19937(seed) does not.
        self.seeder = np.random.RandomState(self.bits)
        address = ctypes.cast(self.bits.ctypes.state, ctypes.POINTER(ctypes.c_int32))
        self.state: Array = np.ctypeslib.as_array(address, (_HAS_SPARE,))

    def words(self, state: Array, shape: tuple[int, ...], wide: bool) -> Array:
        self.state[:] = state[:_HAS_SPARE]
        raw: Array = self.bits.random_raw(math.prod(shape) << wide)
        state[:_HAS_SPARE] = self.state
        return (raw[::2] << 32 | raw[1::2] if wide else raw).reshape(shape)


_numpy = _NumPyTwister()

# Every draw is called as `draw(state, out, *parameters)`, and fills a C-contiguous `out`.


def _draws(plain: Callable[..., Any], plan: Callable[..., Any]) -> Routine[Any]:
    return Routine(np.errstate(all="ignore")(plain), plan=plan, numbers=True)


def _converting(convert: Callable[..., Any], wide: bool | None = None) -> Callable[..., Any]:
    """Make the plan that converts a word for each element: by default, one of its own width."""

    def plan(planner: Planner, state: Any, out: Any, a: Any = 0.0, b: Any = 1.0) -> Any:
        stream = _stream_kernel(convert, out.dtype, out.itemsize == 8 if wide is None else wide)
        planner.launch(stream, out.size, out.size + 1, state, out, a, b)
        return out

    return plan


def _whole(state: Array, out: Array) -> None:
    out[...] = _numpy.words(state, out.shape, out.itemsize == 8)


def _uniform(state: Array, out: Array, low: float = 0.0, high: float = 1.0) -> Array:
    """Draw from [low, high), using as many low bits of a word as the dtype has digits."""
    digits, start, stop = 53 if out.itemsize == 8 else 24, out.dtype.type(low), out.dtype.type(high)
    # In float64, so that float32 is rounded once, as by PyTorch's fused multiply-add.
    units = (_numpy.words(state, (out.size,), digits > 32) & 2**digits - 1) * 2.0**-digits
    out[...] = (units * (stop - start) + start).reshape(out.shape)
    out[out == stop] = start
    return out


def _coins(state: Array, out: Array, chance: float, prize: float = 1.0) -> None:
    """Draw `prize` with probability `chance`, and otherwise 0."""
    wins = uniform(state, memory.empty(out.shape, _FLOAT64)) < chance
    np.multiply(wins, out.dtype.type(prize), out=out)


def _plan_coins(planner: Planner, state: Any, out: Any, *parameters: Any) -> Any:
    plan = _converting(_coin, True)
    return plan(planner, state, out, *parameters) if out.dtype.kind == "f" else None


def _exponential(state: Array, out: Array, rate: float) -> None:
    """Draw waiting times, by inverting their distribution in float64."""
    out[...] = np.log1p(-_uniform(state, np.empty(out.shape))) * (-1 / rate)


def _integers(state: Array, out: Array, low: int, span: int, wide: bool = False) -> None:
    """Draw `low` plus a word modulo `span`, which is at most 2**31 unless words are `wide`."""
    drawn = memory.empty((out.size,), _INT64 if wide else _INT32)
    _words(state, drawn)
    words: Array = drawn.view(np.uint64 if wide else np.uint32)
    if span < 2**64:
        # NumPy vectorises division by a constant, but not the remainder.
        multiples = np.floor_divide(words, span, out=memory.empty(words.shape, words.dtype))
        multiples *= span
        words -= multiples
    np.add(drawn, np.int64(low), out=out.reshape(-1), casting="unsafe")


def _plan_integers(planner: Planner, state: Any, out: Any, low: Any, span: Any) -> Any:
    plan = _converting(_remainder, False)
    return plan(planner, state, out, low, span) if out.dtype == _INT64 else None


def _permutation(state: Array, out: Array) -> None:
    """Shuffle the positions of `out` as Fisher and Yates do, from the front."""
    order = list(range(out.size))
    for index, word in enumerate(_numpy.words(state, (max(out.size - 1, 0),), False).tolist()):
        other = index + word % (out.size - index)
        order[index], order[other] = order[other], order[index]
    out[:] = order


def _plan_permutation(planner: Planner, state: Any, out: Any) -> Any:
    order = out if out.dtype == _INT64 else planner.empty(out.shape, _INT64)
    planner.launch(kernel_of(_shuffle, _INT32, _INT64), out.size, out.size + 1, state, order)
    return out if order is out else copies.write(out, order)


def _normal_pairs(state: Array, out: Array, mean: float, std: float) -> None:
    """Draw by the Box-Muller transform in float64. An odd one out is kept for the next call."""
    spare = state[_SPARE:].view(_FLOAT64)
    missing = out.size - int(state[_HAS_SPARE])
    pairs = uniform(state, memory.empty((missing + missing % 2,), _FLOAT64))
    angle, radius = math.tau * pairs[::2], np.sqrt(-2 * np.log1p(-pairs[1::2]))
    pairs[::2], pairs[1::2] = radius * np.cos(angle), radius * np.sin(angle)
    values = np.concatenate([spare, pairs]) if state[_HAS_SPARE] else pairs
    out.reshape(-1)[:] = values[: out.size] * std + mean
    state[_HAS_SPARE] = len(values) - out.size
    spare[: state[_HAS_SPARE]] = values[out.size :]


def _plan_normal_pairs(planner: Planner, state: Any, out: Any, mean: Any, std: Any) -> Any:
    if out.size > _CHUNK:  # NumPy's functions are faster on many than the C library's
        return None
    pairs = kernel_of(_pair_by_pair, _INT32, out.dtype, float, float)
    planner.launch(pairs, out.size, out.size + 1, state, out, mean, std)
    return out


def _normal(state: Any, out: Any, mean: Any, std: Any) -> Any:
    """Draw in blocks if there is a whole one, or else in pairs."""
    if out.size < NORMAL_BLOCK:
        return normal_pairs(state, out, mean, std)
    flat, extra = uniform(state, out.reshape(-1)), out.size % NORMAL_BLOCK
    _box_muller(flat[: out.size - extra], mean, std)
    if extra:  # a further block overlaps the last whole one
        _box_muller(uniform(state, flat[-NORMAL_BLOCK:]), mean, std)
    return out


def _transformed(values: Array, mean: float, std: float) -> None:
    """Work in place. The first half of each block gives the radii, the second the angles."""
    halves = values.reshape(-1, 2, NORMAL_BLOCK // 2).swapaxes(0, 1)
    both = halves.copy()  # NumPy is quicker to start on contiguous memory
    radius, angle = np.sqrt(-2 * np.log(1 - both[0])), math.tau * both[1]
    halves[0], halves[1] = radius * np.cos(angle), radius * np.sin(angle)
    values *= std
    values += mean


def _plan_transform(planner: Planner, values: Any, mean: Any, std: Any) -> Any:
    transform = kernel_of(_transform_blocks, values.dtype, float, float)
    planner.launch(transform, values.size // NORMAL_BLOCK, _BLOCKS_PER_THREAD, values, mean, std)
    return values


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
    for at in range(0, count, LANES):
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
        for at in range(0, taken, LANES):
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
            high, low = (words.shuffled(list(range(half, LANES, 2))).to(INT64) for half in (0, 1))
            words = (high << 32) | (low & 0xFFFFFFFF)
        store(out, count, convert(words, a, b))

    @inline
    def stream(start: int, stop: int, state: Pointer, out: Pointer, a: float, b: float) -> float:
        words = _scratch(state)
        for first in range(start, stop, _CHUNK // width):
            count = min(_CHUNK // width, stop - first)
            _draw(state, words, count * width)
            for at in range(0, count, LANES // width):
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


def _waiting_time(words: Any, rate: Any, b: Any) -> Any:
    return log1p(-_fraction(words)) * (-1 / rate)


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


def _unit(words: Pointer) -> Any:
    return _fraction((words[0].to(INT64) << 32) | (words[1].to(INT64) & 0xFFFFFFFF))


@inline
def _pair_by_pair(
    start: int, stop: int, state: Pointer, out: Pointer, mean: float, std: float
) -> float:
    words, spare = _scratch(state), Pointer.at((state + _SPARE).address(), FLOAT64)
    for index in range(stop):
        value = spare[0]
        if state[_HAS_SPARE] == 0:
            _draw(state, words, 4)
            angle = math.tau * _unit(words)
            radius = (-2 * call("log1p", FLOAT64, -_unit(words + 2))).intrinsic("sqrt")
            value = radius * call("cos", FLOAT64, angle)
            spare[0] = radius * call("sin", FLOAT64, angle)
        state[_HAS_SPARE] = 1 - state[_HAS_SPARE]
        out[index] = value * std + mean
    return 0.0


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
    pair = load(values, count, values[0].like(0).splat(2 * LANES))
    firsts = [*range(8), *range(16, 24)]
    radius = (-2 * log(1 - pair.shuffled(firsts))).intrinsic("sqrt")
    cos, sin = _cos_and_sin(math.tau * pair.shuffled([lane + 8 for lane in firsts]))
    units = (radius * cos).shuffled(firsts + [lane + 8 for lane in firsts], radius * sin)
    store(values, count, multiply_add(units, std, mean))


@inline
def _transform_blocks(start: int, stop: int, values: Pointer, mean: float, std: float) -> float:
    for block in range(start, stop, 2):
        _transform(values + block * LANES, (stop - block) * LANES, mean, std)
    return 0.0


_words = _draws(_whole, _converting(_as_drawn))
_box_muller = _draws(_transformed, _plan_transform)
integers = _draws(_integers, _plan_integers)  # for bounds that float64 holds exactly
large_integers = Routine(_integers)
uniform = _draws(_uniform, _converting(_between))
coins = _draws(_coins, _plan_coins)
exponential = _draws(_exponential, _converting(_waiting_time, True))
permutation = _draws(_permutation, _plan_permutation)
normal_pairs = _draws(_normal_pairs, _plan_normal_pairs)
normal = _draws(_normal, lambda _, *arguments: _normal(*arguments))
