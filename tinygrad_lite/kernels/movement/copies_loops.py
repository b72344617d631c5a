"""Copying, or adding, between arrays of any strides."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite.kernels.runtime.launch import Kernel, kernel
from tinygrad_lite.kernels.simd.lanes import BYTE, INT32, LANES, Lanes, Pointer
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.transposes import transpose
from tinygrad_lite.kernels.simd.vectors import filled, lane_count, load, store, where


class Axis(NamedTuple):
    """A length, and the steps along it in the source and in the target, in elements."""

    size: Any
    read: Any
    write: Any


class Side(NamedTuple):
    """One of the two axes that tiles cover, and a tile's length along it."""

    size: Any
    read: Any
    write: Any
    tile: Any


class Pixel(NamedTuple):
    """The short steps of a tile with few rows. Knowing them, LLVM moves it by shuffling vectors."""

    channels: int
    read: int
    write: int
    channel_read: int | None  # None between planes, which may lie any distance apart
    channel_write: int | None


def _for_storing(value: Any, target: Pointer) -> Any:
    """Take bytes to and from floats by way of int32, so that they count as unsigned."""
    if value.is_float and target.element == BYTE:
        return where(abs(value) < 2.0**31, value, value.like(0)).to(INT32)
    return value.to(INT32) & 255 if value.element == BYTE != target.element else value


def _backwards(vector: Lanes) -> Any:
    return vector.shuffled(list(reversed(range(vector.count))))


@inline
def move_run(source: Pointer, target: Pointer, count: int, add: int) -> None:
    """Copy, or add, consecutive elements."""
    for at in range(0, count, lane_count(source)):
        vector = load(source + at, count - at, 0.0)
        if source.element == target.element and add:
            vector = load(target + at, count - at, 0.0) + vector
        store(target + at, count - at, _for_storing(vector, target))


@inline
def _move_row(
    source: Pointer, read: int, target: Pointer, write: int, count: int, add: int
) -> None:
    lanes, done = lane_count(source), 0
    if write == 1 and read == 1:
        move_run(source, target, count, add)
        return
    if source.element == target.element and write == 1 and -1 <= read <= 0:
        vector = filled(source, source[0])
        while done + lanes <= count:
            if read:
                vector = _backwards(load(source + (1 - lanes - done), lanes, 0.0))
            store(target + done, lanes, load(target + done, lanes, 0.0) + vector if add else vector)
            done += lanes
        if 0 < done < count and not add:  # end on a whole vector, which overlaps the one before
            done, last = count, count - lanes
            if read:
                vector = _backwards(load(source + (1 - count), lanes, 0.0))
            store(target + last, lanes, vector)
    for at in range(done, count):
        value = _for_storing(source[at * read], target)
        target[at * write] = target[at * write] + value if add else value


@inline
def _move_pixels(pixel: Pixel, source: Pointer, target: Pointer, down: Side, count: int) -> None:
    read, write = pixel.channel_read or down.read, pixel.channel_write or down.write
    for at in range(count):
        values = [source[at * pixel.read + channel * read] for channel in range(pixel.channels)]
        for channel, value in enumerate(values):
            target[at * pixel.write + channel * write] = _for_storing(value, target)


@inline
def _move_tiles(
    pixel: Pixel | None,
    start: int,
    stop: int,
    source: Pointer,
    target: Pointer,
    others: Pointer,
    other_count: int,
    down: Side,
    across: Side,
    add: int,
) -> float:
    rows, row_read, row_write, tile_rows = down
    columns, read, write, tile_columns = across
    lanes = lane_count(source)
    tiles_across = (columns + tile_columns - 1) // tile_columns
    tiles_down = (rows + tile_rows - 1) // tile_rows
    for tile in range(start, stop):
        rest, left = tile // tiles_across, tile % tiles_across * tile_columns
        rest, top = rest // tiles_down, rest % tiles_down * tile_rows
        here, there = source + (top * row_read + left * read), target + top * row_write
        there = there + left * write
        for entry in range(0, 3 * other_count, 3):
            rest, at = rest // others[entry], rest % others[entry]
            here, there = here + at * others[entry + 1], there + at * others[entry + 2]
        height, width = min(tile_rows, rows - top), min(tile_columns, columns - left)
        crossing = row_read == 1 and write == 1 and read > 1 and min(height, width) >= lanes
        if pixel is not None:
            _move_pixels(pixel, here, there, down, width)
        elif source.element == target.element and lanes <= LANES and crossing and not add:
            # The last squares overlap their neighbours, so that every square is whole.
            for first_row in range(0, height, lanes):
                for first_column in range(0, width, lanes):
                    row, column = min(first_row, height - lanes), min(first_column, width - lanes)
                    corner = there + (row * row_write + column)
                    transpose(here + (column * read + row), read, lanes, lanes, corner, row_write)
        else:
            for row in range(height):
                _move_row(here + row * row_read, read, there + row * row_write, write, width, add)
    return 0.0


@functools.cache
def move_tiles(source: np.dtype[Any], target: np.dtype[Any], pixel: Pixel | None) -> Kernel:
    """Build the kernel that works through planes of rows and columns, a tile at a time.

    The other axes are rows of a table.
    """
    side, body = Side(int, int, int, int), functools.partial(_move_tiles, pixel)
    return kernel(body, [source, target, np.dtype(np.int64), int, side, side, int])
