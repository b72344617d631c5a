"""Presenting operands of any shape and strides to the pointwise loop, with few copies."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite.kernels.elementwise.symbols import BOOL
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime.memory import Array

# How an operand lies against the result, which the loop sees as rows of equal length.
FULL = "full"
ROW = "row"  # one row, repeated
COLUMN = "column"  # one value for each row
SCALAR = "scalar"  # one value, in an array
NUMBER = "number"
ABSENT = "absent"

_SHORTEST_ROW = 256


def kind_of(operand: Any, dtype: np.dtype[Any]) -> tuple[str, Any]:
    """Describe an operand that is not an array."""
    return (ABSENT if operand is None else NUMBER, dtype)


class Plan(NamedTuple):
    """How to present operands of any layout to the loop."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]  # of the result, with its axes in memory order
    original_order: tuple[int, ...]
    columns: int
    kinds: tuple[tuple[str, Any], ...]
    arrangers: dict[int, Callable[[Array], Any]]  # for the arrays that do not lie right already


@functools.lru_cache(maxsize=1024)
def plan_for(layouts: tuple[Any, ...]) -> Plan:
    """Plan for operands that are each None, NUMBER, or an array's (shape, strides, dtype)."""
    arrays = {place: layout for place, layout in enumerate(layouts) if type(layout) is tuple}
    dtype = np.result_type(np.float32, *(element for _, _, element in arrays.values()))
    original = np.broadcast_shapes(*(shape for shape, _, _ in arrays.values()))
    steps = {place: _steps(original, *layout[:2]) for place, layout in arrays.items()}

    # Follow the memory order of the first operand that fills the result, such as a transpose.
    order = list(range(len(original)))
    for step in steps.values():
        if all(stride or size == 1 for stride, size in zip(step, original, strict=True)):
            order.sort(key=lambda axis: -abs(step[axis]))
            break
    shape = tuple(original[axis] for axis in order)
    varying = {
        place: {at for at, axis in enumerate(order) if step[axis]} for place, step in steps.items()
    }
    split = _row_start(shape, list(varying.values()))

    kinds = []
    arrangers: dict[int, Callable[[Array], Any]] = {}
    for place, layout in enumerate(layouts):
        kind, element = kind_of(layout, dtype)
        if place in arrays:
            element = BOOL if layout[2] == BOOL else dtype
            kind = _array_kind(varying[place], split) if math.prod(shape) else FULL
            axes = order[split if kind == ROW else 0 : {COLUMN: split, SCALAR: 0}.get(kind)]
            in_order = _is_contiguous([(original[a], steps[place][a]) for a in axes], element)
            if layout[2] != element or not in_order:
                arrangers[place] = functools.partial(
                    _arrange, kind, original, order, split, element
                )
        kinds.append((kind, element))
    inverse = tuple(order.index(axis) for axis in range(len(order)))
    return Plan(dtype, shape, inverse, math.prod(shape[split:]), tuple(kinds), arrangers)


def _steps(result: tuple[int, ...], shape: tuple[int, ...], strides: tuple[int, ...]) -> list[int]:
    """Return an operand's stride along each axis of the result, 0 where it repeats."""
    own = [stride if size > 1 else 0 for size, stride in zip(shape, strides, strict=True)]
    return [0] * (len(result) - len(shape)) + own


def _row_start(shape: tuple[int, ...], varying: list[set[int]]) -> int:
    """Choose the first axis of a row, so that few operands must be expanded to full size."""
    long_enough = [at for at in range(len(shape)) if math.prod(shape[at:]) >= 16] or [0]

    def cost(split: int) -> tuple[int, bool, int]:
        kinds = [_array_kind(axes, split) for axes in varying]
        short = math.prod(shape[split:]) < _SHORTEST_ROW
        return kinds.count(FULL), short, split if short else -split * (ROW in kinds)

    return min(long_enough, key=cost)


def _array_kind(varying: set[int], split: int) -> str:
    if not varying:
        return SCALAR
    if max(varying) < split:
        return COLUMN
    return ROW if 0 < split <= min(varying) else FULL


def _is_contiguous(sizes_and_strides: list[tuple[int, int]], dtype: np.dtype[Any]) -> bool:
    expected = dtype.itemsize
    for size, stride in reversed(sizes_and_strides):
        if size != 1 and stride != expected:
            return False
        expected *= size
    return True


def _arrange(
    kind: str,
    shape: tuple[int, ...],
    order: list[int],
    split: int,
    dtype: np.dtype[Any],
    array: Array,
) -> Any:
    if kind == SCALAR:
        return copies.copy(array[(0,) * array.ndim + (...,)], dtype)
    if array.shape != shape:
        array = np.broadcast_to(array, shape)
    array = array.transpose(order)
    if kind == ROW:
        array = array[(0,) * split]
    elif kind == COLUMN:
        array = array[(slice(None),) * split + (0,) * (len(shape) - split)]
    return array if array.dtype == dtype and array.flags.c_contiguous else copies.copy(array, dtype)
