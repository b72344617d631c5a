"""The Dirichlet distribution."""

# ruff: noqa: D102 (`Distribution` documents what is overridden here)

from __future__ import annotations

from collections.abc import Sequence

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.dtypes import finfo
from tinygrad_lite.distributions import constraints
from tinygrad_lite.distributions.distribution import Distribution
from tinygrad_lite.distributions.gamma import standard_gamma
from tinygrad_lite.nn.functional import one_hot


class Dirichlet(Distribution):
    """Vectors of probabilities, near the shares of `concentration` as far as that is large."""

    has_rsample = True
    arg_constraints = {"concentration": constraints.independent(constraints.positive, 1)}  # noqa: RUF012
    support = constraints.simplex

    def __init__(self, concentration: Tensor, validate_args: bool | None = None) -> None:
        if not isinstance(concentration, Tensor) or not concentration.ndim:
            raise ValueError(
                f"Dirichlet needs a tensor of 1 or more dimensions, got {concentration}"
            )
        self.concentration = concentration
        super().__init__(concentration.shape[:-1], concentration.shape[-1:], validate_args)

    @property
    def mean(self) -> Tensor:
        return self.concentration / self.concentration.sum(-1, True)

    @property
    def mode(self) -> Tensor:
        excess = (self.concentration - 1).clamp(min=0)
        corner = one_hot(self.concentration.argmax(-1), *self.event_shape).to(excess.dtype)
        return corner.where((self.concentration < 1).all(-1, True), excess / excess.sum(-1, True))

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.mean) / (self.concentration.sum(-1, True) + 1)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        a = self.concentration.expand(self._extended_shape(sample_shape))
        # Gamma(a) is Gamma(a + 1) times U ** (1 / a). As logarithms, small ones do not underflow.
        logs = standard_gamma(a + 1).log() - a.new_empty(a.shape).exponential_() / a
        limits = finfo(a.dtype)
        return logs.softmax(-1).clamp(limits.tiny, 1 - limits.eps / 2)

    def _log_normaliser(self) -> Tensor:
        return self.concentration.lgamma().sum(-1) - self.concentration.sum(-1).lgamma()

    def _mean_log(self) -> Tensor:
        return self.concentration.digamma() - self.concentration.sum(-1, True).digamma()

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return (self.concentration - 1).xlogy(value).sum(-1) - self._log_normaliser()

    def entropy(self) -> Tensor:
        return self._log_normaliser() - ((self.concentration - 1) * self._mean_log()).sum(-1)
