"""Convolutions as matrix products with unfolded windows, a cache-sized block at a time.

This is the definition. It serves when kernels are off, and for shapes that they decline.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tinygrad_lite.kernels import memory
from tinygrad_lite.kernels.matmul import matmul
from tinygrad_lite.kernels.memory import Array

_ELEMENTS_PER_BLOCK = 1 << 18


class Axis(NamedTuple):
    """Output `o` reads the inputs at `o * stride + tap * dilation - padding`, or 0 outside."""

    inputs: int = 1
    outputs: int = 1
    taps: int = 1
    stride: int = 1
    dilation: int = 1
    padding: int = 0

    def offsets(self) -> list[int]:
        """Return where each tap of the first output lies."""
        return [tap * self.dilation - self.padding for tap in range(self.taps)]


class Geometry(NamedTuple):
    """A convolution, seen as batched and 2-d whatever the shapes of its arrays."""

    images: int
    groups: int
    channels: int  # of the input, in each group
    filters: int  # and of the output
    down: Axis
    across: Axis
    input_shape: tuple[int, ...]
    weight_shape: tuple[int, ...]
    output_shape: tuple[int, ...]

    def as_input(self, array: Array) -> Array:
        """Reshape to (groups, channels, images, rows, columns)."""
        shape = self.images, self.groups, self.channels, self.down.inputs, self.across.inputs
        return array.reshape(shape).transpose(1, 2, 0, 3, 4)

    def as_output(self, array: Array) -> Array:
        """Reshape to (groups, filters, images, rows, columns)."""
        shape = self.images, self.groups, self.filters, self.down.outputs, self.across.outputs
        return array.reshape(shape).transpose(1, 2, 0, 3, 4)

    def as_weight(self, array: Array) -> Array:
        """Reshape to (groups, filters, terms)."""
        terms = self.channels * self.down.taps * self.across.taps
        return array.reshape(self.groups, self.filters, terms)


_Block = tuple[slice, slice, slice]  # images, and rows and columns of the output


def _blocks(geometry: Geometry) -> Iterator[_Block]:
    down, across = geometry.down, geometry.across
    terms = max(geometry.channels * down.taps * across.taps, geometry.filters, 1)
    # Fewer positions than this would spend their time reading the weight.
    room, cuts = max(_ELEMENTS_PER_BLOCK // (geometry.groups * terms), 64), []
    for length in (across.outputs, down.outputs, geometry.images):
        cuts.append([slice(at, min(at + room, length)) for at in range(0, length, room)])
        room = max(room // max(length, 1), 1)
    return itertools.product(cuts[2], cuts[1], cuts[0])


def _reads(axis: Axis, outputs: slice) -> Iterator[tuple[int, slice, slice]]:
    """Yield each tap, those of the outputs for which it lies inside the input, and where."""
    for tap, offset in enumerate(axis.offsets()):
        first = max(outputs.start, -(offset // axis.stride))
        stop = min(outputs.stop, -((offset - axis.inputs) // axis.stride))
        if first < stop:
            inputs = first * axis.stride + offset, (stop - 1) * axis.stride + offset + 1
            yield (
                tap,
                slice(first - outputs.start, stop - outputs.start),
                slice(*inputs, axis.stride),
            )


def _pairs(x: Array, windows: Array, geometry: Geometry, block: _Block) -> Iterator[list[Array]]:
    """Yield, tap by tap, matching views of the input and of a block's windows."""
    down, across = _reads(geometry.down, block[1]), _reads(geometry.across, block[2])
    for (i, rows, x_rows), (j, columns, x_columns) in itertools.product(down, across):
        yield [x[:, :, block[0], x_rows, x_columns], windows[:, :, i, j, :, rows, columns]]


def _windows_shape(geometry: Geometry, block: _Block) -> tuple[int, ...]:
    sizes = [part.stop - part.start for part in block]
    return geometry.groups, geometry.channels, geometry.down.taps, geometry.across.taps, *sizes


def _as_matrices(array: Array) -> Array:
    """Reshape to (groups, anything, positions)."""
    images, rows, columns = array.shape[-3:]
    return array.reshape(len(array), -1, images * rows * columns)


def _unfolded(x: Array, geometry: Geometry, block: _Block) -> Array:
    windows = memory.zeros(_windows_shape(geometry, block), x.dtype)
    for inputs, taps in _pairs(geometry.as_input(x), windows, geometry, block):
        taps[...] = inputs
    return _as_matrices(windows)


def _fill(by_channel: Array, bias: Array | None) -> None:
    by_channel[...] = 0 if bias is None else bias.reshape(*by_channel.shape[:2], 1, 1, 1)


def forward(x: Array, weight: Array, bias: Array | None, geometry: Geometry) -> Array:
    """Correlate the input with the weight, and add a bias to each channel."""
    out = memory.empty(geometry.output_shape, x.dtype)
    by_filter, matrices = geometry.as_output(out), geometry.as_weight(weight)
    _fill(by_filter, bias)
    for block in _blocks(geometry):
        target = by_filter[:, :, *block]
        target += matmul(matrices, _unfolded(x, geometry, block)).reshape(target.shape)
    return out


def transposed(y: Array, weight: Array, bias: Array | None, geometry: Geometry) -> Array:
    """Spread each output over the inputs that it read, and add a bias to each channel."""
    out = memory.empty(geometry.input_shape, y.dtype)
    by_channel, matrices = geometry.as_input(out), geometry.as_weight(weight).mT
    _fill(by_channel, bias)
    for block in _blocks(geometry):
        product = matmul(matrices, _as_matrices(geometry.as_output(y)[:, :, *block]))
        windows = product.reshape(_windows_shape(geometry, block))
        for inputs, taps in _pairs(by_channel, windows, geometry, block):
            inputs += taps
    return out


def weight_gradient(x: Array, y: Array, geometry: Geometry) -> Array:
    """Sum, for each weight, the products of the inputs and outputs that it connects."""
    total = geometry.as_weight(np.zeros(geometry.weight_shape, x.dtype))
    for block in _blocks(geometry):
        outputs = _as_matrices(geometry.as_output(y)[:, :, *block])
        matmul(outputs, _unfolded(x, geometry, block).mT, add_to=total)
    return total.reshape(geometry.weight_shape)
