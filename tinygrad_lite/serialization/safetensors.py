"""safetensors files, through that library, with the functions of `safetensors.torch`."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from tinygrad_lite._extras import from_extra
from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import dtypes
from tinygrad_lite.core.devices import Device, require_cpu
from tinygrad_lite.core.state import wrap
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.ops.creation import from_numpy
from tinygrad_lite.serialization.atomic import FileName, replacing
from tinygrad_lite.serialization.storages import ELEMENTS, CheckpointError

__all__ = ["load", "load_file", "save", "save_file"]

_DTYPES = {
    "F64": "float64", "F32": "float32", "F16": "float16", "BF16": "bfloat16",
    "I64": "int64", "I32": "int32", "I16": "int16", "I8": "int8",
    "U32": "uint32", "U16": "uint16", "U8": "uint8", "BOOL": "bool",
}  # fmt: skip


def _arrays(tensors: Mapping[str, Tensor]) -> dict[str, Array]:
    if not isinstance(tensors, Mapping):
        raise ValueError(f"expected a dict of tensors by name, got {type(tensors).__name__}")
    for name, tensor in tensors.items():
        if not isinstance(tensor, Tensor):
            raise ValueError(f"{name!r} must be a Tensor, got {type(tensor).__name__}")
        if name == "__metadata__":
            raise ValueError("a tensor cannot be called '__metadata__': the format keeps that name")
    # The library writes an array's memory as it lies, without looking at the strides.
    return {name: copies.contiguous(tensor._array) for name, tensor in tensors.items()}


def save(tensors: Mapping[str, Tensor], metadata: dict[str, str] | None = None) -> bytes:
    """Return the bytes of a safetensors file. Tensors that share memory are each written whole."""
    data: bytes = from_extra("safetensors", "safetensors.numpy").save(_arrays(tensors), metadata)
    return data


def save_file(
    tensors: Mapping[str, Tensor], filename: FileName, metadata: dict[str, str] | None = None
) -> None:
    """Write a safetensors file, replacing any old one atomically."""
    arrays = _arrays(tensors)
    with replacing(filename) as draft:
        from_extra("safetensors", "safetensors.numpy").save_file(arrays, draft, metadata)


def load(data: bytes) -> dict[str, Tensor]:
    """Return the tensors in the bytes of a safetensors file."""
    tensors = {}
    for name, entry in sorted(from_extra("safetensors", "safetensors").deserialize(data)):
        if entry["dtype"] not in _DTYPES:
            raise CheckpointError(
                f"{name!r} has the dtype {entry['dtype']}, which is not supported"
            )
        element = ELEMENTS[_DTYPES[entry["dtype"]]]
        array = np.empty(entry["shape"], element.loaded.numpy)
        element.decode(entry.pop("data"), array.reshape(-1))
        tensors[name] = wrap(array)
    return tensors


def load_file(filename: FileName, device: Device = "cpu") -> dict[str, Tensor]:
    """Return the tensors in a safetensors file."""
    require_cpu(device)
    with from_extra("safetensors", "safetensors").safe_open(filename, framework="np") as file:
        names = file.keys()
        found = {file.get_slice(name).get_dtype() for name in names}
        if "BF16" in found:
            dtypes.to_numpy(dtypes.bfloat16)  # which teaches NumPy that name
        if found <= _DTYPES.keys() - {"BOOL"}:
            return {name: from_numpy(file.get_tensor(name)) for name in names}
    # Bools have to be checked, and this is the library's only way to hand over raw bytes.
    return load(Path(filename).read_bytes())
