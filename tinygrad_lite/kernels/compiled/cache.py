"""Compiling an entry point once, and keeping the machine code on disk."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from types import FunctionType
from typing import Any

import numba

from tinygrad_lite.kernels.compiled.native import OPTIONS, digest

lock = threading.RLock()
_entry_points: dict[str, Any] = {}


@functools.cache
def _sources_digest() -> str:
    # Numba watches only the entry point's own file, and would miss an edit to a helper.
    return digest(*(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))))


@functools.cache
def _delete_outdated(folder: str) -> None:
    """Delete the machine code of other sources. Numba gives each installation its own folder."""
    # A process that still runs those sources takes a missing file as a miss, and compiles again.
    for path in Path(folder).glob("*.nb[ic]"):
        if _sources_digest() not in path.name:
            with contextlib.suppress(OSError):  # another process was first, or owns the file
                path.unlink()


def compiled(
    function: Callable[..., Any],
    argument_types: Sequence[Any],
    name: str | None = None,
    **extra_globals: Any,
) -> Callable[..., Any]:
    """Return `function` as machine code that runs without the GIL.

    `name` must tell apart functions that differ only in their `extra_globals`.
    """
    name = f"{name or function.__name__}_{digest(list(argument_types))}_{_sources_digest()}"
    with lock:
        if name not in _entry_points:
            # Under its own name it gets its own cache files, which processes cannot mix up.
            renamed = FunctionType(function.__code__, {**function.__globals__, **extra_globals})
            renamed.__qualname__ = name
            dispatcher = numba.njit(nogil=True, **OPTIONS)(renamed)
            with contextlib.suppress(RuntimeError):  # no folder is writable: compile each time
                dispatcher.enable_caching()
            _entry_points[name] = (dispatcher.compile(tuple(argument_types)), dispatcher)
            if dispatcher.stats.cache_misses and dispatcher.stats.cache_path:
                _delete_outdated(dispatcher.stats.cache_path)
        entry_point: Callable[..., Any] = _entry_points[name][0]
    return entry_point
