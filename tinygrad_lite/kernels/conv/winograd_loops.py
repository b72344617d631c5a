"""3x3 convolutions by Winograd's F(2x2, 3x3), with neighbouring channels in a vector's lanes.

Sums and differences take each 4x4 tile of inputs, and each filter, to 16 *components*. A matrix
product over the channels for each component, and more sums, give the tile's 2x2 outputs. The
weight's gradient runs the same steps backwards.

With `rounding`, components are rounded to bfloat16 and held in pairs: each even vector of channels
with the next, or for the weight's gradient each even tile with the next.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite.kernels.conv.geometry import ceil_div
from tinygrad_lite.kernels.runtime.launch import Kernel, kernel
from tinygrad_lite.kernels.simd.lanes import HAS_AVX512, Pointer
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.pairs import PairSums, write_member
from tinygrad_lite.kernels.simd.registers import Sums, cases, counting, when, within
from tinygrad_lite.kernels.simd.transposes import transpose
from tinygrad_lite.kernels.simd.vectors import (
    filled,
    first_lanes,
    given,
    lane_sum,
    load,
    read,
    reserve,
    store,
    where,
    write,
)

LANES, COMPONENTS = 16, 16
# What a thread's scratch space holds: a run of tiles, a run's tiles times its vectors of channels,
# and the channels and filters of a square of the weight's gradient.
MOST_TILES, TILE_VECTORS, SIDE = 32, 512, 64

_ROWS, _VECTORS = (8, 2) if HAS_AVX512 else (4, 1)  # of the sums held in registers
_PANEL = _VECTORS * LANES

# From one component to the next. The spare vector spreads them over the cache's sets.
_INPUT_STEP, _PRODUCT_STEP = (TILE_VECTORS + 1) * LANES, MOST_TILES * _PANEL + LANES
_RUN_STEP, _SUM_STEP = MOST_TILES * SIDE + LANES, SIDE * SIDE + LANES

_inputs_scratch, _products_scratch, _run_scratch, _gradient_scratch = (
    reserve(COMPONENTS * step // LANES)
    for step in (_INPUT_STEP, _PRODUCT_STEP, _RUN_STEP, _SUM_STEP)
)
_square_scratch = reserve(LANES)


class Image(NamedTuple):
    """The shape of an image whose channels come last."""

    height: Any = int
    width: Any = int
    channels: Any = int


class Tiling(NamedTuple):
    """The tiles of a batch, of which a thread transforms a `run` at a time."""

    source: Image = Image()
    target: Image = Image()
    top: Any = int  # the padding
    left: Any = int
    tiles: Any = int
    run: Any = int


def _from_inputs(a: Any, b: Any, c: Any, d: Any) -> list[Any]:
    return [a - c, b + c, c - b, b - d]


def _from_taps(a: Any, b: Any, c: Any) -> list[Any]:
    return [a, (a + c + b) * 0.5, (a + c - b) * 0.5, c]


def _to_taps(a: Any, b: Any, c: Any, d: Any) -> list[Any]:
    return [a + (b + c) * 0.5, (b - c) * 0.5, (b + c) * 0.5 + d]


def _from_outputs(a: Any, b: Any) -> list[Any]:
    return [a, a + b, a - b, -b]


def _to_outputs(a: Any, b: Any, c: Any, d: Any) -> list[Any]:
    return [a + b + c, b - c - d]


def _both_ways(step: Callable[..., list[Any]], square: list[Any]) -> list[Any]:
    """Apply a step to the rows of a flattened square, and then to the columns."""
    side = step.__code__.co_argcount
    rows = [step(*square[at : at + side]) for at in range(0, len(square), side)]
    columns = [step(*column) for column in zip(*rows, strict=True)]
    return [item for row in zip(*columns, strict=True) for item in row]


def _spaced(first: Pointer, step: Any, count: int = COMPONENTS) -> list[Pointer]:
    return [first + step * number for number in range(count)]


def _pixels(image: Pointer, shape: Any, corner: Any, side: int) -> list[tuple[Pointer, Any]]:
    """Return the address of each pixel of a square, and whether it is inside the image."""
    (height, width, channels), (top, left) = shape, corner
    return [
        (image + y * width * channels + x * channels, within(y, height) & within(x, width))
        for y in (top + row for row in range(side))
        for x in (left + column for column in range(side))
    ]


def _write_components(first: Pointer, step: Any, components: list[Any], member: Any) -> None:
    for address, component in zip(_spaced(first, step), components, strict=True):
        if member is None:
            write(address, component)
        else:
            write_member(address, component, member)


def _place(number: Any, rounding: bool) -> Any:
    """Return where the item of this number goes, and which member of a pair it is, if any."""
    return divmod(number, 2) if rounding else (number, None)


def _tile_transform(step: Callable[..., list[Any]]) -> Any:
    def transform(
        image: Pointer,
        shape: Any,
        corner: Any,
        count: Any,
        target: Any,
        paired: bool = False,
        member: Any = None,
    ) -> None:
        """Write the components of `count` channels, `paired` or as a `member` of two tiles."""
        (out, component_step, pitch), zero = target, image.blank()
        pixels = _pixels(image, shape, corner, step.__code__.co_argcount)
        nothing = _square_scratch(image)
        write(nothing, zero)
        for vector in counting((count + (LANES - 1)) // LANES):
            mask, square = first_lanes(zero, count - vector * LANES), []
            for pixel, inside in pixels:
                square.append(read(where(inside, pixel + vector * LANES, nothing), mask))
            slot, which = _place(vector, True) if paired else (vector, member)
            _write_components(out + slot * pitch, component_step, _both_ways(step, square), which)

    return transform


_transform_inputs = _tile_transform(_from_inputs)
_transform_outputs = _tile_transform(_from_outputs)


def _write_outputs(
    products: Any, bias: Any, image: Pointer, shape: Any, corner: Any, count: Any
) -> Any:
    """Finish a vector of channels of a tile. Return the sum of its outputs."""
    outputs = _both_ways(_to_outputs, [read(address) for address in _spaced(*products)])
    mask = first_lanes(bias, count)
    for (pixel, inside), output in zip(_pixels(image, shape, corner, 2), outputs, strict=True):
        with when(inside):
            write(pixel, output + bias, mask)
    return sum(outputs[1:], outputs[0])


def _product(row_step: int, term_step: int) -> Any:
    def multiply(
        left: Any, right: Any, terms: Any, vectors: Any, target: Any, rounding: bool = False
    ) -> None:
        """Multiply `_ROWS` rows by some vectors, over runs of consecutive terms."""
        (a, run_step), (b, b_step, b_vector), (runs, length) = left, right, terms
        out, out_row, out_vector, adding = target
        for width in cases(range(1, _VECTORS + 1), vectors):
            sums = (PairSums if rounding else Sums)(out, _ROWS, width)
            for run in counting(runs):
                for term in counting(length):
                    first = b + (run * length + term) * b_step
                    factors = [read(address) for address in _spaced(first, b_vector, width)]
                    column = a + (run * run_step + term * term_step)
                    for row in range(_ROWS):
                        sums.add_products(row, column[row * row_step], factors)
            addresses = [_spaced(row, out_vector, width) for row in _spaced(out, out_row, _ROWS)]
            with when(adding):
                for row in range(_ROWS):
                    sums.add(row, 1, [read(address) for address in addresses[row]])
            for row in range(_ROWS):
                for address, total in zip(addresses[row], sums.row(row), strict=True):
                    write(address, total)

    return multiply


# Components are stored as (component, vector of channels, tile, lane).
_over_channels, _over_tiles = _product(LANES, 1), _product(1, LANES)


@inline
def _locate(tile: int, down: int, across: int) -> Any:
    """Return a tile's image, and its first output's row and column."""
    return tile // (down * across), tile // across % down * 2, tile % across * 2


@inline
def _next(position: Any, down: int, across: int) -> Any:
    image, y, x = position
    if x + 2 < 2 * across:
        return image, y, x + 2
    return (image, y + 2, 0) if y + 2 < 2 * down else (image + 1, 0, 0)


def _write_filter(first: Pointer, step: Any, target: Any, member: Any) -> None:
    square = [read(address) for address in _spaced(first, step, 9)]
    out, component_step = target
    _write_components(out, component_step, _both_ways(_from_taps, square), member)


@inline
def _filters(
    start: int, stop: int, weight: Pointer, out: Pointer, sizes: Any, rounding: bool
) -> float:
    """Write components as (panel of filters, component, channel, filter)."""
    channels, filters, channel_step, filter_step, flipped = sizes
    square, depth = _square_scratch(out), ceil_div(channels, LANES) * LANES
    taps = (square + 8 * LANES, -LANES) if flipped else (square, LANES)
    component_step = (ceil_div(channels, LANES << rounding) * _PANEL + 1) * LANES
    for vector in range(start, stop):
        first = vector * LANES
        panel = out + (first // _PANEL * COMPONENTS * component_step + first % _PANEL)
        for channel in range(depth):
            source = weight + (first * filter_step + channel * channel_step)
            transpose(source, filter_step, filters - first, 9 * (channel < channels), square, LANES)
            slot, member = _place(channel // LANES, rounding)
            target = panel + (slot * LANES + channel % LANES) * _PANEL, component_step
            _write_filter(*taps, target, member)
    return 0.0


@inline
def _convolve(start: int, stop: int, arrays: Any, tiling: Tiling, rounding: bool = False) -> float:
    (x, weight, bias, out), (x_shape, shape, top, left, tiles, run) = arrays, tiling
    (height, width, filters), channels = shape, x_shape.channels
    down, across, x_size = ceil_div(height, 2), ceil_div(width, 2), math.prod(x_shape)
    inputs, products, check = _inputs_scratch(out), _products_scratch(out), filled(out, 0)
    depth, pitch = ceil_div(channels, LANES << rounding), run * LANES
    weight_step = (depth * _PANEL + 1) * LANES
    for task in range(start, stop):
        count, origin = min(run, tiles - task * run), _locate(task * run, down, across)
        position = origin
        for tile in range(ceil_div(count, _ROWS) * _ROWS):
            image, y, column = position
            corner = y - top if tile < count else -4, column - left  # spare rows hold zeros
            target = inputs + tile * LANES, _INPUT_STEP, pitch
            _transform_inputs(x + image * x_size, x_shape, corner, channels, target, rounding)
            position = _next(position, down, across)
        for first in range(0, filters, _PANEL):
            vectors = min(_VECTORS, ceil_div(filters - first, LANES))
            for component in range(COMPONENTS):
                panel = weight + (first // _PANEL * COMPONENTS + component) * weight_step
                for at in range(0, count * LANES, _ROWS * LANES):
                    _over_channels(
                        (inputs + (component * _INPUT_STEP + at), pitch),
                        (panel, _PANEL, LANES),
                        (depth, LANES),
                        vectors,
                        (products + (component * _PRODUCT_STEP + at), LANES, pitch, False),
                        rounding,
                    )
            for vector in range(vectors):
                at, position = first + vector * LANES, origin
                biases = load(bias + at, filters - at, 0.0) if given(bias) else filled(out, 0)
                for tile in range(count):
                    image, y, column = position
                    source = products + (vector * pitch + tile * LANES), _PRODUCT_STEP
                    plane = out + (image * height * width * filters + at)
                    check += _write_outputs(source, biases, plane, shape, (y, column), filters - at)
                    position = _next(position, down, across)
    return np.float64(lane_sum(check))


def _write_taps(components: Any, square: Pointer) -> Any:
    taps = _both_ways(_to_taps, [read(address) for address in _spaced(*components)])
    for number, tap in enumerate(taps):
        write(square + number * LANES, tap)
    return sum(taps[1:], taps[0])


@inline
def _gradients(
    start: int, stop: int, arrays: Any, tiling: Tiling, splits: int, rounding: bool
) -> float:
    (x, y, out), (x_shape, shape, top, left, tiles, run) = arrays, tiling
    (height, width, filters), channels = shape, x_shape.channels
    down, across, x_size = ceil_div(height, 2), ceil_div(width, 2), math.prod(x_shape)
    inputs, outputs, sums = _run_scratch(out), _run_scratch(out), _gradient_scratch(out)
    square, check, pitch = _square_scratch(out), filled(out, 0), (run >> rounding) * LANES
    channel_blocks, filter_blocks = ceil_div(channels, SIDE), ceil_div(filters, SIDE)
    for task in range(start, stop):
        rest, channel = task // channel_blocks, task % channel_blocks * SIDE
        split, first = rest // filter_blocks, rest % filter_blocks * SIDE
        rows, columns = min(SIDE, channels - channel), min(SIDE, filters - first)
        vectors = ceil_div(columns, LANES)
        row_step = vectors * LANES
        begin, end = split * tiles // splits, (split + 1) * tiles // splits
        position = _locate(begin, down, across)
        for done in range(begin, end, run):
            count = min(run, end - done)
            for tile in range(count):
                (image, row, column), (slot, member) = position, _place(tile, rounding)
                source, corner = x + (image * x_size + channel), (row - top, column - left)
                target = inputs + slot * LANES, _RUN_STEP, pitch
                _transform_inputs(source, x_shape, corner, rows, target, member=member)
                source = y + (image * height * width * filters + first)
                target = outputs + slot * LANES, _RUN_STEP, pitch
                _transform_outputs(source, shape, (row, column), columns, target, member=member)
                position = _next(position, down, across)
            for component in range(COMPONENTS):
                for row in range(0, rows, _ROWS):
                    factors = inputs + (component * _RUN_STEP + row // LANES * pitch + row % LANES)
                    block = sums + (component * _SUM_STEP + row * row_step)
                    for vector in range(0, vectors, _VECTORS):
                        _over_tiles(
                            (factors, 0),
                            (outputs + (component * _RUN_STEP + vector * pitch), LANES, pitch),
                            (1, ceil_div(count, 1 << rounding)),
                            min(_VECTORS, vectors - vector),
                            (block + vector * LANES, row_step, LANES, done > begin),
                            rounding,
                        )
        for at in range(0, columns, LANES):
            for row in range(rows):
                check += _write_taps((sums + (row * row_step + at), _SUM_STEP), square)
                transpose(square, LANES, 9, LANES, square, LANES)
                taps = out + ((split * filters + first + at) * channels + channel + row) * 9
                for lane in range(min(LANES, columns - at)):
                    store(taps + lane * channels * 9, 9, read(square + lane * LANES))
    return np.float64(lane_sum(check))


@inline
def _find_zero(start: int, stop: int, weight: Pointer) -> float:
    found = filled(weight, 0)
    for at in range(start, stop, LANES):
        found = where(load(weight + at, stop - at, 1.0) == 0, filled(weight, np.inf), found)
    return np.float64(lane_sum(found))


@functools.cache
def find_zero(dtype: np.dtype[Any]) -> Kernel:
    """Build `launch(size, grain, weight)`, which returns infinity if a weight is zero, or 0."""
    return kernel(_find_zero, [dtype])


@functools.cache
def filter_components(dtype: np.dtype[Any], rounding: bool = False) -> Kernel:
    """Build `launch(vectors_of_filters, grain, weight, out, sizes)`."""
    return kernel(functools.partial(_filters, rounding=rounding), [dtype, dtype, [int] * 5])


@functools.cache
def convolve(dtype: np.dtype[Any], rounding: bool = False) -> Kernel:
    """Build `launch(runs, grain, (x, components, bias, out), tiling)`.

    It returns a sum that is finite if all the outputs are.
    """
    return kernel(functools.partial(_convolve, rounding=rounding), [[dtype] * 4, Tiling()])


@functools.cache
def weight_gradients(dtype: np.dtype[Any], rounding: bool = False) -> Kernel:
    """Build `launch(tasks, grain, (x, y, partial_sums), tiling, splits)`, likewise."""
    return kernel(functools.partial(_gradients, rounding=rounding), [[dtype] * 3, Tiling(), int])
