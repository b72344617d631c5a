"""Planning convolutions of any kind as direct sums over staged tiles.

The transposed product is itself a convolution for each *phase*: the elements of its result that
are a stride apart, and so are reached by the same taps.
"""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.conv import direct_loops as loops
from tinygrad_lite.kernels.conv.geometry import Axis, Geometry
from tinygrad_lite.kernels.conv.staging import SCRATCH_BYTES, Reads, Stage, Taps, interleave
from tinygrad_lite.kernels.movement.copies import contiguous
from tinygrad_lite.kernels.runtime.buffers import Buffer
from tinygrad_lite.kernels.runtime.launch import kernel_of
from tinygrad_lite.kernels.runtime.memory import ceil_div, round_up
from tinygrad_lite.kernels.runtime.planner import Planner

# A tile's outputs, and the stage's size and terms that are best, for outputs and for gradients.
_TILE, _STAGE_BYTES, _TERMS = 512, 1 << 15, 128
_GRADIENT_TILE, _GRADIENT_STAGE_BYTES, _GRADIENT_TERMS = 1024, 1 << 16, 48
_BLOCK = 6  # the filters, or the gradient's terms, that the kernels take at once
_STAGING_COST = 6  # in filters
_WORTH_A_THREAD = 1 << 18  # multiply-adds
_GRADIENT_TASKS, _MOST_VISITS = 32, 256
_TINY_IMAGE, _FEW_IMAGES, _SHORT_ROW = 16, 4, 64
_LARGEST_PLANE = 1 << 30  # the kernels compare indices as 32-bit integers


def _even_block(total: int, most: int, multiple: int = 1) -> int:
    """Return the size of nearly equal blocks of about `most` at most."""
    return min(round_up(ceil_div(total, ceil_div(total, max(most, 1))), multiple), total)


def _reads(axis: Axis, transposing: bool) -> tuple[Reads, list[dict[int, int]]]:
    """Return what the outputs read along an axis, and for each phase the tap at each offset."""
    offsets = axis.offsets()
    if not transposing:
        taps = {offset: tap for tap, offset in enumerate(offsets)}
        return Reads(axis.inputs, axis.outputs, axis.stride, offsets), [taps]
    phases: list[dict[int, int]] = [{} for _ in range(axis.stride)]
    for tap, offset in enumerate(offsets):
        phases[offset % axis.stride][-(offset // axis.stride)] = tap
    used = list(set().union(*phases))
    return Reads(axis.outputs, ceil_div(axis.inputs, axis.stride), 1, used), phases


def _staged(
    geometry: Geometry, transposing: bool, positions: int, itemsize: int
) -> tuple[Stage, list[Taps]] | None:
    """Return the stage and each phase's taps, or None for a shape that suits unfolding."""
    axes = geometry.down, geometry.across
    plane = math.prod(a.inputs + 2 * a.padding + a.taps * a.dilation + a.stride for a in axes)
    outputs, taps = geometry.down.outputs * geometry.across.outputs, geometry.taps
    if plane > _LARGEST_PLANE or taps * itemsize > SCRATCH_BYTES:
        return None
    if transposing and any(axis.stride > 2 * axis.inputs for axis in axes):
        return None  # most phases would be empty, and yet take memory
    # A tiny image fills one vector at most, where unfolding takes the whole batch at once.
    # That pays for its overhead in a layer that is wide, or whose images are smaller still.
    wide = geometry.channels * geometry.filters >= _TINY_IMAGE * outputs**2
    if outputs <= _TINY_IMAGE and geometry.images >= _FEW_IMAGES and wide:
        return None
    if all(axis == Axis(axis.inputs, axis.inputs) for axis in axes):
        axes = Axis(), Axis(outputs, outputs)  # 1x1, to which an image is one long row
    (down, row_phases), (across, column_phases) = (_reads(axis, transposing) for axis in axes)
    # In a tile of one row, taps side by side share a patch too, so that far larger filters fit.
    for most in (positions, min(positions, across.outputs), min(_SHORT_ROW, across.outputs)):
        if (stage := Stage(down, across, most, itemsize)).size * itemsize <= SCRATCH_BYTES:
            break
    else:
        return None
    phases = [
        {(y, x): rows[y] * geometry.across.taps + columns[x] for y in rows for x in columns}
        for rows, columns in itertools.product(row_phases, column_phases)
    ]
    return stage, phases


def _tables(planner: Planner, stage: Stage, phases: list[Taps], depth: int, step: int) -> Any:
    tables = stage.patches, stage.tables(phases, depth, step)
    return *(planner.constant(table, np.int64) for table in tables), stage.layout


def convolve(
    planner: Planner, x: Buffer, weight: Buffer, bias: Any, geometry: Geometry, transposing: bool
) -> Any:
    """State the convolution or its transpose, or return None for a shape that suits unfolding.

    A task is one tile, for a block of groups and a block of their filters. It stages a block of
    channels at a time.
    """
    itemsize, threads = x.itemsize, settings.threads
    if not (staged := _staged(geometry, transposing, _TILE, itemsize)):
        return None
    (stage, phases), taps = staged, geometry.taps
    images, groups, channels, filters = geometry.counts
    channel_step, filter_step = taps, channels * taps
    if transposing:
        channels, filters, channel_step, filter_step = filters, channels, filter_step, channel_step
    fitting, most = (size // (stage.size * itemsize) for size in (_STAGE_BYTES, SCRATCH_BYTES))
    best = max(fitting, ceil_div(_TERMS * len(phases), taps))
    channel_block = _even_block(channels, min(best, most))
    group_block = _even_block(groups, fitting // (2 * channels))
    tiles = images * ceil_div(groups, group_block) * stage.tiles
    work = group_block * channels * taps * stage.positions
    # With few tiles, threads take different filters and each stages the same inputs.
    filter_blocks = threads // math.gcd(tiles, threads) if tiles < 4 * threads else 1
    filter_blocks = min(filter_blocks, work * filters // (2 * _WORTH_A_THREAD) + 1)
    filter_block = _even_block(filters, ceil_div(filters, filter_blocks), _BLOCK)
    tasks = tiles * ceil_div(filters, filter_block)
    grain = ceil_div(_WORTH_A_THREAD, work * (filter_block + _STAGING_COST))

    out = planner.empty(geometry.input_shape if transposing else geometry.output_shape, x.dtype)
    planes, plane = images * groups * filters, (stage.layout.out_height, stage.layout.out_width)
    by_phase = out if len(phases) == 1 else planner.empty((planes, len(phases), *plane), x.dtype)
    steps = filters * channels * taps, channel_step, filter_step
    plan = (groups, channels, filters, len(phases)), (group_block, channel_block, filter_block)
    arrays = contiguous(x), weight, bias, by_phase, None
    tables = _tables(planner, stage, phases, channel_block, channel_step)
    planner.launch(loops.convolve(x.dtype), tasks, grain, arrays, *tables, (*plan, steps))
    if by_phase is not out:
        down, across = geometry.down, geometry.across
        sizes = down.inputs, across.inputs, down.stride, across.stride, *plane
        grain = ceil_div(1 << 15, down.inputs * across.inputs)
        kernel = kernel_of(interleave, x.dtype, x.dtype, (int,) * 6)
        planner.launch(kernel, planes, grain, by_phase, out, sizes)
    return out


def weight_gradient(planner: Planner, x: Buffer, y: Buffer, geometry: Geometry) -> Any:
    """State the weight's gradient as partial sums, or return None likewise.

    A task sums one split of the batch, for a block of groups and a block of channels. A *visit*
    stages a tile of each of a *run* of images. Splits depend on the shapes alone.
    """
    itemsize = x.itemsize
    if not (staged := _staged(geometry, False, _GRADIENT_TILE, itemsize)):
        return None
    (stage, phases), taps = staged, geometry.taps
    images, groups, channels, filters = geometry.counts
    most = SCRATCH_BYTES // (stage.size * itemsize)
    run = _even_block(images, min(_GRADIENT_TILE // stage.positions, most))
    fitting = _GRADIENT_STAGE_BYTES // (run * stage.size * itemsize)
    best = max(fitting, ceil_div(_GRADIENT_TERMS, taps))
    channel_block = min(_even_block(channels, best, _BLOCK // math.gcd(taps, _BLOCK)), most // run)
    group_block = _even_block(groups, fitting // (2 * channels))
    tasks = ceil_div(groups, group_block) * ceil_div(channels, channel_block)
    visits = ceil_div(images, run) * stage.tiles
    terms = group_block * channel_block * taps
    work = terms * (filters + _STAGING_COST) * run * stage.positions * visits
    splits = min(ceil_div(_GRADIENT_TASKS, tasks), work // _WORTH_A_THREAD, visits)
    splits = max(splits, ceil_div(visits, _MOST_VISITS))
    plan = (images, groups, channels, filters), (group_block, channel_block, run, splits)
    partials = planner.empty((splits, math.prod(geometry.weight_shape)), x.dtype)
    arrays = contiguous(x), contiguous(y), partials
    tables = _tables(planner, stage, phases, channel_block, taps)
    grain = ceil_div(_WORTH_A_THREAD * splits, work)
    planner.launch(loops.weight_gradients(x.dtype), tasks * splits, grain, arrays, *tables, plan)
    return partials
