"""The geometric distribution."""

# ruff: noqa: D102 (`Distribution` documents what is overridden here)

from __future__ import annotations

from collections.abc import Sequence

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.dtypes import finfo
from tinygrad_lite.distributions import constraints
from tinygrad_lite.distributions.bernoulli import Bernoulli, Trials
from tinygrad_lite.distributions.utils import broadcast_all, weighted_log
from tinygrad_lite.nn.functional import logsigmoid
from tinygrad_lite.ops.creation import full_like


class Geometric(Trials):
    """The number of failures before the first success."""

    support = constraints.nonnegative_integer

    def __init__(
        self,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(probs, logits, validate_args)
        if self._validate_args and probs is not None:
            constraints.positive.require(self.probs, "parameter probs of Geometric")

    @property
    def mean(self) -> Tensor:
        return 1 / self.probs - 1

    @property
    def mode(self) -> Tensor:
        return full_like(self.probs, 0)

    @property
    def variance(self) -> Tensor:
        return self.mean / self.probs

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        probs = self.probs.detach()
        units = probs.new_empty(self._extended_shape(sample_shape))
        return (units.uniform_(finfo(probs.dtype).tiny, 1).log() / (-probs).log1p()).floor()

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        if self._given_logits:  # whose `probs` may have rounded to 0 or 1
            return weighted_log(value, logsigmoid(-self.logits)) + logsigmoid(self.logits)
        probs, value = broadcast_all(self.probs, value)
        return value * (-probs.masked_fill(value == 0, 0)).log1p() + probs.log()

    def entropy(self) -> Tensor:
        return Bernoulli(logits=self.logits, validate_args=False).entropy() / self.probs
