"""Laying out the part of an image that a tile of a convolution's outputs reads.

A tile is some whole rows of outputs, or part of one row. Its inputs are copied to a *stage* in
the cache, with the padding written out and the strides taken out. Each *patch* of the stage has
rows as long as the tile's, so a tap's inputs for the whole tile are consecutive, and the taps
above one another share a patch. A 3x3 kernel thus needs three copies where unfolding makes nine.
"""

from __future__ import annotations

import itertools
from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite.kernels.runtime.memory import Array, ceil_div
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

SCRATCH_BYTES = 1 << 18  # of each thread's scratch space

stage_scratch = reserve(SCRATCH_BYTES // VECTOR_BYTES + 2)


Taps = dict[tuple[int, int], int]  # an index for each tap, by its offsets


class Reads(NamedTuple):
    """Along one axis, output `o` reads the inputs at `o * stride + offset`."""

    inputs: int
    outputs: int
    stride: int
    offsets: list[int]


class Layout(NamedTuple):
    """What the kernels need to know of a stage and its tiles."""

    height: Any = int  # of the input
    width: Any = int
    row_stride: Any = int
    stride: Any = int
    patches: Any = int
    channel_size: Any = int  # in the stage
    rows: Any = int  # of a tile
    columns: Any = int
    out_height: Any = int
    out_width: Any = int
    tiles_across: Any = int
    tiles: Any = int


def _lines(reads: Reads, span: int, shared: bool) -> dict[int, list[int]]:
    """Group the offsets whose inputs, for `span` outputs, overlap. The key is the first one."""
    lines: dict[int, list[int]] = {}
    line: list[int] = []
    for offset in sorted(reads.offsets, key=lambda offset: (offset % reads.stride, offset)):
        gap, apart = divmod(offset - line[-1], reads.stride) if line else (0, 1)
        if apart or gap > span or not shared:
            line = lines[offset] = []
        line.append(offset)
    return lines


class Stage:
    """The patches of one channel, for tiles of about `positions` outputs."""

    def __init__(self, down: Reads, across: Reads, positions: int, itemsize: int) -> None:
        lanes = VECTOR_BYTES // itemsize
        rows, columns = _tile_shape(down.outputs, across.outputs, positions, lanes)
        self.positions, self.size = rows * columns, 0
        self.indices: Taps = {}
        patches = []
        lines = _lines(down, rows, True).values(), _lines(across, columns, rows == 1).values()
        for vertical, horizontal in itertools.product(*lines):
            top, left = vertical[0], horizontal[0]
            height = rows + (vertical[-1] - top) // down.stride
            length = columns + (horizontal[-1] - left) // across.stride
            patches.append((top, left, height, length, self.size))
            for y, x in itertools.product(vertical, horizontal):
                inside = (y - top) // down.stride * length + (x - left) // across.stride
                self.indices[y, x] = self.size + inside
            # Copying writes whole vectors, so the last may spill over.
            self.size += (ceil_div(height * length, lanes) + 1) * lanes
        # An odd number of vectors spreads the channels over the cache's sets.
        self.size |= lanes
        self.patches = patches
        tiles_across = ceil_div(across.outputs, columns)
        self.tiles = ceil_div(down.outputs, rows) * tiles_across
        source = down.inputs, across.inputs, down.stride, across.stride
        target = down.outputs, across.outputs, tiles_across, self.tiles
        self.layout = Layout(*source, len(patches), self.size, rows, columns, *target)

    def tables(self, phases: list[Taps], depth: int, step: int) -> Array:
        """List each term's index in the stage and the weight, for `depth` channels.

        Each phase maps a tap's offsets to its index in the weight, where channels are `step`
        apart. The result begins with the start of each phase's list and its number of taps.
        """
        channels = np.arange(depth)[:, None, None] * [self.size, step]
        header, lists, start = [], [], 2 * len(phases)
        for taps in phases:
            pairs = [(self.indices[offsets], index) for offsets, index in taps.items()]
            lists.append((channels + np.array(pairs, np.int64).reshape(-1, 2)).ravel())
            header += [start, len(taps)]
            start += lists[-1].size
        return np.concatenate([header, *lists], dtype=np.int64)


def _tile_shape(height: int, width: int, positions: int, lanes: int) -> tuple[int, int]:
    """Return the rows and columns that leave the fewest lanes idle."""
    if width > positions:
        tiles, block = ceil_div(width, positions), 4 * lanes
        return 1, ceil_div(width, tiles * block) * block

    def vectors(rows: int) -> float:
        tiles, rest = divmod(height, rows)
        # Rows staged for nothing count a little, and so does each tile.
        spare = -height % rows * width / (8 * lanes) + (tiles + (rest > 0)) / 2
        return tiles * ceil_div(rows * width, lanes) + ceil_div(rest * width, lanes) + spare

    most = min(positions // width, height)
    return min(range(most, most // 2, -1), key=vectors), width


def _even_lanes(first: Lanes, second: Lanes) -> Any:
    return first.shuffled(list(range(0, 2 * first.count, 2)), second)


def _zipped(first: Lanes, second: Lanes) -> Any:
    order = [lane + side for lane in range(first.count) for side in (0, first.count)]
    return [first.shuffled(half, second) for half in (order[: first.count], order[first.count :])]


def _write_half(target: Pointer, vector: Lanes) -> None:
    write(target, vector.shuffled(list(range(vector.count // 2))))


@inline
def _copy_runs(image: Pointer, channels: int, patch: Any, out: Pointer, layout: Layout) -> None:
    """Copy a patch whose rows follow one another in the source too, as if it were one row."""
    (row, column, rows, width), size = patch, layout.height * layout.width
    lanes, numbers, first = lane_count(out), lane_numbers(filled(out, 0)), row * width + column
    for channel in range(channels):
        run, target = image + (channel * size + first), out + channel * layout.channel_size
        for at in range(0, rows * width, lanes):
            write(target + at, read(run + at, within(numbers + (first + at), size)))
        # Where there should be padding, a row has run on into its neighbour.
        for x in range(-column) if column < 0 else range(width - column, width):
            for y in range(rows):
                target[y * width + x] = 0


@inline
def _copy_rows(image: Pointer, channels: int, patch: Any, out: Pointer, layout: Layout) -> None:
    (row, column, rows, length), lanes, zero = patch, lane_count(out), filled(out, 0)
    height, width, stride = layout.height, layout.width, layout.stride
    top = min(max(-(row // layout.row_stride), 0), rows)
    bottom = min(max(-((row - height) // layout.row_stride), top), rows)
    step = layout.row_stride * width
    for channel in range(channels):
        plane = image + (channel * height + row) * width
        target = out + channel * layout.channel_size
        for at in range(0, top * length, lanes):
            write(target + at, zero)
        # From the right, because the last vector of a row spills into the next row.
        for at in range((length - 1) // lanes * lanes, -1, -lanes):
            first = column + at * stride
            line, copy, numbers = plane + first, target + at, lane_numbers(zero) + first
            low, high = within(numbers, width), within(numbers + lanes, width)
            if stride == 1:
                for y in range(top, bottom):
                    write(copy + y * length, read(line + y * step, low))
            elif stride == 2 and 2 * (length - at) <= lanes:
                for y in range(top, bottom):
                    _write_half(copy + y * length, _even_lanes(read(line + y * step, low), zero))
            elif stride == 2:
                for y in range(top, bottom):
                    left, right = read(line + y * step, low), read(line + (y * step + lanes), high)
                    write(copy + y * length, _even_lanes(left, right))
            else:
                for x in range(min(lanes, length - at)):
                    inside = within(first + x * stride, width)
                    for y in range(top, bottom):
                        copy[y * length + x] = line[y * step + x * stride] if inside else 0
        for at in range(bottom * length, rows * length, lanes):
            write(target + at, zero)


def _entry(patches: Pointer, number: int) -> list[Any]:
    return [patches[5 * number + field] for field in range(5)]


@inline
def stage(
    image: Pointer, channels: int, corner: Any, out: Pointer, patches: Pointer, layout: Layout
) -> None:
    """Copy the patches of some channels for the tile whose first output is at `corner`."""
    (y, x), unstrided = corner, layout.row_stride * layout.stride == 1
    for number in range(layout.patches):
        top, left, rows, length, start = _entry(patches, number)
        row, column = top + y * layout.row_stride, left + x * layout.stride
        if unstrided and length == layout.width and abs(column) <= min(length, 2):
            _copy_runs(image, channels, (row, column, rows, length), out + start, layout)
        else:
            _copy_rows(image, channels, (row, column, rows, length), out + start, layout)


@inline
def interleave(start: int, stop: int, phases: Pointer, out: Pointer, sizes: Any) -> float:
    """Put some planes together from their phases, which undoes a split by strides."""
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
                        for at in range(ceil_div(width - first, stride)):
                            line[first + at * stride] = source[first * size + at]
                source += columns
    return 0.0
