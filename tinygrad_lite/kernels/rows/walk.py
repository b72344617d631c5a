"""Walking along one dimension of an array, for algorithms such as softmax.

The array is seen as (outer, classes, inner), and each of its outer * inner *positions* is a
row of classes. An algorithm is written once, over a *group* of rows held in vectors:

- A long contiguous row is a group by itself, and its lanes are neighbouring classes.
- Otherwise lanes are neighbouring rows, and each step is one class. Short contiguous rows are
  first transposed, so that they look the same.

Either way, a quantity such as the maximum is a vector in which each lane holds its row's.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime.buffers import Buffer, UnplannableError
from tinygrad_lite.kernels.runtime.launch import Kernel, kernel
from tinygrad_lite.kernels.runtime.memory import ceil_div, round_up
from tinygrad_lite.kernels.simd.lanes import HAS_AVX512, VECTOR_BYTES, Pointer
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.running_sums import added, empty_sum, finished
from tinygrad_lite.kernels.simd.transposes import transpose
from tinygrad_lite.kernels.simd.vectors import (
    converted,
    filled,
    first_lanes,
    given,
    lane_count,
    lane_sum,
    load,
    read,
    reserve,
    store,
    where,
)

# Sums in the working precision join a running sum after this many steps.
CHUNK = 16
_ELEMENTS_PER_BLOCK = 1 << 13
# Below this many classes, transposing costs less than reducing across lanes for each row.
_SHORT_ROW, _SHORT_PAIR = (257, 128) if HAS_AVX512 else (96, 96)
_tile_scratch = reserve(_SHORT_ROW + 16)
_SHORTEST_IN_BAND = 49  # shorter rows cost less if they are transposed
_BAND_VECTORS = 1024  # so that a band stays in the cache from one pass to the next


class Walk(NamedTuple):
    """Step j of a group is at `j * stride`, and has `valid - j * shrink` elements."""

    steps: Any
    stride: Any
    valid: Any
    shrink: Any

    @property
    def along_row(self) -> Any:
        """Nonzero if lanes are the classes of one row, and 0 if they are rows."""
        return self.shrink

    @inline
    def read(self, x: Pointer, step: int, fill: float) -> Any:
        """Load one step of a group."""
        return load(x + step * self.stride, self.valid - step * self.shrink, fill)

    @inline
    def write(self, x: Pointer, step: int, vector: Any) -> None:
        """Store one step of a group."""
        store(x + step * self.stride, self.valid - step * self.shrink, vector)

    @inline
    def per_row(self, values: Pointer, rows: int) -> Any:
        """Load one value for each row of the group."""
        return filled(values, values[0]) if self.along_row else load(values, rows, 0.0)

    @inline
    def row_sum(self, vector: Any) -> Any:
        """Finish a sum over steps."""
        return converted(lane_sum(vector), vector) if self.along_row else vector

    @inline
    def row_total(self, running: Any, like: Any) -> Any:
        """Finish a running sum over steps, in the type of `like`."""
        return converted(self.row_sum(finished(running, like)), like)


@inline
def gradient_scale(divisor: Pointer) -> Any:
    """Return what a loss's gradient is multiplied by, given what a mean divides by, or None."""
    return 1 / divisor[0] if given(divisor) else 1.0


@inline
def _gather(source: Pointer, rows: int, classes: int, tile: Pointer) -> None:
    """Make each class of some short rows a vector."""
    lanes = lane_count(tile)
    for first in range(0, classes, lanes):
        transpose(source + first, classes, rows, classes - first, tile + first * lanes, lanes)


@inline
def _scatter(tile: Pointer, rows: int, classes: int, target: Pointer) -> None:
    """Undo `_gather`."""
    lanes, packed = lane_count(tile), _tile_scratch(tile)
    # A partial square spills filler into the next row, so it is written first.
    for first in range((classes - 1) // lanes * lanes, -1, -lanes):
        transpose(tile + first * lanes, lanes, classes - first, lanes, packed + first, classes)
    for at in range(0, rows * classes, lanes):
        store(target + at, rows * classes - at, read(packed + at))


def row_kernel(algorithm: Callable[..., Any], dtype: np.dtype[Any], options: Any) -> Kernel:
    """Compile `algorithm(x, other, out, walk, position, rows, options)`, run on every group.

    `x`, `other` and `out` have one shape, and the last two may be None. The algorithm returns
    one value for each row, which is summed, and stored in `values` unless that is None. Call
    `launch(positions, grain, x, other, out, values, classes, inner, options)`.
    """

    @inline
    def over_groups(
        start: int,
        stop: int,
        x: Pointer,
        other: Pointer,
        out: Pointer,
        values: Pointer,
        classes: int,
        inner: int,
        options: Any,
    ) -> float:
        lanes = lane_count(x)
        # A second operand has to be transposed too, so that stops paying sooner.
        short = inner == 1 and classes < (_SHORT_PAIR if given(other) else _SHORT_ROW)
        x_tile, other_tile, out_tile = _tile_scratch(x), _tile_scratch(x), _tile_scratch(x)
        sums = empty_sum()
        position = start
        while position < stop:
            rows, offset = min(lanes, stop - position), position * classes
            walk = Walk(classes, lanes, rows, 0)
            if inner > 1:
                within = position % inner
                rows, offset = min(rows, inner - within), (position - within) * classes + within
                walk = Walk(classes, inner, rows, 0)
            elif not short:
                rows, walk = 1, Walk(ceil_div(classes, lanes), lanes, classes, lanes)

            x_at, other_at, out_at = x_tile, other, out
            if short:
                _gather(x + offset, rows, classes, x_tile)
            else:
                x_at = x + offset
            if given(other):
                other_at = other_tile if short else other + offset
                if short:
                    _gather(other + offset, rows, classes, other_tile)
            if given(out):
                out_at = out_tile if short else out + offset

            result = algorithm(x_at, other_at, out_at, walk, position, rows, options)

            if short and given(out):
                _scatter(out_tile, rows, classes, out + offset)
            if given(values):
                store(values + position, rows, result)
            sums = added(sums, where(first_lanes(result, rows), result, 0))
            position += rows
        total: float = lane_sum(finished(sums, filled(x, 0)))
        return total

    return kernel(over_groups, [dtype, dtype, dtype, dtype, int, int, options])


def band_kernel(algorithm: Callable[..., Any], dtype: np.dtype[Any], options: Any) -> Kernel:
    """Do as `row_kernel`, for contiguous rows and an algorithm that takes a *band* of them.

    It walks along each of the `rows` in turn, and returns their values in neighbouring lanes.
    """

    @inline
    def over_bands(
        start: int,
        stop: int,
        x: Pointer,
        other: Pointer,
        out: Pointer,
        values: Pointer,
        classes: int,
        _: int,
        options: Any,
    ) -> float:
        lanes, sums = lane_count(x), empty_sum()
        walk = Walk(ceil_div(classes, lanes), lanes, classes, lanes)
        height = max(1, min(lanes, _BAND_VECTORS // walk.steps))
        for position in range(start, stop, height):
            rows, at = min(height, stop - position), position * classes
            result = algorithm(x + at, other + at, out + at, walk, position, rows, options)
            if given(values):
                store(values + position, rows, result)
            sums = added(sums, where(first_lanes(result, rows), result, 0))
        total: float = lane_sum(finished(sums, filled(x, 0)))
        return total

    return kernel(over_bands, [dtype, dtype, dtype, dtype, int, int, options])


class RowResults(NamedTuple):
    """What a row kernel made, if it was asked to: a whole array, and a value for each row."""

    array: Any
    values: Any


class Rows:
    """A buffer as rows along `axis`, copied only if no order of axes is contiguous.

    Positions always run in C order over the other axes, as a flattened target does.
    """

    def __init__(self, x: Buffer, axis: int) -> None:
        if not x.size:
            raise UnplannableError("an empty array has no rows")
        self._shape, self._axis, self._stored_axis = x.shape, axis, axis
        if not x.flags.c_contiguous:
            # Transposed and channels-last arrays are contiguous once the axis is moved.
            strides = [stride for at, stride in enumerate(x.strides) if at != axis]
            self._stored_axis = sum(stride > x.strides[axis] for stride in strides)
        self._x = self._arranged(x)
        self.classes = x.shape[axis]
        self.positions = x.size // self.classes
        self._inner = math.prod(self._x.shape[self._stored_axis + 1 :])

    @property
    def banded(self) -> bool:
        """Whether the rows suit a `band_kernel`."""
        return self._inner == 1 and self.classes >= _SHORTEST_IN_BAND

    @property
    def steps(self) -> int:
        """At most how many vectors a band fills, or a group of rows that are not banded."""
        lanes = VECTOR_BYTES // self._x.itemsize
        steps = ceil_div(self.classes, lanes)
        return max(steps, min(lanes * steps, _BAND_VECTORS)) if self.banded else self.classes

    def _arranged(self, x: Any) -> Any:
        moved = self._axis != self._stored_axis and x is not None
        return copies.contiguous(np.moveaxis(x, self._axis, self._stored_axis) if moved else x)

    def launch(
        self,
        kernel: Kernel,
        options: tuple[Any, ...],
        other: Buffer | None = None,
        want_array: bool = False,
        want_values: bool = False,
        whole_examples: bool = False,
        **totals: Any,
    ) -> RowResults:
        """State a launch on every row. It declines unless the rows' values add up to a number."""
        x, axis, inner, planner = self._x, self._axis, self._inner, self._x.planner
        out = planner.empty(x.shape, x.dtype) if want_array else None
        others = self._shape[:axis] + self._shape[axis + 1 :]
        values = planner.empty(others, x.dtype) if want_values else None
        grain = _ELEMENTS_PER_BLOCK // self.classes + 1
        if whole_examples:  # for a kernel that does little with each element
            grain = round_up(16 * grain, inner)
        elif inner > 1 or grain > 16:
            # Whole vectors of rows, and few blocks that share a cache line with another.
            grain = round_up(grain, 64)
        arguments = x, self._arranged(other), out, values, self.classes, inner, options
        planner.launch(kernel, self.positions, grain, *arguments, **totals)
        if self._stored_axis != axis and out is not None:
            out = np.moveaxis(out, self._stored_axis, axis)
        return RowResults(out, values)
