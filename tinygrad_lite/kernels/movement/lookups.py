"""Reading and writing an array at the positions that another array lists."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.movement import copies, lookups_loops as loops
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.kernels.runtime.planner import Planner
from tinygrad_lite.kernels.runtime.routine import Routine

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


def _geometry(table: Any, index: Any, lookup: Lookup) -> tuple[Any, tuple[int, ...], loops.Sizes]:
    """Return the part of the table that the index reaches, the values' shape, and the sizes."""
    axis, stop, length = lookup.axis, lookup.axis + lookup.span, lookup.length(table)
    around, picked = (index, index.shape[axis:stop]) if lookup.each else (table, index.shape)
    before, after = around.shape[:axis], around.shape[stop:]
    if lookup.each:
        table = table[tuple(map(slice, (*before, *table.shape[axis:stop], *after)))]
    lowest = -length * lookup.wraps
    sizes = loops.Sizes(length, math.prod(picked), math.prod(after), lookup.each, lowest)
    return table, (*before, *picked, *after), sizes


def _plan_take(planner: Planner, table: Any, index: Any, lookup: Lookup) -> Any:
    table, shape, sizes = _geometry(table, index, lookup)
    out, carrier = planner.empty(shape, table.dtype), copies.CARRIERS.get(table.itemsize)
    if carrier is None or not out.size or index.itemsize < 4:
        return None
    if not table.flags.c_contiguous and table.size > _WORTH_COPYING * out.size:
        return None
    lines, grain = out.size // sizes.inner, _ELEMENTS_PER_BLOCK // sizes.inner + 1
    arguments = copies.contiguous(table), copies.contiguous(index), out, sizes
    kernel = loops.take(carrier, index.dtype)
    planner.launch(kernel, lines, grain, *arguments, total=planner.empty((), carrier))
    return out


def _plan_put(
    planner: Planner, table: Any, index: Any, lookup: Lookup, values: Any, add: bool
) -> Any:
    reached, shape, sizes = _geometry(table, index, lookup)
    size, carrier = math.prod(shape), copies.CARRIERS.get(table.itemsize)
    if carrier is None or not size or index.itemsize < 4 or reached.shape != table.shape:
        return None
    if not table.flags.c_contiguous or (add and table.dtype.kind != "f"):
        return None
    if isinstance(values, int | float):
        values = planner.constant(values, table.dtype)
    if values.shape != shape or values.dtype != table.dtype or not values.flags.c_contiguous:
        values = copies.copy(np.broadcast_to(values, shape), table.dtype)
    outer, shares = size // (sizes.picks * sizes.inner), 1
    if size > _ELEMENTS_PER_BLOCK:
        shares = min(-(-settings.threads // outer), sizes.inner // _NARROWEST_SHARE + 1)
    tasks, grain = outer * shares, _ELEMENTS_PER_BLOCK * shares * outer // size + 1
    arguments = table, copies.contiguous(index), values, sizes, shares, add
    kernel = loops.put(carrier, index.dtype)
    planner.launch(kernel, tasks, grain, *arguments, total=planner.empty((), carrier))
    return table


take, put = Routine(_take, plan=_plan_take), Routine(_put, plan=_plan_put)
