"""`autograd.profiler`, the older spelling of `profiler`."""

from __future__ import annotations

from typing import Any

from tinygrad_lite import profiler
from tinygrad_lite.profiler import EventList, record_function

__all__ = ["EventList", "profile", "record_function"]


class profile(profiler.profile):
    """A `profiler.profile` that can be switched off, and that prints as its table."""

    def __init__(self, enabled: bool = True, *, use_cuda: bool = False, **options: Any) -> None:
        kinds = profiler.ProfilerActivity
        super().__init__(activities=[kinds.CPU, *[kinds.CUDA] * use_cuda], **options)
        self.enabled = enabled

    def start(self) -> None:
        """Begin, if enabled."""
        if self.enabled:
            super().start()

    @property
    def function_events(self) -> EventList:
        """Each event."""
        return self.events()

    @property
    def self_cpu_time_total(self) -> float:
        """The time that lies in any event."""
        return self.events().self_cpu_time_total

    def table(self, *args: Any, **kwargs: Any) -> str:
        """Return a row for each event, as `EventList.table` does."""
        return self.events().table(*args, **kwargs)

    def __str__(self) -> str:
        return self.table()
