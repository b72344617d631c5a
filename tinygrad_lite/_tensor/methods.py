"""All the ops that are bound as methods. Type checkers read the stub beside this file."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tinygrad_lite._tensor.elementwise import ElementwiseMethods
from tinygrad_lite._tensor.reductions import ReductionMethods
from tinygrad_lite._tensor.shapes import ShapeMethods
from tinygrad_lite.core import dtypes
from tinygrad_lite.ops import conversion, in_place

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor


def _cast_to(dtype: dtypes.dtype) -> Callable[..., Tensor]:
    def method(self: Tensor, *, memory_format: Any = None) -> Tensor:
        if memory_format is None and self._array.ndim < 4:
            return conversion.cast(self, dtype)
        return conversion.to(self, dtype, memory_format=memory_format)

    method.__doc__ = f"""Convert to {dtype.name}. A tensor that has that dtype is returned as it is.

    Shapes: (*) -> (*).

    >>> torch.tensor([2.7]).long().float()
    tensor([2.])
    """
    return method


class Methods(ElementwiseMethods, ReductionMethods, ShapeMethods):
    """Part of `Tensor`."""

    __slots__ = ()

    numel = nelement = conversion.numel
    is_floating_point = conversion.is_floating_point

    # Filling
    copy_ = in_place.copy_
    fill_ = in_place.fill_
    zero_ = in_place.zero_

    # Copies and casts
    clone = conversion.clone
    contiguous = conversion.contiguous
    detach = conversion.detach
    to = conversion.to
    type = conversion.tensor_type
    type_as = conversion.type_as
    float = _cast_to(dtypes.float32)
    double = _cast_to(dtypes.float64)
    half, bfloat16 = _cast_to(dtypes.float16), _cast_to(dtypes.bfloat16)
    int = _cast_to(dtypes.int32)
    long = _cast_to(dtypes.int64)
    short = _cast_to(dtypes.int16)
    char = _cast_to(dtypes.int8)
    byte = _cast_to(dtypes.uint8)
    bool = _cast_to(dtypes.bool)
