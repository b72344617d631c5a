"""Random tensors, drawn so that a seed gives the numbers that PyTorch gives on a CPU."""

from __future__ import annotations

import math
import operator
import secrets
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np

from tinygrad_lite.core import dtypes, writes
from tinygrad_lite.core.devices import Device, require_cpu
from tinygrad_lite.core.modes import quiet
from tinygrad_lite.core.shapes import new_shape
from tinygrad_lite.core.state import array_of, wrap
from tinygrad_lite.kernels.memory import Array
from tinygrad_lite.ops.creation import Options, element_type, like, new_leaf

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = [
    "Generator", "default_generator", "manual_seed", "rand", "rand_like", "randint", "randn",
    "randn_like", "randperm",
]  # fmt: skip

_UNSEEDED = 67280421310721  # where PyTorch starts a new Generator


class Generator:
    """A stream of random numbers: the Mersenne Twister."""

    def __init__(self, device: Device = None) -> None:
        require_cpu(device)
        self._twister = np.random.MT19937(0)
        self.manual_seed(_UNSEEDED)

    def manual_seed(self, seed: int) -> Self:
        """Restart the stream from `seed`."""
        self._seed = int(seed) % 2**64
        # RandomState seeds as the Twister's authors and PyTorch do. MT19937(seed) does not.
        self._twister.state = np.random.RandomState(self._seed % 2**32).get_state(legacy=False)  # type: ignore[assignment]
        self._spare_normal: list[float] = []
        return self

    def initial_seed(self) -> int:
        """Return the seed that the stream started from."""
        return self._seed

    def seed(self) -> int:
        """Restart the stream from an unpredictable seed, and return that."""
        return self.manual_seed(secrets.randbits(63)).initial_seed()

    def _words(self, count: int, wide: bool) -> Array:
        """Draw words of 32 bits, or of 64 if `wide`."""
        words = self._twister.random_raw(count * (1 + wide))
        return words[::2] << np.uint64(32) | words[1::2] if wide else words

    def _uniform(self, count: int, dtype: np.dtype[Any]) -> Array:
        if dtype.kind != "f":
            raise RuntimeError(f"this random draw needs a floating point dtype, got {dtype}")
        digits = np.finfo(dtype).nmant + 1
        values: Array = (self._words(count, digits > 32) & np.uint64(2**digits - 1)).astype(dtype)
        values *= 2.0**-digits
        return values

    def _normal(self, count: int, dtype: np.dtype[Any], contiguous: bool = True) -> Array:
        """Draw by the Box-Muller transform, pairing the uniform numbers as PyTorch does."""
        if (count < 16 or not contiguous) and dtype.kind == "f":
            return self._normal_in_pairs(count).astype(dtype)
        values = self._uniform(count, dtype)
        _box_muller(values[: count - count % 16])
        if count % 16:
            values[-16:] = _box_muller(self._uniform(16, dtype))
        return values

    def _normal_in_pairs(self, count: int) -> Array:
        """Draw a pair at a time in float64. An odd one out is kept for the next call."""
        missing = count - len(self._spare_normal)
        turn, tail = self._uniform(missing + missing % 2, dtypes.float64.numpy).reshape(-1, 2).T
        radius, angle = np.sqrt(-2 * np.log1p(-tail)), math.tau * turn
        pairs = np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])
        values: Array = np.concatenate([self._spare_normal, pairs.ravel()])
        self._spare_normal = values[count:].tolist()
        return values[:count]


def _box_muller(uniform: Array) -> Array:
    halves = uniform.reshape(-1, 2, 8)
    radius, angle = np.sqrt(-2 * np.log(1 - halves[:, 0])), math.tau * halves[:, 1]
    halves[:, 0], halves[:, 1] = radius * np.cos(angle), radius * np.sin(angle)
    return uniform


default_generator = Generator()
default_generator.seed()


def manual_seed(seed: int) -> Generator:
    """Seed the generator that is used when no other is given."""
    return default_generator.manual_seed(seed)


def rand(
    *sizes: Any,
    size: Sequence[int] | None = None,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Draw uniformly from [0, 1)."""
    shape = new_shape(sizes, size)
    values = (generator or default_generator)._uniform(math.prod(shape), element_type(options))
    return new_leaf(values.reshape(shape), options)


def randn(
    *sizes: Any,
    size: Sequence[int] | None = None,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Draw from the standard normal distribution."""
    shape = new_shape(sizes, size)
    values = (generator or default_generator)._normal(math.prod(shape), element_type(options))
    return new_leaf(values.reshape(shape), options)


def rand_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    """Draw uniformly from [0, 1), in the same shape and dtype."""
    return rand(array_of(input).shape, **like(input, options))


def randn_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    """Draw standard normal values in the same shape and dtype."""
    return randn(array_of(input).shape, **like(input, options))


def randint(
    low: Any = 0,
    high: Any = None,
    size: Sequence[int] | None = None,
    *,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Draw integers from `low` up to but not including `high`. `low` may be left out."""
    if size is None:
        low, high, size = 0, low, high
    elif high is None:
        low, high = 0, low
    low, high = operator.index(low), operator.index(high)
    shape, dtype = new_shape([size]), element_type(options, dtypes.int64.numpy)
    if low >= high:
        raise RuntimeError(f"randint expects low < high, got low={low} and high={high}")
    if dtype.kind in "iu" and not np.iinfo(dtype).min <= low < high <= np.iinfo(dtype).max + 1:
        raise RuntimeError(f"randint: the range from {low} to {high} does not fit {dtype}")
    words = (generator or default_generator)._words(math.prod(shape), high - low >= 2**28)
    values = (words % np.uint64(high - low)).astype(np.int64) + low
    return new_leaf(values.astype(dtype, copy=False).reshape(shape), options)


def randperm(n: int, *, generator: Generator | None = None, **options: Unpack[Options]) -> Tensor:
    """Return the numbers below `n` in random order."""
    (n,), dtype = new_shape([n]), element_type(options, dtypes.int64.numpy)
    words = (generator or default_generator)._words(max(n - 1, 0), False)
    order = list(range(n))
    for place, word in enumerate(words.tolist()):
        other = place + word % (n - place)
        order[place], order[other] = order[other], order[place]
    return new_leaf(np.array(order, dtype), options)


def _fill_in_memory_order(target: Tensor, values: Array) -> Tensor:
    array = target._array
    order = sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))
    stored = values.reshape([array.shape[axis] for axis in order])
    writes.assign(target, (...,), wrap(stored.transpose(np.argsort(order).tolist())))
    return target


def uniform_(
    self: Tensor, a: float = 0, b: float = 1, *, generator: Generator | None = None
) -> Tensor:
    """Fill with uniform draws from [a, b)."""
    if not a <= b:
        raise RuntimeError(f"uniform_ expects a lower bound at most the upper, got {a} and {b}")
    number = self._array.dtype.type
    unit = rand(self.numel(), dtype=self.dtype, generator=generator)._array.astype(np.float64)
    # In float64, so that float32 is rounded once, as by PyTorch's fused multiply-add.
    return _fill_in_memory_order(self, unit * (number(b) - number(a)) + number(a))


def normal_(
    self: Tensor, mean: float = 0, std: float = 1, *, generator: Generator | None = None
) -> Tensor:
    """Fill with draws from a normal distribution."""
    if not std >= 0:
        raise RuntimeError(f"normal_ expects std >= 0, got {std}")
    array = self._array
    unit = (generator or default_generator)._normal(array.size, array.dtype, self.is_contiguous())
    return _fill_in_memory_order(self, quiet().run(lambda: unit * float(std) + float(mean)))
