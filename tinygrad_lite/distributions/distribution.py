"""What all distributions share."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import Self

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.modes import no_grad
from tinygrad_lite.core.shapes import Size
from tinygrad_lite.distributions.constraints import Constraint


class Distribution:
    """A batch of probability distributions, of `batch_shape`, over events of `event_shape`.

    Parameters and values are checked unless `validate_args` is false. A subclass sets its
    parameters before it calls `__init__`.
    """

    has_rsample = False
    has_enumerate_support = False
    arg_constraints: Mapping[str, Constraint] = {}
    _validate_args = True

    def __init__(
        self,
        batch_shape: Sequence[int] = (),
        event_shape: Sequence[int] = (),
        validate_args: bool | None = None,
    ) -> None:
        self.batch_shape, self.event_shape = Size(batch_shape), Size(event_shape)
        if validate_args is not None:
            self._validate_args = validate_args
        if self._validate_args:
            for name, value in self._parameters().items():
                role = f"parameter {name} of {type(self).__name__}"
                self.arg_constraints[name].require(value, role)

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        """Choose whether distributions check their arguments when not told."""
        if value not in (True, False):
            raise ValueError(f"expected True or False, got {value!r}")
        Distribution._validate_args = value

    def _parameters(self) -> dict[str, Tensor]:
        """Return the parameters that were given, or have been computed since."""
        known = vars(self)
        return {name: known[name] for name in self.arg_constraints if name in known}

    def _missing(self, name: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self).__name__} has no {name}")

    @property
    def support(self) -> Constraint:
        """The set of possible values."""
        raise self._missing("support")

    @property
    def mean(self) -> Tensor:
        """The expected value."""
        raise self._missing("mean")

    @property
    def mode(self) -> Tensor:
        """The most likely value."""
        raise self._missing("mode")

    @property
    def variance(self) -> Tensor:
        """The expected squared distance from the mean."""
        raise self._missing("variance")

    @property
    def stddev(self) -> Tensor:
        """The standard deviation."""
        return self.variance.sqrt()

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draw, without gradient, in the shape `sample_shape + batch_shape + event_shape`."""
        with no_grad():
            return self.rsample(sample_shape)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draw so that gradients reach the parameters."""
        raise self._missing("rsample")

    def log_prob(self, value: Tensor) -> Tensor:
        """Return the logarithm of the density or the probability of `value`."""
        raise self._missing("log_prob")

    def cdf(self, value: Tensor) -> Tensor:
        """Return the probability of a draw below `value`."""
        raise self._missing("cdf")

    def icdf(self, value: Tensor) -> Tensor:
        """Return the point below which a draw falls with probability `value`."""
        raise self._missing("icdf")

    def enumerate_support(self, expand: bool = True) -> Tensor:
        """Return every possible value, along a dimension ahead of the batch."""
        raise self._missing("enumerate_support")

    def entropy(self) -> Tensor:
        """Return the entropy, in nats."""
        raise self._missing("entropy")

    def perplexity(self) -> Tensor:
        """Return the exponential of the entropy."""
        return self.entropy().exp()

    def expand(self, batch_shape: Sequence[int]) -> Self:
        """Return the distribution with its parameters broadcast to a larger batch."""
        expanded = copy.copy(self)
        expanded.batch_shape = Size(batch_shape)
        for name, value in self._parameters().items():
            trailing = value.shape[len(self.batch_shape) :]
            setattr(expanded, name, value.expand(*batch_shape, *trailing))
        return expanded

    def _extended_shape(self, sample_shape: Sequence[int] = ()) -> Size:
        return Size((*sample_shape, *self.batch_shape, *self.event_shape))

    def _enumerate(self, values: Tensor, expand: bool) -> Tensor:
        """Put `values` along a new first dimension, ahead of the batch."""
        values = values.reshape(-1, *[1] * len(self.batch_shape))
        return values.expand(-1, *self.batch_shape) if expand else values

    def _validate_sample(self, value: Tensor) -> None:
        if not self._validate_args:
            return
        if not isinstance(value, Tensor):
            raise ValueError(f"the value must be a Tensor, got {type(value).__name__}")
        if value._array.shape != (*self.batch_shape, *self.event_shape):
            given, wanted = value.shape, self._extended_shape()
            ends_in_event = given[len(given) - len(self.event_shape) :] == self.event_shape
            pairs = zip(reversed(given), reversed(wanted), strict=False)
            if not (ends_in_event and all(a == b or 1 in (a, b) for a, b in pairs)):
                raise ValueError(f"a value of {given} does not fit batch and event shape {wanted}")
        self.support.require(value, f"the value given to {type(self).__name__}")

    def __repr__(self) -> str:
        described = [
            f"{name}: {value if value.numel() == 1 else value.shape}"
            for name, value in self._parameters().items()
        ]
        return f"{type(self).__name__}({', '.join(described)})"
