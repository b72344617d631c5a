"""Random tensors for tests that do not use Hypothesis."""

from __future__ import annotations

import math
from collections.abc import Sequence

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import devices, dtypes
from tinygrad_lite.core.shapes import new_shape
from tinygrad_lite.ops.creation import empty
from tinygrad_lite.ops.random import randint


def make_tensor(
    *shape: int | Sequence[int],
    dtype: dtypes.dtype,
    device: devices.Device = None,
    low: float | None = None,
    high: float | None = None,
    requires_grad: bool = False,
    noncontiguous: bool = False,
    exclude_zero: bool = False,
) -> Tensor:
    """Return a tensor that is uniform in [`low`, `high`), drawn from the default generator.

    The range is -9 to 9 by default, and is cut to what the dtype holds. With `noncontiguous`,
    the elements lie two apart. With `exclude_zero`, a 0 becomes the smallest positive normal value.
    """
    devices.require_cpu(device)
    sizes, floating = list(new_shape(shape)), dtypes.to_numpy(dtype).kind in dtypes.FLOATING
    if requires_grad and not floating:
        raise ValueError(f"requires_grad=True needs a floating point dtype, got {dtype}")
    low, high = _interval(dtype, low, high)
    gaps = noncontiguous and math.prod(sizes) > 1
    if gaps:
        sizes[-1] *= 2
    if not floating:
        result = randint(math.ceil(low), math.ceil(high), sizes, dtype=dtype)
    elif high - low < dtypes.finfo(dtype).max:
        result = empty(sizes, dtype=dtype).uniform_(low, high)
    else:  # the width itself would overflow
        result = empty(sizes, dtype=dtype).uniform_(low / 2, high / 2) * 2
    if exclude_zero:
        result[result == 0] = dtypes.finfo(dtype).tiny if floating else 1
    return (result[..., 1::2].detach() if gaps else result).requires_grad_(requires_grad)


def _interval(dtype: dtypes.dtype, low: float | None, high: float | None) -> tuple[float, float]:
    least: float
    beyond: float
    if dtype.is_floating_point:
        least, beyond = dtypes.finfo(dtype).min, dtypes.finfo(dtype).max
    elif dtype is dtypes.bool:
        least, beyond = 0, 2
    else:
        least, beyond = dtypes.iinfo(dtype).min, min(dtypes.iinfo(dtype).max + 1, 2**63 - 1)
    low = -9 if low is None else low
    high = (9 if dtype.is_floating_point else 10) if high is None else high
    if not low < high:
        raise ValueError(f"low must be less than high, got {low} and {high}")
    if high <= least or low >= beyond:
        raise ValueError(f"{dtype} holds [{least}, {beyond}), and nothing in [{low}, {high})")
    return max(low, least), min(high, beyond)
