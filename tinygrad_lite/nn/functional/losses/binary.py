"""Losses for yes-or-no targets, and their kin for probabilities over several classes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.dtypes import FLOATING
from tinygrad_lite.core.shapes import axis_of
from tinygrad_lite.core.state import array_of
from tinygrad_lite.nn.functional.losses.class_targets import (
    at_labels,
    check_several_classes,
    kept_labels,
)
from tinygrad_lite.nn.functional.losses.pointwise import Forbidden, PointwiseLoss
from tinygrad_lite.nn.functional.losses.reduction import read_reduction
from tinygrad_lite.ops.activations import SOFTPLUS
from tinygrad_lite.ops.arithmetic import WEIGH, weighted
from tinygrad_lite.ops.creation import ones_like
from tinygrad_lite.ops.half_precision import rounding_once
from tinygrad_lite.ops.promotions import LARGEST
from tinygrad_lite.ops.selection import WHERE
from tinygrad_lite.ops.transcendental import LOGISTIC, floating

__all__ = [
    "binary_cross_entropy", "binary_cross_entropy_with_logits", "categorical_cross_entropy",
    "multilabel_soft_margin_loss",
]  # fmt: skip

_LOG_FLOOR = -100
_SMALLEST_DIVISOR = 1e-12


def _largest(x: Any) -> float:
    """Return the largest number of the dtype in which an array is computed."""
    return LARGEST["d" if x.itemsize == 8 else "f"]


def _finite_ratio(grad: Any, p: Any, largest: Any) -> Any:
    """Return grad / p where that is at most `largest`, and otherwise PyTorch's finite stand-in."""
    return grad / WHERE((abs(grad) >= p * largest) & (p < _SMALLEST_DIVISOR), _SMALLEST_DIVISOR, p)


# The floor is on the value alone. The gradient stays true, so that a hopeless guess can recover.
FLOORED_LOG = floating(
    "log",
    lambda p, largest: np.maximum(np.log(p), _LOG_FLOOR),
    lambda grad, p, largest: _finite_ratio(grad, p, largest),
)
FLOORED_LOG_OF_COMPLEMENT = floating(
    "log1p",
    lambda p, largest: np.maximum(np.log1p(-p), _LOG_FLOOR),
    lambda grad, p, largest: -_finite_ratio(grad, 1 - p, largest),
)


def outside_unit_interval(x: Any) -> Any:
    """Tell which elements are not probabilities. NaN passes, and comes out as NaN."""
    return (x < 0) | (x > 1)


BAD_TARGET = Forbidden(
    1,
    outside_unit_interval,
    "targets must be between 0 and 1, got {}; for labels of -1 and 1, use (target + 1) / 2",
)
_BAD_INPUT = Forbidden(
    0,
    outside_unit_interval,
    "all elements of input should be between 0 and 1, got {}; "
    "for raw scores, use binary_cross_entropy_with_logits",
)


def _from_probabilities(p: Tensor, y: Tensor, weight: Tensor | None, largest: float) -> Tensor:
    likelihood = y * FLOORED_LOG(p, largest) + (1 - y) * FLOORED_LOG_OF_COMPLEMENT(p, largest)
    return weighted(weight, 0 - likelihood)


def check_binary_target(input: Tensor, target: Tensor, *weights: Tensor | None) -> None:
    """Require a floating target of the input's shape, and weights that are tensors."""
    for weight in weights:
        if weight is not None:
            array_of(weight, "weight")
    x, y = array_of(input), array_of(target, "target")
    if x.shape != y.shape:
        raise ValueError(
            f"Target size {y.shape} must be the same as input size {x.shape}; "
            "use squeeze(), unsqueeze() or view_as()"
        )
    if x.dtype.kind not in FLOATING or y.dtype.kind not in FLOATING:
        raise RuntimeError(
            f"input and target must be floating point, got {x.dtype} and {y.dtype}; use .float()"
        )


def _check_probabilities(input: Tensor, target: Tensor, weight: Tensor | None, _: Any) -> None:
    check_binary_target(input, target, weight)
    if target.dtype != input.dtype:
        raise RuntimeError(f"target must be {input.dtype} like the input, got {target.dtype}")


_BCE = PointwiseLoss(
    "binary_cross_entropy",
    _from_probabilities,
    [_BAD_INPUT, BAD_TARGET],
    check=_check_probabilities,
)


def binary_cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Return the mean of `-(y ln p + (1 - y) ln(1 - p))` for probabilities p and targets y.

    Each logarithm is at least -100. The gradient is the true one wherever the dtype can hold
    it, and finite everywhere. `weight` multiplies each element's loss.

    Shapes: input and a floating target (*), to which `weight` broadcasts.
    The result is a scalar, or with `reduction="none"` (*).

    >>> F.binary_cross_entropy(torch.tensor([0.9, 0.9]), torch.tensor([1.0, 0.0]), reduction="none")
    tensor([0.1054, 2.3026])
    """
    how = read_reduction(reduction, size_average, reduce)
    return _BCE(how, input, target, weight, _largest(array_of(input)))


# Two terms that neither overflow nor cancel. In y their gradients would, so it has a rule.
_LOGISTIC_LOSS = floating(
    "binary_cross_entropy_with_logits",
    lambda x, y: WEIGH(y, SOFTPLUS(-x)) + WEIGH(1 - y, SOFTPLUS(x)),
    lambda grad, x, y: grad * ((1 - y) * LOGISTIC(x) - y * LOGISTIC(-x)),
    lambda grad, x: WEIGH(grad, -x),
)


def logistic_loss(x: Tensor, y: Tensor, weight: Any = None, pos_weight: Any = None) -> Tensor:
    """Return each element's binary cross-entropy, for logits `x`."""
    if pos_weight is None:
        return weighted(weight, _LOGISTIC_LOSS(x, y))
    # The weight goes in first, as a small one may save a term from overflowing.
    positive, negative = weighted(weight, pos_weight * y), weighted(weight, 1 - y)
    return weighted(positive, SOFTPLUS(-x)) + weighted(negative, SOFTPLUS(x))


_WITH_LOGITS = PointwiseLoss(
    "binary_cross_entropy_with_logits",
    logistic_loss,
    [BAD_TARGET],
    weight=2,
    check=check_binary_target,
)
_MULTILABEL = PointwiseLoss("multilabel_soft_margin_loss", logistic_loss, [BAD_TARGET], weight=2)


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """Return `binary_cross_entropy` of `sigmoid(input)`, exactly for logits of any size.

    For a logit x and a target y, that is `y softplus(-x) + (1 - y) softplus(x)`, and its gradient
    is `sigmoid(x) - y`. `pos_weight` multiplies the first term, and `weight` both.

    Shapes: input and a floating target (*), to which `weight` and `pos_weight` broadcast.
    The result is a scalar, or with `reduction="none"` (*).

    >>> logits = torch.tensor([0.0, 3.0, -3.0])
    >>> F.binary_cross_entropy_with_logits(logits, torch.ones(3), reduction="none")
    tensor([0.6931, 0.0486, 3.0486])
    """
    how = read_reduction(reduction, size_average, reduce)
    return _WITH_LOGITS(how, input, target, weight, pos_weight)


def multilabel_soft_margin_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Return `binary_cross_entropy_with_logits`, averaged over the last dimension for each row.

    The target is 1 for each class that an example has, and 0 for the others.

    Shapes: input and target (*, C), and `weight` (C,).
    The result is a scalar, or with `reduction="none"` (*).

    >>> F.multilabel_soft_margin_loss(torch.tensor([[3.0, -3.0, 3.0]]), torch.tensor([[1.0, 0, 1]]))
    tensor(0.0486)
    """
    how, shape = read_reduction(reduction, size_average, reduce), array_of(input).shape
    if not shape:
        raise IndexError(
            "multilabel_soft_margin_loss needs input of shape (*, C), got a 0-d tensor"
        )
    if how == "none":
        return _MULTILABEL(how, input, target, weight).div(shape[-1]).sum(-1)
    return _MULTILABEL("mean", input, target, weight, count=shape[-1] if how == "sum" else None)


_NOT_PROBABILITIES = "probabilities must be between 0 and 1, got {}; for logits, use cross_entropy"
_CATEGORICAL = PointwiseLoss(
    "categorical_cross_entropy",
    lambda p, y, largest: 0 - y * FLOORED_LOG(p, largest),
    [
        Forbidden(0, outside_unit_interval, _NOT_PROBABILITIES),
        Forbidden(1, outside_unit_interval, "targets must be between 0 and 1, got {}"),
    ],
)


@rounding_once
def categorical_cross_entropy(
    probabilities: Tensor, target: Tensor, dim: int = 1, reduction: str = "mean"
) -> Tensor:
    """Return the mean over examples of `-Σ y ln ŷ`, where ŷ are `probabilities` along `dim`.

    The target y is one-hot or soft, or holds int64 class indices. Logarithms are at least -100, as
    in `binary_cross_entropy`, which this equals for two classes.

    Shapes: probabilities (N, C, *), (C, N) with `dim=0`, or (C,) for one example. The target has
    that shape, without C if it holds indices.
    The result is a scalar, or with `reduction="none"` (N, *).

    >>> F.categorical_cross_entropy(torch.tensor([[0.1, 0.9], [0.5, 0.5]]), torch.tensor([1, 0]))
    tensor(0.3993)
    """
    how, p = read_reduction(reduction), array_of(probabilities, "probabilities")
    if p.dtype.kind not in FLOATING or p.ndim == 0:
        raise RuntimeError(
            "probabilities must be floating point and have a class dimension, "
            f"got {p.dtype} of shape {p.shape}"
        )
    axis = 0 if p.ndim == 1 == dim else axis_of(dim, p.ndim)
    check_several_classes(p.shape, axis, "binary_cross_entropy")
    if array_of(target, "target").shape == p.shape:
        operands = (probabilities, target.to(probabilities.dtype), _largest(p))
        if how == "none":
            return _CATEGORICAL(how, *operands).sum(axis)
        return _CATEGORICAL(how, *operands, count=math.prod(p.shape[:axis] + p.shape[axis + 1 :]))

    _, labels = kept_labels(probabilities, axis, target, None)
    # Logits passed by mistake may well look like probabilities at the labels alone.
    for extreme in (p.min(initial=0), p.max(initial=0)):
        if outside_unit_interval(extreme):
            raise RuntimeError(f"{_CATEGORICAL.name}: {_NOT_PROBABILITIES.format(extreme)}")
    chosen = at_labels(probabilities, labels, axis)
    return _CATEGORICAL(how, chosen, ones_like(chosen), _largest(p))
