"""Treating part of a batch as one event."""

# ruff: noqa: D102 (`Distribution` documents what is overridden here)

from __future__ import annotations

from collections.abc import Sequence

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.distributions import constraints
from tinygrad_lite.distributions.distribution import Distribution
from tinygrad_lite.distributions.utils import sum_last


class Independent(Distribution):
    """The joint distribution over the last batch dimensions of another, such as a `Normal`."""

    def __init__(
        self,
        base_distribution: Distribution,
        reinterpreted_batch_ndims: int,
        validate_args: bool | None = None,
    ) -> None:
        batch, event = base_distribution.batch_shape, base_distribution.event_shape
        if not 0 <= reinterpreted_batch_ndims <= len(batch):
            raise ValueError(
                f"cannot reinterpret {reinterpreted_batch_ndims} dimensions of a batch of {batch}"
            )
        self.base_dist, self.has_rsample = base_distribution, base_distribution.has_rsample
        self.reinterpreted_batch_ndims = reinterpreted_batch_ndims
        kept = len(batch) - reinterpreted_batch_ndims
        super().__init__(batch[:kept], batch[kept:] + event, validate_args)

    @property
    def support(self) -> constraints.Constraint:
        return constraints.independent(self.base_dist.support, self.reinterpreted_batch_ndims)

    @property
    def mean(self) -> Tensor:
        return self.base_dist.mean

    @property
    def mode(self) -> Tensor:
        return self.base_dist.mode

    @property
    def variance(self) -> Tensor:
        return self.base_dist.variance

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.base_dist.sample(sample_shape)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.base_dist.rsample(sample_shape)

    def _joint(self, terms: Tensor) -> Tensor:
        return sum_last(terms, self.reinterpreted_batch_ndims)

    def log_prob(self, value: Tensor) -> Tensor:
        return self._joint(self.base_dist.log_prob(value))

    def entropy(self) -> Tensor:
        return self._joint(self.base_dist.entropy())

    def expand(self, batch_shape: Sequence[int]) -> Independent:
        count = self.reinterpreted_batch_ndims
        return Independent(self.base_dist.expand((*batch_shape, *self.event_shape[:count])), count)

    def __repr__(self) -> str:
        return f"Independent({self.base_dist}, {self.reinterpreted_batch_ndims})"
