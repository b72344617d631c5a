"""A compiled function: its recent replays, and the choice of when to capture another."""

from __future__ import annotations

import functools
import itertools
import sys
import traceback
import types
import warnings
from collections.abc import Callable
from typing import Any

from tinygrad_lite.compiler.budget import Budget
from tinygrad_lite.compiler.guards.conditions import Guards
from tinygrad_lite.compiler.guards.purity import origin
from tinygrad_lite.compiler.guards.watcher import NotReplayableError
from tinygrad_lite.compiler.runtime.replay import MISS, Replay
from tinygrad_lite.compiler.trace.capture import Capture
from tinygrad_lite.compiler.trace.floats import Floats, standing_in
from tinygrad_lite.compiler.trace.numbers import with_real_numbers
from tinygrad_lite.core.anomaly import users_line
from tinygrad_lite.core.modes import mode
from tinygrad_lite.core.observers import observing
from tinygrad_lite.profiler.recorder import Recorder

_MOST_REPLAYS = 8
_SHORTEST_WAIT, _LONGEST_WAIT = 8, 65536
# Guards take time, so after many misses in a row only some calls test them.
_LONG_STREAK, _CALLS_PER_TEST = 64, 13
_MISSES_TO_WARN = 256


class Compiled:
    """Calls `function`, or replays what it did in an earlier call whose guards still hold."""

    def __init__(self, function: Callable[..., Any], fullgraph: bool) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function, self._fullgraph = function, fullgraph
        self._replays: list[Replay] = []  # the latest first
        self._budget, self._floats = Budget(fullgraph), Floats()
        self._streak = 0  # of calls that found no replay
        self._denied = 0  # calls that the budget kept from being captured, since one was
        self._wait, self._next_wait = 0, _SHORTEST_WAIT  # eager calls before the next capture
        self._warned = False
        self._rehearsals: list[Guards] = []  # under which the call has no side effects
        self._warming_up: str | None = None  # why the latest capture was not kept

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> tuple[Any, ...]:
        return Compiled, (self._function, self._fullgraph)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Do what the function would."""
        if mode.observers:
            if len(mode.observers) > 1 or type(mode.observers[0]) is not Recorder:
                return self._function(*args, **kwargs)  # others have to hear of every operation
            with mode.observers[0].as_a_whole(f"Compiled: {self._name()}"):
                return self(*args, **kwargs)
        replays, streak, budget = self._replays, self._streak, self._budget
        if is_tested := streak < _LONG_STREAK or not streak % _CALLS_PER_TEST:
            for replay in replays:
                result = replay.call(args, kwargs)
                if result is not MISS:
                    budget.replays += 1
                    if streak or replay is not replays[0]:
                        self._come_back_to(replay)
                    return result
        self._streak += not self._fullgraph  # where no replay may be passed over
        budget.misses += 1
        if is_tested and not self._wait:
            rehearsed = self._take_rehearsal(args, kwargs)  # which paid for what follows it
            if rehearsed or budget.allows():
                return self._capture(args, kwargs, rehearsed)
        if self._wait:
            self._wait -= 1
        else:
            self._denied += 1
            if self._fullgraph or self._denied == _MISSES_TO_WARN:
                self._report_changes(args, kwargs)
        return self._function(*args, **kwargs)

    def _come_back_to(self, replay: Replay) -> None:
        """Note that a replay was used after a call of another kind."""
        self._streak = 0
        self._replays = [replay, *(other for other in self._replays if other is not replay)]
        replay.is_refunded = replay.is_refunded or self._budget.refund()

    def _report_changes(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        guard = self._replays[0].guards.broken(args, kwargs) if self._replays else None
        what = f"{guard.subject}, read at\n  {guard.line}" if guard else "an optimizer"
        reason = f"something keeps changing between calls: {what}\nA tensor's values may."
        if self._warming_up:
            reason = f"it {self._warming_up} in call after call"
        if self._fullgraph:
            raise NotReplayableError(f"this function cannot be compiled: {reason}")
        self._warn(reason)

    def _take_rehearsal(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        """Use up the rehearsal of a call like this, if any. A short batch's waits for an epoch."""
        for guards in self._rehearsals:
            if not (guards.still_broken(args, kwargs) or guards.broken(args, kwargs, True)):
                self._rehearsals = [other for other in self._rehearsals if other is not guards]
                return True
        return False

    def _capture(self, args: tuple[Any, ...], kwargs: dict[str, Any], rehearsed: bool) -> Any:
        capture = Capture(self._fullgraph, rehearsed or self._fullgraph)
        numbers, given = capture.numbers, (list(args), {**kwargs})
        guards, watcher = capture.guards, capture.watcher
        guards.line = users_line(is_library=origin)
        capture.externals.settings()
        swaps = self._floats.free_arguments(capture, *given)
        with watcher.guarding():
            others = capture.externals.arguments(args, kwargs)
            swaps |= self._floats.free_reached(capture)
            capture.externals.inputs |= numbers.inputs
            for value in (*others, self._function):
                watcher.reach.visit(value, "an argument")
            for external in list(capture.externals.tensors.values()):
                watcher.reach.visit(external.tensor._leaf_hooks, "a tensor's hooks")
        try:
            with standing_in(capture, swaps), observing(capture):
                results = [watcher.run(self._function, *given)]
            self._keep(capture, numbers.result(results[0]), args, kwargs)
            if numbers.made:
                results[0] = with_real_numbers(results[0])
        finally:
            given[0].clear()
            given[1].clear()
            numbers.withdraw()
        self._streak = self._denied = 0
        if not rehearsed:
            self._budget.spend()  # a capture that raises is not counted
        return results[0]

    def _keep(self, capture: Capture, result: Any, args: Any, kwargs: Any) -> None:
        """Make a replay of a finished capture, if it is sound."""
        guards, watcher, numbers = capture.guards, capture.watcher, capture.numbers
        self._floats.learn(capture)
        if numbers.needed and (numbers.were_looked_at or watcher.asks_types):
            if numbers.places:
                self._floats.pin(numbers.were_looked_at & numbers.places or numbers.places)
                self._warming_up = "looks at a float that changes"
                if watcher.refusal is None:
                    return
            numbers.on_look()
        is_rehearsal = numbers.needed and not numbers.are_live
        self._warming_up = watcher.warming_up

        guard = None if watcher.refusal else guards.broken(args, kwargs, only_lasting=True)
        if guard is not None:
            if guard.subject == "training" and not self._fullgraph:  # as `model.eval()` does once
                watcher.warming_up = self._warming_up = "switches a module's mode"
            else:
                watcher.refuse(f"changes {guard.subject}, which a replay would not", guard.line)
        if not all(schedule.still_as_recorded() for schedule in capture.schedules):
            watcher.refuse("changes an optimizer's options")
        if capture.externals.arguments_changed():
            watcher.refuse("replaces an argument's items or `data`; return the new values")
        capture.check_borrowed()
        replay = None
        if watcher.refusal is None and is_rehearsal:
            if not (watcher.asks_types or guard):
                self._rehearsals = [guards, *self._rehearsals[: _MOST_REPLAYS - 1]]
        elif watcher.refusal is None and (self._fullgraph or not watcher.warming_up):
            replay = Replay(capture, self._function, result)
        if watcher.refusal is not None:
            self._give_up(watcher.refusal)
        # One that runs eagerly is kept as well, as its guards spare further captures.
        if replay and not watcher.warming_up and (replay.runs_eagerly or not watcher.refusal):
            self._replays = [replay, *self._replays[: _MOST_REPLAYS - 1]]

    def _give_up(self, reason: str) -> None:
        """Run eagerly for a while, which grows with each failure."""
        self._wait, self._next_wait = self._next_wait, min(4 * self._next_wait, _LONGEST_WAIT)
        self._warn(reason)

    def _warn(self, reason: str) -> None:
        if not self._warned:
            self._warned = True
            frames = traceback.walk_stack(sys._getframe())
            ours = [*itertools.takewhile(lambda pair: origin(pair[0].f_globals), frames)]
            message = f"compile: {self._name()} runs eagerly, because {reason}"
            warnings.warn(message, stacklevel=len(ours) + 1)

    def _name(self) -> str:
        return getattr(self, "__name__", type(self._function).__name__)
