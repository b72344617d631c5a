"""Starting and stopping a profile, by hand or on a schedule of steps."""

from __future__ import annotations

import enum
import os
import time
import warnings
from collections.abc import Callable, Iterable
from typing import Self

from tinygrad_lite.profiler.events import EventList
from tinygrad_lite.profiler.recorder import Details, Recorder, current


class ProfilerActivity(enum.Enum):
    """A kind of device. Only the CPU has anything to record."""

    CPU, XPU, MTIA, CUDA = range(4)


class ProfilerAction(enum.Enum):
    """What a schedule says to do in a step."""

    NONE, WARMUP, RECORD, RECORD_AND_SAVE = range(4)


def supported_activities() -> set[ProfilerActivity]:
    """Return the devices that can be profiled."""
    return {ProfilerActivity.CPU}


def kineto_available() -> bool:
    """Tell libraries that `profile` takes a schedule, which is what they ask this for."""
    return True


def schedule(
    *,
    wait: int,
    warmup: int,
    active: int,
    repeat: int = 0,
    skip_first: int = 0,
    skip_first_wait: int = 0,
) -> Callable[[int], ProfilerAction]:
    """After `skip_first` steps, cycle through the three phases `repeat` times, or for ever if 0."""
    if min(wait, warmup, active - 1, repeat, skip_first) < 0:
        given = f"{wait=}, {warmup=}, {active=}, {repeat=}, {skip_first=}"
        raise ValueError(f"active must be at least 1 and the others at least 0, got {given}")
    length = wait + warmup + active

    def action(step: int) -> ProfilerAction:
        cycle, at = divmod(step - skip_first + (wait if skip_first_wait else 0), length)
        if step < skip_first or 0 < repeat <= cycle or at < wait:
            return ProfilerAction.NONE
        if at < wait + warmup:
            return ProfilerAction.WARMUP
        return ProfilerAction.RECORD if at < length - 1 else ProfilerAction.RECORD_AND_SAVE

    return action


def tensorboard_trace_handler(
    dir_name: str | os.PathLike[str], worker_name: str | None = None, use_gzip: bool = False
) -> Callable[[profile], None]:
    """Return an `on_trace_ready` that writes each trace into a folder, under TensorBoard's name."""

    def write(profiler: profile) -> None:
        import socket

        worker = worker_name or f"{socket.gethostname()}_{os.getpid()}"
        name = f"{worker}.{time.time_ns()}.pt.trace.json{'.gz' * use_gzip}"
        os.makedirs(dir_name, exist_ok=True)
        profiler.export_chrome_trace(os.path.join(dir_name, name))

    return write


class profile:
    """Time this thread's ops and modules, in a `with` block or from `start` to `stop`.

    With a `schedule`, call `step` after each step. `on_trace_ready(profiler)` is called at the end
    of each recording, whose events replace the earlier ones unless `acc_events`.
    """

    def __init__(
        self,
        *,
        activities: Iterable[ProfilerActivity] | None = None,
        schedule: Callable[[int], ProfilerAction] | None = None,
        on_trace_ready: Callable[[profile], object] | None = None,
        record_shapes: bool = False,
        profile_memory: bool = False,
        with_stack: bool = False,
        with_flops: bool = False,
        with_modules: bool = True,
        acc_events: bool = False,
    ) -> None:
        wanted = supported_activities() if activities is None else set(activities)
        if ProfilerActivity.CPU not in wanted or not wanted <= set(ProfilerActivity):
            raise ValueError(f"activities must include ProfilerActivity.CPU, got {wanted}")
        if len(wanted) > 1:
            warnings.warn("there is no device but the CPU, so only that is profiled", stacklevel=2)
        self.schedule, self.on_trace_ready, self.acc_events = schedule, on_trace_ready, acc_events
        self.step_num, self.current_action = 0, ProfilerAction.NONE
        self._details = Details(record_shapes, profile_memory, with_stack, with_flops, with_modules)
        self._running = False
        self._recorder: Recorder | None = None
        self._events = EventList()

    def start(self) -> None:
        """Begin, as entering the block does."""
        if self._running:
            raise RuntimeError("this profiler has already been started")
        self._begin_step()
        self._running = True

    def step(self) -> None:
        """Move on to the next step of the schedule."""
        self.step_num += 1
        if self._running and self.schedule:
            if self._recorder:
                self._recorder.close(self._step)
            if self.current_action is ProfilerAction.RECORD_AND_SAVE:
                self._save()
            self._begin_step()

    def stop(self) -> None:
        """End, as leaving the block does."""
        self._running = False
        self._save()

    def _begin_step(self) -> None:
        action = self.schedule(self.step_num) if self.schedule else ProfilerAction.RECORD
        self.current_action = action
        if action not in (ProfilerAction.RECORD, ProfilerAction.RECORD_AND_SAVE):
            self._save()
            return
        if self._recorder is None:
            if current():
                raise RuntimeError("another profiler is already recording this thread")
            self._recorder = Recorder(self._details)
            self._recorder.attach()
        if self.schedule:
            self._step = self._recorder.open("ProfilerStep*", "user_annotation")

    def _save(self) -> None:
        if self._recorder:
            events, self._recorder = self._recorder.finish(), None
            self._events = EventList(self._events + events) if self.acc_events else events
            if self.on_trace_ready:
                self.on_trace_ready(self)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def events(self) -> EventList:
        """Return each event of the latest recording."""
        if self._recorder and not self._events:
            raise RuntimeError("the profiler is still recording; leave its block or call stop()")
        return self._events

    def key_averages(
        self, group_by_input_shape: bool = False, group_by_stack_n: int = 0
    ) -> EventList:
        """Add up the events of each name, and if asked of each shape or calling stack."""
        return self.events().key_averages(group_by_input_shape, group_by_stack_n)

    def export_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """Write JSON for Perfetto or chrome://tracing. A name that ends in .gz is compressed."""
        self.events().export_chrome_trace(path)
