"""Direct convolutions over staged tiles, with neighbouring outputs in the lanes of a vector.

Tables give each term's index in the stage and in the weight, so one loop serves every stride,
padding and dilation, and the weight is read where it lies.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from tinygrad_lite.kernels.conv.staging import Layout, stage, stage_scratch
from tinygrad_lite.kernels.runtime.launch import Kernel, kernel
from tinygrad_lite.kernels.runtime.memory import ceil_div
from tinygrad_lite.kernels.simd.lanes import HAS_AVX512, Lanes, Pointer
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.registers import Sums, cases, counting, when
from tinygrad_lite.kernels.simd.vectors import first_lanes, given, lane_count, read, where, write

# The sizes of the blocks of sums that are held in registers.
_FILTERS, _VECTORS = (6, 4, 2, 1), 4 if HAS_AVX512 else 1
_GRADIENT_FILTERS, _GRADIENT_TERMS = ((4, 2, 1), (6, 3)) if HAS_AVX512 else ((2, 1), (3,))

_TABLE = np.dtype(np.int64)


def _largest(choices: tuple[int, ...], limit: Any) -> Any:
    """Return the first of some falling sizes that is within the limit, or else the last."""
    size = limit.like(choices[-1])
    for choice in choices[-2::-1]:
        size = where(limit >= choice, choice, size)
    return size


def _filter_block(
    operands: Any, terms: Any, target: Any, first: Any, height: int, masks: Any
) -> None:
    """Compute `height` filters' outputs from `first` on, a vector of them for each mask."""
    (staged, weight, filter_step, bias), (table, count) = operands, terms
    out, out_step, adding = target
    staged, out = staged + first, out + first
    lanes, sums = lane_count(out), Sums(out, height, len(masks))
    starts = range(0, len(masks) * lanes, lanes)
    for term in counting(count):
        vectors = [read(staged + table[2 * term] + at) for at in starts]
        for row in range(height):
            sums.add(row, (weight + row * filter_step)[table[2 * term + 1]], vectors)
    addresses = [[out + row * out_step + at for at in starts] for row in range(height)]
    with when(given(bias)):
        for row in range(height):
            sums.add(row, 1, [out.blank().like(bias[row])] * len(masks))
    with when(adding):
        for row in range(height):
            sums.add(row, 1, list(map(read, addresses[row], masks)))
    for row in range(height):
        for address, total, mask in zip(addresses[row], sums.row(row), masks, strict=True):
            write(address, total, mask)


def _filter_tile(operands: Any, terms: Any, filters: Any, positions: Any, target: Any) -> Any:
    """Compute a tile's outputs for as many filters as fit in registers, and return how many."""
    out, _, _ = target
    zero, taken = out.blank(), _largest(_FILTERS, filters)
    for height in cases(_FILTERS, taken):
        span = _VECTORS * zero.count
        blocks = positions // span
        for block in counting(blocks):
            _filter_block(operands, terms, target, block * span, height, [None] * _VECTORS)
        rest = positions - blocks * span
        for width in cases(range(1, _VECTORS + 1), ceil_div(rest, zero.count)):
            masks = [*[None] * (width - 1), first_lanes(zero, rest - (width - 1) * zero.count)]
            _filter_block(operands, terms, target, blocks * span, height, masks)
    return taken


@inline
def _tile(number: int, layout: Layout) -> Any:
    """Return a tile's first row and column, its index in a plane, and its number of outputs."""
    rows, columns, height, width = layout.rows, layout.columns, layout.out_height, layout.out_width
    row, column = number // layout.tiles_across * rows, number % layout.tiles_across * columns
    positions = min(rows, height - row) * min(columns, width - column)
    return (row, column), row * width + column, positions


@inline
def _correlate(
    start: int, stop: int, arrays: Any, patches: Pointer, tables: Pointer, layout: Layout, plan: Any
) -> float:
    x, weight, bias, out, no_bias = arrays
    (groups, channels, filters, phases), (group_block, channel_block, filter_block), steps = plan
    group_step, channel_step, filter_step = steps
    plane, out_plane = layout.height * layout.width, layout.out_height * layout.out_width
    channel_size, tiles, scratch = layout.channel_size, layout.tiles, stage_scratch(out)
    group_blocks, filter_blocks = ceil_div(groups, group_block), ceil_div(filters, filter_block)
    for task in range(start, stop):
        rest, first_filter = task // filter_blocks, task % filter_blocks * filter_block
        rest, (corner, index, positions) = rest // tiles, _tile(rest % tiles, layout)
        image, first_group = rest // group_blocks, rest % group_blocks * group_block
        members = min(group_block, groups - first_group)
        last_filter = min(first_filter + filter_block, filters)
        for channel in range(0, channels, channel_block):
            depth = min(channel_block, channels - channel)
            source = x + ((image * groups + first_group) * channels + channel) * plane
            stage(source, members * depth, corner, scratch, patches, layout)
            for group in range(first_group, first_group + members):
                staged = scratch + (group - first_group) * depth * channel_size
                weights = weight + (group * group_step + channel * channel_step)
                done = first_filter
                while done < last_filter:
                    number, taken = group * filters + done, 0
                    biases = bias + number if given(bias) and channel == 0 else no_bias
                    outputs = (image * groups * filters + number) * phases * out_plane + index
                    for phase in range(phases):
                        taken = _filter_tile(
                            (staged, weights + done * filter_step, filter_step, biases),
                            (tables + tables[2 * phase], tables[2 * phase + 1] * depth),
                            last_filter - done,
                            positions,
                            (out + (outputs + phase * out_plane), phases * out_plane, channel > 0),
                        )
                    done += taken
    return 0.0


def _lane_sums(vectors: list[Lanes]) -> Lanes:
    """Return a vector whose first lanes hold the sum of each of up to eight vectors."""
    lanes = vectors[0].count
    for _ in range(lanes.bit_length() - 1):
        pairs = zip(vectors[::2], [*vectors[1::2], vectors[-1]], strict=False)
        evens, odds = list(range(0, 2 * lanes, 2)), list(range(1, 2 * lanes, 2))
        vectors = [
            left.shuffled(evens, right) + left.shuffled(odds, right) for left, right in pairs
        ]
    return vectors[0]


def _gradient_block(inputs: Any, outputs: Any, sizes: Any, target: Any) -> Any:
    """Sum the gradients of a few filters' terms over a run of images. Return both counts."""
    (staged, table, staged_step), (y, filter_step, image_step) = inputs, outputs
    (filters, terms, images, positions), (out, out_step, adding) = sizes, target
    zero = out.blank()
    filters_taken = _largest(_GRADIENT_FILTERS, filters)
    terms_taken = _largest(_GRADIENT_TERMS, terms + 2)
    whole = positions & -zero.count
    last = first_lanes(zero, positions - whole)
    for height in cases(_GRADIENT_FILTERS, filters_taken):
        for width in cases(_GRADIENT_TERMS, terms_taken):
            sums = Sums(out, height, width)
            offsets = [table[where(terms > at, at, terms - 1) * 2] for at in range(width)]
            for image in counting(images):
                sources = [staged + (image * staged_step + offset) for offset in offsets]
                rows = [y + (image * image_step + row * filter_step) for row in range(height)]
                for vector in counting(whole // zero.count):
                    _add_products(sums, sources, rows, vector * zero.count, None)
                with when(whole < positions):
                    _add_products(sums, sources, rows, whole, last)
            count = where(terms < width, terms, width)
            stored, kept = first_lanes(zero, count), first_lanes(zero, where(adding, count, 0))
            totals = [
                _lane_sums(sums.row(row)) + read(out + row * out_step, kept)
                for row in range(height)
            ]
            for row, total in enumerate(totals):
                write(out + row * out_step, total, stored)
    return filters_taken, terms_taken


def _add_products(sums: Sums, sources: Any, rows: Any, at: Any, mask: Any) -> None:
    vectors = [read(source + at, mask) for source in sources]
    for number, row in enumerate(rows):
        sums.add(number, read(row + at, mask), vectors)


@inline
def _tile_gradients(
    start: int, stop: int, arrays: Any, patches: Pointer, tables: Pointer, layout: Layout, plan: Any
) -> float:
    x, y, out = arrays
    (images, groups, channels, filters), (group_block, channel_block, run, splits) = plan
    plane, y_plane = layout.height * layout.width, layout.out_height * layout.out_width
    channel_size, tiles, scratch = layout.channel_size, layout.tiles, stage_scratch(out)
    group_blocks, channel_blocks = ceil_div(groups, group_block), ceil_div(channels, channel_block)
    table, taps, visits = tables + tables[0], tables[1], ceil_div(images, run) * tiles
    for task in range(start, stop):
        rest, channel = task // channel_blocks, task % channel_blocks * channel_block
        split, first_group = rest // group_blocks, rest % group_blocks * group_block
        members = min(group_block, groups - first_group)
        depth = min(channel_block, channels - channel)
        first_visit, staged_step = split * visits // splits, members * depth * channel_size
        for visit in range(first_visit, (split + 1) * visits // splits):
            image, (corner, index, positions) = visit // tiles * run, _tile(visit % tiles, layout)
            count = min(run, images - image)
            for at in range(count):
                source = x + (((image + at) * groups + first_group) * channels + channel) * plane
                stage(source, members * depth, corner, scratch + at * staged_step, patches, layout)
            for member in range(members):
                staged = scratch + member * depth * channel_size
                first, done = (first_group + member) * filters, 0
                while done < filters:
                    outputs = y + ((image * groups * filters + first + done) * y_plane + index)
                    row = split * groups * filters + first + done
                    sums = out + (row * channels + channel) * taps
                    term = height = 0
                    while term < depth * taps:
                        height, width = _gradient_block(
                            (staged, table + 2 * term, staged_step),
                            (outputs, y_plane, groups * filters * y_plane),
                            (filters - done, depth * taps - term, count, positions),
                            (sums + term, channels * taps, visit > first_visit),
                        )
                        term += width
                    done += height
    return 0.0


@functools.cache
def convolve(dtype: np.dtype[Any]) -> Kernel:
    """Build `launch(tasks, grain, (x, weight, bias, out, None), patches, tables, layout, plan)`."""
    plan = [[int] * 4, [int] * 3, [int] * 3]
    return kernel(_correlate, [[dtype] * 5, _TABLE, _TABLE, Layout(), plan])


@functools.cache
def weight_gradients(dtype: np.dtype[Any]) -> Kernel:
    """Build `launch(tasks, grain, (x, y, partial_sums), patches, tables, layout, plan)`."""
    return kernel(_tile_gradients, [[dtype] * 3, _TABLE, _TABLE, Layout(), [[int] * 4, [int] * 4]])
