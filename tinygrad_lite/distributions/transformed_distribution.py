"""Distributions made by mapping the draws of another."""

# ruff: noqa: D102 (`Distribution` documents what is overridden here)

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.modes import no_grad
from tinygrad_lite.distributions import constraints
from tinygrad_lite.distributions.distribution import Distribution
from tinygrad_lite.distributions.independent import Independent
from tinygrad_lite.distributions.transforms import ComposeTransform, Transform, of_rank
from tinygrad_lite.distributions.utils import sum_last


class TransformedDistribution(Distribution):
    """The distribution of draws from `base_distribution` after they pass through `transforms`."""

    def __init__(
        self,
        base_distribution: Distribution,
        transforms: Transform | list[Transform],
        validate_args: bool | None = None,
    ) -> None:
        self.transforms = transforms if isinstance(transforms, list) else [transforms]
        if not all(isinstance(part, Transform) for part in self.transforms):
            raise ValueError(f"expected a Transform or a list of them, got {transforms}")
        base, whole = base_distribution, ComposeTransform(self.transforms)
        shape, rank = base._extended_shape(), len(base.event_shape)
        if len(shape) < whole.event_dim:
            raise ValueError(f"the transforms need {whole.event_dim} dimensions, got shape {shape}")
        image = whole.forward_shape(shape)
        if (wider := tuple(whole.inverse_shape(image))) != shape:
            base = base.expand(wider[: len(wider) - rank])
        if whole.event_dim > rank:
            base = Independent(base, whole.event_dim - rank)
        self.base_dist, self.has_rsample = base, base.has_rsample
        cut = len(base.batch_shape)
        super().__init__(image[:cut], image[cut:], validate_args)

    @property
    def support(self) -> constraints.Constraint:
        if not self.transforms:
            return self.base_dist.support
        return of_rank(self.transforms[-1].codomain, len(self.event_shape))

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        with no_grad():
            return ComposeTransform(self.transforms)(self.base_dist.sample(sample_shape))

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return ComposeTransform(self.transforms)(self.base_dist.rsample(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        stretch: Tensor | float = 0.0
        rank = len(self.event_shape)
        for part in reversed(self.transforms):
            image, value = value, part._inv_call(value)
            rank -= part.codomain.event_dim
            stretch = stretch + sum_last(part.log_abs_det_jacobian(value, image), rank)
            rank += part.domain.event_dim
        return self.base_dist.log_prob(value) - stretch

    def _mirrored(self, probability: Tensor) -> Tensor:
        """Swap the two tails where the transforms fall."""
        sign = ComposeTransform(self.transforms).sign
        return probability * sign + (1 - sign) / 2

    def cdf(self, value: Tensor) -> Tensor:
        return self._mirrored(self.base_dist.cdf(ComposeTransform(self.transforms).inv(value)))

    def icdf(self, value: Tensor) -> Tensor:
        return ComposeTransform(self.transforms)(self.base_dist.icdf(self._mirrored(value)))

    def expand(self, batch_shape: Sequence[int]) -> Self:
        expanded = super().expand(batch_shape)
        expanded.base_dist = self.base_dist.expand(batch_shape)
        return expanded
