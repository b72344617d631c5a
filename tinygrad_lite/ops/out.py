"""The `out=` argument."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tinygrad_lite.core import writes
from tinygrad_lite.core.modes import mode
from tinygrad_lite.core.state import array_of
from tinygrad_lite.ops.dtype_queries import can_cast

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor


def check_storable(result: Tensor, out: Tensor) -> None:
    """Raise if `out` cannot take a result."""
    array = array_of(out, "out")
    if mode.grad_enabled and (result.requires_grad or out.requires_grad):
        raise RuntimeError("functions with out= have no gradient, but an argument requires grad")
    if not can_cast(result.dtype, out.dtype):
        raise RuntimeError(f"result type {result.dtype} can't be cast to out's type {out.dtype}")
    if array.size and array.shape != result.shape:
        raise RuntimeError(
            f"out has shape {array.shape}, which doesn't match the result's {tuple(result.shape)}"
        )


def stored(result: Tensor, out: Tensor) -> Tensor:
    """Copy a result into `out`, which takes its shape if it is empty."""
    check_storable(result, out)
    if not out._array.size:
        out.resize_(result.shape)
    writes.replace(out, result)
    return out
