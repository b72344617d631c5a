"""The normal distribution."""

# ruff: noqa: D102 (`Distribution` documents what is overridden here)

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.dtypes import promote_to_float
from tinygrad_lite.core.op import apply
from tinygrad_lite.distributions.location_scale import LocationScale
from tinygrad_lite.ops.pointwise import pointwise
from tinygrad_lite.ops.random import randn
from tinygrad_lite.ops.special_functions import ndtri

_LOG_ROOT_TAU = math.log(math.tau) / 2
# Each is one op, since a policy makes a tiny distribution at every step.
_LOG_DENSITY = pointwise(
    "normal_log_prob",
    lambda x, loc, scale: np.square((x - loc) / scale) * -0.5 - np.log(scale) - _LOG_ROOT_TAU,
    [
        lambda grad, x, loc, scale: grad * ((loc - x) / scale) / scale,
        lambda grad, x, loc, scale: grad * ((x - loc) / scale) / scale,
        lambda grad, x, loc, scale: grad * (((x - loc) / scale) ** 2 - 1) / scale,
    ],
    promote_to_float,
)
_ENTROPY = pointwise(
    "normal_entropy",
    lambda scale: np.log(scale) + (0.5 + _LOG_ROOT_TAU),
    [lambda grad, scale: grad / scale],
    promote_to_float,
)


class Normal(LocationScale):
    """The Gaussian with mean `loc` and standard deviation `scale`."""

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def stddev(self) -> Tensor:
        return self.scale

    @property
    def variance(self) -> Tensor:
        return self.scale.square()

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        noise = randn((*sample_shape, *self.batch_shape), dtype=self.loc.dtype)
        return self.loc + noise * self.scale

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return apply(_LOG_DENSITY, value, self.loc, self.scale)

    def cdf(self, value: Tensor) -> Tensor:
        return 0.5 * (1 + (self._standardised(value) / math.sqrt(2)).erf())

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * ndtri(value)

    def entropy(self) -> Tensor:
        return apply(_ENTROPY, self.scale)
