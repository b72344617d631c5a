"""Where the time goes: by op, by module, and by the blocks that you name."""

from tinygrad_lite.profiler.events import EventList
from tinygrad_lite.profiler.recorder import record_function
from tinygrad_lite.profiler.session import (
    ProfilerAction,
    ProfilerActivity,
    kineto_available,
    profile,
    schedule,
    supported_activities,
    tensorboard_trace_handler,
)

__all__ = [
    "EventList", "ProfilerAction", "ProfilerActivity", "kineto_available", "profile",
    "record_function", "schedule", "supported_activities", "tensorboard_trace_handler",
]  # fmt: skip
