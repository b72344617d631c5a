"""Losses that want the right classes to score a margin above all the others."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import dtypes
from tinygrad_lite.core.modes import quiet
from tinygrad_lite.core.op import KernelResult, Op, apply
from tinygrad_lite.core.plan import Wanted
from tinygrad_lite.core.state import array_of, wrap
from tinygrad_lite.kernels.elementwise.scaling import scaled
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.rows import multiclass_margin_loops as compiled
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.kernels.runtime.routine import Routine
from tinygrad_lite.nn.functional.losses.class_targets import at_labels, check_class_weight
from tinygrad_lite.nn.functional.losses.reduction import Reduction, read_reduction, reduced
from tinygrad_lite.ops.arithmetic import weighted
from tinygrad_lite.ops.selection import where

__all__ = ["multi_margin_loss", "multilabel_margin_loss"]

_LABELS = dtypes.int64.numpy
_SCORES_PER_BLOCK = 1 << 13
_MOST_BLOCKS = 64  # each has room of its own for a row


def _listed(labels: Array, classes: int, several: bool) -> Array:
    """Return which entries precede their row's first -1. Raises on a bad label."""
    wrong = labels[(labels < -several) | (labels >= classes)]
    if wrong.size:
        raise RuntimeError(
            f"target {wrong[0]} is out of range. With {classes} classes, a label must be "
            f"from 0 to {classes - 1}" + (", or -1 to end the list" if several else "")
        )
    listed: Array = np.logical_and.accumulate(labels >= 0, axis=1)
    return listed


def _definition(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None,
    several: bool,
    power: int,
    margin: float,
    reduction: Reduction,
) -> Tensor:
    classes = input.shape[-1] if input.ndim else 1
    # Halves, whose differences cannot overflow.
    x = input.double().reshape(-1, classes) * 0.5
    labels = target._array.reshape(len(x), classes if several else 1)
    listed = _listed(labels, classes, several)
    rivals = np.ones(x.shape, bool)
    rivals[listed.nonzero()[0], labels[listed]] = False

    # A NaN reaches the loss and the gradient even if it is in no pair.
    losses = (where(x.isnan(), x, 0) ** 2).sum(1)
    for place in range(listed.sum(1).max(initial=0)):
        label = np.where(listed[:, place], labels[:, place], 0)
        excess = x - at_labels(x, label, 1)[:, None] + margin / 2
        hinge = where(wrap(rivals & listed[:, place, None]) & ~(excess <= 0), excess, 0)
        terms = (hinge / classes if power == 1 else hinge / classes * hinge).sum(1)
        losses = losses + (terms if weight is None else weighted(weight.double()[label], terms))
    losses = losses.reshape(target.shape[:-1] if several else target.shape)
    return (reduced(losses, reduction) * (2 if power == 1 else 4)).to(input.dtype)


def _kernel(
    wanted: Wanted,
    x: Array,
    target: Array,
    weight: Array | None,
    several: bool,
    power: int,
    margin: float,
    reduction: Reduction,
) -> KernelResult:
    if not x.size or not x.ndim or wanted[2]:
        return None
    classes, dtype = x.shape[-1], x.dtype
    rows = x.size // classes
    grain = max(_SCORES_PER_BLOCK // classes, rows // _MOST_BLOCKS) + 1
    stride = (classes + 31) & -16  # whole vectors, and a cache line between threads
    room = memory.empty((rows // grain + 1, stride), dtype)
    slope: Any = memory.empty(x.shape, dtype) if any(wanted) else None
    values = None
    if reduction == "none":
        values = memory.empty(target.shape[:-1] if several else target.shape, dtype)
    if weight is not None:
        weight = copies.contiguous(weight)
    total = compiled.hinges(dtype)(
        rows,
        grain,
        (copies.contiguous(x), weight, slope, values, room),
        copies.contiguous(target),
        (classes, classes if several else 1, -several, grain, stride),
        (power, margin, 1 / (x.size if reduction == "mean" else classes)),
    )
    if not math.isfinite(total):
        return None
    if values is None:
        return np.array(total, dtype), lambda grad: scaled([slope], grad)
    by_row = (*x.shape[:-1], 1)
    return values, lambda grad: [quiet().run(np.multiply, slope, grad.reshape(by_row), slope)]


_MULTI_MARGIN = Op("multi_margin_loss", Routine(driver=_kernel), definition=_definition)
_MULTILABEL_MARGIN = Op("multilabel_margin_loss", Routine(driver=_kernel), definition=_definition)


def _checked_arrays(input: Tensor, target: Tensor) -> tuple[Array, Array]:
    x, labels = array_of(input), array_of(target, "target")
    if x.dtype.kind != "f":
        raise NotImplementedError(f"scores must be floating point, got {x.dtype}; use .float()")
    if x.ndim > 2 or x.shape[-1:] == (0,):
        raise RuntimeError(f"scores must have shape (C,) or (N, C) with C > 0, got {x.shape}")
    if labels.dtype != _LABELS:
        raise RuntimeError(f"class indices must be int64, got {labels.dtype}; use target.long()")
    return x, labels


def check_margin_options(p: int, weight: Tensor | None) -> None:
    """Check the options of `multi_margin_loss` as far as can be done without an input."""
    if p not in (1, 2):
        raise ValueError(f"p must be 1 or 2, got {p}")
    if weight is not None and array_of(weight, "weight").ndim != 1:
        raise ValueError(f"weight must have one dimension, got shape {weight._array.shape}")


def multi_margin_loss(
    input: Tensor,
    target: Tensor,
    p: int = 1,
    margin: float = 1.0,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Return the mean over rows of `Σ max(0, margin - x[y] + x[i]) ** p / C`, for all i but y.

    `input` holds scores of shape (C,) or (N, C), and `target` each row's class y. `p` is 1 or 2.
    `weight[y]` scales a row, and the mean still divides by N (Weston and Watkins, 1999).

    Raises RuntimeError for a label out of range.

    >>> multi_margin_loss(tensor([[0.5, 1.0, -1.0, 2.0]]), tensor([1]))
    tensor(0.6250)
    """
    how = read_reduction(reduction, size_average, reduce)
    check_margin_options(p, weight)
    x, labels = _checked_arrays(input, target)
    if labels.ndim > 1 or labels.size != (len(x) if x.ndim == 2 else 1):
        raise RuntimeError(
            f"input of shape {x.shape} needs class indices of shape {x.shape[:-1]}, "
            f"got a target of shape {labels.shape}"
        )
    if weight is not None:
        check_class_weight(weight, x.shape[-1] if x.ndim else 1, input)
    return apply(_MULTI_MARGIN, input, target, weight, False, int(p), float(margin), how)


def multilabel_margin_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Return the mean over rows of `Σ max(0, 1 - x[y] + x[i]) / C`, for labels y and other i.

    `input` holds scores of shape (C,) or (N, C). `target` has the same shape, and lists each
    row's labels, up to the first -1.

    Raises RuntimeError for a label out of range.

    >>> multilabel_margin_loss(tensor([[0.5, 1.0, -1.0, 2.0]]), tensor([[1, 3, -1, 0]]))
    tensor(0.1250)
    """
    how = read_reduction(reduction, size_average, reduce)
    x, labels = _checked_arrays(input, target)
    if (labels.shape or (1,)) != (x.shape or (1,)):
        raise RuntimeError(
            f"target must list each row's labels, padded with -1 to the input's shape {x.shape}, "
            f"got shape {labels.shape}"
        )
    return apply(_MULTILABEL_MARGIN, input, target, None, True, 1, 1.0, how)
