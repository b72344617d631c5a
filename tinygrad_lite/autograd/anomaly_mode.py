"""Turning the search for NaN on and off."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from tinygrad_lite.core import anomaly, modes


def is_anomaly_enabled() -> bool:
    """Tell whether this thread is in anomaly mode."""
    return anomaly.detector() is not None


class set_detect_anomaly:
    """Turn `detect_anomaly` on or off in this thread: from now on, or for a `with` block."""

    def __init__(self, mode: bool, check_nan: bool = True) -> None:
        self._previous, current = modes.mode.observers, anomaly.detector()
        others = tuple(observer for observer in self._previous if observer is not current)
        modes.mode.observers = (anomaly.Detector(check_nan), *others) if mode else others

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        modes.mode.observers = self._previous


@contextlib.contextmanager
def detect_anomaly(check_nan: bool = True) -> Iterator[None]:
    """Raise at the first NaN, forward or backward, naming the operation and the calling line.

    Every result is scanned, so this is for debugging only.
    """
    with set_detect_anomaly(True, check_nan):
        yield
