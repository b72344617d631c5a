"""The few primitives that the engine itself needs, to route gradients and to record writes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite.core.primitive import Primitive
from tinygrad_lite.core.state import TensorState
from tinygrad_lite.kernels import memory, sums
from tinygrad_lite.kernels.memory import Array

Index = tuple[Any, ...]  # as NumPy takes it


def _cast(x: Array, dtype: np.dtype[Any]) -> Array:
    return memory.copy(x, dtype) if type(x) is np.ndarray else x.astype(dtype)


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
    if x.ndim == 0:  # the gradient of every full sum, and five times faster this way
        repeated = np.ndarray(shape, x.dtype, x.data, 0, (0,) * len(shape))
        repeated.flags.writeable = False
        return repeated
    return np.broadcast_to(x, shape)


CAST = Primitive("to_copy", _cast, [lambda grad: grad])
BROADCAST_TO = Primitive("expand", _broadcast_to, [lambda grad: grad], view=True)
SUM_TO: Primitive = Primitive(
    "sum_to_size",
    _sum_to,
    [lambda grad, x_shape: BROADCAST_TO(_without_extra_axes(grad, x_shape), x_shape)],
)


def _without_extra_axes(grad: Any, shape: tuple[int, ...]) -> Any:
    return grad.reshape(grad.shape[grad.ndim - len(shape) :]) if grad.ndim > len(shape) else grad


class Scattered(NamedTuple):
    """A gradient that is zero outside `index`. Left sparse, a loop over `x[t]` stays linear."""

    values: Array
    where: Index

    def add_to(self, array: Array) -> Array:
        """Add in place. Repeated indices add up."""
        if any(type(part) is np.ndarray and part.dtype.kind != "b" for part in self.where):
            np.add.at(array, self.where, self.values)
        else:
            array[self.where] += self.values
        return array


class Deferred(NamedTuple):
    """A gradient not yet made, because the rule of `consumer` has a `shortcut` round it."""

    make: Callable[[], Array]
    consumer: Primitive
    shortcut: Callable[..., Array | None]


def _index_rule(grad: Any, x_shape: tuple[int, ...], index: Index) -> Any:
    if isinstance(grad, TensorState):
        return SCATTER(grad, x_shape, index)
    return Scattered(grad, index)


def _overwrite(x: Array, value: Any, index: Index) -> Array:
    result = memory.copy(x)
    result[index] = value
    return result


INDEX = Primitive("index", lambda x, index: x[index], [_index_rule], view=True)
SCATTER = Primitive(
    "scatter",
    lambda x, shape, index: Scattered(x, index).add_to(memory.zeros(shape, x.dtype)),
    [lambda grad, index: INDEX(grad, index)],
)
OVERWRITE: Primitive = Primitive(
    "copy_slices",
    _overwrite,
    [lambda grad, index: OVERWRITE(grad, 0, index), lambda grad, index: INDEX(grad, index)],
)
