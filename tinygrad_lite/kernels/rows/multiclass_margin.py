"""Hinges between each label of a row and the row's other classes, with their gradient."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime.buffers import Buffer
from tinygrad_lite.kernels.runtime.launch import Kernel, kernel
from tinygrad_lite.kernels.runtime.memory import round_up
from tinygrad_lite.kernels.runtime.planner import Planner
from tinygrad_lite.kernels.simd.lanes import Pointer
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.running_sums import (
    add_exactly,
    added,
    corrected,
    empty_sum,
    finished,
)
from tinygrad_lite.kernels.simd.vectors import (
    filled,
    given,
    lane_count,
    lane_max,
    lane_sum,
    load,
    read,
    store,
    where,
    write,
)

_SCORES_PER_BLOCK = 1 << 14
_MOST_BLOCKS = 64  # each has scratch memory of its own for a row


def plan_hinges(planner: Planner, wanted: Any, x: Buffer, target: Buffer, *others: Any) -> Any:
    """Plan the loss and its gradient. That of the class weights comes from the definition."""
    if not x.size or not x.ndim or wanted[2]:
        return None
    weight, several, power, margin, how = others
    classes, dtype = x.shape[-1], x.dtype
    rows = x.size // classes
    grain = max(_SCORES_PER_BLOCK // classes, rows // _MOST_BLOCKS) + 1
    stride = round_up(classes, 16) + 16  # whole vectors, and a cache line between threads
    scratch = planner.empty((rows // grain + 1, stride), dtype)
    gradient = planner.empty(x.shape, dtype) if wanted[0] else None
    loss = planner.empty(target.shape[: -1 if several else None] if how == "none" else (), dtype)
    values, total = (loss, None) if how == "none" else (None, loss)
    arrays = copies.contiguous(x), copies.contiguous(weight), gradient, values, scratch
    shape = classes, classes if several else 1, -several, grain, stride
    options = power, margin, 1 / (x.size if how == "mean" else classes)
    labels = copies.contiguous(target)
    planner.launch(hinges(dtype), rows, grain, arrays, labels, shape, options, total=total)
    return loss, *[gradient] * wanted[0]


@inline
def _count_labels(labels: Pointer, width: int, lowest: int, classes: int) -> int:
    """Return how many labels precede the first -1, or -1 if any entry is out of range."""
    outside = filled(labels, 0)
    for at in range(0, width, lane_count(labels)):
        label = load(labels + at, width - at, 0)
        outside = where((label < lowest) | (label >= classes), 1, outside)
    count = 0
    while count < width and labels[count] >= 0:
        count += 1
    return -1 if lane_max(outside) else count


@inline
def _copy_rivals(x: Pointer, classes: int, labels: Pointer, count: int, rivals: Pointer) -> bool:
    """Copy a row with -inf at its labels, and tell whether it is free of NaN."""
    nans = filled(x, 0)
    for at in range(0, classes, lane_count(x)):
        score = load(x + at, classes - at, -np.inf)
        nans = where(score != score, 1, nans)
        write(rivals + at, score)
    for index in range(count):
        rivals[labels[index]] = -np.inf
    return bool(lane_max(nans) == 0)


@functools.cache
def hinges(dtype: np.dtype[Any]) -> Kernel:
    """Build the kernel that sums the rows' losses times `scale`, or gives NaN for a bad label.

    `shape` is the number of classes, of labels in a row, and the lowest valid label. Each
    `grain` of rows has `stride` elements of `scratch`, enough for a row in whole vectors.
    """
    rounded = dtype.type

    @inline
    def over_rows(
        start: int, stop: int, arrays: Any, labels: Pointer, shape: Any, options: Any
    ) -> float:
        x, weight, out, values, scratch = arrays
        classes, width, lowest, grain, stride = shape
        power, margin, scale = options
        lanes, zero, rivals = lane_count(x), filled(x, 0), scratch + start // grain * stride
        total = total_error = 0.0
        for row in range(start, stop):
            scores, own, gradient = x + row * classes, labels + row * width, out + row * classes
            count = _count_labels(own, width, lowest, classes)
            if count < 0 or not _copy_rivals(scores, classes, own, count, rivals):
                return np.nan
            if given(out) and count == 0:
                for at in range(0, classes, lanes):
                    store(gradient + at, classes - at, zero)
            loss = 0.0
            for index in range(count):
                label = own[index]
                factor = scale * (weight[label] if given(weight) else 1.0)
                # The score less the margin, in two parts, so that a small excess keeps its digits.
                bar, error = add_exactly(np.float64(scores[label]), 0.0, -margin)
                high, low = filled(x, bar), filled(x, bar - rounded(bar) + error)
                losses = pulls = empty_sum()
                for at in range(0, classes, lanes):
                    excess = read(rivals + at) - high - low
                    hinge = where(excess <= 0, 0, excess)
                    pull = hinge if power == 2 else where(excess > 0, 1, zero)
                    losses = added(losses, hinge * pull)
                    if given(out):
                        pulls = added(pulls, pull)
                        earlier = load(gradient + at, classes - at, 0.0) if index else zero
                        store(gradient + at, classes - at, earlier + pull * (factor * power))
                loss += factor * lane_sum(finished(losses, zero))
                if given(out):
                    gradient[label] -= factor * power * lane_sum(finished(pulls, zero))
            if given(values):
                values[row] = loss
            total, total_error = add_exactly(total, total_error, loss)
        return float(corrected(total, total_error))

    return kernel(over_rows, [[dtype] * 5, np.dtype(np.int64), [int] * 5, [int, float, float]])
