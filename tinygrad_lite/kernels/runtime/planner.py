"""Stating the launches that do a piece of work, and turning them into one native call."""

from __future__ import annotations

import functools
import math
import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite.kernels.runtime import memory, plans, pool
from tinygrad_lite.kernels.runtime.buffers import FIXED, Buffer, Number, UnplannableError
from tinygrad_lite.kernels.runtime.launch import Kernel, table_function, table_runner
from tinygrad_lite.kernels.runtime.memory import Array

_FLOAT, _WORD = struct.Struct("d"), struct.Struct("q")


class Launch(NamedTuple):
    """One row of the table that the native runner reads."""

    words: list[int]
    threaded: bool  # whether it has work for several threads
    name: str  # of its kernel


class Planner:
    """Collects launches on buffers. A run stops, or *declines*, at a total that is not finite."""

    def __init__(self, operands: int = 0) -> None:
        self._operands = operands  # what a run allocates is numbered after what it is given
        self._allocations: list[tuple[tuple[int, ...], np.dtype[Any]]] = []
        self._constants: list[Array] = []
        self.launches: list[Launch] = []

    def empty(self, shape: Sequence[int], dtype: np.dtype[Any]) -> Any:
        """Return a C-contiguous buffer that each run allocates."""
        array = np.empty(shape, dtype)  # never touched, so it takes no memory
        self._allocations.append((array.shape, array.dtype))
        return Buffer(self, array, self._operands + len(self._allocations) - 1, array)

    def constant(self, values: Any, dtype: Any = np.float64) -> Any:
        """Return a buffer that holds these values in every run."""
        self._constants.append(array := np.array(values, dtype))
        return Buffer(self, array, FIXED, array, constant=True)

    def launch(
        self,
        kernel: Kernel,
        count: int,
        grain: int,
        *arguments: Any,
        total: Buffer | None = None,
        divisor: Buffer | None = None,
    ) -> None:
        """State the call `kernel(count, grain, *arguments)`.

        What it returns is divided by the float64 in `divisor` and stored in `total`, if given.
        """
        kinds, values = kernel.kinds, _flattened(arguments, [total, divisor])
        row = [kernel.address, count, grain, 0 if total is None else total.itemsize, len(kinds)]
        for kind, value in zip((None, None, *kinds), values, strict=True):
            row += (FIXED, value) if kind is int is type(value) else _word(kind, value)
        self.launches.append(Launch(row, count > grain, kernel.name))

    def take_launches(self) -> list[Launch]:
        """Hand over the launches so far."""
        launches, self.launches = self.launches, []
        return launches

    def function(self, result: Any) -> Callable[..., Any]:
        """Return what gives `result` for the operands of a call.

        That is a buffer, or a tuple whose items are buffers, Nones and tuples of buffers.
        """
        if type(result) is tuple and tuple in map(type, result):
            return self._regrouping(result)
        (table, threaded), allocations = _table(self.launches), self._allocations
        several = type(result) is tuple
        buffers = result if several else [result]
        sources = [self._source_of(buffer, buffers) for buffer in buffers]
        sizes = [math.prod(shape) * dtype.itemsize for shape, dtype in allocations]
        function: Callable[..., Any]
        if (
            threaded
            or max(sizes, default=0) >= memory.SMALLEST_KEPT
            or any(view for _, view in sources)
        ):
            call = native_call(self.launches)
            function = functools.partial(_run, call, allocations, sources, several, self._constants)
        else:
            numbers = tuple([operand for operand, _ in sources])
            name = " + ".join(dict.fromkeys([launch.name for launch in self.launches]))
            function = table_function(
                table, allocations, numbers if several else numbers[0], self._constants, name
            )
        plans.charge(1500 + table.nbytes + sum(array.nbytes for array in self._constants))
        return function

    def _regrouping(self, result: tuple[Any, ...]) -> Callable[..., Any]:
        buffers: list[Buffer] = []
        picks: list[Any] = []
        for item in result:
            start, several = len(buffers), type(item) is tuple
            buffers += item if several else [item]
            picks.append(slice(start, len(buffers)) if several else start)
        flat = self.function(tuple(buffers))
        return lambda *operands: (made := flat(*operands)) and tuple(map(made.__getitem__, picks))

    def _source_of(self, buffer: Buffer | None, results: Any) -> tuple[int, Any]:
        """Return which array of a run a result lies in, and where unless it is all of it."""
        if buffer is None:
            return FIXED, None
        if type(buffer) is not Buffer or buffer.operand == FIXED:
            raise UnplannableError(f"a plan returns buffers of its own, got {buffer!r}")
        if buffer._array is buffer._root:
            return buffer.operand, None
        if buffer.operand < self._operands:
            raise UnplannableError("a plan cannot return a view of an operand")
        alone = [getattr(each, "operand", None) for each in results].count(buffer.operand) == 1
        if alone and buffer.size == buffer._root.size and buffer.flags.c_contiguous:
            self._allocations[buffer.operand - self._operands] = buffer.shape, buffer.dtype
            return buffer.operand, None
        return buffer.operand, (buffer.shape, buffer.offset, buffer.strides)


def _table(launches: Sequence[Launch]) -> tuple[Array, bool]:
    words = [len(launches), threaded := any(launch.threaded for launch in launches)]
    for launch in launches:
        words += launch.words
    return np.array(words, np.int64), threaded


def native_call(launches: Sequence[Launch]) -> Callable[..., int]:
    """Return what runs the launches, and gives the number of one that declined, or else -1."""
    (table, threaded), run = _table(launches), table_runner()
    if threaded:
        return lambda *operands: run(pool.shared_state(), table, *operands)
    return functools.partial(run, None, table)


def _run(call: Any, allocations: Any, sources: Any, several: bool, _: Any, *operands: Any) -> Any:
    """Allocate and launch. The unused argument keeps the table's constants alive."""
    for shape, dtype in allocations:
        operands += (memory.empty(shape, dtype),)
    if call(*operands) >= 0:
        return None
    results = []
    for operand, view in sources:
        array = None if operand == FIXED else operands[operand]
        if array is not None and view is not None:
            shape, offset, strides = view
            array = np.ndarray(shape, array.dtype, array, offset, strides)
        results.append(array)
    return tuple(results) if several else results[0]


def _flattened(values: Sequence[Any], flat: list[Any]) -> list[Any]:
    for value in values:
        if isinstance(value, tuple):
            _flattened(value, flat)
        else:
            flat.append(value)
    return flat


def _word(kind: Any, value: Any) -> tuple[int, int]:
    """Return the operand that an argument comes from, and what is added to that."""
    if type(value) is Buffer:
        return value.operand, value.offset
    if value is None:
        return FIXED, 0
    if kind is int:
        return FIXED, int(value)
    if kind is not float or isinstance(value, np.ndarray):
        raise UnplannableError(f"a launch takes buffers, got {type(value).__name__}")
    if type(value) is Number:
        return value.operand, 0
    return FIXED, _WORD.unpack(_FLOAT.pack(value))[0]
