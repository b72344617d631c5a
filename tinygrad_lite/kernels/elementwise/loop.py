"""The machine code of the shared pointwise loop."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tinygrad_lite.kernels.elementwise.operands import COLUMN, FULL, NUMBER, ROW
from tinygrad_lite.kernels.elementwise.symbols import BOOL, NotPointwiseError, Program
from tinygrad_lite.kernels.runtime.launch import Kernel, kernel
from tinygrad_lite.kernels.simd import circular, elementary, error_function, remainders
from tinygrad_lite.kernels.simd.lanes import (
    BIT,
    BYTE,
    FLOAT32,
    FLOAT64,
    HAS_AVX512,
    VECTOR_BYTES,
    Lanes,
    constant,
)
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.running_sums import added, empty_sum, finished
from tinygrad_lite.kernels.simd.vectors import first_lanes, lane_sum, load, store, where


def _intrinsic(name: str) -> Callable[..., Any]:
    return lambda x, *others: x.intrinsic(name, *others)


# What each NumPy ufunc does to vectors of numbers.
_ON_NUMBERS: dict[str, Callable[..., Any]] = {
    "+": lambda x: x,
    "positive": lambda x: x,
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "negative": operator.neg,
    "absolute": abs,
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
    "sign": lambda x: where(x > 0, 1, where(x < 0, -1, abs(x))),
    "maximum": lambda x, y: where((x > y) | (x != x), x, y),
    "minimum": lambda x, y: where((x < y) | (x != x), x, y),
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "equal": operator.eq,
    "not_equal": operator.ne,
    "isnan": lambda x: x != x,
    "isinf": lambda x: abs(x) == math.inf,
    "isfinite": lambda x: abs(x) < math.inf,
    "exp": elementary.exp,
    "exp2": elementary.exp2,
    "exp_of_gap": elementary.exp_of_gap,
    "expm1": elementary.expm1,
    "log": elementary.log,
    "log2": elementary.log2,
    "log10": elementary.log10,
    "log1p": elementary.log1p,
    "tanh": elementary.tanh,
    "power": elementary.power,
    "sinh": elementary.sinh,
    "cosh": elementary.cosh,
    "arcsinh": elementary.asinh,
    "arccosh": elementary.acosh,
    "arctanh": elementary.atanh,
    "sin": circular.sin,
    "cos": circular.cos,
    "tan": circular.tan,
    "arcsin": circular.asin,
    "arccos": circular.acos,
    "arctan": circular.atan,
    "arctan2": circular.atan2,
    "hypot": circular.hypot,
    "erf": error_function.erf,
    "erfc": error_function.erfc,
    "fmod": remainders.fmod,
    "remainder": remainders.remainder,
    "floor_divide": remainders.floor_divide,
    **{name: _intrinsic(name) for name in ("sqrt", "floor", "ceil", "trunc", "rint", "copysign")},
}
_ON_MASKS: dict[str, Callable[..., Any]] = {
    "logical_and": operator.and_,
    "logical_or": operator.or_,
    "logical_xor": operator.xor,
    "logical_not": operator.invert,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "invert": operator.invert,
}


def _mask(value: Any) -> Any:
    return value if value.element == BIT else value != 0


def perform(operation: str, operands: Sequence[Any], zero: Lanes) -> Any:
    """Write one elementwise instruction for vectors like `zero`."""
    if operation == "where":
        return where(_mask(operands[0]), *operands[1:])
    if operation in _ON_MASKS:
        return _ON_MASKS[operation](*map(_mask, operands))
    if operation not in _ON_NUMBERS:
        raise NotPointwiseError(f"a compiled formula cannot use {operation}")
    return _ON_NUMBERS[operation](*map(zero.like, operands))


def evaluate(program: Program, zero: Lanes, read: Callable[[int], Lanes]) -> list[Any]:
    """Write a program's instructions for vectors like `zero`, and return its results."""
    values: list[Any] = []
    for operation, *operands in program.instructions:
        if operation == "input":
            value = read(operands[0])
        elif operation == "constant":
            value = zero.like(float.fromhex(operands[0]))
        else:
            value = perform(operation, [values[at] for at in operands], zero)
        values.append(value)
    return [values[at] for at in program.results]


def compile_program(
    program: Program,
    dtype: np.dtype[Any],
    kinds: Sequence[tuple[str, np.dtype[Any]]],
    outputs: Sequence[np.dtype[Any]],
    summed: bool,
    wide: bool,
) -> Kernel:
    """Build `launch(count, grain, columns, (*operands, *outputs))` for these kinds."""
    # A long formula waits on its own earlier steps, so it gets several vectors to interleave.
    side_by_side = (2 if wide else 4) if HAS_AVX512 else 1
    one_vector = VECTOR_BYTES // dtype.itemsize
    lanes = one_vector * side_by_side

    def zeros() -> Any:
        element = FLOAT32 if dtype == np.float32 and not wide else FLOAT64
        return constant(0, element, lanes)

    def step(sums: Any, row: Any, column: Any, index: Any, count: Any, arrays: Any) -> Any:
        zero = zeros()

        def read(position: int) -> Lanes:
            (kind, operand_dtype), operand = kinds[position], arrays[position]
            if kind in (FULL, ROW):
                value = load(operand + (index if kind == FULL else column), count, zero)
            else:
                at = row if kind == COLUMN else 0
                value = zero.like(operand if kind == NUMBER else operand[at])
            result: Lanes = _mask(value) if operand_dtype == BOOL else value
            return result

        results = evaluate(program, zero, read)
        if summed:
            value = zero.like(results.pop(0))
            value = where(first_lanes(zero, count), value, 0)
            for first in range(0, lanes, one_vector):
                sums = added(sums, value.shuffled(list(range(first, first + one_vector))))
        for output, result in zip(arrays[len(kinds) :], results, strict=True):
            store(output + index, count, _mask(result) if output.element == BYTE else result)
        return sums

    def total_of(sums: Any) -> Any:
        return lane_sum(finished(sums, zeros().shuffled(list(range(one_vector)))))

    @inline
    def pointwise(start: int, stop: int, columns: int, arrays: Any) -> float:
        sums = empty_sum()
        index = start
        while index < stop:
            row = index // columns
            row_start = row * columns
            end = min(stop, row_start + columns)
            while index + lanes <= end:
                sums = step(sums, row, index - row_start, index, lanes, arrays)
                index += lanes
            if index < end:
                sums = step(sums, row, index - row_start, index, end - index, arrays)
            index = end
        total: float = total_of(sums)
        return total

    operand_kinds = [float if kind == NUMBER else element for kind, element in kinds]
    return kernel(pointwise, [int, [*operand_kinds, *outputs]])
