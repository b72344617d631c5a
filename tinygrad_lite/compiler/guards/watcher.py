"""Watching which lines of Python a call runs, to learn what it depends on besides its tensors.

A recording is kept only if all was understood. Each frame is either watched line by line, or is
listed here or in `purity` as depending on its arguments alone.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import logging
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite._tensor.subclasses import DisableTorchFunctionSubclass
from tinygrad_lite.amp.autocast_mode import (
    set_autocast_cache_enabled,
    set_autocast_dtype,
    set_autocast_enabled,
)
from tinygrad_lite.compiler.guards.conditions import Guards
from tinygrad_lite.compiler.guards.externals import Externals
from tinygrad_lite.compiler.guards.purity import (
    OPAQUE,
    PACKAGE,
    REFLECTIVE,
    only_computes,
    origin,
    words,
)
from tinygrad_lite.compiler.guards.reach import Reach, UnguardableError
from tinygrad_lite.compiler.guards.reads import TESTED_PYTHONS, Read, can_catch, reads_by_line
from tinygrad_lite.compiler.trace.numbers import Numbers
from tinygrad_lite.core.anomaly import users_line
from tinygrad_lite.core.devices import set_default_device
from tinygrad_lite.core.dtypes import set_default_dtype
from tinygrad_lite.core.meta import MetaArray
from tinygrad_lite.core.observers import observed_by
from tinygrad_lite.kernels.runtime.settings import set_num_threads
from tinygrad_lite.nn.utils.parametrize import ParametrizationList
from tinygrad_lite.ops.generator import Generator
from tinygrad_lite.ops.storage import UntypedStorage
from tinygrad_lite.optim.optimizer import Optimizer
from tinygrad_lite.optim.pointwise import PointwiseOptimizer


def _by_code(functions: Any, reason: str) -> dict[Any, str]:
    return {function.__code__: reason for function in functions}


_READS_VALUES = "reads a tensor's values into Python"
_REFUSED_CALLS = (
    _by_code(
        [Tensor.tolist, Tensor.numpy, Tensor.__repr__, Tensor.data_ptr],
        _READS_VALUES,
    )
    | _by_code([Tensor.__bool__], "branches on a tensor's values")
    | _by_code(
        [Generator.manual_seed, Generator.get_state, Generator.set_state],
        "seeds a generator, or handles its state",
    )
    | _by_code([set_default_dtype, set_default_device, set_num_threads], "changes a setting")
    | _by_code([ParametrizationList._cached], "reads a cached parametrization")
    | _by_code([UntypedStorage.__init__, Tensor.set_], "reaches into a tensor's storage")
    | _by_code([MetaArray.__init__], "uses the meta device")
    | _by_code(
        [Tensor.as_subclass, DisableTorchFunctionSubclass.__enter__], "uses a Tensor subclass"
    )
    | _by_code(
        [set_autocast_enabled, set_autocast_dtype, set_autocast_cache_enabled], "changes a setting"
    )
)
# Their `__call__` only passes its arguments on.
_FORWARDERS = (f"{PACKAGE}.nn.modules.module", f"{PACKAGE}.compiler.compiled")
_OPTIMIZER_CALLS = (Optimizer.zero_grad.__code__, PointwiseOptimizer.step.__code__)


# Parts of the library, of which the longest name counts. Any other part is refused.
_PARTS = (
    dict.fromkeys(
        words("""nn.modules nn.utils distributions optim compiler.module compat random"""),
        "watched",
    )
    | dict.fromkeys(  # they read nothing but their arguments, and the settings
        words("""amp.autocast_mode compat.device_amp
            core ops kernels _tensor _typed_tensors nn.functional nn.init
            nn.parameter autograd linalg special fft compiler compat.variable
            compat.out_arguments compat.not_planned compat.aliases compat.stand_ins
            profiler.recorder"""),
        "pure",
    )
    | dict.fromkeys(
        words("_batching func autograd.anomaly_mode autograd.checks optim.lbfgs"), "refused"
    )
    # A custom Function asks these whether it is batched. Batching itself starts elsewhere.
    | dict.fromkeys(words("_batching.levels _batching.redirect"), "pure")
    | {"nn.modules.registry": "registry", "nn.modules.global_hooks": "refused"}
)
# Given a tensor, only these may answer with Python's values, as do the predicates named `is_...`.
_METADATA = words("""shape size dim ndim ndimension numel nelement stride element_size itemsize
    nbytes requires_grad retains_grad type get_device dim_order __len__ __hash__""")
_VALUES = (int, float, complex, str, bytes, memoryview, np.ndarray, np.generic)


@functools.cache
def _treatment(module: str) -> str:
    parts = module.split(".")[1:]
    names = (".".join(parts[:count]) for count in range(len(parts), 0, -1))
    return next((_PARTS[name] for name in names if name in _PARTS), "refused") if parts else "pure"


class NotReplayableError(RuntimeError):
    """A function that was compiled with `fullgraph=True` did what cannot be replayed."""


class _Stop(BaseException):
    """Ends a call under `fullgraph`, without being taken for an error that the call handles."""


def _probe() -> None:
    """Run a line, which a live trace function hears of."""
    return


class Watcher:
    """A trace function. The first thing that cannot be replayed becomes the `refusal`."""

    def __init__(
        self, guards: Guards, externals: Externals, numbers: Numbers, strict: bool
    ) -> None:
        self._guards, self._externals, self._strict = guards, externals, strict
        self._numbers = numbers
        numbers.on_look = functools.partial(self.refuse, _READS_VALUES)
        self.asks_types = False  # `type` would tell a number from its stand-in
        self.reach = Reach(guards, externals)
        self.refusal: str | None = None
        self.warming_up: str | None = None  # what this call did that the next may well not
        self.can_catch = False  # whether the call might handle an operation's error
        self._running = self._live = False
        self._importing: FrameType | None = None
        self._watched: set[FrameType] = set()  # the user's frames, and those that they call

    def refuse(self, reason: str, line: str | None = None) -> None:
        """Note that the call `reason`, or raise if it must not."""
        if self.refusal is None:
            self.refusal = f"it {reason}, at\n  {line or users_line(is_library=origin)}"
            if self._strict and self._running:
                raise _Stop
            self._raise_if_strict()

    def _raise_if_strict(self) -> None:
        if self._strict and self.refusal is not None:
            raise NotReplayableError(f"this function cannot be compiled: {self.refusal}") from None

    @contextlib.contextmanager
    def guarding(self) -> Iterator[None]:
        """Refuse if guards cannot be made. The call must not get an error that is not its own."""
        try:
            yield
        except UnguardableError as error:
            self.refuse(str(error))
        except Exception as error:
            self.refuse(f"reads something that cannot be guarded ({error!r})")

    def run(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        """Make a call, and watch it."""
        if sys.implementation.name != "cpython" or sys.version_info[:2] not in TESTED_PYTHONS:
            self.refuse("runs on a version of Python whose bytecode has not been tested")
        # Coverage tools count calls and returns, so one frame has to swap their tracer out and in.
        outer, collecting, tracer = sys.gettrace(), gc.isenabled(), self._on_call
        gc.disable()  # or other people's finalisers would run in the middle of the call
        self._running = True
        sys.settrace(tracer)
        try:
            _probe()
            if not self._live:
                self.refuse("is called where Python does not trace, as at a debugger's prompt")
            result = function(*args, **kwargs)
            if sys.gettrace() is not tracer:
                self.refuse("stops Python from tracing it")
        except _Stop:
            result = None
        finally:
            sys.settrace(outer)
            self._running = False
            self._watched.clear()
            if collecting:
                gc.enable()
        self._raise_if_strict()
        return result

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Let an operation pass as a whole, neither watched nor observed."""
        tracer = sys.gettrace()
        sys.settrace(None)
        try:
            with observed_by():
                yield
        except Exception:  # other values might not have led to the handler
            self.warming_up = "catches an operation's error"
            raise
        finally:
            sys.settrace(tracer)

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        code, module = frame.f_code, origin(frame.f_globals)
        if module == Numbers.__module__ or self._is_bookkeeping(frame):
            return None
        tracer = self._choose_tracer(frame, module)
        # This comes last, since before Python 3.13 reading `f_locals` undoes a write to it.
        if self._numbers.made and (module or self._numbers.were_looked_at):
            forwards = module in _FORWARDERS and code.co_name == "__call__"
            if not forwards and code is not Tensor.item.__code__:
                self._numbers.hand_over(frame, is_library=bool(module))
        return tracer

    def _choose_tracer(self, frame: FrameType, module: str) -> Any:
        code = frame.f_code
        if self.refusal is not None or self._importing is not None:
            return None
        if code is _probe.__code__:
            return self._on_probe
        if code.co_name == "_find_and_load" and module:
            self._importing, self.warming_up = frame, "imports a module"
            return self._on_import
        if module.partition(".")[0] == PACKAGE:
            return self._on_library_call(frame, module)
        # What the library calls for its own purposes is part of it.
        is_reached = frame.f_back in self._watched or self.reach.knows(code)
        if (module and not is_reached) or only_computes(module):
            return None
        if code is logging.Logger.isEnabledFor.__code__:  # only its answer matters, not its cache
            logger, level = frame.f_locals["self"], frame.f_locals["level"]
            asked = f"{self._guards.name(logger)}.isEnabledFor({self._guards.name(level)})"
            self._guards.pin(asked, logger.isEnabledFor(level), "a logger's level")
            return None
        self._watched.add(frame)
        self.can_catch |= can_catch(code)
        with self.guarding():
            self.reach.called(code)
        return self._on_line

    def _is_bookkeeping(self, frame: FrameType | None) -> bool:
        """Tell whether a frame does the work of a stand-in for a number, and not the call's."""
        while self._numbers.made and frame is not None and frame not in self._watched:
            if frame.f_code is Watcher.run.__code__:
                break
            if frame.f_globals.get("__name__") == Numbers.__module__:
                return True
            frame = frame.f_back
        return False

    def _is_outermost(self, frame: FrameType) -> bool:
        return frame.f_back is not None and frame.f_back.f_code is Watcher.run.__code__

    def _on_probe(self, frame: FrameType, event: str, argument: Any) -> None:
        self._live |= event == "line"

    def _on_import(self, frame: FrameType, event: str, argument: Any) -> Any:
        if event == "return":
            self._importing = None
        return self._on_import

    def _on_library_call(self, frame: FrameType, module: str) -> Any:
        code, treatment = frame.f_code, _treatment(module)
        caller = frame.f_back
        if code is Tensor.item.__code__ and caller is not None:
            is_asked = caller in self._watched or caller.f_code is Tensor.__float__.__code__
            if not (is_asked and self._numbers.read(frame, self._is_outermost)):
                self.refuse(_READS_VALUES)
        elif code is Tensor.__float__.__code__:
            pass  # it calls `item`
        elif code in _REFUSED_CALLS:
            self.refuse(_REFUSED_CALLS[code])
        elif treatment == "refused":
            self.refuse(f"uses {module}")
        elif code in _OPTIMIZER_CALLS:
            if id(optimizer := frame.f_locals["self"]) not in self.reach.old:
                self.refuse("makes its own optimizer")
            if optimizer._global_pre_hooks or optimizer._global_post_hooks:
                self.refuse("uses an optimizer while global step hooks are registered")
            with self.guarding():
                for param in self._externals.optimizer(optimizer):
                    self.reach.visit(param, "a parameter")
        elif treatment == "registry":
            with self.guarding():
                for table in ("_parameters", "_buffers", "_modules"):
                    self.reach.name(table)
        elif treatment == "watched":
            return self._on_line
        elif frame.f_back in self._watched and code.co_name not in _METADATA:
            given = frame.f_locals.values()
            if not code.co_name.startswith("is_") and any(isinstance(x, Tensor) for x in given):
                return self._on_answer
        return None

    def _on_answer(self, frame: FrameType, event: str, value: Any) -> Any:
        if event == "return":
            while isinstance(value, list | tuple) and value:
                value = value[0]
            if isinstance(value, _VALUES):
                self.refuse(_READS_VALUES)
        return self._on_answer

    def _on_line(self, frame: FrameType, event: str, argument: Any) -> Any:
        if event == "return":
            self._watched.discard(frame)
        elif event == "line" and self.refusal is None and self._running:
            code, variables = frame.f_code, frame.f_locals
            self._guards.line = users_line(frame, origin)
            with self.guarding():
                for read in reads_by_line(code, code.co_filename).get(frame.f_lineno, ()):
                    self._follow(frame, variables, read)
        if self._numbers.were_looked_at and event == "line":
            self._numbers.hand_over(frame, is_library=False)
        return self._on_line

    def _follow(self, frame: FrameType, variables: Any, read: Read) -> None:
        reach, (scope, name, links) = self.reach, read
        is_library = frame not in self._watched
        attributes = [name] if scope == "attribute" else [x.key for x in links if x.is_attribute]
        if not is_library and (opaque := OPAQUE.intersection(attributes)):
            raise UnguardableError(f"uses {min(opaque)}, which leads outside the call")
        if scope != "accessor" and {name, *attributes} & {"locals", "vars"}:
            for free in frame.f_code.co_freevars:  # which these give without their being named
                for value in reach.cell(free):
                    reach.visit(value, free)
        self.asks_types |= not is_library and (scope, name) == ("global", "type")
        if scope == "unknown":
            raise UnguardableError(f"runs the instruction {name}, which is not understood")
        if scope == "attribute":
            reach.name(name)
        elif scope == "module":
            # A relative import may mean a module of this name in any package above the frame's.
            package = str(frame.f_globals.get("__package__") or "").split(".")
            relative = [".".join([*package[: at + 1], name]) for at in range(len(package))]
            for bound in (name, name.partition(".")[0], *relative):
                reach.visit(sys.modules.get(bound.rstrip(".")), name)
        elif scope in ("global", "accessor") and is_library:  # the library's are constants
            if scope == "global" and name in REFLECTIVE:
                for value in list(variables.values()):
                    reach.every_attribute(value)
        elif scope in ("global", "accessor"):
            self._guards.entry(frame.f_globals, name, name)
            table = frame.f_globals if name in frame.f_globals else frame.f_builtins
            if scope == "global" or table is frame.f_globals:
                reach.follow(table.get(name), links, name, old=True)
        else:
            values = reach.cell(name) if scope == "cell" else ()
            value = variables.get(name)
            reach.follow(value, links, name, old=any(value is each for each in values))
