"""Checking and reading the targets of losses over classes."""

from __future__ import annotations

import operator

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import dtypes
from tinygrad_lite.core.builtin_ops import INDEX
from tinygrad_lite.core.op import apply
from tinygrad_lite.core.state import array_of
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.ops.selection import where

_LABELS = dtypes.int64.numpy


def class_axis(input: Tensor) -> int:
    """Return where the classes lie in scores of shape (C,) or (N, C, ...)."""
    x = array_of(input)
    if x.dtype.kind != "f":
        raise NotImplementedError(
            f"class scores must be floating point, got {x.dtype}; use .float()"
        )
    if x.ndim == 0:
        raise IndexError("class scores must have shape (C,) or (N, C, ...), got a 0-d tensor")
    return 1 if x.ndim > 1 else 0


def checked_labels(shape: tuple[int, ...], axis: int, target: Tensor) -> Tensor:
    """Return int64 class indices, one for each row of scores of the given shape."""
    labels = array_of(target, "target")
    wanted = shape[:axis] + shape[axis + 1 :]
    if labels.shape != wanted:
        if labels.shape == (1,) and not wanted:
            return checked_labels(shape, axis, target.reshape(()))
        other_batch = labels.ndim > 0 and labels.shape[:1] != wanted[:1]
        raise (ValueError if other_batch or labels.ndim == 0 else RuntimeError)(
            f"input of shape {shape} needs class indices of shape {wanted}, "
            f"got a target of shape {labels.shape}"
        )
    if labels.dtype is _LABELS or labels.dtype == _LABELS:
        return target
    if labels.dtype != np.uint8:
        raise RuntimeError(f"class indices must be int64, got {labels.dtype}; use target.long()")
    return target.long()


def check_class_weight(weight: Tensor, classes: int, like: Tensor | None = None) -> None:
    """Require one weight for each class, and if `like` is given, its dtype."""
    array = array_of(weight, "weight")
    if array.shape != (classes,):
        raise RuntimeError(
            f"weight must have one entry for each of {classes} classes, got {array.shape}"
        )
    if like is not None and array.dtype != like._array.dtype:
        raise RuntimeError(f"weight must be {like.dtype} like the input, got {weight.dtype}")


def check_several_classes(shape: tuple[int, ...], axis: int, instead: str) -> None:
    """Refuse probabilities over one class, which are a yes-or-no problem in disguise."""
    if shape[axis] == 1:
        raise RuntimeError(
            f"input of shape {shape} has a single class, whose probability can only be 1; "
            f"for a yes-or-no prediction, use {instead}"
        )


def checked_ignore_index(ignore_index: int) -> int:
    """Return `ignore_index` as a Python integer that a label could equal."""
    index = operator.index(ignore_index)
    if not -(1 << 63) <= index < 1 << 63:
        raise ValueError(f"ignore_index must fit in int64, as labels do, got {index}")
    return index


def kept_labels(target: Tensor, classes: int, ignore_index: int | None) -> tuple[Tensor, Array]:
    """Return which rows count, and the labels with 0 for the rest. Raises on a bad label."""
    kept = target != ignore_index if ignore_index is not None else target == target
    labels = np.where(kept._array, target._array, 0)
    outside = kept._array & ((labels < 0) | (labels >= classes))
    if outside.any():
        raise IndexError(
            f"Target {labels[outside][0]} is out of bounds. With {classes} classes, "
            f"a label must be from 0 to {classes - 1}"
            + ("" if ignore_index is None else f", or the ignore_index {ignore_index}")
        )
    return kept, labels


def at_labels(scores: Tensor, labels: Array, axis: int) -> Tensor:
    """Return each row's score for its label."""
    index: list[Array] = list(np.indices(labels.shape, sparse=True))
    index.insert(axis, labels)
    return apply(INDEX, scores, tuple(index))


def label_weights(weight: Tensor | None, kept: Tensor, labels: Array) -> Tensor:
    """Return each row's weight in float64: its class's, or 1, and 0 if it is ignored."""
    return kept.double() if weight is None else where(kept, weight.double()[labels], 0)
