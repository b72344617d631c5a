"""Maxima and weighted sums over rectangular windows of many planes.

A tile of neighbouring planes is transposed so that each plane has a lane. Every lane then has the
same windows, so vectors are full however small the planes are and whatever the windows' shape.
Signals that are too few to fill the lanes, or too long for tables, are walked an output at a time.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite.kernels.pooling.axes import Axis
from tinygrad_lite.kernels.runtime.launch import Kernel, kernel
from tinygrad_lite.kernels.runtime.memory import ceil_div
from tinygrad_lite.kernels.simd.lanes import INT64, Lanes, Pointer
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.transposes import transpose
from tinygrad_lite.kernels.simd.vectors import (
    clear,
    filled,
    given,
    lane_count,
    read,
    reserve,
    scratch,
    store,
    where,
    write,
)

SCRATCH_VECTORS = 1 << 11

_INDEX = np.dtype(np.int64)
_tile_scratch = reserve(SCRATCH_VECTORS)


class Table(NamedTuple):
    """The windows of an axis."""

    entries: Any  # for each output its first input, their count and its first weight
    weights: Any
    step: Any = int
    weight_step: Any = int
    size: Any = int
    outputs: Any = int


class Tiles(NamedTuple):
    """How a plane is cut up, and the scratch space that a tile's inputs and outputs need."""

    regions: Any = _INDEX  # for each tile, the region read and the region written
    number: Any = int
    read_size: Any = int
    write_size: Any = int


class Region(NamedTuple):
    """A rectangle in a plane."""

    top: int
    left: int
    height: int
    width: int


Span = tuple[int, int, int, Pointer, int]  # of one output: first, count, step, weights, their step


@inline
def _runs(region: Region, plane_width: int) -> tuple[int, int, int]:
    """Return where a region starts, and the number and length of its runs in memory."""
    top, left, height, width = region
    if width == plane_width:
        return top * width, 1, height * width
    return top * plane_width + left, height, width


@inline
def _to_lanes(x: Pointer, shape: Any, planes: int, region: Region, tile: Pointer) -> None:
    lanes, (height, width) = lane_count(x), shape
    start, runs, length = _runs(region, width)
    for run in range(runs):
        source, target = x + (start + run * width), tile + run * length * lanes
        for at in range(0, length, lanes):
            transpose(source + at, height * width, planes, length - at, target + at * lanes, lanes)


@inline
def _from_lanes(tile: Pointer, shape: Any, planes: int, region: Region, out: Pointer) -> None:
    lanes, square, (height, width) = lane_count(out), scratch(out), shape
    size = height * width
    start, runs, length = _runs(region, width)
    for run in range(runs):
        source, target = tile + run * length * lanes, out + (start + run * width)
        for at in range(0, length, lanes):
            whole = planes == lanes and at + lanes <= length
            address, step = (target + at, size) if whole else (square, lanes)
            transpose(source + at * lanes, lanes, lanes, lanes, address, step)
            for plane in range(0 if whole else planes):
                vector = read(square + plane * lanes)
                store(target + (plane * size + at), length - at, vector)


def _as_bits(position: Any, like: Lanes) -> Any:
    """Fill a vector of floats with the bits of an integer, which survive a transposition."""
    return like.reinterpret().like(position).reinterpret()


def _fields(entry: Pointer, count: int) -> list[Any]:
    return [entry[field].to(INT64) for field in range(count)]


def _span(axis: Table, output: int) -> Span:
    first, count, offset = _fields(axis.entries + 3 * output, 3)
    return first, count, axis.step, axis.weights + offset, axis.weight_step


@inline
def _maximum(origin: Pointer, pitch: int, width: int, rows: Span, columns: Span) -> Any:
    (top, height, row_step, _, _), (left, count, step, _, _) = rows, columns
    lanes, best = lane_count(origin), filled(origin, -np.inf)
    position = _as_bits(top * width + left, best)
    for i in range(height):
        y = top + i * row_step
        for j in range(count):
            x = left + j * step
            value = read(origin + (y * pitch + x) * lanes)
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
        return read(corner) * (row_weights[0] * weights[0]), total
    for i in range(height):
        line = filled(origin, 0.0)
        for j in range(count):
            line += read(corner + (i * pitch + j) * lanes) * weights[j * step]
        total += line * row_weights[i * row_step]
    return total, total


def _over_tiles(reduce: Callable[..., Any], dtype: np.dtype[Any]) -> Kernel:
    """Build a kernel over `splits` of the tiles, each with a row of `spare` if that is given."""

    @inline
    def body(start: int, stop: int, arrays: Any, planes: int, splits: int, layout: Any) -> float:
        (x, out, positions, spare), (down, across, tiles) = arrays, layout
        shape, out_shape = (down.size, across.size), (down.outputs, across.outputs)
        lanes, needed = lane_count(x), tiles.read_size + 2 * tiles.write_size
        tasks = ceil_div(planes, lanes) * tiles.number
        tile = spare + start * needed if given(spare) else _tile_scratch(x)
        values, found = tile + tiles.read_size, tile + (tiles.read_size + tiles.write_size)
        for task in range(tasks * start // splits, tasks * stop // splits):
            plane, at = task // tiles.number * lanes, tiles.regions + task % tiles.number * 8
            inputs, written = Region(*_fields(at, 4)), Region(*_fields(at + 4, 4))
            count = min(lanes, planes - plane)
            _to_lanes(x + plane * down.size * across.size, shape, count, inputs, tile)
            origin, done = tile + -(inputs.top * inputs.width + inputs.left) * lanes, 0
            for row in range(written.top, written.top + written.height):
                rows = _span(down, row)
                for column in range(written.left, written.left + written.width):
                    columns = _span(across, column)
                    value, position = reduce(origin, inputs.width, across.size, rows, columns)
                    write(values + done, value)
                    if given(positions):
                        write(found + done, position)
                    done += lanes
            for second in range(1 + given(positions)):
                source, target = (found, positions) if second else (values, out)
                target = target + plane * down.outputs * across.outputs
                _from_lanes(source, out_shape, count, written, target)
        return 0.0

    table = Table(np.dtype(np.int32), dtype)
    return kernel(body, [[dtype] * 4, int, int, [table, table, Tiles()]])


@functools.cache
def maxima(dtype: np.dtype[Any]) -> Kernel:
    """Build the kernel that finds maxima, and their positions as integers of the dtype's width."""
    return _over_tiles(_maximum, dtype)


@functools.cache
def weighted_sums(dtype: np.dtype[Any]) -> Kernel:
    """Build the kernel that weights each element by its row and its column, and adds up."""
    return _over_tiles(_weighted_sum, dtype)


@functools.cache
def along_signals(task: str, dtype: np.dtype[Any], kinds: Axis) -> Kernel:
    """Build a kernel that finds each window by formula. `task` is "maxima", "sums" or "gradient".

    Fields of `kinds` that are values, not kinds, are compiled in.
    """
    fixed = {name: kind for name, kind in kinds._asdict().items() if not isinstance(kind, type)}
    integer = np.dtype(f"i{dtype.itemsize}")
    specialised = operator.methodcaller("_replace", **fixed)

    @inline
    def reduce(start: int, stop: int, x: Pointer, out: Pointer, found: Pointer, axis: Any) -> float:
        axis = specialised(axis)
        for plane in range(start // axis.outputs, (stop - 1) // axis.outputs + 1):
            signal, done = x + plane * axis.size, plane * axis.outputs
            for output in range(max(start - done, 0), min(stop - done, axis.outputs)):
                first, taps, weight, later_weight = axis.window(output, dtype)
                if task == "sums":
                    total = np.float64(signal[first]) * weight
                    for at in range(first + 1, first + taps):
                        total += np.float64(signal[at]) * later_weight
                    out[done + output] = total
                else:
                    best, position = signal[first], first
                    for tap in range(1, taps):
                        value = signal[first + tap * axis.dilation]
                        better = (value > best) | (value != value)
                        best = where(better, value, best)
                        position = where(better, first + tap * axis.dilation, position)
                    out[done + output] = best
                    if given(found):
                        found[done + output] = position
        return 0.0

    @inline
    def scatter(start: int, stop: int, x: Pointer, out: Pointer, _: Pointer, axis: Any) -> float:
        axis = specialised(axis)
        for plane in range(start, stop):
            signal = out + plane * axis.size
            clear(signal, axis.size)
            for output in range(axis.outputs):
                first, taps, weight, later_weight = axis.window(output, dtype)
                grad = np.float64(x[plane * axis.outputs + output])
                signal[first] += grad * weight
                for at in range(first + 1, first + taps):
                    signal[at] += grad * later_weight
        return 0.0

    given_kinds = kinds._replace(**dict.fromkeys(fixed, int))
    return kernel(scatter if task == "gradient" else reduce, [dtype, dtype, integer, given_kinds])


@inline
def _route(
    start: int, stop: int, grad: Pointer, positions: Pointer, out: Pointer, count: int, size: int
) -> float:
    clear(out + start * size, (stop - start) * size)
    for plane in range(start, stop):
        target, source = out + plane * size, grad + plane * count
        indices = positions + plane * count
        for at in range(count):
            target[indices[at]] += source[at]
    return 0.0


@functools.cache
def route(dtype: np.dtype[Any]) -> Kernel:
    """Build the kernel that zeroes planes and, while they are in the cache, adds at positions."""
    return kernel(_route, [dtype, np.dtype(f"i{dtype.itemsize}"), dtype, int, int])
