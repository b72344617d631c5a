"""Asking how dtypes combine."""

from __future__ import annotations

from typing import Any

from tinygrad_lite.core import dtypes
from tinygrad_lite.core.state import TensorState

__all__ = ["can_cast", "promote_types", "result_type"]


def promote_types(type1: dtypes.dtype, type2: dtypes.dtype) -> dtypes.dtype:
    """Return the least dtype that serves both."""
    return dtypes.from_numpy(dtypes.join(dtypes.to_numpy(type1), dtypes.to_numpy(type2)))


def result_type(tensor: Any, other: Any) -> dtypes.dtype:
    """Return the dtype of arithmetic on two tensors or numbers."""
    values = [x._array if isinstance(x, TensorState) else x for x in (tensor, other)]
    return dtypes.from_numpy(dtypes.result_type(values))


def can_cast(from_: dtypes.dtype, to: dtypes.dtype) -> bool:
    """Tell whether a result may be stored as `to`: no float as an integer, no number as a bool."""
    return dtypes.CATEGORY[dtypes.to_numpy(from_).kind] <= dtypes.CATEGORY[dtypes.to_numpy(to).kind]
