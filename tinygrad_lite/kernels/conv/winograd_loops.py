"""The kernels of 3x3 convolutions by Winograd's method.

With `rounding`, components are rounded to bfloat16 and held in pairs: each even vector of channels
with the next, or for the weight's gradient each even tile with the next.
"""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite.kernels.conv.winograd_transforms import (
    COMPONENTS,
    from_inputs,
    from_outputs,
    spaced,
    square_of_pixels,
    transform_tiles,
    write_filters,
    write_outputs,
    write_taps,
)
from tinygrad_lite.kernels.elementwise.loop import evaluate
from tinygrad_lite.kernels.elementwise.symbols import Program
from tinygrad_lite.kernels.runtime.launch import Kernel, kernel
from tinygrad_lite.kernels.runtime.memory import ceil_div, round_up
from tinygrad_lite.kernels.simd.elementary import multiply_add
from tinygrad_lite.kernels.simd.lanes import HAS_AVX512, LANES, Pointer
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.pairs import PairSums
from tinygrad_lite.kernels.simd.registers import Sums, cases, counting, when
from tinygrad_lite.kernels.simd.transposes import transpose
from tinygrad_lite.kernels.simd.vectors import (
    clear,
    filled,
    given,
    lane_sum,
    load,
    prefetch,
    read,
    reserve,
    store,
    where,
    write,
)

_FLOAT = np.dtype(np.float32)

# What a thread's scratch space holds: a run of tiles, a run's tiles times its vectors of channels,
# and the channels and filters of a square of the weight's gradient.
MOST_TILES, TILE_VECTORS, SIDE = 32, 512, 64

ROWS, _VECTORS = (8, 2) if HAS_AVX512 else (4, 1)  # of the sums held in registers
PANEL = _VECTORS * LANES

# From one component to the next. The spare vector spreads them over the cache's sets.
_INPUT_STEP, _PRODUCT_STEP = (TILE_VECTORS + 1) * LANES, MOST_TILES * PANEL + LANES
_RUN_STEP, _SUM_STEP = MOST_TILES * SIDE + LANES, SIDE * SIDE + LANES

_inputs_scratch, _products_scratch, _run_scratch, _gradient_scratch = (
    reserve(COMPONENTS * step // LANES)
    for step in (_INPUT_STEP, _PRODUCT_STEP, _RUN_STEP, _SUM_STEP)
)
_square_scratch, _taps_scratch = reserve(LANES), reserve(9 * SIDE + LANES)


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


def _multiply(steps: Any, left: Any, right: Any, terms: Any, block: Any, target: Any) -> None:
    """Multiply some rows by some vectors, over runs of consecutive terms."""
    (row_step, term_step), (a, run_step), (b, b_step, b_vector, ahead) = steps, left, right
    (runs, length), (kind, rows, vectors), (out, out_row, out_vector, adding) = terms, block, target
    for width in cases(range(1, _VECTORS + 1), vectors):
        sums = kind(out, rows, width)
        for run in counting(runs):
            for term in counting(length):
                if ahead is not None:
                    prefetch(ahead + (run * length + term) * LANES)
                first = b + (run * length + term) * b_step
                factors = [read(address) for address in spaced(first, b_vector, width)]
                column = a + (run * run_step + term * term_step)
                for row in range(rows):
                    sums.add_products(row, column[row * row_step], factors)
        addresses = [spaced(row, out_vector, width) for row in spaced(out, out_row, rows)]
        with when(adding):
            for row in range(rows):
                sums.add(row, 1, [read(address) for address in addresses[row]])
        for row in range(rows):
            for address, total in zip(addresses[row], sums.row(row), strict=True):
                write(address, total)


# Components are stored as (component, vector of channels, tile, lane).
_over_channels, _over_tiles = (
    functools.partial(_multiply, steps) for steps in [(LANES, 1), (1, LANES)]
)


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


@inline
def _fetch(images: Pointer, shape: Image, position: Any, used: int, run: int, share: int) -> None:
    """Ask for a share of the pixels that the run from `position` is the first to reach.

    One share goes with the products of each component, which leave the memory idle.
    """
    (image, y, x), count = position, ceil_div(4 * run, COMPONENTS)
    first = (image * shape.height + y + 2) * shape.width + 2 * x + share * count
    for pixel in range(first, first + count):
        for at in range(0, used, LANES):
            prefetch(images + (pixel * shape.channels + at))


@inline
def _filters(
    start: int, stop: int, weight: Pointer, out: Pointer, sizes: Any, rounding: bool
) -> float:
    """Write components as (panel of filters, component, channel, filter)."""
    channels, filters, flipped = sizes
    taps, span = _taps_scratch(out), LANES << rounding
    depth = ceil_div(channels, span)
    gap = (depth * PANEL + 1) * LANES
    for task in range(start, stop):
        # Tasks follow the order of the weight in memory.
        vector, block = divmod(task, depth)
        if flipped:
            block, vector = divmod(task, ceil_div(filters, LANES))
        first, channel = vector * LANES, block * span
        count = min(span, channels - channel)
        if flipped:
            for at in range(count):
                source = weight + ((channel + at) * filters + first) * 9
                for line in range(9):
                    prefetch(source + (9 + line) * LANES)
                transpose(source, 9, filters - first, 9, taps + at * 9 * LANES, LANES)
        else:
            for at in range(0, count * 9, LANES):
                source = weight + ((first * channels + channel) * 9 + at)
                square = taps + at * LANES
                transpose(source, channels * 9, filters - first, count * 9 - at, square, LANES)
        clear(taps + count * 9 * LANES, (span - count) * 9 * LANES)
        panel = out + (first // PANEL * COMPONENTS * gap + first % PANEL + block * LANES * PANEL)
        for at in range(LANES):
            square = taps + at * 9 * LANES
            order = (square + 8 * LANES, -LANES) if flipped else (square, LANES)
            write_filters(order, 1 << rounding, panel + at * PANEL, gap)
    return 0.0


@inline
def _convolve(
    start: int,
    stop: int,
    arrays: Any,
    tiling: Tiling,
    span: int,
    rounding: bool,
    rows: int,
    finish: Any,
) -> float:
    """Take runs of tiles through a `span` of the filters, in blocks of `rows` tiles."""
    (x, weight, bias, other, out), (x_shape, shape, top, left, tiles, run) = arrays, tiling
    (height, width, filters), channels = shape, x_shape.channels
    down, across, x_size = ceil_div(height, 2), ceil_div(width, 2), math.prod(x_shape)
    inputs, products, check = _inputs_scratch(out), _products_scratch(out), filled(out, 0)
    depth, pitch = ceil_div(channels, LANES << rounding), run * LANES
    weight_step, halves = (depth * PANEL + 1) * LANES, (0, LANES)[: 1 << rounding]
    for task in range(start, stop):
        part, number = divmod(task, ceil_div(tiles, run))
        count, origin = min(run, tiles - number * run), _locate(number * run, down, across)
        following = origin
        for tile in range(round_up(count, rows)):
            image, y, column = following
            corner = y - top if tile < count else -4, column - left  # spare rows hold zeros
            members = [(x + (image * x_size + at), corner, channels - at) for at in halves]
            target = inputs + tile * LANES, _INPUT_STEP, pitch
            transform_tiles(from_inputs, members, x_shape, LANES << rounding, target)
            following = _next(following, down, across)
        for first in range(part * span, min(part * span + span, filters), PANEL):
            vectors = min(_VECTORS, ceil_div(filters - first, LANES))
            for component in range(COMPONENTS):
                if first == part * span:
                    _fetch(x, x_shape, following, channels, run, component)
                _fetch(out + first, shape, following, vectors * LANES, run, component)
                panel = weight + (first // PANEL * COMPONENTS + component) * weight_step
                for at in range(0, count * LANES, rows * LANES):
                    # The first two blocks each ask for half of the next panel.
                    ahead = panel + (weight_step + (weight_step // 2 if at else 0))
                    _over_channels(
                        (inputs + (component * _INPUT_STEP + at), pitch),
                        (panel, PANEL, LANES, ahead),
                        (depth, LANES),
                        (PairSums if rounding else Sums, rows, vectors),
                        (products + (component * _PRODUCT_STEP + at), LANES, pitch, False),
                    )
            for vector in range(vectors):
                at, position = first + vector * LANES, origin
                biases = load(bias + at, filters - at, 0.0) if given(bias) else filled(out, 0)
                for tile in range(count):
                    image, y, column = position
                    source = products + (vector * pitch + tile * LANES), _PRODUCT_STEP
                    pixels = square_of_pixels(
                        image * height * width * filters + at, shape, (y, column), 2
                    )
                    write_pixel = functools.partial(finish, out, other)
                    total = write_outputs(source, biases, pixels, filters - at, write_pixel)
                    # A plain sum could overflow on some numbers of threads and not on others.
                    check = multiply_add(total, 0, check)
                    position = _next(position, down, across)
    return np.float64(lane_sum(check))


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
    taps = _taps_scratch(out)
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
            for slot in range(ceil_div(count, 1 << rounding)):
                group: tuple[Any, ...] = (position,)
                position = _next(position, down, across)
                if rounding:  # a last odd tile is paired with one outside the image
                    group += (position if 2 * slot + 1 < count else (0, 1 << 40, 0),)
                    position = _next(position, down, across)
                members = [
                    (x + (image * x_size + channel), (row - top, column - left), rows)
                    for image, row, column in group
                ]
                target = inputs + slot * LANES, _RUN_STEP, pitch
                transform_tiles(from_inputs, members, x_shape, LANES, target)
                members = [
                    (y + (image * height * width * filters + first), (row, column), columns)
                    for image, row, column in group
                ]
                target = outputs + slot * LANES, _RUN_STEP, pitch
                transform_tiles(from_outputs, members, shape, LANES, target)
            for component in range(COMPONENTS):
                _fetch(x + channel, x_shape, position, rows, run, component)
                _fetch(y + first, shape, position, columns, run, component)
                for row in range(0, rows, ROWS):
                    factors = inputs + (component * _RUN_STEP + row // LANES * pitch + row % LANES)
                    block = sums + (component * _SUM_STEP + row * row_step)
                    for vector in range(0, vectors, _VECTORS):
                        right = outputs + (component * _RUN_STEP + vector * pitch)
                        _over_tiles(
                            (factors, 0),
                            (right, LANES, pitch, None),
                            (1, ceil_div(count, 1 << rounding)),
                            (PairSums if rounding else Sums, ROWS, min(_VECTORS, vectors - vector)),
                            (block + vector * LANES, row_step, LANES, done > begin),
                        )
        for at in range(0, columns, LANES):
            for row in range(rows):
                components = sums + (row * row_step + at), _SUM_STEP
                check += write_taps(components, taps + row * 9 * LANES)
            weights = out + ((split * filters + first + at) * channels + channel) * 9
            for tap in range(0, rows * 9, LANES):
                transpose(taps + tap * LANES, LANES, LANES, LANES, square, LANES)
                for lane in range(min(LANES, columns - at)):
                    line = weights + (lane * channels * 9 + tap)
                    store(line, rows * 9 - tap, read(square + lane * LANES))
    return np.float64(lane_sum(check))


@functools.cache
def filter_components(rounding: bool) -> Kernel:
    """Build `launch(blocks, grain, weight, out, sizes)`."""
    return kernel(functools.partial(_filters, rounding=rounding), [_FLOAT, _FLOAT, [int] * 3])


@functools.cache
def convolve(rounding: bool, rows: int, finish: Program | None) -> Kernel:
    """Build `launch(tasks, grain, (x, components, bias, other, out), tiling, span)`.

    It stores `finish` of the output and of `other`, and returns NaN unless all the outputs are
    finite.
    """

    def store_finished(out: Pointer, other: Pointer, at: Any, total: Any, mask: Any) -> None:
        if finish is not None:
            extra = read(where(given(other), other, out) + at, mask)
            (total,) = evaluate(finish, total.like(0), (total, extra).__getitem__)
        write(out + at, total, mask)

    body = functools.partial(_convolve, rounding=rounding, rows=rows, finish=store_finished)
    return kernel(body, [[_FLOAT] * 5, Tiling(), int])


@functools.cache
def weight_gradients(rounding: bool) -> Kernel:
    """Build `launch(tasks, grain, (x, y, partial_sums), tiling, splits)`, likewise."""
    return kernel(functools.partial(_gradients, rounding=rounding), [[_FLOAT] * 3, Tiling(), int])
