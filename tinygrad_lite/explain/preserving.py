"""Running a user's code, and undoing what it did to tensors, modules and random state."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import anomaly
from tinygrad_lite.core.modes import listening, mode
from tinygrad_lite.utils._snapshot import Snapshot

Listener = Callable[[Any, tuple[Any, ...], Any], None]


@contextlib.contextmanager
def overhearing(listener: Listener) -> Iterator[None]:
    """Report operations to `listener` as well as to whoever is listening already."""
    detector = anomaly.detector()
    outer = mode.listener if detector is None else detector.outer

    def both(operation: Any, arguments: tuple[Any, ...], result: Any) -> None:
        listener(operation, arguments, result)
        if outer is not None:
            outer(operation, arguments, result)

    with listening(both if detector is None else dataclasses.replace(detector, outer=both)):
        yield


@contextlib.contextmanager
def preserved(*known: object) -> Iterator[Snapshot]:
    """Undo the block's effects, however it ends. `known` are what it calls and is given."""
    snapshot, outer = Snapshot(known), mode.before_write

    def before_write(target: Tensor) -> None:
        snapshot.before_write(target)
        if outer is not None:
            outer(target)

    try:
        mode.before_write = before_write
        with overhearing(lambda operation, arguments, result: snapshot.use(arguments)):
            yield snapshot
    finally:
        mode.before_write = outer
        snapshot.restore()
