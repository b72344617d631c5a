"""Run a PyTorch program on tinygrad_lite, with no edit.

usage: python -m tinygrad_lite script.py [ARGS...]
       python -m tinygrad_lite -m module [ARGS...]
"""

from __future__ import annotations

import builtins
import importlib.util
import os
import runpy
import sys
from pathlib import Path
from types import ModuleType, TracebackType
from typing import NoReturn

import tinygrad_lite
from tinygrad_lite.compat import aliases, children, not_planned, stand_ins

_HIDDEN_FRAMES = (globals(), *map(vars, (runpy, tinygrad_lite, aliases, not_planned, stand_ins)))


def _refuse(message: str, status: int = 2) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(status)


def _run_script(name: str) -> None:
    path = Path(name).absolute()
    try:
        source = path.read_bytes()
    except OSError as error:
        _refuse(f"tinygrad_lite: can't open file {name!r}: {error.strerror}")
    if not sys.flags.safe_path:
        sys.path[0] = os.path.dirname(path.resolve())
    # Not runpy.run_path, which leaves `__file__` relative and drops the module before exit.
    module = sys.modules["__main__"] = ModuleType("__main__")
    vars(module).update(__file__=str(path), __builtins__=builtins)
    exec(compile(source, path, "exec", dont_inherit=True), vars(module))


def _run_module(name: str) -> None:
    if importlib.util.find_spec(name) is None:
        _refuse(f"tinygrad_lite: No module named {name}", status=1)
    runpy.run_module(name, run_name="__main__", alter_sys=True)


def _without_runner(trace: TracebackType | None) -> TracebackType | None:
    entries = []
    while trace is not None:
        entries.append(trace)
        trace = trace.tb_next
    for entry in reversed(entries):
        if not any(entry.tb_frame.f_globals is hidden for hidden in _HIDDEN_FRAMES):
            trace = TracebackType(trace, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return trace


def main() -> None:
    """Run what the command line names, as `python` itself would."""
    match sys.argv[1:]:
        case ["-h" | "--help", *_]:
            print(__doc__, end="")
            return
        case ["-m", name, *arguments]:
            run = _run_module
        case [name, *arguments] if not name.startswith("-"):
            run = _run_script
        case _:
            _refuse(str(__doc__).rstrip())
    sys.argv[:] = [name, *arguments]
    children.install()
    try:
        run(name)
    except SystemExit:
        raise
    except BaseException as error:
        aliases.explain_if_missing(error)
        error.__traceback__ = _without_runner(error.__traceback__)
        sys.excepthook(type(error), error, error.__traceback__)
        # Python chooses the exit status, which for Ctrl-C is a signal, but need not print again.
        sys.excepthook = lambda *_: None
        raise


if __name__ == "__main__":
    main()
