"""Planning float32 convolutions in which each of many channels has one filter of its own."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from tinygrad_lite.kernels.conv import depthwise_loops as compiled
from tinygrad_lite.kernels.conv.depthwise_loops import MOST_TAPS, SHEET_VECTORS
from tinygrad_lite.kernels.conv.geometry import Axis, Geometry
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.memory import Array

_LANES, _BAND_VECTORS = 16, 1280
_WORTH_A_THREAD, _GRADIENT_TASKS = 1 << 10, 32  # the first in vectors of outputs


def _on_sheet(axis: Axis, transposing: bool) -> tuple[Any, ...]:
    """Return the inputs' (number, spacing, stride, first place), the taps, and the outputs."""
    taps = np.arange(axis.taps) * axis.dilation
    if transposing:
        first = int(taps[-1]) - axis.padding
        return (axis.outputs, axis.stride, 1, first), taps[::-1], axis.inputs
    return (axis.inputs, 1, axis.stride, axis.padding), taps, axis.outputs


@functools.lru_cache(maxsize=256)
def _plan(geometry: Geometry, transposing: bool) -> tuple[int, int, tuple[Any, ...]] | None:
    """Return a vector of channels' bands and outputs, and the kernels' last arguments."""
    images, groups, channels, filters = geometry[:4]
    taps = geometry.down.taps * geometry.across.taps
    # Signals have no rows to share the cost of transposing.
    if channels * filters > 1 or groups < _LANES // 2 or geometry.down.taps == 1 or not images:
        return None
    down, rows, height = _on_sheet(geometry.down, transposing)
    (inputs, spacing, stride, left), columns, width = _on_sheet(geometry.across, transposing)
    columns, left = columns + max(-left, 0), max(left, 0)
    pitch = int(max(left + inputs * spacing, (width - 1) * stride + columns.max() + 1))
    # Whole vectors of pixels are drawn and read, so the last row spills over.
    span, room = int(rows.max()) + 1, SHEET_VECTORS - _LANES * max(spacing, stride)
    if span * pitch > room or taps > MOST_TAPS:
        return None
    lines = min(max(_BAND_VECTORS // pitch, 4 * span), room // pitch)
    bands = -(-height // ((lines - span) // down[2] + 1))
    band = -(-height // bands)
    offsets = (rows[:, None] * pitch + columns).ravel() * _LANES
    # Parts of the gradient depend on the shapes alone, and are short enough to keep digits.
    outputs = images * height * width
    parts = min(-(-_GRADIENT_TASKS * _LANES // groups), outputs // _WORTH_A_THREAD)
    parts = min(max(parts, outputs // (16 * _WORTH_A_THREAD), 1), images * bands)
    axes = down, (inputs, spacing, stride, left), (band, span, pitch)
    return bands, band * width, (offsets, axes, (images, groups, height, width, taps, parts))


def convolve(
    x: Array, weight: Array, bias: Array | None, geometry: Geometry, transposing: bool
) -> Array | None:
    """Return the convolution or its transpose, or None if it is not of this kind."""
    if x.dtype != np.float32 or not (plan := _plan(geometry, transposing)):
        return None
    bands, outputs, arguments = plan
    out = memory.empty(geometry.input_shape if transposing else geometry.output_shape, x.dtype)
    tasks, grain = (
        geometry.images * -(-geometry.groups // _LANES) * bands,
        _WORTH_A_THREAD // outputs,
    )
    arrays = copies.contiguous(x), weight, bias, out
    compiled.convolve(x.dtype)(tasks, grain + 1, arrays, *arguments)
    return out


def weight_gradient(x: Array, y: Array, geometry: Geometry) -> Array | None:
    """Return the weight's gradient in parts to be added, or None likewise."""
    if x.dtype != np.float32 or not (plan := _plan(geometry, False)):
        return None
    images, channels, height, width, taps, parts = plan[2][-1]
    partial = memory.empty((parts, channels * taps), x.dtype)
    tasks, grain = (
        parts * -(-channels // _LANES),
        _WORTH_A_THREAD * parts // (images * height * width),
    )
    arrays = copies.contiguous(x), copies.contiguous(y), partial
    compiled.weight_gradients(x.dtype)(tasks, grain + 1, arrays, *plan[2])
    return partial
