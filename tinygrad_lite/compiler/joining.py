"""Joining the launches of neighbouring steps into native calls, while a first run does them."""

from __future__ import annotations

import bisect
import functools
import math
import operator
import weakref
from collections import defaultdict
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy import ndarray

from tinygrad_lite.compiler.trace import Step, as_array
from tinygrad_lite.core import trees
from tinygrad_lite.core.modes import quiet
from tinygrad_lite.kernels.runtime.buffers import FIXED, Buffer
from tinygrad_lite.kernels.runtime.memory import Array, axis_order, inverse
from tinygrad_lite.kernels.runtime.planner import Planner, native_call

# Changes the slots. A true result is the number, from 1, of a step that declined.
Action = Callable[[list[Any]], Any]

_CACHE_LINE = 64


class Arena(Planner):
    """A planner whose buffers stay at their addresses. Each is lent again once it has died."""

    def __init__(self) -> None:
        super().__init__()
        self.size = 0  # in bytes
        self._blocks: list[tuple[int, Array]] = []  # in order of their addresses
        self._free: defaultdict[int, list[Array]] = defaultdict(list)

    def empty(self, shape: Sequence[int], dtype: np.dtype[Any]) -> Any:
        """Lend a C-contiguous buffer."""
        count = math.prod(shape)
        size = (count * dtype.itemsize // _CACHE_LINE + 1) * _CACHE_LINE
        if not (free := self._free[size]):
            raw = np.empty(size + _CACHE_LINE, np.uint8)
            free.append(raw[-raw.ctypes.data % _CACHE_LINE :][:size])
            bisect.insort(self._blocks, (free[0].ctypes.data, free[0]))
            self.size += size
        block = free.pop()
        owner = np.frombuffer(block.data, dtype, count)
        weakref.finalize(owner, free.append, block).atexit = False
        return Buffer(self, owner.reshape(shape), FIXED, owner)

    def holds(self, array: Any) -> bool:
        """Tell whether an array lies in the arena."""
        if not isinstance(array, ndarray):
            return False
        at = bisect.bisect(self._blocks, array.ctypes.data, key=operator.itemgetter(0))
        return at > 0 and np.may_share_memory(array, self._blocks[at - 1][1])

    def alias(self, array: Any) -> Any:
        """Return a view that keeps the memory alive, but does not stop it being lent again."""
        if not self.holds(array):
            return array
        return np.asarray(SimpleNamespace(__array_interface__=array.__array_interface__, of=self))


def _stated(planner: Planner, step: Step, operands: list[Any], constants: Any) -> tuple[Any] | None:
    """Run a step on buffers, and return its result unless it needed more than launches."""

    def seal(constant: bool, value: Any) -> Any:
        return Buffer(planner, value, FIXED, value, constant) if type(value) is ndarray else value

    pairs = zip(step.inputs, operands, strict=True)
    sealed = [trees.map_leaves(functools.partial(seal, at in constants), x) for at, x in pairs]
    try:
        result = step.function(*sealed)
    except Exception:  # whatever a buffer cannot do. A real mistake is met again on arrays
        result = np.empty(0)
    if any(type(x) is not Buffer and x is not None for x in trees.leaves(result)):
        planner.take_launches()
        return None
    return (trees.map_leaves(lambda x: x if x is None else x._array, result),)


class Joiner:
    """The actions of later runs, gathered while the first one does its steps."""

    def __init__(
        self, blank: list[Any], fixed: dict[int, Any], constants: Any, inputs: Sequence[int]
    ) -> None:
        self.arena, self._constants, self._inputs = Arena(), constants, inputs
        self.start, self.static = blank.copy(), set(fixed)
        self._actions: list[Action] = []
        self._copies: dict[int, Any] = {}  # static copies of other values
        self._pinned: list[Any] = []  # Python may hold on to these, so their buffers stay theirs
        self._launches: list[tuple[int, Any]] = []  # each with the number of its step
        self._dead: list[int] = []

    def static_form(self, values: list[Any], slot: int) -> Any:
        """Return the value if it is static, and otherwise a copy that each run makes afresh."""
        if slot in self.static:
            return values[slot]
        if slot not in self._copies:
            self._end_native_call()
            value = values[slot]
            order = axis_order(value.strides)
            stored = self.arena.empty([value.shape[axis] for axis in order], value.dtype)
            self._copies[slot] = stored._array.transpose(inverse(order))
            buffer = self.arena.alias(self._copies[slot])

            def copy_in(values: list[Any]) -> None:
                buffer[...] = values[slot]

            copy_in(values)
            self._actions.append(copy_in)
        return self._copies[slot]

    def join(self, values: list[Any], step: Step, at: int) -> bool:
        """Do a step by its launches and keep those, or return False if that will not do."""
        if not all(slot in self.static or slot in self._copies for slot in step.inputs):
            # A trial first, so that nothing is copied in vain.
            if not _stated(Planner(), step, [values[x] for x in step.inputs], self._constants):
                return False
        operands = [self.static_form(values, slot) for slot in step.inputs]
        stated = _stated(self.arena, step, operands, self._constants)
        launches = self.arena.take_launches()
        if stated is None or (launches and native_call(launches)() >= 0):
            return False
        self._launches += [(at, launch) for launch in launches]
        self.static.add(step.output)
        values[step.output] = stated[0]
        self.start[step.output] = trees.map_leaves(self.arena.alias, stated[0])
        self._forget_copies(values, step)
        return True

    def _forget_copies(self, values: list[Any], step: Step) -> None:
        """Drop the copies that a write may have outdated. No input lies in the arena."""
        if step.writes:
            inside = all(self.arena.holds(values[slot]) for slot in step.writes)
            spared = self._inputs if inside else ()
            self._copies = {slot: x for slot, x in self._copies.items() if slot in spared}

    def call(self, values: list[Any], step: Step) -> None:
        """Run a step in Python, now and in every run."""
        values[step.output] = as_array(step.function(*[values[slot] for slot in step.inputs]))
        self._end_native_call()
        self._pinned += [values[slot] for slot in step.inputs if slot in self.static]
        self._forget_copies(values, step)
        function, output, dead = step.function, step.output, self._dead
        read, self._dead = operator.itemgetter(*step.inputs, output), []

        def call(values: list[Any]) -> None:
            for slot in dead:
                values[slot] = None
            result = quiet().run(function, *read(values)[:-1])
            values[output] = result if type(result) is ndarray else as_array(result)

        self._actions.append(call)

    def release(self, values: list[Any], slot: int) -> None:
        """Forget a value that no later step reads, so that its memory can serve another."""
        values[slot] = None
        self._copies.pop(slot, None)
        if slot not in self.static:
            self._dead.append(slot)

    def _end_native_call(self) -> None:
        if self._launches:
            (steps, launches), self._launches = zip(*self._launches, strict=True), []
            run = native_call(launches)

            def launch(values: list[Any]) -> int:
                declined = run()
                return 0 if declined < 0 else int(steps[declined]) + 1

            self._actions.append(launch)

    def finish(self) -> list[Action]:
        """Return the actions."""
        self._end_native_call()
        return self._actions
