"""Taking a tensor apart for `copy` and `pickle`, and putting it together again.

Both remember the objects that they have met. So tensors that name the same array and the same
version counter come back sharing them.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from tinygrad_lite.core.dtypes import BY_NUMPY
from tinygrad_lite.core.meta import is_meta, meta_array
from tinygrad_lite.core.state import wrap
from tinygrad_lite.kernels.runtime.memory import Array

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

Layout = tuple[tuple[int, ...], int, tuple[int, ...]]  # shape, offset and strides


def take_apart(tensor: Tensor) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Return the arguments of `rebuild`, and the attributes to set on what it makes."""
    array = tensor._array
    base = tensor if tensor._view is None else tensor._view.base
    whole = base._array if base._whole is None else base._whole
    layout = None if is_meta(array) else _layout_within(whole, array)
    attributes = {
        name: value for name, value in vars(tensor).items() if name not in ("_leaf_hooks", "_whole")
    }
    grad = tensor.grad
    attributes["_grad"] = grad if grad is None or grad.is_leaf else grad.detach()
    attributes["_requires_grad"] = tensor.requires_grad
    memory = array if layout is None else whole
    return (type(tensor), memory, layout, tensor._version_counter), attributes


def _layout_within(whole: Array, array: Array) -> Layout | None:
    """Say where `array` lies in `whole`, if a copy of `whole` will have the same layout."""
    (start, stop), (low, high) = byte_bounds(whole), byte_bounds(array)
    if not (whole.flags.forc and array.size and start <= low and high <= stop):
        return None
    return array.shape, array.ctypes.data - start, array.strides


def rebuild(kind: type[Tensor], whole: Array, layout: Layout | None, counter: list[int]) -> Tensor:
    """Make a tensor without history over part of `whole`, or with no `layout` over all of it."""
    dtype = BY_NUMPY[whole.dtype].numpy  # an unpickled dtype equals NumPy's own, but is not it
    if is_meta(whole):
        return wrap(meta_array(whole.shape, dtype, whole.strides), counter, kind)
    if layout is None:
        return wrap(whole.view(dtype), counter, kind)
    shape, offset, strides = layout
    array = np.ndarray(shape, dtype, whole.ravel("K").view(np.uint8), offset, strides)
    tensor = wrap(array, counter, kind)
    tensor._whole = whole
    return tensor
