"""Compiled loops: arrays in, arrays out.

Importing these modules is cheap. LLVM is loaded only when a kernel is first built.
"""

from tinygrad_lite.kernels.runtime.settings import settings

__all__ = ["settings"]
