"""Running a user's code, and undoing what it did to tensors, modules and random state."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from tinygrad_lite.core.observers import Observer, observing
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.utils._snapshot import Snapshot


class _Keeper(Observer):
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot

    def apply(self, op: Op, arguments: tuple[Any, ...]) -> Any:
        for position in op.writes:
            self._snapshot.before_write(arguments[position])
        self._snapshot.use(arguments)
        return apply(op, *arguments)


@contextlib.contextmanager
def preserved(*known: object) -> Iterator[Snapshot]:
    """Undo the block's effects, however it ends. `known` are what it calls and is given."""
    snapshot = Snapshot(known)
    try:
        with observing(_Keeper(snapshot)):
            yield snapshot
    finally:
        snapshot.restore()
