"""Planning the kernels of the normalisation layers. Arrays are non-empty, and of one dtype."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.movement.copies import contiguous
from tinygrad_lite.kernels.norm import (
    batch_norm_loops as batch_norm_kernels,
    group_norm_loops as group_norm_kernels,
)
from tinygrad_lite.kernels.norm.batch_norm_loops import WIDEST_BAND
from tinygrad_lite.kernels.rows.sums import down_columns
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.memory import Array

# The output, and a function from its gradient to those of the input, the weight and the bias.
# None means that a variance was not finite, perhaps only because the squares overflowed.
Normalised = tuple[Array, Callable[[Array], Sequence[Any]]] | None


_ELEMENTS_PER_BLOCK = 1 << 14
# How many examples add their parameter gradients into one row, in the working precision.
_FEWEST_POOLED, _MOST_POOLED = 32, 256
_ELEMENTS_PER_TILE, _DEEPEST_TILE, _VECTOR_BYTES = 2048, 32, 64


def _packed(array: Array | None) -> Array | None:
    return array if array is None or array.flags.c_contiguous else copies.copy(array)


def _added_up(sums: Array) -> Array:
    return down_columns(sums) if len(sums) > 1 else sums[0]


def _parameter_gradients(sums: Array, weight: Array | None, bias: Array | None) -> tuple[Any, Any]:
    half = len(sums) // 2
    return (
        None if weight is None else sums[:half].reshape(weight.shape),
        None if bias is None else sums[half:].reshape(bias.shape),
    )


def by_group(
    x: Array,
    weight: Array | None,
    bias: Array | None,
    sizes: tuple[int, int, int],
    eps: float,
    centred: bool,
    recorded: bool,
) -> Normalised:
    """Normalise each group of each example. `sizes` is (groups, channels in a group, plane).

    The gradients can be had only if the call is `recorded`.
    """
    groups, channels, plane = sizes
    length, dtype = channels * plane, x.dtype
    rows, grain = x.size // length, _ELEMENTS_PER_BLOCK // length + 1
    x, weight = contiguous(x), _packed(weight)
    out, moments = (
        memory.empty(x.shape, dtype),
        memory.empty((rows, 3), dtype) if recorded else None,
    )
    forward = group_norm_kernels.forward(dtype)
    total = forward(rows, grain, x, weight, _packed(bias), out, moments, sizes, eps, centred)

    def pullback(grad: Array) -> Sequence[Any]:
        examples = rows // groups
        # Pooling keeps the table of sums small, but must leave several blocks for the threads.
        wanted = min(_FEWEST_POOLED // plane, examples // 8)
        pooled = min(max(grain // groups, wanted, 1), _MOST_POOLED)
        block = grain if pooled == 1 else pooled * groups * max(grain // (pooled * groups), 1)
        sums = memory.empty((-(-examples // pooled), 2 * groups * channels), dtype)
        slopes = memory.empty(x.shape, dtype)
        backward = group_norm_kernels.backward(dtype)
        grad = contiguous(grad)
        backward(rows, block, x, grad, weight, slopes, moments, sums, sizes, pooled, centred)
        return slopes, *_parameter_gradients(_added_up(sums), weight, bias)

    return (out, pullback) if math.isfinite(total) else None


class _Tiling:
    """How an array of shape (N, C, ...) is cut up. Channels-last images stay that way."""

    def __init__(self, shape: tuple[int, ...], strides: tuple[int, ...], width: int) -> None:
        examples, channels, plane = shape[0], shape[1], math.prod(shape[2:])
        self.channels_last = len(shape) > 3 and strides[1] == width and min(channels, plane) > 1
        if self.channels_last:
            examples, plane = examples * plane, 1
        depth = min(_ELEMENTS_PER_TILE // plane or 1, _DEEPEST_TILE, examples)
        across = min(_VECTOR_BYTES // width, channels) if plane == 1 else 1
        self.sizes = examples, channels, plane, depth
        self.slabs = -(-examples // depth)
        self.tiles = self.slabs * -(-channels // across)
        self.grain = 2 * _ELEMENTS_PER_BLOCK // (depth * across * plane) + 1
        self.band_width = min(_ELEMENTS_PER_BLOCK // plane or 1, WIDEST_BAND, channels)
        depth = 2 * _ELEMENTS_PER_BLOCK // (self.band_width * plane) or 1
        self.band_sizes = examples, channels, plane, depth
        self.bands = -(-examples // depth) * -(-channels // self.band_width)

    def arrange(self, array: Array) -> Array:
        """Return the array as the kernels read it."""
        if self.channels_last:
            array = array.transpose(0, *range(2, array.ndim), 1)
        return contiguous(array)

    def write(self, x: Array, *arguments: Any, eps: float) -> tuple[Array, float]:
        """Run `write_bands`. Return its array, with the axes in the input's order, and its sum."""
        out, kernel = (
            memory.empty(x.shape, x.dtype),
            batch_norm_kernels.write_bands(x.dtype),
        )
        total = kernel(self.bands, 1, x, *arguments, out, self.band_sizes, self.band_width, eps)
        return out.transpose(0, -1, *range(1, x.ndim - 1)) if self.channels_last else out, total

    def sums(self, x: Array, grad: Array | None, statistics: tuple[Any, ...], eps: float) -> Array:
        """Run `tile_sums`, and return its row for each slab."""
        sums = memory.empty((self.slabs, (3 if grad is None else 2) * self.sizes[1]), x.dtype)
        kernel = batch_norm_kernels.tile_sums(x.dtype)
        kernel(self.tiles, self.grain, x, grad, statistics, sums, self.sizes, eps)
        return sums


_tiling = functools.lru_cache(maxsize=1024)(_Tiling)


def batch_statistics(
    x: Array, running_mean: Array | None, running_var: Array | None, momentum: float
) -> Array | None:
    """Return five rows with a column for each channel, or None if a variance is not finite.

    The first two add up to the mean, and the third is the variance. The last two are the next
    running mean and running variance.
    """
    tiling, channels = _tiling(x.shape, x.strides, x.itemsize), x.shape[1]
    sums = tiling.sums(tiling.arrange(x), None, (None, None, None), 0.0)
    table, running = (
        memory.empty((5, channels), x.dtype),
        (_packed(running_mean), _packed(running_var)),
    )
    grain = _VECTOR_BYTES * (_ELEMENTS_PER_BLOCK // (_VECTOR_BYTES * tiling.slabs) + 1)
    join = batch_norm_kernels.join(x.dtype)
    total = join(channels, grain, sums, running, table, tiling.sizes, momentum)
    return table if math.isfinite(total) else None


def by_channel(
    x: Array,
    weight: Array | None,
    bias: Array | None,
    moments: tuple[Array, Array | None, Array],
    eps: float,
    input_wanted: bool,
) -> Normalised:
    """Normalise each channel by `moments`, which is (centre, drift, variance).

    With a drift they are those of `x` and vary with it. With None they are constants.
    """
    tiling = _tiling(x.shape, x.strides, x.itemsize)
    _, drift, variance = moments = contiguous(moments[0]), moments[1], contiguous(moments[2])
    weight = _packed(weight)
    out, total = tiling.write(tiling.arrange(x), None, moments, weight, _packed(bias), eps=eps)

    def pullback(grad: Array) -> Sequence[Any]:
        arranged, grad, slopes = tiling.arrange(x), tiling.arrange(grad), None
        sums = _added_up(tiling.sums(arranged, grad, moments, eps))
        if input_wanted and drift is None:
            slopes, _ = tiling.write(grad, None, (None, None, variance), weight, None, eps=eps)
        elif input_wanted:
            slopes, _ = tiling.write(arranged, grad, moments, weight, sums, eps=eps)
        return slopes, *_parameter_gradients(sums, weight, bias)

    return (out, pullback) if math.isfinite(total) else None
