"""Matrix products that share the kernels' threads.

BLAS has a pool of its own, whose threads spin while ours work and the reverse. So a large
product is cut into tiles for our pool, with BLAS held to one thread meanwhile.
"""

from __future__ import annotations

import functools
import math
import os
import sys
import threading
from typing import Any

import numpy as np

from tinygrad_lite.kernels import memory, settings
from tinygrad_lite.kernels.memory import Array
from tinygrad_lite.kernels.rows import load_kernel

# Multiply-adds up to which OpenBLAS stays on the calling thread anyway.
_SMALL_PRODUCT = 1 << 18
_LARGEST_SIDE = 2**31 - 1  # BLAS counts in 32 bits


@functools.cache
def _blas_libraries() -> list[Any]:
    import scipy.linalg.cython_blas  # noqa: F401 (SciPy's BLAS must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _set_threads(blas: Any, threads: int) -> None:
    # In threadpoolctl 3.8, the first thread to call OpenBLAS's public setter owns it, and all
    # others are ignored. Any of our callers must be able to limit and to restore.
    getattr(blas, "_real_set_num_threads", blas.set_num_threads)(threads)


class _BlasThreads:
    """Limits BLAS while any thread is inside, and restores the user's setting afterwards."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._inside = 0
        self._previous: list[tuple[Any, int]] = []

    def limit(self, threads: int) -> None:
        with self._lock:
            self._inside += 1
            if self._inside == 1:
                self._previous = [(blas, blas.get_num_threads()) for blas in _blas_libraries()]
                for blas, _ in self._previous:
                    _set_threads(blas, threads)

    def restore(self) -> None:
        with self._lock:
            self._inside -= 1
            if self._inside == 0:
                for blas, threads in self._previous:
                    _set_threads(blas, threads)

    def after_fork(self) -> None:
        """Forget the threads that a child does not inherit."""
        self._lock = threading.Lock()
        if self._inside:
            self._inside = 1
            self.restore()


_blas_threads = _BlasThreads()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_blas_threads.after_fork)


def matmul(a: Array, b: Array, bias: Array | None = None, add_to: Array | None = None) -> Array:
    """Return a @ b, for stacks of matrices too, plus a row of biases.

    With `add_to`, a C-contiguous array, the product is added to it in place.
    """
    work = a.size * b.shape[-1]
    if a.ndim == 2 == b.ndim and work <= _SMALL_PRODUCT:
        result: Array = np.dot(a, b)
    else:
        tiled = settings.enabled and a.dtype.kind == "f" and work > 0
        tiled = tiled and max(a.shape + b.shape) <= _LARGEST_SIDE and b.size > 0
        # The first thread inside sets the limit for all, and another may be about to tile.
        _blas_threads.limit(1 if settings.enabled else settings.threads)
        try:
            if tiled:
                return _tiled_product(a, b, bias, add_to)
            result = np.matmul(a, b)
        finally:
            _blas_threads.restore()
    if bias is not None:
        result += bias
    if add_to is None:
        return result
    add_to += result
    return add_to


def _tiled_product(a: Array, b: Array, bias: Array | None, add_to: Array | None) -> Array:
    (m, k), n = a.shape[-2:], b.shape[-1]
    batch = a.shape[:-2]
    if batch != b.shape[:-2]:
        batch = np.broadcast_shapes(batch, b.shape[:-2])
    a, a_transposed, a_step = _as_blas_operand(a, batch)
    b, b_transposed, b_step = _as_blas_operand(b, batch)
    out = memory.empty((*batch, m, n), a.dtype) if add_to is None else add_to
    rows, columns, tiles, grain = _tiling(m, n, k, math.prod(batch))
    layout = (m, n, k, rows, columns, a_transposed, b_transposed, a_step, b_step)
    if bias is not None and add_to is not None:  # the kernel would write the bias over it
        out += bias
        bias = None
    bias = bias if bias is None else memory.contiguous(bias)
    kernel = load_kernel("matmul", "product", a.dtype)
    kernel(tiles, grain, a, b, bias, out, add_to is not None, layout)
    return out


def _as_blas_operand(array: Array, batch: tuple[int, ...]) -> tuple[Array, bool, int]:
    """Return contiguous data, whether it holds transposes, and the step between matrices."""
    step = array.shape[-2] * array.shape[-1]
    if array.size == step:
        step = 0
    elif array.shape[:-2] != batch:
        array = np.broadcast_to(array, batch + array.shape[-2:])
    if array.flags.c_contiguous:
        return array, False, step
    if abs(array.strides[-2]) < abs(array.strides[-1]):
        return memory.contiguous(array.mT), True, step
    return memory.copy(array), False, step


@functools.lru_cache(maxsize=1024)
def _tiling(m: int, n: int, k: int, matrices: int) -> tuple[int, int, int, int]:
    """Return a tile's rows and columns, the number of tiles, and how many make a block.

    Only the shape decides, so that results do not depend on the number of threads. BLAS
    repacks its operands for each tile, so tiles are as large and as square as they can be.
    """
    down = across = 1
    while True:
        rows, columns, tiles = -(-m // down), -(-n // across), matrices * down * across
        work, side = rows * columns * k, max(rows, columns)
        if side < 32 or work < _SMALL_PRODUCT * 2 or (tiles > 1 and side < 384):
            break
        if rows > columns:
            down *= 2
        else:
            across *= 2
    # Whole vectors along a row keep BLAS on its fastest path.
    columns = min(n, -(-columns // 16) * 16)
    tiles = matrices * -(-m // rows) * -(-n // columns)
    return rows, columns, tiles, _SMALL_PRODUCT // work + 1
