"""Mixtures of distributions of one kind."""

# ruff: noqa: D102 (`Distribution` documents what is overridden here)

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.distributions import constraints
from tinygrad_lite.distributions.categorical import Categorical
from tinygrad_lite.distributions.distribution import Distribution


class _AnyComponent(constraints.Constraint):
    """The values that at least one component can draw."""

    def __init__(self, each: constraints.Constraint) -> None:
        self._each, self.event_dim = each, each.event_dim

    def check(self, value: Tensor) -> Tensor:
        return self._each.check(value.unsqueeze(-1 - self.event_dim)).any(-1)


class MixtureSameFamily(Distribution):
    """A draw from one of the components along the last batch dimension, chosen at random."""

    def __init__(
        self,
        mixture_distribution: Categorical,
        component_distribution: Distribution,
        validate_args: bool | None = None,
    ) -> None:
        weights, components = mixture_distribution, component_distribution
        if not (isinstance(weights, Categorical) and isinstance(components, Distribution)):
            raise ValueError(
                f"expected a Categorical and a Distribution, got {weights} and {components}"
            )
        given, batch = (*weights.batch_shape, weights._classes), components.batch_shape
        pairs = zip(reversed(given), reversed(batch), strict=False)
        if batch[-1:] != given[-1:] or not all(a == b or 1 in (a, b) for a, b in pairs):
            raise ValueError(
                f"weights of shape {given} do not fit components in a batch of {batch}"
            )
        self.mixture_distribution, self.component_distribution = weights, components
        self._axis = -1 - len(components.event_shape)
        super().__init__(batch[:-1], components.event_shape, validate_args)

    @property
    def support(self) -> constraints.Constraint:
        each = self.component_distribution.support
        unbounded = getattr(each, "base_constraint", each) is constraints.real  # quicker to check
        return each if unbounded else _AnyComponent(each)

    def _average(self, values: Tensor) -> Tensor:
        weights = self.mixture_distribution.probs
        weights = weights.reshape(*weights.shape, *[1] * len(self.event_shape))
        return (values * weights).sum(self._axis)

    @property
    def mean(self) -> Tensor:
        return self._average(self.component_distribution.mean)

    @property
    def variance(self) -> Tensor:
        each = self.component_distribution
        return self._average(each.variance + (each.mean - self.mean.unsqueeze(self._axis)).square())

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        weights = self.mixture_distribution
        if weights.batch_shape != self.batch_shape:  # each member of the batch chooses for itself
            weights = weights.expand(self.batch_shape)
        chosen = weights.sample(sample_shape)
        index = chosen.reshape(*chosen.shape, *[1] * -self._axis)
        drawn = self.component_distribution.sample(sample_shape)
        return drawn.take_along_dim(index, self._axis).squeeze(self._axis)

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        each = self.component_distribution.log_prob(value.unsqueeze(self._axis))
        return (each + self.mixture_distribution.logits).logsumexp(-1)

    def cdf(self, value: Tensor) -> Tensor:
        return self._average(self.component_distribution.cdf(value.unsqueeze(self._axis)))

    def expand(self, batch_shape: Sequence[int]) -> Self:
        expanded, weights = super().expand(batch_shape), self.mixture_distribution
        expanded.mixture_distribution = weights.expand(batch_shape)
        expanded.component_distribution = self.component_distribution.expand(
            (*batch_shape, weights._classes)
        )
        return expanded
