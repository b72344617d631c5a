"""Reading and writing an array at the positions that another array lists."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.movement.copies_loops import move_run
from tinygrad_lite.kernels.runtime.launch import Kernel, kernel
from tinygrad_lite.kernels.runtime.memory import Array, ceil_div
from tinygrad_lite.kernels.runtime.planner import Planner
from tinygrad_lite.kernels.runtime.routine import Routine
from tinygrad_lite.kernels.simd.lanes import Pointer
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.vectors import given

_ELEMENTS_PER_BLOCK = 1 << 14
_NARROWEST_SHARE = 32
_WORTH_COPYING = 4  # a strided table is copied if it is at most this many times what is read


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
        for extreme in extremes(index):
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
    if add:
        np.add.at(table, _for_numpy(table, index, lookup), np.asarray(values, table.dtype))
    else:
        table[_for_numpy(table, index, lookup)] = values
    return table


def multiply(table: Array, index: Array, lookup: Lookup, values: Any) -> Array:
    """Multiply by values at the index, and return the table."""
    np.multiply.at(table, _for_numpy(table, index, lookup), np.asarray(values, table.dtype))
    return table


class Sizes(NamedTuple):
    """A table seen as (outer, length, inner), whose middle axis is read or written.

    The values are (outer, picks, inner). With `each`, so is the index; otherwise it is one list
    of positions. At one below `lowest`, or too high, the kernel declines.
    """

    length: Any
    picks: Any
    inner: Any
    each: Any
    lowest: Any


@inline
def _from_front(position: int, length: int) -> int:
    return position + (length & (position >> 63))


@inline
def _take_lines(
    start: int, stop: int, x: Pointer, index: Pointer, out: Pointer, sizes: Sizes
) -> float:
    length, count, inner, each, lowest = sizes
    for outer in range(start // count, (stop + count - 1) // count):
        first, last = max(start - outer * count, 0), min(stop - outer * count, count)
        table, found = x + outer * length * inner, out + outer * count * inner
        picks = index + outer * count * inner * each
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


@inline
def _put_shares(
    start: int,
    stop: int,
    target: Pointer,
    index: Pointer,
    values: Pointer,
    sizes: Sizes,
    shares: int,
    add: int,
) -> float:
    length, count, inner, each, lowest = sizes
    for task in range(start, stop):
        outer, share = task // shares, task % shares
        table, source = target + outer * length * inner, values + outer * count * inner
        picks = index + outer * count * inner * each
        if inner == 1:
            for at in range(count):
                if not lowest <= picks[at] < length:
                    return math.inf
                position = _from_front(picks[at], length)
                table[position] = table[position] + source[at] if add else source[at]
        elif each:
            left, right = inner * share // shares, inner * (share + 1) // shares
            for line in range(count):
                for column in range(left, right):
                    at = line * inner + column
                    if not 0 <= picks[at] < length:
                        return math.inf
                    position = picks[at] * inner + column
                    table[position] = table[position] + source[at] if add else source[at]
        else:
            top, bottom = length * share // shares, length * (share + 1) // shares
            for at in range(count):
                if not lowest <= picks[at] < length:
                    return math.inf
                row = _from_front(picks[at], length)
                if top <= row < bottom:
                    move_run(source + at * inner, table + row * inner, inner, add)
    return 0.0


@functools.cache
def _take_kernel(dtype: np.dtype[Any], index: np.dtype[Any]) -> Kernel:
    """Build the kernel that reads, over outer × count lines."""
    return kernel(_take_lines, [dtype, index, dtype, Sizes(*[int] * 5)])


@functools.cache
def _put_kernel(dtype: np.dtype[Any], index: np.dtype[Any]) -> Kernel:
    """Build the kernel that writes or adds, over outer × shares tasks.

    Tasks divide the target and not the values. So each element has one writer, which meets its
    values in order, and the result does not depend on `shares`.
    """
    return kernel(_put_shares, [dtype, index, dtype, Sizes(*[int] * 5), int, int])


def _geometry(table: Any, index: Any, lookup: Lookup) -> tuple[Any, tuple[int, ...], Sizes]:
    """Return the part of the table that the index reaches, the values' shape, and the sizes."""
    axis, stop, length = lookup.axis, lookup.axis + lookup.span, lookup.length(table)
    around, picked = (index, index.shape[axis:stop]) if lookup.each else (table, index.shape)
    before, after = around.shape[:axis], around.shape[stop:]
    if lookup.each:
        table = table[tuple(map(slice, (*before, *table.shape[axis:stop], *after)))]
    lowest = -length * lookup.wraps
    sizes = Sizes(length, math.prod(picked), math.prod(after), lookup.each, lowest)
    return table, (*before, *picked, *after), sizes


def _plan_take(planner: Planner, table: Any, index: Any, lookup: Lookup) -> Any:
    table, shape, sizes = _geometry(table, index, lookup)
    out, carrier = planner.empty(shape, table.dtype), copies.CARRIERS.get(table.itemsize)
    if not out.size or index.itemsize < 4 or (carrier is None and table.dtype != np.uint8):
        return None
    if not table.flags.c_contiguous and table.size > _WORTH_COPYING * out.size:
        return None
    lines, grain = out.size // sizes.inner, _ELEMENTS_PER_BLOCK // sizes.inner + 1
    arguments = copies.contiguous(table), copies.contiguous(index), out, sizes
    loop = _take_kernel(table.dtype if carrier is None else carrier, index.dtype)
    planner.launch(loop, lines, grain, *arguments, total=planner.empty((), np.dtype(float)))
    return out


def _plan_put(
    planner: Planner, table: Any, index: Any, lookup: Lookup, values: Any, add: bool
) -> Any:
    reached, shape, sizes = _geometry(table, index, lookup)
    size, carrier = math.prod(shape), copies.CARRIERS.get(table.itemsize)
    if carrier is None or not size or index.itemsize < 4 or reached.shape != table.shape:
        return None
    if not table.flags.c_contiguous or (add and table.dtype.kind not in "fi"):
        return None
    if isinstance(values, int | float):
        values = planner.constant(values, table.dtype)
    if values.shape != shape or values.dtype != table.dtype or not values.flags.c_contiguous:
        values = copies.copy(np.broadcast_to(values, shape), table.dtype)
    outer, shares = size // (sizes.picks * sizes.inner), 1
    if size > _ELEMENTS_PER_BLOCK:
        shares = min(ceil_div(settings.threads, outer), sizes.inner // _NARROWEST_SHARE + 1)
    tasks, grain = outer * shares, _ELEMENTS_PER_BLOCK * shares * outer // size + 1
    arguments = table, copies.contiguous(index), values, sizes, shares, add
    loop = _put_kernel(table.dtype if add else carrier, index.dtype)
    planner.launch(loop, tasks, grain, *arguments, total=planner.empty((), carrier))
    return table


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


@functools.cache
def _axis_kernel(dtype: np.dtype[Any]) -> Kernel:
    return kernel(_add_axis, [dtype, dtype, dtype, int])


def plan_positions(planner: Planner, table: Any, lookup: Lookup, *indices: Any) -> Any:
    """Combine int64 indices of one shape, one for each axis spanned, into flat positions."""
    shape, dtype, flat = indices[0].shape, np.dtype(np.int64), None
    if any(index.dtype != dtype or index.shape != shape for index in indices):
        return None
    for index, length in zip(indices, table.shape[lookup.axis :], strict=False):
        arguments = flat, copies.contiguous(index), (flat := planner.empty(shape, dtype)), length
        planner.launch(_axis_kernel(dtype), flat.size, _ELEMENTS_PER_BLOCK, *arguments)
    return flat


take, put = Routine(_take, plan=_plan_take), Routine(_put, plan=_plan_put)
