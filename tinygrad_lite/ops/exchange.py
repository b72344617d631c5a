"""Sharing memory with other libraries, through the buffer protocol and DLPack."""

from __future__ import annotations

import types
from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_lite.core import devices, dtypes
from tinygrad_lite.core.state import TensorState
from tinygrad_lite.ops.creation import from_numpy, tensor

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = ["asarray", "from_dlpack", "frombuffer", "to_dlpack"]


def frombuffer(
    buffer: Any,
    *,
    dtype: dtypes.dtype,
    count: int = -1,
    offset: int = 0,
    requires_grad: bool = False,
) -> Tensor:
    """Return a vector that shares the memory of a buffer, from `offset` bytes on."""
    array = np.frombuffer(buffer, dtypes.to_numpy(dtype), count, offset)
    return from_numpy(array).requires_grad_(requires_grad)


def asarray(
    obj: Any,
    *,
    dtype: dtypes.dtype | None = None,
    device: devices.Device = None,
    copy: bool | None = None,
    requires_grad: bool | None = None,
) -> Tensor:
    """Convert to a tensor, sharing memory unless `copy`. With `copy=False`, share it or raise."""
    shared: Any
    if isinstance(obj, TensorState):
        shared = obj
    elif isinstance(obj, np.ndarray):
        shared = from_numpy(obj)
    elif hasattr(obj, "__dlpack__") or type(obj).__name__ == "PyCapsule":
        shared = from_dlpack(obj)
    elif not isinstance(obj, np.generic) and _is_buffer(obj):
        shared = frombuffer(obj, dtype=dtype or dtypes.get_default_dtype())
    else:
        shared = None
    if shared is None:
        out = tensor(obj, dtype=dtype, device=device)
    else:
        out = shared.to(device=device, dtype=dtype, copy=bool(copy))
    if copy is False and out is not shared:
        raise ValueError(f"can't alias a {type(obj).__name__} as {out.dtype} on {out.device}")
    if requires_grad is None or requires_grad == out.requires_grad:
        return out
    return out.requires_grad_() if requires_grad else out.detach()


def _is_buffer(obj: Any) -> bool:
    try:
        memoryview(obj).release()
    except TypeError:
        return False
    return True


def export(self: Tensor, **options: Any) -> Any:
    """Serve as `__dlpack__`."""
    if self.requires_grad:
        raise BufferError("Can't export tensors that require gradient, use tensor.detach()")
    return self.numpy().__dlpack__(**options)


def to_dlpack(tensor: Tensor) -> Any:
    """Return a DLPack capsule that shares the tensor's memory."""
    return export(tensor.detach())


def from_dlpack(
    ext_tensor: Any, *, device: devices.Device = None, copy: bool | None = None
) -> Tensor:
    """Share the memory of another library's array, or of a DLPack capsule."""
    devices.require_cpu(device)
    if isinstance(ext_tensor, TensorState):  # NumPy would not pass bfloat16 on
        array = ext_tensor.numpy()  # type: ignore[attr-defined]
    elif type(ext_tensor).__name__ == "PyCapsule":
        array = np.from_dlpack(types.SimpleNamespace(__dlpack__=lambda **_: ext_tensor))
        if "versioned" not in repr(ext_tensor):  # these have no flag for it, and count as writable
            interface = array.__array_interface__ | {"data": (array.ctypes.data, False)}
            array = np.asarray(types.SimpleNamespace(__array_interface__=interface, kept=array))
    else:
        array = np.from_dlpack(ext_tensor, copy=False if copy is False else None)
    return from_numpy(array.copy() if copy else array)
