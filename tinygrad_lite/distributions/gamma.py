"""The gamma distribution."""

# ruff: noqa: D102 (`Distribution` documents what is overridden here)

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.dtypes import finfo, limits
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.distributions import constraints
from tinygrad_lite.distributions.distribution import Distribution
from tinygrad_lite.distributions.utils import broadcast_all
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.ops.random import floating
from tinygrad_lite.ops.sampling import numpy_generator


def _draw(shapes: Array) -> Array:
    dtype = floating(shapes.dtype, "Gamma")
    drawn = numpy_generator(None).standard_gamma(shapes.astype(np.float64))
    return np.asarray(np.maximum(drawn, limits(dtype).tiny), dtype)


def _shape_gradient(shapes: Array, drawn: Array) -> Array:
    """Return how a draw moves with the shape while its cumulative probability is held.

    The derivative of that probability has no closed form. A central difference of the logarithm of
    the nearer tail gives it to about 8 digits.
    """
    from scipy import special

    a, x = shapes.astype(np.float64), drawn.astype(np.float64)
    step = 1e-5 * np.minimum(a, np.sqrt(a))
    below, here, above = (
        np.log(np.where(x < a, special.gammainc(near, x), special.gammaincc(near, x)))
        for near in (a - step, a, a + step)
    )
    tail_over_density = np.exp(here - (a - 1) * np.log(x) + x + special.gammaln(a))
    return np.asarray(abs(above - below) / (2 * step) * tail_over_density, drawn.dtype)


def _no_second_derivative(grad: Any) -> Any:
    raise NotImplementedError("a gamma draw has first derivatives only")


_DRAW = Op("standard_gamma_draw", _draw, draws=True)
_GRADIENT = Op("standard_gamma_grad", _shape_gradient, [_no_second_derivative] * 2)
# An op of its own, because `vmap` takes a draw to have no gradient.
_REPARAMETERISE = Op(
    "standard_gamma",
    lambda shapes, drawn: drawn.copy(),
    [lambda grad, shapes, out: grad * _GRADIENT(shapes, out), None],
)


def standard_gamma(shapes: Tensor) -> Tensor:
    """Draw from gamma distributions of rate 1, with a gradient for their shapes."""
    drawn = apply(_DRAW, shapes)
    return apply(_REPARAMETERISE, shapes, drawn) if shapes.requires_grad else drawn


class Gamma(Distribution):
    """The wait for `concentration` events that come at `rate`."""

    has_rsample = True
    arg_constraints = {"concentration": constraints.positive, "rate": constraints.positive}  # noqa: RUF012
    support = constraints.nonnegative

    def __init__(
        self, concentration: Tensor | float, rate: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self.concentration, self.rate = broadcast_all(concentration, rate)
        super().__init__(self.rate.shape, (), validate_args)

    @property
    def mean(self) -> Tensor:
        return self.concentration / self.rate

    @property
    def mode(self) -> Tensor:
        return (self.concentration - 1).clamp(min=0) / self.rate

    @property
    def variance(self) -> Tensor:
        return self.mean / self.rate

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        drawn = standard_gamma(self.concentration.expand(self._extended_shape(sample_shape)))
        return (drawn / self.rate).clamp(min=finfo(drawn.dtype).tiny)

    def log_prob(self, value: Tensor) -> Tensor:
        value = value if isinstance(value, Tensor) else self.rate.new_tensor(value)
        self._validate_sample(value)
        a = self.concentration
        return a * self.rate.log() + (a - 1).xlogy(value) - self.rate * value - a.lgamma()

    def cdf(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return self.concentration.igamma(self.rate * value)

    def entropy(self) -> Tensor:
        a = self.concentration
        return a + a.lgamma() + (1 - a) * a.digamma() - self.rate.log()
