"""Running steps again. The first run plans buffers, and notes which kernels it launches on them.

A value is *static* if it lies at the same address in every run. A step that only launches kernels
on static values joins its neighbours in one native call. Any other step stays a Python call.
"""

from __future__ import annotations

import bisect
import functools
import math
import operator
import weakref
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy import ndarray

from tinygrad_lite.compiler.trace import passes
from tinygrad_lite.compiler.trace.steps import Step, Trace, as_array
from tinygrad_lite.core import trees
from tinygrad_lite.core.modes import quiet
from tinygrad_lite.kernels import settings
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
        shown = SimpleNamespace(__array_interface__=array.__array_interface__, of=self)
        return np.asarray(shown).view(array.dtype)  # the interface cannot name bfloat16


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


# Beyond these, copying or holding on to memory costs more than a Python call does.
_MOST_COPIED_IN, _MOST_STATIC_ELEMENTS, _MOST_STATIC_BYTES = 1 << 18, 1 << 20, 1 << 26


class Program:
    """Turns the values of the slots `inputs` into those of `outputs`, and then of `kept`.

    The caller owns each of `outputs`. Those of `kept` only outlive the next run. `lent` are valid
    until it starts, and are named in `static` if they are the same arrays each time.
    """

    def __init__(
        self,
        trace: Trace,
        steps: Sequence[Step],
        constants: dict[int, Any],
        inputs: Sequence[int],
        outputs: Sequence[int],
        kept: Sequence[int] = (),
        lent: Sequence[int] = (),
    ) -> None:
        self._results = results = [*outputs, *kept, *lent]
        steps = passes.needed(steps, results, constants)
        steps = passes.fuse_chains(trace, passes.without_copies(trace, steps, results), results)
        steps = passes.keep_layouts(trace, steps)
        self.steps, self._inputs, self._layouts = steps, inputs, trace.layouts
        self._constants = constants.keys()
        used = {*results, *(slot for step in steps for slot in step.inputs)}
        self._fixed = {slot: x for slot, x in (trace.fixed | constants).items() if slot in used}
        self._blank = [self._fixed.get(slot) for slot in range(trace.size)]
        self._last_read = {slot: at for at, step in enumerate(steps) for slot in step.inputs}
        self._last_read |= dict.fromkeys(results, len(steps))

        made, sharers = {step.output for step in steps}, Counter(map(trace.root, results))
        self._shared = {
            slot
            for slot in (*outputs, *lent)
            if slot in trace.layouts  # a number needs no copy
            and (trace.root(slot) not in made or sharers[trace.root(slot)] > 1)
        }
        self._lent = set(lent) - self._shared
        # A kept pullback would still point into buffers that the next run overwrites.
        self._native = settings.enabled and all(slot in trace.layouts for slot in kept)
        self._avoided: set[int] = set()
        self._actions: list[Action] | None = None
        self.static: dict[int, Any] = {}

    def run(self, inputs: Sequence[Any]) -> list[Any]:
        """Return the results for these inputs."""
        if self._actions is None:
            return quiet().run(self._plan, inputs)
        values = self._start.copy()
        for slot, value in zip(self._inputs, inputs):  # noqa: B905
            values[slot] = value
        for action in self._actions:
            if missed := action(values):
                return quiet().run(self._resume, values, missed - 1)
        return self._handed_over(values)

    def _handed_over(self, values: list[Any]) -> list[Any]:
        results = []
        for slot, copied in self._handing:
            results.append(values[slot].copy("K") if copied else values[slot])
        return results

    def _resume(self, values: list[Any], first: int) -> list[Any]:
        """Finish in Python, from a step whose kernel met a bad label, an overflow or the like."""
        for step in self.steps[first:]:
            values[step.output] = as_array(step.function(*[values[slot] for slot in step.inputs]))
        self._avoided.add(first)
        self._actions, self.static = None, {}
        return [np.array(values[slot]) for slot in self._results]

    def _plan(self, inputs: Sequence[Any]) -> list[Any]:
        joiner = Joiner(self._blank, self._fixed, self._constants, self._inputs)
        values = self._blank.copy()
        for slot, value in zip(self._inputs, inputs, strict=True):
            values[slot] = value
        early = {slot for step in self.steps if self._suits(joiner, step) for slot in step.inputs}
        for slot in early.intersection(self._inputs):  # so that no copy splits a native call
            if slot in self._layouts and self._layouts[slot].size <= _MOST_COPIED_IN:
                joiner.static_form(values, slot)

        for at, step in enumerate(self.steps):
            suits = at not in self._avoided and self._suits(joiner, step)
            if not (suits and self._can_read(joiner, step) and joiner.join(values, step, at)):
                joiner.call(values, step)
            for slot in {step.output, *step.inputs}:
                if self._last_read.get(slot, at) == at and slot not in self._fixed:
                    joiner.release(values, slot)

        held = {slot for slot in self._results if joiner.arena.holds(values[slot])}
        self.static = {slot: joiner.start[slot] for slot in self._lent & joiner.static}
        copied = (self._shared | held) - self.static.keys()
        self._handing = [(slot, slot in copied) for slot in self._results]
        self._start, self._joiner, self._actions = joiner.start, joiner, joiner.finish()
        return self._handed_over(
            [joiner.start[at] if at in joiner.static else x for at, x in enumerate(values)]
        )

    def _suits(self, joiner: Joiner, step: Step) -> bool:
        layouts = [self._layouts.get(slot) for slot in (step.output, *step.inputs)]
        sized = all(0 < x.size <= _MOST_STATIC_ELEMENTS for x in layouts if x is not None)
        return self._native and step.plannable and sized and joiner.arena.size < _MOST_STATIC_BYTES

    def _can_read(self, joiner: Joiner, step: Step) -> bool:
        """Tell whether each input is static, or may as well be a static copy."""
        layout = self._layouts.get(step.output)
        is_view = layout is not None and layout.root != step.output
        for slot in step.inputs:
            if slot not in joiner.static:
                if is_view or slot in step.writes or slot not in self._layouts:
                    return False
                if self._layouts[slot].size > _MOST_COPIED_IN:
                    return False
        return True
