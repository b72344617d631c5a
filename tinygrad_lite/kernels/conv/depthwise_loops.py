"""Convolutions with one filter to each channel, with neighbouring channels in a vector's lanes.

A band of rows is transposed on to a *sheet* of zeros, which supplies the padding. For the
transposed convolution, the inputs are spaced a stride apart there.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from tinygrad_lite.kernels.runtime.launch import Kernel, kernel
from tinygrad_lite.kernels.simd.lanes import HAS_AVX512, Pointer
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

SHEET_VECTORS, MOST_TAPS = 4096, 256  # what a thread's scratch space holds

_PIXELS, _TAPS = 8 if HAS_AVX512 else 4, 3  # sums held in registers
_sheet_room, _taps_room, _square_room = map(reserve, (SHEET_VECTORS, MOST_TAPS + _TAPS, 16))
_KINDS = [np.dtype(np.int64), [[int] * 4] * 2 + [[int] * 3], [int] * 6]


@inline
def _draw(x: Pointer, channels: int, sheet: Pointer, first_row: int, rows: int, axes: Any) -> None:
    """Fill the sheet for a band of output rows."""
    (height, row_spacing, row_stride, top), (width, spacing, _, left), (_, span, pitch) = axes
    lanes = lane_count(x)
    top, lines = top - first_row * row_stride, (rows - 1) * row_stride + span
    clear(sheet, lines * pitch * lanes)
    for y in range(max(-(top // row_spacing), 0), min(-((top - lines) // row_spacing), height)):
        for at in range(0, width, lanes):
            target = sheet + ((y * row_spacing + top) * pitch + left + at * spacing) * lanes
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
def _filter_bands(
    start: int, stop: int, arrays: Any, offsets: Pointer, axes: Any, sizes: Any
) -> float:
    (x, weight, bias, out), (_, channels, height, width, taps, _) = arrays, sizes
    (band, _, pitch), lanes = axes[2], lane_count(out)
    sheet, weights, square = _sheet_room(out), _taps_room(out), _square_room(out)
    bands, vectors = (height + band - 1) // band, (channels + lanes - 1) // lanes
    row_step, step = axes[0][2] * pitch * lanes, axes[1][2] * lanes
    for task in range(start, stop):
        channel, top = task // bands % vectors * lanes, task % bands * band
        plane, rows = task // (bands * vectors) * channels + channel, min(band, height - top)
        count = min(lanes, channels - channel)
        biases = load(bias + channel, count, 0.0) if given(bias) else filled(out, 0)
        for at in range(0, taps, lanes):
            source = weight + (channel * taps + at)
            transpose(source, taps, count, taps - at, weights + at * lanes, lanes)
        _draw(x + plane * axes[0][0] * axes[1][0], count, sheet, top, rows, axes)
        for y in range(rows):
            for at in range(0, width, lanes):
                for done in range(0, min(lanes, width - at), _PIXELS):
                    pixels = sheet + (y * row_step + (at + done) * step), step
                    _filter_pixels(pixels, (weights, offsets, taps), biases, square + done * lanes)
                target = out + ((plane * height + top + y) * width + at)
                _write_rows(square, count, width - at, target, height * width)
    return 0.0


def _add_products(pixels: Any, outputs: Pointer, offsets: Pointer, taps: Any, out: Pointer) -> None:
    (first, step, count), lanes = pixels, out.blank().count
    sums = Sums(out, 1, _TAPS)
    starts = [first + offsets[where(taps > tap, tap, taps - 1)] for tap in range(_TAPS)]
    for pixel in counting(count):
        sums.add(0, read(outputs + pixel * lanes), [read(at + pixel * step) for at in starts])
    for tap, total in enumerate(sums.row(0)):
        write(out + tap * lanes, read(out + tap * lanes) + total)


@inline
def _band_gradients(
    start: int, stop: int, arrays: Any, offsets: Pointer, axes: Any, sizes: Any
) -> float:
    (x, y, out), (images, channels, height, width, taps, parts) = arrays, sizes
    (band, _, pitch), lanes = axes[2], lane_count(out)
    sheet, sums, square = _sheet_room(out), _taps_room(out), _square_room(out)
    bands, vectors = (height + band - 1) // band, (channels + lanes - 1) // lanes
    row_step, step = axes[0][2] * pitch * lanes, axes[1][2] * lanes
    for task in range(start, stop):
        part, channel = task // vectors, task % vectors * lanes
        count = min(lanes, channels - channel)
        clear(sums, (taps + _TAPS) * lanes)
        for visit in range(part * images * bands // parts, (part + 1) * images * bands // parts):
            plane, top = visit // bands * channels + channel, visit % bands * band
            rows = min(band, height - top)
            _draw(x + plane * axes[0][0] * axes[1][0], count, sheet, top, rows, axes)
            for row in range(rows):
                for at in range(0, width, lanes):
                    source = y + ((plane * height + top + row) * width + at)
                    transpose(source, height * width, count, width - at, square, lanes)
                    pixels = sheet + (row * row_step + at * step), step, min(lanes, width - at)
                    for tap in range(0, taps, _TAPS):
                        _add_products(pixels, square, offsets + tap, taps - tap, sums + tap * lanes)
        for at in range(0, taps, lanes):
            target = out + ((part * channels + channel) * taps + at)
            _write_rows(sums + at * lanes, count, taps - at, target, taps)
    return 0.0


@functools.cache
def convolve(dtype: np.dtype[Any]) -> Kernel:
    """Build `launch(tasks, grain, (x, weight, bias, out), offsets, axes, sizes)`."""
    return kernel(_filter_bands, [[dtype] * 4, *_KINDS])


@functools.cache
def weight_gradients(dtype: np.dtype[Any]) -> Kernel:
    """Build `launch(tasks, grain, (x, y, partial_sums), offsets, axes, sizes)`."""
    return kernel(_band_gradients, [[dtype] * 3, *_KINDS])
