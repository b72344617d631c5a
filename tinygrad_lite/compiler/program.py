"""Running steps again. The first run plans buffers, and notes which kernels it launches on them.

A value is *static* if it lies at the same address in every run. A step that only launches kernels
on static values joins its neighbours in one native call. Any other step stays a Python call.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from tinygrad_lite.compiler import passes
from tinygrad_lite.compiler.joining import Action, Joiner
from tinygrad_lite.compiler.trace import Step, Trace, as_array
from tinygrad_lite.core.modes import quiet
from tinygrad_lite.kernels import settings

# Beyond these, copying or holding on to memory costs more than a Python call does.
_MOST_COPIED_IN, _MOST_STATIC_ELEMENTS, _MOST_STATIC_BYTES = 1 << 14, 1 << 20, 1 << 26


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
            if trace.root(slot) not in made or sharers[trace.root(slot)] > 1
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
        joiner, values = (
            Joiner(self._blank, self._fixed, self._constants, self._inputs),
            self._blank.copy(),
        )
        for slot, value in zip(self._inputs, inputs, strict=True):
            values[slot] = value
        early = {slot for step in self.steps if self._suits(joiner, step) for slot in step.inputs}
        for slot in early.intersection(self._inputs):  # so that no copy splits a native call
            if slot in self._layouts and self._layouts[slot].size <= _MOST_COPIED_IN:
                joiner.static_form(values, slot)

        for at, step in enumerate(self.steps):
            suits = (
                at not in self._avoided
                and self._suits(joiner, step)
                and self._can_read(joiner, step)
            )
            if not (suits and joiner.join(values, step, at)):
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
