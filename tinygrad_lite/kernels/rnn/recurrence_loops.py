"""The time loop of a recurrent layer, forwards and backwards.

Sequences do not interact, so a thread takes some of them through all the steps and never waits.
At each step it multiplies their states by the weights, and evaluates the cell's formula.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from tinygrad_lite.kernels.elementwise.loop import evaluate
from tinygrad_lite.kernels.elementwise.symbols import Program
from tinygrad_lite.kernels.matmul.panels import ROWS, VECTORS, sums_scratch, write_products
from tinygrad_lite.kernels.movement.copies_loops import move_run
from tinygrad_lite.kernels.runtime.launch import Kernel, kernel
from tinygrad_lite.kernels.runtime.memory import ceil_div
from tinygrad_lite.kernels.simd.lanes import VECTOR_BYTES, Pointer
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.registers import cases
from tinygrad_lite.kernels.simd.vectors import (
    given,
    lane_count,
    load,
    null,
    prefetch,
    read,
    store,
)

PANEL_BYTES = VECTORS * VECTOR_BYTES


def _multiply(left: Pointer, rows: Any, panel: Pointer, depth: Any, sums: Pointer) -> None:
    """Store the products of some rows with a panel. A thread has too few rows to pad them."""
    for height in cases(range(1, ROWS + 1), rows):
        starts = [left + depth * row for row in range(height)]
        write_products(starts, 1, panel, VECTORS, depth, sums)


@inline
def _product(
    left: Pointer, panels: Pointer, size: Any, out: Pointer, addend: Pointer, addend_step: int
) -> None:
    """Set `out` to a product, plus `addend` if there is one. No sum depends on other rows."""
    rows, columns, depth, turn = size
    lanes, sums = lane_count(out), sums_scratch(out)
    groups = ceil_div(rows, ROWS)
    height, width = ceil_div(rows, groups), VECTORS * lanes
    for done in range(0, columns, width):
        # Going back and forth, each turn starts with the panels that are still in cache.
        column = (columns - 1) // width * width - done if turn & 1 else done
        stop = min(column + width, columns)
        for first in range(0, rows, height):
            count = min(height, rows - first)
            for row in range(first, first + count):
                for at in range(column, stop, lanes):
                    prefetch(out + (row * columns + at))
            _multiply(left + first * depth, count, panels + column * depth, depth, sums)
            for row in range(first, first + count):
                for at in range(column, stop, lanes):
                    total = read(sums + ((row - first) * width + at - column))
                    if given(addend):
                        total += load(addend + (row * addend_step + at), stop - at, 0.0)
                    store(out + (row * columns + at), stop - at, total)


def _formula(program: Program, gates: int, separate: bool, backward: bool) -> Any:
    """Make a function that runs `program` on the gates and `inputs`, and writes `outputs`.

    With `backward`, the program's first results overwrite the gates.
    """

    def on_vector(terms: Any, inputs: Any, outputs: Any, width: Any, row: Any, column: Any) -> None:
        gate_addresses = [
            term + ((row * gates + gate) * width + column)
            for term in terms[: 1 + separate]
            for gate in range(gates)
        ]
        sources = gate_addresses + [array + (row * width + column) for array in inputs]
        targets = gate_addresses * backward + [array + (row * width + column) for array in outputs]
        zero, count = terms[0].blank(), width - column
        results = evaluate(program, zero, lambda position: load(sources[position], count, zero))
        for target, result in zip(targets, results, strict=False):
            store(target, count, result)

    @inline
    def on_rows(terms: Any, inputs: Any, outputs: Any, width: int, rows: int) -> None:
        for row in range(rows):
            for column in range(0, width, lane_count(terms[0])):
                on_vector(terms, inputs, outputs, width, row, column)

    return on_rows


def _kinds(dtype: np.dtype[Any], *counts: int) -> list[Any]:
    return [np.dtype(np.int64), [int] * 4, [[dtype] * count for count in counts]]


def forward(
    program: Program, gates: int, separate: bool, has_memory: bool, dtype: np.dtype[Any]
) -> Kernel:
    """Build `launch(batch, grain, starts, sizes, arrays)`. `Recurrence.plan` makes the arrays."""
    formula = _formula(program, gates, separate, False)

    @inline
    def forwards(start: int, stop: int, starts: Pointer, sizes: Any, arrays: Any) -> float:
        count, reverse, width, out_width = sizes
        (from_input, from_hidden), (weight, bias, projection), (emitted, out), states = arrays
        hidden, state, old_hidden, old_state = states
        hidden, state, all_gates = hidden + start * out_width, state + start * width, gates * width
        for turn in range(count):
            step = count - 1 - turn if reverse else turn
            first = starts[step] + start
            rows = min(starts[step + 1] - first, stop - start)
            if rows <= 0:
                continue
            if given(old_hidden):
                move_run(hidden, old_hidden + first * out_width, rows * out_width, add=False)
                if has_memory:
                    move_run(state, old_state + first * width, rows * width, add=False)
            terms = from_input + first * all_gates, from_hidden + first * all_gates
            if given(weight):
                addend, addend_step = (bias, 0) if separate else (terms[0], all_gates)
                size = (rows, all_gates, out_width, turn)
                _product(hidden, weight, size, terms[1], addend, addend_step)
            new, result = emitted + first * width, out + first * out_width
            formula(terms, (state,), (new, state), width, rows)
            if has_memory and given(projection):
                _product(new, projection, (rows, out_width, width, turn), result, bias, 0)
            move_run(result, hidden, rows * out_width, add=False)
        return 0.0

    return kernel(forwards, _kinds(dtype, 2, 3, 2, 4))


def backward(
    program: Program, gates: int, separate: bool, has_memory: bool, dtype: np.dtype[Any]
) -> Kernel:
    """Build the same for `Recurrence.plan_gradients`. It replaces the gates by their gradients."""
    formula = _formula(program, gates, separate, True)

    @inline
    def backwards(start: int, stop: int, starts: Pointer, sizes: Any, arrays: Any) -> float:
        count, reverse, width, out_width = sizes
        (from_input, from_hidden), (weight, projection), (old_state,), grads = arrays
        d_out, d_projected, d_hidden, d_emitted, d_state = grads
        d_hidden, all_gates = d_hidden + start * out_width, gates * width
        d_emitted, d_state = d_emitted + start * width, d_state + start * width
        for turn in range(count):
            step = turn if reverse else count - 1 - turn
            first = starts[step] + start
            rows = min(starts[step + 1] - first, stop - start)
            if rows <= 0:
                continue
            if given(d_out):
                move_run(d_out + first * out_width, d_hidden, rows * out_width, add=True)
            if has_memory and given(projection):
                move_run(d_hidden, d_projected + first * out_width, rows * out_width, add=False)
                size = (rows, width, out_width, turn)
                _product(d_hidden, projection, size, d_emitted, null(d_hidden), 0)
            terms = from_input + first * all_gates, from_hidden + first * all_gates
            formula(terms, (old_state + first * width, d_emitted, d_state), (d_state,), width, rows)
            if given(weight):
                direct = null(d_hidden) if has_memory else d_hidden
                size = (rows, out_width, all_gates, turn)
                _product(terms[1], weight, size, d_hidden, direct, width)
        return 0.0

    return kernel(backwards, _kinds(dtype, 2, 2, 1, 5))
