"""Maxima and weighted sums over rectangular windows of many planes.

A tile of neighbouring planes is transposed so that each plane has a lane. Every lane then has the
same windows, so vectors are full however small the planes are and whatever the windows' shape.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tinygrad_lite.kernels.runtime.launch import Kernel, kernel
from tinygrad_lite.kernels.simd.lanes import Lanes, Pointer
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.transposes import transpose
from tinygrad_lite.kernels.simd.vectors import (
    clear,
    filled,
    given,
    lane_count,
    load,
    reserve,
    scratch,
    store,
    where,
)

SCRATCH_VECTORS = 1 << 11

_INDEX = np.dtype(np.int64)
# For each output its first input, their count and its first weight; the weights; the steps
# between inputs and between weights.
Axis = tuple[Pointer, Pointer, int, int]
Span = tuple[int, int, int, Pointer, int]  # of one output: first, count, step, weights, their step
Region = tuple[int, int, int, int]  # top, left, height, width

_tile_room = reserve(SCRATCH_VECTORS)


@inline
def _runs(region: Region, plane_width: int) -> tuple[int, int, int]:
    """Return where a region starts, and the number and length of its runs in memory."""
    top, left, height, width = region
    if width == plane_width:
        return top * width, 1, height * width
    return top * plane_width + left, height, width


@inline
def _to_lanes(x: Pointer, shape: Any, planes: int, region: Region, tile: Pointer) -> None:
    lanes, size = lane_count(x), shape[0] * shape[1]
    start, runs, length = _runs(region, shape[1])
    for run in range(runs):
        source, target = x + (start + run * shape[1]), tile + run * length * lanes
        for at in range(0, length, lanes):
            transpose(source + at, size, planes, length - at, target + at * lanes, lanes)


@inline
def _from_lanes(tile: Pointer, shape: Any, planes: int, region: Region, out: Pointer) -> None:
    lanes, size, square = lane_count(out), shape[0] * shape[1], scratch(out)
    start, runs, length = _runs(region, shape[1])
    for run in range(runs):
        source, target = tile + run * length * lanes, out + (start + run * shape[1])
        for at in range(0, length, lanes):
            whole = planes == lanes and at + lanes <= length
            place, step = (target + at, size) if whole else (square, lanes)
            transpose(source + at * lanes, lanes, lanes, lanes, place, step)
            for plane in range(0 if whole else planes):
                vector = load(square + plane * lanes, lanes, 0.0)
                store(target + (plane * size + at), length - at, vector)


def _as_bits(position: Any, like: Lanes) -> Any:
    """Fill a vector of floats with the bits of an integer, which survive a transposition."""
    return like.reinterpret().like(position).reinterpret()


@inline
def _span(axis: Axis, output: int) -> Span:
    table, weights, step, weight_step = axis
    entry = table + 3 * output
    return entry[0], entry[1], step, weights + entry[2], weight_step


@inline
def _maximum(origin: Pointer, pitch: int, width: int, rows: Span, columns: Span) -> Any:
    (top, height, row_step, _, _), (left, count, step, _, _) = rows, columns
    lanes, best = lane_count(origin), filled(origin, -np.inf)
    position = _as_bits(top * width + left, best)
    for i in range(height):
        y = top + i * row_step
        for j in range(count):
            x = left + j * step
            value = load(origin + (y * pitch + x) * lanes, lanes, 0.0)
            better = (value > best) | (value != value)
            best = where(better, value, best)
            position = where(better, _as_bits(y * width + x, best), position)
    return best, position


@inline
def _weighted_sum(origin: Pointer, pitch: int, width: int, rows: Span, columns: Span) -> Any:
    (top, height, _, row_weights, row_step), (left, count, _, weights, step) = rows, columns
    lanes, total = lane_count(origin), filled(origin, 0.0)
    corner = origin + (top * pitch + left) * lanes
    if height == 1 and count == 1:  # the gradient of windows that do not overlap
        return load(corner, lanes, 0.0) * (row_weights[0] * weights[0]), total
    for i in range(height):
        line = filled(origin, 0.0)
        for j in range(count):
            line += load(corner + (i * pitch + j) * lanes, lanes, 0.0) * weights[j * step]
        total += line * row_weights[i * row_step]
    return total, total


def _over_tiles(reduce: Callable[..., Any], dtype: np.dtype[Any]) -> Kernel:
    """Build a kernel over `parts` shares of the tiles, each with a part of `room` if given."""

    @inline
    def shares(
        start: int,
        stop: int,
        x: Pointer,
        out: Pointer,
        positions: Pointer,
        room: Pointer,
        planes: int,
        parts: int,
        layout: Any,
    ) -> float:
        shape, out_shape, down, across, regions, tiles, read_room, write_room = layout
        lanes = lane_count(x)
        tasks = (planes + lanes - 1) // lanes * tiles
        tile = room + start * (read_room + 2 * write_room) if given(room) else _tile_room(x)
        values, found = tile + read_room, tile + (read_room + write_room)
        for task in range(tasks * start // parts, tasks * stop // parts):
            plane, at = task // tiles * lanes, regions + task % tiles * 8
            read, written = (at[0], at[1], at[2], at[3]), (at[4], at[5], at[6], at[7])
            count = min(lanes, planes - plane)
            _to_lanes(x + plane * shape[0] * shape[1], shape, count, read, tile)
            origin, done = tile + -(read[0] * read[3] + read[1]) * lanes, 0
            for row in range(written[0], written[0] + written[2]):
                rows = _span(down, row)
                for column in range(written[1], written[1] + written[3]):
                    value, position = reduce(origin, read[3], shape[1], rows, _span(across, column))
                    store(values + done, lanes, value)
                    if given(positions):
                        store(found + done, lanes, position)
                    done += lanes
            for second in range(1 + given(positions)):
                source, target = (found, positions) if second else (values, out)
                target = target + plane * out_shape[0] * out_shape[1]
                _from_lanes(source, out_shape, count, written, target)
        return 0.0

    axis = [_INDEX, dtype, int, int]
    layout = [[int, int], [int, int], axis, axis, _INDEX, int, int, int]
    return kernel(shares, [dtype, dtype, dtype, dtype, int, int, layout])


@functools.cache
def maxima(dtype: np.dtype[Any]) -> Kernel:
    """Build the kernel that finds maxima, and their positions as integers of the dtype's width."""
    return _over_tiles(_maximum, dtype)


@functools.cache
def weighted_sums(dtype: np.dtype[Any]) -> Kernel:
    """Build the kernel that weights each element by its row and its column, and adds up."""
    return _over_tiles(_weighted_sum, dtype)


@inline
def _route(
    start: int, stop: int, grad: Pointer, positions: Pointer, out: Pointer, count: int, size: int
) -> float:
    clear(out + start * size, (stop - start) * size)
    for plane in range(start, stop):
        target, source, places = out + plane * size, grad + plane * count, positions + plane * count
        for at in range(count):
            target[places[at]] += source[at]
    return 0.0


@functools.cache
def route(dtype: np.dtype[Any]) -> Kernel:
    """Build the kernel that zeroes planes and, while they are in the cache, adds at positions."""
    return kernel(_route, [dtype, np.dtype(f"i{dtype.itemsize}"), dtype, int, int])


@inline
def _plane_means(start: int, stop: int, x: Pointer, out: Pointer, size: int) -> float:
    lanes, square = lane_count(x), scratch(x)
    for first in range(start, stop, lanes):
        count = min(lanes, stop - first)
        for plane in range(count):
            source, total = x + (first + plane) * size, filled(x, 0.0)
            for at in range(0, size, lanes):
                total += load(source + at, size - at, 0.0)
            store(square + plane * lanes, lanes, total)
        transpose(square, lanes, count, lanes, square, lanes)
        total = filled(x, 0.0)
        for lane in range(lanes):
            total += load(square + lane * lanes, lanes, 0.0)
        store(out + first, count, total / size)
    return 0.0


@functools.cache
def plane_means(dtype: np.dtype[Any]) -> Kernel:
    """Build the kernel that averages whole planes. It transposes only their partial sums."""
    return kernel(_plane_means, [dtype, dtype, int])
