"""Normalising each channel across a batch.

The input is (examples, channels, plane), and is cut into chunks of `depth` examples.

Sums are taken over tiles: a chunk of one channel or, with a plane of 1, of a vector's worth of
channels. Either way a statistic is a vector in which each lane holds its channel's. Results are
written by blocks, which are chunks of many channels, so that memory is visited in order.
"""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite.kernels.norm.moments import Line, item_or, load_or, paired_sums, write_line
from tinygrad_lite.kernels.runtime.launch import Kernel, kernel
from tinygrad_lite.kernels.runtime.memory import ceil_div
from tinygrad_lite.kernels.simd.elementary import multiply_add
from tinygrad_lite.kernels.simd.lanes import VECTOR_BYTES, Pointer
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.running_sums import add_exactly
from tinygrad_lite.kernels.simd.vectors import (
    filled,
    given,
    lane_count,
    lane_max,
    lane_sum,
    load,
    read,
    reserve,
    store,
    write,
)

WIDEST_BLOCK = 1024  # channels

_block_scratch = reserve(WIDEST_BLOCK * 8 // VECTOR_BYTES)


class Moments(NamedTuple):
    """An array of each, with an element for each channel. None stands for 0, 0 and 1."""

    centre: Any = None
    drift: Any = None
    variance: Any = None


Sizes = tuple[int, int, int, int]  # examples, channels, plane, depth


@inline
def _locate(x: Pointer, sizes: Sizes, number: int) -> Any:
    """Return a tile's chunk, first channel, count of channels, offset and extent."""
    examples, channels, plane, depth = sizes
    width = lane_count(x) if plane == 1 else 1
    chunk, column = divmod(number, ceil_div(channels, width))
    channel = column * width
    count = min(width, channels - channel)
    tile = min(depth, examples - chunk * depth), channels * plane, count * plane
    return chunk, channel, count, (chunk * depth * channels + channel) * plane, tile


@inline
def _by_channel(values: Pointer, at: int, count: int, default: float) -> Any:
    if count == 1:
        return filled(values, item_or(values, at, default))
    return load_or(values, at, count, default)


@inline
def _over_plane(sums: Any, x: Pointer, plane: int) -> Any:
    return sums if plane == 1 else filled(x, lane_sum(sums))


@inline
def _tile_sums(
    start: int, stop: int, arrays: Any, moments: Moments, sizes: Sizes, eps: float
) -> float:
    x, grad, sums = arrays
    _, channels, plane, _ = sizes
    for number in range(start, stop):
        chunk, channel, count, at, tile = _locate(x, sizes, number)
        rows, _, length = tile
        ahead = max(length, 2 * lane_count(x))
        if given(grad):
            centre = _by_channel(moments.centre, channel, count, 0.0)
            plain, paired = paired_sums(x + at, grad + at, None, tile, centre, ahead)
            paired -= plain * _by_channel(moments.drift, channel, count, 0.0)
            scale = 1 / (_by_channel(moments.variance, channel, count, 1.0) + eps).intrinsic("sqrt")
            first, second = _over_plane(paired * scale, x, plane), _over_plane(plain, x, plane)
            target = sums + (2 * chunk * channels + channel)
        else:
            centre = first = second = filled(x, 0)
            for attempt in range(2):
                gaps, squares = paired_sums(x + at, None, None, tile, centre, ahead)
                first, second = _over_plane(gaps, x, plane), _over_plane(squares, x, plane)
                drift = first / (rows * plane)
                if attempt or lane_max(drift * first * 2 - second) <= 0:
                    break
                centre = drift
            target = sums + (3 * chunk * channels + channel)
            store(target + 2 * channels, count, centre)
        store(target, count, first)
        store(target + channels, count, second)
    return 0.0


@inline
def _join(start: int, stop: int, sums: Pointer, outputs: Any, sizes: Sizes) -> float:
    examples, channels, plane, depth = sizes
    chunks, size, zero = ceil_div(examples, depth), examples * plane, filled(sums, 0)
    total = 0.0
    for channel in range(start, stop, lane_count(sums)):
        count = min(lane_count(sums), stop - channel)
        origin, moved = load(sums + (2 * channels + channel), count, 0.0), zero
        for chunk in range(chunks):
            members = min(depth, examples - chunk * depth) * plane
            own = sums + (3 * chunk * channels + channel)
            moved += (
                load(own, count, 0.0) + (load(own + 2 * channels, count, 0.0) - origin) * members
            )
        centre = origin + moved / size
        gaps = squares = gaps_error = squares_error = zero
        for chunk in range(chunks):
            members = min(depth, examples - chunk * depth) * plane
            own = sums + (3 * chunk * channels + channel)
            own_gaps, step = load(own, count, 0.0), load(own + 2 * channels, count, 0.0) - centre
            new_gaps = own_gaps + step * members
            new_squares = load(own + channels, count, 0.0) + step * (own_gaps + new_gaps)
            gaps, gaps_error = add_exactly(gaps, gaps_error, new_gaps)
            squares, squares_error = add_exactly(squares, squares_error, new_squares)
        drift = (gaps + gaps_error) / size
        variance = abs((squares + squares_error) / size - drift * drift)
        results = centre, drift, variance, centre + drift, variance * size / (size - 1)
        for output, result in zip(outputs, results, strict=True):
            store(output + channel, count, result)
        total += lane_sum(variance)
    return total


@inline
def _write_block(x: Pointer, grad: Any, out: Pointer, lines: Any, count: int, plane: int) -> None:
    """Write `count` channels of one example, each by its own line."""
    centres, factors, offsets, gains = lines
    for at in range(0, count if plane == 1 else 0, lane_count(x)):
        left = count - at
        gap = load(x + at, left, 0.0) - read(centres + at)
        result = multiply_add(gap, read(factors + at), read(offsets + at))
        if grad is not None:
            result = multiply_add(load(grad + at, left, 0.0), read(gains + at), result)
        store(out + at, left, result)
    for channel in range(count if plane > 1 else 0):
        at, line = channel * plane, Line(*[filled(x, each[channel]) for each in lines])
        write_line(x + at, None if grad is None else grad + at, out + at, plane, line)


@inline
def _write_blocks(
    start: int, stop: int, arrays: Any, moments: Moments, sizes: Sizes, width: int, eps: float
) -> float:
    x, grad, weight, extra, out = arrays
    examples, channels, plane, depth = sizes
    share, lanes, faults = 1 / (examples * plane), lane_count(x), filled(x, 0)
    lines = _block_scratch(x), _block_scratch(x), _block_scratch(x), _block_scratch(x)
    for number in range(start, stop):
        chunk, block = divmod(number, ceil_div(channels, width))
        first = block * width
        count = min(width, channels - first)
        for at in range(0, count, lanes):
            channel, left = first + at, count - at
            variance = load(moments.variance + channel, left, 1.0)
            scale = 1 / (variance + eps).intrinsic("sqrt")
            factor = gain = scale * load_or(weight, channel, left, 1.0)
            offset = load_or(extra, channel, left, 0.0)
            if given(grad):
                factor = -gain * (scale * (offset * share))
                offset = -gain * (load(extra + (channels + channel), left, 0.0) * share)
            offset -= load_or(moments.drift, channel, left, 0.0) * factor
            line = Line(load_or(moments.centre, channel, left, 0.0), factor, offset, gain)
            for target, vector in zip(lines, line, strict=True):
                write(target + at, vector)
            faults += variance * 0
        for example in range(chunk * depth, min(chunk * depth + depth, examples)):
            at = (example * channels + first) * plane
            if given(grad):
                _write_block(x + at, grad + at, out + at, lines, count, plane)
            else:
                _write_block(x + at, None, out + at, lines, count, plane)
    return np.float64(lane_sum(faults))


@functools.cache
def tile_sums(dtype: np.dtype[Any]) -> Kernel:
    """Build the kernel that fills a row of `sums` for each chunk.

    Given `grad`, a row holds the gradients of the weight and of the bias. Otherwise it holds the
    sums of the gaps, the sums of their squares, and the centres that they are measured from.
    """
    return kernel(_tile_sums, [[dtype] * 3, Moments(*[dtype] * 3), [int] * 4, float])


@functools.cache
def join(dtype: np.dtype[Any]) -> Kernel:
    """Build the kernel that turns sums into `Moments`, the mean and the unbiased variance."""
    return kernel(_join, [dtype, [dtype] * 5, [int] * 4])


@functools.cache
def write_blocks(dtype: np.dtype[Any]) -> Kernel:
    """Build the kernel for the output, or given `grad` for the input's gradient.

    `extra` is the bias, or with `grad` the gradients of the weight and of the bias. The kernel
    returns NaN if a variance is not finite.
    """
    return kernel(_write_blocks, [[dtype] * 5, Moments(*[dtype] * 3), [int] * 4, int, float])
