"""Watching which lines of Python a call runs, to learn what it depends on besides its tensors."""

from __future__ import annotations

import contextlib
import gc
import linecache
import logging
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.compiler.guards import Guards
from tinygrad_lite.compiler.purity import PACKAGE, REFLECTIVE
from tinygrad_lite.compiler.reach import Reach
from tinygrad_lite.compiler.reads import Read, reads_by_line
from tinygrad_lite.compiler.sources import Sources
from tinygrad_lite.core.dtypes import set_default_dtype
from tinygrad_lite.kernels.settings import set_num_threads
from tinygrad_lite.ops.generator import Generator
from tinygrad_lite.optim.optimizer import Optimizer
from tinygrad_lite.optim.pointwise import PointwiseOptimizer


def _by_code(functions: Any, reason: str) -> dict[Any, str]:
    return {function.__code__: reason for function in functions}


_REFUSED_CALLS = (
    _by_code(
        [Tensor.item, Tensor.tolist, Tensor.numpy, Tensor.__repr__, Tensor.data_ptr],
        "reads a tensor's values into Python",
    )
    | _by_code([Tensor.__bool__], "branches on a tensor's values")
    | _by_code(
        [Generator.manual_seed, Generator.get_state, Generator.set_state],
        "seeds a generator, or handles its state",
    )
    | _by_code([set_default_dtype, set_num_threads], "changes a setting")
)
_OPTIMIZER_CALLS = (Optimizer.zero_grad.__code__, PointwiseOptimizer.step.__code__)


def _parts(*names: str) -> tuple[str, ...]:
    return tuple(f"{PACKAGE}.{name}" for name in names)


# The library's other parts read nothing but their arguments, and the settings.
_WATCHED_PARTS = _parts(
    "nn.modules", "nn.utils", "distributions", "optim.lr_scheduler", "compiler.module"
)
_REFUSED_PARTS = _parts(
    "autograd.anomaly_mode", "autograd.checks", "distributed", "explain", "nn.parallel",
    "optim.lbfgs", "serialization", "testing", "utils", "vision",
)  # fmt: skip
_REGISTRY = f"{PACKAGE}.nn.modules.registry"
_NUMERICAL = ("numpy", "scipy", "llvmlite")


class NotReplayableError(RuntimeError):
    """A function that was compiled with `fullgraph=True` did what cannot be replayed."""


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", ""))


def _is_users(frame: FrameType) -> bool:
    package = _module_of(frame).partition(".")[0]
    standard = package in sys.stdlib_module_names or package.startswith("namedtuple_")
    return not (standard or package == PACKAGE or package in _NUMERICAL)


def users_line(frame: FrameType | None) -> str:
    """Describe the innermost line that is neither the library's nor Python's own."""
    while frame is not None and not _is_users(frame):
        frame = frame.f_back
    if frame is None:
        return "an unknown line"
    path, number = frame.f_code.co_filename, frame.f_lineno
    return f'File "{path}", line {number}\n    {linecache.getline(path, number).strip()}'.strip()


class Watcher:
    """A trace function. The first thing that cannot be replayed becomes the `refusal`."""

    def __init__(self, guards: Guards, sources: Sources, strict: bool) -> None:
        self._guards, self._sources, self._strict = guards, sources, strict
        self.reach = Reach(guards, sources, self.refuse)
        self.refusal: str | None = None
        self.settled = True  # false if the call did something that only a first call does
        self._importing: FrameType | None = None
        self._watched: set[FrameType] = set()  # the user's frames, and those that they call

    def refuse(self, reason: str, line: str | None = None) -> None:
        """Note that the call `reason`, or raise if it must not."""
        if self.refusal is None:
            self.refusal = f"it {reason}, at\n  {line or users_line(sys._getframe())}"
            if self._strict:
                raise NotReplayableError(f"this function cannot be compiled: {self.refusal}")

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Watch this thread."""
        # The collector would run other people's finalisers in the middle of the call.
        outer, collecting = sys.gettrace(), gc.isenabled()
        gc.disable()
        sys.settrace(self._on_call)
        try:
            yield
        finally:
            sys.settrace(outer)
            self._watched.clear()
            if collecting:
                gc.enable()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Look away."""
        tracer = sys.gettrace()
        sys.settrace(None)
        try:
            yield
        finally:
            sys.settrace(tracer)

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        code, module = frame.f_code, _module_of(frame)
        if self.refusal is not None or self._importing is not None:
            return None
        if code.co_name == "_find_and_load":
            self._importing, self.settled = frame, False
            return self._on_import
        if module.partition(".")[0] == PACKAGE:
            return self._on_library_call(frame, module)
        if code is logging.Logger.isEnabledFor.__code__:  # only its answer matters, not its cache
            logger, level = frame.f_locals["self"], frame.f_locals["level"]
            asked = f"{self._guards.name(logger)}.isEnabledFor({self._guards.name(level)})"
            self._guards.pin(asked, logger.isEnabledFor(level), "a logger's level")
            return None
        if _is_users(frame) or (
            frame.f_back in self._watched and not module.startswith(_NUMERICAL)
        ):
            self._watched.add(frame)
            self.reach.called(code)
            return self._on_line
        return None

    def _on_import(self, frame: FrameType, event: str, argument: Any) -> Any:
        if event == "return":
            self._importing = None
        return self._on_import

    def _on_library_call(self, frame: FrameType, module: str) -> Any:
        code = frame.f_code
        if code in _REFUSED_CALLS:
            self.refuse(_REFUSED_CALLS[code])
        elif module.startswith(_REFUSED_PARTS):
            self.refuse(f"uses {module}")
        elif code in _OPTIMIZER_CALLS:
            if id(optimizer := frame.f_locals["self"]) not in self.reach.old:
                self.refuse("makes its own optimizer")
            for param in self._sources.optimizer(optimizer):
                self.reach.visit(param, "a parameter")
        elif module == _REGISTRY:
            for table in ("_parameters", "_buffers", "_modules"):
                self.reach.name(table)
        elif module.startswith(_WATCHED_PARTS):
            return self._on_line
        return None

    def _on_line(self, frame: FrameType, event: str, argument: Any) -> Any:
        if event == "return":
            self._watched.discard(frame)
        elif event == "line" and self.refusal is None:
            code, variables = frame.f_code, frame.f_locals
            self._guards.line = users_line(frame)
            for read in reads_by_line(code, code.co_filename).get(frame.f_lineno, ()):
                self._follow(frame, variables, read)
        return self._on_line

    def _follow(self, frame: FrameType, variables: Any, read: Read) -> None:
        reach, (scope, name, links) = self.reach, read
        if scope == "attribute":
            reach.name(name)
        elif scope == "module":
            for bound in (name, name.partition(".")[0]):
                reach.visit(sys.modules.get(bound), name)
        elif scope == "global" and frame not in self._watched:  # the library's are constants
            for value in list(variables.values()) if name in REFLECTIVE else ():
                reach.every_attribute(value)
        elif scope == "global":
            self._guards.entry(frame.f_globals, name, name)
            table = frame.f_globals if name in frame.f_globals else frame.f_builtins
            reach.follow(table.get(name), links, name, old=True)
        else:
            values = reach.cell(name) if scope == "cell" else ()
            value = variables.get(name)
            reach.follow(value, links, name, old=any(value is each for each in values))
