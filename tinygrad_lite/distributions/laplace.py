"""The Laplace distribution."""

# ruff: noqa: D102 (`Distribution` documents what is overridden here)

from __future__ import annotations

from collections.abc import Sequence

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.dtypes import finfo
from tinygrad_lite.distributions.location_scale import LocationScale


class Laplace(LocationScale):
    """A density that falls exponentially on both sides of `loc`."""

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return 2 * self.scale.square()

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self._quantile(self._blank(sample_shape).uniform_(finfo(self.loc.dtype).eps - 1, 1))

    def log_prob(self, value: Tensor) -> Tensor:
        return -self._standardised(value).abs() - (2 * self.scale).log()

    def cdf(self, value: Tensor) -> Tensor:
        z = self._standardised(value)
        tail = z.where(z < 0, -z).exp() / 2  # `abs` would have no gradient at 0
        return tail.where(z < 0, 1 - tail)

    def icdf(self, value: Tensor) -> Tensor:
        return self._quantile(2 * value - 1)

    def _quantile(self, signed: Tensor) -> Tensor:
        return self.loc - self.scale * signed.sign() * (-signed.abs()).log1p()

    def entropy(self) -> Tensor:
        return 1 + (2 * self.scale).log()
