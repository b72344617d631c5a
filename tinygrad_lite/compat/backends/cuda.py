"""Settings for NVIDIA's GPUs, which are never used."""

from types import SimpleNamespace

from tinygrad_lite.compat.cuda import is_available

__all__ = ["is_built", "matmul"]

is_built = is_available
matmul = SimpleNamespace(allow_tf32=False)
