"""Reading images and volumes at given coordinates (Jaderberg et al., 2015)."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.dtypes import require_same
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.state import array_of
from tinygrad_lite.kernels.pooling import images
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.kernels.runtime.routine import Routine
from tinygrad_lite.nn.functional.filters import cubic_weights
from tinygrad_lite.nn.functional.padding import pad
from tinygrad_lite.ops.creation import linspace
from tinygrad_lite.ops.joining import stack
from tinygrad_lite.ops.pointwise import pointwise
from tinygrad_lite.ops.selection import where

__all__ = ["affine_grid", "grid_sample"]

_MODES, _PADDINGS = ("bilinear", "nearest", "bicubic"), ("zeros", "border", "reflection")
Taps = list[tuple[Tensor, Tensor]]

_MIX = pointwise(
    "mix",
    lambda x, u, y, v: x * u + y * v,
    [
        lambda grad, u: grad * u,
        lambda grad, x: grad * x,
        lambda grad, v: grad * v,
        lambda grad, y: grad * y,
    ],
)


def _inside(position: Tensor, size: int, padding_mode: str, align_corners: bool) -> Tensor:
    """Bring positions within the input, or within reach of the zeros around it."""
    if padding_mode == "zeros":
        return position.clamp(-3, size + 2)
    if padding_mode == "reflection" and size > 1:
        margin, span = (0, size - 1) if align_corners else (0.5, size)
        position = span - margin - ((position + margin) % (2 * span) - span).abs()
    within = (position > 0) & (position < size - 1)
    return where(within, position, position.detach().clamp(0, size - 1))


def _taps(coordinate: Tensor, size: int, mode: str, *edges: Any) -> Taps:
    """Return the indices that points read along one axis, each with its weights."""
    padding_mode, align_corners = edges
    position = (coordinate + 1) * ((size - align_corners) / 2) - 0.5 * (not align_corners)
    if mode != "bicubic" or padding_mode == "zeros":
        position = _inside(position, size, *edges)
    if mode == "nearest":
        position = position.round()
    first = position.detach().floor()
    first = where(first == first, first, 0)  # NaN reads index 0, with a weight of NaN
    fraction = position - first
    if mode == "bicubic":
        neighbours = [_inside(first + step, size, *edges).nan_to_num(0.0) for step in range(-1, 3)]
        weights = cubic_weights(fraction)
    elif mode == "bilinear":
        neighbours, weights = [first, first + 1], [1 - fraction, fraction]
    else:
        neighbours, weights = [first], [1 - fraction]
    # `_sampled` puts a rim of zeros round the input, which shifts every index by 1.
    indices = [(x + 1).clamp(0, size + 1).long() for x in neighbours]
    return list(zip(indices, weights, strict=True))


def _blend(planes: Tensor, axes: list[Taps], start: Any) -> Tensor:
    if not axes:
        return planes.gather(2, start.expand(-1, planes.shape[1], -1))
    first, *rest = axes
    factors = [x for index, weight in first for x in (_blend(planes, rest, index + start), weight)]
    if len(first) == 1:
        return factors[0] * factors[1]
    out = apply(_MIX, *factors[:4])
    return out if len(first) == 2 else out + apply(_MIX, *factors[4:])


def _sampled(input: Tensor, grid: Tensor, *options: Any) -> Tensor:
    coordinates = grid.flatten(1, -2).unsqueeze(1).movedim(-1, 0).contiguous()
    rimmed, axes = pad(input, (1, 1) * grid.shape[-1]), []
    for axis, coordinate in enumerate(coordinates.unbind()[::-1], 2):
        taps = _taps(coordinate, input.shape[axis], *options)
        stride = math.prod(rimmed.shape[axis + 1 :])
        axes.append([(index * stride, weight) for index, weight in taps])
    return _blend(rimmed.flatten(2), axes, 0).unflatten(2, grid.shape[1:-1])


def _sample(wanted: Sequence[bool], x: Array, grid: Array, mode: str, *edges: Any) -> Any:
    padding_mode, align_corners = edges
    if any(wanted) or x.ndim != 4 or mode == "bicubic" or padding_mode != "zeros":
        return None
    if not (x.size and grid.size and x[0, 0].size < 1 << 30):  # the kernel's indices have 32 bits
        return None
    return images.sample(x, grid, mode == "nearest", align_corners), None


_GRID_SAMPLE = Op("grid_sample", Routine(driver=_sample), definition=_sampled)


def grid_sample(
    input: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = None,
) -> Tensor:
    """Read an image at the points (x, y) of `grid`, or a volume at its points (x, y, z).

    -1 and 1 are the outer edges of the input, or with `align_corners` the centres of its corner
    pixels. Beyond them lie zeros, copies of the "border", or the input's "reflection".
    `mode` is "bilinear", "nearest", or for images "bicubic".

    Shapes: input (N, C, H, W) and grid (N, H', W', 2) -> (N, C, H', W'). A volume has D and D'
    before H and H', and 3 in place of 2.

    >>> image, centre = torch.tensor([[[[0.0, 2.0], [4.0, 6.0]]]]), torch.zeros(1, 1, 1, 2)
    >>> F.grid_sample(image, centre, align_corners=False)
    tensor([[[[3.]]]])
    """
    x, points = array_of(input), array_of(grid, "grid")
    rank = x.ndim - 2
    if mode not in _MODES or padding_mode not in _PADDINGS:
        raise ValueError(
            f"grid_sample expects a mode in {_MODES} and a padding_mode in {_PADDINGS}, "
            f"got {mode!r} and {padding_mode!r}"
        )
    fits = rank in (2, 3) and points.ndim == x.ndim and points.shape[:: rank + 1] == (len(x), rank)
    if not fits or 0 in x.shape[2:] or (rank == 3 and mode == "bicubic"):
        raise RuntimeError(
            "grid_sample expects (N, C, H, W) and (N, H', W', 2), or unless bicubic (N, C, D, H, W)"
            f" and (N, D', H', W', 3), got {x.shape} and {points.shape} with mode {mode!r}"
        )
    require_same([x, points])
    if not input.is_floating_point():
        raise RuntimeError(f"grid_sample needs a floating point input, got {input.dtype}")
    if input.element_size() < 4:  # half precision cannot tell neighbouring pixels apart
        wide = grid_sample(input.float(), grid.float(), mode, padding_mode, align_corners)
        return wide.to(input.dtype)
    options = mode, padding_mode, bool(align_corners)
    if input.requires_grad or grid.requires_grad:
        return _sampled(input, grid, *options)
    return apply(_GRID_SAMPLE, input, grid, *options)


def affine_grid(theta: Tensor, size: Sequence[int], align_corners: bool | None = None) -> Tensor:
    """Return the grid with which `grid_sample` gives an output of shape `size`.

    `theta`, of shape (N, 2, 3) or (N, 3, 4), takes an output's coordinates to the input's.
    """
    shape, rank = array_of(theta, "theta").shape, len(size) - 2
    if rank not in (2, 3) or shape != (size[0], rank, rank + 1) or min(size) < 1:
        raise ValueError(
            "affine_grid expects theta (N, 2, 3) with size (N, C, H, W), or (N, 3, 4) with "
            f"(N, C, D, H, W), got {shape} and {tuple(size)}"
        )
    if not theta.is_floating_point():
        raise ValueError(f"affine_grid needs a floating point theta, got {theta.dtype}")
    lines = []
    for axis, count in enumerate(reversed(size[2:])):
        line = linspace(-1, 1, count, dtype=theta.dtype, device=theta.device)
        line = line if align_corners and count > 1 else line * (count - 1) / count
        lines.append(line.reshape(count, *[1] * axis).expand(*size[2:]))
    points = stack([*lines, theta.new_ones(*size[2:])], -1)
    return (points.flatten(0, -2) @ theta.mT).unflatten(1, tuple(size[2:]))
