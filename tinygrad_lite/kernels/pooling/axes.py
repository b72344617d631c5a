"""Which inputs each output of pooling or interpolation reads along an axis, and with what weights.

Each formula serves both for arrays of outputs, to make tables, and for one output inside a kernel.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite.kernels.simd.lanes import Lanes, element_of, where


def _clipped(x: Any, low: Any, high: Any) -> Any:
    if isinstance(x, Lanes):
        return where(x < low, low, where(x > high, high, x))
    return np.minimum(np.maximum(x, low), high)


def _cast(x: Any, dtype: Any) -> Any:
    return x.to(element_of(np.dtype(dtype))) if isinstance(x, Lanes) else x.astype(dtype)


class Window(NamedTuple):
    """An output reads `taps` inputs, a dilation apart, from `first` on."""

    first: Any
    taps: Any
    weight: Any  # of the first
    later_weight: Any  # of each of the others


class Pooling(NamedTuple):
    """Window o spans `o * stride` to `o * stride + extent`, in 1 / `denominator` of an input.

    It is widened to whole inputs. A sum is divided by `divisor`, or else by the number of inputs
    and of the elements of `counted_padding` that it covers.
    """

    size: Any = int
    outputs: Any = int
    stride: Any = int
    extent: Any = int
    padding: Any = int
    counted_padding: Any = int
    divisor: Any = int
    dilation: Any = 1
    denominator: Any = 1

    def window(self, output: Any, dtype: np.dtype[Any]) -> Window:
        """Return the window of an output, without the padding."""
        start, stop = output * self.stride, output * self.stride + self.extent
        start, stop = start // self.denominator, -(-stop // self.denominator)
        start, stop = start - self.padding, stop - self.padding
        first = start - _clipped(start, start, 0) // self.dilation * self.dilation
        taps = -((first - _clipped(stop, 0, self.size)) // self.dilation)
        low, high = -self.counted_padding, self.size + self.counted_padding
        covered = _clipped(stop, low, high) - _clipped(start, low, high)
        weight = 1 / _cast(self.divisor + covered * (self.divisor == 0), np.float64)
        return Window(first, taps, weight, weight)


class Resampling(NamedTuple):
    """Output o lies at `(o + shift) * scale`, less `shift` again if it is `linear`."""

    size: Any = int
    outputs: Any = int
    scale: Any = float
    shift: Any = float
    linear: Any = False
    dilation: Any = 1

    def window(self, output: Any, dtype: np.dtype[Any]) -> Window:
        """Return an output's nearest input, or its two neighbours."""
        position = (_cast(output, np.float64) + self.shift) * self.scale
        # PyTorch rounds positions, to float32 for the nearest input, before it takes their floor.
        rounded = (
            _cast(position - self.shift, dtype) if self.linear else _cast(position, np.float32)
        )
        position = _clipped(_cast(rounded, np.float64), 0, self.size - 1)
        first = _cast(position, np.int64)
        fraction = (position - _cast(first, np.float64)) * int(self.linear)
        return Window(
            first, _clipped(self.size - first, 1, 1 + self.linear), 1 - fraction, fraction
        )


Axis = Pooling | Resampling
