"""Presenting stacks of queries, keys and values to the attention kernel, without copying them."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.attention import attention_loops as compiled
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.memory import Array

_BLOCK_ROWS = 96
_CACHED_BYTES = 1 << 18  # a block of weights larger than this has half the rows
_WORTH_A_THREAD = 1 << 17  # in multiply-adds
_NO_GRADIENTS = (None, None, None)


def attend(
    inputs: Sequence[Array | None],
    causal: bool,
    scale: float,
    out: Array,
    grads: Sequence[Array | None] = _NO_GRADIENTS,
) -> None:
    """Fill `out`. Or, given the output's gradient as `out`, fill `grads`.

    `inputs` are the query, key, value, additive mask and dropout factors, of which the last two
    may be None. None is empty, and their batch axes broadcast to those of `out`. `grads` are for
    the query, key and value, and have the whole batch. What is filled has contiguous rows.
    """
    arrays = [*inputs, out, *grads]
    layouts: list[Any] = []
    for place, array in enumerate(arrays):
        if array is None:
            layouts.append(None)
            continue
        if (array.strides[-1] != out.itemsize and array.shape[-1] > 1) or not array.flags.aligned:
            arrays[place] = array = copies.copy(array)
        layouts.append((array.shape, array.strides))
    parts, room, steps, plan = _plan(tuple(layouts), out.itemsize, causal, settings.threads)
    kernel = compiled.attention(out.dtype)
    kernel(parts, 1, tuple(arrays), memory.empty(room, out.dtype), steps, plan, scale)


@functools.lru_cache(maxsize=1024)
def _plan(layouts: tuple[Any, ...], itemsize: int, causal: bool, threads: int) -> tuple[Any, ...]:
    """Return the number of parts, the shape of their scratch space, and the kernel's layout."""
    (*batch, queries, value_depth), (keys, depth) = layouts[5][0], layouts[1][0][-2:]
    table = []
    for layout in layouts:
        shape, strides = layout or ((), ())
        own = [step // itemsize * (size > 1) for size, step in zip(shape, strides, strict=True)]
        table.append([0] * (len(batch) + 2 - max(len(own), 1)) + own[:-1])
    steps = np.array([*batch, *np.transpose(table).flat], np.int64)

    # An odd number of cache lines spreads the rows over the cache's sets.
    pitch = (-(-keys * itemsize // 64) | 1) * 64 // itemsize
    long_rows = _BLOCK_ROWS * pitch * itemsize > _CACHED_BYTES
    height = min(queries, _BLOCK_ROWS // 2 if long_rows or causal else _BLOCK_ROWS)
    backward, matrices = layouts[6] is not None, math.prod(batch)
    items = matrices if backward else matrices * -(-queries // height)
    work = matrices * (queries + 4) * keys * (depth + value_depth) * (3 if backward else 1)
    # Spare parts let the other threads make up for one that is held back, but each needs room.
    most = threads if long_rows or threads == 1 else 4 * threads
    parts = max(1, min(items, most, work // _WORTH_A_THREAD))
    plan = (queries, keys, depth, value_depth), (len(batch), causal, height, pitch, items, parts)
    return parts, (parts, 1 + backward, height, pitch), steps, plan
