"""Square brackets."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_lite.core import writes
from tinygrad_lite.core.builtin_ops import INDEX, Index
from tinygrad_lite.core.primitive import apply
from tinygrad_lite.core.state import TensorState

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

_EVERYTHING = slice(None)


def _read_item(item: Any) -> Any:
    """Return an int, a slice, None, an ellipsis, or an array that nobody else can change."""
    if type(item) is int or item is None or item is ...:
        return item
    if type(item) is slice:
        if item.step is not None and item.step <= 0:
            raise ValueError(f"step must be greater than zero, got {item.step}; use flip()")
        bounds = (item.start, item.stop, item.step)
        return slice(*(bound if bound is None else operator.index(bound) for bound in bounds))
    array = np.array(item._array if isinstance(item, TensorState) else item)
    if array.size == 0 and isinstance(item, list | tuple | range):
        return array.astype(np.int64)
    if array.dtype.kind not in "biu":
        raise IndexError(
            "only integers, slices, None, ... and integer or boolean tensors, arrays or lists "
            f"are valid indices, got {type(item).__name__} of {array.dtype}"
        )
    if array.dtype == np.uint8 and isinstance(item, TensorState):
        return array != 0  # PyTorch's older spelling of a mask
    return int(array) if array.ndim == 0 and array.dtype.kind != "b" else array


def _resolve(tensor: Tensor, key: Any) -> tuple[Tensor, Index]:
    """Return a view of the tensor, and an index into it that NumPy reads as PyTorch would."""
    if type(key) is int:
        return tensor, (key, ...)
    items = [_read_item(item) for item in (key if isinstance(key, tuple) else (key,))]
    kinds = set(map(type, items))
    if type(...) not in kinds:
        items.append(...)  # makes NumPy return a 0-d view, and not a scalar
    if np.ndarray not in kinds or int not in kinds:
        return tensor, tuple(items)

    # PyTorch applies integers first, where NumPy would broadcast them with the arrays.
    first: list[Any] = []
    second: list[Any] = []
    for item in items:
        if type(item) is np.ndarray:
            first += [_EVERYTHING] * (item.ndim if item.dtype.kind == "b" else 1)
            second.append(item)
        else:
            first.append(item)
            if type(item) is not int:
                second.append(item if item is ... else _EVERYTHING)
    return apply(INDEX, tensor, tuple(first)), tuple(second)


def get_item(tensor: Tensor, key: Any) -> Tensor:
    """Return `tensor[key]`: a view, unless the key holds a list, a mask or a tensor of indices."""
    return apply(INDEX, *_resolve(tensor, key))


def set_item(tensor: Tensor, key: Any, value: Tensor | float) -> None:
    """Do `tensor[key] = value`."""
    if not isinstance(value, TensorState | int | float | np.generic):
        raise TypeError(f"can't assign a {type(value).__name__} to a Tensor; wrap it in tensor()")
    writes.assign(*_resolve(tensor, key), value)
