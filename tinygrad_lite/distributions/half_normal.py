"""Distributions of magnitudes."""

# ruff: noqa: D102 (`Distribution` documents what is overridden here)

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.distributions import constraints
from tinygrad_lite.distributions.distribution import Distribution
from tinygrad_lite.distributions.normal import Normal
from tinygrad_lite.distributions.utils import broadcast_all
from tinygrad_lite.ops.creation import full_like


class Folded(Distribution):
    """The magnitude of a draw from `_family`, centred on 0."""

    has_rsample = True
    arg_constraints = {"scale": constraints.positive}  # noqa: RUF012
    support = constraints.nonnegative
    _family: Any

    def __init__(self, scale: Tensor | float, validate_args: bool | None = None) -> None:
        (self.scale,) = broadcast_all(scale)
        super().__init__(self.scale.shape, (), validate_args)

    @property
    def base_dist(self) -> Distribution:
        """The distribution with both signs."""
        whole: Distribution = self._family(0, self.scale, validate_args=False)
        return whole

    @property
    def mode(self) -> Tensor:
        return full_like(self.scale, 0)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.base_dist.rsample(sample_shape).abs()

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return (self.base_dist.log_prob(value) + math.log(2)).masked_fill(value < 0, -math.inf)

    def cdf(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return 2 * self.base_dist.cdf(value) - 1

    def icdf(self, value: Tensor) -> Tensor:
        return self.base_dist.icdf((1 + value) / 2)

    def entropy(self) -> Tensor:
        return self.base_dist.entropy() - math.log(2)


class HalfNormal(Folded):
    """The magnitude of a normal value with mean 0."""

    _family = Normal

    @property
    def mean(self) -> Tensor:
        return self.scale * math.sqrt(2 / math.pi)

    @property
    def variance(self) -> Tensor:
        return self.scale.square() * (1 - 2 / math.pi)
