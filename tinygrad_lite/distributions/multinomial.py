"""The multinomial distribution."""

# ruff: noqa: D102 (`Distribution` documents what is overridden here)

from __future__ import annotations

import math
from collections.abc import Sequence

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.distributions import constraints
from tinygrad_lite.distributions.binomial import Binomial
from tinygrad_lite.distributions.one_hot_categorical import OverClasses
from tinygrad_lite.distributions.utils import weighted_log
from tinygrad_lite.ops.creation import ones_like


class Multinomial(OverClasses):
    """How often each class comes up in `total_count` draws by `probs` or `logits`."""

    def __init__(
        self,
        total_count: int = 1,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        if not isinstance(total_count, int):
            raise NotImplementedError(f"total_count must be one int, got {total_count!r}")
        if total_count < 0:
            raise ValueError(f"total_count must be 0 or more, got {total_count}")
        self.total_count = total_count
        super().__init__(probs, logits, validate_args)

    @property
    def support(self) -> constraints.Constraint:
        return constraints.multinomial(self.total_count)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.probs)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        drawn = self._categorical.sample((self.total_count, *sample_shape)).movedim(0, -1)
        counts = drawn.new_zeros(self._extended_shape(sample_shape))
        return counts.scatter_add(-1, drawn, ones_like(drawn)).to(self.probs.dtype)

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        ways = (value.sum(-1) + 1).lgamma() - (value + 1).lgamma().sum(-1)
        return ways + weighted_log(value, self.logits).sum(-1)

    def entropy(self) -> Tensor:
        each = Binomial(self.total_count, self.probs, validate_args=False)
        counts = each.enumerate_support(False)
        repeats = (each.log_prob(counts).exp() * (counts + 1).lgamma()).sum((0, -1))
        orders = math.lgamma(self.total_count + 1) - repeats
        return self.total_count * self._categorical.entropy() - orders
