"""The log-normal distribution."""

# ruff: noqa: D102 (`Distribution` documents what is overridden here)

from __future__ import annotations

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.distributions.normal import Normal
from tinygrad_lite.distributions.transformed_distribution import TransformedDistribution
from tinygrad_lite.distributions.transforms import ExpTransform


class LogNormal(TransformedDistribution):
    """The exponential of a normal value with mean `loc` and standard deviation `scale`."""

    base_dist: Normal

    def __init__(
        self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None
    ) -> None:
        super().__init__(Normal(loc, scale, validate_args), ExpTransform(), validate_args)

    @property
    def loc(self) -> Tensor:
        """The mean of the logarithm."""
        return self.base_dist.loc

    @property
    def scale(self) -> Tensor:
        """The standard deviation of the logarithm."""
        return self.base_dist.scale

    @property
    def mean(self) -> Tensor:
        return (self.loc + self.base_dist.variance / 2).exp()

    @property
    def mode(self) -> Tensor:
        return (self.loc - self.base_dist.variance).exp()

    @property
    def variance(self) -> Tensor:
        return self.base_dist.variance.expm1() * self.mean.square()

    def entropy(self) -> Tensor:
        return self.base_dist.entropy() + self.loc
