"""Presenting one dimension of an array to the row kernels."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.memory import Array

_ELEMENTS_PER_BLOCK = 1 << 13


class Rows:
    """A non-empty array as rows along `axis`, copied only if no order of axes is contiguous.

    Positions always run in C order over the other axes, as a flattened target does.
    """

    __slots__ = ("array", "axis", "classes", "dtype", "inner", "place", "positions", "shape")

    def __init__(self, array: Array, axis: int) -> None:
        self.shape, self.dtype = array.shape, array.dtype
        self.axis = self.place = axis
        if not array.flags.c_contiguous:
            # Transposed and channels-last arrays are contiguous once the axis is moved.
            strides = [stride for at, stride in enumerate(array.strides) if at != axis]
            self.place = sum(stride > array.strides[axis] for stride in strides)
            array = self.arrange(array)
        self.array = array
        self.classes = self.shape[axis]
        self.positions = array.size // self.classes
        self.inner = 1 if self.place + 1 == array.ndim else math.prod(array.shape[self.place + 1 :])

    def arrange(self, array: Array) -> Array:
        """Lay out another array of the same shape in the same way."""
        return copies.contiguous(_moved(array, self.axis, self.place))

    def run(
        self,
        kernel: Callable[..., float],
        options: tuple[Any, ...],
        other: Array | None = None,
        want_array: bool = False,
        want_values: bool = False,
        whole_examples: bool = False,
    ) -> tuple[float, Any, Any]:
        """Return the sum of the rows' values and, if wanted, a full array and the values."""
        out = values = None
        if want_array:
            out = memory.empty(self.array.shape, self.dtype)
        if want_values:
            values = memory.empty(self.shape[: self.axis] + self.shape[self.axis + 1 :], self.dtype)
        if other is not None:
            other = self.arrange(other)
        grain = _ELEMENTS_PER_BLOCK // self.classes + 1
        if whole_examples:  # for a kernel that does little with each element
            grain = -(-16 * grain // self.inner) * self.inner
        elif self.inner > 1 or grain > 16:
            # Whole vectors of rows, and few blocks that share a cache line with another.
            grain = (grain + 63) & -64
        total = kernel(
            self.positions, grain, self.array, other, out, values, self.classes, self.inner, options
        )
        if self.place != self.axis and out is not None:
            out = _moved(out, self.place, self.axis)
        return total, out, values


def _moved(array: Array, source: int, destination: int) -> Array:
    if source == destination:
        return array
    order = [axis for axis in range(array.ndim) if axis != source]
    order.insert(destination, source)
    return array.transpose(order)
