"""The rest of `safetensors.torch`: that library's own code, writing through ours."""

from __future__ import annotations

import functools
import importlib.util
from importlib.machinery import PathFinder
from types import ModuleType
from typing import Any

from tinygrad_lite._extras import from_extra
from tinygrad_lite.serialization.safetensors import load, load_file, save, save_file

__all__ = ["load", "load_file", "save", "save_file"]


@functools.cache
def _theirs() -> ModuleType:
    spec = PathFinder.find_spec(
        "safetensors.torch", from_extra("safetensors", "safetensors").__path__
    )
    assert spec is not None
    assert spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    vars(module).update(save_file=save_file)
    return module


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    return getattr(_theirs(), name)
