"""The binomial distribution."""

# ruff: noqa: D102 (`Distribution` documents what is overridden here)

from __future__ import annotations

from collections.abc import Sequence

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.distributions import constraints
from tinygrad_lite.distributions.bernoulli import Trials
from tinygrad_lite.distributions.utils import broadcast_all, weighted_log
from tinygrad_lite.nn.functional import logsigmoid
from tinygrad_lite.ops.creation import arange
from tinygrad_lite.ops.sampling import binomial


class Binomial(Trials):
    """The number of successes in `total_count` trials."""

    has_enumerate_support = True
    arg_constraints = {"total_count": constraints.nonnegative_integer, **Trials.arg_constraints}  # noqa: RUF012

    def __init__(
        self,
        total_count: Tensor | int = 1,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        if (given := logits if probs is None else probs) is not None:
            count, given = broadcast_all(total_count, broadcast_all(given)[0])
            self.total_count = count.to(given.dtype)
            probs, logits = (given, logits) if probs is not None else (None, given)
        super().__init__(probs, logits, validate_args)

    @property
    def support(self) -> constraints.Constraint:
        return constraints.integer_interval(0, self.total_count)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def mode(self) -> Tensor:
        return ((self.total_count + 1) * self.probs).floor().minimum(self.total_count)

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.probs)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        shape = self._extended_shape(sample_shape)
        return binomial(self.total_count.detach().expand(shape), self.probs.detach().expand(shape))

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        failures = self.total_count - value
        ways = (self.total_count + 1).lgamma() - (value + 1).lgamma() - (failures + 1).lgamma()
        log_success, log_failure = logsigmoid(self.logits), logsigmoid(-self.logits)
        return ways + weighted_log(value, log_success) + weighted_log(failures, log_failure)

    def entropy(self) -> Tensor:
        logs = self.log_prob(self.enumerate_support(False))
        return -weighted_log(logs.exp(), logs).sum(0)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        """Return every count, along a dimension ahead of the batch."""
        least, most = int(self.total_count.min()), int(self.total_count.max())
        if least != most:
            raise NotImplementedError(f"expected one total_count, got from {least} to {most}")
        return self._enumerate(arange(most + 1, dtype=self.total_count.dtype), expand)
