"""Whether kernels run, and on how many threads."""

from __future__ import annotations

import operator
import os
from typing import Any

from tinygrad_lite.kernels.runtime import plans
from tinygrad_lite.kernels.runtime.processors import usable_processors

MAX_THREADS = 256


def _default_thread_count() -> int:
    # OpenMP allows a list such as "4,2", whose first entry is the outermost level.
    requested = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return int(requested) if requested.isdecimal() and int(requested) else usable_processors()


class Settings:
    """The switches that plans depend on. Setting one drops every plan."""

    def __init__(self) -> None:
        self.enabled = os.environ.get("TINYGRAD_LITE_KERNELS") != "0"
        self.threads = min(_default_thread_count(), MAX_THREADS)

    def __setattr__(self, name: str, value: Any) -> None:
        changed = getattr(self, name, value) != value
        super().__setattr__(name, value)
        if changed:
            plans.clear()


settings = Settings()


def get_num_threads() -> int:
    """Return how many threads one operation may use."""
    return settings.threads


def set_num_threads(num: int, /) -> None:
    """Set how many threads one operation may use, matrix products included."""
    if not 1 <= operator.index(num) <= MAX_THREADS:
        raise RuntimeError(f"set_num_threads expects 1 to {MAX_THREADS} threads, got {num}")
    settings.threads = operator.index(num)
