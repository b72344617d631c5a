"""Categorical distributions whose draws are vectors."""

# ruff: noqa: D102 (`Distribution` documents what is overridden here)

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.distributions import constraints
from tinygrad_lite.distributions.categorical import Categorical
from tinygrad_lite.distributions.distribution import Distribution
from tinygrad_lite.nn.functional import one_hot


class OverClasses(Distribution):
    """A distribution of vectors, with an element for each class of a `Categorical`."""

    def __init__(
        self,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._categorical = classes = Categorical(probs, logits, validate_args)
        super().__init__(classes.batch_shape, (classes._classes,), validate_args)

    @property
    def probs(self) -> Tensor:
        """The probability of each class."""
        return self._categorical.probs

    @property
    def logits(self) -> Tensor:
        """The log probability of each class."""
        return self._categorical.logits

    def expand(self, batch_shape: Sequence[int]) -> Self:
        expanded = super().expand(batch_shape)
        expanded._categorical = self._categorical.expand(batch_shape)
        return expanded


class OneHotCategorical(OverClasses):
    """A vector with 1 at a class drawn by `probs` or `logits`, and 0 elsewhere."""

    has_enumerate_support = True
    support = constraints.one_hot

    @property
    def mean(self) -> Tensor:
        return self.probs

    @property
    def mode(self) -> Tensor:
        return one_hot(self._categorical.mode, *self.event_shape).to(self.probs.dtype)

    @property
    def variance(self) -> Tensor:
        return self.probs * (1 - self.probs)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        drawn = self._categorical.sample(sample_shape)
        return one_hot(drawn, *self.event_shape).to(self.probs.dtype)

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return self._categorical.log_prob(value.argmax(-1))

    def entropy(self) -> Tensor:
        return self._categorical.entropy()

    def enumerate_support(self, expand: bool = True) -> Tensor:
        """Return every class's vector, along a dimension ahead of the batch."""
        classes = self._categorical.enumerate_support(expand)
        return one_hot(classes, *self.event_shape).to(self.probs.dtype)


class OneHotCategoricalStraightThrough(OneHotCategorical):
    """A `OneHotCategorical` whose draws hand their gradient to `probs`."""

    has_rsample = True

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.sample(sample_shape) + (self.probs - self.probs.detach())
