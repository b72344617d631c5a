"""PyTorch's older constructors, one for each dtype."""

from __future__ import annotations

import copyreg
import functools
from typing import Any

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import dtypes
from tinygrad_lite.ops.creation import sized_or_copied

__all__ = [
    "BFloat16Tensor", "BoolTensor", "ByteTensor", "CharTensor", "DoubleTensor", "FloatTensor",
    "HalfTensor", "IntTensor", "LongTensor", "ShortTensor",
]  # fmt: skip


class _TypedTensor(type):
    """Calling such a class makes a plain tensor, and `isinstance` asks about the dtype."""

    dtype: dtypes.dtype

    def __call__(cls, *data_or_sizes: Any) -> Tensor:
        return sized_or_copied(data_or_sizes, cls.dtype)

    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, Tensor) and instance.dtype is cls.dtype


@functools.cache
def _constructor(dtype: dtypes.dtype) -> _TypedTensor:
    doc = f"Make a {dtype.name} tensor from data, or allocate one from sizes."
    return _TypedTensor(
        dtype.tensor_type, (), {"dtype": dtype, "__doc__": doc, "__module__": "torch"}
    )


# They print as PyTorch's, so `pickle` would look for them there.
copyreg.pickle(_TypedTensor, lambda kind: (_constructor, (kind.dtype,)))

FloatTensor = _constructor(dtypes.float32)
DoubleTensor = _constructor(dtypes.float64)
HalfTensor = _constructor(dtypes.float16)
BFloat16Tensor = _constructor(dtypes.bfloat16)
CharTensor = _constructor(dtypes.int8)
ShortTensor = _constructor(dtypes.int16)
IntTensor = _constructor(dtypes.int32)
LongTensor = _constructor(dtypes.int64)
ByteTensor = _constructor(dtypes.uint8)
BoolTensor = _constructor(dtypes.bool)
