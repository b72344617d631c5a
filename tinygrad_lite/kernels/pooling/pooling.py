"""Maxima and weighted sums over windows of the last one or two axes.

Pooling and interpolation differ only in which inputs each output reads along an axis, and with
what weights. The gradient of a weighted sum is another one, with inputs and outputs exchanged.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.pooling import pooling_loops as compiled
from tinygrad_lite.kernels.pooling.pooling_loops import SCRATCH_VECTORS
from tinygrad_lite.kernels.rows import sums
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.launch import Builder
from tinygrad_lite.kernels.runtime.memory import Array

_VECTOR_BYTES = 64
_VECTORS_PER_TILE = 1 << 9
_LONGEST_PLAIN_SUM = 1 << 14  # longer ones are added pairwise
_ELEMENTS_PER_BLOCK, _SMALL_TILE = 1 << 14, 1 << 20
_TABLE_BYTES = 80  # for each input and output along an axis, with the gradient's tables
_INTEGERS: dict[int, np.dtype[Any]] = {4: np.dtype(np.int32), 8: np.dtype(np.int64)}


class Windows(NamedTuple):
    """Along an axis of `size`, output o reads `counts[o]` inputs, `step` apart, from `firsts[o]`.

    In a sum, the t-th of them is multiplied by `weights[offsets[o] + t * weight_step]`.
    """

    size: int
    firsts: Array
    counts: Array
    step: int
    weights: Array
    offsets: Array
    weight_step: int

    @classmethod
    def uniform(
        cls, size: int, firsts: Array, counts: Array, weights: Any = 1.0, step: int = 1
    ) -> Windows:
        """Make windows whose inputs share a weight, of which each window may have its own."""
        weights = np.broadcast_to(weights, firsts.shape)
        return cls(size, firsts, counts, step, weights, np.arange(len(firsts)), 0)

    def transposed(self) -> Windows:
        """Return the windows of a sum's gradient. Both ends of these must never move back."""
        inputs, outputs = np.arange(self.size), len(self.firsts)
        firsts = np.searchsorted(self.firsts + self.counts, inputs, "right")
        counts = np.searchsorted(self.firsts, inputs, "right") - firsts
        if not self.weight_step:
            return Windows(outputs, firsts, counts, 1, self.weights[self.offsets], firsts, 1)
        offsets, sources = np.cumsum(counts) - counts, np.repeat(inputs, counts)
        readers = np.arange(len(sources)) + (firsts - offsets)[sources]
        weights = self.weights[self.offsets[readers] + sources - self.firsts[readers]]
        return Windows(outputs, firsts, counts, 1, weights, offsets, 1)

    def _taps(self) -> Iterator[tuple[Array, Array, Array]]:
        """Yield, for each t, the outputs that have a t-th input, those inputs and their weights."""
        for tap in range(self.counts.max(initial=0)):
            outputs = np.flatnonzero(self.counts > tap)
            weights = self.weights[self.offsets[outputs] + tap * self.weight_step]
            yield outputs, self.firsts[outputs] + tap * self.step, weights

    def _long_windows(self, lines: Array) -> list[Array]:
        """Return each window's inputs, if a loop over windows is shorter than one over taps."""
        if len(self.firsts) >= self.counts.max(initial=0):
            return []
        spans = zip(self.firsts, self.counts, strict=True)
        return [lines[first :: self.step][:count] for first, count in spans]

    def sums(self, lines: Array) -> Array:
        """Return the weighted sums along the first axis, in float64."""
        totals = np.zeros((len(self.firsts), *lines.shape[1:]))
        for output, window in enumerate(windows := self._long_windows(lines)):
            weights = self.weights[self.offsets[output] + np.arange(len(window)) * self.weight_step]
            totals[output] = np.einsum("t...,t->...", window, weights, dtype=np.float64)
        for outputs, inputs, weights in () if windows else self._taps():
            totals[outputs] += (lines[inputs].T * weights).T
        return totals

    def argmax(self, lines: Array) -> Array:
        """Return the index along the first axis of each window's last NaN or first maximum."""
        best = lines[self.firsts]
        found: Array = (np.zeros(best.T.shape, np.int64) + self.firsts).T
        for output, window in enumerate(windows := self._long_windows(lines)):
            missing = (window != window)[::-1]
            taps = np.where(missing.any(0), len(window) - 1 - missing.argmax(0), window.argmax(0))
            found[output] += taps * self.step
        for outputs, inputs, _ in () if windows else self._taps():
            values = lines[inputs]
            better = (values > best[outputs]) | (values != values)
            best[outputs] = np.where(better, values, best[outputs])
            found[outputs] = np.where(better.T, inputs, found[outputs].T).T
        return found

    def pieces(self, length: int) -> Array:
        """Return pieces of about `length` as rows: first input, inputs, first output, outputs."""
        outputs = len(self.firsts)
        ends = self.firsts + (self.counts - 1) * self.step + 1
        # A piece much shorter than a window would mostly read what its neighbours do.
        length = max(length, int((ends - self.firsts).max()))
        starts = np.arange(0, outputs, -(-length * outputs // max(self.size, outputs)))
        firsts = np.minimum.reduceat(self.firsts, starts)
        spans = np.maximum.reduceat(ends, starts) - firsts
        return np.stack([firsts, spans, starts, np.diff(starts, append=outputs)], 1)


_SINGLE = Windows.uniform(1, np.zeros(1, np.int64), np.ones(1, np.int64))


class Grid:
    """The windows of one or two axes, for arrays of one dtype. Meant to be cached."""

    def __init__(self, axes: Sequence[Windows], dtype: np.dtype[Any]) -> None:
        self.axes, self.dtype, self.rank = tuple(axes), dtype, len(axes)
        self.input_shape = tuple(axis.size for axis in axes)
        self.shape = tuple(len(axis.firsts) for axis in axes)
        self.input_size, self.size = math.prod(self.input_shape), math.prod(self.shape)

    @functools.cached_property
    def transposed(self) -> Grid:
        """The grid of a weighted sum's gradient."""
        grid = Grid([axis.transposed() for axis in self.axes], self.dtype)
        grid.transposed = Grid(self.axes, self.dtype)  # a cycle would outlive the cache's entry
        return grid

    @functools.cached_property
    def _layout(self) -> tuple[Any, ...]:
        down, across = (_SINGLE, *self.axes)[-2:]
        columns = across.pieces(_VECTORS_PER_TILE // min(down.size, 4))
        rows = down.pieces(_VECTORS_PER_TILE // int(columns[:, 1::2].max()))
        regions = np.stack(np.broadcast_arrays(rows[:, None], columns), -1).reshape(-1, 4, 2)
        lanes = _VECTOR_BYTES // self.dtype.itemsize
        # A transposition moves whole squares, and so may run over the end of a tile.
        rooms = (regions[:, 1::2].prod(2).max(0) + lanes) * lanes
        tables = [
            (
                np.stack([axis.firsts, axis.counts, axis.offsets], 1, dtype=np.int64),
                np.ascontiguousarray(axis.weights, self.dtype),
                axis.step,
                axis.weight_step,
            )
            for axis in (down, across)
        ]
        shapes = (down.size, across.size), (len(down.firsts), len(across.firsts))
        return (*shapes, *tables, np.ascontiguousarray(regions), len(regions), *rooms.tolist())

    def _run(self, build: Builder, x: Array, want_positions: bool) -> tuple[Array, Any]:
        layout, shape, width = self._layout, x.shape[: -self.rank] + self.shape, x.itemsize
        tiles, read_room, write_room = layout[-3:]
        out = memory.empty(shape, x.dtype)
        positions = memory.empty(shape, _INTEGERS[width]) if want_positions else None
        planes, lanes = x.size // self.input_size, _VECTOR_BYTES // width
        groups = -(-planes // lanes)
        blocks = groups * lanes * (self.input_size + self.size) // (2 * _ELEMENTS_PER_BLOCK)
        parts, room, needed = min(groups * tiles, blocks) or 1, None, read_room + 2 * write_room
        if needed > SCRATCH_VECTORS * lanes:
            parts = min(parts, settings.threads)
            room = memory.empty((parts, needed), x.dtype)
        kernel = build(x.dtype)
        kernel(parts, 1, copies.contiguous(x), out, positions, room, planes, parts, layout)
        return out, positions

    def suits_kernels(self, x: Array) -> bool:
        """Tell whether kernels are on and take this array. Positions have to fit in 32 bits."""
        if not (settings.enabled and x.dtype.kind == "f" and x.size and self.size):
            return False
        # A tile holds whole windows in all its lanes, however few planes there are to fill them.
        return self.input_size < 1 << 31 and self._layout[-2] <= max(_SMALL_TILE, 2 * x.size)

    def weighted_sums(self, x: Array) -> Array:
        """Return the weighted sum of each window."""
        if self.suits_kernels(x):
            return self._run(compiled.weighted_sums, x, False)[0]
        for axis, windows in enumerate(self.axes, -self.rank):
            x = windows.sums(x.swapaxes(axis, 0)).swapaxes(axis, 0)
        return copies.copy(x, self.dtype)

    def maxima(self, x: Array, want_positions: bool) -> tuple[Array, Any]:
        """Return each window's maximum and, if wanted, its position in the flattened plane.

        In row-major order, that is the window's last NaN, or else the first of its largest.
        """
        if self.suits_kernels(x):
            return self._run(compiled.maxima, x, want_positions)
        positions = self.axes[-1].argmax(x.swapaxes(-1, 0)).swapaxes(-1, 0)
        x = np.take_along_axis(x, positions, -1)
        if self.rank == 2:
            rows = self.axes[0].argmax(x.swapaxes(-2, 0)).swapaxes(-2, 0)
            x = np.take_along_axis(x, rows, -2)
            positions = rows * self.input_shape[1] + np.take_along_axis(positions, rows, -2)
        return copies.contiguous(x), copies.contiguous(positions)

    def route(self, grad: Array, positions: Array) -> Array:
        """Return the gradient of maxima that the kernel found at `positions`."""
        out = memory.empty(grad.shape[: -self.rank] + self.input_shape, self.dtype)
        planes, grain = grad.size // self.size, _ELEMENTS_PER_BLOCK // self.input_size + 1
        kernel = compiled.route(self.dtype)
        kernel(planes, grain, copies.contiguous(grad), positions, out, self.size, self.input_size)
        return out


def cache_grids(make: Callable[..., Grid]) -> Callable[..., Grid]:
    """Cache a function that makes grids, whose tables are as long as their axes."""
    return memory.cache_plans(make, lambda grid: _TABLE_BYTES * sum(grid.input_shape + grid.shape))


def plane_means(x: Array, rank: int) -> Array:
    """Average over the last `rank` axes, which stay in the result with length 1."""
    size = math.prod(x.shape[-rank:])
    if not (settings.enabled and x.size and size <= _LONGEST_PLAIN_SUM and x.flags.c_contiguous):
        return sums.total(x, tuple(range(x.ndim - rank, x.ndim))) / size
    out = memory.empty(x.shape[:-rank] + (1,) * rank, x.dtype)
    grain = 16 * (_ELEMENTS_PER_BLOCK // (4 * size) + 1)
    compiled.plane_means(x.dtype)(out.size, grain, x, out, size)
    return out
