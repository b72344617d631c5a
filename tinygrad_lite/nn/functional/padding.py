"""Extending or cropping the last dimensions of a tensor, and cutting images into patches."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.state import array_of
from tinygrad_lite.kernels.movement.padding import Padding, extend, fold
from tinygrad_lite.nn.functional.options import Ints, per_axis
from tinygrad_lite.ops.formats import contiguous_format

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = ["pad", "unfold"]

_MODES = ("constant", "reflect", "replicate", "circular")


def _check_axis(size: int, before: int, after: int, mode: str) -> None:
    kept, widest = size + min(before, 0) + min(after, 0), max(before, after)
    if mode in ("constant", "circular") and kept < 0:
        problem = "crops more than there is"
    elif mode in ("reflect", "replicate") and size + before + after < 1:
        problem = "leaves nothing"
    elif mode == "reflect" and widest >= size:
        problem = "should be less than the size"
    elif mode == "circular" and widest > kept:
        problem = "would wrap around more than once"
    else:
        return
    raise RuntimeError(
        f"{mode} padding ({before}, {after}) of a dimension of size {size} {problem}"
    )


@functools.lru_cache(maxsize=1024)
def _checked(shape: tuple[int, ...], amounts: tuple[int, ...], mode: str) -> Padding:
    count, odd = divmod(len(amounts), 2)
    if odd or count > len(shape):
        raise RuntimeError(
            f"pad expects two amounts for each padded dimension of shape {shape}, got {amounts}"
        )
    leading = len(shape) - count
    if mode not in _MODES:
        raise NotImplementedError(f"the padding mode must be one of {_MODES}, got {mode!r}")
    if mode != "constant" and not (1 <= count <= 3 and 1 <= leading <= 2):
        raise NotImplementedError(
            f"{mode} padding covers the 1 to 3 dimensions that follow (N, C) or (C,), got "
            f"{len(amounts)} amounts for shape {shape}"
        )
    if mode in ("reflect", "replicate") and 0 in shape[leading - 1 :]:
        raise RuntimeError(f"{mode} padding allows only the batch to be empty, got shape {shape}")
    axes = list(zip(shape[leading:], amounts[-2::-2], amounts[::-2], strict=True))
    for axis in axes:
        _check_axis(*axis, mode)
    return Padding(shape, (*shape[:leading], *map(sum, axes)), axes, mode)


PAD: Op = Op("pad", extend, [lambda grad, padding: UNPAD(grad, padding)])
UNPAD: Op = Op("unpad", fold, [lambda grad, padding: PAD(grad, padding, 0)])


def pad(
    input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> Tensor:
    """Pad the last dimensions by `pad = (left, right, top, bottom, ...)`. Negative amounts crop.

    Padding 1 2 3 by (2, 1) gives, for each `mode`:

        constant    0 0 1 2 3 0    (or `value` in place of 0)
        reflect     3 2 1 2 3 2
        replicate   1 1 1 2 3 3
        circular    2 3 1 2 3 1

    Shapes: (*, H, W) -> (*, top + H + bottom, left + W + right), and so on. The last three modes
    pad all the dimensions after (N, C) or (C,), of which there may be 1 to 3.

    >>> F.pad(torch.tensor([[1, 2, 3]]), (2, 0, 0, 1))
    tensor([[0, 0, 1, 2, 3],
            [0, 0, 0, 0, 0]])
    """
    x = array_of(input)
    padding = _checked(x.shape, tuple(map(operator.index, pad)), mode)
    if not value:
        return apply(PAD, input, padding, 0)
    if mode != "constant":
        raise RuntimeError(f"only constant padding takes a value, got {value} with mode {mode!r}")
    if x.dtype.kind in "iu" and not np.iinfo(x.dtype).min <= value <= np.iinfo(x.dtype).max:
        raise RuntimeError(f"the padding value {value} does not fit in {input.dtype}")
    return apply(PAD, input, padding, value if isinstance(value, int) else float(value))


def unfold(
    input: Tensor, kernel_size: Ints, dilation: Ints = 1, padding: Ints = 0, stride: Ints = 1
) -> Tensor:
    """Copy each patch that `conv2d` would see, with these options, to a column.

    Shapes: ([N,] C, H, W) -> ([N,] C·kH·kW, L), for L patches of size (kH, kW).

    >>> F.unfold(torch.tensor([[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]]), kernel_size=2).T
    tensor([[1., 2., 4., 5.],
            [2., 3., 5., 6.]])
    """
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
        # `unfold` takes one spacing and a slice takes the other. The slice's gradient has room for
        # all that it skips, so it gets the smaller spacing.
        if gap > step > 0 and span > 0:
            patches = patches.unfold(dim, span, gap)[..., ::step].transpose(dim, -1)
        else:
            patches = patches.unfold(dim, extent, step)
            patches = patches[..., ::gap] if gap > 1 else patches
    columns = patches.movedim((-4, -3), (-2, -1))
    return columns.clone(memory_format=contiguous_format).flatten(-5, -3).flatten(-2)
