"""Settings for a GPU library, which is never used. Our results repeat whatever they are."""

from tinygrad_lite.compat.cuda import is_available

__all__ = ["allow_tf32", "benchmark", "deterministic", "enabled", "is_available"]

enabled, allow_tf32, benchmark, deterministic = True, True, False, False
