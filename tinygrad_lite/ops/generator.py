"""Generators, their saved state, and declaring a random draw."""

from __future__ import annotations

import operator
import os
import secrets
import sys
import threading
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from tinygrad_lite.core import devices
from tinygrad_lite.core.dtypes import is_half
from tinygrad_lite.core.modes import mode, quiet
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.state import array_of, wrap
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.random.twister import KEY_WORDS, Twister
from tinygrad_lite.kernels.runtime import memory, plans
from tinygrad_lite.kernels.runtime.memory import Array, axis_order, inverse
from tinygrad_lite.kernels.runtime.routine import Routine

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = [
    "Generator", "default_generator", "get_rng_state", "initial_seed", "manual_seed", "seed",
    "set_rng_state",
]  # fmt: skip

Order = tuple[int, ...] | None  # axes from the slowest in memory to the fastest; None for C order

_UNSEEDED = 67280421310721  # where PyTorch starts a new Generator

# The bytes of PyTorch's state. `left` is one more than the number of unused words in the key.
_STATE = np.dtype(
    [
        ("seed", "<u8"), ("left", "<i4"), ("seeded", "<i4"), ("next", "<u8"),
        ("key", "<u8", KEY_WORDS), ("", "V8"), ("spare_normal", "<f8"), ("", "V8"),
        ("has_spare", "<i4"), ("", "V12"),
    ]
)  # fmt: skip


class Generator:
    """A stream of random numbers: the Mersenne Twister. Threads may share one."""

    def __init__(self, device: devices.Device = None) -> None:
        devices.require_cpu(device)
        self._twister = Twister()
        self.manual_seed(_UNSEEDED)

    @property
    def device(self) -> devices.device:
        """The CPU."""
        return devices.device("cpu")

    def manual_seed(self, seed: int) -> Self:
        """Restart the stream from `seed`."""
        seed = operator.index(seed)
        if not -(2**63) <= seed < 2**64:
            raise ValueError(f"a seed must fit in 64 bits, got {seed}")
        with self._twister.lock:
            self._seed = seed % 2**64
            self._twister.restart(self._seed)
        return self

    def initial_seed(self) -> int:
        """Return the seed that the stream started from."""
        return self._seed

    def seed(self) -> int:
        """Restart the stream from an unpredictable seed, and return that."""
        return self.manual_seed(secrets.randbits(63)).initial_seed()

    def get_state(self) -> Tensor:
        """Return the position in the stream as a uint8 tensor, which PyTorch can read too."""
        twister, saved = self._twister, np.zeros(1, _STATE)
        with twister.lock:
            key, used = twister.state[:KEY_WORDS].view(np.uint32), int(twister.state[KEY_WORDS])
            untouched = used == KEY_WORDS and key[0] == self._seed % 2**32
            saved["seed"], saved["seeded"], saved["key"] = self._seed, 1, key
            saved["left"], saved["next"] = KEY_WORDS + 1 - used, 0 if untouched else used
            if twister.spare_normal is not None:
                saved["has_spare"], saved["spare_normal"] = 1, twister.spare_normal
        return wrap(saved.view(np.uint8).copy())

    def set_state(self, new_state: Tensor) -> Self:
        """Go to a position that `get_state` returned, here or in PyTorch."""
        array = array_of(new_state, "new_state")
        if array.dtype != np.uint8:
            raise TypeError(f"RNG state must be a uint8 tensor, got {array.dtype}")
        if array.size != _STATE.itemsize:
            raise RuntimeError(f"RNG state must have {_STATE.itemsize} bytes, got {array.size}")
        saved = array.flatten().view(_STATE)[0]
        if not (saved["seeded"] and 0 < saved["left"] <= KEY_WORDS and saved["next"] <= KEY_WORDS):
            raise RuntimeError("Invalid mt19937 state: it is not one that get_state returned")
        twister = self._twister
        with twister.lock:
            self._seed = int(saved["seed"])
            twister.state[:KEY_WORDS] = saved["key"].astype(np.int32)
            twister.state[KEY_WORDS] = KEY_WORDS + 1 - saved["left"]
            twister.spare_normal = float(saved["spare_normal"]) if saved["has_spare"] else None
        return self

    def clone_state(self) -> Generator:
        """Return a separate generator at the same position in the same stream."""
        return Generator().set_state(self.get_state())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (), self.get_state()

    def __setstate__(self, state: Tensor) -> None:
        self.set_state(state)


default_generator = Generator()
default_generator.seed()


def _renew_lock() -> None:
    # If another thread was drawing at a fork, the child has a lock that nobody will release.
    default_generator._twister.lock = threading.Lock()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_renew_lock)


def manual_seed(seed: int) -> Generator:
    """Seed the generator that is used when no other is given, and return it.

    The draws that follow are the same in every run.

    >>> _ = torch.manual_seed(0)
    >>> torch.rand(2)
    tensor([0.4963, 0.7682])
    """
    return default_generator.manual_seed(int(seed))


def seed() -> int:
    """Give the default generator an unpredictable seed, and return that."""
    return default_generator.seed()


def initial_seed() -> int:
    """Return the seed that the default generator started from."""
    return default_generator.initial_seed()


def get_rng_state() -> Tensor:
    """Return the default generator's state as a uint8 tensor, which PyTorch can read too."""
    return default_generator.get_state()


def set_rng_state(new_state: Tensor) -> None:
    """Put the default generator in a state that `get_rng_state` returned."""
    default_generator.set_state(new_state)


def memory_order(array: Array) -> Order:
    """Return the order in which PyTorch visits the axes when it fills such an array."""
    return None if array.flags.c_contiguous else tuple(axis_order(array.strides))


def twister_of(generator: Any) -> Twister:
    """Return the stream of a generator, or for None that of the default one."""
    if generator is None:
        return default_generator._twister
    if not isinstance(generator, Generator):
        raise TypeError(f"generator must be a Generator, not {type(generator).__name__}")
    return generator._twister


class Draw(Op):
    """An op without gradient that fills a new array, by one of the twister's draws.

    Its inputs are a generator or None, the shape, the order in memory, the dtype, and then the
    draw's own parameters, which are numbers.
    """

    def __init__(self, name: str, draw: Routine[Any]) -> None:
        super().__init__(name, self._forward, draws=True, needs_tensor=False)
        self._draw = draw

    def fill(self, generator: Any, out: Array, parameters: tuple[Any, ...]) -> Array:
        """Draw into a C-contiguous array."""
        twister = twister_of(generator)
        known, signature = plans.root[self._draw], (out.size, out.dtype, len(parameters))
        if (run := known[signature].get(self)) is None:
            run = self._draw.choose([twister.state, out, *parameters])
            run = known[signature][self] = self._rounded if is_half(out.dtype) else run
        with twister.lock:
            run(twister.state, out, *parameters)
        return out

    def _rounded(self, state: Array, out: Array, *parameters: Any) -> None:
        """Draw in float32, and round into `out`."""
        self._draw(state, wide := memory.empty(out.shape, np.dtype(np.float32)), *parameters)
        quiet().run(copies.write, out, wide)
        if self.name == "uniform":  # whose upper bound is left out
            out[out == out.dtype.type(parameters[1])] = parameters[0]

    def _forward(
        self, generator: Any, shape: tuple[int, ...], order: Order, dtype: Any, *parameters: Any
    ) -> Array:
        if order is None:
            return self.fill(generator, memory.empty(shape, dtype), parameters)
        out = memory.empty(tuple(shape[axis] for axis in order), dtype)
        return self.fill(generator, out, parameters).transpose(inverse(order))

    def new(
        self, generator: Any, shape: tuple[int, ...], order: Order, dtype: Any, *parameters: Any
    ) -> Tensor:
        """Return a new tensor. With no tensor among the inputs, only observers need `apply`."""
        if mode.observers or order:
            return apply(self, generator, shape, order, dtype, *parameters)
        return wrap(self.fill(generator, memory.empty(shape, dtype), parameters))
