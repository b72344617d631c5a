"""Resizing signals and images."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_lite.core.op import apply
from tinygrad_lite.core.state import array_of
from tinygrad_lite.kernels.movement.lookups import Lookup
from tinygrad_lite.kernels.pooling.pooling import Grid, Windows, cache_grids
from tinygrad_lite.nn.functional.pooling import adaptive_avg_pool1d, adaptive_avg_pool2d
from tinygrad_lite.nn.functional.windows import Ints, per_axis, summing
from tinygrad_lite.ops.gathering import INDEX_SELECT

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = ["interpolate"]

Factors = float | Sequence[float]

_RANKS = {
    "nearest": (1, 2), "nearest-exact": (1, 2), "linear": (1,), "bilinear": (2,), "area": (1, 2),
}  # fmt: skip
# The sums give each plane a lane of a vector. With most lanes idle, a lookup is faster.
_FEWEST_PLANES_FOR_SUMS = 6

INTERPOLATE = summing("interpolate")


def _nearest(size: int, count: int, scale: Any, exact: bool) -> Windows:
    # PyTorch rounds positions to float32 before it takes their floor.
    positions = ((np.arange(count) + 0.5 * exact) * scale).astype(np.float32)
    firsts = np.minimum(positions.astype(np.int64), size - 1)
    return Windows.uniform(size, firsts, np.ones_like(firsts))


def _linear(size: int, count: int, scale: Any, align_corners: bool) -> Windows:
    outputs, real = np.arange(count), type(scale)
    if count == size:
        return Windows.uniform(size, outputs, np.ones_like(outputs))
    if align_corners:
        positions = outputs * (real(size - 1) / real(max(count - 1, 1)))
    else:
        positions = (outputs + 0.5) * scale - 0.5
    positions = positions.astype(real).clip(0, size - 1)
    firsts = np.minimum(positions.astype(np.int64), size - 1)
    weights = np.stack([1 - (positions - firsts), positions - firsts], 1).ravel()
    return Windows(size, firsts, np.minimum(size - firsts, 2), 1, weights, 2 * outputs, 1)


@cache_grids
def _grid(
    sizes: tuple[int, ...],
    dtype: np.dtype[Any],
    shape: tuple[int, ...],
    factors: tuple[float, ...] | None,
    mode: str,
    align_corners: bool,
) -> Grid:
    if min(shape) < 1:
        raise RuntimeError(f"interpolate needs an output size above 0, got {shape} from {sizes}")
    axes = []
    for axis, (size, count) in enumerate(zip(sizes, shape, strict=True)):
        scale = dtype.type(1 / factors[axis] if factors else size / count)
        if mode == "nearest" and len(sizes) == 2 and count in (size, 2 * size):
            scale = size / count  # as PyTorch does for images, even if the factor was 2.1
        if mode.startswith("nearest"):
            axes.append(_nearest(size, count, scale, mode == "nearest-exact"))
        else:
            axes.append(_linear(size, count, scale, align_corners))
    return Grid(axes, dtype)


def _check_mode(mode: str, shape: tuple[int, ...], align_corners: bool | None) -> None:
    if mode not in _RANKS:
        raise NotImplementedError(f"interpolate supports the modes {list(_RANKS)}, got {mode!r}")
    if len(shape) - 2 not in _RANKS[mode]:
        wanted = " or ".join(("(N, C, L)", "(N, C, H, W)")[rank - 1] for rank in _RANKS[mode])
        raise NotImplementedError(f"mode {mode!r} takes an input of shape {wanted}, got {shape}")
    if align_corners is not None and not mode.endswith("linear"):
        raise ValueError(f"align_corners is for the modes linear and bilinear, got mode {mode!r}")
    if 0 in shape[1:]:
        raise RuntimeError(f"interpolate allows only the batch to be empty, got shape {shape}")


def _one_each(name: str, option: Any, rank: int) -> Sequence[Any]:
    if not isinstance(option, tuple | list):
        return (option,) * rank
    if len(option) != rank:
        raise ValueError(f"{name} must be one number, or one for each of {rank} axes, got {option}")
    return option


def interpolate(
    input: Tensor,
    size: Ints | None = None,
    scale_factor: Factors | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """Resize an input of shape (N, C, L) or (N, C, H, W) to `size`, or by `scale_factor`.

    With s inputs to each output, output i is taken from the position:

        nearest             floor(i s)
        nearest-exact       floor((i + 1/2) s)
        linear, bilinear    (i + 1/2) s - 1/2, between its two neighbours along each axis
        area                i s to (i + 1) s, averaged as in adaptive pooling

    `align_corners` instead puts the first and last outputs on the first and last inputs.
    s is 1 / `scale_factor`, or with `size` or `recompute_scale_factor` the ratio of the sizes.
    Other modes, and `antialias`, raise NotImplementedError.
    """
    x = array_of(input)
    _check_mode(mode, x.shape, align_corners)
    if antialias:
        raise NotImplementedError("interpolate does not support antialias=True")
    if (size is None) == (scale_factor is None):
        raise ValueError(f"give either size or scale_factor, got {size} and {scale_factor}")
    sizes, rank, factors = x.shape[2:], x.ndim - 2, None
    if size is None:
        factors = tuple(map(float, _one_each("scale_factor", scale_factor, rank)))
        shape = tuple(math.floor(n * factor) for n, factor in zip(sizes, factors, strict=True))
    elif recompute_scale_factor:
        raise ValueError(f"recompute_scale_factor needs a scale_factor, got size={size}")
    else:
        shape = per_axis("size", _one_each("size", size, rank), rank)
    if mode == "area":
        return (adaptive_avg_pool1d if rank == 1 else adaptive_avg_pool2d)(input, shape)
    options = shape, None if recompute_scale_factor else factors, mode, bool(align_corners)
    floating, nearest = x.dtype.kind == "f", mode.startswith("nearest")
    if not (floating or nearest):
        raise RuntimeError(f"mode {mode!r} needs a floating point input, got {input.dtype}")
    grid = _grid(sizes, x.dtype if floating else np.dtype(np.float32), *options)
    if nearest and (not floating or x.shape[0] * x.shape[1] < _FEWEST_PLANES_FOR_SUMS):
        for axis in reversed(range(rank)):
            input = apply(INDEX_SELECT, input, grid.axes[axis].firsts, Lookup(2 + axis))
        return input
    return apply(INTERPOLATE, input, grid)
