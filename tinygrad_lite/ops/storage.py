"""The block of memory that a tensor lies in, and laying other tensors over it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.lib import stride_tricks
from numpy.lib.array_utils import byte_bounds

from tinygrad_lite.core import devices, views
from tinygrad_lite.core.loans import lend_for_good
from tinygrad_lite.core.meta import MetaArray, is_meta, meta_array
from tinygrad_lite.core.modes import mode
from tinygrad_lite.core.op import Op, apply, mark_as_view
from tinygrad_lite.core.shapes import integers, new_shape
from tinygrad_lite.core.state import TensorState, array_of, mark_written
from tinygrad_lite.kernels.runtime.memory import Array, inverse
from tinygrad_lite.ops.creation import Borrowed, Options, empty
from tinygrad_lite.ops.formats import contiguous_format, memory_format, order_of

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = ["UntypedStorage", "as_strided", "empty_strided"]

Shape = tuple[int, ...]


def _owner(array: Array) -> Array:
    """Return the array that this one is a view of, however indirectly."""
    link: Any = array
    while link is not None and type(array) is not Borrowed:
        array = link if isinstance(link, np.ndarray) else array
        link = link.obj if type(link) is memoryview else getattr(link, "base", None)
    return array


def _reach(shape: Sequence[int], strides: Sequence[int]) -> int:
    """Return how far the last element lies from the first."""
    return sum((n - 1) * step for n, step in zip(shape, strides, strict=True))


class UntypedStorage:
    """The bytes that a tensor and all its views lie in."""

    def __init__(self, tensor: Tensor) -> None:
        array = array_of(tensor)
        lend_for_good(tensor)
        self.device, self._start = tensor.device, 0
        if tensor.is_meta:
            self._owner = whole = array if tensor._view is None else tensor._view.base_array
            self._size = whole.size and _reach(whole.shape, whole.strides) + whole.itemsize
        else:
            self._owner = _owner(array)
            self._start, stop = byte_bounds(self._owner)
            self._size = self._owner.size and stop - self._start

    def data_ptr(self) -> int:
        """Return the address of the first byte, or 0 if there is none."""
        return self._size and self._start

    def nbytes(self) -> int:
        """Return the number of bytes."""
        return self._size

    size = __len__ = nbytes

    def _laid_over(self, dtype: np.dtype[Any], offset: int, shape: Shape, strides: Shape) -> Any:
        """Return an array over these bytes. The offset and the strides count elements."""
        if len(shape) != len(strides) or min((offset, *strides)) < 0:
            raise RuntimeError(
                f"expected a stride for each of the sizes {shape}, and no negative stride or "
                f"offset, got strides {strides} and offset {offset}"
            )
        needed = (offset + _reach(shape, strides) + 1) * dtype.itemsize
        if 0 not in shape and needed > self._size:
            raise RuntimeError(
                f"sizes {shape}, strides {strides} and offset {offset} need {needed} bytes, which "
                f"is out of bounds for storage of size {self._size}"
            )
        steps = [stride * dtype.itemsize for stride in strides]
        if self.device is devices.META:
            return meta_array(shape, dtype, steps)
        if 0 in shape:
            return np.empty(shape, dtype)
        lowest = [slice(-1, None) if step < 0 else slice(1) for step in self._owner.strides]
        first = self._owner[(*lowest, ...)].reshape(1).view(np.uint8)
        block = stride_tricks.as_strided(first, (self._size,), (1,))
        return np.ndarray(shape, dtype, block, offset * dtype.itemsize, steps)


class TypedStorage(UntypedStorage):
    """A storage whose size counts the elements of its tensor's dtype."""

    def __init__(self, tensor: Tensor) -> None:
        super().__init__(tensor)
        self.dtype = tensor.dtype

    def size(self) -> int:
        """Return the number of elements."""
        return self._size // self.dtype.numpy.itemsize

    __len__ = size


def untyped_storage(self: Tensor) -> UntypedStorage:
    """Return the memory that this tensor shares with its views."""
    return UntypedStorage(self)


def storage(self: Tensor) -> TypedStorage:
    """Return the same as `untyped_storage`, with its size in elements."""
    return TypedStorage(self)


def storage_offset(self: Tensor) -> int:
    """Return how many elements into its storage this tensor starts."""
    if not self._array.size:
        return 0
    return (self.data_ptr() - UntypedStorage(self).data_ptr()) // self._array.itemsize


def _as_strided(x: Array, window: views.Window, make: Any) -> Any:
    return make()


_AS_STRIDED = Op(
    "as_strided", _as_strided, [lambda grad, window: views.EMBED(grad, window)], view=True
)


def as_strided(
    input: Tensor, size: Sequence[int], stride: Sequence[int], storage_offset: int | None = None
) -> Tensor:
    """Return a view of any elements of the storage. By default it starts where `input` does."""
    memory, dtype = UntypedStorage(input), input._array.dtype
    offset = input.storage_offset() if storage_offset is None else integers([storage_offset])[0]
    view = memory._laid_over(dtype, offset, new_shape([size]), integers([stride]))
    if is_meta(view):
        return apply(RESTRIDE, input, view.shape, view.strides)
    if input.requires_grad and views._window(input._array, input._array).overlaps:
        # An element that `input` holds twice must get its gradient once.
        if input._view is None:
            raise RuntimeError("as_strided has no gradient for a leaf whose elements overlap")
        input = input._view.base
    # The gradient is laid out in a block that spans both, as the view may reach past `input`.
    spanned = [x for x in (input._array, view) if x.size]
    low = min((byte_bounds(x)[0] for x in spanned), default=0)
    high = max((byte_bounds(x)[1] for x in spanned), default=0)
    outer, inner = (
        views._Strided(x.shape, x.size and x.ctypes.data - low, x.strides)
        for x in (input._array, view)
    )
    overlaps = views._window(view, view).overlaps
    window = views.Window((high - low) // dtype.itemsize, outer, inner, overlaps)
    out = apply(_AS_STRIDED, input, window, lambda: view)
    mark_as_view(out, input)
    return out


RESTRIDE = Op("as_strided", stride_tricks.as_strided, [lambda grad: grad], view=True)  # meta only


def empty_strided(size: Sequence[int], stride: Sequence[int], **options: Unpack[Options]) -> Tensor:
    """Return a tensor of unset elements with these strides."""
    shape, strides = new_shape([size]), integers([stride])
    count = 1 + sum((n - 1) * abs(step) for n, step in zip(shape, strides, strict=False))
    out = empty(0 if 0 in shape else count, **options)
    out.data = as_strided(out.detach(), shape, strides)
    return out


def _rebind(self: Tensor, name: str, array: Array) -> Tensor:
    if self.requires_grad and (mode.grad_enabled or not self.is_leaf):
        raise RuntimeError(f"{name} cannot change a tensor that requires grad")
    if (array.dtype, type(array)) != (self._array.dtype, type(self._array)):
        raise RuntimeError(f"{name} expects a source of {self.dtype} on {self.device}")
    holder = self.detach()
    holder._array = array
    self.data = holder
    mark_written(self)
    return self


def set_(
    self: Tensor,
    source: Tensor | UntypedStorage | None = None,
    storage_offset: int = 0,
    size: Sequence[int] | None = None,
    stride: Sequence[int] | None = None,
) -> Tensor:
    """Share the memory of another tensor or of a storage, or with no source become empty."""
    source = self.new_empty(0) if source is None else source
    if isinstance(source, TensorState):
        if size is None:
            _rebind(self, "set_", source._array)._version_counter = source._version_counter
            return self
        storage_offset += source.storage_offset()
        source = UntypedStorage(source)
    dtype = self._array.dtype
    shape = new_shape([source.nbytes() // dtype.itemsize if size is None else size])
    strides = integers([stride or [math.prod(shape[at + 1 :]) for at in range(len(shape))]])
    lend_for_good(self)
    return _rebind(self, "set_", source._laid_over(dtype, storage_offset, shape, strides))


def resize_(
    self: Tensor,
    *sizes: Any,
    size: Sequence[int] | None = None,
    memory_format: memory_format = contiguous_format,
) -> Tensor:
    """Read the storage in a new shape. If it is too small, move to one with unset elements."""
    shape, dtype, memory = new_shape(sizes, size), self._array.dtype, UntypedStorage(self)
    if shape == self._array.shape and memory_format is contiguous_format:
        return self
    order = order_of(memory_format, meta_array(shape, dtype))
    offset, count = storage_offset(self), math.prod(shape)
    held = memory.nbytes() // dtype.itemsize - offset
    flat = memory._laid_over(dtype, offset, (min(held, count),), (1,))
    dense = MetaArray([shape[axis] for axis in order], dtype)
    if self.is_meta:
        return _rebind(self, "resize_", dense.transpose(inverse(order)))  # type: ignore[arg-type]
    if count > held:
        flat, kept = np.empty(count, dtype), flat
        flat[:held] = kept
    return _rebind(self, "resize_", flat.reshape(dense.shape).transpose(inverse(order)))


def resize_as_(
    self: Tensor, the_template: Tensor, *, memory_format: memory_format = contiguous_format
) -> Tensor:
    """Do `resize_` to the shape of another tensor."""
    return resize_(self, array_of(the_template).shape, memory_format=memory_format)
