"""Laying out the part of an image that a tile of a convolution's outputs reads.

A tile is some whole rows of outputs, or part of one row. Its inputs are copied to a *stage* in
the cache, with the padding written out and the strides taken out. Each *strip* of the stage has
rows as long as the tile's, so a tap's inputs for the whole tile are consecutive, and the taps
above one another share a strip. A 3x3 kernel thus needs three copies where unfolding makes nine.
"""

from __future__ import annotations

import itertools
from typing import NamedTuple

import numpy as np

from tinygrad_lite.kernels.runtime.memory import Array

_VECTOR_BYTES = 64

Taps = dict[tuple[int, int], int]  # a place for each tap, by its offsets


class Reads(NamedTuple):
    """Along one axis, output `o` reads the inputs at `o * stride + offset`."""

    inputs: int
    outputs: int
    stride: int
    offsets: list[int]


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
    """The strips of one channel, for tiles of about `positions` outputs."""

    def __init__(self, down: Reads, across: Reads, positions: int, itemsize: int) -> None:
        lanes = _VECTOR_BYTES // itemsize
        rows, columns = _tile_shape(down.outputs, across.outputs, positions, lanes)
        self.positions, self.size = rows * columns, 0
        self.places: Taps = {}
        strips = []
        lines = _lines(down, rows, True).values(), _lines(across, columns, rows == 1).values()
        for vertical, horizontal in itertools.product(*lines):
            top, left = vertical[0], horizontal[0]
            height = rows + (vertical[-1] - top) // down.stride
            length = columns + (horizontal[-1] - left) // across.stride
            strips.append((top, left, height, length, self.size))
            for y, x in itertools.product(vertical, horizontal):
                inside = (y - top) // down.stride * length + (x - left) // across.stride
                self.places[y, x] = self.size + inside
            # Copying writes whole vectors, so the last may spill over.
            self.size += (-(-height * length // lanes) + 1) * lanes
        # An odd number of vectors spreads the channels over the cache's sets.
        self.size |= lanes
        self.strips: Array = np.array(strips, np.int64)
        tiles_across = -(-across.outputs // columns)
        self.tiles = -(-down.outputs // rows) * tiles_across
        self.layout = (
            (down.inputs, across.inputs, down.stride, across.stride),
            (len(strips), self.size, rows, columns),
            (down.outputs, across.outputs, tiles_across, self.tiles),
        )

    def tables(self, phases: list[Taps], depth: int, step: int) -> Array:
        """List each term's place in the stage and the weight, for `depth` channels.

        Each phase maps a tap's offsets to its place in the weight, where channels are `step`
        apart. The result begins with the start of each phase's list and its number of taps.
        """
        channels = np.arange(depth)[:, None, None] * [self.size, step]
        header, lists, start = [], [], 2 * len(phases)
        for taps in phases:
            pairs = [(self.places[offsets], place) for offsets, place in taps.items()]
            lists.append((channels + np.array(pairs, np.int64).reshape(-1, 2)).ravel())
            header += [start, len(taps)]
            start += lists[-1].size
        return np.concatenate([header, *lists], dtype=np.int64)


def _tile_shape(height: int, width: int, positions: int, lanes: int) -> tuple[int, int]:
    """Return the rows and columns that leave the fewest lanes idle."""
    if width > positions:
        tiles, block = -(-width // positions), 4 * lanes
        return 1, -(-width // (tiles * block)) * block

    def vectors(rows: int) -> float:
        tiles, rest = divmod(height, rows)
        # Rows staged for nothing count a little, and so does each tile.
        spare = -height % rows * width / (8 * lanes) + (tiles + (rest > 0)) / 2
        return tiles * -(-rows * width // lanes) - (-rest * width // lanes) + spare

    most = min(positions // width, height)
    return min(range(most, most // 2, -1), key=vectors), width
