"""Turning class indices into vectors."""

from __future__ import annotations

import operator

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.state import array_of
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime.memory import Array

__all__ = ["one_hot"]


def _one_hot(indices: Array, classes: int) -> Array:
    if indices.size:
        lowest, highest = int(indices.min()), int(indices.max())
        if lowest < 0:
            raise RuntimeError(f"one_hot: class indices must not be negative, got {lowest}")
        if classes == -1:
            classes = highest + 1
        if highest >= classes:
            raise RuntimeError(f"one_hot: class {highest} is not below num_classes, {classes}")
    elif classes <= 0:
        raise RuntimeError(f"one_hot: an empty tensor needs a positive num_classes, got {classes}")
    encoded = copies.zeros((*indices.shape, classes), indices.dtype)
    np.put_along_axis(encoded, indices[..., None], 1, -1)
    return encoded


_ONE_HOT = Op("one_hot", _one_hot, sized_by_values=lambda x, classes: classes == -1)


def one_hot(input: Tensor, num_classes: int = -1) -> Tensor:
    """Add a last dimension that holds 1 at each int64 class index, and 0 elsewhere.

    By default there are just enough classes for the largest index.
    """
    if array_of(input).dtype != np.int64:
        raise RuntimeError(f"one_hot needs int64 class indices, got {input.dtype}; use .long()")
    return apply(_ONE_HOT, input, operator.index(num_classes))
