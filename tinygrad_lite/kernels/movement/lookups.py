"""Reading and writing an array at the positions that another array lists."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.movement import copies, lookups_loops as compiled
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.memory import Array

_ELEMENTS_PER_BLOCK = 1 << 14
_NARROWEST_PART = 32
_WORTH_COPYING = 4  # a strided table is copied if it is at most this many times what is read
_INDEX = np.dtype(np.int64)


class OutOfRangeError(IndexError, RuntimeError):
    """An index lies outside its dimension. PyTorch raises either type, by operation and layout."""


class Lookup(NamedTuple):
    """How to read an index.

    Its entries are positions along `span` axes from `axis`, counted as if those were flattened.
    An entry stands for a whole slice, or with `each` for one element, whose other coordinates
    are the entry's own. With `wraps`, negative entries count from the end.
    """

    axis: int
    span: int = 1
    each: bool = False
    wraps: bool = False


def check_range(index: Array, length: int, wraps: bool) -> None:
    """Raise unless every entry is a position in a dimension of this length."""
    if index.size:
        for extreme in (int(index.min()), int(index.max())):
            if not -length * wraps <= extreme < length:
                raise OutOfRangeError(
                    f"index {extreme} is out of bounds for dimension with size {length}"
                )


class _Plan(NamedTuple):
    shape: tuple[int, ...]  # of the values that are read or written
    size: int
    window: tuple[slice, ...]  # the part of the table that a smaller index reaches, if not all
    outer: int
    layout: tuple[int, int, int, int, int]  # as the kernels take it


@functools.lru_cache(maxsize=1024)
def _plan(table: tuple[int, ...], index: tuple[int, ...], lookup: Lookup) -> _Plan:
    axis, stop = lookup.axis, lookup.axis + lookup.span
    around, picked = (index, index[axis:stop]) if lookup.each else (table, index)
    before, after, length = around[:axis], around[stop:], math.prod(table[axis:stop])
    reached = (*before, *table[axis:stop], *after)
    window = () if reached == table else tuple(map(slice, reached))
    shape = (*before, *picked, *after)
    layout = (length, math.prod(picked), math.prod(after), int(lookup.each), -length * lookup.wraps)
    return _Plan(shape, math.prod(shape), window, math.prod(before), layout)


def _for_numpy(table: Array, index: Array, lookup: Lookup, plan: _Plan) -> tuple[Any, ...]:
    """Check the index, and return it in the form that NumPy takes."""
    axis, length = lookup.axis, plan.layout[0]
    check_range(index, length, lookup.wraps)
    if lookup.each:
        grid = np.indices(index.shape, sparse=True)
        return (*grid[:axis], index, *grid[axis + 1 :])
    parts: tuple[Any, ...] = (index,)
    if lookup.span > 1:
        sizes = table.shape[axis : axis + lookup.span]
        parts = np.unravel_index(index, sizes) if index.size else parts * lookup.span
    return (*(slice(None),) * axis, *parts, ...)


def _dense(array: Array, dtype: np.dtype[Any]) -> Array:
    return array if array.dtype == dtype and array.flags.c_contiguous else copies.copy(array, dtype)


def take(table: Array, index: Array, lookup: Lookup) -> Array:
    """Return, C-contiguous, what the index points at. The caller has checked its shape."""
    plan = _plan(table.shape, index.shape, lookup)
    if plan.window:
        table = table[plan.window]
    contiguous = table.flags.c_contiguous
    if settings.enabled and plan.size >= 1 and table.itemsize in copies.CARRIERS:
        if contiguous or table.size <= _WORTH_COPYING * plan.size:
            out, (length, count, inner, _, _) = memory.empty(plan.shape, table.dtype), plan.layout
            kernel = compiled.take_lines(copies.CARRIERS[table.itemsize])
            arrays = (copies.contiguous(table), _dense(index, _INDEX), out)
            if kernel(plan.outer * count, _ELEMENTS_PER_BLOCK // inner + 1, *arrays, plan.layout):
                check_range(index, length, lookup.wraps)
            return out
    key = _for_numpy(table, index, lookup, plan)
    if contiguous and lookup.span == 1 and not lookup.each and plan.size:
        return np.asarray(table.take(index, lookup.axis))
    return copies.contiguous(table[key]) if index.ndim else copies.copy(table[key])


def put(table: Array, index: Array, lookup: Lookup, values: Any, add: bool) -> Array:
    """Write or add values, in order, at the index, and return the table.

    The table must be C-contiguous and the caller's own, as an error leaves it half written.
    """
    plan = _plan(table.shape, index.shape, lookup)
    if type(values) is not np.ndarray or values.shape != plan.shape:
        values = np.broadcast_to(np.asarray(values, table.dtype), plan.shape)
    if settings.enabled and plan.size >= 1 and not plan.window:
        if table.dtype.kind == "f" or (table.itemsize in copies.CARRIERS and not add):
            length, count, inner, _, _ = plan.layout
            parts = 1
            if plan.size > _ELEMENTS_PER_BLOCK:
                parts = min(-(-settings.threads // plan.outer), inner // _NARROWEST_PART + 1)
            grain = _ELEMENTS_PER_BLOCK * parts // (count * inner) + 1
            kernel = compiled.put_parts(copies.CARRIERS[table.itemsize])
            arrays = (table, _dense(index, _INDEX), _dense(values, table.dtype))
            if kernel(plan.outer * parts, grain, *arrays, plan.layout, parts, int(add)):
                check_range(index, length, lookup.wraps)
            return table
    if add:
        np.add.at(table, _for_numpy(table, index, lookup, plan), values)
    else:
        table[_for_numpy(table, index, lookup, plan)] = values
    return table


def multiply(table: Array, index: Array, lookup: Lookup, values: Any) -> Array:
    """Multiply by values at the index, and return the table."""
    key = _for_numpy(table, index, lookup, _plan(table.shape, index.shape, lookup))
    np.multiply.at(table, key, np.asarray(values, table.dtype))
    return table
