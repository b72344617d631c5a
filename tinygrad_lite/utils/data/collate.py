"""Turning samples into a batch of tensors."""

from __future__ import annotations

import copy
from collections.abc import Mapping, MutableMapping, MutableSequence, Sequence
from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import dtypes
from tinygrad_lite.ops.creation import as_tensor, tensor
from tinygrad_lite.ops.joining import stack

__all__ = ["default_collate", "default_convert"]


def _like(container: Any, values: list[Any]) -> Any:
    """Put new values in a container of the same kind. A plain tuple becomes a list."""
    if type(container) in (tuple, list):
        return values
    if isinstance(container, tuple):
        return type(container)(*values) if hasattr(container, "_fields") else values
    is_mapping = isinstance(container, Mapping)
    items = dict(zip(container, values, strict=True) if is_mapping else enumerate(values))
    if isinstance(container, MutableMapping | MutableSequence):
        filled: Any = copy.copy(container)  # keeps whatever else a subclass holds
        for key, value in items.items():
            filled[key] = value
        return filled
    plain = items if is_mapping else values
    try:
        return type(container)(plain)
    except TypeError:  # such as a range, which cannot be made from its contents
        return plain


def _stack_arrays(batch: Sequence[Any]) -> Tensor:
    first = batch[0]
    if first.dtype.kind in "SUO":
        raise TypeError(f"default_collate expects arrays of numbers, got one of {first.dtype}")
    shape, dtype = first.shape, first.dtype
    if all(a.shape == shape and a.dtype == dtype for a in batch):
        return as_tensor(np.array(batch, order="C"))
    return stack([as_tensor(array) for array in batch])  # promotes, or names the odd shape


def default_collate(batch: Sequence[Any]) -> Any:
    """Stack samples along a new first dimension, field by field through dicts and sequences.

    Numbers (float64 for Python floats) and all that has `__array__` become tensors. Strings stay.
    """
    first = batch[0]
    if isinstance(first, Tensor):
        return stack(batch)
    if isinstance(first, float):
        return tensor(batch, dtype=dtypes.float64)
    if isinstance(first, int | np.number | np.bool_):
        return tensor(batch)
    if isinstance(first, str | bytes):
        return batch
    if hasattr(first, "__array__"):
        return _stack_arrays(list(map(np.asarray, batch)))
    if isinstance(first, Mapping):
        return _like(first, [default_collate([sample[key] for sample in batch]) for key in first])
    if isinstance(first, Sequence):
        if len(lengths := set(map(len, batch))) > 1:
            raise RuntimeError(
                f"the samples of a batch should be of equal size, got lengths {sorted(lengths)}"
            )
        return _like(first, [default_collate(field) for field in zip(*batch, strict=True)])
    raise TypeError(
        "default_collate expects tensors, arrays, numbers, strings, dicts or sequences, "
        f"got {type(first).__name__}; pass a collate_fn"
    )


def default_convert(data: Any) -> Any:
    """Turn the NumPy arrays and numbers in one sample into tensors, and leave the rest."""
    if isinstance(data, np.ndarray | np.generic):
        return data if data.dtype.kind in "SUO" else as_tensor(data)
    if isinstance(data, Mapping):
        return _like(data, [default_convert(data[key]) for key in data])
    if isinstance(data, Sequence) and not isinstance(data, str | bytes):
        return _like(data, [default_convert(item) for item in data])
    return data
