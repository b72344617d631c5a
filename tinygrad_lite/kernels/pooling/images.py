"""Resizing and warping images one plane at a time, as a data pipeline does.

An image has too few planes to give each a lane, so here lanes hold neighbouring rows or pixels.
A random crop seldom repeats a size, so nothing is planned.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.pooling.pooling import Windows
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.launch import Kernel, kernel
from tinygrad_lite.kernels.runtime.memory import Array, ceil_div, round_up
from tinygrad_lite.kernels.simd.lanes import INT32, VECTOR_BYTES, Pointer
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.transposes import transpose
from tinygrad_lite.kernels.simd.vectors import gather, lane_count, load, read, store, where, write

Table = tuple[Array, ...]  # each output's first input, their count and first weight; the weights

_INDEX, _FIXED = np.dtype(np.int64), np.dtype(np.int32)
_FRACTION_BITS = 22  # bytes are summed in fixed point, which leaves a bit for overshoot and a sign
_ELEMENTS_PER_BLOCK = 1 << 15


@inline
def _window_sum(x: Pointer, step: Any, table: Any, output: Any) -> Any:
    firsts, counts, offsets, weights = table
    source, factors, total = x + firsts[output] * step, weights + offsets[output], x.blank()
    for tap in range(counts[output]):
        total = total + read(source + tap * step) * factors[tap]
    if total.is_float:
        return total
    rounded = (total + (1 << _FRACTION_BITS - 1)) >> _FRACTION_BITS
    return rounded.intrinsic("smax", 0).intrinsic("smin", 255)


@inline
def _across(
    start: int, stop: int, arrays: Any, shape: Any, pitch: int, splits: int, table: Any
) -> float:
    """Take (images, height, width, channels) to planes whose rows are `pitch` apart."""
    (x, out, spare), (images, height, width, channels, outputs) = arrays, shape
    lanes, length = lane_count(out), width * channels
    bands, columns = ceil_div(height, lanes), spare + start * (length + lanes + pitch) * lanes
    sums = columns + (length + lanes) * lanes
    for task in range(start * images * bands // splits, stop * images * bands // splits):
        image, band = divmod(task, bands)
        top = band * lanes
        for at in range(0, length, lanes):
            source = x + ((image * height + top) * length + at)
            transpose(source, length, height - top, length - at, columns + at * lanes, lanes)
        for channel in range(channels):
            for output in range(outputs):
                total = _window_sum(columns + channel * lanes, channels * lanes, table, output)
                write(sums + output * lanes, total)
            rows = out + ((image * channels + channel) * bands * lanes + top) * pitch
            for at in range(0, outputs, lanes):
                transpose(sums + at * lanes, lanes, outputs - at, lanes, rows + at, pitch)
    return 0.0


@inline
def _down(
    start: int, stop: int, x: Pointer, out: Pointer, shape: Any, pitch: int, table: Any
) -> float:
    (height, outputs, width), lanes = shape, lane_count(x)
    for row in range(start, stop):
        plane, output = divmod(row, outputs)
        for at in range(0, width, lanes):
            total = _window_sum(x + (plane * height * pitch + at), pitch, table, output)
            store(out + (row * width + at), width - at, total)
    return 0.0


@functools.cache
def _resizers(work: np.dtype[Any], dtype: np.dtype[Any]) -> tuple[Kernel, Kernel]:
    table = [_INDEX, _INDEX, _INDEX, work]
    across = kernel(_across, [[dtype, work, work], [int] * 5, int, int, table])
    return across, kernel(_down, [work, dtype, [int] * 3, int, table])


def table_of(windows: Windows, dtype: np.dtype[Any]) -> Table:
    """Lay out windows of adjacent inputs, for resizing images of this dtype."""
    weights, indices = windows.weights, (windows.firsts, windows.counts, windows.offsets)
    if dtype == np.uint8:
        weights, dtype = weights * 2**_FRACTION_BITS, _FIXED
    return *(np.ascontiguousarray(x, _INDEX) for x in indices), weights.astype(dtype)


def resize(x: Array, down: Table, across: Table) -> Array:
    """Sum the windows of (N, C, H, W) across, and then down. Bytes are rounded after each."""
    if x.ndim > 4:  # under `vmap`
        out = resize(x.reshape(-1, *x.shape[-3:]), down, across)
        return out.reshape(x.shape[:-2] + out.shape[-2:])
    work, height, width = down[-1].dtype, len(down[0]), len(across[0])
    first, second = _resizers(work, x.dtype)
    out = memory.empty((*x.shape[:2], height, width), x.dtype)
    interleaved = x.strides[1] == x.itemsize  # as a decoded image is
    source = x.transpose(0, 2, 3, 1) if interleaved else x[..., None]
    source = np.ascontiguousarray(source).reshape(-1, *source.shape[-3:])
    lanes = VECTOR_BYTES // work.itemsize
    rows, pitch = (round_up(size, lanes) for size in (x.shape[2], width))
    splits = min(settings.threads, x.size // _ELEMENTS_PER_BLOCK + 1, len(source) * rows // lanes)
    narrow = memory.empty((*x.shape[:2], rows, pitch), work)
    spare = memory.empty((splits, source[0, 0].size + lanes + pitch, lanes), work)
    first(splits, 1, (source, narrow, spare), (*source.shape, width), pitch, splits, across)
    grain = _ELEMENTS_PER_BLOCK // width + 1
    second(out.size // width, grain, narrow, out, (rows, height, width), pitch, down)
    return out


def _neighbours(coordinate: Any, size: Any, align_corners: Any, nearest: bool) -> list[Any]:
    """Return the pixels that points read along an axis: index, whether inside, and weight."""
    position = (coordinate + 1) * ((size - align_corners) / 2) - 0.5 * (1 - align_corners)
    position = where(position < -3, -3, where(position > size + 2, size + 2, position))
    position = position.intrinsic("roundeven") if nearest else position
    first = where(position == position, position.intrinsic("floor"), 0)
    fraction, index = position - first, first.to(INT32)
    taps = [(index, 1 - fraction), (index + 1, fraction)][: 2 - nearest]
    return [(index, (index >= 0) & (index < size), weight) for index, weight in taps]


@functools.cache
def _sampler(dtype: np.dtype[Any], nearest: bool) -> Kernel:
    @inline
    def body(start: int, stop: int, arrays: Any, shape: Any, align_corners: int) -> float:
        (x, grid, out), (channels, height, width, points) = arrays, shape
        lanes = lane_count(x)
        for task in range(start, stop):
            image, vector = divmod(task, ceil_div(points, lanes))
            left, pairs = points - vector * lanes, grid + 2 * (image * points + vector * lanes)
            low, high = load(pairs, 2 * left, 0.0), load(pairs + lanes, 2 * left - lanes, 0.0)
            xs = low.shuffled(list(range(0, 2 * lanes, 2)), high)
            ys = low.shuffled(list(range(1, 2 * lanes, 2)), high)
            columns = _neighbours(xs, width, align_corners, nearest)
            rows = _neighbours(ys, height, align_corners, nearest)
            for plane in range(image * channels, (image + 1) * channels):
                source, total = x + plane * height * width, x.blank()
                for row, row_inside, row_weight in rows:
                    line = x.blank()
                    for column, inside, weight in columns:
                        pixels = gather(source, row * width + column, inside & row_inside)
                        line = line + pixels * weight
                    total = total + line * row_weight
                store(out + (plane * points + vector * lanes), left, total)
        return 0.0

    return kernel(body, [[dtype] * 3, [int] * 4, int])


def sample(x: Array, grid: Array, nearest: bool, align_corners: bool) -> Array:
    """Read (N, C, H, W) at the points of (N, H', W', 2), with zeros around it."""
    out = memory.empty(x.shape[:2] + grid.shape[1:3], x.dtype)
    points, lanes = grid.shape[1] * grid.shape[2], VECTOR_BYTES // x.itemsize
    count = len(x) * ceil_div(points, lanes)
    grain = _ELEMENTS_PER_BLOCK // (lanes * x.shape[1]) + 1
    arrays = copies.contiguous(x), copies.contiguous(grid), out
    _sampler(x.dtype, nearest)(count, grain, arrays, (*x.shape[1:], points), int(align_corners))
    return out
