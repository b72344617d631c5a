"""The wider filters of `interpolate`: cubic ones, and those stretched against aliasing."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite.kernels.pooling.axes import Pooling
from tinygrad_lite.kernels.pooling.pooling import Grid, Windows
from tinygrad_lite.kernels.runtime.memory import Array


def cubic_weights(fraction: Any, a: float = -0.75) -> list[Any]:
    """Weigh four neighbours of a point that lies `fraction` past the second (Keys, 1981)."""
    rest = 1 - fraction
    near, far = (((a + 2) * t - (a + 3)) * t * t + 1 for t in (fraction, rest))
    return [a * fraction * rest * rest, near, far, a * rest * fraction * fraction]


class Filter(NamedTuple):
    """A filter along an axis, with `scale` inputs to each output."""

    size: int
    outputs: int
    scale: Any
    radius: int  # 1 for a linear filter, 2 for a cubic one, and 3 for Lanczos's
    align_corners: bool
    antialias: bool
    fixed_point: bool = False

    def _interpolating(self) -> tuple[Array, Array]:
        real, shift = type(self.scale), 0.5 * (not self.align_corners)
        position = ((np.arange(self.outputs) + shift) * float(self.scale) - shift).astype(real)
        first = np.floor(position)
        fraction = (position - first).astype(float)
        weights = cubic_weights(fraction) if self.radius == 2 else [1 - fraction, fraction]
        inputs = first.astype(int)[:, None] + np.arange(len(weights)) - (self.radius - 1)
        return inputs, np.stack(weights, 1)

    def _stretched(self) -> tuple[Array, Array]:
        """Pillow's filter: it widens with the scale, and what falls outside is shared out."""
        width = max(float(self.scale), 1)
        reach = width * self.radius
        centres = ((np.arange(self.outputs)[:, None] + 0.5) * self.scale).astype(type(self.scale))
        firsts = np.maximum((centres - reach + 0.5).astype(int), 0)
        ends = np.minimum((centres + reach + 0.5).astype(int), self.size)
        inputs = firsts + np.arange((ends - firsts).max())
        distance = abs(inputs - centres + 0.5) / width
        if self.radius == 3:
            weights = np.sinc(distance) * np.sinc(distance / 3) * (distance < 3)
        elif self.radius == 2:
            outer, inner, *_ = cubic_weights(distance % 1, -0.5)
            weights = np.select([distance < 1, distance < 2], [inner, outer])
        else:
            weights = np.maximum(1 - distance, 0)
        weights *= inputs < ends
        return np.minimum(inputs, ends - 1), weights / weights.sum(1, keepdims=True)

    def windows(self) -> Windows:
        """List each output's inputs and weights. An edge stands in for what lies beyond it."""
        inputs, weights = self._stretched() if self.antialias else self._interpolating()
        weights, offsets = weights.ravel(), np.arange(0, weights.size, inputs.shape[1])
        if not self.antialias:  # an antialiased window already ends at the edges
            inputs = inputs.clip(0, self.size - 1)
            positions = inputs + (offsets - inputs[:, 0])[:, None]
            weights = np.bincount(positions.ravel(), weights, weights.size)
        firsts = inputs[:, 0]
        if self.fixed_point:  # for bytes, PyTorch keeps as many bits as fit in an int16
            largest = float(weights.max())
            bits = next((n for n in range(22) if largest * 2 ** (n + 1) + 0.5 >= 2**15), 22)
            weights = np.trunc(weights * 2**bits + np.copysign(0.5, weights)) / 2**bits
        return Windows(self.size, firsts, inputs[:, -1] - firsts + 1, 1, weights, offsets, 1)


class FilterGrid(Grid):
    """The windows of an image whose axes are `Filter`s, or `Pooling`s that change nothing."""

    @functools.cached_property
    def transposed(self) -> Grid:
        """The grid of the gradient."""
        return FilterGrid(self.axes, not self.transposing)

    @functools.cached_property
    def passes(self) -> list[Grid]:
        """Grids for one axis each: across, and then down."""
        down, across = self.axes
        rows, columns = (Pooling(n, n, 1, 1, 0, 0, 0) for n in (down.size, across.outputs))
        return [FilterGrid([rows, across]), FilterGrid([down, columns])]

    def tables(self, dtype: np.dtype[Any]) -> list[Windows]:
        """List the windows of each axis."""
        axes: Any = self.axes
        tables = [x.windows() if isinstance(x, Filter) else Windows.along(x, dtype) for x in axes]
        return [table.transposed() for table in tables] if self.transposing else tables
