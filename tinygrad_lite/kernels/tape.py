"""Recording kernel launches, so that they can run again without Python between them.

While a thread has a tape, arrays come from the tape's own buffers, which stay at their addresses,
and even the smallest job goes to a kernel. Code that has to do without a kernel calls `spoil`.
"""

from __future__ import annotations

import bisect
import math
import threading
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

_CACHE_LINE = 64


class _Recording(threading.local):
    def __init__(self) -> None:
        self.tape: Tape | None = None


recording = _Recording()


def spoil() -> None:
    """Say that the launches recorded for the present job do not do all of it."""
    recording.tape = None


@dataclass
class Launch:
    """One call of a kernel. Python acted on its `total`, so a replay has to reach the same one."""

    frame: NDArray[np.int64]  # the address of the kernel's body, and then its arguments
    count: int
    grain: int
    total: float
    # Or, any finite total will do, and is stored times a scale: (address, itemsize, scale).
    store: tuple[int, int, float] = (0, 0, 0.0)


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple | list):
        for item in value:
            yield from _leaves(item)
    else:
        yield value


class Tape:
    """Memory for a sequence of jobs. A buffer is lent again once its last array has died."""

    def __init__(self) -> None:
        self.size = 0  # in bytes
        self.launches: list[Launch] = []  # of the present job
        self._buffers: list[tuple[int, NDArray[Any]]] = []  # in order of their addresses
        self._free: defaultdict[int, list[NDArray[Any]]] = defaultdict(list)
        self._kept: list[NDArray[Any]] = []
        self._given: list[NDArray[Any]] = []  # what else the present job may read

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
        """Lend an uninitialised C-contiguous array."""
        count = math.prod(shape)
        size = (count * dtype.itemsize // _CACHE_LINE + 1) * _CACHE_LINE
        if not (free := self._free[size]):
            raw = np.empty(size + _CACHE_LINE, np.uint8)
            free.append(raw[-raw.ctypes.data % _CACHE_LINE :][:size])
            bisect.insort(self._buffers, (free[0].ctypes.data, free[0]))
            self.size += size
        buffer = free.pop()
        owner = np.frombuffer(buffer.data, dtype, count)
        weakref.finalize(owner, free.append, buffer).atexit = False
        return owner.reshape(shape)

    def keep(self, array: NDArray[Any]) -> None:
        """Let launches read an array that will never change, such as a table of strides."""
        self._kept.append(array)
        self._given.append(array)

    def holds(self, array: Any) -> bool:
        """Tell whether an array lies in the tape's memory."""
        if not isinstance(array, np.ndarray):
            return False
        at = bisect.bisect(self._buffers, array.ctypes.data, key=lambda entry: entry[0])
        return at > 0 and np.may_share_memory(array, self._buffers[at - 1][1])

    def alias(self, array: NDArray[Any]) -> NDArray[Any]:
        """Return a view that keeps the memory alive, but does not stop it being lent again."""
        if not self.holds(array):
            return array
        return np.asarray(SimpleNamespace(__array_interface__=array.__array_interface__, tape=self))

    def record(self, job: Callable[..., Any], operands: Sequence[Any]) -> tuple[Any, bool]:
        """Run a job. Return its result, and whether `launches` would make that afresh."""
        self._given = [each for each in _leaves(operands) if isinstance(each, np.ndarray)]
        self.launches, recording.tape = [], self
        try:
            result = job(*operands)
            return result, recording.tape is self and self._stays_put(result)
        finally:
            self._given, recording.tape = [], None

    def note(
        self, entry: Callable[..., float], count: int, grain: int, arguments: Any, total: float
    ) -> None:
        """Add a launch that has just run."""
        frame = np.zeros(1 + len([*_leaves(arguments)]), np.int64)
        entry(frame, -1, 0, arguments)
        self.launches.append(Launch(frame, count, grain, total))
        if not self._stays_put(arguments):
            spoil()

    def _stays_put(self, value: Any) -> bool:
        """Tell that NumPy made none of the arrays in `value`, as it would not in a replay."""
        return all(
            self.holds(each) or any(np.may_share_memory(each, other) for other in self._given)
            for each in _leaves(value)
            if isinstance(each, np.ndarray | np.generic)
        )


def as_scalar(total: float, scale: float, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Return `total * scale` as a 0-d array, where `total` is what the last launch returned."""
    tape = recording.tape
    if tape is None:
        return np.array(total * scale, dtype)
    scalar = tape.empty((), dtype)
    scalar[...] = total * scale
    tape.launches[-1].store = (scalar.ctypes.data, dtype.itemsize, scale)
    return scalar
