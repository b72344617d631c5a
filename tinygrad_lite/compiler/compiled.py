"""A compiled function: its recent replays, and the choice of when to capture another."""

from __future__ import annotations

import functools
import types
import warnings
from collections.abc import Callable
from typing import Any

from tinygrad_lite.compiler.guards.purity import origin
from tinygrad_lite.compiler.guards.watcher import NotReplayableError
from tinygrad_lite.compiler.runtime.replay import MISS, Replay
from tinygrad_lite.compiler.trace.capture import Capture
from tinygrad_lite.core.anomaly import users_line
from tinygrad_lite.core.modes import mode
from tinygrad_lite.core.observers import observing
from tinygrad_lite.profiler.recorder import Recorder

_MOST_REPLAYS = 8
# A capture costs as much as many eager calls. Replays earn the right to make further ones.
_MOST_CAPTURES, _REPLAYS_PER_CAPTURE = 32, 16
_SHORTEST_WAIT, _LONGEST_WAIT = 8, 4096


class Compiled:
    """Calls `function`, or replays what it did in an earlier call whose guards still hold."""

    def __init__(self, function: Callable[..., Any], fullgraph: bool) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function, self._fullgraph = function, fullgraph
        self._replays: list[Replay] = []  # the latest first
        self._credit = float(_MOST_CAPTURES)
        self._wait, self._next_wait = 0, _SHORTEST_WAIT  # eager calls before the next capture
        self._warned = False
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
                self._credit += 1 / _REPLAYS_PER_CAPTURE
                if replay is not replays[0]:
                    self._replays = [replay, *(other for other in replays if other is not replay)]
                return result
        if self._wait > 0:
            self._wait -= 1
            return self._function(*args, **kwargs)
        if self._credit >= 1:
            result = self._capture(args, kwargs)  # one that raises is not counted
            self._credit = min(self._credit, _MOST_CAPTURES) - 1
            return result
        self._credit = 2  # enough to warm up, if things have stopped changing by then
        guard = replays[0].guards.broken(args, kwargs) if replays else None
        what = f"{guard.subject}, read at\n  {guard.line}" if guard else "an optimizer"
        reason = f"something keeps changing between calls: {what}\nA tensor's values may."
        if self._warming_up:
            reason = f"it {self._warming_up} in call after call"
        if self._fullgraph:
            raise NotReplayableError(f"this function cannot be compiled: {reason}")
        self._give_up(reason)
        return self._function(*args, **kwargs)

    def _capture(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        capture = Capture(self._fullgraph)
        guards, watcher = capture.guards, capture.watcher
        guards.line = users_line(is_library=origin)
        capture.externals.settings()
        with watcher.guarding():
            for value in (*capture.externals.arguments(args, kwargs), self._function):
                watcher.reach.visit(value, "an argument")
            for external in list(capture.externals.tensors.values()):
                watcher.reach.visit(external.tensor._leaf_hooks, "a tensor's hooks")
        with observing(capture):
            result = watcher.run(self._function, args, kwargs)
        self._warming_up = watcher.warming_up

        if watcher.refusal is None and (guard := guards.broken(args, kwargs, only_lasting=True)):
            watcher.refuse(f"changes {guard.subject}, which a replay would not", guard.line)
        if not all(schedule.still_as_recorded() for schedule in capture.schedules):
            watcher.refuse("changes an optimizer's options")
        if capture.externals.arguments_changed():
            watcher.refuse("replaces an argument's items or `data`; return the new values")
        capture.check_borrowed()
        replay = Replay(capture, self._function, result) if watcher.refusal is None else None
        if watcher.refusal is not None:
            self._give_up(watcher.refusal)
        # One that runs eagerly is kept as well, as its guards spare further captures.
        if replay and not watcher.warming_up and (replay.runs_eagerly or not watcher.refusal):
            self._replays = [replay, *self._replays[: _MOST_REPLAYS - 1]]
        return result

    def _give_up(self, reason: str) -> None:
        """Run eagerly for a while, which grows with each failure."""
        self._wait, self._next_wait = self._next_wait, min(4 * self._next_wait, _LONGEST_WAIT)
        if not self._warned:
            self._warned = True
            warnings.warn(f"compile: {self._name()} runs eagerly, because {reason}", stacklevel=3)

    def _name(self) -> str:
        return getattr(self, "__name__", type(self._function).__name__)
