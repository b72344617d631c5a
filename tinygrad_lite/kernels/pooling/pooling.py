"""Maxima and weighted sums over windows of the last one or two axes.

Pooling and interpolation differ only in which inputs each output reads along an axis, and with
what weights. The gradient of a weighted sum is another one, with inputs and outputs exchanged.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.pooling import pooling_loops as loops
from tinygrad_lite.kernels.pooling.axes import Axis, Pooling, Resampling
from tinygrad_lite.kernels.runtime.buffers import Buffer
from tinygrad_lite.kernels.runtime.memory import Array, ceil_div
from tinygrad_lite.kernels.runtime.planner import Planner
from tinygrad_lite.kernels.runtime.routine import Routine
from tinygrad_lite.kernels.simd.lanes import VECTOR_BYTES

_VECTORS_PER_TILE = 1 << 9
_ELEMENTS_PER_BLOCK, _SMALL_TILE = 1 << 14, 1 << 20
_FEWEST_SIGNALS, _LONGEST_TABLE = 4, 1 << 19  # for signals to be taken a vector at a time


class Grid:
    """The windows of one or two axes, or if `transposing` those of a weighted sum's gradient."""

    def __init__(self, axes: Sequence[Axis], transposing: bool = False) -> None:
        self.axes, self.rank, self.transposing = tuple(axes), len(axes), transposing
        sizes, outputs = tuple(axis.size for axis in axes), tuple(axis.outputs for axis in axes)
        self.input_shape, self.shape = (outputs, sizes) if transposing else (sizes, outputs)
        self.input_size, self.size = math.prod(self.input_shape), math.prod(self.shape)

    @functools.cached_property
    def transposed(self) -> Grid:
        """The grid of a weighted sum's gradient."""
        return Grid(self.axes, not self.transposing)

    def tables(self, dtype: np.dtype[Any]) -> list[Windows]:
        """List the windows of each axis."""
        tables = [Windows.along(axis, dtype) for axis in self.axes]
        return [table.transposed() for table in tables] if self.transposing else tables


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
    def along(cls, axis: Axis, dtype: np.dtype[Any]) -> Windows:
        """List an axis's windows."""
        outputs = np.arange(axis.outputs)
        firsts, counts, weights, later = axis.window(outputs, dtype)
        if isinstance(axis, Resampling) and axis.linear:
            pairs = np.stack([weights, later], 1).ravel()
            return cls(axis.size, firsts, counts, 1, pairs, 2 * outputs, 1)
        return cls(axis.size, firsts, counts, axis.dilation, weights, outputs, 0)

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
        starts = np.arange(0, outputs, ceil_div(length * outputs, max(self.size, outputs)))
        firsts = np.minimum.reduceat(self.firsts, starts)
        spans = np.maximum.reduceat(ends, starts) - firsts
        return np.stack([firsts, spans, starts, np.diff(starts, append=outputs)], 1)


_SINGLE_ROW = Windows.along(Pooling(1, 1, 1, 1, 0, 0, 0), np.dtype(float))


def _table(planner: Planner, windows: Windows, dtype: np.dtype[Any]) -> loops.Table:
    entries = np.stack([windows.firsts, windows.counts, windows.offsets], 1)
    arrays = planner.constant(entries, np.int32), planner.constant(windows.weights, dtype)
    return loops.Table(*arrays, windows.step, windows.weight_step, windows.size, len(entries))


def _plan_signals(planner: Planner, task: str, arrays: tuple[Any, ...], grid: Grid) -> None:
    (x, out, _), (axis,) = arrays, grid.axes
    kinds: Axis
    if isinstance(axis, Resampling):
        kinds = Resampling(linear=axis.linear)
    else:  # dividing by 1 would cost more than all the rest
        kinds = Pooling(**{n: int for n in ("dilation", "denominator") if getattr(axis, n) > 1})
    count, inputs = (out.size // grid.size, grid.size) if grid.transposing else (out.size, 2)
    kernel = loops.along_signals("gradient" if grid.transposing else task, x.dtype, kinds)
    grain = _ELEMENTS_PER_BLOCK // max(inputs, x.size // count) + 1
    planner.launch(kernel, count, grain, *arrays, axis)


def _plan(planner: Planner, x: Buffer, grid: Grid, task: str, with_positions: bool = False) -> Any:
    """State the "sums" or "maxima". Return them, and any positions, which must fit in 32 bits."""
    if not (x.dtype.kind == "f" and x.size and grid.size and grid.input_size + grid.size < 1 << 30):
        return None
    shape, planes = x.shape[: -grid.rank] + grid.shape, x.size // grid.input_size
    x, out = copies.contiguous(x), planner.empty(shape, x.dtype)
    positions = planner.empty(shape, np.dtype(f"i{x.itemsize}")) if with_positions else None
    results = (out, positions) if with_positions else (out,)
    if grid.rank == 1 and (
        planes < _FEWEST_SIGNALS or grid.input_size + grid.size > _LONGEST_TABLE
    ):
        _plan_signals(planner, task, (x, out, positions), grid)
        return results

    down, across = [_SINGLE_ROW, *grid.tables(x.dtype)][-2:]
    columns = across.pieces(_VECTORS_PER_TILE // min(down.size, 4))
    rows = down.pieces(_VECTORS_PER_TILE // int(columns[:, 1::2].max()))
    regions = np.stack(np.broadcast_arrays(rows[:, None], columns), -1).reshape(-1, 4, 2)
    lanes = VECTOR_BYTES // x.itemsize
    # A transposition moves whole squares, and so may run over the end of a tile.
    read_size, write_size = ((regions[:, 1::2].prod(2).max(0) + lanes) * lanes).tolist()
    if read_size > max(_SMALL_TILE, 2 * x.size):
        return None  # a tile holds whole windows in all its lanes, however few planes fill them
    tiles = loops.Tiles(planner.constant(regions, np.int64), len(regions), read_size, write_size)
    groups, needed = ceil_div(planes, lanes), read_size + 2 * write_size
    blocks = groups * lanes * (grid.input_size + grid.size) // (2 * _ELEMENTS_PER_BLOCK)
    splits, spare = min(groups * len(regions), blocks) or 1, None
    if needed > loops.SCRATCH_VECTORS * lanes:
        splits = min(splits, settings.threads)
        spare = planner.empty((splits, needed), x.dtype)
    kernel = (loops.weighted_sums if task == "sums" else loops.maxima)(x.dtype)
    layout = _table(planner, down, x.dtype), _table(planner, across, x.dtype), tiles
    planner.launch(kernel, splits, 1, (x, out, positions, spare), planes, splits, layout)
    return results


def _weighted_sums(x: Array, grid: Grid) -> Array:
    """Return the weighted sum of each window."""
    dtype = x.dtype
    for axis, windows in enumerate(grid.tables(dtype), -grid.rank):
        x = windows.sums(x.swapaxes(axis, 0)).swapaxes(axis, 0)
    return copies.copy(x, dtype)


def _plan_sums(planner: Planner, x: Buffer, grid: Grid) -> Any:
    results = _plan(planner, x, grid, "sums")
    return results and results[0]


def _positions(x: Array, grid: Grid) -> Array:
    """Return the position in the flattened plane of each window's last NaN or first maximum."""
    *down, across = grid.tables(x.dtype)
    columns = across.argmax(x.swapaxes(-1, 0)).swapaxes(-1, 0)
    if not down:
        return columns
    rows = down[0].argmax(np.take_along_axis(x, columns, -1).swapaxes(-2, 0)).swapaxes(-2, 0)
    return rows * across.size + np.take_along_axis(columns, rows, -2)  # type: ignore[no-any-return]


def _plan_positions(planner: Planner, x: Buffer, grid: Grid) -> Any:
    results = _plan(planner, x, grid, "maxima", True)
    return results and results[1]


def _plan_maxima(planner: Planner, wanted: Sequence[bool], x: Buffer, grid: Grid) -> Any:
    return _plan(planner, x, grid, "maxima", any(wanted))


def _plan_route(planner: Planner, grad: Buffer, positions: Buffer, grid: Grid) -> Any:
    """State the gradient of maxima that were found at `positions`."""
    out = planner.empty(grad.shape[: -grid.rank] + grid.input_shape, grad.dtype)
    planes, grain = grad.size // grid.size, _ELEMENTS_PER_BLOCK // grid.input_size + 1
    arrays = copies.contiguous(grad), positions, out
    planner.launch(loops.route(grad.dtype), planes, grain, *arrays, grid.size, grid.input_size)
    return out


def _route(grad: Array, positions: Array, grid: Grid) -> Array:
    out = np.zeros((grad.size // grid.size, grid.input_size), grad.dtype)
    index = np.arange(len(out))[:, None], positions.reshape(len(out), -1)
    np.add.at(out, index, grad.reshape(len(out), -1))
    return out.reshape(grad.shape[: -grid.rank] + grid.input_shape)


weighted_sums = Routine(_weighted_sums, plan=_plan_sums)
positions_of_maxima = Routine(_positions, plan=_plan_positions)
maxima: Routine[Any] = Routine(plan=_plan_maxima)
route = Routine(_route, plan=_plan_route)
