"""The few ops that the engine itself needs, to route gradients and to record writes."""

from __future__ import annotations

from types import EllipsisType, NoneType
from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite.core.dtypes import is_half, promote
from tinygrad_lite.core.op import Op
from tinygrad_lite.kernels.elementwise.formula import Formula
from tinygrad_lite.kernels.movement import copies, lookups
from tinygrad_lite.kernels.movement.lookups import Lookup
from tinygrad_lite.kernels.rows import sums
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.buffers import Buffer
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.kernels.runtime.routine import Routine, composed

Index = tuple[Any, ...]  # as NumPy takes it


def unchanged(grad: Any) -> Any:
    """Pass the gradient on: the rule of an input that is merely added."""
    return grad


def _sum_to(x: Array, shape: tuple[int, ...]) -> Array:
    extra = x.ndim - len(shape)
    if extra < 0:  # an assignment may drop leading axes of length 1 from its value
        return _sum_to(x, shape[-extra:]).reshape(shape)
    axes = [axis for axis in range(x.ndim) if axis < extra or shape[axis - extra] != x.shape[axis]]
    wide = copies.copy(x, np.dtype(np.float32)) if is_half(x.dtype) else x
    summed: Array = sums.total(wide, tuple(axes)).reshape(shape)
    return summed if wide is x else copies.copy(summed, x.dtype)


def _sum_to_rule(grad: Any, x_shape: tuple[int, ...]) -> Any:
    if grad.ndim > len(x_shape):
        grad = grad.reshape(grad.shape[grad.ndim - len(x_shape) :])
    return BROADCAST_TO(grad, x_shape)


ADD = Op("add", Formula(np.add), [unchanged, unchanged], promote)
ALIAS = Op("alias", lambda x: x, [unchanged], view=True)
CAST = Op("to_copy", copies.copy, [unchanged])
COPY_LIKE = Op("to_copy", copies.copy_like)
ACCUMULATE = Op("add_", copies.add, writes=[0])
# With a kernel at any size, which needs a writable target that the source cannot overlap.
ACCUMULATE_APART = Op("add_", Routine(copies.add.plain, plan=copies.add.plan), writes=[0])
BROADCAST_TO = Op("expand", memory.broadcast, [unchanged], view=True)
SUM_TO = Op("sum_to_size", composed(_sum_to), [_sum_to_rule])


class Scattered(NamedTuple):
    """A gradient that is zero outside `where`. Left sparse, a loop over `x[t]` stays linear."""

    values: Any
    where: Any  # an index as NumPy takes it, or an array of positions
    lookup: Lookup | None = None  # how to read such an array


def _add_at(x: Array, values: Array, where: Any, lookup: Lookup | None) -> Array:
    """Add to `x` in place. Repeated positions add up."""
    if lookup is not None and x.flags.c_contiguous:
        lookups.put(x, where, lookup, values, True)
    elif lookup is not None:
        copies.write(x, lookups.put(copies.copy(x), where, lookup, values, True))
    elif np.ndarray in map(type, where) or type(region := x[where]) not in (np.ndarray, Buffer):
        np.add.at(x, where, values)
    elif type(region) is np.ndarray and region.size < copies.SMALLEST_FOR_KERNEL:
        region += values
    else:
        copies.add(region, values)
    return x


def _scatter(x: Any, shape: tuple[int, ...], where: Any, lookup: Lookup | None) -> Array:
    zeros = x.planner.empty(shape, x.dtype) if type(x) is Buffer else memory.empty(shape, x.dtype)
    return _add_at(copies.write(zeros, 0), x, where, lookup)


def _read_back(grad: Any, where: Any, lookup: Lookup | None) -> Any:
    return INDEX(grad, where) if lookup is None else GATHER(grad, where, lookup)


def _suits_kernel(x: Array, value: Array, index: Index) -> bool:
    """Tell whether an index gives a view, and the value needs more than NumPy's `memcpy`."""
    kinds = set(map(type, index))
    is_view = kinds <= {int, slice, NoneType, EllipsisType} and kinds != {int}
    return is_view and not (value.flags.c_contiguous and value.dtype == x.dtype)


def _assign(x: Any, value: Any, index: Index) -> Any:
    if type(x) is Buffer:  # the value may overlap the target, which NumPy allows for
        copies.write(x[index], copies.copy(value) if type(value) is Buffer else value)
        return x
    is_large = type(value) is np.ndarray and value.size >= copies.SMALLEST_FOR_KERNEL
    try:
        if is_large and _suits_kernel(x, value, index):
            copies.assign(x[index], value)
        else:
            x[index] = value
    except (ValueError, OverflowError) as error:
        raise RuntimeError(f"cannot assign to {x.dtype} tensor: {error}") from None
    return x


def along(axis: int, item: Any) -> Index:
    """Return the index that applies `item` to one axis."""
    return (slice(None),) * axis + (item, ...)


INDEX = Op(
    "index", lambda x, index: x[index], [lambda grad, index: Scattered(grad, index)], view=True
)
GATHER = Op("gather", lookups.take, [lambda grad, index, lookup: Scattered(grad, index, lookup)])
SCATTER = Op("scatter", _scatter, [_read_back])
ADD_AT = Op("add_at", _add_at, writes=[0])

_WRITE_RULES = [
    lambda grad, index: OVERWRITE(grad, 0, index),
    lambda grad, index: INDEX(grad, index),
]
ASSIGN = Op("copy_slices", _assign, _WRITE_RULES, writes=[0])
OVERWRITE: Op = Op(
    "copy_slices", lambda x, value, index: _assign(copies.copy(x), value, index), _WRITE_RULES
)
