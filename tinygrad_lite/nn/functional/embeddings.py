"""Turning indices into vectors, learnt or one-hot."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.builtin_ops import Scattered
from tinygrad_lite.core.modes import no_grad
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.state import array_of
from tinygrad_lite.kernels.movement import copies, lookups
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.kernels.runtime.routine import composed
from tinygrad_lite.ops.arithmetic import DIV
from tinygrad_lite.ops.norms import vector_norm
from tinygrad_lite.ops.selection import WHERE, where

__all__ = ["embedding", "one_hot"]

_ROWS = lookups.Lookup(0)


def _look_up(table: Array, index: Array, padding: int | None, by_frequency: bool) -> Array:
    try:
        return lookups.take(table, index, _ROWS)
    except lookups.OutOfRangeError:
        worst = index.min() if index.min() < 0 else index.max()
        raise IndexError(
            f"embedding: index {worst} is out of range for {len(table)} embeddings; "
            "indices count from 0, and cannot be negative"
        ) from None


def _check(weight: Tensor, input: Tensor, *options: Any) -> None:
    index, table = array_of(input), weight._array
    if index.dtype.kind != "i" or index.itemsize < 4:
        raise RuntimeError(
            f"embedding expects indices of int32 or int64, got {index.dtype}; use .long()"
        )
    if table.ndim != 2:
        raise RuntimeError(f"embedding expects a 2-d weight, got shape {table.shape}")


def _repeats(index: Array, grad: Array) -> Array:
    """Return how often each entry occurs in the index, ready to divide `grad` by."""
    return np.bincount(index.ravel())[index[..., None]].astype(grad.dtype)


def _to_table(grad: Any, index: Any, padding: int | None, by_frequency: bool) -> Any:
    if padding is not None:
        grad = WHERE(index[..., None] == padding, 0, grad)
    if by_frequency:
        grad = DIV(grad, _REPEATS(index, grad))
    return Scattered(grad, index, _ROWS)


_REPEATS = Op("embedding_counts", _repeats)
EMBEDDING = Op("embedding", composed(_look_up), [_to_table], check=_check)


def padding_row(padding_idx: int | None, rows: int) -> int | None:
    """Check `padding_idx`, and count it from the front."""
    if padding_idx is None:
        return None
    if not -rows <= operator.index(padding_idx) < rows:
        raise AssertionError(f"padding_idx must be within the {rows} embeddings, got {padding_idx}")
    return operator.index(padding_idx) % rows


def refuse_sparse(sparse: bool) -> None:
    """Raise if sparse gradients are asked for."""
    if sparse:
        raise NotImplementedError("sparse gradients are not supported; pass sparse=False")


@no_grad()
def _limit_norms(weight: Tensor, index: Tensor, max_norm: float, norm_type: float) -> None:
    rows = apply(EMBEDDING, weight, index, None, False)
    norms = vector_norm(rows, norm_type, 1, keepdim=True)
    weight.index_copy_(0, index, rows * where(norms > max_norm, max_norm / (norms + 1e-7), 1.0))


def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """Replace each index in `input` by that row of `weight`. One outside it raises `IndexError`.

    Row `padding_idx` gets no gradient. With `max_norm`, rows that are looked up and have a larger
    norm are first scaled down to it, in `weight` itself. With `scale_grad_by_freq`, a row's
    gradient is divided by the number of times that `input` lists it.

    Shapes: int32 or int64 input (*) and weight (V, D) -> (*, D).

    >>> F.embedding(torch.tensor([2, 0]), torch.tensor([[0.0, 0.5], [1.0, 1.5], [2.0, 2.5]]))
    tensor([[2.0000, 2.5000],
            [0.0000, 0.5000]])
    """
    table = array_of(weight, "weight")
    refuse_sparse(sparse)
    padding = padding_row(padding_idx, len(table) if table.ndim else 0)
    if max_norm is not None:
        _check(weight, input)
        _limit_norms(weight, input.reshape(-1), max_norm, norm_type)
    return apply(EMBEDDING, weight, input, padding, scale_grad_by_freq)


def _one_hot(indices: Array, classes: int) -> Array:
    if indices.size:
        lowest, highest = lookups.extremes(indices)
        if lowest < 0:
            raise RuntimeError(f"one_hot: class indices must not be negative, got {lowest}")
        if classes == -1:
            classes = highest + 1
        if highest >= classes:
            raise RuntimeError(f"one_hot: class {highest} is not below num_classes, {classes}")
    elif classes <= 0:
        raise RuntimeError(f"one_hot: an empty tensor needs a positive num_classes, got {classes}")
    encoded = copies.zeros((*indices.shape, classes), indices.dtype)
    encoded.put(np.arange(0, encoded.size, classes) + indices.ravel(), 1)
    return encoded


_ONE_HOT = Op("one_hot", _one_hot, sized_by_values=lambda x, classes: classes == -1)


def one_hot(input: Tensor, num_classes: int = -1) -> Tensor:
    """Add a last dimension that holds 1 at each int64 class index, and 0 elsewhere.

    By default there are just enough classes for the largest index.

    Shapes: (*) -> (*, num_classes), in int64.

    >>> F.one_hot(torch.tensor([2, 0]), num_classes=4)
    tensor([[0, 0, 1, 0],
            [1, 0, 0, 0]])
    """
    if array_of(input).dtype != np.int64:
        raise RuntimeError(f"one_hot needs int64 class indices, got {input.dtype}; use .long()")
    return apply(_ONE_HOT, input, operator.index(num_classes))
