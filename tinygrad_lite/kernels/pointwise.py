"""The one loop behind every pointwise op, loss and optimizer update."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from tinygrad_lite.kernels import memory
from tinygrad_lite.kernels.memory import Array
from tinygrad_lite.kernels.symbols import BOOL, Symbol, flatten

# How an operand lies against the result, which the loop sees as rows of equal length.
FULL = "full"
ROW = "row"  # one row, repeated
COLUMN = "column"  # one value for each row
NUMBER = "number"
ABSENT = "absent"

_ELEMENTS_PER_BLOCK = 1 << 14
_SHORTEST_ROW = 256


class _Variant(NamedTuple):
    launch: Callable[..., float]
    output_dtypes: list[np.dtype[Any]]


class Loop:
    """Runs `function`, a pointwise NumPy expression that returns a tuple, in a single pass.

    Operands are arrays (of one floating dtype, or bool), numbers or None, and broadcast as in
    NumPy. With `summed`, the first result is added up in float64 instead of being stored.
    With `wide`, all the arithmetic is in float64.
    """

    def __init__(
        self, function: Callable[..., Sequence[Any]], summed: bool = False, wide: bool = False
    ) -> None:
        self._function = function
        self._summed = summed
        self._wide = wide
        self._variants: dict[tuple[Any, ...], _Variant] = {}

    def __call__(
        self, operands: Sequence[Any], into: Sequence[Array] | None = None
    ) -> tuple[float, Sequence[Array]]:
        """Return the sum and the stored results, which can overwrite operands named by `into`."""
        return self.if_aligned(operands, into) or self._broadcast(operands, into)

    def if_aligned(
        self,
        operands: Sequence[Any],
        into: Sequence[Array] | None = None,
        numbers: tuple[Any, ...] = (),
        number_types: tuple[type, ...] = (),
    ) -> tuple[float, Sequence[Array]] | None:
        """Do the same if the arrays are contiguous and alike, which needs no planning.

        `numbers` are further operands, for a caller that uses the same ones many times.
        """
        like = None
        for operand in operands:
            if type(operand) is ndarray:
                if like is None:
                    like, shape, dtype = operand, operand.shape, operand.dtype
                elif operand.shape != shape or operand.dtype is not dtype:
                    return None
                if not operand.flags.c_contiguous:
                    return None
        if like is None:
            return None

        key = (dtype, number_types, *map(type, operands))
        variant = self._variants.get(key)
        if variant is None:
            if dtype.kind != "f" or not can_loop((*operands, *numbers)):
                return None
            kinds = [(FULL, dtype) if type(x) is ndarray else _kind(x, dtype) for x in operands]
            kinds += [_kind(number, dtype) for number in numbers]
            variant = self._variants[key] = self._compile(dtype, kinds)
        launch, output_dtypes = variant
        if into is None:
            into = []
            for output_dtype in output_dtypes:
                into.append(memory.empty(shape, output_dtype))
        count = like.size
        return launch(count, _ELEMENTS_PER_BLOCK, count, (*operands, *numbers, *into)), into

    def _broadcast(
        self, operands: Sequence[Any], into: Sequence[Array] | None
    ) -> tuple[float, Sequence[Array]]:
        layouts = [(x.shape, x.strides, x.dtype) if type(x) is np.ndarray else x for x in operands]
        plan = _plan(tuple(x if x is None or type(x) is tuple else NUMBER for x in layouts))
        variant = self._variants.get(plan.kinds)
        if variant is None:
            variant = self._variants[plan.kinds] = self._compile(plan.dtype, plan.kinds)
        arranged = [arrange(x) for arrange, x in zip(plan.arrangers, operands, strict=True)]
        outputs = [memory.empty(plan.shape, dtype) for dtype in variant.output_dtypes]
        count = math.prod(plan.shape)
        total = variant.launch(count, _ELEMENTS_PER_BLOCK, plan.columns, (*arranged, *outputs))
        outputs = [output.transpose(plan.original_order) for output in outputs]
        if into is None:
            return total, outputs
        for destination, output in zip(into, outputs, strict=True):
            destination[...] = output
        return total, into

    def _compile(self, dtype: np.dtype[Any], kinds: Sequence[tuple[str, Any]]) -> _Variant:
        from tinygrad_lite.kernels.compiled.pointwise import compile_program

        inputs = [
            None if kind == ABSENT else Symbol("input", [place], element)
            for place, (kind, element) in enumerate(kinds)
        ]
        results = self._function(*inputs)
        stored = results[1:] if self._summed else results
        outputs = [BOOL if isinstance(x, Symbol) and x.dtype == BOOL else dtype for x in stored]
        launch = compile_program(
            flatten(results), dtype, tuple(kinds), outputs, self._summed, self._wide
        )
        return _Variant(launch, outputs)


def can_loop(operands: Sequence[Any]) -> bool:
    """Tell whether the operands are floating arrays, with any masks, numbers and Nones."""
    kinds = set()
    for operand in operands:
        if type(operand) is ndarray:
            kinds.add(operand.dtype.kind)
        elif not (operand is None or isinstance(operand, float | int | np.floating)):
            return False
    return "f" in kinds and kinds <= {"f", "b"}


def _kind(operand: Any, dtype: np.dtype[Any]) -> tuple[str, Any]:
    return (ABSENT if operand is None else NUMBER, dtype)


class _Plan(NamedTuple):
    """How to present operands of any layout to the loop."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]  # of the result, with its axes in memory order
    original_order: tuple[int, ...]
    columns: int
    kinds: tuple[tuple[str, Any], ...]
    arrangers: list[Callable[[Any], Any]]


@functools.lru_cache(maxsize=1024)
def _plan(layouts: tuple[Any, ...]) -> _Plan:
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

    kinds, arrangers = [], []
    for place, layout in enumerate(layouts):
        kind, element = _kind(layout, dtype)
        arrange: Callable[[Any], Any] = _unchanged
        if place in arrays:
            element = BOOL if layout[2] == BOOL else dtype
            kind = _array_kind(varying[place], split) if math.prod(shape) else FULL
            arrange = functools.partial(_arrange, kind, original, order, split, element)
        kinds.append((kind, element))
        arrangers.append(arrange)
    inverse = tuple(order.index(axis) for axis in range(len(order)))
    return _Plan(dtype, shape, inverse, math.prod(shape[split:]), tuple(kinds), arrangers)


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
        return NUMBER
    if max(varying) < split:
        return COLUMN
    return ROW if 0 < split <= min(varying) else FULL


def _unchanged(operand: Any) -> Any:
    return operand


def _arrange(
    kind: str,
    shape: tuple[int, ...],
    order: list[int],
    split: int,
    dtype: np.dtype[Any],
    array: Array,
) -> Any:
    if kind == NUMBER:
        return array.item(0)
    if array.shape != shape:
        array = np.broadcast_to(array, shape)
    array = array.transpose(order)
    if kind == ROW:
        array = array[(0,) * split]
    elif kind == COLUMN:
        array = array[(slice(None),) * split + (0,) * (len(shape) - split)]
    return array if array.dtype == dtype and array.flags.c_contiguous else memory.copy(array, dtype)
