"""Attention and its gradients, for a block of queries at a time.

Only one block's rows of the weights exist at once, and the backward pass computes them again
(Rabe and Staats, 2021). Rows are whole, so the softmax needs no rescaling as it goes.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from tinygrad_lite.kernels.matmul.panels import (
    DEPTH,
    VECTORS,
    copy_columns,
    copy_rows,
    multiply_block,
    panel_room,
)
from tinygrad_lite.kernels.runtime.launch import Kernel, kernel
from tinygrad_lite.kernels.simd.elementary import exp_of_nonpositive, multiply_add
from tinygrad_lite.kernels.simd.lanes import Pointer
from tinygrad_lite.kernels.simd.language import inline, subroutine
from tinygrad_lite.kernels.simd.vectors import (
    clear,
    filled,
    first_lanes,
    given,
    lane_count,
    lane_max,
    lane_sum,
    larger,
    load,
    null,
    reserve,
    store,
    where,
)

# An address, the step between rows and the step between columns. One of the steps is 1.
Matrix = tuple[Pointer, int, int]

# An array that is absent has a null address and steps of 0, so all its rows are null too.
_ARRAYS = 9
_offsets_room = reserve(2)


def _matrix(address: Pointer, step: Any) -> Matrix:
    return address, step, 1


def _flipped(matrix: Matrix) -> Matrix:
    return matrix[0], matrix[2], matrix[1]


def _row(matrix: Matrix, row: int) -> Pointer:
    return matrix[0] + row * matrix[1]


def _from_row(matrix: Matrix, row: int) -> Matrix:
    return _row(matrix, row), matrix[1], matrix[2]


@inline
def _row_product(a: Pointer, b: Matrix, out: Pointer, columns: int, depth: int) -> None:
    """Multiply a lone row, as in generating a token. Copying `b` to panels would cost more."""
    lanes = lane_count(out)
    if b[2] == 1:
        for at in range(0, columns, lanes):
            total = filled(out, 0)
            for term in range(depth):
                terms = load(b[0] + (term * b[1] + at), columns - at, 0.0)
                total = multiply_add(terms, a[term], total)
            store(out + at, columns - at, total)
    else:
        for column in range(columns):
            total = filled(out, 0)
            for at in range(0, depth, lanes):
                terms = load(b[0] + (column * b[2] + at), depth - at, 0.0)
                total = multiply_add(terms, load(a + at, depth - at, 0.0), total)
            out[column] = lane_sum(total)


# Not inlined, because six copies would take six times as long to compile.
@subroutine
def _product(a: Matrix, b: Matrix, out: Matrix, size: tuple[int, int, int], add: Pointer) -> None:
    """Set `out` to a @ b. `add` is null, or the address of `out` to add to what it holds."""
    rows, columns, terms = size
    if rows == 1 and a[2] == 1 and not given(add):
        _row_product(a[0], b, out[0], columns, terms)
        return
    lanes, panel = lane_count(add), panel_room(add)
    for term in range(0, terms, DEPTH):
        depth, left = min(DEPTH, terms - term), (a[0] + term * a[2], a[1], a[2])
        for column in range(0, columns, VECTORS * lanes):
            count = min(VECTORS * lanes, columns - column)
            width = (count + lanes - 1) // lanes * lanes
            corner, target = b[0] + (term * b[1] + column * b[2]), out[0] + column
            if b[2] == 1:
                copy_rows(corner, b[1], depth, count, panel, width)
            else:
                copy_columns(corner, b[2], depth, count, panel, width)
            addend = target if term or given(add) else add
            multiply_block(left, panel, (rows, count, depth), target, out[1], addend, out[1])


@inline
def _keys_in_use(mask: Matrix, rows: int, keys: int) -> int:
    """Leave out the last keys if the mask hides them from all these rows. Keep at least one."""
    lanes = lane_count(mask[0])
    for at in range((keys - 1) // lanes * lanes, 0, -lanes):
        shown = filled(mask[0], 0)
        for row in range(rows):
            shown = where(load(_row(mask, row) + at, keys - at, -np.inf) == -np.inf, shown, 1)
        if lane_max(shown) > 0:
            break
        keys = at
    return keys


@inline
def _softmax(row: Pointer, mask: Pointer, keys: int, visible: int, scale: float) -> None:
    """Turn scores into weights. The row has room for whole vectors; a hidden row becomes 0."""
    lanes, top, total = lane_count(row), filled(row, -np.inf), filled(row, 0)
    for at in range(0, keys, lanes):
        score = load(row + at, lanes, 0.0) * scale
        if given(mask):
            score += load(mask + at, keys - at, 0.0)
        if at + lanes > visible:
            score = where(first_lanes(score, visible - at), score, -np.inf)
        top = larger(score, top)
        store(row + at, lanes, score)
    top = filled(row, lane_max(top))
    top = where(top == -np.inf, 0, top)
    for at in range(0, keys, lanes):
        exponential = exp_of_nonpositive(load(row + at, lanes, 0.0) - top)
        total += exponential
        store(row + at, lanes, exponential)
    total = filled(row, lane_sum(total))
    _scale(row, keys, where(total == 0, 0, 1 / total))


@inline
def _scale(row: Pointer, keys: int, factor: Any) -> None:
    lanes = lane_count(row)
    for at in range(0, keys, lanes):
        store(row + at, lanes, load(row + at, lanes, 0.0) * factor)


@inline
def _drop(row: Pointer, coins: Pointer, keys: int) -> None:
    lanes = lane_count(row)
    if given(coins):
        for at in range(0, keys, lanes):
            store(row + at, lanes, load(row + at, lanes, 0.0) * load(coins + at, keys - at, 0.0))


@inline
def _softmax_gradient(weights: Pointer, grad: Pointer, keys: int, scale: float) -> None:
    """Turn the gradient of a row of weights into that of its scores."""
    lanes, mean = lane_count(grad), filled(grad, 0)
    for at in range(0, keys, lanes):
        mean = multiply_add(load(weights + at, lanes, 0.0), load(grad + at, keys - at, 0.0), mean)
    mean = filled(grad, lane_sum(mean))
    for at in range(0, keys, lanes):
        slope = load(grad + at, keys - at, 0.0) - mean
        store(grad + at, lanes, load(weights + at, lanes, 0.0) * slope * scale)


@inline
def _locate(steps: Pointer, axes: int, index: int, offsets: Pointer) -> None:
    """Find one matrix in each stack. `steps` holds the batch's shape, then each axis's strides."""
    clear(offsets, _ARRAYS)
    for axis in range(axes - 1, -1, -1):
        place, index = index % steps[axis], index // steps[axis]
        for which in range(_ARRAYS):
            offsets[which] += place * steps[axes + axis * _ARRAYS + which]


@inline
def _attend(
    start: int, stop: int, arrays: Any, room: Pointer, steps: Pointer, plan: Any, scale: float
) -> float:
    (queries, all_keys, depth, value_depth), (axes, causal, height, pitch, items, parts) = plan
    blocks, backward, fresh = (queries + height - 1) // height, given(arrays[6]), null(room)
    weights = _matrix(room + start * (2 if backward else 1) * height * pitch, pitch)
    slopes = _from_row(weights, height)
    offsets, row_steps = _offsets_room(steps), steps + axes * (_ARRAYS + 1)
    # Every block adds to the gradients of the keys and values, so one thread takes them all.
    span = blocks if backward else 1
    for item in range(items * start // parts * span, items * stop // parts * span):
        index, turn = item // blocks, item % blocks
        # Early and late blocks alternate, as late ones are more work under a causal mask.
        first = height * (blocks - 1 - turn // 2 if turn % 2 else turn // 2)
        rows = min(height, queries - first)
        _locate(steps, axes, index, offsets)
        query = _from_row(_matrix(arrays[0] + offsets[0], row_steps[0]), first)
        key = _matrix(arrays[1] + offsets[1], row_steps[1])
        value = _matrix(arrays[2] + offsets[2], row_steps[2])
        mask = _from_row(_matrix(arrays[3] + offsets[3], row_steps[3]), first)
        coins = _from_row(_matrix(arrays[4] + offsets[4], row_steps[4]), first)
        out = _from_row(_matrix(arrays[5] + offsets[5], row_steps[5]), first)
        keys = min(all_keys, first + rows) if causal else all_keys
        if given(mask[0]):
            keys = _keys_in_use(mask, rows, keys)

        _product(query, _flipped(key), weights, (rows, keys, depth), fresh)
        if backward:
            _product(out, _flipped(value), slopes, (rows, keys, value_depth), fresh)
        for row in range(rows):
            visible = min(keys, first + row + 1) if causal else keys
            _softmax(_row(weights, row), _row(mask, row), keys, visible, scale)
            if backward:
                _drop(_row(slopes, row), _row(coins, row), keys)
                _softmax_gradient(_row(weights, row), _row(slopes, row), keys, scale)
            _drop(_row(weights, row), _row(coins, row), keys)
        if not backward:
            _product(weights, value, out, (rows, value_depth, keys), fresh)
            continue

        query_grad = _from_row(_matrix(arrays[6] + offsets[6], row_steps[6]), first)
        key_grad = _matrix(arrays[7] + offsets[7], row_steps[7])
        value_grad = _matrix(arrays[8] + offsets[8], row_steps[8])
        for row in range(keys, all_keys if turn == 0 else 0):
            clear(_row(key_grad, row), depth)
            clear(_row(value_grad, row), value_depth)
        key_sum, value_sum = (key_grad[0], value_grad[0]) if turn else (fresh, fresh)
        _product(slopes, key, query_grad, (rows, depth, keys), fresh)
        _product(_flipped(slopes), query, key_grad, (keys, depth, rows), key_sum)
        _product(_flipped(weights), out, value_grad, (keys, value_depth, rows), value_sum)
    return 0.0


@functools.cache
def attention(dtype: np.dtype[Any]) -> Kernel:
    """Build `launch(parts, 1, arrays, room, steps, plan, scale)`.

    The arrays are query, key, value, mask, coins, the output, and the gradients of the first
    three. If those are given, the sixth is the output's gradient, and is read.
    """
    kinds = [[dtype] * _ARRAYS, dtype, np.dtype(np.int64), [[int] * 4, [int] * 6], float]
    return kernel(_attend, kinds)
