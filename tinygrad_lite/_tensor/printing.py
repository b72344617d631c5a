"""Tensors as text, laid out as PyTorch lays them out."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_lite.core import dtypes
from tinygrad_lite.core.dtypes import FLOATING, is_half
from tinygrad_lite.kernels.runtime.memory import Array

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor


@dataclass(frozen=True)
class _Options:
    precision: int = 4
    threshold: float = 1000
    edgeitems: int = 3
    linewidth: int = 80
    sci_mode: bool | None = None


_PROFILES = {
    "default": _Options(),
    "short": _Options(precision=2, edgeitems=2),
    "full": _Options(threshold=math.inf),
}
_options = _Options()


def set_printoptions(
    precision: int | None = None,
    threshold: float | None = None,
    edgeitems: int | None = None,
    linewidth: int | None = None,
    profile: str | None = None,
    sci_mode: bool | None = None,
) -> None:
    """Choose how tensors print.

    Above `threshold` elements, only `edgeitems` are shown at each end of a dimension. `profile`
    is "default", "short" or "full". `sci_mode=None` lets the values decide on exponents.
    """
    global _options
    if profile is not None and profile not in _PROFILES:
        raise ValueError(f"profile must be one of {list(_PROFILES)}, got {profile!r}")
    given: dict[str, Any] = {
        "precision": precision,
        "threshold": threshold,
        "edgeitems": edgeitems,
        "linewidth": linewidth,
    }
    changes = {name: value for name, value in given.items() if value is not None}
    _options = replace(_PROFILES[profile] if profile else _options, sci_mode=sci_mode, **changes)


def _notation(shown: Array) -> tuple[Callable[[Any], str], int]:
    """Return one way to write all the values, and the width of a column."""
    if shown.dtype.kind not in FLOATING:
        return str, max((len(str(value)) for value in shown.ravel().tolist()), default=1)
    values = shown[np.isfinite(shown) & (shown != 0)].astype(np.float64)
    whole, scientific = bool((values == np.ceil(values)).all()), _options.sci_mode
    if scientific is None and values.size:
        least, most = float(abs(values).min()), float(abs(values).max())
        scientific = most / least > 1e3 or most > 1e8 or least < 1e-4

    def write(value: float) -> str:
        if scientific and values.size:
            return f"{value:.{_options.precision}e}"
        if whole:
            return f"{value:.0f}{'.' if math.isfinite(value) else ''}"
        return f"{value:.{_options.precision}f}"

    return write, max(map(len, map(write, values.tolist())), default=1)


def _values(array: Array, prefix: str) -> str:
    edge = _options.edgeitems
    elided = [array.size > _options.threshold and size > 2 * edge for size in array.shape]
    for axis in np.flatnonzero(elided):
        size = array.shape[axis]
        array = array[(slice(None),) * axis + (np.r_[:edge, size - edge : size],)]
    array = array.astype(np.float32) if is_half(array.dtype) else array
    write, width = _notation(array)

    def nested(part: Any, depth: int) -> str:
        if depth == array.ndim:
            return write(part).rjust(width)
        items, indent = [nested(item, depth + 1) for item in part], len(prefix) + depth
        innermost = depth == array.ndim - 1
        if elided[depth]:
            items.insert(edge, " ..." if innermost and edge else "...")
        if innermost:
            count = max(1, (_options.linewidth - indent) // (width + 2))
            items = [", ".join(items[at : at + count]) for at in range(0, len(items), count)]
        gap = "\n" * max(1, array.ndim - depth - 1) + " " * (indent + 1)
        return f"[{f',{gap}'.join(items)}]"

    return nested(array.tolist(), 0)


def describe(tensor: Tensor) -> str:
    """Show the values, and whatever else cannot be inferred from them."""
    array, notes, kind = tensor._array, [], type(tensor)
    prefix = "tensor(" if kind.__module__.startswith("tinygrad_lite.") else f"{kind.__name__}("
    if tensor.is_meta:
        notes += ["device='meta'", f"size={array.shape}"]
    elif not isinstance(array, np.ndarray):
        return f"{prefix}<every element in turn>)"
    elif not array.size and array.ndim != 1:
        notes.append(f"size={array.shape}")
    shown = array.size and not tensor.is_meta
    evident = [dtypes.get_default_dtype(), *([dtypes.int64, dtypes.bool] if shown else [])]
    if tensor.dtype not in evident:
        notes.append(f"dtype={tensor.dtype}")
    if tensor.grad_fn is not None:
        notes.append(f"grad_fn=<{tensor.grad_fn.name()}>")
    elif tensor.requires_grad:
        notes.append("requires_grad=True")

    text = prefix + (_values(array, prefix) if shown else "..." if tensor.is_meta else "[]")
    used = len(text) - text.rfind("\n") + 1
    for note in notes:
        used += len(note) + 2
        if used > _options.linewidth:
            text, used = f"{text},\n{' ' * len(prefix)}{note}", len(prefix) + len(note)
        else:
            text = f"{text}, {note}"
    return f"{text})"
