"""A compiled function: its recent replays, and the choice of when to capture another."""

from __future__ import annotations

import functools
import types
import warnings
from collections.abc import Callable
from typing import Any

from tinygrad_lite.compiler.guards.conditions import Guards
from tinygrad_lite.compiler.guards.purity import origin
from tinygrad_lite.compiler.guards.watcher import NotReplayableError
from tinygrad_lite.compiler.runtime.replay import MISS, Replay
from tinygrad_lite.compiler.trace.capture import Capture
from tinygrad_lite.compiler.trace.numbers import with_real_numbers
from tinygrad_lite.core.anomaly import users_line
from tinygrad_lite.core.modes import mode
from tinygrad_lite.core.observers import observing
from tinygrad_lite.profiler.recorder import Recorder

_MOST_REPLAYS = 8
# A capture costs as much as many eager calls. Replays earn the right to make further ones.
_MOST_CAPTURES, _REPLAYS_PER_CAPTURE = 12, 256
_UNDER_FULLGRAPH = 32, 16  # where the alternative is an error
_CAPTURES_TO_WARM_UP = 3
_SHORTEST_WAIT, _WAIT_FOR_CALM, _LONGEST_WAIT = 8, 4096, 65536
_MISSES_PER_DROP = 8
_VALUES_OF_A_CHANGING_FLOAT = 3


class Compiled:
    """Calls `function`, or replays what it did in an earlier call whose guards still hold."""

    def __init__(self, function: Callable[..., Any], fullgraph: bool) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function, self._fullgraph = function, fullgraph
        self._replays: list[Replay] = []  # the latest first
        most, price = _UNDER_FULLGRAPH if fullgraph else (_MOST_CAPTURES, _REPLAYS_PER_CAPTURE)
        self._credit = self._most_credit = float(most)
        self._reward = 1 / price
        self._credit_at_check: float | None = None  # while it waits for things to stop changing
        self._wait, self._next_wait = 0, _SHORTEST_WAIT  # eager calls before the next capture
        self._warned = False
        self._floats: dict[Any, set[float]] = {}  # the first few values of each float argument
        self._frees_floats = True
        self._rehearsal: Guards | None = None  # under which the call has no side effects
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
        replays = self._replays
        for replay in replays:
            result = replay(args, kwargs)
            if result is not MISS:
                self._credit += self._reward
                if replay is not replays[0]:
                    self._replays = [replay, *(other for other in replays if other is not replay)]
                return result
        if self._wait > 0:
            self._wait -= 1
            if replays and self._credit_at_check is not None and not self._wait % _MISSES_PER_DROP:
                if self._credit == self._credit_at_check:  # none was used, yet guards take time
                    self._replays = replays[:-1]
                self._credit_at_check = self._credit
            return self._function(*args, **kwargs)
        self._credit_at_check = None
        if self._credit >= 1:
            result = self._capture(args, kwargs)  # one that raises is not counted
            self._credit = min(self._credit, self._most_credit) - 1
            return result
        self._credit = _CAPTURES_TO_WARM_UP  # in case things have stopped changing by then
        guard = replays[0].guards.broken(args, kwargs) if replays else None
        what = f"{guard.subject}, read at\n  {guard.line}" if guard else "an optimizer"
        reason = f"something keeps changing between calls: {what}\nA tensor's values may."
        if self._warming_up:
            reason = f"it {self._warming_up} in call after call"
        if self._fullgraph:
            raise NotReplayableError(f"this function cannot be compiled: {reason}")
        self._credit_at_check = self._credit
        self._next_wait = max(self._next_wait, _WAIT_FOR_CALM)
        self._give_up(reason)
        return self._function(*args, **kwargs)

    def _capture(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        floats = {at: x for at, x in (*enumerate(args), *kwargs.items()) if type(x) is float}
        rehearsed = self._rehearsal is not None and not self._rehearsal.broken(args, kwargs, True)
        capture = Capture(self._fullgraph, rehearsed or self._fullgraph)
        numbers, changing, given = capture.numbers, self._changing(floats), (list(args), {**kwargs})
        guards, watcher = capture.guards, capture.watcher
        guards.line = users_line(is_library=origin)
        capture.externals.settings()
        for at in changing:
            name, holder = ("kwargs", given[1]) if isinstance(at, str) else ("args", given[0])
            capture.externals.changing.add(expression := f"{name}[{guards.name(at)}]")
            holder[at] = numbers.argument(floats[at], expression)
        capture.externals.inputs |= numbers.inputs
        with watcher.guarding():
            for value in (*capture.externals.arguments(args, kwargs), self._function):
                watcher.reach.visit(value, "an argument")
            for external in list(capture.externals.tensors.values()):
                watcher.reach.visit(external.tensor._leaf_hooks, "a tensor's hooks")
        try:
            with observing(capture):
                results = [watcher.run(self._function, *given)]
            self._keep(capture, numbers.result(results[0]), args, kwargs)
            if numbers.made:
                results[0] = with_real_numbers(results[0])
        finally:
            given[0].clear()
            given[1].clear()
            numbers.withdraw()
        return results[0]

    def _changing(self, floats: dict[Any, float]) -> list[Any]:
        """Return the positions and names of the float arguments that keep having new values."""
        for at, value in floats.items():
            if len(seen := self._floats.setdefault(at, set())) < _VALUES_OF_A_CHANGING_FLOAT:
                seen.add(value)
        changing = [at for at in floats if len(self._floats[at]) == _VALUES_OF_A_CHANGING_FLOAT]
        return changing if self._frees_floats else []

    def _keep(self, capture: Capture, result: Any, args: Any, kwargs: Any) -> None:
        """Make a replay of a finished capture, if it is sound."""
        guards, watcher, numbers = capture.guards, capture.watcher, capture.numbers
        if numbers.needed and (numbers.were_looked_at or watcher.asks_types):
            if capture.externals.changing:
                self._frees_floats, watcher.warming_up = False, "looks at a float that changes"
            else:
                numbers.on_look()
        is_rehearsal = numbers.needed and not numbers.are_live
        self._warming_up, self._rehearsal = watcher.warming_up, None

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
            self._rehearsal = None if watcher.asks_types or guard else guards
        elif watcher.refusal is None:
            replay = Replay(capture, self._function, result)
        if watcher.refusal is not None:
            self._give_up(watcher.refusal)
        # One that runs eagerly is kept as well, as its guards spare further captures.
        if replay and not watcher.warming_up and (replay.runs_eagerly or not watcher.refusal):
            self._replays = [replay, *self._replays[: _MOST_REPLAYS - 1]]

    def _give_up(self, reason: str) -> None:
        """Run eagerly for a while, which grows with each failure."""
        self._wait, self._next_wait = self._next_wait, min(4 * self._next_wait, _LONGEST_WAIT)
        if not self._warned:
            self._warned = True
            warnings.warn(f"compile: {self._name()} runs eagerly, because {reason}", stacklevel=3)

    def _name(self) -> str:
        return getattr(self, "__name__", type(self._function).__name__)
