"""`cpu.amp` and `cuda.amp`, the older names of `amp` with the device filled in."""

from __future__ import annotations

import functools
from types import ModuleType

from tinygrad_lite import amp
from tinygrad_lite.core import dtypes


def _module(device: str, default: dtypes.dtype) -> ModuleType:
    class autocast(amp.autocast):
        def __init__(
            self, enabled: bool = True, dtype: dtypes.dtype = default, cache_enabled: bool = True
        ) -> None:
            super().__init__(device, dtype, enabled, cache_enabled)

    class GradScaler(amp.GradScaler):
        __init__ = functools.partialmethod(amp.GradScaler.__init__, device)

    module = ModuleType(f"tinygrad_lite.{device}.amp", f"`amp` for {device!r}.")
    for kind in (autocast, GradScaler):
        kind.__module__, kind.__qualname__ = module.__name__, kind.__name__
        setattr(module, kind.__name__, kind)
    for function in (amp.custom_fwd, amp.custom_bwd):
        setattr(module, function.__name__, functools.partial(function, device_type=device))
    return module


cpu_amp, cuda_amp = _module("cpu", dtypes.bfloat16), _module("cuda", dtypes.float16)
