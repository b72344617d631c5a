"""The Gumbel distribution."""

# ruff: noqa: D102 (`Distribution` documents what is overridden here)

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.dtypes import finfo
from tinygrad_lite.distributions.location_scale import LocationScale

EULER = float(np.euler_gamma)


class Gumbel(LocationScale):
    """The limit of the largest of many draws."""

    @property
    def mean(self) -> Tensor:
        return self.loc + self.scale * EULER

    @property
    def variance(self) -> Tensor:
        return (math.pi * self.scale).square() / 6

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        limits = finfo(self.loc.dtype)
        return self.icdf(self._blank(sample_shape).uniform_() * (1 - limits.eps) + limits.tiny)

    def log_prob(self, value: Tensor) -> Tensor:
        z = self._standardised(value)
        return -z - (-z).exp() - self.scale.log()

    def cdf(self, value: Tensor) -> Tensor:
        return (-(-self._standardised(value)).exp()).exp()

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc - self.scale * (-value.log()).log()

    def entropy(self) -> Tensor:
        return self.scale.log() + (1 + EULER)
