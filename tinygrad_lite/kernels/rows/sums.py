"""Sums whose rounding error grows with the logarithm of their length, along any axes."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.rows import sums_loops as compiled
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.kernels.tape import recording

_SMALLEST_FOR_KERNEL, _MOST_EXPANDED = 1 << 13, 1 << 20
_ELEMENTS_PER_BLOCK = 1 << 15
# How many terms one pass of the kernel adds: along memory, and across it.
_TERMS_ALONG, _TERMS_ACROSS = 1 << 13, 64
_ONES = {np.dtype(kind): np.ones(2 * _TERMS_ACROSS, kind) for kind in (np.float32, np.float64)}


def down_columns(matrix: Array) -> Array:
    """Sum over the rows. For a few, a product with ones takes a third of the time."""
    rows = len(matrix)
    if rows <= 2 * _TERMS_ACROSS and matrix.size < _SMALLEST_FOR_KERNEL and matrix.dtype in _ONES:
        if recording.tape is None:
            sums: Array = _ONES[matrix.dtype][:rows].dot(matrix)
            return sums
    return total(matrix, (0,)).reshape(matrix.shape[1])


def total(array: Array, axes: tuple[int, ...]) -> Array:
    """Sum over `axes`, which are sorted and stay in the result with length 1."""
    if array.dtype.kind == "f" and axes:
        if is_expanded(array):
            return reduce_expanded(lambda once, repeats: total(once, axes) * repeats, array, axes)
        if (array.size >= _SMALLEST_FOR_KERNEL or recording.tape is not None) and settings.enabled:
            return _kernel_total(array, axes)
        if math.prod([array.shape[axis] for axis in axes]) > _TERMS_ACROSS:
            # NumPy adds pairwise only along contiguous memory.
            kept = [axis for axis in range(array.ndim) if axis not in axes]
            rows = copies.contiguous(array.transpose(*kept, *axes))
            sums: Array = np.add.reduce(rows, tuple(range(len(kept), array.ndim)), keepdims=True)
            return sums.reshape([1 if at in axes else n for at, n in enumerate(array.shape)])
    return np.asarray(np.add.reduce(array, axes, array.dtype, keepdims=True))


def is_expanded(array: Array) -> bool:
    """Tell whether an array repeats elements, and is too large to write out."""
    return array.size > _MOST_EXPANDED and memory.distinct(array).size < array.size


def reduce_expanded(
    reduce: Callable[[Array, int], Array], array: Array, axes: tuple[int, ...]
) -> Array:
    """Reduce the distinct elements, given how often each repeats along `axes`, which stay."""
    once = memory.distinct(array)
    found = reduce(once, math.prod(array.shape[axis] // once.shape[axis] for axis in axes))
    shape = [1 if axis in axes else size for axis, size in enumerate(array.shape)]
    return copies.copy(np.broadcast_to(found, shape))


def _kernel_total(array: Array, axes: tuple[int, ...]) -> Array:
    if not array.flags.c_contiguous:
        order = sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))
        in_order = copies.contiguous(array.transpose(order))
        sums = _kernel_total(in_order, tuple(sorted(map(order.index, axes))))
        return sums.transpose(np.argsort(order))

    kernel = compiled.partial_sums(array.dtype)
    shape, remaining = list(array.shape), list(axes)
    while remaining:
        first = last = remaining.pop()
        while remaining and remaining[-1] == first - 1:
            first = remaining.pop()
        outer, inner = math.prod(shape[:first]), math.prod(shape[last + 1 :])
        length, terms = array.size // (outer * inner), _TERMS_ACROSS if inner > 1 else _TERMS_ALONG
        while True:
            pieces = -(-length // terms)
            partial = memory.empty((outer, pieces, inner), array.dtype)
            grain = _ELEMENTS_PER_BLOCK // min(terms, length)
            kernel(partial.size, grain, array, partial, length, terms, inner)
            array, length = partial, pieces
            if length == 1:
                break
        shape[first : last + 1] = [1] * (last + 1 - first)
    return array.reshape(shape)
