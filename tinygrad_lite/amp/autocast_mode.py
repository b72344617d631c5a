"""`autocast`, under which products may round their operands to bfloat16, and mix dtypes."""

from __future__ import annotations

import contextlib
import functools
import warnings
from collections.abc import Callable
from typing import Any

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import dtypes
from tinygrad_lite.ops.half_precision import autocasting

__all__ = [
    "autocast", "clear_autocast_cache", "get_autocast_cpu_dtype", "get_autocast_dtype",
    "get_autocast_gpu_dtype", "is_autocast_cache_enabled", "is_autocast_cpu_enabled",
    "is_autocast_enabled", "set_autocast_cache_enabled", "set_autocast_dtype",
    "set_autocast_enabled",
]  # fmt: skip

Function = Callable[..., Any]

_DEVICES = ("cpu", "cuda", "mps", "xpu", "hpu", "xla", "ipu", "mtia", "maia")


def is_autocast_available(device_type: str) -> bool:
    """Tell whether `autocast` accepts this type of device."""
    return isinstance(device_type, str) and device_type.partition(":")[0] in _DEVICES


def _known(device_type: str) -> str:
    if not isinstance(device_type, str):
        raise ValueError(f"device_type must be a str, got {type(device_type).__name__}")
    if not is_autocast_available(device_type):
        raise RuntimeError(f"unsupported autocast device_type {device_type!r}; use 'cpu'")
    return device_type.partition(":")[0]


def is_autocast_enabled(device_type: str = "cuda") -> bool:
    """Tell whether this thread is under `autocast` for a type of device."""
    return autocasting.enabled.get(_known(device_type), False)


def set_autocast_enabled(device_type: str | bool, enabled: bool = False, /) -> None:
    """Turn autocast on or off for this thread. A lone truth value is meant for "cuda"."""
    if isinstance(device_type, bool):
        autocasting.enabled["cuda"] = device_type
    else:
        autocasting.enabled[_known(device_type)] = enabled


def get_autocast_dtype(device_type: str) -> dtypes.dtype:
    """Return the dtype that `autocast` was given, or would take by default."""
    default = dtypes.bfloat16 if _known(device_type) == "cpu" else dtypes.float16
    return autocasting.dtypes.get(_known(device_type), default)


def set_autocast_dtype(device_type: str, dtype: dtypes.dtype) -> None:
    """Choose what `get_autocast_dtype` returns in this thread."""
    if not isinstance(dtype, dtypes.dtype):
        raise TypeError(f"dtype must be one such as bfloat16, got {dtype!r}")
    autocasting.dtypes[_known(device_type)] = dtype


is_autocast_cpu_enabled = functools.partial(is_autocast_enabled, "cpu")
get_autocast_cpu_dtype = functools.partial(get_autocast_dtype, "cpu")
get_autocast_gpu_dtype = functools.partial(get_autocast_dtype, "cuda")


def is_autocast_cache_enabled() -> bool:
    """Return the speed hint `cache_enabled`."""
    return autocasting.cache_enabled


def set_autocast_cache_enabled(enabled: bool) -> None:
    """Set the speed hint `cache_enabled`."""
    autocasting.cache_enabled = enabled


def clear_autocast_cache() -> None:
    """Forget the narrowed weights. None are kept, so there is nothing to do."""


class autocast(contextlib.ContextDecorator):
    """A context manager and decorator. For any device but the CPU it warns, and is disabled."""

    def __init__(
        self,
        device_type: str,
        dtype: dtypes.dtype | None = None,
        enabled: bool = True,
        cache_enabled: bool | None = None,
    ) -> None:
        self.device = _known(device_type)
        self.fast_dtype = get_autocast_dtype(device_type) if dtype is None else dtype
        if not isinstance(self.fast_dtype, dtypes.dtype):
            raise TypeError(f"dtype must be one such as bfloat16, got {dtype!r}")
        self._cache_enabled = autocasting.cache_enabled if cache_enabled is None else cache_enabled
        obstacle = None
        if self.device != "cpu":
            obstacle = f"{self.device.upper()} is not available"
        elif self.fast_dtype not in (dtypes.bfloat16, dtypes.float16):
            obstacle = f"CPU autocast takes bfloat16 or float16, got {self.fast_dtype}"
        if enabled and obstacle:
            warnings.warn(f"{obstacle}. Disabling autocast.", stacklevel=2)
        self._enabled = enabled and not obstacle

    def __enter__(self) -> autocast:
        state = autocasting
        state.outer.append((state.enabled, state.dtypes, state.cache_enabled))
        state.enabled = {**state.enabled, self.device: self._enabled}
        state.dtypes = {**state.dtypes, self.device: self.fast_dtype}
        state.cache_enabled = self._cache_enabled
        return self

    def __exit__(self, *exception: object) -> None:
        state = autocasting
        state.enabled, state.dtypes, state.cache_enabled = state.outer.pop()


def _cast(value: Any, dtype: dtypes.dtype) -> Any:
    if isinstance(value, Tensor):
        eligible = value.is_floating_point() and value.dtype is not dtypes.float64
        return value.to(dtype) if eligible else value
    if isinstance(value, dict):
        return {key: _cast(item, dtype) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_cast(item, dtype) for item in value)
    return value


def custom_fwd(
    fwd: Function | None = None, *, device_type: str, cast_inputs: dtypes.dtype | None = None
) -> Function:
    """Decorate a `Function`'s `forward`, so that `custom_bwd` can repeat its autocast state.

    Under autocast, `cast_inputs` converts the floating inputs and turns autocast off.
    """
    _known(device_type)
    if fwd is None:
        return functools.partial(custom_fwd, device_type=device_type, cast_inputs=cast_inputs)

    @functools.wraps(fwd)
    def forward(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        enabled = is_autocast_enabled(device_type)
        ctx._dtype = get_autocast_dtype(device_type)
        ctx._fwd_used_autocast = enabled and cast_inputs is None
        if not enabled or cast_inputs is None:
            return fwd(ctx, *args, **kwargs)
        with autocast(device_type, enabled=False):
            return fwd(ctx, *_cast(args, cast_inputs), **_cast(kwargs, cast_inputs))

    return forward


def custom_bwd(bwd: Function | None = None, *, device_type: str) -> Function:
    """Decorate a `Function`'s `backward`, to run in the autocast state of its `forward`."""
    _known(device_type)
    if bwd is None:
        return functools.partial(custom_bwd, device_type=device_type)

    @functools.wraps(bwd)
    def backward(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        with autocast(device_type, ctx._dtype, ctx._fwd_used_autocast):
            return bwd(ctx, *args, **kwargs)

    return backward
