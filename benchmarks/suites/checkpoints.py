"""Saving and loading state dicts.

Unlike PyTorch, this library waits for the disk when it saves to a path, and verifies checksums
when it loads. The rows in memory leave the disk out.
"""

from __future__ import annotations

import io
import tempfile
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from tinygrad_lite.benchmark.case import Case, Work, as_tensors, label, on_both

STATES = [(4, (64, 64)), (500, (16, 16)), (24, (1024, 1024))]


class _Slot:
    """A place for one checkpoint, which is removed with this object."""

    def __init__(self, on_disk: bool) -> None:
        self._folder = tempfile.TemporaryDirectory() if on_disk else None
        self._buffer = io.BytesIO()

    def start(self) -> Any:
        self._buffer.seek(0)
        return Path(self._folder.name, "state.pt") if self._folder else self._buffer


def _prepare(
    action: str, on_disk: bool, count: int, shape: tuple[int, ...], library: ModuleType
) -> Work:
    arrays = np.random.default_rng(0).random((count, *shape), np.float32)
    state = {f"{n}.weight": t for n, t in enumerate(as_tensors(library, list(arrays), trained=0))}
    slot = _Slot(on_disk)
    library.save(state, slot.start())
    # What was saved is read back once, so that the libraries can be compared untimed.
    written = [library.load(slot.start())["0.weight"]]

    def save() -> list[Any]:
        library.save(state, slot.start())
        return written

    return save if action == "save" else lambda: [library.load(slot.start())["0.weight"]]


def cases() -> Iterator[Case]:
    """Yield a small, a many-piece and a large state dict, each way, in memory and on disk."""
    for action in ("save", "load"):
        for place, on_disk in (("in memory", False), ("on disk", True)):
            for count, shape in STATES:
                contenders = on_both(_prepare, action, on_disk, count, shape)
                yield Case(f"{action}, {place}", f"{count} of {label(shape)}", contenders)
