"""Padding the last axes of an array, and adding a padded gradient back onto its sources."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tinygrad_lite.kernels.movement import copies, padding_loops as loops
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.kernels.runtime.planner import Planner
from tinygrad_lite.kernels.runtime.routine import Routine

_ELEMENTS_PER_BLOCK = 1 << 15
# A plan that overflows the budget loses its constants before its only run, unless they are held.
_latest_constants: list[Any] = []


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


def _launch(planner: Planner, build: Any, x: Any, out: Any, padding: Padding, last: Any) -> Any:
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
    sizes = loops.Sizes(height, width, len(rows), new_width, source, target, length, len(edges))
    tables = planner.constant(rows, np.int64), planner.constant(edges, np.int64)
    _latest_constants[:] = *tables, last
    planes = math.prod(padding.shape) // (len(rows) * new_width)
    kernel, grain = build(copies.CARRIERS[x.itemsize]), _ELEMENTS_PER_BLOCK * planes // out.size + 1
    planner.launch(kernel, planes, grain, copies.contiguous(x), out, *tables, sizes, last)
    return out


def _plan_extend(planner: Planner, x: Any, padding: Padding, value: float) -> Any:
    filler = planner.constant(value, x.dtype) if padding.mode == "constant" else None
    return _launch(planner, loops.extend, x, planner.empty(padding.shape, x.dtype), padding, filler)


def _plan_fold(planner: Planner, grad: Any, padding: Padding) -> Any:
    add = padding.mode != "constant" or any(min(axis) < 0 for axis in padding.axes)
    out = planner.empty(padding.input_shape, grad.dtype)
    return _launch(planner, loops.fold, grad, out, padding, add)


extend, fold = Routine(_extend, plan=_plan_extend), Routine(_fold, plan=_plan_fold)
