"""An optimizer's step within a trace. Its options and step counts are read anew for each replay."""

from __future__ import annotations

import functools
import operator
import struct
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.compiler.guards import same
from tinygrad_lite.core.builtin_ops import ADD_AT
from tinygrad_lite.core.op import apply
from tinygrad_lite.kernels.runtime.memory import Array

if TYPE_CHECKING:
    from tinygrad_lite.compiler.capture import Capture


class Schedule:
    """The numbers that parameters of one group, dtype and step count are updated with."""

    def __init__(self, optimizer: Any, group: Any, step: float, dtype: np.dtype[Any]) -> None:
        self._bind, self._group, self._step = optimizer._bind, group, step
        self.counts: list[Array] = []  # none, if the optimizer does not count
        self.steps_ahead = 1.0  # of the counts at the start of a call
        self.update, self._recorded = self._bind(group, step)
        self._options = (*group.values(),)
        given = [place for place, number in enumerate(self._recorded) if number is not None]
        self._absent = len(self._recorded) - len(given)
        self._pick = operator.itemgetter(*given, given[0])  # a tuple even for a single one
        array = np.array(self._pick(self._recorded), dtype)
        self._store = functools.partial(
            struct.Struct(dtype.char * len(array)).pack_into, array.data, 0
        )
        # As 0-d arrays, which kernels read at every launch.
        self.numbers = [
            array[given.index(place), ...] if place in given else None
            for place in range(len(self._recorded))
        ]

    def still_as_recorded(self) -> bool:
        """Tell whether the call left the group's options as the update saw them."""
        return same((*self._group.values(),), self._options)

    def refresh(self) -> bool:
        """Work out the numbers for the coming call. False means that another trace is needed."""
        if self.counts:
            step = self.counts[0].item()
            for count in self.counts:
                if count.item() != step:
                    return False
            self._step = step + self.steps_ahead
        return self._work_out()

    def reread(self, *numbers: Array) -> None:
        """Overwrite the numbers in mid-call, as it may have written to an option's tensor."""
        if not self._work_out():
            raise RuntimeError("an optimizer's option was turned off, or overflowed, in a replay")

    def _work_out(self) -> bool:
        numbers = self._bind(self._group, self._step)[1]
        try:
            self._store(*self._pick(numbers))
        except (struct.error, OverflowError):  # an option has been turned off, or is huge
            return False
        return bool(numbers.count(None) == self._absent)


def record_update(capture: Capture, optimizer: Any, work: Sequence[tuple[Tensor, Any]]) -> None:
    """Do what `optimizer.step` does, as steps of the capture."""
    trace = capture.trace
    schedules: dict[tuple[Any, ...], Schedule] = {}
    for param, group in work:
        before = [*optimizer.state.get(param, {}).values()]
        step, states = optimizer._states(param, group)
        state = optimizer.state.get(param, {})
        if [*map(id, state.values())] != [*map(id, before)]:
            capture.watcher.unsettled = "makes an optimizer's state"
        capture.sources.optimizer_state(optimizer, param)

        count = state["step"]._array if "step" in state else None
        taken = capture.steps_taken[id(count)]
        key = (id(group), step, taken, param.dtype)
        if key not in schedules:
            schedule = schedules[key] = Schedule(optimizer, group, step, param._array.dtype)
            capture.schedules.append(schedule)
            schedule.steps_ahead += taken
            slots = tuple(trace.fix(number) for number in schedule.numbers if number is not None)
            if any(isinstance(x, Tensor) for x in (*group.values(), *group.get("betas", ()))):
                trace.add(schedule.reread, slots, None, pure=False, writes=slots)
        schedule = schedules[key]
        if count is not None:  # which `_states` has already counted
            schedule.counts.append(count)
            capture.steps_taken[id(count)] += 1
            inputs = [*map(capture.slot_of, (count, 1.0, (...,), None))]
            trace.add(ADD_AT.forward, inputs, None, plannable=True, writes=(inputs[0],))

        arrays = [x if x is None else x._array for x in (param, param._grad, *states)]
        inputs = [*map(capture.slot_of, (*arrays, *schedule.numbers))]
        written = tuple(inputs[at] for at, x in enumerate(arrays) if at != 1 and x is not None)
        op = schedule.update.op(len(states))
        apply(op, param, param._grad, *states, *schedule.numbers)
        trace.add(op.forward, inputs, None, plannable=True, writes=written)
