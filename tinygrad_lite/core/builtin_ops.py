"""The few ops that the engine itself needs, to route gradients and to record writes."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite.core.op import Op
from tinygrad_lite.core.state import TensorState
from tinygrad_lite.kernels.movement import copies, lookups
from tinygrad_lite.kernels.movement.lookups import Lookup
from tinygrad_lite.kernels.rows import sums
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.kernels.tape import spoil

Index = tuple[Any, ...]  # as NumPy takes it


def _cast(x: Array, dtype: np.dtype[Any]) -> Array:
    return copies.copy(x, dtype) if type(x) is np.ndarray else x.astype(dtype)


def _sum_to(x: Array, shape: tuple[int, ...]) -> Array:
    if x.ndim == 2 and shape == x.shape[1:]:  # the gradient of every bias
        return sums.down_columns(x)
    extra = x.ndim - len(shape)
    if extra < 0:  # an assignment may drop leading axes of length 1 from its value
        return _sum_to(x, shape[-extra:]).reshape(shape)
    axes = list(range(extra))
    for axis, size in enumerate(shape, extra):
        if size != x.shape[axis]:
            axes.append(axis)
    return sums.total(x, tuple(axes)).reshape(shape)


def _broadcast_to(x: Array, shape: tuple[int, ...]) -> Array:
    if x.ndim == 0:  # the gradient of every full sum
        strides = (0,) * len(shape)
    elif type(x) is np.ndarray and x.size and x.flags.c_contiguous:
        strides = _repeating_strides(x.shape, x.itemsize, tuple(shape))
    else:
        return np.broadcast_to(x, shape)
    repeated = np.ndarray(shape, x.dtype, x.data, 0, strides)  # five times faster than the above
    repeated.flags.writeable = False
    return repeated


@functools.lru_cache(maxsize=1024)
def _repeating_strides(old: tuple[int, ...], width: int, new: tuple[int, ...]) -> tuple[int, ...]:
    if np.broadcast_shapes(old, new) != new:
        raise ValueError(f"cannot broadcast shape {old} to {new}")
    own = [width * math.prod(old[at + 1 :]) * (size > 1) for at, size in enumerate(old)]
    return (*(0,) * (len(new) - len(old)), *own)


CAST = Op("to_copy", _cast, [lambda grad: grad])
BROADCAST_TO = Op("expand", _broadcast_to, [lambda grad: grad], view=True)
SUM_TO: Op = Op(
    "sum_to_size",
    _sum_to,
    [lambda grad, x_shape: BROADCAST_TO(_without_extra_axes(grad, x_shape), x_shape)],
)


def _without_extra_axes(grad: Any, shape: tuple[int, ...]) -> Any:
    return grad.reshape(grad.shape[grad.ndim - len(shape) :]) if grad.ndim > len(shape) else grad


class Scattered(NamedTuple):
    """A gradient that is zero outside `where`. Left sparse, a loop over `x[t]` stays linear."""

    values: Array
    where: Any  # an index as NumPy takes it, or an array of positions
    lookup: Lookup | None = None  # how to read such an array

    def add_to(self, array: Array) -> Array:
        """Return the sum, for which `array` may be overwritten. Repeated indices add up."""
        values, where, lookup = self
        if lookup is not None:
            return lookups.put(copies.contiguous(array), where, lookup, values, True)
        if np.ndarray in map(type, where):
            spoil()
            np.add.at(array, where, values)
        elif type(region := array[where]) is np.ndarray:
            copies.add(region, values)
        else:
            spoil()
            array[where] += values
        return array


class Deferred(NamedTuple):
    """A gradient not yet made, because the rule of `consumer` has a `shortcut` round it."""

    make: Callable[[], Array]
    consumer: Op
    shortcut: Callable[..., Array | None]


def along(axis: int, item: Any) -> Index:
    """Return the index that applies `item` to one axis."""
    return (slice(None),) * axis + (item, ...)


def index_rule(grad: Any, x_shape: tuple[int, ...], index: Index) -> Any:
    """Return the gradient of an array of which `index` was read."""
    if isinstance(grad, TensorState):
        return SCATTER(grad, x_shape, index)
    return Scattered(grad, index)


def _overwrite(x: Array, value: Any, index: Index) -> Array:
    result = copies.copy(x)
    result[index] = value
    return result


INDEX = Op("index", lambda x, index: x[index], [index_rule], view=True)
SCATTER = Op(
    "scatter",
    lambda x, shape, index: Scattered(x, index).add_to(copies.zeros(shape, x.dtype)),
    [lambda grad, index: INDEX(grad, index)],
)
OVERWRITE: Op = Op(
    "copy_slices",
    _overwrite,
    [lambda grad, index: OVERWRITE(grad, 0, index), lambda grad, index: INDEX(grad, index)],
)
