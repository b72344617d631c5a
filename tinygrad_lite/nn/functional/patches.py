"""Moving pixels between an image's plane and its channels."""

from __future__ import annotations

import operator

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.state import array_of
from tinygrad_lite.nn.functional.padding import pad
from tinygrad_lite.nn.functional.windows import Ints, per_axis

__all__ = ["pixel_shuffle", "pixel_unshuffle", "unfold"]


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
        patches = patches.unfold(len(shape) + axis, (size - 1) * gap + 1, step)
        patches = patches[..., ::gap] if gap > 1 else patches
    return _copied(patches, (0, 3, 4, 1, 2)).flatten(-5, -3).flatten(-2)


def _copied(input: Tensor, order: tuple[int, ...]) -> Tensor:
    """Return a contiguous copy with the last five dimensions in `order`."""
    batch = input.ndim - 5
    moved = input.permute(*range(batch), *[batch + axis for axis in order])
    return moved.clone() if moved.is_contiguous() else moved.contiguous()


def pixel_shuffle(input: Tensor, upscale_factor: int) -> Tensor:
    """Turn (*, C·r·r, H, W) into (*, C, H·r, W·r), each r·r channels becoming a square."""
    shape, r = array_of(input).shape, operator.index(upscale_factor)
    if len(shape) < 3 or r < 1 or shape[-3] % (r * r):
        raise RuntimeError(f"pixel_shuffle expects r > 0 and (*, C·r·r, H, W), got {r} and {shape}")
    squares = input.unflatten(-3, (shape[-3] // (r * r), r, r))
    return _copied(squares, (0, 3, 1, 4, 2)).flatten(-4, -3).flatten(-2)


def pixel_unshuffle(input: Tensor, downscale_factor: int) -> Tensor:
    """Turn (*, C, H·r, W·r) into (*, C·r·r, H, W), undoing `pixel_shuffle`."""
    shape, r = array_of(input).shape, operator.index(downscale_factor)
    if len(shape) < 3 or r < 1 or shape[-2] % r or shape[-1] % r:
        raise RuntimeError(
            f"pixel_unshuffle expects r > 0 and (*, C, H·r, W·r), got {r} and {shape}"
        )
    squares = input.reshape(*shape[:-2], shape[-2] // r, r, shape[-1] // r, r)
    return _copied(squares, (0, 2, 4, 1, 3)).flatten(-5, -3)
