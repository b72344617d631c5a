"""What a program asks before choosing an accelerator. There never is one."""

from __future__ import annotations

from tinygrad_lite.compat.cuda import device_count, is_available

__all__ = ["current_accelerator", "device_count", "is_available"]


def current_accelerator(check_available: bool = False) -> None:
    """Return None."""
