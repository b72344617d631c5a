"""Tensors as text."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from tinygrad_lite.core import dtypes

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor


def describe(tensor: Tensor) -> str:
    """Show the values, and whatever else cannot be inferred from them."""
    values = np.array2string(
        tensor._array, precision=4, separator=", ", prefix="tensor(", floatmode="maxprec_equal"
    )
    parts = [values]
    if tensor.dtype not in (dtypes.get_default_dtype(), dtypes.int64, dtypes.bool):
        parts.append(f"dtype={tensor.dtype}")
    if tensor.grad_fn is not None:
        parts.append(f"grad_fn=<{tensor.grad_fn.name()}>")
    elif tensor.requires_grad:
        parts.append("requires_grad=True")
    return f"tensor({', '.join(parts)})"
