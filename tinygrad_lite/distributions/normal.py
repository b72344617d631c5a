"""The normal distribution."""

# ruff: noqa: D102 (`Distribution` documents what is overridden here)

from __future__ import annotations

import math
from collections.abc import Sequence

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.distributions import constraints
from tinygrad_lite.distributions.distribution import Distribution
from tinygrad_lite.distributions.utils import broadcast_all
from tinygrad_lite.ops.random import randn

_LOG_ROOT_TAU = math.log(math.tau) / 2


class Normal(Distribution):
    """The Gaussian with mean `loc` and standard deviation `scale`."""

    has_rsample = True
    arg_constraints = {"loc": constraints.real, "scale": constraints.positive}  # noqa: RUF012
    support = constraints.real

    def __init__(
        self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self.loc, self.scale = broadcast_all(loc, scale)
        super().__init__(self.loc.shape, (), validate_args)

    @property
    def mean(self) -> Tensor:
        return self.loc

    mode = mean

    @property
    def stddev(self) -> Tensor:
        return self.scale

    @property
    def variance(self) -> Tensor:
        return self.scale.square()

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return (
            self.loc + randn(self._extended_shape(sample_shape), dtype=self.loc.dtype) * self.scale
        )

    def _standardised(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return (value - self.loc) / self.scale

    def log_prob(self, value: Tensor) -> Tensor:
        return self._standardised(value).square() * -0.5 - self.scale.log() - _LOG_ROOT_TAU

    def cdf(self, value: Tensor) -> Tensor:
        """Return the probability of a draw below `value`."""
        return 0.5 * (1 + (self._standardised(value) / math.sqrt(2)).erf())

    def entropy(self) -> Tensor:
        return self.scale.log() + (0.5 + _LOG_ROOT_TAU)
