"""The Cauchy distribution."""

# ruff: noqa: D102 (`Distribution` documents what is overridden here)

from __future__ import annotations

import math
from collections.abc import Sequence

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.distributions.location_scale import LocationScale
from tinygrad_lite.ops.creation import full_like


class Cauchy(LocationScale):
    """A bell around `loc` whose tails are too heavy for it to have a mean."""

    @property
    def mean(self) -> Tensor:
        return full_like(self.loc, math.nan)

    @property
    def variance(self) -> Tensor:
        return full_like(self.loc, math.inf)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.loc + self.scale * self._blank(sample_shape).cauchy_()

    def log_prob(self, value: Tensor) -> Tensor:
        return -self._standardised(value).square().log1p() - (math.pi * self.scale).log()

    def cdf(self, value: Tensor) -> Tensor:
        return 0.5 + self._standardised(value).atan() / math.pi

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * (math.pi * (value - 0.5)).tan()

    def entropy(self) -> Tensor:
        return (4 * math.pi * self.scale).log()
