"""The Pareto distribution."""

# ruff: noqa: D102 (`Distribution` documents what is overridden here)

from __future__ import annotations

from collections.abc import Sequence

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.distributions import constraints
from tinygrad_lite.distributions.distribution import Distribution
from tinygrad_lite.distributions.utils import broadcast_all


class Pareto(Distribution):
    """Values from `scale` up, with a tail that falls as the power `alpha`."""

    has_rsample = True
    arg_constraints = {"alpha": constraints.positive, "scale": constraints.positive}  # noqa: RUF012

    def __init__(
        self, scale: Tensor | float, alpha: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self.scale, self.alpha = broadcast_all(scale, alpha)
        super().__init__(self.scale.shape, (), validate_args)

    @property
    def support(self) -> constraints.Constraint:
        return constraints.greater_than_eq(self.scale)

    @property
    def mean(self) -> Tensor:
        alpha = self.alpha.clamp(min=1)  # below which the mean is infinite
        return self.scale * alpha / (alpha - 1)

    @property
    def mode(self) -> Tensor:
        return self.scale

    @property
    def variance(self) -> Tensor:
        alpha = self.alpha.clamp(min=2)
        return (self.scale / (alpha - 1)).square() * alpha / (alpha - 2)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        waits = self.scale.new_empty(self._extended_shape(sample_shape)).exponential_()
        return self.scale * (waits / self.alpha).exp()

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return (self.alpha / value).log() - self.alpha * (value / self.scale).log()

    def cdf(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return -(self.alpha * (self.scale / value).log()).expm1()

    def icdf(self, value: Tensor) -> Tensor:
        return self.scale * (-(-value).log1p() / self.alpha).exp()

    def entropy(self) -> Tensor:
        return (self.scale / self.alpha).log() + 1 / self.alpha + 1
