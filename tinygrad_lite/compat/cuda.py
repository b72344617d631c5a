"""What a program asks before choosing a GPU. There never is one."""

from __future__ import annotations

from tinygrad_lite.compat.device_amp import cuda_amp

amp = cuda_amp


def is_available() -> bool:
    """Return False."""
    return False


def device_count() -> int:
    """Return 0."""
    return 0


def manual_seed(seed: int) -> None:
    """Seed the current GPU. With none, there is nothing to do."""


def manual_seed_all(seed: int) -> None:
    """Seed every GPU. With none, there is nothing to do."""


def empty_cache() -> None:
    """Free the GPUs' spare memory. With none, there is nothing to do."""
