"""Resizing signals and images."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_lite.core.dtypes import FLOATING
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.state import array_of
from tinygrad_lite.kernels.movement.lookups import Lookup
from tinygrad_lite.kernels.pooling import images
from tinygrad_lite.kernels.pooling.axes import Axis, Pooling, Resampling
from tinygrad_lite.kernels.pooling.pooling import Grid
from tinygrad_lite.kernels.runtime import plans
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.kernels.runtime.routine import Routine
from tinygrad_lite.nn.functional.filters import Filter, FilterGrid
from tinygrad_lite.nn.functional.options import Ints, cached, per_axis
from tinygrad_lite.nn.functional.pooling import adaptive_averages, over_windows, summing
from tinygrad_lite.ops.gathering import INDEX_SELECT

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = ["interpolate", "upsample", "upsample_bilinear", "upsample_nearest"]

Factors = float | Sequence[float]

_RANKS = {
    "nearest": (1, 2, 3), "nearest-exact": (1, 2, 3), "area": (1, 2, 3), "linear": (1,),
    "bilinear": (2,), "bicubic": (2,), "lanczos": (2,), "trilinear": (3,),
}  # fmt: skip
_RADII = {"bilinear": 1, "bicubic": 2, "lanczos": 3}
_SHAPES = {1: "(N, C, L)", 2: "(N, C, H, W)", 3: "(N, C, D, H, W)"}
# The sums give each plane a lane of a vector. With most lanes idle, a lookup is faster.
_FEWEST_PLANES_FOR_SUMS, _SMALL_IMAGE = 6, 1 << 10

INTERPOLATE = summing("interpolate")


def _resized(input: Tensor, grid: FilterGrid) -> Tensor:
    if input.is_floating_point():
        return apply(INTERPOLATE, input, grid)
    for one_axis in grid.passes:
        input = (apply(INTERPOLATE, input.double(), one_axis) + 0.5).clamp(0, 255).byte()
    return input


# Cached by axis, since among random crops one side's size repeats far sooner than a whole shape.
@functools.lru_cache(1024, typed=True)
def _table(axis: Any, dtype: np.dtype[Any]) -> images.Table:
    return images.table_of(FilterGrid([axis]).tables(np.dtype(float))[0], dtype)


def _resize(wanted: Sequence[bool], x: Array, grid: FilterGrid) -> Any:
    if any(wanted):
        return None
    return images.resize(x, *(_table(axis, x.dtype) for axis in grid.axes)), None


_RESIZE = Op("resize", Routine(driver=_resize), definition=_resized)


def _axis(size: int, count: int, scale: Any, mode: str, align_corners: bool | None) -> Axis:
    if mode.startswith("nearest"):
        return Resampling(size, count, float(scale), 0.5 * (mode == "nearest-exact"))
    if count == size:
        return Pooling(size, size, 1, 1, 0, 0, 0)
    return Resampling(size, count, float(scale), 0.0 if align_corners else 0.5, True)


def _check_mode(mode: str, shape: tuple[int, ...], align_corners: bool | None) -> None:
    if mode not in _RANKS:
        raise NotImplementedError(f"interpolate supports the modes {list(_RANKS)}, got {mode!r}")
    if len(shape) - 2 not in _RANKS[mode]:
        wanted = " or ".join(_SHAPES[rank] for rank in _RANKS[mode])
        raise NotImplementedError(f"mode {mode!r} takes an input of shape {wanted}, got {shape}")
    if align_corners is not None and not mode.endswith(("linear", "cubic", "lanczos")):
        raise ValueError(f"align_corners is for the linear and cubic modes, got mode {mode!r}")
    if 0 in shape[1:]:
        raise RuntimeError(f"interpolate allows only the batch to be empty, got shape {shape}")


def _one_each(name: str, option: Any, rank: int) -> Sequence[Any]:
    if not isinstance(option, tuple | list):
        return (option,) * rank
    if len(option) != rank:
        raise ValueError(f"{name} must be one number, or one for each of {rank} axes, got {option}")
    return option


@cached
def _grid(input_shape: tuple[int, ...], dtype: np.dtype[Any], *options: Any) -> Grid:
    size, scale_factor, mode, align_corners, recompute_scale_factor, antialias = options
    _check_mode(mode, input_shape, align_corners)
    filters = mode in _RADII
    if mode == "lanczos" and (align_corners or not antialias):
        raise ValueError(
            "mode 'lanczos' needs antialias and no align_corners, "
            f"got antialias={antialias} and align_corners={align_corners}"
        )
    if antialias and not filters:
        raise ValueError(f"antialias is for the modes {list(_RADII)}, got mode {mode!r}")
    if (size is None) == (scale_factor is None):
        raise ValueError(f"give either size or scale_factor, got {size} and {scale_factor}")
    sizes, rank, factors = input_shape[2:], len(input_shape) - 2, None
    if size is None:
        factors = tuple(map(float, _one_each("scale_factor", scale_factor, rank)))
        shape = tuple(math.floor(n * factor) for n, factor in zip(sizes, factors, strict=True))
        factors = None if recompute_scale_factor else factors
    elif recompute_scale_factor:
        raise ValueError(f"recompute_scale_factor needs a scale_factor, got size={size}")
    else:
        shape = per_axis("size", _one_each("size", size, rank), rank)
    in_bytes = filters and dtype == np.uint8
    if dtype.kind not in FLOATING and (filters or mode.endswith("linear")) and not in_bytes:
        raise RuntimeError(f"mode {mode!r} needs a floating point input, got {dtype}")
    if min(shape) < 1 and mode != "area":
        raise RuntimeError(f"interpolate needs an output size above 0, got {shape} from {sizes}")
    axes: list[Any] = []
    real: Any = np.float64 if in_bytes or dtype == np.float64 else np.float32
    wide = antialias or in_bytes or mode == "bicubic"
    for at, (inputs, count) in enumerate(zip(sizes, shape, strict=True)):
        scale = real(1 / factors[at] if factors and count else inputs / max(count, 1))
        if mode == "nearest" and rank == 2 and count in (inputs, 2 * inputs):
            scale = inputs / count  # as PyTorch does for images, even if the factor was 2.1
        if align_corners:
            scale = real(inputs - 1) / real(count - 1) if count > 1 else real(0)
        if wide and (count != inputs or not (antialias or in_bytes)):
            kind = _RADII[mode], bool(align_corners), antialias, in_bytes
            axes.append(Filter(inputs, count, scale, *kind))
        else:
            axes.append(_axis(inputs, count, scale, mode, align_corners))
    return FilterGrid(axes) if wide else Grid(axes)


def _nearest(grid: Grid) -> list[Any]:
    """Return each axis's nearest inputs, which are kept within the budget for plans."""
    if (firsts := plans.root[grid].get(None)) is None:
        firsts = [table.firsts for table in grid.tables(np.dtype(np.float32))]
        plans.root[grid][None] = firsts
        plans.charge(sum(array.nbytes for array in firsts))
    return firsts  # type: ignore[no-any-return]


def interpolate(
    input: Tensor,
    size: Ints | None = None,
    scale_factor: Factors | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """Resize signals, images or volumes to `size`, or by `scale_factor`.

    With s inputs to each output, output i is taken from the position:

        nearest             floor(i s)
        nearest-exact       floor((i + 1/2) s)
        linear, bilinear    (i + 1/2) s - 1/2, between its two neighbours along each axis
        trilinear           the same, in a volume
        bicubic             the same, among its four neighbours along each axis
        lanczos             the same, among six, and only with `antialias`
        area                i s to (i + 1) s, averaged as in adaptive pooling

    `align_corners` instead puts the first and last outputs on the first and last inputs.
    s is 1 / `scale_factor`, or with `size` or `recompute_scale_factor` the ratio of the sizes.
    `antialias` widens a bilinear, bicubic or Lanczos filter by s, so that every input counts.
    These modes also take uint8, which is rounded after each axis.

    Shapes: (N, C, L), (N, C, H, W) or (N, C, D, H, W) -> (N, C, *size). With `scale_factor`, an
    axis of size n becomes floor(n · scale_factor).

    >>> F.interpolate(torch.tensor([[[0.0, 4.0]]]), size=4, mode="linear")
    tensor([[[0., 1., 3., 4.]]])
    """
    x = array_of(input)
    options = size, scale_factor, mode, align_corners, recompute_scale_factor, antialias
    grid = _grid(x.shape, x.dtype, *options)
    if mode == "area":
        return adaptive_averages(input, grid.rank, grid.shape)
    few = grid.rank == 2 and x.shape[0] * x.shape[1] < _FEWEST_PLANES_FOR_SUMS
    if isinstance(grid, FilterGrid) and (x.dtype == np.uint8 or (few and not input.requires_grad)):
        return apply(_RESIZE, input, grid)
    if x.dtype.kind not in FLOATING or (
        few and grid.size > _SMALL_IMAGE and mode.startswith("nearest")
    ):
        for axis, firsts in reversed(list(enumerate(_nearest(grid), 2))):
            input = apply(INDEX_SELECT, input, firsts, Lookup(axis))
        return input
    return over_windows(INTERPOLATE, input, grid)


def upsample(
    input: Tensor,
    size: Ints | None = None,
    scale_factor: Factors | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
) -> Tensor:
    """Call `interpolate`, by its older name."""
    return interpolate(input, size, scale_factor, mode, align_corners)


def upsample_nearest(
    input: Tensor, size: Ints | None = None, scale_factor: Factors | None = None
) -> Tensor:
    """Call `interpolate` in its nearest mode."""
    return interpolate(input, size, scale_factor)


def upsample_bilinear(
    input: Tensor, size: Ints | None = None, scale_factor: Factors | None = None
) -> Tensor:
    """Call `interpolate` in its bilinear mode, with the corners aligned."""
    return interpolate(input, size, scale_factor, "bilinear", True)
