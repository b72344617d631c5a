"""The half-Cauchy distribution."""

# ruff: noqa: D102 (`Distribution` documents what is overridden here)

from __future__ import annotations

import math

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.distributions.cauchy import Cauchy
from tinygrad_lite.distributions.half_normal import Folded
from tinygrad_lite.ops.creation import full_like


class HalfCauchy(Folded):
    """The magnitude of a Cauchy value centred on 0."""

    _family = Cauchy

    @property
    def mean(self) -> Tensor:
        return full_like(self.scale, math.inf)

    variance = mean
