"""Plain 3x3 convolutions of many float32 channels, with 16 multiplications in place of 36.

This is F(2x2, 3x3) of Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks" (2015).
It only adds, subtracts and halves, so it rounds about as much as the direct sum, and an output
depends on its own window alone. Larger tiles would save more, and give up both. A difference of
infinities is NaN, so a result that is not finite is declined, as other kinds of layer are.
"""

from __future__ import annotations

import math

import numpy as np

from tinygrad_lite.kernels.conv import winograd_loops as compiled
from tinygrad_lite.kernels.conv.geometry import Geometry
from tinygrad_lite.kernels.conv.winograd_loops import (
    COMPONENTS,
    LANES,
    MOST_TILES,
    SIDE,
    TILE_VECTORS,
)
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.memory import Array

_FEWEST_CHANNELS, _MOST_CHANNELS, _FEWEST_TILES = 16, 1024, 32
_WORTH_A_THREAD = 1 << 15  # tiles times channels times filters
_GRADIENT_TASKS = 16


def _tiles(images: int, height: int, width: int) -> int:
    return images * -(-height // 2) * -(-width // 2)


def _suits(geometry: Geometry, dtype: np.dtype[np.generic]) -> bool:
    """Tell whether the method applies, and there is enough work to pay for its transforms."""
    images, groups, channels, filters, down, across = geometry[:6]
    return (
        _FEWEST_CHANNELS <= channels <= _MOST_CHANNELS
        and _FEWEST_CHANNELS <= filters <= _MOST_CHANNELS
        and all((axis.taps, axis.stride, axis.dilation) == (3, 1, 1) for axis in (down, across))
        and groups == 1
        and _tiles(images, down.outputs, across.outputs) >= _FEWEST_TILES
        and dtype == np.float32
    )


def would_leak(weight: Array, geometry: Geometry) -> bool:
    """Tell whether the method would meet a zero weight, such as a masked filter has.

    The input under it would cancel only to within rounding, and so reach the output.
    """
    if not _suits(geometry, weight.dtype):
        return False
    kernel = compiled.find_zero(weight.dtype)
    return not math.isfinite(kernel(weight.size, 1 << 17, copies.contiguous(weight)))


def _channels_last(array: Array) -> Array:
    return copies.contiguous(array.reshape(-1, *array.shape[-3:]).transpose(0, 2, 3, 1))


def convolve(
    x: Array, weight: Array, bias: Array | None, geometry: Geometry, transposing: bool
) -> Array | None:
    """Return the convolution, or its transpose: a convolution with the filters flipped."""
    if not _suits(geometry, x.dtype):
        return None
    top, left, shape = geometry.down.padding, geometry.across.padding, geometry.output_shape
    steps = 9, 9 * geometry.channels
    if transposing:
        top, left, shape, steps = 2 - top, 2 - left, geometry.input_shape, steps[::-1]
    channels, (filters, height, width) = x.shape[-3], shape[-3:]
    depth, vectors = -(-channels // LANES), -(-filters // LANES)
    # Room for whole panels of up to two vectors, and a spare vector after each component.
    components = memory.empty((vectors + 1, COMPONENTS, depth * LANES + 1, LANES), x.dtype)
    sizes = channels, filters, *steps, transposing
    transform = compiled.filter_components(x.dtype)
    transform(vectors, 256 // channels + 1, weight, components, sizes)

    tiles = _tiles(geometry.images, height, width)
    # Short runs stay in the first cache; long ones read a large weight less often.
    run = min(MOST_TILES if depth * vectors > 16 else 16, TILE_VECTORS // depth // 8 * 8)
    out, x = memory.empty((geometry.images, height, width, filters), x.dtype), _channels_last(x)
    arrays = x, components, bias, out
    grain = _WORTH_A_THREAD // (run * channels * filters) + 1
    kernel, plan = compiled.convolve(x.dtype), (top, left, tiles, run)
    if not math.isfinite(kernel(-(-tiles // run), grain, arrays, x.shape[1:], out.shape[1:], plan)):
        return None
    del x, arrays, components  # their memory can serve for the result
    return copies.copy(out.transpose(0, 3, 1, 2)).reshape(shape)


def weight_gradient(x: Array, y: Array, geometry: Geometry) -> Array | None:
    """Return the weight's gradient in parts to be added, which depend on the shapes alone."""
    if not _suits(geometry, x.dtype):
        return None
    images, _, channels, filters, down, across = geometry[:6]
    x, y, tiles = _channels_last(x), _channels_last(y), _tiles(images, down.outputs, across.outputs)
    squares = -(-channels // SIDE) * -(-filters // SIDE)
    # A part must be long enough to pay for its last transform, and short enough to keep digits.
    parts = max(min(-(-_GRADIENT_TASKS // squares), tiles // 128), -(-tiles // 4096))
    partial = memory.empty((parts, filters * channels * 9), x.dtype)
    plan = (
        down.padding,
        across.padding,
        tiles,
        MOST_TILES if channels * filters > 256 else 16,
        parts,
    )
    kernel = compiled.weight_gradients(x.dtype)
    if not math.isfinite(
        kernel(parts * squares, 1, (x, y, partial), x.shape[1:], y.shape[1:], plan)
    ):
        return None
    return partial
