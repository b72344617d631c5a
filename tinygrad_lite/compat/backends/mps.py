"""Apple's GPU, which is never used."""

from tinygrad_lite.compat.cuda import is_available

__all__ = ["is_available", "is_built"]

is_built = is_available
