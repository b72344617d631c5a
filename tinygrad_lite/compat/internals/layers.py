"""Reading the arguments of layers, and of their `to`."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import devices, dtypes


def _ntuple(n: int, name: str = "parse") -> Callable[[Any], tuple[Any, ...]]:
    return lambda x: tuple(x) if isinstance(x, Iterable) else (x,) * n


_single, _pair, _triple, _quadruple = map(_ntuple, (1, 2, 3, 4))


def _parse_to(*args: Any, **kwargs: Any) -> tuple[Any, Any, bool, Any]:
    """Return the device, dtype, `non_blocking` and memory format that a call of `to` names."""
    for value in args:
        if isinstance(value, Tensor):
            kwargs.update(device=value.device, dtype=value.dtype)
        elif isinstance(value, bool):
            kwargs.setdefault("non_blocking", value)
        elif value is not None:
            kwargs["dtype" if isinstance(value, dtypes.dtype) else "device"] = value
    device = None if kwargs.get("device") is None else devices.device(kwargs["device"])
    return (
        device,
        kwargs.get("dtype"),
        bool(kwargs.get("non_blocking")),
        kwargs.get("memory_format"),
    )
