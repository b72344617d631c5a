"""Moving elements between channels and space."""

from __future__ import annotations

import math
from typing import Any

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.state import array_of
from tinygrad_lite.nn.functional.options import Ints, per_axis
from tinygrad_lite.nn.functional.padding import unfold
from tinygrad_lite.ops.creation import arange
from tinygrad_lite.ops.formats import contiguous_format

__all__ = [
    "channel_shuffle", "fold", "max_unpool1d", "max_unpool2d", "max_unpool3d", "pixel_shuffle",
    "pixel_unshuffle",
]  # fmt: skip


def _copy(view: Tensor) -> Tensor:
    return view.clone(memory_format=contiguous_format)


def pixel_shuffle(input: Tensor, upscale_factor: int) -> Tensor:
    """Turn each run of r² channels into an r × r block of pixels (Shi et al., 2016).

    Shapes: (*, C r², H, W) -> (*, C, H r, W r), where r is `upscale_factor`.
    """
    shape, r = array_of(input).shape, upscale_factor
    if len(shape) < 3 or r < 1 or shape[-3] % (r * r):
        raise RuntimeError(f"pixel_shuffle expects (*, C r², H, W), got {shape} with r={r}")
    *batch, channels, height, width = shape
    blocks = input.reshape(math.prod(shape[:-2]) // (r * r), r, r, height, width)
    pixels = _copy(blocks.permute(0, 3, 1, 4, 2))
    return pixels.view(*batch, channels // (r * r), height * r, width * r)


def pixel_unshuffle(input: Tensor, downscale_factor: int) -> Tensor:
    """Turn each r × r block of pixels into r² channels, which undoes `pixel_shuffle`.

    Shapes: (*, C, H r, W r) -> (*, C r², H, W), where r is `downscale_factor`.
    """
    shape, r = array_of(input).shape, downscale_factor
    if len(shape) < 3 or r < 1 or shape[-2] % r or shape[-1] % r:
        raise RuntimeError(f"pixel_unshuffle expects (*, C, H r, W r), got {shape} with r={r}")
    height, width = shape[-2] // r, shape[-1] // r
    blocks = input.reshape(math.prod(shape[:-2]), height, r, width, r)
    return _copy(blocks.permute(0, 2, 4, 1, 3)).view(*shape[:-3], shape[-3] * r * r, height, width)


def channel_shuffle(input: Tensor, groups: int) -> Tensor:
    """Cut the channels into `groups` equal runs, and interleave those (Zhang et al., 2018).

    Shapes: (N, C, L, *), and the result has the same.
    """
    shape = array_of(input).shape
    if len(shape) < 3 or groups < 1 or shape[1] % groups:
        raise RuntimeError(
            f"channel_shuffle expects (N, C, *) and groups that divide C, got {shape} and {groups}"
        )
    return _copy(input.unflatten(1, (groups, shape[1] // groups)).transpose(1, 2)).flatten(1, 2)


def fold(
    input: Tensor,
    output_size: Ints,
    kernel_size: Ints,
    dilation: Ints = 1,
    padding: Ints = 0,
    stride: Ints = 1,
) -> Tensor:
    """Put each column back where `unfold` took it from, and add up what overlaps.

    Shapes: ([N,] C·kH·kW, L) -> ([N,] C, *output_size), for L patches of size (kH, kW).
    """
    shape, size = array_of(input).shape, per_axis("output_size", output_size, 2, 1)
    pixels = math.prod(size)
    numbered = arange(1, pixels + 1, device=input.device).reshape(1, *size)  # padding gets 0
    positions = unfold(numbered, kernel_size, dilation, padding, stride)
    taps, count = positions.shape
    if len(shape) not in (2, 3) or shape[-2] % taps or shape[-1] != count:
        raise RuntimeError(f"fold expects an input of shape ([N,] C·{taps}, {count}), got {shape}")
    patches = input.reshape(*shape[:-2], shape[-2] // taps, taps * count)
    out = input.new_zeros(*patches.shape[:-1], pixels + 1)
    out.scatter_add_(-1, positions.flatten().expand(patches.shape), patches)
    return _copy(out[..., 1:]).unflatten(-1, size)


def _unpooling(rank: int) -> Any:
    def max_unpool(
        input: Tensor,
        indices: Tensor,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = 0,
        output_size: Any = None,
    ) -> Tensor:
        """Put maxima back at the `indices` that max pooling returned, with zeros elsewhere.

        Pooling takes several sizes to the same one, and `output_size` picks among them.

        Shapes: input and indices ([N,] C, *). Unless `output_size` is given, each pooled size n
        becomes `(n - 1) * stride + kernel_size - 2 * padding`.
        """
        shape, given = array_of(input).shape, array_of(indices, "indices").shape
        if len(shape) - rank not in (1, 2) or given != shape:
            raise RuntimeError(
                f"max_unpool{rank}d expects an input and indices of one shape, with {rank + 1} or "
                f"{rank + 2} dimensions, got {shape} and {given}"
            )
        taps, margins = (
            per_axis("kernel_size", kernel_size, rank),
            per_axis("padding", padding, rank),
        )
        steps = taps if stride is None else per_axis("stride", stride, rank)
        size = [(n - 1) * steps[i] + taps[i] - 2 * margins[i] for i, n in enumerate(shape[-rank:])]
        if output_size is not None:
            usual, size = size, list(output_size[-rank:])
            if len(output_size) not in (rank, rank + 2) or any(
                abs(size[i] - usual[i]) >= steps[i] for i in range(rank)
            ):
                raise ValueError(
                    f"output_size must be within a stride of {usual}, got {output_size}"
                )
        out = input.new_zeros(*shape[:-rank], math.prod(size))
        return out.scatter_(-1, indices.flatten(-rank), input.flatten(-rank)).unflatten(-1, size)

    max_unpool.__name__ = max_unpool.__qualname__ = f"max_unpool{rank}d"
    return max_unpool


max_unpool1d, max_unpool2d, max_unpool3d = map(_unpooling, (1, 2, 3))
