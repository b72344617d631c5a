"""Cross-entropy for models that end in probabilities."""

from __future__ import annotations

import math

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.shapes import axis_of
from tinygrad_lite.core.state import array_of
from tinygrad_lite.nn.functional.losses.binary import FLOORED_LOG, LARGEST, outside_unit_interval
from tinygrad_lite.nn.functional.losses.class_targets import (
    at_labels,
    check_several_classes,
    checked_labels,
    kept_labels,
)
from tinygrad_lite.nn.functional.losses.pointwise import Forbidden, PointwiseLoss
from tinygrad_lite.nn.functional.losses.reduction import read_reduction
from tinygrad_lite.ops.creation import ones_like

__all__ = ["categorical_cross_entropy"]

_NOT_PROBABILITIES = "probabilities must be between 0 and 1, got {}; for logits, use cross_entropy"
_CATEGORICAL = PointwiseLoss(
    "categorical_cross_entropy",
    lambda p, y, largest: 0 - y * FLOORED_LOG(p, largest),
    [
        Forbidden(0, outside_unit_interval, _NOT_PROBABILITIES),
        Forbidden(1, outside_unit_interval, "targets must be between 0 and 1, got {}"),
    ],
)


def categorical_cross_entropy(
    probabilities: Tensor, target: Tensor, dim: int = 1, reduction: str = "mean"
) -> Tensor:
    """Return the mean over examples of `-Σ y ln ŷ`, where ŷ are `probabilities` along `dim`.

    The target y has the same shape, and is one-hot or soft; or it holds int64 class indices, and
    lacks `dim`. `dim=0` suits a (classes, examples) layout. A vector is a single example.
    Logarithms are at least -100, as in `binary_cross_entropy`, which this equals for two classes.

    >>> categorical_cross_entropy(tensor([[0.1, 0.9], [0.5, 0.5]]), tensor([1, 0]))
    tensor(0.3993)
    """
    how, p = read_reduction(reduction), array_of(probabilities, "probabilities")
    if p.dtype.kind != "f" or p.ndim == 0:
        raise RuntimeError(
            "probabilities must be floating point and have a class dimension, "
            f"got {p.dtype} of shape {p.shape}"
        )
    axis = 0 if p.ndim == 1 == dim else axis_of(dim, p.ndim)
    check_several_classes(p.shape, axis, "binary_cross_entropy")
    if array_of(target, "target").shape == p.shape:
        operands = (probabilities, target.to(probabilities.dtype), LARGEST[p.dtype])
        if how == "none":
            return _CATEGORICAL(how, *operands).sum(axis)
        return _CATEGORICAL(how, *operands, count=math.prod(p.shape[:axis] + p.shape[axis + 1 :]))

    _, labels = kept_labels(checked_labels(p.shape, axis, target), p.shape[axis], None)
    # Logits passed by mistake may well look like probabilities at the labels alone.
    for extreme in (p.min(initial=0), p.max(initial=0)):
        if outside_unit_interval(extreme):
            raise RuntimeError(f"{_CATEGORICAL.name}: {_NOT_PROBABILITIES.format(extreme)}")
    chosen = at_labels(probabilities, labels, axis)
    return _CATEGORICAL(how, chosen, ones_like(chosen), LARGEST[p.dtype])
