"""Norms and random maxima over windows of neighbouring pixels or channels."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.state import array_of
from tinygrad_lite.nn.functional import pooling
from tinygrad_lite.nn.functional.options import Ints, per_axis
from tinygrad_lite.nn.functional.padding import pad
from tinygrad_lite.ops.creation import arange
from tinygrad_lite.ops.random import rand
from tinygrad_lite.ops.selection import where

__all__ = [
    "fractional_max_pool2d", "fractional_max_pool3d", "local_response_norm", "lp_pool1d",
    "lp_pool2d", "lp_pool3d",
]  # fmt: skip


def _power_pooling(rank: int, average: Any, maximum: Any) -> Any:
    def lp_pool(
        input: Tensor,
        norm_type: float,
        kernel_size: Ints,
        stride: Ints | None = None,
        ceil_mode: bool = False,
    ) -> Any:
        """Return `sum(x ** norm_type) ** (1 / norm_type)` of each window.

        Where that is 0, so is its gradient. `stride` defaults to `kernel_size`.

        Shapes: ([N,] C, *), where each pooled size n becomes `(n - kernel_size) // stride + 1`.
        """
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
    """Divide by `(k + alpha · m) ** beta`, for the mean square m of `size` neighbouring channels.

    Channels beyond the first and the last count as zeros (Krizhevsky et al., 2012).

    Shapes: (N, C, L, *), and the result has the same.
    """
    shape = array_of(input).shape
    if len(shape) < 3:
        raise ValueError(f"local_response_norm expects 3 or more dimensions, got shape {shape}")
    if 0 in shape:
        return input
    squares = pad((input * input).flatten(2), (0, 0, size // 2, (size - 1) // 2))
    return input / (pooling.avg_pool2d(squares, (size, 1), 1).reshape(shape) * alpha + k) ** beta


def _fractional_maxima(
    input: Tensor, taps: Sequence[int], sizes: Sequence[int], draws: Tensor
) -> tuple[Tensor, Tensor]:
    rank = len(taps)
    positions: Any = 0  # each window's inputs: a dimension for each axis, and then one for its taps
    for axis, (size, count) in enumerate(zip(input.shape[-rank:], sizes, strict=True)):
        last, shift = size - taps[axis], draws[..., axis, None]
        step = last / max(count - 1, 1)
        starts = ((arange(count) + shift) * step).long() - (shift * step).long()
        starts[..., -1] = last
        shape = [1] * (2 * rank)
        shape[axis], shape[rank + axis] = count, taps[axis]
        inputs = starts.unsqueeze(-1) + arange(taps[axis])
        positions = positions * size + inputs.reshape(*input.shape[:-rank], *shape)
    positions = positions.flatten(-rank)
    windows = input.flatten(-rank).gather(-1, positions.flatten(-rank - 1)).reshape(positions.shape)
    values, best = windows.max(-1)
    return values, positions.gather(-1, best.unsqueeze(-1)).squeeze(-1)


def _fractional_pooling(rank: int) -> Any:
    def pool(
        input: Tensor,
        kernel_size: Ints,
        output_size: Ints | None = None,
        output_ratio: Any = None,
        return_indices: bool = False,
        _random_samples: Tensor | None = None,
    ) -> Any:
        """Take the maxima of windows at random strides (Graham, 2014).

        Give either `output_size`, or `output_ratio` for that fraction of each size, rounded down.

        Shapes: ([N,] C, *) -> ([N,] C, *output_size).
        """
        shape = array_of(input).shape
        if (output_size is None) == (output_ratio is None):
            raise ValueError(
                f"give either output_size or output_ratio, got {output_size} and {output_ratio}"
            )
        if len(shape) - rank not in (1, 2):
            raise RuntimeError(f"expected {rank + 1} or {rank + 2} dimensions, got shape {shape}")
        if output_size is None:
            output_size = np.multiply(shape[-rank:], output_ratio).astype(int).tolist()
        taps, sizes = (
            per_axis("kernel_size", kernel_size, rank, 1),
            per_axis("output_size", output_size, rank, 1),
        )
        if any(np.add(taps, sizes) - 1 > shape[-rank:]):
            raise RuntimeError(f"{sizes} windows of size {taps} do not fit in shape {shape}")
        planes, draws = (*shape[:-rank], rank), _random_samples
        if draws is None:
            draws = rand(planes, dtype=input.dtype)
        else:  # there may be draws for a larger batch
            draws = draws[: shape[0] if len(planes) == 3 else 1].reshape(planes)
        # PyTorch gives an image's first draw to its width, and a volume's to its depth.
        found = _fractional_maxima(input, taps, sizes, draws.flip(-1) if rank == 2 else draws)
        return found if return_indices else found[0]

    pool.__name__ = pool.__qualname__ = f"fractional_max_pool{rank}d"
    return pool


fractional_max_pool2d, fractional_max_pool3d = map(_fractional_pooling, (2, 3))
