"""A Bernoulli distribution made continuous, so that its draws have gradients."""

# ruff: noqa: D102 (`Distribution` documents what is overridden here)

from __future__ import annotations

from collections.abc import Sequence

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.distributions import constraints
from tinygrad_lite.distributions.bernoulli import Trials
from tinygrad_lite.distributions.transformed_distribution import TransformedDistribution
from tinygrad_lite.distributions.transforms import SigmoidTransform
from tinygrad_lite.distributions.utils import broadcast_all, clamp_probs
from tinygrad_lite.nn.functional import logsigmoid
from tinygrad_lite.ops.random import rand


class LogitRelaxedBernoulli(Trials):
    """The log odds of a draw from `RelaxedBernoulli`."""

    has_rsample = True
    support = constraints.real

    def __init__(
        self,
        temperature: Tensor | float,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        (self.temperature,) = broadcast_all(temperature)
        super().__init__(probs, logits, validate_args)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        units = rand(self._extended_shape(sample_shape), dtype=self.logits.dtype)
        return (self.logits + clamp_probs(units).logit()) / self.temperature

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        noise = value * self.temperature - self.logits
        return self.temperature.log() + logsigmoid(noise) + logsigmoid(-noise)


class Relaxed(TransformedDistribution):
    """A transformed distribution that shows the parameters of its base."""

    temperature = property(lambda self: self.base_dist.temperature)
    probs = property(lambda self: self.base_dist.probs)
    logits = property(lambda self: self.base_dist.logits)


class RelaxedBernoulli(Relaxed):
    """A number between 0 and 1, which nears a Bernoulli draw as `temperature` falls."""

    def __init__(
        self,
        temperature: Tensor | float,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        base = LogitRelaxedBernoulli(temperature, probs, logits, validate_args)
        super().__init__(base, SigmoidTransform(), validate_args)
