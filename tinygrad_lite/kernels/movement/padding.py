"""Padding the last axes of an array, and adding a padded gradient back onto its sources."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.movement.copies_loops import move_run
from tinygrad_lite.kernels.runtime.launch import kernel_of
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.kernels.runtime.planner import Planner
from tinygrad_lite.kernels.runtime.routine import Routine
from tinygrad_lite.kernels.simd.lanes import Pointer
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.vectors import clear, filled, given, lane_count, store

_INDEX = np.dtype(np.int64)
_ELEMENTS_PER_BLOCK = 1 << 15


@dataclasses.dataclass(frozen=True, eq=False)  # compared by identity, to be a quick key for plans
class Padding:
    """How to pad one shape, by a checked (size, before, after) for each of its last axes."""

    input_shape: tuple[int, ...]
    shape: tuple[int, ...]
    axes: Sequence[tuple[int, int, int]]
    mode: str


def _sources(size: int, before: int, after: int, mode: str, outputs: Any = None) -> Array:
    """Return the input that each output copies along one axis, or -1 for a constant."""
    at: Array = (np.arange(size + before + after) if outputs is None else outputs) - before
    cropped = max(-before, 0)
    if mode == "constant":
        at[(at < 0) | (at >= size)] = -1
    elif mode == "reflect":
        at = size - 1 - abs(size - 1 - abs(at))
    elif mode == "replicate":
        at = at.clip(0, size - 1)
    else:  # a circle is closed after the crop, whereas a mirror sees what is cropped
        at = cropped + (at - cropped) % (size - cropped + min(after, 0))
    return at


def _extend(x: Array, padding: Padding, value: float) -> Array:
    """Return the padded array, with `value` wherever nothing is copied."""
    if padding.mode == "constant":
        out, axes = copies.full(padding.shape, x.dtype, value), padding.axes
        inside: Any = [
            slice(max(before, 0), size + before + min(after, 0)) for size, before, after in axes
        ]
        kept: Any = [slice(max(-before, 0), size + min(after, 0)) for size, before, after in axes]
        out[(..., *inside)] = x[(..., *kept)]
        return out
    for axis, amounts in enumerate(padding.axes, -len(padding.axes)):
        x = x.take(_sources(*amounts, padding.mode), axis)
    return x


def _fold(grad: Array, padding: Padding) -> Array:
    """Add each element of a padded array onto the one that it is a copy of."""
    for axis, (size, before, after) in enumerate(padding.axes, -len(padding.axes)):
        lines = np.moveaxis(grad, axis, 0)
        sums = np.zeros((size + 1, *lines.shape[1:]), grad.dtype)  # the last is for constants
        np.add.at(sums, _sources(size, before, after, padding.mode), lines)
        grad = np.moveaxis(sums[:-1], 0, axis)
    return grad.copy()


class Sizes(NamedTuple):
    """A plane before and after padding, the run that each row keeps, and the number of edges.

    A padded row is constant, or comes from the input row that `rows` names. Of that it holds a run,
    and single elements, whose old and new columns `edges` lists.
    """

    height: Any
    width: Any
    new_height: Any
    new_width: Any
    source: Any
    target: Any
    length: Any
    edges: Any


@inline
def _extend_planes(
    start: int,
    stop: int,
    x: Pointer,
    out: Pointer,
    rows: Pointer,
    edges: Pointer,
    sizes: Sizes,
    value: Pointer,
) -> float:
    """Pad some planes, having filled them with `value` if there is one."""
    height, width, new_height, new_width, source, target, length, count = sizes
    if given(value):
        size, filler = new_height * new_width, filled(x, value[0])
        for at in range(start * size, stop * size, lane_count(x)):
            store(out + at, stop * size - at, filler)
    for plane in range(start, stop):
        for row in range(new_height):
            if rows[row] >= 0:
                line = x + (plane * height + rows[row]) * width
                padded = out + (plane * new_height + row) * new_width
                move_run(line + source, padded + target, length, 0)
                for edge in range(count):
                    padded[edges[2 * edge + 1]] = line[edges[2 * edge]]
    return 0.0


@inline
def _fold_planes(
    start: int,
    stop: int,
    grad: Pointer,
    out: Pointer,
    rows: Pointer,
    edges: Pointer,
    sizes: Sizes,
    add: int,
) -> float:
    """Add padded planes onto their sources, or without `add` just crop them."""
    height, width, new_height, new_width, source, target, length, count = sizes
    if add:
        clear(out + start * height * width, (stop - start) * height * width)
    # A load that overlaps a recent store of another shape stalls. So short rows are taken across
    # planes, and edges after all the runs.
    together = 1 + 1024 // (height * width)
    for first in range(start, stop, together):
        for at_edges in range(1 + (count > 0)):
            for row in range(new_height):
                for plane in range(first, min(first + together, stop) if rows[row] >= 0 else 0):
                    line = out + (plane * height + rows[row]) * width
                    padded = grad + (plane * new_height + row) * new_width
                    if at_edges:
                        for edge in range(count):
                            line[edges[2 * edge]] += padded[edges[2 * edge + 1]]
                    else:
                        move_run(padded + target, line + source, length, add)
    return 0.0


def _launch(planner: Planner, body: Any, x: Any, out: Any, padding: Padding, last: Any) -> Any:
    if not x.size or not out.size or x.itemsize not in copies.CARRIERS:
        return None
    *outer, (width, before, after) = padding.axes or [(1, 0, 0)]
    rows: Array = np.zeros(1, np.int64)
    for axis in outer:
        above, own = rows[:, None], _sources(*axis, padding.mode)
        rows = np.where((above < 0) | (own < 0), -1, above * axis[0] + own).ravel()
    new_width = width + before + after
    source, target = max(-before, 0), min(max(before, 0), new_width)
    length = max(width - source + min(after, 0), 0)
    ends = (
        [] if padding.mode == "constant" else [*range(target), *range(target + length, new_width)]
    )
    edges = np.stack([_sources(width, before, after, padding.mode, np.array(ends, int)), ends], 1)
    height = math.prod(axis[0] for axis in outer)
    sizes = Sizes(height, width, len(rows), new_width, source, target, length, len(edges))
    tables = planner.constant(rows, _INDEX), planner.constant(edges, _INDEX)
    planes = math.prod(padding.shape) // (len(rows) * new_width)
    carrier, grain = copies.CARRIERS[x.itemsize], _ELEMENTS_PER_BLOCK * planes // out.size + 1
    last_kind = int if body is _fold_planes else carrier
    loop = kernel_of(body, carrier, carrier, _INDEX, _INDEX, Sizes(*[int] * 8), last_kind)
    planner.launch(loop, planes, grain, copies.contiguous(x), out, *tables, sizes, last)
    return out


def _plan_extend(planner: Planner, x: Any, padding: Padding, value: float) -> Any:
    filler = planner.constant(value, x.dtype) if padding.mode == "constant" else None
    out = planner.empty(padding.shape, x.dtype)
    return _launch(planner, _extend_planes, x, out, padding, filler)


def _plan_fold(planner: Planner, grad: Any, padding: Padding) -> Any:
    add = padding.mode != "constant" or any(min(axis) < 0 for axis in padding.axes)
    out = planner.empty(padding.input_shape, grad.dtype)
    return _launch(planner, _fold_planes, grad, out, padding, add)


extend, fold = Routine(_extend, plan=_plan_extend), Routine(_fold, plan=_plan_fold)
