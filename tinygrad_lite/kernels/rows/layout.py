"""Presenting one dimension of a buffer to the row kernels."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime.buffers import Buffer, UnplannableError
from tinygrad_lite.kernels.runtime.launch import Kernel

_ELEMENTS_PER_BLOCK = 1 << 13


class RowResults(NamedTuple):
    """What a row kernel made, if it was asked to: a whole array, and a value for each row."""

    array: Any
    values: Any


class Rows:
    """A buffer as rows along `axis`, copied only if no order of axes is contiguous.

    Positions always run in C order over the other axes, as a flattened target does.
    """

    def __init__(self, x: Buffer, axis: int) -> None:
        if not x.size:
            raise UnplannableError("an empty array has no rows")
        self._shape, self._axis, self._stored_axis = x.shape, axis, axis
        if not x.flags.c_contiguous:
            # Transposed and channels-last arrays are contiguous once the axis is moved.
            strides = [stride for at, stride in enumerate(x.strides) if at != axis]
            self._stored_axis = sum(stride > x.strides[axis] for stride in strides)
        self._x = self._arranged(x)
        self.classes = x.shape[axis]
        self.positions = x.size // self.classes
        self._inner = math.prod(self._x.shape[self._stored_axis + 1 :])

    def _arranged(self, x: Any) -> Any:
        moved = self._axis != self._stored_axis and x is not None
        return copies.contiguous(np.moveaxis(x, self._axis, self._stored_axis) if moved else x)

    def launch(
        self,
        kernel: Kernel,
        options: tuple[Any, ...],
        other: Buffer | None = None,
        want_array: bool = False,
        want_values: bool = False,
        whole_examples: bool = False,
        **totals: Any,
    ) -> RowResults:
        """State a launch on every row. It declines unless the rows' values add up to a number."""
        x, axis, inner, planner = self._x, self._axis, self._inner, self._x.planner
        out = planner.empty(x.shape, x.dtype) if want_array else None
        others = self._shape[:axis] + self._shape[axis + 1 :]
        values = planner.empty(others, x.dtype) if want_values else None
        grain = _ELEMENTS_PER_BLOCK // self.classes + 1
        if whole_examples:  # for a kernel that does little with each element
            grain = -(-16 * grain // inner) * inner
        elif inner > 1 or grain > 16:
            # Whole vectors of rows, and few blocks that share a cache line with another.
            grain = (grain + 63) & -64
        arguments = x, self._arranged(other), out, values, self.classes, inner, options
        planner.launch(kernel, self.positions, grain, *arguments, **totals)
        if self._stored_axis != axis and out is not None:
            out = np.moveaxis(out, self._stored_axis, axis)
        return RowResults(out, values)
