"""What a tensor on the meta device holds in place of an array."""

from __future__ import annotations

import math
import types
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.lib.stride_tricks import as_strided

from tinygrad_lite.kernels.runtime.memory import axis_order, inverse

_NOTHING = np.empty((), np.dtype([]))  # an element of no bytes


class MetaArray:
    """A shape, strides and a dtype. It is no ndarray, so nothing can compute with it by mistake."""

    base = None

    def __init__(
        self, shape: Sequence[int], dtype: np.dtype[Any], strides: Sequence[int] | None = None
    ) -> None:
        self.shape, self.dtype, self.itemsize = tuple(shape), dtype, dtype.itemsize
        self.ndim, self.size = len(shape), math.prod(shape)
        self.nbytes = self.size * self.itemsize
        dense = [self.itemsize * math.prod(shape[axis + 1 :]) for axis in range(self.ndim)]
        self.strides = tuple(dense if strides is None else strides)
        steps = zip(shape, self.strides, dense, strict=True)
        in_order = not self.size or all(n == 1 or step == wanted for n, step, wanted in steps)
        # Shortcuts that write straight into memory ask for `carray` first.
        self.flags = types.SimpleNamespace(c_contiguous=in_order, writeable=True, carray=False)

    def outline(self) -> np.ndarray[Any, Any]:
        """Return an array of this layout whose elements have no bytes, to take views of."""
        return as_strided(_NOTHING, self.shape, self.strides)

    def transpose(self, order: Sequence[int]) -> MetaArray:
        """Reorder the axes."""
        view = self.outline().transpose(order)
        return MetaArray(view.shape, self.dtype, view.strides)

    def __getitem__(self, key: Any) -> MetaArray:
        view = self.outline()[key]
        return MetaArray(view.shape, self.dtype, view.strides)

    def copy(self) -> MetaArray:
        """Return a contiguous one of the same shape."""
        return MetaArray(self.shape, self.dtype)

    def __len__(self) -> int:
        return len(self.outline())

    def __reduce__(self) -> tuple[Any, ...]:
        return MetaArray, (self.shape, self.dtype, self.strides)

    def _refuse(self, *arguments: Any, **options: Any) -> NoReturn:
        raise NotImplementedError(  # a RuntimeError, and the kind that libraries catch
            "Cannot copy out of meta tensor; no data! It has a shape and a dtype but no values. "
            "Give a module memory with to_empty(device='cpu') or load_state_dict(assign=True)"
        )

    __array__ = __array_ufunc__ = __bool__ = __setitem__ = item = tolist = _refuse
    view = astype = reshape = ravel = flatten = min = max = any = all = _refuse
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse
    ctypes = data = property(_refuse)


def meta_array(
    shape: Sequence[int], dtype: np.dtype[Any], strides: Sequence[int] | None = None
) -> Any:
    """Make a `MetaArray`, to go where an array would."""
    return MetaArray(shape, dtype, strides)


def meta_like(array: Any, dtype: np.dtype[Any]) -> Any:
    """Make a `MetaArray` without gaps, whose axes lie in the same order as those of `array`."""
    order = range(array.ndim) if 0 in array.strides else axis_order(array.strides)
    return MetaArray([array.shape[axis] for axis in order], dtype).transpose(inverse(order))


def is_meta(array: Any) -> bool:
    """Tell whether a tensor's array is one without values."""
    return type(array) is MetaArray
