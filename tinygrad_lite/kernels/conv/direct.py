"""Planning convolutions of any kind as direct sums over staged tiles.

The transposed product is itself a convolution for each *phase*: the elements of its result that
are a stride apart, and so are reached by the same taps.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import Any

from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.conv import (
    direct_loops as direct_kernels,
    staging_loops as staging_kernels,
)
from tinygrad_lite.kernels.conv.geometry import Axis, Geometry
from tinygrad_lite.kernels.conv.staging import Reads, Stage, Taps
from tinygrad_lite.kernels.conv.staging_loops import ROOM_BYTES
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.memory import Array

# A tile's outputs, and the stage's size and terms that are best, for outputs and for gradients.
_TILE, _STAGE_BYTES, _TERMS = 512, 1 << 15, 128
_GRADIENT_TILE, _GRADIENT_STAGE_BYTES, _GRADIENT_TERMS = 1024, 1 << 16, 48
_BLOCK = 6  # the filters, or the gradient's terms, that the kernels take at once
_STAGING_COST = 6  # in filters
_WORTH_A_THREAD = 1 << 18  # multiply-adds
_GRADIENT_TASKS, _MOST_VISITS = 32, 256
_TINY_IMAGE, _FEW_IMAGES, _SHORT_ROW = 16, 4, 64
_LARGEST_PLANE = 1 << 30  # the kernels compare places as 32-bit integers

_Plan = tuple[int, int, tuple[Any, ...]]  # tasks, grain, and the kernel's last arguments


def _parts(total: int, size: int) -> int:
    return -(-total // size)


def _even_share(total: int, most: int, multiple: int = 1) -> int:
    """Return the size of nearly equal parts of about `most` at most."""
    return min(_parts(_parts(total, _parts(total, max(most, 1))), multiple) * multiple, total)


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
    return Reads(axis.outputs, _parts(axis.inputs, axis.stride), 1, used), phases


def _staged(
    geometry: Geometry, transposing: bool, positions: int, itemsize: int
) -> tuple[Stage, list[Taps]] | None:
    """Return the stage and each phase's taps, or None for a shape that suits unfolding."""
    axes = geometry.down, geometry.across
    plane = math.prod(a.inputs + 2 * a.padding + a.taps * a.dilation + a.stride for a in axes)
    outputs = axes[0].outputs * axes[1].outputs
    taps = axes[0].taps * axes[1].taps
    if not geometry.images or plane > _LARGEST_PLANE or taps * itemsize > ROOM_BYTES:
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
    # In a tile of one row, taps side by side share a strip too, so that far larger filters fit.
    for most in (positions, min(positions, across.outputs), min(_SHORT_ROW, across.outputs)):
        if (stage := Stage(down, across, most, itemsize)).size * itemsize <= ROOM_BYTES:
            break
    else:
        return None
    phases = [
        {(y, x): rows[y] * axes[1].taps + columns[x] for y in rows for x in columns}
        for rows, columns in itertools.product(row_phases, column_phases)
    ]
    return stage, phases


def _cached(make: Callable[..., _Plan | None]) -> Callable[..., _Plan | None]:
    return memory.cache_plans(make, lambda plan: 2 * plan[2][1].nbytes if plan else 0)


@_cached
def _plan(geometry: Geometry, transposing: bool, itemsize: int, threads: int) -> _Plan | None:
    """A task is one tile, for a *bundle* of groups and a *share* of their filters.

    It stages a *chunk* of channels at a time.
    """
    if not (staged := _staged(geometry, transposing, _TILE, itemsize)):
        return None
    images, groups, channels, filters, down, across = geometry[:6]
    (stage, phases), taps = staged, down.taps * across.taps
    steps = filters * channels * taps, taps, channels * taps
    if transposing:
        channels, filters, steps = filters, channels, (steps[0], steps[2], steps[1])
    fitting, most = (size // (stage.size * itemsize) for size in (_STAGE_BYTES, ROOM_BYTES))
    chunk = _even_share(channels, min(max(fitting, _parts(_TERMS * len(phases), taps)), most))
    bundle = _even_share(groups, fitting // (2 * channels))
    tiles = images * _parts(groups, bundle) * stage.tiles
    work = bundle * channels * taps * stage.positions
    # With few tiles, threads take different filters and each stages the same inputs.
    shares = threads // math.gcd(tiles, threads) if tiles < 4 * threads else 1
    shares = min(shares, work * filters // (2 * _WORTH_A_THREAD) + 1)
    share = _even_share(filters, _parts(filters, shares), _BLOCK)
    plan = (groups, channels, filters, len(phases)), (bundle, chunk, share), steps
    arguments = stage.strips, stage.tables(phases, chunk, steps[1]), stage.layout, plan
    grain = _parts(_WORTH_A_THREAD, work * (share + _STAGING_COST))
    return tiles * _parts(filters, share), grain, arguments


@_cached
def _gradient_plan(geometry: Geometry, itemsize: int) -> _Plan | None:
    """A task sums one *part* of the batch, for a bundle of groups and a chunk of channels.

    A *visit* stages a tile of each of a *run* of images. Parts depend on the shapes alone.
    """
    if not (staged := _staged(geometry, False, _GRADIENT_TILE, itemsize)):
        return None
    images, groups, channels, filters, down, across = geometry[:6]
    (stage, phases), taps = staged, down.taps * across.taps
    most = ROOM_BYTES // (stage.size * itemsize)
    run = _even_share(images, min(_GRADIENT_TILE // stage.positions, most))
    fitting = _GRADIENT_STAGE_BYTES // (run * stage.size * itemsize)
    chunk = max(fitting, _parts(_GRADIENT_TERMS, taps))
    chunk = min(_even_share(channels, chunk, _BLOCK // math.gcd(taps, _BLOCK)), most // run)
    bundle = _even_share(groups, fitting // (2 * channels))
    tasks = _parts(groups, bundle) * _parts(channels, chunk)
    visits = _parts(images, run) * stage.tiles
    work = bundle * chunk * taps * (filters + _STAGING_COST) * run * stage.positions * visits
    parts = min(_parts(_GRADIENT_TASKS, tasks), work // _WORTH_A_THREAD, visits)
    parts = max(parts, _parts(visits, _MOST_VISITS))
    plan = (images, groups, channels, filters), (bundle, chunk, run, parts)
    arguments = stage.strips, stage.tables(phases, chunk, taps), stage.layout, plan
    return tasks * parts, _parts(_WORTH_A_THREAD * parts, work), arguments


def convolve(
    x: Array, weight: Array, bias: Array | None, geometry: Geometry, transposing: bool
) -> Array | None:
    """Return the convolution or its transpose, or None for a shape that suits unfolding."""
    if not (plan := _plan(geometry, transposing, x.itemsize, settings.threads)):
        return None
    (tasks, grain, arguments), down, across = plan, geometry.down, geometry.across
    shape = geometry.input_shape if transposing else geometry.output_shape
    out = phases = memory.empty(shape, x.dtype)
    if transposing and down.stride * across.stride > 1:
        planes = geometry.images * geometry.groups * geometry.channels
        rows, columns = _parts(down.inputs, down.stride), _parts(across.inputs, across.stride)
        phases = memory.empty((planes, down.stride, across.stride, rows, columns), x.dtype)
    arrays = copies.contiguous(x), weight, bias, phases, None
    direct_kernels.convolve(x.dtype)(tasks, grain, arrays, *arguments)
    if phases is not out:
        sizes = down.inputs, across.inputs, *phases.shape[1:]
        grain = _parts(1 << 15, down.inputs * across.inputs)
        staging_kernels.interleave(x.dtype)(len(phases), grain, phases, out, sizes)
    return out


def weight_gradient(x: Array, y: Array, geometry: Geometry) -> Array | None:
    """Return the weight's gradient in parts to be added, or None likewise."""
    if not (plan := _gradient_plan(geometry, x.itemsize)):
        return None
    tasks, grain, arguments = plan
    parts = arguments[-1][-1][-1]
    partial = memory.empty((parts, math.prod(geometry.weight_shape)), x.dtype)
    arrays = copies.contiguous(x), copies.contiguous(y), partial
    direct_kernels.weight_gradients(x.dtype)(tasks, grain, arrays, *arguments)
    return partial
