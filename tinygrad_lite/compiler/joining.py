"""Sorting a program's steps into native calls and Python calls, while its first run does them."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy import ndarray

from tinygrad_lite.compiler.trace import Step, as_array
from tinygrad_lite.core.modes import quiet
from tinygrad_lite.kernels.tape import Launch, Tape

# Changes the slots. A true result is the number, from 1, of a step whose replay went otherwise.
Action = Callable[[list[Any]], Any]


class Plan:
    """The actions of later runs, gathered while the first one does its steps."""

    def __init__(self, blank: list[Any], fixed: dict[int, Any], inputs: Sequence[int]) -> None:
        self.tape, self._inputs = Tape(), inputs
        self.start, self.static = blank.copy(), set(fixed)
        self._actions: list[Action] = []
        self._copies: dict[int, Any] = {}  # static copies of other values
        self._pinned: list[Any] = []  # Python may hold on to these, so their buffers stay theirs
        self._launches: list[tuple[int, Launch]] = []
        self._dead: list[int] = []

    def static_form(self, values: list[Any], slot: int) -> Any:
        """Return the value if it is static, and otherwise a copy that each run makes afresh."""
        if slot in self.static:
            return values[slot]
        if slot not in self._copies:
            self._end_native_call()
            value = values[slot]
            order = sorted(
                range(value.ndim), key=lambda axis: -(abs(value.strides[axis]) or np.inf)
            )
            stored = self.tape.empty(tuple(value.shape[axis] for axis in order), value.dtype)
            self._copies[slot] = stored.transpose(np.argsort(order).tolist())
            buffer = self.tape.alias(self._copies[slot])

            def copy_in(values: list[Any]) -> None:
                buffer[...] = values[slot]

            copy_in(values)
            self._actions.append(copy_in)
        return self._copies[slot]

    def record(self, values: list[Any], step: Step, at: int) -> None:
        """Run a step under the tape. If its launches were all that it did, keep them."""
        operands = [self.static_form(values, slot) for slot in step.inputs]
        result, complete = self.tape.record(step.function, operands)
        values[step.output] = as_array(result)
        if not complete:
            self._add_call(values, step)
            return
        self._launches += [(at, launch) for launch in self.tape.launches]
        self.static.add(step.output)
        self.start[step.output] = self.tape.alias(result) if type(result) is ndarray else result
        self._forget_copies(values, step)

    def _forget_copies(self, values: list[Any], step: Step) -> None:
        """Drop the copies that a write may have outdated. No input lies in the tape's memory."""
        if step.writes:
            inside = all(self.tape.holds(values[slot]) for slot in step.writes)
            spared = self._inputs if inside else ()
            self._copies = {slot: x for slot, x in self._copies.items() if slot in spared}

    def call(self, values: list[Any], step: Step) -> None:
        """Run a step as it is, now and in every run."""
        values[step.output] = as_array(step.function(*[values[slot] for slot in step.inputs]))
        self._add_call(values, step)

    def _add_call(self, values: list[Any], step: Step) -> None:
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
            from tinygrad_lite.kernels.compiled.replay import replayer

            launches, self._launches = self._launches, []
            replay = replayer([launch for _, launch in launches])

            def launch(values: list[Any]) -> int:
                row = replay()
                return 0 if row < 0 else launches[row][0] + 1

            self._actions.append(launch)

    def finish(self) -> list[Action]:
        """Return the actions."""
        self._end_native_call()
        return self._actions
