"""Convolutions as matrix products with unfolded windows, a cache-sized block at a time.

This is the definition. It serves when kernels are off, and for shapes that they decline. The
batch is moved to the last axis, which gives NumPy long runs to copy however small the images are.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from tinygrad_lite.kernels.conv.geometry import Axis, Geometry
from tinygrad_lite.kernels.matmul.products import matmul
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.kernels.runtime.routine import composed

_ELEMENTS_PER_BLOCK, _LARGEST_BLOCK = 1 << 18, 1 << 22
_ELEMENTS_TO_ROUND = 1 << 21  # such products are quick, and pack the weight anew for each block
_FEWEST_POSITIONS = 192  # with fewer, a product spends its time reading the weight

# Between two products the threads are awake, so a kernel pays for smaller copies than usual.
_write, _add = (composed(move, 1 << 13) for move in (copies.write, copies.add))


class _Block(NamedTuple):
    rows: slice  # of the output
    columns: slice
    images: slice


def _blocks(geometry: Geometry, multiply: Any) -> Iterator[_Block]:
    down, across = geometry.down, geometry.across
    terms = geometry.groups * max(geometry.channels * geometry.taps, geometry.filters, 1)
    fewest = min(_FEWEST_POSITIONS, max(_LARGEST_BLOCK // terms, geometry.filters))
    elements = _ELEMENTS_PER_BLOCK if multiply is matmul else _ELEMENTS_TO_ROUND
    budget, cuts = max(elements // terms, fewest), []
    for length in (geometry.images, across.outputs, down.outputs):
        cuts.append([slice(at, min(at + budget, length)) for at in range(0, length, budget)])
        budget = max(budget // max(length, 1), 1)
    return map(_Block._make, itertools.product(*reversed(cuts)))


def _reads(axis: Axis, outputs: slice) -> Iterator[tuple[tuple[Any, ...], slice]]:
    """Yield indices of (taps, outputs) and the inputs that they read, leaving out the padding.

    Each holds one tap, or one output if those are fewer.
    """
    moves = [(axis.taps, axis.dilation), (outputs.stop - outputs.start, axis.stride)]
    order = 1 if moves[0][0] <= moves[1][0] else -1
    (count, gap), (length, step) = moves[::order]
    for index in range(count):
        offset = outputs.start * axis.stride + index * gap - axis.padding
        first, stop = max(0, -(offset // step)), min(length, -((offset - axis.inputs) // step))
        if first < stop:
            inputs = slice(first * step + offset, (stop - 1) * step + offset + 1, step)
            yield (index, slice(first, stop))[::order], inputs


def _pairs(x: Array, windows: Array, geometry: Geometry, block: _Block) -> Iterator[list[Array]]:
    """Yield matching views of the input and of a block's windows."""
    down, across = _reads(geometry.down, block.rows), _reads(geometry.across, block.columns)
    windows = windows.swapaxes(3, 4)
    for (rows, x_rows), (columns, x_columns) in itertools.product(down, across):
        yield [x[:, :, x_rows, x_columns, block.images], windows[:, :, *rows, *columns]]


def _windows_shape(geometry: Geometry, block: _Block) -> tuple[int, ...]:
    sizes = [cut.stop - cut.start for cut in block]
    return geometry.groups, geometry.channels, geometry.down.taps, geometry.across.taps, *sizes


def _as_matrices(array: Array) -> Array:
    """Reshape to (groups, anything, positions)."""
    return array.reshape(len(array), -1, math.prod(array.shape[-3:]))


def _unfolded(x: Array, geometry: Geometry, block: _Block) -> Array:
    windows = copies.zeros(_windows_shape(geometry, block), x.dtype)
    for inputs, taps in _pairs(x, windows, geometry, block):
        _write(taps, inputs)
    return _as_matrices(windows)


def _biases(like: Array, bias: Array | None) -> Array:
    values = 0 if bias is None else bias.reshape(*like.shape[:2], 1, 1, 1)
    return _write(memory.empty(like.shape, like.dtype), values)


def forward(
    x: Array, weight: Array, bias: Array | None, geometry: Geometry, *, multiply: Any = matmul
) -> Array:
    """Correlate the input with the weight, and add a bias to each channel."""
    out = memory.empty(geometry.output_shape, x.dtype)
    x, matrices = copies.contiguous(geometry.as_input(x)), geometry.as_weight(weight)
    sums = _biases(geometry.as_output(out), bias)
    for block in _blocks(geometry, multiply):
        target = sums[:, :, *block]
        _add(target, multiply(matrices, _unfolded(x, geometry, block)).reshape(target.shape))
    copies.write(geometry.as_output(out), sums)
    return out


def transposed(
    y: Array, weight: Array, bias: Array | None, geometry: Geometry, *, multiply: Any = matmul
) -> Array:
    """Spread each output over the inputs that it read, and add a bias to each channel."""
    out = memory.empty(geometry.input_shape, y.dtype)
    y, matrices = copies.contiguous(geometry.as_output(y)), geometry.as_weight(weight).mT
    sums = _biases(geometry.as_input(out), bias)
    for block in _blocks(geometry, multiply):
        product = multiply(matrices, _as_matrices(y[:, :, *block]))
        windows = product.reshape(_windows_shape(geometry, block))
        for inputs, taps in _pairs(sums, windows, geometry, block):
            _add(inputs, taps)
    copies.write(geometry.as_input(out), sums)
    return out


def weight_gradient(
    x: Array, y: Array, geometry: Geometry, weight: Array | None = None, *, multiply: Any = matmul
) -> Array:
    """Sum, for each weight, the products of the inputs and outputs that it connects.

    `weight` only helps to choose a kernel.
    """
    x, y = copies.contiguous(geometry.as_input(x)), copies.contiguous(geometry.as_output(y))
    total = geometry.as_weight(copies.zeros(geometry.weight_shape, x.dtype))
    for block in _blocks(geometry, multiply):
        multiply(_as_matrices(y[:, :, *block]), _unfolded(x, geometry, block).mT, None, total)
    return total.reshape(geometry.weight_shape)
