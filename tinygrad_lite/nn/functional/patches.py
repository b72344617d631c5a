"""Cutting images into patches."""

from __future__ import annotations

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.state import array_of
from tinygrad_lite.nn.functional.padding import pad
from tinygrad_lite.nn.functional.windows import Ints, per_axis
from tinygrad_lite.ops.conversion import contiguous_format

__all__ = ["unfold"]


def unfold(
    input: Tensor, kernel_size: Ints, dilation: Ints = 1, padding: Ints = 0, stride: Ints = 1
) -> Tensor:
    """Copy each patch that a convolution would see of (N, C, H, W) to a column of (N, C·k·k, L)."""
    shape = array_of(input).shape
    sizes, gaps = per_axis("kernel_size", kernel_size, 2), per_axis("dilation", dilation, 2)
    (top, left), steps = per_axis("padding", padding, 2), per_axis("stride", stride, 2)
    if len(shape) not in (3, 4) or 0 in shape[-3:] or min(*sizes, *gaps, top + 1, left + 1) < 1:
        raise RuntimeError(
            f"unfold expects (N, C, H, W) or (C, H, W), a positive kernel_size and dilation, and "
            f"padding >= 0, got {shape}, {kernel_size}, {dilation} and {padding}"
        )
    patches = pad(input, (left, left, top, top)) if top or left else input
    for axis, size, gap, step in zip((-2, -1), sizes, gaps, steps, strict=True):
        dim, extent = len(shape) + axis, (size - 1) * gap + 1
        span = patches.shape[dim] - extent + 1
        if gap > step > 0 and span > 0:  # the gradient fills what is skipped, so skip the smaller
            patches = patches.unfold(dim, span, gap)[..., ::step].transpose(dim, -1)
        else:
            patches = patches.unfold(dim, extent, step)
            patches = patches[..., ::gap] if gap > 1 else patches
    columns = patches.movedim((-4, -3), (-2, -1))
    return columns.clone(memory_format=contiguous_format).flatten(-5, -3).flatten(-2)
