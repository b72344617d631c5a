"""A categorical distribution made continuous, so that its draws have gradients."""

# ruff: noqa: D102 (`Distribution` documents what is overridden here)

from __future__ import annotations

import math
from collections.abc import Sequence

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.distributions import constraints
from tinygrad_lite.distributions.one_hot_categorical import OverClasses
from tinygrad_lite.distributions.relaxed_bernoulli import Relaxed
from tinygrad_lite.distributions.transforms import ExpTransform
from tinygrad_lite.distributions.utils import broadcast_all, clamp_probs
from tinygrad_lite.ops.random import rand


class ExpRelaxedCategorical(OverClasses):
    """The logarithm of a draw from `RelaxedOneHotCategorical`."""

    has_rsample = True
    support = constraints.real_vector

    def __init__(
        self,
        temperature: Tensor | float,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        (self.temperature,) = broadcast_all(temperature)
        super().__init__(probs, logits, validate_args)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        units = clamp_probs(rand(self._extended_shape(sample_shape), dtype=self.logits.dtype))
        return ((self.logits - (-units.log()).log()) / self.temperature).log_softmax(-1)

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        (classes,) = self.event_shape
        scores = (self.logits - value * self.temperature).log_softmax(-1).sum(-1)
        return scores + math.lgamma(classes) + (classes - 1) * self.temperature.log()


class RelaxedOneHotCategorical(Relaxed):
    """A vector of probabilities, which nears a one-hot draw as `temperature` falls."""

    support = constraints.simplex

    def __init__(
        self,
        temperature: Tensor | float,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        base = ExpRelaxedCategorical(temperature, probs, logits, validate_args)
        super().__init__(base, ExpTransform(), validate_args)
