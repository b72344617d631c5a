"""Copies, casts and detached aliases."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tinygrad_lite.core import devices, dtypes
from tinygrad_lite.core.builtin_ops import CAST
from tinygrad_lite.core.primitive import Primitive, apply
from tinygrad_lite.core.state import TensorState, array_of, wrap
from tinygrad_lite.kernels import memory
from tinygrad_lite.ops.pointwise import unchanged

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = [
    "clone", "detach",
]  # fmt: skip

CLONE = Primitive("clone", lambda x: memory.copy_like(x, x), [unchanged])


def clone(input: Tensor) -> Tensor:
    """Return a copy through which gradients flow."""
    return apply(CLONE, input)


def contiguous(input: Tensor) -> Tensor:
    """Return the tensor if its elements lie in memory in order, and otherwise such a copy."""
    array = array_of(input)
    return input if array.flags.c_contiguous else apply(CAST, input, array.dtype)


def detach(input: Tensor) -> Tensor:
    """Return a tensor that shares this one's memory, and has no history."""
    return wrap(array_of(input), input._version_counter)


def cast(input: Tensor, dtype: dtypes.dtype) -> Tensor:
    """Return the tensor in another dtype, or itself if it has that one."""
    element = dtypes.to_numpy(dtype)
    return input if array_of(input).dtype == element else apply(CAST, input, element)


def type_as(input: Tensor, other: Tensor) -> Tensor:
    """Return the tensor in the dtype of `other`."""
    return cast(input, dtypes.BY_NUMPY[array_of(other, "other").dtype])


def tensor_type(input: Tensor, dtype: Any = None, non_blocking: bool = False) -> Any:
    """Return a name such as "torch.FloatTensor", or convert to a dtype, such a class or name."""
    names = {f"torch.{known.tensor_type}": known for known in dtypes.BY_NUMPY.values()}
    if dtype is None:
        return f"torch.{input.dtype.tensor_type}"
    if isinstance(dtype, str):
        if dtype not in names:
            raise ValueError(f"invalid type: {dtype!r}; expected one of {', '.join(names)}")
        return cast(input, names[dtype])
    if isinstance(dtype, type) and issubclass(dtype, TensorState):
        return cast(input, dtypes.get_default_dtype())
    return cast(input, getattr(dtype, "dtype", dtype))


def wanted_dtype(destinations: tuple[Any, ...], dtype: Any, device: Any) -> dtypes.dtype | None:
    """Read the arguments of `to`: a dtype, a device, both, or a tensor to match."""
    devices.require_cpu(device)
    for destination in destinations:
        if isinstance(destination, TensorState):
            dtype = dtypes.BY_NUMPY[destination._array.dtype]
        elif isinstance(destination, dtypes.dtype | type):
            dtype = destination
        else:
            devices.require_cpu(destination)
    return None if dtype is None else dtypes.BY_NUMPY[dtypes.to_numpy(dtype)]


def to(
    input: Tensor,
    *destination: Any,
    dtype: dtypes.dtype | None = None,
    device: devices.Device = None,
    non_blocking: bool = False,
    copy: bool = False,
) -> Tensor:
    """Convert to a dtype, to a device, or to those of another tensor."""
    result = cast(input, wanted_dtype(destination, dtype, device) or input.dtype)
    return clone(input) if copy and result is input else result
