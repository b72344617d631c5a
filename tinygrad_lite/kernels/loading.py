"""Finding a compiled kernel by name, so that Numba is imported only when one first runs."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable
from typing import Any

import numpy as np


@functools.cache
def load_kernel(module: str, name: str, dtype: np.dtype[Any]) -> Callable[..., float]:
    """Return the kernel that `compiled.<module>.<name>` builds, importing Numba if need be."""
    build = getattr(importlib.import_module(f"tinygrad_lite.kernels.compiled.{module}"), name)
    kernel: Callable[..., float] = build(dtype)
    return kernel
