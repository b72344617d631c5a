"""Presenting stacks of queries, keys and values to the attention kernel, without copying them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.attention.attention_loops import Arrays, attention
from tinygrad_lite.kernels.matmul import rounded
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime.memory import ceil_div
from tinygrad_lite.kernels.runtime.planner import Planner
from tinygrad_lite.kernels.simd.lanes import VECTOR_BYTES

_BLOCK_ROWS = 96
_CACHED_BYTES = 1 << 18  # a block of weights larger than this has half the rows
_WORTH_A_THREAD = 1 << 17  # in multiply-adds


def _with_contiguous_rows(x: Any) -> Any:
    if x is None:
        return None
    whole_steps = not any(stride % x.itemsize for stride in x.strides)
    adjacent = x.shape[-1] == 1 or x.strides[-1] == x.itemsize
    return x if whole_steps and adjacent else copies.copy(x)


def attend(
    planner: Planner, arrays: Arrays, causal: bool, scale: float, rounding: bool = False
) -> None:
    """Plan to fill `arrays.out`, or else the gradients. What is filled has contiguous rows."""
    arrays = Arrays(*map(_with_contiguous_rows, arrays))
    (*batch, queries, value_depth), (keys, depth) = arrays.out.shape, arrays.key.shape[-2:]
    dtype, itemsize, threads = arrays.out.dtype, arrays.out.itemsize, settings.threads
    table = np.zeros((len(batch) + 1, len(arrays)), np.int64)
    for column, array in enumerate(arrays):
        for axis in range(0 if array is None else 1 - array.ndim, 0):
            table[axis, column] = array.strides[axis - 1] // itemsize * (array.shape[axis - 1] > 1)
    steps = planner.constant([*batch, *table.flat], np.int64)

    # An odd number of cache lines spreads the rows over the cache's sets.
    pitch = (ceil_div(keys * itemsize, VECTOR_BYTES) | 1) * VECTOR_BYTES // itemsize
    long_rows = _BLOCK_ROWS * pitch * itemsize > _CACHED_BYTES
    height = min(queries, _BLOCK_ROWS // 2 if long_rows or causal else _BLOCK_ROWS)
    backward, matrices = arrays.query_grad is not None, math.prod(batch)
    items = matrices if backward else matrices * ceil_div(queries, height)
    work = matrices * (queries + 4) * keys * (depth + value_depth) * (3 if backward else 1)
    # Spare tasks let the other threads make up for one that is held back, but each needs scratch.
    most = threads if long_rows or threads == 1 else 4 * threads
    tasks = max(1, min(items, most, work // _WORTH_A_THREAD))
    sizes = (queries, keys, depth, value_depth), (len(batch), causal, height, pitch, items, tasks)
    scratch = planner.empty((tasks, 1 + backward, height, pitch), dtype)
    rounding = rounding and rounded.pays(queries, keys, min(depth, value_depth), dtype)
    planner.launch(attention(dtype, rounding), tasks, 1, arrays, scratch, steps, sizes, scale)
