"""Copying part of an image so that each tap of a convolution reads consecutive elements.

`kernels/staging.py` describes the copy and lays it out.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from tinygrad_lite.kernels.runtime.launch import Kernel, kernel
from tinygrad_lite.kernels.simd.lanes import VECTOR_BYTES, Lanes, Pointer
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.registers import within
from tinygrad_lite.kernels.simd.vectors import (
    filled,
    lane_count,
    lane_numbers,
    load,
    read,
    reserve,
    store,
    write,
)

ROOM_BYTES = 1 << 18  # of each thread's scratch space

stage_room = reserve(ROOM_BYTES // VECTOR_BYTES + 2)


def _even_lanes(first: Lanes, second: Lanes) -> Any:
    return first.shuffled(list(range(0, 2 * first.count, 2)), second)


def _zipped(first: Lanes, second: Lanes) -> Any:
    order = [lane + side for lane in range(first.count) for side in (0, first.count)]
    return first.shuffled(order[: first.count], second), first.shuffled(
        order[first.count :], second
    )


def _write_half(target: Pointer, vector: Lanes) -> None:
    write(target, vector.shuffled(list(range(vector.count // 2))))


@inline
def _copy_runs(planes: Any, strip: Any, height: int) -> None:
    """Copy a strip whose rows follow one another in the source too, as if it were one row."""
    (image, room, channels, channel_size), (row, column, rows, width) = planes, strip
    lanes, numbers, first = lane_count(room), lane_numbers(filled(room, 0)), row * width + column
    for channel in range(channels):
        run, target = image + (channel * height * width + first), room + channel * channel_size
        for at in range(0, rows * width, lanes):
            write(target + at, read(run + at, within(numbers + (first + at), height * width)))
        # Where there should be padding, a row has run on into its neighbour.
        for x in range(-column) if column < 0 else range(width - column, width):
            for y in range(rows):
                target[y * width + x] = 0


@inline
def _copy_rows(planes: Any, strip: Any, source: Any) -> None:
    (image, room, channels, channel_size), (row, column, rows, length) = planes, strip
    height, width, row_stride, stride = source
    lanes, zero = lane_count(room), filled(room, 0)
    top = min(max(-(row // row_stride), 0), rows)
    bottom = min(max(-((row - height) // row_stride), top), rows)
    step = row_stride * width
    for channel in range(channels):
        plane, target = image + (channel * height + row) * width, room + channel * channel_size
        for at in range(0, top * length, lanes):
            write(target + at, zero)
        # From the right, because the last vector of a row spills into the next row.
        for at in range((length - 1) // lanes * lanes, -1, -lanes):
            first = column + at * stride
            line, place, numbers = plane + first, target + at, lane_numbers(zero) + first
            low, high = within(numbers, width), within(numbers + lanes, width)
            if stride == 1:
                for y in range(top, bottom):
                    write(place + y * length, read(line + y * step, low))
            elif stride == 2 and 2 * (length - at) <= lanes:
                for y in range(top, bottom):
                    _write_half(place + y * length, _even_lanes(read(line + y * step, low), zero))
            elif stride == 2:
                for y in range(top, bottom):
                    left, right = read(line + y * step, low), read(line + (y * step + lanes), high)
                    write(place + y * length, _even_lanes(left, right))
            else:
                for x in range(min(lanes, length - at)):
                    inside = within(first + x * stride, width)
                    for y in range(top, bottom):
                        place[y * length + x] = line[y * step + x * stride] if inside else 0
        for at in range(bottom * length, rows * length, lanes):
            write(target + at, zero)


@inline
def stage(
    image: Pointer, channels: int, corner: Any, room: Pointer, strips: Pointer, layout: Any
) -> None:
    """Copy the strips of some channels for the tile whose first output is at `corner`."""
    source, (strip_count, channel_size, _, _) = layout[0], layout[1]
    height, width, row_stride, stride = source
    for number in range(strip_count):
        entry = strips + 5 * number
        row, column = entry[0] + corner[0] * row_stride, entry[1] + corner[1] * stride
        planes = image, room + entry[4], channels, channel_size
        strip = row, column, entry[2], entry[3]
        if entry[3] == width and row_stride * stride == 1 and abs(column) <= min(width, 2):
            _copy_runs(planes, strip, height)
        else:
            _copy_rows(planes, strip, source)


@inline
def _interleave(start: int, stop: int, phases: Pointer, out: Pointer, sizes: Any) -> float:
    height, width, row_stride, stride, rows, columns = sizes
    lanes, size = lane_count(out), rows * columns
    for plane in range(start, stop):
        for phase in range(row_stride):
            source = phases + (plane * row_stride + phase) * stride * size
            for y in range(phase, height, row_stride):
                line = out + (plane * height + y) * width
                if stride == 2:
                    for at in range(0, columns, lanes):
                        even = load(source + at, columns - at, 0.0)
                        low, high = _zipped(even, load(source + (size + at), columns - at, 0.0))
                        store(line + 2 * at, width - 2 * at, low)
                        store(line + (2 * at + lanes), width - 2 * at - lanes, high)
                else:
                    for first in range(stride):
                        for at in range((width - first + stride - 1) // stride):
                            line[first + at * stride] = source[first * size + at]
                source += columns
    return 0.0


@functools.cache
def interleave(dtype: np.dtype[Any]) -> Kernel:
    """Build `launch(planes, grain, phases, out, sizes)`, which undoes a split by strides."""
    return kernel(_interleave, [dtype, dtype, [int] * 6])
