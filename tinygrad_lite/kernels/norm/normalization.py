"""Planning the kernels of the normalisation layers. The arrays of a call have one dtype.

A run declines if a variance is not finite, perhaps only because the squares overflowed.
"""

from __future__ import annotations

import math
from typing import Any

from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.movement.copies import contiguous
from tinygrad_lite.kernels.norm import batch_norm_loops, group_norm_loops
from tinygrad_lite.kernels.norm.batch_norm_loops import WIDEST_BLOCK, Moments
from tinygrad_lite.kernels.norm.group_norm_loops import Sizes
from tinygrad_lite.kernels.rows.sums import down_columns
from tinygrad_lite.kernels.runtime.buffers import Buffer
from tinygrad_lite.kernels.runtime.memory import ceil_div
from tinygrad_lite.kernels.runtime.planner import Planner
from tinygrad_lite.kernels.simd.lanes import VECTOR_BYTES

_ELEMENTS_PER_BLOCK = 1 << 14
# How many examples add their parameter gradients into one row, in the working precision.
_FEWEST_POOLED, _MOST_POOLED = 32, 256
_ELEMENTS_PER_TILE, _DEEPEST_TILE = 2048, 32
# The kernels do not scale, and need an `eps` that hides any square that underflows.
_LEAST_EPS = 1e-30


def _added_up(sums: Any) -> Any:
    """Add up rows that hold the weight's gradient and then the bias's, into two rows."""
    return (down_columns(sums) if len(sums) > 1 else sums).reshape(2, -1)


def _parameter_gradients(sums: Any, *parameters: Buffer | None) -> list[Any]:
    return [
        None if parameter is None else copies.copy(sums[row].reshape(parameter.shape))
        for row, parameter in enumerate(parameters)
    ]


def plan_groups(
    wanted: Any, x: Buffer, weight: Any, bias: Any, sizes: Sizes, eps: float, centred: bool
) -> Any:
    """Normalise each group of each example. The residual holds their moments."""
    if not x.size or eps < _LEAST_EPS:
        return None
    planner, length = x.planner, sizes.channels * sizes.plane
    rows, grain = x.size // length, _ELEMENTS_PER_BLOCK // length + 1
    out = planner.empty(x.shape, x.dtype)
    moments = planner.empty((rows, 3), x.dtype) if any(wanted) else None
    arrays = *map(contiguous, (x, weight, bias)), out, moments
    planner.launch(group_norm_loops.forward(x.dtype), rows, grain, arrays, sizes, eps, centred)
    return (out,) if moments is None else (out, moments)


def plan_group_gradients(
    grad: Buffer, moments: Buffer, x: Buffer, weight: Any, bias: Any, sizes: Sizes, centred: bool
) -> Any:
    """Return the gradients of the input, the weight and the bias."""
    planner, (groups, channels, plane), rows = x.planner, sizes, len(moments)
    examples, grain = rows // groups, _ELEMENTS_PER_BLOCK // (channels * plane) + 1
    # Pooling keeps the table of sums small, but must leave several blocks for the threads.
    fewest = min(_FEWEST_POOLED // plane, examples // 8)
    pooled = min(max(grain // groups, fewest, 1), _MOST_POOLED)
    block = grain if pooled == 1 else pooled * groups * max(grain // (pooled * groups), 1)
    sums = planner.empty((ceil_div(examples, pooled), 2 * groups * channels), x.dtype)
    x_grad = planner.empty(x.shape, x.dtype)
    arrays = *map(contiguous, (x, grad, weight)), x_grad, moments, sums
    planner.launch(group_norm_loops.backward(x.dtype), rows, block, arrays, sizes, pooled, centred)
    return x_grad, *_parameter_gradients(_added_up(sums), weight, bias)


class _Channels:
    """Launches over the channels of an input (N, C, ...). Channels-last images stay that way."""

    def __init__(self, x: Buffer, eps: float) -> None:
        examples, channels, plane = x.shape[0], x.shape[1], math.prod(x.shape[2:])
        self._last = x.ndim > 3 and x.strides[1] == x.itemsize and min(channels, plane) > 1
        self._shape = (examples * plane, channels, 1) if self._last else (examples, channels, plane)
        self._depth = min(_ELEMENTS_PER_TILE // self._shape[2] or 1, _DEEPEST_TILE, self._shape[0])
        self._planner, self._dtype, self._eps, self.x = x.planner, x.dtype, eps, self.arranged(x)

    def arranged(self, array: Buffer) -> Buffer:
        """Return the array as the kernels read it."""
        return contiguous(array.transpose(0, *range(2, array.ndim), 1) if self._last else array)

    def sums(self, grad: Buffer | None, moments: Moments) -> Any:
        """Launch `tile_sums`, and return its row for each chunk."""
        (examples, channels, plane), depth = self._shape, self._depth
        across = min(VECTOR_BYTES // self._dtype.itemsize, channels) if plane == 1 else 1
        chunks, kernel = ceil_div(examples, depth), batch_norm_loops.tile_sums(self._dtype)
        tiles = chunks * ceil_div(channels, across)
        grain = 2 * _ELEMENTS_PER_BLOCK // (depth * across * plane) + 1
        sums = self._planner.empty((chunks, (3 if grad is None else 2) * channels), self._dtype)
        arrays, sizes = (self.x, grad, sums), (*self._shape, depth)
        self._planner.launch(kernel, tiles, grain, arrays, moments, sizes, self._eps)
        return sums

    def statistics(self) -> tuple[Any, ...]:
        """Return the input's three `Moments`, its mean and its unbiased variance."""
        sums, channels = self.sums(None, Moments()), self._shape[1]
        kernel, sizes = batch_norm_loops.join(self._dtype), (*self._shape, self._depth)
        outputs = tuple(self._planner.empty((channels,), self._dtype) for _ in range(5))
        grain = VECTOR_BYTES * (_ELEMENTS_PER_BLOCK // (VECTOR_BYTES * len(sums)) + 1)
        self._planner.launch(kernel, channels, grain, sums, outputs, sizes)
        return outputs

    def write(self, x: Buffer, grad: Any, weight: Any, extra: Any, moments: Moments) -> Any:
        """Launch `write_blocks`, and return its array with the axes in the input's order."""
        examples, channels, plane = self._shape
        width = min(_ELEMENTS_PER_BLOCK // plane or 1, WIDEST_BLOCK, channels)
        depth = 2 * _ELEMENTS_PER_BLOCK // (width * plane) or 1
        blocks = ceil_div(examples, depth) * ceil_div(channels, width)
        out, kernel = self._planner.empty(x.shape, x.dtype), batch_norm_loops.write_blocks(x.dtype)
        arrays, sizes = (x, grad, contiguous(weight), contiguous(extra), out), (*self._shape, depth)
        self._planner.launch(kernel, blocks, 1, arrays, moments, sizes, width, self._eps)
        return out.transpose(0, -1, *range(1, x.ndim - 1)) if self._last else out


def plan_batch(planner: Planner, wanted: Any, x: Buffer, weight: Any, bias: Any, eps: float) -> Any:
    """Normalise each channel, and give its mean and unbiased variance. `Moments` are residuals."""
    if not x.size or eps < _LEAST_EPS:
        return None
    channels = _Channels(x, eps)
    *moments, mean, unbiased = channels.statistics()
    out = channels.write(channels.x, None, weight, bias, Moments(*moments))
    return (out, mean, unbiased), *moments


def plan_batch_gradients(wanted: Any, planner: Planner, grad: Any, *arguments: Any) -> Any:
    """Return the gradients of the input, the weight and the bias, from that of the first output."""
    _, _, centre, drift, variance, x, weight, bias, eps = arguments
    channels, moments = _Channels(x, eps), Moments(centre, drift, variance)
    sums = _added_up(channels.sums(grad := channels.arranged(grad), moments))
    x_grad = channels.write(channels.x, grad, weight, sums, moments) if wanted[0] else None
    return x_grad, *_parameter_gradients(sums, weight, bias)


def plan_frozen(planner: Planner, wanted: Any, x: Buffer, *arguments: Any) -> Any:
    """Normalise each channel by a given mean and variance."""
    weight, bias, mean, variance, eps = arguments
    if not x.size:
        return None
    channels, moments = _Channels(x, eps), Moments(contiguous(mean), None, contiguous(variance))
    return (channels.write(channels.x, None, weight, bias, moments),)


def plan_frozen_gradients(wanted: Any, planner: Planner, grad: Any, *arguments: Any) -> Any:
    """Return the gradients of the input, the weight and the bias."""
    x, weight, bias, mean, variance, eps = arguments
    channels, moments = _Channels(x, eps), Moments(contiguous(mean), None, contiguous(variance))
    sums = _added_up(channels.sums(grad := channels.arranged(grad), moments))
    scaling = Moments(variance=moments.variance)
    x_grad = channels.write(grad, None, weight, None, scaling) if wanted[0] else None
    return x_grad, *_parameter_gradients(sums, weight, bias)
