"""Planning cross-entropy and negative log-likelihood. Each finds its gradient with its value."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tinygrad_lite.kernels.elementwise.formula import Loop
from tinygrad_lite.kernels.elementwise.scaling import scaled
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.rows import cross_entropy_loops as loops
from tinygrad_lite.kernels.rows.layout import Rows
from tinygrad_lite.kernels.rows.softmax import plan_log_softmax
from tinygrad_lite.kernels.runtime.buffers import Buffer
from tinygrad_lite.kernels.runtime.launch import Kernel
from tinygrad_lite.kernels.runtime.planner import Planner

_LABELS_PER_BLOCK = 1 << 16
_MOST_SMOOTHED_CLASSES = 1 << 24  # the kernel compares class numbers as floats

# The sum of the products tells whether all of them are finite.
_TARGET_GRADIENT = Loop(
    lambda log_p, weight, share, count: (
        [log_p * ((-share / count) * (1 if weight is None else weight))] * 2
    ),
    summed=True,
)


def plan_cross_entropy(
    planner: Planner,
    wanted: Sequence[bool],
    x: Buffer,
    target: Buffer,
    weight: Buffer | None,
    ignored: int,
    reduction: str,
    smoothing: float,
    divisor: Buffer | None = None,
) -> Any:
    """Plan the loss and the wanted gradients, in one visit to each row."""
    axis, soft = min(x.ndim - 1, 1), target.dtype.kind == "f"
    if smoothing and not soft and x.shape[axis] > _MOST_SMOOTHED_CLASSES:
        return None
    kernel = (loops.with_distributions if soft or smoothing else loops.with_labels)(x.dtype)
    result = _plan(kernel, wanted, x, target, weight, ignored, reduction, smoothing, divisor)
    if result is None or not wanted[1]:
        return result
    count = x.size // x.shape[axis] if divisor is None else divisor
    count = count if reduction == "mean" else 1
    along = None if weight is None else weight.reshape(-1, *[1] * (x.ndim - axis - 1))
    log_p = plan_log_softmax(planner, x, axis)
    return *result, *_TARGET_GRADIENT.plan(planner, (log_p, along, 1 - smoothing, count), [log_p])


def plan_likelihood(planner: Planner, wanted: Sequence[bool], log_p: Buffer, *others: Any) -> Any:
    """Plan `nll_loss` and its gradient."""
    return _plan(loops.likelihood(log_p.dtype), wanted, log_p, *others, whole_examples=True)


def _plan(
    kernel: Kernel,
    wanted: Sequence[bool],
    x: Buffer,
    target: Buffer,
    weight: Buffer | None,
    ignored: int,
    reduction: str,
    smoothing: float = 0.0,
    divisor: Buffer | None = None,
    *,
    whole_examples: bool = False,
) -> Any:
    # Gradients for class weights are rare, and come from the definition.
    if not x.size or any(wanted[2:]):
        return None
    planner, rows, weight = x.planner, Rows(x, min(x.ndim - 1, 1)), copies.contiguous(weight)
    if target.dtype.kind == "f":
        labels, distribution, count = None, target, planner.constant(rows.positions)
    else:
        # This also declines for a label out of range, before any is used as an index.
        labels, distribution, count = (
            copies.contiguous(target),
            None,
            planner.empty((), np.dtype(float)),
        )
        arguments = labels, weight, rows.classes, ignored
        counting = loops.label_weight(x.dtype)
        planner.launch(counting, rows.positions, _LABELS_PER_BLOCK, *arguments, total=count)
    divisor = (count if divisor is None else divisor) if reduction == "mean" else None
    options = loops.Options(labels, weight, ignored, smoothing, divisor)
    total = None if reduction == "none" else planner.empty((), x.dtype)
    gradient, values = rows.launch(
        kernel,
        options,
        distribution,
        wanted[0],
        total is None,
        whole_examples,
        total=total,
        divisor=divisor,
    )
    return values if total is None else total, *[gradient] * wanted[0]


def pull_back(wanted: Sequence[bool], inputs: Any, gradients: Sequence[Any], grad: Any) -> Any:
    """Scale the gradients by the loss's own, which is one for each row if it was not reduced."""
    return scaled(gradients, grad[:, None] if grad.ndim else grad, wanted)
