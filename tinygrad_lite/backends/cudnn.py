"""Settings for a GPU library, which is never used. Our results repeat whatever they are."""

from tinygrad_lite.cuda import is_available

__all__ = ["benchmark", "deterministic", "enabled", "is_available"]

enabled, benchmark, deterministic = True, False, False
