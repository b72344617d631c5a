"""Normalising each channel across a batch.

The input is (examples, channels, plane), and is cut into slabs of `depth` examples.

Sums are taken over tiles: a slab of one channel or, with a plane of 1, of a vector's worth of
channels. Either way a statistic is a vector in which each lane holds its channel's. Results are
written by bands, which are slabs of many channels, so that memory is visited in order.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from tinygrad_lite.kernels.norm.moments import (
    item_or,
    load_or,
    paired_sums,
    write_line,
)
from tinygrad_lite.kernels.runtime.launch import Kernel, kernel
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
    reserve,
    store,
)

WIDEST_BAND = 1024  # channels

Sizes = tuple[int, int, int, int]  # examples, channels, plane, depth
Statistics = tuple[Pointer, Pointer, Pointer]  # centres, drifts, variances

_band_room = reserve(WIDEST_BAND * 8 // VECTOR_BYTES)


def _root(vector: Any) -> Any:
    return vector.intrinsic("sqrt")


@inline
def _locate(x: Pointer, sizes: Sizes, number: int) -> Any:
    """Return a tile's slab, first channel, count of channels, offset and extent."""
    examples, channels, plane, depth = sizes
    width = lane_count(x) if plane == 1 else 1
    slab, column = divmod(number, (channels + width - 1) // width)
    channel = column * width
    count = min(width, channels - channel)
    tile = min(depth, examples - slab * depth), channels * plane, count * plane
    return slab, channel, count, (slab * depth * channels + channel) * plane, tile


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
    start: int,
    stop: int,
    x: Pointer,
    grad: Pointer,
    statistics: Statistics,
    sums: Pointer,
    sizes: Sizes,
    eps: float,
) -> float:
    _, channels, plane, _ = sizes
    for number in range(start, stop):
        slab, channel, count, at, tile = _locate(x, sizes, number)
        ahead = max(tile[2], 2 * lane_count(x))
        if given(grad):
            centre = _by_channel(statistics[0], channel, count, 0.0)
            plain, paired = paired_sums(x + at, grad + at, None, tile, centre, ahead)
            paired -= plain * _by_channel(statistics[1], channel, count, 0.0)
            scale = 1 / _root(_by_channel(statistics[2], channel, count, 1.0) + eps)
            first, second = _over_plane(paired * scale, x, plane), _over_plane(plain, x, plane)
            target = sums + (2 * slab * channels + channel)
        else:
            centre = first = second = filled(x, 0)
            for attempt in range(2):
                gaps, squares = paired_sums(x + at, None, None, tile, centre, ahead)
                first, second = _over_plane(gaps, x, plane), _over_plane(squares, x, plane)
                drift = first / (tile[0] * plane)
                if attempt or lane_max(drift * first * 2 - second) <= 0:
                    break
                centre = drift
            target = sums + (3 * slab * channels + channel)
            store(target + 2 * channels, count, centre)
        store(target, count, first)
        store(target + channels, count, second)
    return 0.0


@inline
def _join(
    start: int,
    stop: int,
    sums: Pointer,
    running: tuple[Pointer, Pointer],
    out: Pointer,
    sizes: Sizes,
    momentum: float,
) -> float:
    examples, channels, plane, depth = sizes
    slabs, size, zero = (examples + depth - 1) // depth, examples * plane, filled(sums, 0)
    total = 0.0
    for channel in range(start, stop, lane_count(sums)):
        count = min(lane_count(sums), stop - channel)
        origin, moved = load(sums + (2 * channels + channel), count, 0.0), zero
        for slab in range(slabs):
            members = min(depth, examples - slab * depth) * plane
            own = sums + (3 * slab * channels + channel)
            moved += (
                load(own, count, 0.0) + (load(own + 2 * channels, count, 0.0) - origin) * members
            )
        centre = origin + moved / size
        gaps = squares = gaps_error = squares_error = zero
        for slab in range(slabs):
            members = min(depth, examples - slab * depth) * plane
            own = sums + (3 * slab * channels + channel)
            own_gaps, step = load(own, count, 0.0), load(own + 2 * channels, count, 0.0) - centre
            new_gaps = own_gaps + step * members
            new_squares = load(own + channels, count, 0.0) + step * (own_gaps + new_gaps)
            gaps, gaps_error = add_exactly(gaps, gaps_error, new_gaps)
            squares, squares_error = add_exactly(squares, squares_error, new_squares)
        drift = (gaps + gaps_error) / size
        variance = abs((squares + squares_error) / size - drift * drift)
        kept_mean = load_or(running[0], channel, count, 0.0) * (1 - momentum)
        kept_variance = load_or(running[1], channel, count, 0.0) * (1 - momentum)
        target = out + channel
        store(target, count, centre)
        store(target + channels, count, drift)
        store(target + 2 * channels, count, variance)
        store(target + 3 * channels, count, kept_mean + (centre + drift) * momentum)
        store(target + 4 * channels, count, kept_variance + variance * momentum * size / (size - 1))
        total += lane_sum(variance)
    return total


@inline
def _write_band(x: Pointer, grad: Any, out: Pointer, lines: Any, count: int, plane: int) -> None:
    """Write `count` channels of one example, each by its own line."""
    centres, slopes, offsets, gains = lines
    for at in range(0, count if plane == 1 else 0, lane_count(x)):
        left, lanes = count - at, lane_count(x)
        gap = load(x + at, left, 0.0) - load(centres + at, lanes, 0.0)
        result = multiply_add(gap, load(slopes + at, lanes, 0.0), load(offsets + at, lanes, 0.0))
        if grad is not None:
            result = multiply_add(load(grad + at, left, 0.0), load(gains + at, lanes, 0.0), result)
        store(out + at, left, result)
    for channel in range(count if plane > 1 else 0):
        at, centre, slope = channel * plane, filled(x, centres[channel]), filled(x, slopes[channel])
        line = centre, slope, filled(x, offsets[channel]), filled(x, gains[channel])
        write_line(x + at, None if grad is None else grad + at, out + at, plane, line)


@inline
def _write_bands(
    start: int,
    stop: int,
    x: Pointer,
    grad: Pointer,
    statistics: Statistics,
    weight: Pointer,
    extra: Pointer,
    out: Pointer,
    sizes: Sizes,
    width: int,
    eps: float,
) -> float:
    examples, channels, plane, depth = sizes
    share, lanes, faults = 1 / (examples * plane), lane_count(x), filled(x, 0)
    lines = _band_room(x), _band_room(x), _band_room(x), _band_room(x)
    for number in range(start, stop):
        slab, band = divmod(number, (channels + width - 1) // width)
        first = band * width
        count = min(width, channels - first)
        for at in range(0, count, lanes):
            channel, left = first + at, count - at
            variance = load(statistics[2] + channel, left, 1.0)
            scale = 1 / _root(variance + eps)
            slope = gain = scale * load_or(weight, channel, left, 1.0)
            offset = load_or(extra, channel, left, 0.0)
            if given(grad):
                slope = -gain * (scale * (offset * share))
                offset = -gain * (load(extra + (channels + channel), left, 0.0) * share)
            store(lines[0] + at, lanes, load_or(statistics[0], channel, left, 0.0))
            store(lines[1] + at, lanes, slope)
            store(lines[2] + at, lanes, offset - load_or(statistics[1], channel, left, 0.0) * slope)
            store(lines[3] + at, lanes, gain)
            faults += variance * 0
        for example in range(slab * depth, min(slab * depth + depth, examples)):
            at = (example * channels + first) * plane
            if given(grad):
                _write_band(x + at, grad + at, out + at, lines, count, plane)
            else:
                _write_band(x + at, None, out + at, lines, count, plane)
    return np.float64(lane_sum(faults))


@functools.cache
def tile_sums(dtype: np.dtype[Any]) -> Kernel:
    """Build the kernel that fills a row of `sums` for each slab.

    Given `grad`, a row holds the gradients of the weight and of the bias. Otherwise it holds the
    sums of the gaps, the sums of their squares, and the centres that they are measured from.
    """
    return kernel(_tile_sums, [dtype, dtype, [dtype] * 3, dtype, [int] * 4, float])


@functools.cache
def join(dtype: np.dtype[Any]) -> Kernel:
    """Build the kernel that turns the slabs' sums into the table of `batch_statistics`."""
    return kernel(_join, [dtype, [dtype] * 2, dtype, [int] * 4, float])


@functools.cache
def write_bands(dtype: np.dtype[Any]) -> Kernel:
    """Build the kernel for the output, or given `grad` for the input's gradient.

    `extra` is the bias, or with `grad` the gradients of the weight and of the bias. The kernel
    returns NaN if a variance is not finite.
    """
    return kernel(_write_bands, [dtype, dtype, [dtype] * 3, *[dtype] * 3, [int] * 4, int, float])
