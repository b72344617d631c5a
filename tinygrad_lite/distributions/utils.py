"""Preparing the parameters of a distribution."""

from __future__ import annotations

import functools
import numbers
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.dtypes import dtype, finfo, promote_to_float
from tinygrad_lite.core.modes import enable_grad
from tinygrad_lite.core.op import apply
from tinygrad_lite.ops.creation import tensor
from tinygrad_lite.ops.pointwise import pointwise
from tinygrad_lite.ops.reshaping import broadcast_tensors
from tinygrad_lite.ops.selection import WHERE

Value = TypeVar("Value")

_CLAMPED_LOG = pointwise(
    "clamped_log",
    lambda p, eps: np.log(np.minimum(np.maximum(p, eps), 1 - eps)),
    [lambda grad, p, eps: grad / WHERE((p < eps) | (p > 1 - eps), np.inf, p)],
)
_WEIGHTED_LOG = pointwise(
    "weighted_log",
    lambda weight, log: weight * WHERE(weight == 0, 0, log),
    [lambda grad, log: grad * WHERE(log == -np.inf, 0, log), lambda grad, weight: grad * weight],
    promote_to_float,
)


def lazy_property(method: Callable[[Any], Value]) -> functools.cached_property[Value]:
    """Compute on first use. That is recorded even under `no_grad`, as a later use may need it."""
    return functools.cached_property(enable_grad()(method))


def broadcast_all(*values: Tensor | float) -> tuple[Tensor, ...]:
    """Return tensors of one shape. Numbers take the dtype of the first tensor."""
    shapes = [value._array.shape for value in values if isinstance(value, Tensor)]
    if shapes and shapes == shapes[:1] * len(values):
        return values  # type: ignore[return-value]
    element = next((value.dtype for value in values if isinstance(value, Tensor)), None)
    tensors = []
    for value in values:
        if not isinstance(value, Tensor | numbers.Real):
            raise ValueError(f"expected a Tensor or a number, got {type(value).__name__}")
        tensors.append(value if isinstance(value, Tensor) else tensor(float(value), dtype=element))
    return broadcast_tensors(*tensors)


def sum_last(terms: Tensor, count: int) -> Tensor:
    """Add up over the last `count` dimensions."""
    return terms.sum(tuple(range(-count, 0))) if count else terms


def weighted_log(weight: Tensor, log: Tensor) -> Tensor:
    """Return `weight * log`, which is 0 where the weight is, even if `log` is minus infinity."""
    return apply(_WEIGHTED_LOG, weight, log)


def logits_to_probs(logits: Tensor, is_binary: bool = False) -> Tensor:
    """Return probabilities from log odds if `is_binary`, or else along the last dimension."""
    return logits.sigmoid() if is_binary else logits.softmax(-1)


@functools.cache
def _epsilon(element: dtype) -> float:
    return finfo(element).eps


def clamp_probs(probs: Tensor) -> Tensor:
    """Keep probabilities an epsilon away from 0 and 1."""
    eps = _epsilon(probs.dtype)
    return probs.clamp(eps, 1 - eps)


def probs_to_logits(probs: Tensor, is_binary: bool = False) -> Tensor:
    """Undo `logits_to_probs`, keeping the probabilities an epsilon away from 0 and 1."""
    logs = apply(_CLAMPED_LOG, probs, _epsilon(probs.dtype))
    return logs - (-clamp_probs(probs)).log1p() if is_binary else logs
