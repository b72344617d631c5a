"""Normalising contiguous rows: the kernels of layer, RMS, group and instance norm.

The input is (examples, groups, channels, plane), and a row is one group of one example. With a
plane of 1, as in layer norm, each element has its own weight. Rows are taken a few at a time,
which stay in the cache between passes, and whose reductions the processor can overlap.
`moments` holds three numbers for each row: its centre, its drift and 1 / sqrt(variance + eps).
"""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite.kernels.norm.moments import Line, item_or, load_or, paired_sums, write_line
from tinygrad_lite.kernels.runtime.launch import Kernel, kernel
from tinygrad_lite.kernels.simd.elementary import multiply_add
from tinygrad_lite.kernels.simd.lanes import Pointer
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.vectors import (
    clear,
    filled,
    given,
    lane_count,
    lane_sum,
    load,
    scratch,
    store,
)

_ELEMENTS_AT_A_TIME, _ROWS_AT_A_TIME, _AHEAD = 2048, 32, 512
_CENTRE, _DRIFT, _SCALE = range(3)


class Sizes(NamedTuple):
    """How one example divides."""

    groups: int
    channels: int  # in a group
    plane: int  # elements in a channel


def _as_vectors(moments: Pointer) -> tuple[Any, ...]:
    return tuple(filled(moments, moments[which]) for which in (_CENTRE, _DRIFT, _SCALE))


@inline
def _measure(x: Pointer, moments: Pointer, rows: int, length: int, eps: float, centred: int) -> Any:
    """Fill in the moments of some rows, and return the sum of their variances."""
    tile, share, total = (1, 0, length), 1 / length, 0.0
    for row in range(rows):
        own = moments + 3 * row
        own[_CENTRE] = drift = variance = 0.0
        for attempt in range(2):
            centre = filled(x, own[_CENTRE])
            gaps, squares = paired_sums(x + row * length, None, None, tile, centre, _AHEAD)
            drift = lane_sum(gaps) * share if centred else 0.0
            variance = lane_sum(squares) * share - drift * drift
            if attempt or drift * drift <= variance:
                break
            own[_CENTRE] = drift
        own[_DRIFT], own[_SCALE] = drift, 1 / math.sqrt(abs(variance) + eps)
        total += variance
    return total


@inline
def _forward(start: int, stop: int, arrays: Any, sizes: Sizes, eps: float, centred: int) -> float:
    x, weight, bias, out, moments = arrays
    groups, channels, plane = sizes
    length, total = channels * plane, 0.0
    batch, group = min(_ELEMENTS_AT_A_TIME // length + 1, _ROWS_AT_A_TIME), start % groups
    for first in range(start, stop, batch):
        rows = min(batch, stop - first)
        own = moments + 3 * first if given(moments) else scratch(x)
        total += _measure(x + first * length, own, rows, length, eps, centred)
        for row in range(first, first + rows):
            centre, drift, scale = _as_vectors(own)
            at, channel, end = row * length, group * channels, (group + 1) * channels
            while channel < end:
                if plane == 1:
                    left = end - channel
                    unit = (load(x + at, left, centre) - centre - drift) * scale
                    shift = load_or(bias, channel, left, 0.0)
                    result = multiply_add(unit, load_or(weight, channel, left, 1.0), shift)
                    store(out + at, left, result)
                    at, channel = at + lane_count(x), channel + lane_count(x)
                else:
                    factor = scale * item_or(weight, channel, 1.0)
                    offset = item_or(bias, channel, 0.0) - drift * factor
                    write_line(x + at, None, out + at, plane, Line(centre, factor, offset, factor))
                    at, channel = at + plane, channel + 1
            own, group = own + 3, 0 if group + 1 == groups else group + 1
    return total


@inline
def _backward_of_elements(arrays: Any, sums: Any, length: int, moments: Any, share: Any) -> None:
    """Handle a row in which every element has its own weight."""
    (x, grad, weight, out), (weight_sums, bias_sums) = arrays, sums
    (centre, drift, scale), (plain_share, paired_share) = moments, share
    plain, paired = paired_sums(x, grad, weight, (1, 0, length), centre, _AHEAD)
    along = filled(x, lane_sum(paired - drift * plain)) * scale * paired_share
    level = filled(x, lane_sum(plain)) * plain_share
    at = 0
    while at < length:
        left = length - at
        unit = (load(x + at, left, centre) - centre - drift) * scale
        arriving = load(grad + at, left, 0.0)
        weighted = arriving * load_or(weight, at, left, 1.0)
        store(out + at, left, multiply_add(unit, -along, weighted - level) * scale)
        store(weight_sums + at, left, multiply_add(arriving, unit, load(weight_sums + at, left, 0)))
        store(bias_sums + at, left, arriving + load(bias_sums + at, left, 0))
        at += lane_count(x)


@inline
def _backward_of_planes(
    arrays: Any, sums: Any, channels: int, plane: int, moments: Any, share: Any
) -> None:
    """Handle a row in which every plane has one weight."""
    (x, grad, weight, out), (weight_sums, bias_sums) = arrays, sums
    (centre, drift, scale), (plain_share, paired_share) = moments, share
    tile, along, level = (1, 0, plane), 0.0, 0.0
    for channel in range(channels):
        at, gain = channel * plane, item_or(weight, channel, 1.0)
        plain, paired = paired_sums(x + at, grad + at, None, tile, centre, _AHEAD)
        of_weight, of_bias = lane_sum((paired - drift * plain) * scale), lane_sum(plain)
        weight_sums[channel] += of_weight
        bias_sums[channel] += of_bias
        along, level = along + gain * of_weight, level + gain * of_bias
    factor = -scale * (scale * paired_share * along)
    offset = -scale * plain_share * level - drift * factor
    for channel in range(channels):
        at, gain = channel * plane, scale * item_or(weight, channel, 1.0)
        write_line(x + at, grad + at, out + at, plane, Line(centre, factor, offset, gain))


@inline
def _backward(start: int, stop: int, arrays: Any, sizes: Sizes, pooled: int, centred: int) -> float:
    x, grad, weight, out, moments, sums = arrays
    groups, channels, plane = sizes
    length, width = channels * plane, groups * channels
    share = filled(x, centred / length), filled(x, 1 / length)
    group, example, pool = start % groups, 0, start // (groups * pooled)
    for row in range(start, stop):
        at, channel, own = row * length, group * channels, moments + 3 * row
        in_row = x + at, grad + at, weight + (channel if given(weight) else 0), out + at
        targets = sums + (2 * pool * width + channel), sums + ((2 * pool + 1) * width + channel)
        if example == 0:
            for target in targets:
                clear(target, channels)
        statistics = _as_vectors(own)
        if plane == 1:
            _backward_of_elements(in_row, targets, length, statistics, share)
        else:
            _backward_of_planes(in_row, targets, channels, plane, statistics, share)
        group += 1
        if group == groups:
            group, example = 0, example + 1
            if example == pooled:
                example, pool = 0, pool + 1
    return 0.0


@functools.cache
def forward(dtype: np.dtype[Any]) -> Kernel:
    """Build the kernel that writes the output and any `moments`, and adds up the variances."""
    return kernel(_forward, [[dtype] * 5, [int] * 3, float, int])


@functools.cache
def backward(dtype: np.dtype[Any]) -> Kernel:
    """Build the kernel that writes the input's gradient.

    Each pool of `pooled` examples adds the gradients of the weight and the bias into its own row
    of `sums`. So a block must hold whole pools, unless `pooled` is 1.
    """
    return kernel(_backward, [[dtype] * 6, [int] * 3, int, int])
