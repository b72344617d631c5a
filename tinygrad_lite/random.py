"""Seeding the default generator, and saving its state."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence

from tinygrad_lite.core.devices import Device, require_cpu
from tinygrad_lite.ops.generator import (
    default_generator as default_generator,
    get_rng_state as get_rng_state,
    initial_seed as initial_seed,
    manual_seed as manual_seed,
    seed as seed,
    set_rng_state as set_rng_state,
)


@contextlib.contextmanager
def fork_rng(devices: Sequence[Device] | None = None, enabled: bool = True) -> Iterator[None]:
    """On leaving the block, put the default generator back where it was."""
    for device in devices or ():
        require_cpu(device)
    state = get_rng_state()
    try:
        yield
    finally:
        if enabled:
            set_rng_state(state)
