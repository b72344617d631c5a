"""Convolutions with one filter to each channel, with neighbouring channels in a vector's lanes.

A tile of whole rows is transposed on to a *stage* of zeros, which supplies the padding. For the
transposed convolution, the inputs are spaced a stride apart there.
"""

from __future__ import annotations

from typing import Any, NamedTuple, cast

import numpy as np

from tinygrad_lite.kernels.conv.geometry import Axis, Geometry
from tinygrad_lite.kernels.movement.copies import contiguous
from tinygrad_lite.kernels.runtime.buffers import Buffer
from tinygrad_lite.kernels.runtime.launch import kernel_of
from tinygrad_lite.kernels.runtime.memory import ceil_div
from tinygrad_lite.kernels.runtime.planner import Planner
from tinygrad_lite.kernels.simd.lanes import HAS_AVX512, LANES, Pointer
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.registers import Sums, counting
from tinygrad_lite.kernels.simd.transposes import transpose
from tinygrad_lite.kernels.simd.vectors import (
    clear,
    filled,
    first_lanes,
    given,
    lane_count,
    load,
    read,
    reserve,
    where,
    write,
)

_INDEX = np.dtype(np.int64)
_STAGE_VECTORS, _MOST_TAPS = 4096, 256  # what a thread's scratch space holds
_TILE_VECTORS = 1280
_WORTH_A_THREAD, _GRADIENT_TASKS = 1 << 10, 32  # the first in vectors of outputs
_PIXELS, _TAPS = 8 if HAS_AVX512 else 4, 3  # sums held in registers
_stage_scratch, _taps_scratch, _square_scratch = map(
    reserve, (_STAGE_VECTORS, _MOST_TAPS + _TAPS, LANES)
)


class _Staged(NamedTuple):
    """Along an axis of the stage, the inputs lie `spacing` apart from `first` on."""

    inputs: Any = int
    spacing: Any = int
    stride: Any = int
    first: Any = int
    outputs: Any = int


class _Layout(NamedTuple):
    down: _Staged = _Staged()
    across: _Staged = _Staged()
    channels: Any = int
    taps: Any = int
    rows: Any = int  # of outputs in a tile
    span: Any = int  # the rows of the stage that an output reads
    pitch: Any = int  # the length of those rows


def _staged(axis: Axis, transposing: bool) -> tuple[_Staged, Any]:
    taps = np.arange(axis.taps) * axis.dilation
    if transposing:
        first = int(taps[-1]) - axis.padding
        return _Staged(axis.outputs, axis.stride, 1, first, axis.inputs), taps[::-1]
    return _Staged(axis.inputs, 1, axis.stride, axis.padding, axis.outputs), taps


def _layout(geometry: Geometry, transposing: bool) -> tuple[_Layout, Any] | None:
    """Return the layout and each tap's offset in the stage, or None if a row does not fit."""
    down, rows = _staged(geometry.down, transposing)
    across, columns = _staged(geometry.across, transposing)
    columns, across = columns + max(-across.first, 0), across._replace(first=max(across.first, 0))
    reach = (across.outputs - 1) * across.stride + int(columns.max()) + 1
    pitch, span = max(across.first + across.inputs * across.spacing, reach), int(rows.max()) + 1
    # Whole vectors of pixels are staged and read, so the last row spills over.
    capacity = _STAGE_VECTORS - LANES * geometry.across.stride
    if span * pitch > capacity or rows.size * columns.size > _MOST_TAPS:
        return None
    lines = min(max(_TILE_VECTORS // pitch, 4 * span), capacity // pitch)
    height = ceil_div(down.outputs, ceil_div(down.outputs, (lines - span) // down.stride + 1))
    offsets = (rows[:, None] * pitch + columns).ravel() * LANES
    return _Layout(down, across, geometry.groups, offsets.size, height, span, pitch), offsets


def suits(geometry: Geometry, dtype: np.dtype[Any]) -> bool:
    """Tell whether the method applies. Signals have no rows to share the cost of transposing."""
    return (
        geometry.channels == geometry.filters == 1 < geometry.down.taps
        and geometry.groups >= LANES // 2
        and dtype == np.float32
        and all(_layout(geometry, transposing) for transposing in (False, True))
    )


def convolve(
    planner: Planner, x: Buffer, weight: Buffer, bias: Any, geometry: Geometry, transposing: bool
) -> Any:
    """State the convolution or its transpose."""
    layout, offsets = cast(Any, _layout(geometry, transposing))
    out = planner.empty(geometry.input_shape if transposing else geometry.output_shape, x.dtype)
    tiles = geometry.images * ceil_div(layout.down.outputs, layout.rows)
    grain = _WORTH_A_THREAD // (layout.rows * layout.across.outputs) + 1
    arrays = contiguous(x), weight, bias, out, planner.constant(offsets, _INDEX)
    tasks = tiles * ceil_div(geometry.groups, LANES)
    kernel = kernel_of(_filter_tiles, (*[x.dtype] * 4, _INDEX), _Layout())
    planner.launch(kernel, tasks, grain, arrays, layout)
    return out


def weight_gradient(planner: Planner, x: Buffer, y: Buffer, geometry: Geometry) -> Any:
    """State the weight's gradient as partial sums, whose number depends on the shapes alone."""
    layout, offsets = cast(Any, _layout(geometry, False))
    outputs, channels = y.size // geometry.groups, geometry.groups
    tiles = geometry.images * ceil_div(layout.down.outputs, layout.rows)
    splits = min(ceil_div(_GRADIENT_TASKS * LANES, channels), outputs // _WORTH_A_THREAD)
    # Short splits keep their digits.
    splits = min(max(splits, outputs // (16 * _WORTH_A_THREAD), 1), tiles)
    partials = planner.empty((splits, channels * layout.taps), x.dtype)
    tasks, grain = splits * ceil_div(channels, LANES), _WORTH_A_THREAD * splits // outputs + 1
    arrays = contiguous(x), contiguous(y), partials, planner.constant(offsets, _INDEX)
    kernel = kernel_of(_tile_gradients, (*[x.dtype] * 3, _INDEX), _Layout(), int, int)
    planner.launch(kernel, tasks, grain, arrays, layout, geometry.images, splits)
    return partials


@inline
def _fill(stage: Pointer, x: Pointer, channels: int, row: int, rows: int, layout: _Layout) -> None:
    """Fill the stage for some rows of outputs, from `row` on."""
    height, row_spacing, row_stride, top, _ = layout.down
    (width, spacing, _, left, _), pitch, lanes = layout.across, layout.pitch, lane_count(x)
    top, lines = top - row * row_stride, (rows - 1) * row_stride + layout.span
    clear(stage, lines * pitch * lanes)
    for y in range(max(-(top // row_spacing), 0), min(-((top - lines) // row_spacing), height)):
        for at in range(0, width, lanes):
            target = stage + ((y * row_spacing + top) * pitch + left + at * spacing) * lanes
            source = x + (y * width + at)
            transpose(source, height * width, channels, width - at, target, spacing * lanes)


def _filter_pixels(pixels: Any, weights: Any, bias: Any, out: Pointer) -> None:
    (first, step), (taps, offsets, count) = pixels, weights
    sums = Sums(out, 1, _PIXELS)
    for tap in counting(count):
        inputs = [read(first + pixel * step + offsets[tap]) for pixel in range(_PIXELS)]
        sums.add(0, read(taps + tap * bias.count), inputs)
    for pixel, total in enumerate(sums.row(0)):
        write(out + pixel * bias.count, total + bias)


@inline
def _write_rows(square: Pointer, rows: int, columns: int, out: Pointer, step: int) -> None:
    """Write the transpose of a square, which is overwritten."""
    lanes, mask = lane_count(out), first_lanes(filled(out, 0), columns)
    transpose(square, lanes, lanes, lanes, square, lanes)
    for row in range(rows):
        write(out + row * step, read(square + row * lanes), mask)


@inline
def _filter_tiles(start: int, stop: int, arrays: Any, layout: _Layout) -> float:
    x, weight, bias, out, offsets = arrays
    (down, across, channels, taps, tile_rows, _, pitch), lanes = layout, lane_count(out)
    height, width = down.outputs, across.outputs
    stage, weights, square = _stage_scratch(out), _taps_scratch(out), _square_scratch(out)
    tiles, vectors = ceil_div(height, tile_rows), ceil_div(channels, lanes)
    row_step, step = down.stride * pitch * lanes, across.stride * lanes
    for task in range(start, stop):
        channel, top = task // tiles % vectors * lanes, task % tiles * tile_rows
        plane, rows = task // (tiles * vectors) * channels + channel, min(tile_rows, height - top)
        count = min(lanes, channels - channel)
        biases = load(bias + channel, count, 0.0) if given(bias) else filled(out, 0)
        for at in range(0, taps, lanes):
            source = weight + (channel * taps + at)
            transpose(source, taps, count, taps - at, weights + at * lanes, lanes)
        _fill(stage, x + plane * down.inputs * across.inputs, count, top, rows, layout)
        for y in range(rows):
            for at in range(0, width, lanes):
                for done in range(0, min(lanes, width - at), _PIXELS):
                    pixels = stage + (y * row_step + (at + done) * step), step
                    _filter_pixels(pixels, (weights, offsets, taps), biases, square + done * lanes)
                target = out + ((plane * height + top + y) * width + at)
                _write_rows(square, count, width - at, target, height * width)
    return 0.0


def _add_products(pixels: Any, outputs: Pointer, offsets: Pointer, taps: Any, out: Pointer) -> None:
    (first, step, count), lanes = pixels, lane_count(out)
    sums = Sums(out, 1, _TAPS)
    starts = [first + offsets[where(taps > tap, tap, taps - 1)] for tap in range(_TAPS)]
    for pixel in counting(count):
        sums.add(0, read(outputs + pixel * lanes), [read(at + pixel * step) for at in starts])
    for tap, total in enumerate(sums.row(0)):
        write(out + tap * lanes, read(out + tap * lanes) + total)


@inline
def _tile_gradients(
    start: int, stop: int, arrays: Any, layout: _Layout, images: int, splits: int
) -> float:
    x, y, out, offsets = arrays
    (down, across, channels, taps, tile_rows, _, pitch), lanes = layout, lane_count(out)
    height, width = down.outputs, across.outputs
    stage, sums, square = _stage_scratch(out), _taps_scratch(out), _square_scratch(out)
    tiles, vectors = ceil_div(height, tile_rows), ceil_div(channels, lanes)
    row_step, step = down.stride * pitch * lanes, across.stride * lanes
    visits = images * tiles
    for task in range(start, stop):
        split, channel = task // vectors, task % vectors * lanes
        count = min(lanes, channels - channel)
        clear(sums, (taps + _TAPS) * lanes)
        for visit in range(split * visits // splits, (split + 1) * visits // splits):
            plane, top = visit // tiles * channels + channel, visit % tiles * tile_rows
            rows = min(tile_rows, height - top)
            _fill(stage, x + plane * down.inputs * across.inputs, count, top, rows, layout)
            for row in range(rows):
                for at in range(0, width, lanes):
                    source = y + ((plane * height + top + row) * width + at)
                    transpose(source, height * width, count, width - at, square, lanes)
                    pixels = stage + (row * row_step + at * step), step, min(lanes, width - at)
                    for tap in range(0, taps, _TAPS):
                        _add_products(pixels, square, offsets + tap, taps - tap, sums + tap * lanes)
        for at in range(0, taps, lanes):
            target = out + ((split * channels + channel) * taps + at)
            _write_rows(sums + at * lanes, count, taps - at, target, taps)
    return 0.0
