"""The CTC loss and its gradient. The recurrence is explained in `nn.functional.losses.ctc`.

Vectors run along the target, in float64 whatever the input's type. The forward sweep is in
logarithms, and notes the ratio between the two terms of each sum. The backward sweep then only
divides each state's posterior probability in those ratios, and needs no exp or log.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.launch import Kernel, kernel, kernel_of
from tinygrad_lite.kernels.runtime.memory import Array, round_up
from tinygrad_lite.kernels.simd.elementary import exp_of_nonpositive, log1p
from tinygrad_lite.kernels.simd.lanes import VECTOR_BYTES, Pointer
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.running_sums import add_exactly, corrected
from tinygrad_lite.kernels.simd.vectors import (
    filled,
    given,
    lane_count,
    lane_sum,
    larger,
    read,
    store,
    where,
    write,
)

_INTEGERS, _WIDE = np.dtype(np.int64), np.dtype(np.float64)
_LANES = VECTOR_BYTES // _WIDE.itemsize

# A ratio is never 0, so that it has a sign. Posteriors that small are dropped, which keeps
# every product clear of subnormal numbers, where processors are slow.
_SMALLEST_NORMAL = 2.0**-1022
_STATES_PER_BLOCK = 1 << 11
_MOST_BLOCKS = 16  # each has a table of its own


def align(wanted: Sequence[bool], x: Array, targets: Array, *others: Any) -> Any:
    """Return the loss and its gradient. No plan can, as the longest target sizes the tables."""
    input_lengths, target_lengths, blank, reduction, zero_infinity = others
    time, count, classes = x.shape
    starts = np.empty(count, _INTEGERS)
    batch = tuple(map(copies.contiguous, (targets, starts, input_lengths, target_lengths)))
    limits = (time, classes, blank, targets.shape[1] if targets.ndim == 2 else -1, targets.size)
    longest = kernel_of(_survey, (_INTEGERS,) * 4, (int,) * 5)(count, count, batch, limits)
    if math.isnan(longest):
        return None  # the definition says what is wrong

    width = round_up(int(longest) + 1, _LANES) + _LANES
    stride = width * (2 * time + 6 if wanted[0] else 4)
    grain = max(_STATES_PER_BLOCK // (time * width), (count - 1) // _MOST_BLOCKS) + 1
    scratch = memory.empty(((count - 1) // grain + 1, stride), _WIDE)
    gradient = memory.empty(x.shape, x.dtype) if wanted[0] else None
    values = np.empty(count, x.dtype) if reduction == "none" else None
    arrays = copies.contiguous(x), gradient, values, scratch
    shape = time, count, classes, grain, stride, width
    options = blank, int(zero_infinity), int(reduction == "mean")
    total = alignments(x.dtype)(count, grain, arrays, batch, shape, options)
    return np.array(total, x.dtype) if values is None else values, gradient


@inline
def _survey(start: int, stop: int, batch: Any, limits: Any) -> float:
    """Check lengths and labels, and fill in where each target starts. This must be one block.

    Return the longest target's length, or NaN if anything is wrong. `width` is that of padded
    targets, and -1 for concatenated ones.
    """
    targets, starts, input_lengths, target_lengths = batch
    time, classes, blank, width, size = limits
    first = longest = 0
    for example in range(start, stop):
        length = target_lengths[example]
        available = size - first if width < 0 else width
        if not (0 <= input_lengths[example] <= time and 0 <= length <= available):
            return np.nan
        for at in range(first, first + length):
            if targets[at] == blank or not 0 <= targets[at] < classes:
                return np.nan
        starts[example] = first
        first += length if width < 0 else width
        longest = max(longest, length)
    return float(longest) if first == size else np.nan


@inline
def _fill(row: Pointer, count: int, number: float) -> None:
    for at in range(0, count, lane_count(row)):
        store(row + at, count - at, filled(row, number))


@inline
def _join(first: Any, second: Any) -> tuple[Any, Any]:
    """Return log(e**first + e**second), and the terms' ratio, negated if the second is larger."""
    # Two terms of -inf differ by NaN, which `larger` passes over.
    ratio = exp_of_nonpositive(larger(-abs(first - second), -np.inf))
    noted = larger(ratio, _SMALLEST_NORMAL)
    return larger(first, second) + log1p(ratio), where(first >= second, noted, -noted)


@inline
def _split(posterior: Any, ratio: Any) -> tuple[Any, Any]:
    """Share a posterior between the two terms that `_join` added."""
    major = posterior / (1 + abs(ratio))
    minor = major * (abs(ratio) * (1 / _SMALLEST_NORMAL))
    minor = where(minor < 1.001, 0, minor) * _SMALLEST_NORMAL
    return where(ratio > 0, major, minor), where(ratio > 0, minor, major)


@inline
def _rows(scratch: Pointer, width: int) -> tuple[Pointer, ...]:
    """Divide `scratch` into blanks, labels, skips, a spare row, and two rows for each frame."""
    return scratch, scratch + width, scratch + 2 * width, scratch + 3 * width, scratch + 4 * width


@inline
def _sweep_forward(x: Pointer, example: Any, scratch: Pointer, width: int, noting: bool) -> float:
    """Return the target's log-probability, or NaN on reading NaN or +inf."""
    target, length, frames, frame_step, blank = example
    blanks, labels, skips, emitted, ratios = _rows(scratch, width)
    _fill(scratch, 4 * width, -np.inf)
    blanks[0] = 0.0
    for at in range(1, length):
        skips[at] = target[at] != target[at - 1]
    # One more frame, which is surely blank, gathers the two ways to end.
    for frame in range(frames + 1):
        emitted_blank, sound = 0.0, True
        if frame < frames:
            scores = x + frame * frame_step
            emitted_blank = scores[blank]
            for at in range(length):
                emitted[at] = scores[target[at]]
                sound &= emitted[at] < np.inf
        if not (sound and emitted_blank < np.inf):
            return np.nan
        # Downwards, since each vector reads the label before its own from the previous frame.
        for at in range(length // _LANES * _LANES, -1, -_LANES):
            was_blank = read(blanks + at)
            entering, blank_ratio = _join(was_blank, read(labels + (at - 1)))
            arriving = where(read(skips + at) > 0, entering, was_blank)
            reached, label_ratio = _join(read(labels + at), arriving)
            write(blanks + at, entering + emitted_blank)
            write(labels + at, reached + read(emitted + at))
            if noting:
                write(ratios + (2 * frame * width + at), blank_ratio)
                write(ratios + ((2 * frame + 1) * width + at), label_ratio)
    return float(blanks[length])


@inline
def _sweep_backward(out: Pointer, example: Any, scratch: Pointer, width: int, scale: Any) -> None:
    """Subtract each class's posterior at each frame, times `scale`, from `out`."""
    target, length, frames, frame_step, blank = example
    blanks, labels, skips, advanced, ratios = _rows(scratch, width)
    _fill(blanks, 2 * width, 0.0)
    _fill(advanced, width, 0.0)
    blanks[length] = 1.0
    for frame in range(frames, 0, -1):
        any_blank = filled(scratch, 0)
        for at in range(length // _LANES * _LANES, -1, -_LANES):
            label_ratio = read(ratios + ((2 * frame + 1) * width + at))
            stayed, arrived = _split(read(labels + at), label_ratio)
            skippable = read(skips + at) > 0
            entered = read(blanks + at) + where(skippable, arrived, 0)
            was_blank, was_label = _split(entered, read(ratios + (2 * frame * width + at)))
            was_blank += where(skippable, 0, arrived)
            any_blank += was_blank
            write(blanks + at, was_blank)
            write(advanced + at, was_label)
            write(labels + at, stayed + read(advanced + (at + 1)))
        gradient = out + (frame - 1) * frame_step
        gradient[blank] -= scale * lane_sum(any_blank)
        for at in range(length):
            gradient[target[at]] -= scale * labels[at]


@functools.cache
def alignments(dtype: np.dtype[Any]) -> Kernel:
    """Build the kernel that sums the losses of a batch that `_survey` has passed.

    Each `grain` of examples has `stride` elements of `scratch`: four rows of `width`, and for a
    gradient two more for each of `time + 1` frames. `width` is the longest target and one more
    state, in whole vectors, and then a spare vector.
    """

    @inline
    def over_examples(
        start: int, stop: int, arrays: Any, batch: Any, shape: Any, options: Any
    ) -> float:
        x, out, values, scratch = arrays
        targets, starts, input_lengths, target_lengths = batch
        time, count, classes, grain, stride, width = shape
        blank, zero_infinity, mean = options
        scratch = scratch + start // grain * stride
        total = error = 0.0
        for n in range(start, stop):
            length, frames = target_lengths[n], input_lengths[n]
            example = (targets + starts[n], length, frames, count * classes, blank)
            scale = 1 / (count * max(length, 1)) if mean else 1.0
            loss = 0 - _sweep_forward(x + n * classes, example, scratch, width, given(out))
            dropped = zero_infinity != 0 and loss == np.inf
            if given(out):
                undefined = not (dropped or loss < np.inf)
                for frame in range(time):
                    fill = np.nan if undefined and frame < frames else 0.0
                    _fill(out + (frame * count + n) * classes, classes, fill)
                if loss < np.inf:
                    _sweep_backward(out + n * classes, example, scratch, width, scale)
            loss = 0.0 if dropped else loss * scale
            if given(values):
                values[n] = loss
            total, error = add_exactly(total, error, loss)
        return float(corrected(total, error))

    arrays = [dtype, dtype, dtype, _WIDE]
    return kernel(over_examples, [arrays, [_INTEGERS] * 4, [int] * 6, [int] * 3])
