"""Plain 3x3 convolutions of many float32 channels, with 16 multiplications in place of 36.

This is F(2x2, 3x3) of Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks" (2015).
It only adds, subtracts and halves, so it rounds about as much as the direct sum, and an output
depends on its own window alone. Larger tiles would save more, and give up both. A difference of
infinities is NaN, so a result that is not finite is declined, and left to the direct sum.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.conv import winograd_loops as loops
from tinygrad_lite.kernels.conv.declining import decline_if_any, is_zero
from tinygrad_lite.kernels.conv.geometry import Geometry, channels_last
from tinygrad_lite.kernels.conv.winograd_loops import MOST_TILES, PANEL, ROWS, SIDE, Image, Tiling
from tinygrad_lite.kernels.conv.winograd_transforms import COMPONENTS
from tinygrad_lite.kernels.elementwise.symbols import Program
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime.buffers import Buffer
from tinygrad_lite.kernels.runtime.memory import ceil_div
from tinygrad_lite.kernels.runtime.planner import Planner
from tinygrad_lite.kernels.simd import pairs
from tinygrad_lite.kernels.simd.lanes import LANES

_FEWEST_CHANNELS, _MOST_CHANNELS, _FEWEST_TILES = 16, 1024, 32
_FEWEST_TILES_PACKED = 16  # where the filters are transformed ahead of time
_WORTH_A_THREAD = 1 << 15  # tiles times channels times filters
_GRADIENT_TASKS = 16
_FEWEST_TO_ROUND = 64  # channels and filters. With fewer, the transforms take most of the time


def _tiles(images: int, height: int, width: int) -> int:
    return images * ceil_div(height, 2) * ceil_div(width, 2)


def suits(geometry: Geometry, dtype: np.dtype[Any], packed: bool = False) -> bool:
    """Tell whether the method applies, and there is enough work to pay for its transforms."""
    down, across = geometry.down, geometry.across
    return (
        _FEWEST_CHANNELS <= geometry.channels <= _MOST_CHANNELS
        and _FEWEST_CHANNELS <= geometry.filters <= _MOST_CHANNELS
        and all((axis.taps, axis.stride, axis.dilation) == (3, 1, 1) for axis in (down, across))
        and geometry.groups == 1
        and _tiles(geometry.images, down.outputs, across.outputs)
        >= (_FEWEST_TILES_PACKED if packed else _FEWEST_TILES)
        and dtype == np.float32
    )


def _rounding_pays(geometry: Geometry) -> bool:
    return min(geometry.channels, geometry.filters) >= _FEWEST_TO_ROUND and pairs.available()


def decline_zeros(planner: Planner, weight: Buffer) -> None:
    """Stop a run at a zero weight, such as a masked filter has.

    The input under it would cancel only to within rounding, and so reach the output.
    """
    decline_if_any(planner, is_zero, weight)


def transform_weight(
    planner: Planner, weight: Buffer, transposing: bool, rounding: bool = False
) -> Any:
    """Return the components of the filters, which depend on the weight alone."""
    filters, channels = weight.shape[:2]
    if transposing:
        filters, channels = channels, filters
    depth, vectors = ceil_div(channels, LANES << rounding), ceil_div(filters, LANES)
    # Whole panels of up to two vectors, and a spare vector after each component.
    out = planner.empty((vectors + 1, COMPONENTS, depth * LANES + 1, LANES), weight.dtype)
    kernel = loops.filter_components(rounding)
    planner.launch(kernel, vectors * depth, 16, weight, out, (channels, filters, transposing))
    return out


def convolve(
    planner: Planner,
    x: Buffer,
    weight: Buffer,
    bias: Any,
    geometry: Geometry,
    transposing: bool,
    rounding: bool = False,
) -> Any:
    """State the convolution, or its transpose: a convolution with the filters flipped."""
    top, left, shape = geometry.down.padding, geometry.across.padding, geometry.output_shape
    if transposing:
        top, left, shape = 2 - top, 2 - left, geometry.input_shape
    rounding = rounding and _rounding_pays(geometry)
    components = transform_weight(planner, weight, transposing, rounding)
    out = planner.empty(shape, x.dtype)
    inputs = channels_last(x)
    if x.size <= out.size and not inputs.flags.c_contiguous:  # the result's memory is free so far
        inputs = copies.write(out.reshape(-1)[: x.size].reshape(inputs.shape), inputs)
    outputs = planner.empty(channels_last(out).shape, x.dtype)
    launch(planner, (inputs, components, bias, None), outputs, (top, left), rounding)
    copies.write(channels_last(out), outputs)
    return out


def launch(
    planner: Planner,
    operands: Any,
    outputs: Any,
    padding: tuple[int, int],
    rounding: bool = False,
    finish: Program | None = None,
) -> None:
    """State the convolution of images whose channels come last, with so much padding.

    The operands are the inputs, the filters' components, the bias, and what `finish` also reads.
    """
    source, target = Image(*operands[0].shape[1:]), Image(*outputs.shape[1:])
    depth, vectors = ceil_div(source.channels, LANES << rounding), ceil_div(target.channels, LANES)
    tiles, threads = _tiles(len(outputs), target.height, target.width), settings.threads
    # Blocks of one tile fewer serve where they come out even, and many rows would be idle.
    rows = ROWS - 1 if -tiles % ROWS * 16 > tiles and tiles % (ROWS - 1) == 0 else ROWS
    # Short runs stay in the first cache; long ones read a large weight less often.
    longest = MOST_TILES if depth * vectors > 16 else 16
    run = min(longest, loops.TILE_VECTORS // depth) // rows * rows
    runs = ceil_div(tiles, run)
    # With few runs, threads take different filters and each transforms the same inputs.
    span = ceil_div(target.channels, PANEL * (threads if runs < 4 * threads else 1)) * PANEL
    grain = max(_WORTH_A_THREAD // (run * source.channels * span) + 1, runs // (16 * threads))
    arrays = *map(copies.contiguous, operands), outputs
    tiling = Tiling(source, target, *padding, tiles, run)
    tasks = runs * ceil_div(target.channels, span)
    planner.launch(loops.convolve(rounding, rows, finish), tasks, grain, arrays, tiling, span)


def weight_gradient(
    planner: Planner, x: Buffer, y: Buffer, geometry: Geometry, rounding: bool = False
) -> Any:
    """State the weight's gradient as partial sums, whose number depends on the shapes alone."""
    channels, filters = geometry.channels, geometry.filters
    x, y = copies.contiguous(channels_last(x)), copies.contiguous(channels_last(y))
    tiles, squares = _tiles(*y.shape[:3]), ceil_div(channels, SIDE) * ceil_div(filters, SIDE)
    # A split must be long enough to pay for its last transform, and short enough to keep digits.
    splits = max(min(ceil_div(_GRADIENT_TASKS, squares), tiles // 128), ceil_div(tiles, 4096))
    partials = planner.empty((splits, filters * channels * 9), x.dtype)
    rounding = rounding and _rounding_pays(geometry)
    run = MOST_TILES << rounding if channels * filters > 256 else 16
    padding = geometry.down.padding, geometry.across.padding
    tiling = Tiling(Image(*x.shape[1:]), Image(*y.shape[1:]), *padding, tiles, run)
    kernel = loops.weight_gradients(rounding)
    planner.launch(kernel, splits * squares, 1, (x, y, partials), tiling, splits)
    return partials
