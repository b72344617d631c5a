"""The `out=` argument."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tinygrad_lite.core import writes
from tinygrad_lite.core.modes import mode
from tinygrad_lite.core.state import array_of
from tinygrad_lite.ops.dtype_queries import can_cast

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor


def stored(result: Tensor, out: Tensor) -> Tensor:
    """Copy a result into `out`, which takes its shape if it is empty."""
    is_empty = not array_of(out, "out").size
    if mode.grad_enabled and (result.requires_grad or out.requires_grad):
        raise RuntimeError("functions with out= have no gradient, but an argument requires grad")
    if not can_cast(result.dtype, out.dtype):
        raise RuntimeError(f"result type {result.dtype} can't be cast to out's type {out.dtype}")
    if is_empty:
        out.resize_(result.shape)
    writes.replace(out, result)
    return out


def with_out(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Give a function the keyword `out`."""

    @functools.wraps(function)
    def call(*args: Any, out: Tensor | None = None, **kwargs: Any) -> Tensor:
        result = function(*args, **kwargs)
        return result if out is None else stored(result, out)

    return call
