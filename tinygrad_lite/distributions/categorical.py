"""The categorical distribution."""

# ruff: noqa: D102 (`Distribution` documents what is overridden here)

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.dtypes import promote_to_float
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.distributions import constraints
from tinygrad_lite.distributions.distribution import Distribution
from tinygrad_lite.distributions.utils import (
    broadcast_all,
    lazy_property,
    logits_to_probs,
    probs_to_logits,
)
from tinygrad_lite.kernels.elementwise.formula import Formula
from tinygrad_lite.kernels.rows import sums
from tinygrad_lite.kernels.runtime.routine import composed
from tinygrad_lite.ops.creation import arange, full
from tinygrad_lite.ops.reductions import SUM
from tinygrad_lite.ops.selection import WHERE


def _over_classes(x: Any) -> Any:
    return SUM(x, (x.ndim - 1,), True)


# An impossible class must not give 0 times infinity.
_weighted = Formula(lambda logits, weight: WHERE(logits == -np.inf, 0, logits) * -weight)


def _entropy(logits: Any, probs: Any) -> Any:
    return sums.total(_weighted(logits, probs), (logits.ndim - 1,)).squeeze(-1)


_ratio, _product = Formula(lambda x, y: x / y), Formula(lambda x, y: x * y)
_centred = Formula(lambda grad, mean, total: (grad - mean) / total)

# A policy makes a tiny distribution at every step, where the number of operations is the cost.
_NORMALISE = Op(
    "normalise",
    composed(lambda x: _ratio(x, _over_classes(x))),
    [lambda grad, x, out: _centred(grad, _over_classes(_product(grad, out)), _over_classes(x))],
    promote_to_float,
)
_ENTROPY = Op(
    "entropy",
    composed(_entropy),
    [
        lambda grad, probs: -grad[..., None] * probs,
        lambda grad, logits: _weighted(logits, grad[..., None]),
    ],
)


class Categorical(Distribution):
    """An index into the last dimension of `probs` or `logits`, which need not be normalised."""

    has_enumerate_support = True
    arg_constraints = {"probs": constraints.simplex, "logits": constraints.real_vector}  # noqa: RUF012
    _given_logits = False

    def __init__(
        self,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        given = logits if probs is None else probs
        if given is None or (probs is not None and logits is not None):
            raise ValueError("Categorical needs either probs or logits, and not both")
        if not isinstance(given, Tensor) or given.ndim == 0:
            raise ValueError(f"Categorical needs a tensor with a dimension of classes, got {given}")
        if probs is None:
            self.logits, self._given_logits = given.log_softmax(-1), True
        else:
            self.probs = apply(_NORMALISE, given)
        *batch_shape, self._classes = given._array.shape
        super().__init__(batch_shape, (), validate_args)

    @lazy_property
    def probs(self) -> Tensor:
        """The probability of each class."""
        return logits_to_probs(self.logits)

    @lazy_property
    def logits(self) -> Tensor:
        """The log probability of each class."""
        return probs_to_logits(self.probs)

    @property
    def support(self) -> constraints.Constraint:
        return constraints.integer_interval(0, self._classes - 1)

    @property
    def mean(self) -> Tensor:
        """NaN, because classes are not quantities. So is the variance."""
        return full(self.batch_shape, math.nan, dtype=self.probs.dtype)

    variance = mean

    @property
    def mode(self) -> Tensor:
        return self.probs.argmax(-1)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        if not sample_shape and len(self.batch_shape) < 2:
            return self.probs.multinomial(1, True).squeeze(-1)
        drawn = self.probs.reshape(-1, self._classes).multinomial(math.prod(sample_shape), True)
        return drawn.t().reshape(self._extended_shape(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        if not (value.ndim or self.batch_shape):
            return self.logits.gather(0, value.long())
        index, logits = value.long().unsqueeze(-1), self.logits
        if value.shape != self.batch_shape:
            index, logits = broadcast_all(index, logits)
            index = index[..., :1]
        return logits.gather(-1, index).squeeze(-1)

    def entropy(self) -> Tensor:
        return apply(_ENTROPY, self.logits, self.probs)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        """Return every class, along a dimension ahead of the batch."""
        return self._enumerate(arange(self._classes), expand)
