"""What a program may allow for the sake of speed. Results stay repeatable regardless."""

from __future__ import annotations

from tinygrad_lite.ops.half_precision import autocasting

__all__ = [
    "are_deterministic_algorithms_enabled", "get_float32_matmul_precision",
    "set_float32_matmul_precision", "use_deterministic_algorithms",
]  # fmt: skip

_deterministic = False


def set_float32_matmul_precision(precision: str) -> None:
    """Let products round their operands to bfloat16, with "medium". "high" acts as "highest"."""
    if precision not in ("highest", "high", "medium"):
        raise ValueError(f"precision must be 'highest', 'high' or 'medium', got {precision!r}")
    type(autocasting).matmul_precision = precision


def get_float32_matmul_precision() -> str:
    """Return what `set_float32_matmul_precision` was last given."""
    return autocasting.matmul_precision


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    """Demand results that repeat. Every operation's do, so there is never cause to warn."""
    global _deterministic
    _deterministic = bool(mode)


def are_deterministic_algorithms_enabled() -> bool:
    """Return what `use_deterministic_algorithms` was last given."""
    return _deterministic
