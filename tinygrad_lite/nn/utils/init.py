"""Building a module without filling its parameters."""

from __future__ import annotations

import inspect
from typing import Any

from tinygrad_lite.nn.utils.parametrizations import AnyModule

__all__ = ["skip_init"]


def skip_init(module_cls: type[AnyModule], *args: Any, **kwargs: Any) -> AnyModule:
    """Build a module whose tensors hold anything, drawing no random numbers."""
    options = inspect.signature(module_cls).parameters
    if "device" not in options and all(x.kind != x.VAR_KEYWORD for x in options.values()):
        raise RuntimeError(f"skip_init needs {module_cls.__name__} to take a 'device' argument")
    device, kwargs["device"] = kwargs.get("device") or "cpu", "meta"
    return module_cls(*args, **kwargs).to_empty(device=device)
