"""Matrix products, cut into tiles for the kernels' threads.

BLAS has a pool of its own, whose threads spin while ours work and the reverse.
"""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.matmul import products_loops as loops, rounded, vectors_loops
from tinygrad_lite.kernels.matmul.blas import serially
from tinygrad_lite.kernels.matmul.panels import ROWS
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.buffers import Buffer
from tinygrad_lite.kernels.runtime.memory import Array, ceil_div, round_up
from tinygrad_lite.kernels.runtime.planner import Planner
from tinygrad_lite.kernels.runtime.routine import Routine, is_half
from tinygrad_lite.kernels.simd.lanes import VECTOR_BYTES

_WORTH_A_THREAD = 1 << 19  # multiply-adds
_OUT_OF_CACHE = 1 << 16  # elements of a weight that is unlikely to be still in the cache


def _matmul(a: Array, b: Array, bias: Array | None = None, add_to: Array | None = None) -> Array:
    """Return a @ b, for stacks of matrices too, plus a row of biases.

    With `add_to`, a C-contiguous array, the result is added to it in place. Without it, operands
    may be in half precision.
    """
    if _needs_widening(a, b, bias):
        return _with_halves(matmul, a, b, bias)
    return _finished(serially(np.matmul, a, b), bias, add_to)


def _needs_widening(a: Any, b: Any, bias: Any) -> bool:
    return any(x is not None and is_half(x.dtype) for x in (a, bias, b if b.ndim > 2 else None))


def _with_halves(product: Any, a: Any, b: Any, bias: Any) -> Array:
    """Multiply in float32, and round if all operands have one dtype. A weight is read as stored."""
    if a.dtype == b.dtype and a.dtype.name == "bfloat16":
        product = rounded_matmul  # as there is nothing left to round
    if a.ndim == b.ndim == 2 and b.shape[1] == 1 and bias is None and is_half(a.dtype):
        out = product(copies.widened(b).T, a.T).T
    else:
        out = product(
            copies.widened(a), b if b.ndim == 2 else copies.widened(b), copies.widened(bias)
        )
    alike = all(x is None or x.dtype == a.dtype for x in (b, bias))
    result: Array = copies.recast(out, a.dtype) if alike else out
    return result


def _finished(product: Any, bias: Any, add_to: Any) -> Array:
    product = product if bias is None else copies.add(product, bias)
    return product if add_to is None else copies.add(add_to, product)


def _plan_matmul(
    planner: Planner,
    a: Any,
    b: Any,
    bias: Buffer | None = None,
    add_to: Buffer | None = None,
    *,
    rounding: bool = False,
) -> Any:
    again = rounded_matmul if rounding else matmul
    if _needs_widening(a, b, bias):
        return _with_halves(again, a, b, bias)
    narrow = a.dtype == np.float32 and is_half(b.dtype)
    if a.dtype.kind != "f" or not a.size or not b.size or (a.dtype != b.dtype and not narrow):
        return None
    (m, k), n, batch = a.shape[-2:], b.shape[-1], a.shape[:-2]
    if batch != b.shape[:-2]:
        batch = np.broadcast_shapes(batch, b.shape[:-2])
    out: Any
    if batch and (_repeats(a) or _repeats(b)):
        out = again(memory.distinct(a, -2), memory.distinct(b, -2))
        if out.shape[:-2] != batch:
            out = copies.copy(np.broadcast_to(out, (*batch, m, n)))
        return _finished(out, bias, add_to)
    if batch and b.size == k * n:  # rows in any shape times one matrix are a single product
        rows = a if a.flags.c_contiguous or a.size == m * k else copies.copy(a)
        out = again(rows.reshape(-1, k), b.reshape(k, n), bias).reshape(*batch, m, n)
        return _finished(out, None, add_to)

    out = planner.empty((*batch, m, n), a.dtype) if add_to is None else add_to
    bias, simple = copies.contiguous(bias), not batch and add_to is None
    thin = simple and _is_thin(a, b)
    if thin and b.flags.f_contiguous:
        _plan_dots(planner, b.T, a, out)
    elif thin and b.flags.c_contiguous:
        # One wide tile for each thread, since memory is read fastest in long runs.
        grain = _share(n, settings.threads if b.size > _WORTH_A_THREAD // 8 else 1, 64)
        kernel = vectors_loops.weighted_rows(a.dtype, m, b.dtype)
        planner.launch(kernel, n, grain, copies.contiguous(a), b, out, k, n)
    elif simple and n == 1 and a.flags.c_contiguous and not narrow:
        _plan_dots(planner, a, b, out)
    else:
        a, a_transposed, a_indices = _as_operand(planner, a, batch)
        b, b_transposed, b_indices = _as_operand(planner, b, batch)
        sizes = loops.Sizes(m, n, k, a_transposed, b_transposed, add_to is not None)
        operands = a, b, bias if add_to is None else None, out, a_indices, b_indices
        if rounding and rounded.pays(m, n, k, a.dtype):
            rounded.multiply(planner, operands, sizes)
        else:
            rows, columns, tiles, grain = _tiling(sizes, math.prod(batch), a.itemsize)
            kernel = loops.product(a.dtype, b.dtype)
            planner.launch(kernel, tiles, grain, *operands, sizes, rows, columns)
        if add_to is None:
            return out
    return _finished(out, bias, None)


matmul = Routine(_matmul, plan=_plan_matmul, halves=True)
# This may round its operands to bfloat16.
rounded_matmul = Routine(_matmul, plan=functools.partial(_plan_matmul, rounding=True), halves=True)


def _repeats(stack: Buffer) -> bool:
    return 0 in stack.strides[:-2] and memory.distinct(stack, -2).size < stack.size


def _is_thin(a: Any, b: Any) -> bool:
    """Tell whether `a` has so few rows that copying the matrix `b` into panels would not pay."""
    rows = math.prod(a.shape[:-1])
    return b.ndim == 2 and (rows == 1 or (rows <= vectors_loops.FEW and b.size >= _OUT_OF_CACHE))


def _plan_dots(planner: Planner, matrix: Buffer, vectors: Buffer, out: Buffer) -> None:
    n, k = matrix.shape
    kernel = vectors_loops.dots(out.dtype, vectors.size // k, matrix.dtype)
    grain = max((1 << 16) // k + 1, n // (4 * settings.threads))  # long runs are read fastest
    planner.launch(kernel, n, grain, copies.contiguous(vectors), matrix, out, k, n)


def _as_operand(planner: Planner, x: Buffer, batch: tuple[int, ...]) -> tuple[Buffer, bool, Any]:
    """Return contiguous data, whether it holds transposes, and indices that broadcast it."""
    own, indices = x.shape[:-2], None
    if own != batch:
        numbers = np.broadcast_to(np.arange(math.prod(own)).reshape(own), batch)
        indices = planner.constant(numbers.ravel(), np.int64)
    if not x.flags.c_contiguous and abs(x.strides[-2]) < abs(x.strides[-1]):
        return copies.contiguous(x.mT), True, indices
    return copies.contiguous(x), False, indices


def _tiling(sizes: loops.Sizes, matrices: int, itemsize: int) -> tuple[int, ...]:
    """Return a tile's rows and columns, the number of tiles, and how many make a block.

    Each tile copies its columns of the right operand, so tiles are as tall as they can be. But a
    weight's gradient is first shared out by rows, as its update and the next product will be.
    """
    m, n, k = sizes[:3]
    down = ceil_div(m * itemsize, loops.TILE_VECTORS * VECTOR_BYTES)
    across, threads = 1, settings.threads
    while True:
        rows, columns = _share(m, down, ROWS), _share(n, across, 64)
        tiles, work = matrices * ceil_div(m, rows) * ceil_div(n, columns), rows * columns * k
        # Spare tiles let the other threads make up for one that is held back.
        enough = threads * (8 if work > 64 * _WORTH_A_THREAD else 1)
        balanced = tiles >= enough and (tiles % threads == 0 or tiles >= 4 * threads)
        smallest = work < 2 * _WORTH_A_THREAD or (columns <= 64 and rows <= ROWS)
        if threads == 1 or balanced or smallest:
            return rows, columns, tiles, ceil_div(_WORTH_A_THREAD, 4 * work)
        by_rows = sizes.a_transposed and down < threads and rows >= 96
        if columns > 64 and 2 * columns > rows and not by_rows:
            across += 1
        else:
            down += 1


def _share(length: int, parts: int, multiple: int) -> int:
    return min(length, round_up(ceil_div(length, parts), multiple))
