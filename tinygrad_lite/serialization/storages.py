"""The flat runs of numbers in a checkpoint, and the checked views that make tensors of them."""

from __future__ import annotations

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from sys import getsizeof
from typing import IO, Any, Literal

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import dtypes
from tinygrad_lite.core.state import wrap
from tinygrad_lite.kernels.runtime.memory import Array

# Bytes are moved in pieces that stay in the cache between the copy and the checksum.
PIECE = 1 << 18

ByteOrder = Literal["<", ">"]


class CheckpointError(pickle.UnpicklingError, RuntimeError):
    """A file cannot be loaded. It is both of the types that PyTorch raises for that."""


@dataclass(frozen=True)
class Element:
    """A type of number in a file: its name, NumPy's type for its bits, and its dtype."""

    name: str
    stored: np.dtype[Any]
    loaded: dtypes.dtype

    def decode(self, raw: Any, out: Array, byteorder: ByteOrder = "<") -> None:
        """Convert the bytes of some elements into `out`."""
        values = np.frombuffer(raw, self.stored.newbyteorder(byteorder))
        # A bool is converted, as one that holds neither 0 nor 1 misbehaves in compiled code.
        (out if self.name == "bool" else out.view(self.stored))[...] = values


ELEMENTS = {
    each.name: Element(each.name, np.dtype(f"u{each.itemsize}"), each) for each in dtypes.ALL
}
# PyTorch has no storage class for these. It saves their bytes, and the dtype beside them.
UNTYPED = (dtypes.uint16, dtypes.uint32)


def storage_class(dtype: dtypes.dtype) -> str:
    """Return PyTorch's name for a storage of this dtype, such as `FloatStorage`."""
    return dtype.tensor_type.replace("Tensor", "Storage")


def shown(value: Any) -> str:
    """Describe a value from a file, whose `repr` could be endless."""
    if isinstance(value, tuple | list) and len(value) < 9 and all(map(_is_brief, value)):
        return repr(value)
    if isinstance(value, type):
        return value.__name__
    return repr(value) if _is_brief(value) else f"a {type(value).__name__}"


def _is_brief(value: Any) -> bool:
    return type(value) in (int, float, str) and getsizeof(value) < 200


def _is_count(value: Any) -> bool:
    return type(value) is int and 0 <= value < 1 << 63


class Storage:
    """A run of bytes that a file declares. It takes no memory until a tensor views it.

    `fetch` must check `nbytes` against the file before it calls `allocate`.
    """

    def __init__(
        self, key: str, declared: Element, count: int, fetch: Callable[[Storage], None]
    ) -> None:
        if not _is_count(count):
            raise CheckpointError(f"storage {key!r} claims to have {shown(count)} elements")
        self.key, self.count, self.nbytes = key, count, count * declared.stored.itemsize
        self.element, self.declared = declared, (declared, count)
        self.values: Array | None = None
        self._fetch = fetch
        self._version_counter = [0]

    def cpu(self) -> Storage:
        """Return the storage, as a `map_location` function may ask."""
        return self

    def allocate(self, make: Callable[..., Array]) -> None:
        """Allocate the values, with `make(shape, dtype)`."""
        count = self.nbytes // self.element.stored.itemsize
        self.values = make((count,), self.element.loaded.numpy)

    def read(self, file: IO[bytes], byteorder: ByteOrder) -> None:
        """Fill the values from the next `nbytes` of a file."""
        assert self.values is not None
        itemsize = self.element.stored.itemsize
        for start in range(0, len(self.values), PIECE // itemsize):
            part = self.values[start : start + PIECE // itemsize]
            raw = file.read(len(part) * itemsize)
            if len(raw) != len(part) * itemsize:
                raise CheckpointError(f"it is cut short, within storage {self.key!r}")
            self.element.decode(raw, part, byteorder)

    def view(self, element: Element, offset: int, shape: Any, strides: Any) -> Tensor:
        """Return a tensor on this memory, if every one of its elements lies inside."""
        layout = (offset, *shape, *strides)
        if len(shape) != len(strides) or not all(map(_is_count, layout)):
            raise CheckpointError(
                f"a tensor has offset {shown(offset)}, size {shown(shape)} and stride "
                f"{shown(strides)}; they must be non-negative integers, "
                "with one stride for each size"
            )
        itemsize = element.stored.itemsize
        if self.nbytes % itemsize or (self.values is not None and element is not self.element):
            raise CheckpointError(f"storage {self.key!r} does not hold {element.name} elements")
        dims = list(zip(shape, strides, strict=True))
        last = offset + sum((size - 1) * stride for size, stride in dims)
        if 0 not in shape and last >= self.nbytes // itemsize:
            raise CheckpointError(
                f"a tensor with offset {offset}, size {list(shape)} and stride {list(strides)} "
                f"reaches outside its storage of {self.nbytes // itemsize} elements"
            )
        if self.values is None:
            self.element = element
            self._fetch(self)
        dtype = element.loaded.numpy
        if 0 in shape:
            return wrap(np.empty(shape, dtype))
        steps = [stride * dtype.itemsize for stride in strides]
        array: Array = np.ndarray(shape, dtype, self.values, offset * dtype.itemsize, steps)
        return wrap(array, self._version_counter)


class Window(Storage):
    """A stretch of another storage."""

    def __init__(self, whole: Storage, start: int, count: int) -> None:
        def fetch(_: Storage) -> None:
            self.values = whole.view(self.element, start, [count], [1])._array

        super().__init__(whole.key, whole.element, count, fetch)
        self._version_counter = whole._version_counter
