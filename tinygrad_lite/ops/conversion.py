"""Copies, casts and detached aliases."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tinygrad_lite.core import devices, dtypes
from tinygrad_lite.core.builtin_ops import CAST, unchanged
from tinygrad_lite.core.dtypes import FLOATING
from tinygrad_lite.core.meta import meta_like
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.state import TensorState, array_of, wrap
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.ops.formats import (
    ARRANGE,
    BY_RANK,
    contiguous_format,
    has_format,
    memory_format,
    order_of,
    preserve_format,
)

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = [
    "clone", "conj", "detach", "is_complex", "is_conj", "is_floating_point", "numel", "real",
    "resolve_conj", "resolve_neg",
]  # fmt: skip

CLONE = Op("clone", copies.duplicate, [unchanged])
_TO_META = Op("to_copy", lambda x: meta_like(x, x.dtype), [unchanged])


def numel(input: Tensor) -> int:
    """Return the number of elements.

    Shapes: (*) -> an int, the product of the sizes.

    >>> torch.zeros(2, 3).numel()
    6
    """
    return array_of(input).size


def is_floating_point(input: Tensor) -> bool:
    """Tell whether the dtype is a floating one.

    Shapes: (*) -> a bool.

    >>> torch.tensor([1, 2]).is_floating_point(), torch.tensor([1.0]).is_floating_point()
    (False, True)
    """
    return array_of(input).dtype.kind in FLOATING


def clone(input: Tensor, *, memory_format: memory_format = preserve_format) -> Tensor:
    """Return a copy through which gradients flow.

    Shapes: (*) -> (*).

    >>> x = torch.tensor([1, 2])
    >>> x.clone().add_(10), x
    (tensor([11, 12]), tensor([1, 2]))
    """
    if memory_format is not preserve_format:
        return apply(ARRANGE, input, order_of(memory_format, array_of(input)))
    return apply(CLONE, input)


def contiguous(input: Tensor, *, memory_format: memory_format = contiguous_format) -> Tensor:
    """Return the tensor if its elements lie in memory in order, and otherwise such a copy.

    `view` needs that order after a `transpose` or `permute`.

    Shapes: (*) -> (*).

    >>> torch.tensor([[1, 2], [3, 4]]).t().contiguous().view(4)
    tensor([1, 3, 2, 4])
    """
    array = array_of(input)
    if memory_format is not contiguous_format:
        if has_format(array, memory_format):
            return input
        if memory_format is preserve_format:
            raise RuntimeError(f"contiguous needs an order to copy into, got {memory_format}")
        return clone(input, memory_format=memory_format)
    return input if array.flags.c_contiguous else apply(CAST, input, array.dtype)


def detach(input: Tensor) -> Tensor:
    """Return a tensor that shares this one's memory, and has no history.

    No gradient passes through it. Add `clone()` for a copy that later writes do not reach.

    Shapes: (*) -> (*).

    >>> x = torch.tensor(3.0, requires_grad=True)
    >>> torch.autograd.grad(x * x.detach(), x)  # 3, where x * x would give 6
    (tensor(3.),)
    """
    return wrap(array_of(input), input._version_counter)


def cast(input: Tensor, dtype: dtypes.dtype) -> Tensor:
    """Return the tensor in another dtype, or itself if it has that one."""
    element = dtype.numpy if type(dtype) is dtypes.dtype else dtypes.to_numpy(dtype)
    return input if array_of(input).dtype == element else apply(CAST, input, element)


def converted(input: Tensor, dtype: dtypes.dtype) -> Tensor:
    """Do `cast`, but keep the channels last if they were."""
    result, array = cast(input, dtype), input._array
    if result is not input and array.ndim in BY_RANK and not array.flags.c_contiguous:
        if has_format(array, kept := BY_RANK[array.ndim]):
            return clone(result, memory_format=kept)
    return result


def real(input: Tensor) -> Tensor:
    """Return the tensor. Every one is real, and so its own conjugate."""
    array_of(input)
    return input


def is_complex(input: Tensor) -> bool:
    """Return False, as there are no complex dtypes."""
    array_of(input)
    return False


conj = resolve_conj = resolve_neg = real
is_conj = is_complex


def type_as(input: Tensor, other: Tensor) -> Tensor:
    """Return the tensor in the dtype of `other`, and on its device.

    Shapes: (*) -> (*). The shape of `other` does not matter.

    >>> torch.tensor([1, 2]).type_as(torch.ones(5))
    tensor([1., 2.])
    """
    if type(array_of(other, "other")) is not type(array_of(input)):
        return to(input, other)
    dtype = other._array.dtype
    return input if dtype is input._array.dtype else converted(input, dtypes.BY_NUMPY[dtype])


def tensor_type(input: Tensor, dtype: Any = None, non_blocking: bool = False) -> Any:
    """Return a name such as "torch.FloatTensor", or convert to a dtype, such a class or name.

    Shapes: (*) -> (*), or a string if no dtype is given.

    >>> x = torch.tensor([1.5])
    >>> x.type(), x.type(torch.int64)
    ('torch.FloatTensor', tensor([1]))
    """
    if dtype is None:
        return f"torch.{input.dtype.tensor_type}"
    if isinstance(dtype, str):
        names = {f"torch.{known.tensor_type}": known for known in dtypes.ALL}
        if dtype not in names:
            raise ValueError(f"invalid type: {dtype!r}; expected one of {', '.join(names)}")
        dtype = names[dtype]
    elif isinstance(dtype, type) and issubclass(dtype, TensorState):
        dtype = dtypes.get_default_dtype()
    return converted(input, getattr(dtype, "dtype", dtype))


def wanted(
    destinations: tuple[Any, ...], dtype: Any, device: Any
) -> tuple[devices.device | None, dtypes.dtype | None]:
    """Read the arguments of `to`: a device, a dtype, both, or a tensor to match."""
    for destination in destinations:
        if isinstance(destination, TensorState):
            device, dtype = destination.device, destination.dtype  # type: ignore[attr-defined]
        elif isinstance(destination, (dtypes.dtype, type)):
            dtype = destination
        elif destination is not None and type(destination) is not bool:  # that is `non_blocking`
            device = destination
    return (
        None if device is None else devices.usable(device),
        None if dtype is None else dtypes.BY_NUMPY[dtypes.to_numpy(dtype)],
    )


def to(
    input: Tensor,
    *destination: Any,
    dtype: dtypes.dtype | None = None,
    device: devices.Device = None,
    non_blocking: bool = False,
    copy: bool = False,
    memory_format: memory_format | None = None,
) -> Tensor:
    """Convert to a dtype, to a device, or to those of another tensor.

    If nothing has to change, this is the tensor itself, unless `copy`. Floats become integers by
    dropping their fraction. `non_blocking` is only a speed hint.

    Shapes: (*) -> (*).

    >>> torch.tensor([1.9, -1.9]).to(torch.int64)
    tensor([ 1, -1])
    """
    device, dtype = wanted(destination, dtype, device)
    if len(destination) > 2 and type(destination[-2]) is bool:
        copy = destination[-1]
    result = input
    if device is not None and device is not input.device:
        if device is devices.CPU:
            input.tolist()  # raises, as it has no values
        result = apply(_TO_META, input)
    if dtype is not None:
        result = converted(result, dtype)
    if memory_format is not None and memory_format is not preserve_format:
        if not has_format(result._array, memory_format):
            result = clone(result, memory_format=memory_format)
    return clone(input) if copy and result is input else result
