"""Matrix products that share the kernels' threads.

BLAS has a pool of its own, whose threads spin while ours work and the reverse. So NumPy gets
only the products that are too small for threads, and the rest are cut into tiles for our pool.
"""

from __future__ import annotations

import functools
import math

import numpy as np

from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.matmul import products_loops as compiled
from tinygrad_lite.kernels.matmul.blas import serially
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.kernels.tape import recording

# In multiply-adds. OpenBLAS stays on the calling thread up to the first for any product, and up
# to the second unless an operand is a vector or the other's transpose.
_TINY_PRODUCT, _SMALL_PRODUCT = 1 << 13, 1 << 18
_SMALL_STACK, _WORTH_A_THREAD = 1 << 15, 1 << 19
_TILE_BYTES = 24 * 64  # a column of a tile, which the kernel's stack must hold


def matmul(a: Array, b: Array, bias: Array | None = None, add_to: Array | None = None) -> Array:
    """Return a @ b, for stacks of matrices too, plus a row of biases.

    With `add_to`, a C-contiguous array, the result is added to it in place.
    """
    if a.ndim == 2 == b.ndim and _is_small(a, b):
        result: Array = a.dot(b)
    elif a.ndim > 2 < b.ndim and _is_small_stack(a, b):
        result = np.matmul(a, b)
    elif _repeats(a) or _repeats(b):
        batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        result = matmul(memory.distinct(a, -2), memory.distinct(b, -2))
        if result.shape[:-2] != batch:
            result = copies.copy(np.broadcast_to(result, batch + result.shape[-2:]))
    elif a.ndim != 2 <= b.ndim <= max(a.ndim, 2) and math.prod(b.shape[:-2]) == 1:
        # Rows in any shape times one matrix are a single product.
        rows = a.reshape(math.prod(a.shape[:-1]), a.shape[-1])
        result = matmul(rows, b.reshape(b.shape[-2:]), bias).reshape(*a.shape[:-1], b.shape[-1])
        bias = None
    elif a.dtype.kind != "f" or not a.size or not b.size:
        result = np.matmul(a, b)
    elif settings.enabled and b.ndim == 2 and len(a) == 1 and b.flags.f_contiguous:
        result = _matrix_times_vector(b.T, a).reshape(1, -1)
    elif settings.enabled and b.ndim == 2 and len(a) == 1 and b.flags.c_contiguous:
        result = _vector_times_matrix(a, b)
    elif settings.enabled and b.shape == (b.size, 1) and a.flags.c_contiguous:
        result = _matrix_times_vector(a, b)
    elif settings.enabled:
        if add_to is not None and bias is not None:
            add_to += bias
        return _tiled_product(a, b, bias, add_to)
    else:
        result = serially(np.matmul, a, b)
    if bias is not None:
        copies.add(result, bias)
    if add_to is None:
        return result
    add_to += result
    return add_to


def _is_small(a: Array, b: Array) -> bool:
    work: int = a.size * b.shape[1]
    if work > _SMALL_PRODUCT or recording.tape is not None:
        return False
    return work <= _TINY_PRODUCT or not (1 in (len(a), b.shape[1]) or np.may_share_memory(a, b))


def _is_small_stack(a: Array, b: Array) -> bool:
    if a.shape[-2] * a.shape[-1] * b.shape[-1] > _TINY_PRODUCT or recording.tape is not None:
        return False
    return bool(a.size * b.shape[-1] + b.size * a.shape[-2] <= _SMALL_STACK)


def _repeats(stack: Array) -> bool:
    return 0 in stack.strides[:-2] and memory.distinct(stack, -2).size < stack.size


def _matrix_times_vector(matrix: Array, vector: Array) -> Array:
    out = memory.empty((*matrix.shape[:-1], 1), matrix.dtype)
    kernel, grain = (
        compiled.matrix_times_vector(out.dtype),
        (1 << 16) // vector.size,
    )
    kernel(out.size, grain + 1, matrix, copies.contiguous(vector), out, vector.size)
    return out


def _vector_times_matrix(vector: Array, matrix: Array) -> Array:
    k, n = matrix.shape
    out = memory.empty((1, n), matrix.dtype)
    # One wide strip for each thread, since memory is read fastest in long runs.
    grain = _share(n, settings.threads, 64)
    kernel = compiled.vector_times_matrix(out.dtype)
    kernel(n, grain, copies.contiguous(vector), matrix, out, k, n)
    return out


def _tiled_product(a: Array, b: Array, bias: Array | None, add_to: Array | None) -> Array:
    (m, k), n = a.shape[-2:], b.shape[-1]
    batch = a.shape[:-2]
    if batch != b.shape[:-2]:
        batch = np.broadcast_shapes(batch, b.shape[:-2])
    a, a_transposed, a_indices = _as_operand(a, batch)
    b, b_transposed, b_indices = _as_operand(b, batch)
    out = memory.empty((*batch, m, n), a.dtype) if add_to is None else add_to
    rows, columns, tiles, grain = _tiling(m, n, k, math.prod(batch), a.itemsize, settings.threads)
    layout = (m, n, k, a_transposed, b_transposed, add_to is not None)
    bias = bias if bias is None else copies.contiguous(bias)
    kernel = compiled.product(a.dtype)
    kernel(tiles, grain, a, b, bias, out, (layout, (rows, columns), a_indices, b_indices))
    return out


def _as_operand(array: Array, batch: tuple[int, ...]) -> tuple[Array, bool, Array | None]:
    """Return contiguous data, whether it holds transposes, and indices that broadcast it."""
    own, indices = array.shape[:-2], None
    if own != batch:
        indices = np.broadcast_to(np.arange(math.prod(own)).reshape(own), batch).flatten()
        if recording.tape is not None:
            recording.tape.keep(indices)
    if not array.flags.c_contiguous and abs(array.strides[-2]) < abs(array.strides[-1]):
        return copies.contiguous(array.mT), True, indices
    return copies.contiguous(array), False, indices


@functools.lru_cache(maxsize=1024)
def _tiling(m: int, n: int, k: int, matrices: int, itemsize: int, threads: int) -> tuple[int, ...]:
    """Return a tile's rows and columns, the number of tiles, and how many make a block.

    Each tile copies its columns of the right operand, so tiles are as tall as they can be.
    """
    down, across = -(-m * itemsize // _TILE_BYTES), 1
    while True:
        rows, columns = _share(m, down, 6), _share(n, across, 64)
        tiles, work = matrices * -(-m // rows) * -(-n // columns), rows * columns * k
        # Spare tiles let the other threads make up for one that is held back.
        enough = threads * (8 if work > 64 * _WORTH_A_THREAD else 1)
        balanced = tiles >= enough and (tiles % threads == 0 or tiles >= 4 * threads)
        if threads == 1 or balanced or work < 2 * _WORTH_A_THREAD or (columns <= 64 and rows <= 6):
            return rows, columns, tiles, -(-_WORTH_A_THREAD // (4 * work))
        if columns > 64 and 2 * columns > rows:
            across += 1
        else:
            down += 1


def _share(length: int, parts: int, multiple: int) -> int:
    return min(length, -(-length // (parts * multiple)) * multiple)
