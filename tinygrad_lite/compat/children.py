"""Serving PyTorch's names in the interpreters that `multiprocessing` starts, too."""

from __future__ import annotations

import multiprocessing.spawn
import sys
from typing import Any

from tinygrad_lite.compat import aliases

_preparation_data = multiprocessing.spawn.get_preparation_data


class _InstallOnArrival:
    def __reduce__(self) -> tuple[Any, ...]:
        return install, ()


def _with_aliases(name: str) -> dict[str, Any]:
    # This is all that a child unpickles before it imports the program's main module.
    return {**_preparation_data(name), "tinygrad_lite": _InstallOnArrival()}


def install() -> None:
    """Serve the names in this process, and in all that descend from it by `multiprocessing`."""
    aliases.install()
    multiprocessing.spawn.get_preparation_data = _with_aliases
    if sys.platform != "win32":  # by default the server imports the main module, unprepared
        multiprocessing.set_forkserver_preload(["tinygrad_lite"])
