"""Presenting operands of any shape and strides to the pointwise loop, with few copies."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite.kernels.elementwise.symbols import BOOL
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime.buffers import Buffer
from tinygrad_lite.kernels.runtime.memory import axis_order, inverse

# How an operand lies against the result, which the loop sees as rows of equal length.
FULL = "full"
ROW = "row"  # one row, repeated
COLUMN = "column"  # one value for each row
SCALAR = "scalar"  # one value, in an array
NUMBER = "number"
ABSENT = "absent"

_SHORTEST_ROW = 256
_SINGLE, _DOUBLE = np.dtype(np.float32), np.dtype(np.float64)


class Arrangement(NamedTuple):
    """Operands as the loop takes them."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]  # of the result, with its axes in memory order
    axes: list[int] | None  # what puts those back, if anything has to
    columns: int
    kinds: tuple[tuple[str, Any], ...]
    operands: list[Any]


def arrange(operands: Sequence[Any]) -> Arrangement:
    """Lay out buffers, numbers and Nones. A buffer that lies right already stays itself."""
    buffers = {at: operand for at, operand in enumerate(operands) if type(operand) is Buffer}
    dtype = _DOUBLE if any(x.dtype == _DOUBLE for x in buffers.values()) else _SINGLE
    kinds: list[tuple[str, Any]] = [
        (ABSENT if operand is None else NUMBER, dtype) for operand in operands
    ]
    arranged, shapes = list(operands), {x.shape for x in buffers.values()}
    if len(shapes) == 1 and all(x.flags.c_contiguous for x in buffers.values()):
        for at, x in buffers.items():
            kinds[at] = (FULL, element := BOOL if x.dtype == BOOL else dtype)
            arranged[at] = x if x.dtype == element else copies.copy(x, element)
        return Arrangement(dtype, x.shape, None, x.size, tuple(kinds), arranged)

    original = np.broadcast_shapes(*shapes)
    steps = {at: _steps(original, x) for at, x in buffers.items()}
    # Follow the memory order of the first operand that fills the result, such as a transpose.
    filling = [s for s in steps.values() if all(a or n == 1 for a, n in zip(s, original))]  # noqa: B905
    order = axis_order(filling[0] if filling else [0] * len(original))
    shape = tuple([original[axis] for axis in order])
    varying = {at: {n for n, axis in enumerate(order) if step[axis]} for at, step in steps.items()}
    split = _row_start(shape, list(varying.values()))
    for at, x in buffers.items():
        kind, element = kinds[at] = _kind(varying[at], split), BOOL if x.dtype == BOOL else dtype
        axes = order[split if kind == ROW else 0 : {COLUMN: split, SCALAR: 0}.get(kind)]
        if x.dtype != element or not _is_dense(
            [(original[a], steps[at][a]) for a in axes], element
        ):
            kept = [slice(None) if axis in axes else 0 for axis in order]
            view: Any = np.broadcast_to(x, original)
            arranged[at] = copies.copy(view.transpose(order)[tuple(kept)], element)
    back = None if order == sorted(order) else inverse(order)
    return Arrangement(dtype, shape, back, math.prod(shape[split:]), tuple(kinds), arranged)


def _steps(result: tuple[int, ...], x: Buffer) -> list[int]:
    """Return an operand's stride along each axis of the result, 0 where it repeats."""
    own = [stride if size > 1 else 0 for size, stride in zip(x.shape, x.strides, strict=True)]
    return [0] * (len(result) - x.ndim) + own


def _row_start(shape: tuple[int, ...], varying: list[set[int]]) -> int:
    """Choose the first axis of a row, so that few operands must be expanded to full size."""
    long_enough = [at for at in range(len(shape)) if math.prod(shape[at:]) >= 16] or [0]

    def cost(split: int) -> tuple[int, bool, int]:
        kinds = [_kind(axes, split) for axes in varying]
        short = math.prod(shape[split:]) < _SHORTEST_ROW
        return kinds.count(FULL), short, split if short else -split * (ROW in kinds)

    return min(long_enough, key=cost) if len(long_enough) > 1 else long_enough[0]


def _kind(varying: set[int], split: int) -> str:
    if not varying:
        return SCALAR
    if max(varying) < split:
        return COLUMN
    return ROW if 0 < split <= min(varying) else FULL


def _is_dense(sizes_and_strides: list[tuple[int, int]], dtype: np.dtype[Any]) -> bool:
    expected = dtype.itemsize
    for size, stride in reversed(sizes_and_strides):
        if size != 1 and stride != expected:
            return False
        expected *= size
    return True
