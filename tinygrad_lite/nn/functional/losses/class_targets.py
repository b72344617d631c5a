"""Checking and reading the targets of losses over classes."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.builtin_ops import INDEX
from tinygrad_lite.core.dtypes import FLOATING
from tinygrad_lite.core.op import apply
from tinygrad_lite.core.state import array_of
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.ops.selection import where


def class_axis(input: Tensor) -> int:
    """Return where the classes lie in scores of shape (C,) or (N, C, ...)."""
    x = array_of(input)
    if x.dtype.kind not in FLOATING:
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
    if labels.dtype not in (np.int64, np.uint8):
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


def kept_labels(x: Tensor, axis: int, target: Tensor, ignored: int | None) -> tuple[Tensor, Array]:
    """Return which rows count, and the labels with 0 for the rest. Raises on a bad label."""
    target, classes = checked_labels(x._array.shape, axis, target), x.shape[axis]
    kept = target != ignored if ignored is not None else target == target
    labels = np.where(kept._array, target._array, 0)
    outside = kept._array & ((labels < 0) | (labels >= classes))
    if outside.any():
        raise IndexError(
            f"Target {labels[outside][0]} is out of bounds. With {classes} classes, "
            f"a label must be from 0 to {classes - 1}"
            + ("" if ignored is None else f", or the ignore_index {ignored}")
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


def check_labels(scores: Tensor, target: Tensor, weight: Any, ignored: int, *_: Any) -> None:
    """Check the arguments of a loss for class indices, reading only shapes and dtypes."""
    checked_labels(array_of(scores).shape, axis := class_axis(scores), target)
    checked_ignore_index(ignored)
    if weight is not None:
        check_class_weight(weight, scores.shape[axis], scores)


def check_smoothing(label_smoothing: float) -> None:
    """Require a share of the uniform distribution from 0 to 1."""
    if not 0 <= label_smoothing <= 1:
        raise RuntimeError(f"label_smoothing must be between 0.0 and 1.0, got {label_smoothing}")


def check_target(
    logits: Tensor, target: Tensor, weight: Any, ignored: int, _: str, smoothing: float, *__: Any
) -> None:
    """Check the arguments of cross-entropy's op, reading only shapes and dtypes."""
    axis, shape = class_axis(logits), logits._array.shape
    checked_ignore_index(ignored)
    check_smoothing(smoothing)
    same_shape = array_of(target, "target").shape == shape
    if not same_shape or (shape == (1,) and not target.is_floating_point()):
        check_labels(logits, target, weight, ignored)
        return
    if not target.is_floating_point():
        raise RuntimeError(
            f"a target of the input's shape {shape} holds probabilities, and must be floating "
            f"point, got {target.dtype}; class indices have no class dimension"
        )
    check_several_classes(shape, axis, "binary_cross_entropy_with_logits")
    if ignored >= 0:
        raise RuntimeError(f"ignore_index={ignored} needs class indices, got probabilities")
    if weight is not None:
        check_class_weight(weight, shape[axis])
