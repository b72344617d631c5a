"""Sums, means and maxima of bags of embeddings."""

from __future__ import annotations

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.state import array_of
from tinygrad_lite.kernels.movement import lookups
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.kernels.runtime.routine import Routine
from tinygrad_lite.nn.functional.embeddings import EMBEDDING, embedding, padding_row
from tinygrad_lite.nn.functional.padding import pad
from tinygrad_lite.ops.creation import arange

__all__ = ["embedding_bag"]


def _bag_of_each(offsets: Array, entries: int) -> Array:
    if len(offsets) and (offsets[0] or offsets[-1] > entries or (offsets[1:] < offsets[:-1]).any()):
        raise RuntimeError(f"offsets must rise from 0 to at most {entries}, got {offsets}")
    return np.bincount(offsets[1:], minlength=entries)[:entries].cumsum()


def _pool(table: Array, index: Array, bags: Array, count: int) -> Array:
    sums = np.zeros((count, table.shape[1]), table.dtype)
    return lookups.put(sums, bags, lookups.Lookup(0), EMBEDDING(table, index, None, False), True)


def _first_maxima(rows: Array, bags: Array, count: int) -> Array:
    """Return the row of each bag's maximum in each column, or `len(rows)` if it is empty."""
    found = np.full((count + 1, rows.shape[1]), len(rows))
    kept = np.flatnonzero(bags < count)
    filled, starts, runs = np.unique(bags[kept], return_index=True, return_inverse=True)
    values = rows[kept]
    best = (values == np.maximum.reduceat(values, starts)[runs]) | np.isnan(values)
    found[filled] = np.minimum.reduceat(np.where(best, kept[:, None], len(rows)), starts)
    return found[:count]


_POOL: Op = Op(
    "embedding_bag",
    Routine(_pool, plan=lookups.plan_pooling),
    [lambda grad, table_shape, index, bags: _POOL(grad, bags, index, table_shape[0])],
    check=EMBEDDING.check,
)
_BAG_OF_EACH = Op("bag_of_each", _bag_of_each)
_FIRST_MAXIMA = Op("bag_maxima", _first_maxima)


def embedding_bag(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None = None,
    max_norm: float | None = None,
    norm_type: float = 2,
    scale_grad_by_freq: bool = False,
    mode: str = "mean",
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Tensor:
    """Look up indices as `embedding` does, and take the "sum", "mean" or "max" of each bag.

    The bags are the rows of a 2-d `input`, or the runs of a 1-d one that start at `offsets`. With
    `include_last_offset`, the last offset is the end. `padding_idx` belongs to no bag, and an empty
    bag gives zeros. `per_sample_weights` scales each row of a sum.

    Shapes: input (N, L), or (total,) with offsets (N,), and weight (V, D) -> (N, D).
    """
    shape, scales = array_of(input).shape, per_sample_weights
    if mode not in ("sum", "mean", "max"):
        raise ValueError(f"mode must be 'sum', 'mean' or 'max', got {mode!r}")
    starts = None if offsets is None else array_of(offsets, "offsets").shape
    if (len(shape), starts and len(starts)) not in ((2, None), (1, 1)):
        raise ValueError(
            "embedding_bag expects a 2-d input alone, or a 1-d one with 1-d offsets, got shapes "
            f"{shape} and {starts}"
        )
    if scales is not None and mode != "sum":
        raise NotImplementedError(f"per_sample_weights needs mode='sum', got {mode!r}")
    if scales is not None and scales.shape != shape:
        raise ValueError(f"per_sample_weights must have shape {shape}, got {tuple(scales.shape)}")
    if offsets is None:
        offsets, include_last_offset = arange(shape[0], device=input.device) * shape[1], False
    if offsets.is_floating_point() or len(offsets) < include_last_offset:
        raise RuntimeError(
            f"offsets must be integers, with the end if it is included, got {offsets}"
        )
    index, count = input.flatten(), len(offsets) - include_last_offset
    bags = apply(_BAG_OF_EACH, offsets, len(index))
    if padding_idx is not None:
        # Padding goes to an extra bag that is dropped, as does whatever follows the last offset.
        bags = bags.masked_fill(index == padding_row(padding_idx, len(weight)), count)
    rows, is_half = weight, array_of(weight, "weight").itemsize == 2  # would be widened whole
    alters_rows = max_norm is not None or scales is not None or scale_grad_by_freq
    if mode == "max" or alters_rows or sparse or is_half:
        rows = embedding(index, rows, padding_idx, max_norm, norm_type, scale_grad_by_freq, sparse)
        index = arange(len(index), device=index.device)
    if mode == "max":
        return pad(rows, (0, 0, 0, 1)).gather(0, apply(_FIRST_MAXIMA, rows.detach(), bags, count))
    rows = rows if scales is None else rows * scales.reshape(-1, 1)
    sums = apply(_POOL, rows, index, bags, count + 1)[:count]
    if mode == "sum":
        return sums
    sizes = bags.new_zeros(count + 1).index_add_(0, bags, bags.new_ones(len(bags)))
    return sums / sizes[:count, None].clamp(min=1)
