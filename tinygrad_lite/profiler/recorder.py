"""The observer that times ops, modules and named blocks, as a tree of ranges."""

from __future__ import annotations

import bisect
import contextlib
import inspect
import threading
from collections.abc import Iterator, Sequence
from time import perf_counter_ns
from typing import Any, NamedTuple, Self

from numpy import ndarray

from tinygrad_lite.core.graph import Edge, Node, sequence_numbers
from tinygrad_lite.core.modes import mode
from tinygrad_lite.core.observers import CONSTANT, Observer, PullBack
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.state import TensorState
from tinygrad_lite.nn.modules import global_hooks
from tinygrad_lite.optim.pointwise import STEP
from tinygrad_lite.profiler.events import EventList, FunctionEvent
from tinygrad_lite.profiler.flops import flops_of


class Details(NamedTuple):
    """What to note besides times."""

    shapes: bool
    memory: bool
    stack: bool
    flops: bool
    modules: bool


class _Call(NamedTuple):
    """A module's forward call."""

    module: int  # its identity
    event: FunctionEvent


class Recorder(Observer):
    """Collects the `events` of one thread, between `attach` and `detach`."""

    def __init__(self, details: Details) -> None:
        self.events, self._details = EventList(), details
        self._thread = threading.get_native_id()
        self._open: list[FunctionEvent] = []  # the outermost first
        self._hooks = contextlib.ExitStack()
        self._attached = False
        self._paths: dict[int, str] = {}  # of the modules under the outermost one
        # From each node's sequence number on, these were the modules being called.
        self._numbers = [-1]
        self._calls: list[tuple[_Call, ...]] = [()]
        # The range of a call's backward pass, and the last node that it has taken in.
        self._backward: dict[FunctionEvent, tuple[FunctionEvent, int]] = {}

    def attach(self) -> None:
        """Listen from beneath all other observers, where the ops that really run arrive."""
        self._attached, mode.observers = True, (self, *mode.observers)
        if self._details.modules:
            self._hooks.enter_context(global_hooks.register_module_forward_pre_hook(self._enter))
            leaving = global_hooks.register_module_forward_hook(self._leave, always_call=True)
            self._hooks.enter_context(leaving)

    def detach(self) -> None:
        """Stop listening."""
        self._attached, mode.observers = False, tuple(x for x in mode.observers if x is not self)
        self._hooks.close()

    def finish(self) -> EventList:
        """End the ranges that are still open, and work out what each event had to itself."""
        if self._open:
            self.close(self._open[0])
        self.detach()
        for event in reversed(self.events):  # children before their parent
            event.self_cpu_time_total += event.cpu_time_total
            event.cpu_memory_usage += event.self_cpu_memory_usage
            if parent := event.cpu_parent:
                parent.self_cpu_time_total -= event.cpu_time_total
                parent.cpu_memory_usage += event.cpu_memory_usage
        return self.events

    def open(self, name: str, category: str, inputs: Sequence[Any] = ()) -> FunctionEvent:
        """Begin a range inside the innermost open one."""
        event = FunctionEvent(name, category, self._open[-1] if self._open else None)
        if event.cpu_parent:
            event.cpu_parent.cpu_children.append(event)
        if self._details.shapes:
            event.input_shapes = [list(x.shape) for x in _arrays(inputs)]
        if self._details.stack:
            event.stack = _users_stack()
        self.events.append(event)
        self._open.append(event)
        event.thread, event.start = self._thread, perf_counter_ns() / 1000
        return event

    def close(self, event: FunctionEvent) -> None:
        """End a range, and any inside it, so that ranges always nest."""
        now = perf_counter_ns() / 1000
        while event in self._open:
            inner = self._open.pop()
            inner.cpu_time_total = now - inner.start

    @contextlib.contextmanager
    def as_a_whole(self, name: str) -> Iterator[None]:
        """Time a block that runs just as it would with no profiler."""
        was_attached = self._attached
        self.detach()
        event = self.open(name, "cpu_op") if was_attached else None
        try:
            yield
        finally:
            if event in self._open:  # or else the profile ended in the block
                self.close(event)
                self.attach()

    def apply(self, op: Op, arguments: tuple[Any, ...]) -> Any:
        """Time an op."""
        if op is CONSTANT or not self._attached:
            return apply(op, *arguments)
        name = f"Optimizer.step#{type(arguments[0]).__name__}.step" if op is STEP else op.name
        event = self.open(name, "cpu_op", arguments)
        try:
            result: Any = apply(op, *arguments)
        finally:
            self.close(event)
        if self._details.flops:
            event.flops = flops_of(op, arguments, result)
        if self._details.memory and not op.writes:
            outputs = result if type(result) is tuple else [result]
            new = [x for x in outputs if x is not None and x._view is None]
            event.self_cpu_memory_usage = sum(x._array.nbytes for x in new)
        return result

    def pull_back(
        self, proceed: PullBack, node: Node, grad: Any, edges: Sequence[Edge], on_tensors: bool
    ) -> Sequence[Any]:
        """Time a node, inside a range for each module whose call made it."""
        if not self._attached:
            return proceed(node, grad, edges, on_tensors)
        calls = self._calls[bisect.bisect(self._numbers, node.sequence) - 1]
        ranges = [self._open_backward(call.event, node.sequence) for call in calls]
        ranges.append(self.open(node.name(), "cpu_op", grad if type(grad) is list else [grad]))
        try:
            return proceed(node, grad, edges, on_tensors)
        finally:
            self.close(ranges[0])

    def _open_backward(self, forward: FunctionEvent, number: int) -> FunctionEvent:
        """Nodes run from the newest to the oldest, so those of one call can share a range."""
        event, latest = self._backward.get(forward, (forward, -1))
        if number < latest and event.cpu_parent is (self._open[-1] if self._open else None):
            last: FunctionEvent | None = self.events[-1]
            while last and last is not event:
                last = last.cpu_parent
            if last:  # nothing has come between
                self._open.append(event)
        if event is forward or event not in self._open:
            event = self.open(f"{forward.name} backward", "python_function")
        self._backward[forward] = event, number
        return event

    def _enter(self, module: Any, args: tuple[Any, ...]) -> None:
        if self in mode.observers:  # other threads run the hooks too
            calls, name = self._calls[-1], type(module).__name__
            if not calls:
                self._paths = {id(each): path for path, each in module.named_modules()}
            if path := self._paths.get(id(module)):
                name = f"{path} ({name})"
            event = self.open(f"nn.Module: {name}", "python_function", args)
            self._mark((*calls, _Call(id(module), event)))

    def _leave(self, module: Any, args: Any, output: Any) -> None:
        calls = self._calls[-1]
        if self in mode.observers and calls and calls[-1].module == id(module):
            self.close(calls[-1].event)
            self._mark(calls[:-1])

    def _mark(self, calls: tuple[_Call, ...]) -> None:
        self._numbers.append(next(sequence_numbers))
        self._calls.append(calls)


def _arrays(values: Sequence[Any]) -> list[Any]:
    return [
        x._array if isinstance(x, TensorState) else x
        for x in values
        if isinstance(x, TensorState | ndarray)
    ]


def _users_stack() -> list[str]:
    frame, lines = inspect.currentframe(), []
    while frame := frame and frame.f_back:
        if frame.f_globals.get("__name__", "").partition(".")[0] != "tinygrad_lite":
            lines.append(f"{frame.f_code.co_filename}({frame.f_lineno}): {frame.f_code.co_name}")
    return lines


def current() -> Recorder | None:
    """Return the recorder that is listening to this thread."""
    return next((x for x in mode.observers if type(x) is Recorder and x._attached), None)


class record_function(contextlib.ContextDecorator):
    """Give a block or a function a row of its own in a profile. With none running, do nothing."""

    _range: tuple[Recorder, FunctionEvent] | None = None

    def __init__(self, name: str, args: str | None = None) -> None:
        if not isinstance(name, str):
            raise TypeError(f"record_function expects a name, got {type(name).__name__}")
        self.name, self.args = name, args

    def _recreate_cm(self) -> Self:
        return type(self)(self.name, self.args)  # a decorated function may call itself

    def __enter__(self) -> Self:
        if mode.observers and (recorder := current()):
            self._range = recorder, recorder.open(self.name, "user_annotation")
            self._range[1].note = "" if self.args is None else str(self.args)
        return self

    def __exit__(self, *exception: object) -> None:
        if self._range:
            (recorder, event), self._range = self._range, None
            recorder.close(event)
