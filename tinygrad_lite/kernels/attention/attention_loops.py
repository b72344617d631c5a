"""Attention and its gradients, for a block of queries at a time.

Only one block's rows of the weights exist at once, and the backward pass computes them again
(Rabe and Staats, 2021). Rows are whole, so the softmax needs no rescaling as it goes.
"""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite.kernels.matmul.panels import (
    DEPTH,
    VECTORS,
    copy_columns,
    copy_rows,
    multiply_block,
    panel_scratch,
)
from tinygrad_lite.kernels.matmul.rounded import multiply_strips, pack_strip, pack_terms
from tinygrad_lite.kernels.runtime.launch import Kernel, kernel
from tinygrad_lite.kernels.runtime.memory import ceil_div, round_up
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
    read,
    reserve,
    store,
    where,
    write,
)


class Arrays(NamedTuple):
    """Stacks of matrices. None is empty, and the inputs' batch axes broadcast to those of `out`.

    One that is absent has a null address and steps of 0, so all its rows are null too.
    """

    query: Any
    key: Any
    value: Any
    mask: Any  # added to the scores
    factors: Any  # of dropout
    out: Any  # or, if the gradients are asked for, the output's gradient
    query_grad: Any = None
    key_grad: Any = None
    value_grad: Any = None


class Matrix(NamedTuple):
    """An address, and the steps between rows and between columns. One of the steps is 1."""

    at: Pointer
    down: int
    across: int = 1


_ARRAYS = len(Arrays._fields)
_offsets_scratch = reserve(2)
_STRIPS, _STRIP_VECTORS = 8, DEPTH // 2 + 1  # of an operand that is rounded to bfloat16
_strips_scratch = reserve(_STRIPS * _STRIP_VECTORS)


def _flipped(matrix: Matrix) -> Matrix:
    return Matrix(matrix.at, matrix.across, matrix.down)


def _row(matrix: Matrix, row: int) -> Pointer:
    return matrix.at + row * matrix.down


def _from_row(matrix: Matrix, row: int) -> Matrix:
    return matrix._replace(at=_row(matrix, row))


def _matrices(arrays: Arrays, offsets: Pointer, steps: Pointer) -> Arrays:
    return Arrays(*(Matrix(x + offsets[which], steps[which]) for which, x in enumerate(arrays)))


@inline
def _row_product(a: Pointer, b: Matrix, out: Pointer, columns: int, depth: int) -> None:
    """Multiply a lone row, as in generating a token. Copying `b` to panels would cost more."""
    lanes = lane_count(out)
    if b.across == 1:
        for at in range(0, columns, lanes):
            total = filled(out, 0)
            for term in range(depth):
                terms = load(b.at + (term * b.down + at), columns - at, 0.0)
                total = multiply_add(terms, a[term], total)
            store(out + at, columns - at, total)
    else:
        for column in range(columns):
            total = filled(out, 0)
            for at in range(0, depth, lanes):
                terms = load(b.at + (column * b.across + at), depth - at, 0.0)
                total = multiply_add(terms, load(a + at, depth - at, 0.0), total)
            out[column] = lane_sum(total)


# Not inlined, because six copies would take six times as long to compile.
@subroutine
def _product(a: Matrix, b: Matrix, out: Matrix, size: tuple[int, int, int], add: Pointer) -> None:
    """Set `out` to a @ b. `add` is null, or the address of `out` to add to what it holds."""
    rows, columns, terms = size
    if rows == 1 and a.across == 1 and not given(add):
        _row_product(a.at, b, out.at, columns, terms)
        return
    lanes, panel = lane_count(add), panel_scratch(add)
    for term in range(0, terms, DEPTH):
        depth, left = min(DEPTH, terms - term), (a.at + term * a.across, a.down, a.across)
        for column in range(0, columns, VECTORS * lanes):
            count = min(VECTORS * lanes, columns - column)
            width = round_up(count, lanes)
            corner, target = b.at + (term * b.down + column * b.across), out.at + column
            if b.across == 1:
                copy_rows(corner, b.down, depth, count, panel, width)
            else:
                copy_columns(corner, b.across, depth, count, panel, width)
            addend = target if term or given(add) else add
            multiply_block(left, panel, (rows, count, depth), target, out.down, addend, out.down)


@inline
def _pack(x: Matrix, row: int, term: int, rows: int, depth: int, out: Pointer) -> None:
    lanes = lane_count(out)
    for first in range(0, rows, lanes):
        source, count = _row(x, row + first) + term * x.across, min(lanes, rows - first)
        if x.across == 1:
            pack_strip(source, x.down, count, depth, out + first * _STRIP_VECTORS, load)
        else:
            pack_terms(source, x.across, count, depth, out + first * _STRIP_VECTORS, load)


@subroutine
def _rounded_product(
    a: Matrix, b: Matrix, out: Matrix, size: tuple[int, int, int], add: Pointer
) -> None:
    """Do as `_product`, with the operands rounded to bfloat16."""
    (rows, columns, terms), lanes = size, lane_count(add)
    left, right, side = _strips_scratch(add), _strips_scratch(add), _STRIPS * lanes
    for term in range(0, terms, DEPTH):
        depth = min(DEPTH, terms - term)
        for row in range(0, rows, side):
            height = min(side, rows - row)
            _pack(a, row, term, height, depth, left)
            for column in range(0, columns, side):
                width, target = min(side, columns - column), _row(out, row) + column
                _pack(_flipped(b), column, term, width, depth, right)
                sizes, pitch = (height, width, (depth + 1) // 2), _STRIP_VECTORS * lanes
                addend = target if term or given(add) else add
                multiply_strips(
                    (left, pitch), (right, pitch), sizes, (target, out.down), (addend, out.down)
                )


@inline
def _keys_in_use(mask: Matrix, rows: int, keys: int) -> int:
    """Leave out the last keys if the mask hides them from all these rows. Keep at least one."""
    lanes = lane_count(mask.at)
    for at in range((keys - 1) // lanes * lanes, 0, -lanes):
        shown = filled(mask.at, 0)
        for row in range(rows):
            shown = where(load(_row(mask, row) + at, keys - at, -np.inf) == -np.inf, shown, 1)
        if lane_max(shown) > 0:
            break
        keys = at
    return keys


@inline
def _softmax(row: Pointer, mask: Pointer, keys: int, visible: int, scale: float) -> None:
    """Turn scores into weights. The row has space for whole vectors; a hidden row becomes 0."""
    lanes, top, total = lane_count(row), filled(row, -np.inf), filled(row, 0)
    for at in range(0, keys, lanes):
        score = read(row + at) * scale
        if given(mask):
            score += load(mask + at, keys - at, 0.0)
        if at + lanes > visible:
            score = where(first_lanes(score, visible - at), score, -np.inf)
        top = larger(score, top)
        write(row + at, score)
    top = filled(row, lane_max(top))
    top = where(top == -np.inf, 0, top)
    for at in range(0, keys, lanes):
        exponential = exp_of_nonpositive(read(row + at) - top)
        total += exponential
        write(row + at, exponential)
    total = filled(row, lane_sum(total))
    _scale(row, keys, where(total == 0, 0, 1 / total))


@inline
def _scale(row: Pointer, keys: int, factor: Any) -> None:
    lanes = lane_count(row)
    for at in range(0, keys, lanes):
        write(row + at, read(row + at) * factor)


@inline
def _drop(row: Pointer, factors: Pointer, keys: int) -> None:
    lanes = lane_count(row)
    if given(factors):
        for at in range(0, keys, lanes):
            write(row + at, read(row + at) * load(factors + at, keys - at, 0.0))


@inline
def _softmax_gradient(weights: Pointer, grad: Pointer, keys: int, scale: float) -> None:
    """Turn the gradient of a row of weights into that of its scores."""
    lanes, mean = lane_count(grad), filled(grad, 0)
    for at in range(0, keys, lanes):
        mean = multiply_add(read(weights + at), load(grad + at, keys - at, 0.0), mean)
    mean = filled(grad, lane_sum(mean))
    for at in range(0, keys, lanes):
        centred = load(grad + at, keys - at, 0.0) - mean
        write(grad + at, read(weights + at) * centred * scale)


@inline
def _locate(steps: Pointer, axes: int, index: int, offsets: Pointer) -> None:
    """Find one matrix in each stack. `steps` holds the batch's shape, then each axis's strides."""
    clear(offsets, _ARRAYS)
    for axis in range(axes - 1, -1, -1):
        position, index = index % steps[axis], index // steps[axis]
        for which in range(_ARRAYS):
            offsets[which] += position * steps[axes + axis * _ARRAYS + which]


@inline
def _attend(
    start: int,
    stop: int,
    arrays: Any,
    scratch: Pointer,
    steps: Pointer,
    sizes: Any,
    scale: float,
    product: Any,
) -> float:
    (queries, all_keys, depth, value_depth), (axes, causal, height, pitch, items, tasks) = sizes
    blocks, backward, fresh = ceil_div(queries, height), given(arrays.query_grad), null(scratch)
    weights = Matrix(scratch + start * (2 if backward else 1) * height * pitch, pitch)
    score_grads = _from_row(weights, height)
    offsets, row_steps = _offsets_scratch(steps), steps + axes * (_ARRAYS + 1)
    # Every block adds to the gradients of the keys and values, so one thread takes them all.
    span = blocks if backward else 1
    for item in range(items * start // tasks * span, items * stop // tasks * span):
        index, turn = item // blocks, item % blocks
        # Early and late blocks alternate, as late ones are more work under a causal mask.
        first = height * (blocks - 1 - turn // 2 if turn % 2 else turn // 2)
        rows = min(height, queries - first)
        _locate(steps, axes, index, offsets)
        own = _matrices(arrays, offsets, row_steps)
        query, key, value = _from_row(own.query, first), own.key, own.value
        mask, factors = _from_row(own.mask, first), _from_row(own.factors, first)
        out = _from_row(own.out, first)
        keys = min(all_keys, first + rows) if causal else all_keys
        if given(mask.at):
            keys = _keys_in_use(mask, rows, keys)

        product(query, _flipped(key), weights, (rows, keys, depth), fresh)
        if backward:
            product(out, _flipped(value), score_grads, (rows, keys, value_depth), fresh)
        for row in range(rows):
            visible = min(keys, first + row + 1) if causal else keys
            _softmax(_row(weights, row), _row(mask, row), keys, visible, scale)
            if backward:
                _drop(_row(score_grads, row), _row(factors, row), keys)
                _softmax_gradient(_row(weights, row), _row(score_grads, row), keys, scale)
            _drop(_row(weights, row), _row(factors, row), keys)
        if not backward:
            product(weights, value, out, (rows, value_depth, keys), fresh)
            continue

        query_grad, key_grad = _from_row(own.query_grad, first), own.key_grad
        value_grad = own.value_grad
        for row in range(keys, all_keys if turn == 0 else 0):
            clear(_row(key_grad, row), depth)
            clear(_row(value_grad, row), value_depth)
        key_sum, value_sum = (key_grad.at, value_grad.at) if turn else (fresh, fresh)
        product(score_grads, key, query_grad, (rows, depth, keys), fresh)
        product(_flipped(score_grads), query, key_grad, (keys, depth, rows), key_sum)
        product(_flipped(weights), out, value_grad, (keys, value_depth, rows), value_sum)
    return 0.0


@functools.cache
def attention(dtype: np.dtype[Any], rounding: bool) -> Kernel:
    """Build `launch(tasks, 1, arrays, scratch, steps, sizes, scale)`."""
    kinds = [Arrays(*[dtype] * _ARRAYS), dtype, np.dtype(np.int64), [[int] * 4, [int] * 6], float]
    product = _rounded_product if rounding else _product
    return kernel(functools.partial(_attend, product=product), kinds)
