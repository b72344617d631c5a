"""Student's t distribution."""

# ruff: noqa: D102 (`Distribution` documents what is overridden here)

from __future__ import annotations

import math
from collections.abc import Sequence

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.distributions import constraints
from tinygrad_lite.distributions.chi2 import Chi2
from tinygrad_lite.distributions.location_scale import LocationScale
from tinygrad_lite.distributions.utils import broadcast_all


class StudentT(LocationScale):
    """A bell around `loc` whose tails are heavier the fewer its degrees of freedom, `df`."""

    arg_constraints = {"df": constraints.positive, **LocationScale.arg_constraints}  # noqa: RUF012

    def __init__(
        self,
        df: Tensor | float,
        loc: Tensor | float = 0.0,
        scale: Tensor | float = 1.0,
        validate_args: bool | None = None,
    ) -> None:
        self.df, loc, scale = broadcast_all(df, loc, scale)
        super().__init__(loc, scale, validate_args)

    @property
    def mean(self) -> Tensor:
        return self.loc.masked_fill(self.df <= 1, math.nan)

    @property
    def variance(self) -> Tensor:
        finite = self.scale.square() * self.df / (self.df - 2).masked_fill(self.df <= 2, 1)
        return finite.masked_fill(self.df <= 2, math.inf).masked_fill(self.df <= 1, math.nan)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        noise = self._blank(sample_shape).normal_()
        squares = Chi2(self.df, validate_args=False).rsample(sample_shape)
        return self.loc + self.scale * noise * (squares / self.df).rsqrt()

    def _log_normaliser(self) -> Tensor:
        half = self.df.double() / 2  # the two terms nearly cancel when df is large
        ratio = half.lgamma() - (half + 0.5).lgamma() + (math.tau * half).log() / 2
        return ratio.to(self.scale.dtype) + self.scale.log()

    def log_prob(self, value: Tensor) -> Tensor:
        falloff = (self._standardised(value).square() / self.df).log1p()
        return -(self.df + 1) / 2 * falloff - self._log_normaliser()

    def entropy(self) -> Tensor:
        half = (self.df + 1) / 2
        return self._log_normaliser() + half * (half.digamma() - (self.df / 2).digamma())
