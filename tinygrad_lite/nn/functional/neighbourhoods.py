"""Norms over windows of neighbouring pixels or channels."""

from __future__ import annotations

import math
from typing import Any

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.state import array_of
from tinygrad_lite.nn.functional import pooling
from tinygrad_lite.nn.functional.options import Ints, per_axis
from tinygrad_lite.nn.functional.padding import pad
from tinygrad_lite.ops.selection import where

__all__ = ["local_response_norm", "lp_pool1d", "lp_pool2d", "lp_pool3d"]


def _power_pooling(rank: int, average: Any, maximum: Any) -> Any:
    def lp_pool(
        input: Tensor,
        norm_type: float,
        kernel_size: Ints,
        stride: Ints | None = None,
        ceil_mode: bool = False,
    ) -> Any:
        """Return `sum(x ** p) ** (1 / p)` of each window. Where that is 0, so is its gradient."""
        if norm_type == 0:
            raise ValueError("norm_type must not be zero")
        if math.isinf(norm_type):
            sign = math.copysign(1, norm_type)
            return sign * maximum(sign * input.abs(), kernel_size, stride, ceil_mode=ceil_mode)
        taps = math.prod(per_axis("kernel_size", kernel_size, rank))
        sums = average(input**norm_type, kernel_size, stride, 0, ceil_mode) * taps
        return where(sums == 0, 0, sums) ** (1 / norm_type)

    lp_pool.__name__ = lp_pool.__qualname__ = f"lp_pool{rank}d"
    return lp_pool


lp_pool1d = _power_pooling(1, pooling.avg_pool1d, pooling.max_pool1d)
lp_pool2d = _power_pooling(2, pooling.avg_pool2d, pooling.max_pool2d)
lp_pool3d = _power_pooling(3, pooling.avg_pool3d, pooling.max_pool3d)


def local_response_norm(
    input: Tensor, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0
) -> Tensor:
    """Divide (N, C, *) by `(k + alpha * m) ** beta`, for the mean square m of `size` channels."""
    shape = array_of(input).shape
    if len(shape) < 3:
        raise ValueError(f"local_response_norm expects 3 or more dimensions, got shape {shape}")
    if 0 in shape:
        return input
    squares = pad((input * input).flatten(2), (0, 0, size // 2, (size - 1) // 2))
    return input / (pooling.avg_pool2d(squares, (size, 1), 1).reshape(shape) * alpha + k) ** beta
