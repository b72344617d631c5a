"""Reading and writing an array at the positions that another array lists."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.elementwise.loop import perform
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.movement.copies_loops import move_run
from tinygrad_lite.kernels.runtime.launch import Kernel, kernel, kernel_of
from tinygrad_lite.kernels.runtime.memory import Array, ceil_div, distinct
from tinygrad_lite.kernels.runtime.planner import Planner
from tinygrad_lite.kernels.runtime.routine import Routine
from tinygrad_lite.kernels.simd.lanes import Pointer
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.vectors import clear, given, lane_count, load, store

_ELEMENTS_PER_BLOCK = 1 << 14
_NARROWEST_SHARE = 32
_WORTH_COPYING = 4


class OutOfRangeError(IndexError, RuntimeError):
    """An index lies outside its dimension. PyTorch raises either type, by operation and layout."""


class Lookup:
    """How to read an index.

    Its entries are positions along `span` axes from `axis`, counted as if those were flattened.
    An entry stands for a whole slice, or with `each` for one element, whose other coordinates
    are the entry's own. With `wraps`, negative entries count from the end.
    """

    axis: int
    span: int
    each: bool
    wraps: bool

    @staticmethod  # type: ignore[misc]
    @functools.cache  # equal arguments give one object, which is a quick key for plans
    def __new__(cls: Any, axis: int, span: int = 1, each: bool = False, wraps: bool = False) -> Any:
        """Return the lookup with these fields."""
        self = object.__new__(cls)
        self.axis, self.span, self.each, self.wraps = axis, span, each, wraps
        return self

    def length(self, table: Any) -> int:
        """Return the number of positions that an entry can choose from."""
        return math.prod(table.shape[self.axis : self.axis + self.span])


def extremes(index: Array) -> tuple[int, int]:
    """Return the lowest entry and the highest, in a third of the time of `min` and `max`."""
    return index.item(index.argmin()), index.item(index.argmax())


def check_range(index: Array, length: int, wraps: bool) -> None:
    """Raise unless every entry is a position in a dimension of this length."""
    if index.size:
        for extreme in extremes(distinct(index) if 0 in index.strides else index):
            if not -length * wraps <= extreme < length:
                raise OutOfRangeError(
                    f"index {extreme} is out of bounds for dimension with size {length}"
                )


def _for_numpy(table: Array, index: Array, lookup: Lookup) -> tuple[Any, ...]:
    """Check the index, and return it in the form that NumPy takes."""
    axis = lookup.axis
    check_range(index, lookup.length(table), lookup.wraps)
    if lookup.each:
        grid = np.indices(index.shape, sparse=True)
        return (*grid[:axis], index, *grid[axis + 1 :])
    parts: tuple[Any, ...] = (index,)
    if lookup.span > 1:
        sizes = table.shape[axis : axis + lookup.span]
        parts = np.unravel_index(index, sizes) if index.size else parts * lookup.span
    return (*(slice(None),) * axis, *parts, ...)


def _take(table: Array, index: Array, lookup: Lookup) -> Array:
    """Return, C-contiguous, what the index points at. The caller has checked its shape."""
    key = _for_numpy(table, index, lookup)
    if table.flags.c_contiguous and lookup.span == 1 and not lookup.each and table.size:
        return np.asarray(table.take(index, lookup.axis))
    return copies.contiguous(table[key]) if index.ndim else copies.copy(table[key])


def _put(table: Array, index: Array, lookup: Lookup, values: Any, add: bool) -> Array:
    """Write or add values, in order, at the index, and return the table.

    The table must be C-contiguous and the caller's own, as an error leaves it half written.
    """
    return _combine(table, index, lookup, values, np.add if add else None)


def _combine(table: Array, index: Array, lookup: Lookup, values: Any, by: np.ufunc | None) -> Array:
    """Do as `put`, with any ufunc to combine old and new, or None to keep the new."""
    if by is None:
        table[_for_numpy(table, index, lookup)] = values
    else:
        by.at(table, _for_numpy(table, index, lookup), np.asarray(values, table.dtype))
    return table


class Sizes(NamedTuple):
    """A table seen as (outer, length, inner), whose middle axis is read or written.

    The values are (outer, picks, inner). With `each`, so is the index; otherwise an entry serves
    a whole row. Its lists for each outer position lie `step` apart, which is 0 if they are one.
    At an entry below `lowest`, or too high, the kernel declines.
    """

    length: Any
    picks: Any
    inner: Any
    each: Any
    step: Any
    lowest: Any


_SIZES = Sizes(*[int] * 6)


@inline
def _from_front(position: int, length: int) -> int:
    return position + (length & (position >> 63))


@inline
def _take_lines(
    start: int, stop: int, x: Pointer, index: Pointer, out: Pointer, sizes: Sizes
) -> float:
    length, count, inner, each, step, lowest = sizes
    for outer in range(start // count, (stop + count - 1) // count):
        first, last = max(start - outer * count, 0), min(stop - outer * count, count)
        table, found = x + outer * length * inner, out + outer * count * inner
        picks = index + outer * step
        if inner == 1:
            for at in range(first, last):
                if not lowest <= picks[at] < length:
                    return math.inf
                found[at] = table[_from_front(picks[at], length)]
        elif each:
            for line in range(first, last):
                for column in range(inner):
                    at = line * inner + column
                    if not 0 <= picks[at] < length:
                        return math.inf
                    found[at] = table[picks[at] * inner + column]
        else:
            for at in range(first, last):
                if not lowest <= picks[at] < length:
                    return math.inf
                row = _from_front(picks[at], length)
                move_run(table + row * inner, found + at * inner, inner, 0)
    return 0.0


def _combined(by: np.ufunc | None, old: Any, new: Any) -> Any:
    return new if by is None else perform(by.__name__, [old, new], old)


@inline
def _put_shares(
    by: np.ufunc | None,
    start: int,
    stop: int,
    target: Pointer,
    index: Pointer,
    values: Pointer,
    sizes: Sizes,
    shares: int,
) -> float:
    length, count, inner, each, step, lowest = sizes
    for task in range(start, stop):
        outer, share = task // shares, task % shares
        table, source = target + outer * length * inner, values + outer * count * inner
        picks = index + outer * step
        if inner == 1:
            for at in range(count):
                if not lowest <= picks[at] < length:
                    return math.inf
                position = _from_front(picks[at], length)
                table[position] = _combined(by, table[position], source[at])
        elif each:
            left, right = inner * share // shares, inner * (share + 1) // shares
            for line in range(count):
                for column in range(left, right):
                    at = line * inner + column
                    if not 0 <= picks[at] < length:
                        return math.inf
                    position = picks[at] * inner + column
                    table[position] = _combined(by, table[position], source[at])
        else:
            top, bottom = length * share // shares, length * (share + 1) // shares
            for at in range(count):
                if not lowest <= picks[at] < length:
                    return math.inf
                row = _from_front(picks[at], length)
                if top <= row < bottom:
                    for column in range(0, inner, lane_count(table)):
                        there, left = table + (row * inner + column), inner - column
                        new = load(source + (at * inner + column), left, 0)
                        store(there, left, _combined(by, load(there, left, 0), new))
    return 0.0


@functools.cache
def _put_kernel(dtype: np.dtype[Any], index: np.dtype[Any], by: np.ufunc | None) -> Kernel:
    """Build the kernel that writes or combines, over outer × shares tasks.

    Tasks divide the target and not the values. So each element has one writer, which meets its
    values in order, and the result does not depend on `shares`.
    """
    return kernel(functools.partial(_put_shares, by), [dtype, index, dtype, _SIZES, int])


def _geometry(table: Any, index: Any, lookup: Lookup) -> tuple[Any, Any, tuple[int, ...], Sizes]:
    """Return the part of the table that is reached, the entries, the values' shape and sizes."""
    axis, stop, length = lookup.axis, lookup.axis + lookup.span, lookup.length(table)
    around, picked = (index, index.shape[axis:stop]) if lookup.each else (table, index.shape)
    before, after = around.shape[:axis], around.shape[stop:]
    count, inner, each, step = math.prod(picked), math.prod(after), lookup.each, 0
    if each:
        table = table[tuple(map(slice, (*before, *table.shape[axis:stop], *after)))]
        if index.size and not any(index.strides[stop:]):  # expanded, so whole rows move together
            index, each = index[(..., *[0] * len(after))], False
        step = count * inner if each else count
    sizes = Sizes(length, count, inner, each, step, -length * lookup.wraps)
    return table, index, (*before, *picked, *after), sizes


def _is_reachable(table: Any, size: int) -> bool:
    """Tell whether a table is contiguous, or small enough to copy for `size` of its elements."""
    return bool(table.flags.c_contiguous or table.size <= _WORTH_COPYING * size)


def _plan_take(planner: Planner, table: Any, index: Any, lookup: Lookup) -> Any:
    table, index, shape, sizes = _geometry(table, index, lookup)
    out, carrier = planner.empty(shape, table.dtype), copies.CARRIERS.get(table.itemsize)
    if not out.size or index.itemsize < 4 or (carrier is None and table.dtype != np.uint8):
        return None
    if not _is_reachable(table, out.size):
        return None
    lines, grain = out.size // sizes.inner, _ELEMENTS_PER_BLOCK // sizes.inner + 1
    arguments = copies.contiguous(table), copies.contiguous(index), out, sizes
    dtype = carrier or table.dtype
    loop = kernel_of(_take_lines, dtype, index.dtype, dtype, _SIZES)
    planner.launch(loop, lines, grain, *arguments, total=planner.empty((), np.dtype(float)))
    return out


def _plan_combine(
    planner: Planner, table: Any, index: Any, lookup: Lookup, values: Any, by: np.ufunc | None
) -> Any:
    reached, index, shape, sizes = _geometry(table, index, lookup)
    size, carrier = math.prod(shape), copies.CARRIERS.get(table.itemsize)
    if carrier is None or not size or index.itemsize < 4 or (by and table.dtype.kind not in "fi"):
        return None
    if not _is_reachable(reached, size) or (sizes.each and lookup.wraps):
        return None
    if isinstance(values, int | float):
        values = planner.constant(values, table.dtype)
    if values.shape != shape or values.dtype != table.dtype or not values.flags.c_contiguous:
        values = copies.copy(np.broadcast_to(values, shape), table.dtype)
    outer, shares = size // (sizes.picks * sizes.inner), 1
    if size > _ELEMENTS_PER_BLOCK:
        shares = min(ceil_div(settings.threads, outer), sizes.inner // _NARROWEST_SHARE + 1)
    tasks, grain = outer * shares, _ELEMENTS_PER_BLOCK * shares * outer // size + 1
    dense = copies.contiguous(reached)
    arguments = dense, copies.contiguous(index), values, sizes, shares
    loop = _put_kernel(table.dtype if by else carrier, index.dtype, by)
    planner.launch(loop, tasks, grain, *arguments, total=planner.empty((), carrier))
    if dense is not reached:
        copies.write(reached, dense)
    return table


def _plan_put(
    planner: Planner, table: Any, index: Any, lookup: Lookup, values: Any, add: bool
) -> Any:
    return _plan_combine(planner, table, index, lookup, values, np.add if add else None)


@inline
def _pool_rows(start: int, stop: int, x: Pointer, out: Pointer, lists: Any, sizes: Any) -> float:
    (index, bags), (entries, rows, width) = lists, sizes
    clear(out + start * width, (stop - start) * width)
    for at in range(entries):
        if not 0 <= index[at] < rows:
            return math.inf
        if start <= bags[at] < stop:
            move_run(x + index[at] * width, out + bags[at] * width, width, 1)
    return 0.0


def plan_pooling(planner: Planner, table: Any, index: Any, bags: Any, count: int) -> Any:
    """State `out[bags[i]] += table[index[i]]` for `count` rows of zeros, a share to each thread."""
    size, out = index.size * table.shape[1], planner.empty((count, table.shape[1]), table.dtype)
    if table.dtype.kind != "f" or not out.size or not _is_reachable(table, size):
        return None
    grain = ceil_div(count, settings.threads if size > _ELEMENTS_PER_BLOCK else 1)
    loop = kernel_of(_pool_rows, out.dtype, out.dtype, (index.dtype, bags.dtype), (int, int, int))
    table, index, bags = map(copies.contiguous, (table, index, bags))
    planner.launch(loop, count, grain, table, out, (index, bags), (index.size, *table.shape))
    return out


@inline
def _add_axis(
    start: int, stop: int, before: Pointer, index: Pointer, out: Pointer, length: int
) -> float:
    for at in range(start, stop):
        position = _from_front(index[at], length)
        if position < 0 or position >= length:
            return math.nan
        out[at] = position
        if given(before):
            out[at] = before[at] * length + position
    return 0.0


def plan_positions(planner: Planner, table: Any, lookup: Lookup, *indices: Any) -> Any:
    """Combine int64 indices of one shape, one for each axis spanned, into flat positions."""
    shape, dtype, flat = indices[0].shape, np.dtype(np.int64), None
    if any(index.dtype != dtype or index.shape != shape for index in indices):
        return None
    loop = kernel_of(_add_axis, dtype, dtype, dtype, int)
    for index, length in zip(indices, table.shape[lookup.axis :], strict=False):
        arguments = flat, copies.contiguous(index), (flat := planner.empty(shape, dtype)), length
        planner.launch(loop, flat.size, _ELEMENTS_PER_BLOCK, *arguments)
    return flat


take, put = Routine(_take, plan=_plan_take), Routine(_put, plan=_plan_put)
combine = Routine(_combine, plan=_plan_combine)
