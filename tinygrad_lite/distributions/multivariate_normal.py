"""The normal distribution over vectors."""

# ruff: noqa: D102 (`Distribution` documents what is overridden here)

from __future__ import annotations

import math
from collections.abc import Sequence

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.distributions import constraints
from tinygrad_lite.distributions.distribution import Distribution
from tinygrad_lite.distributions.utils import lazy_property
from tinygrad_lite.ops.random import randn
from tinygrad_lite.ops.reshaping import broadcast_tensors
from tinygrad_lite.ops.solving import cholesky, inv


class MultivariateNormal(Distribution):
    """The Gaussian with mean `loc`, and a covariance given as such, inverted, or as its factor."""

    has_rsample = True
    arg_constraints = {  # noqa: RUF012
        "loc": constraints.real_vector,
        "covariance_matrix": constraints.symmetric,  # `cholesky` refuses one that is not definite
        "precision_matrix": constraints.symmetric,
        "scale_tril": constraints.lower_cholesky,
    }
    support = constraints.real_vector

    def __init__(
        self,
        loc: Tensor,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        matrices = covariance_matrix, precision_matrix, scale_tril
        named = zip(list(self.arg_constraints)[1:], matrices, strict=True)
        given = {name: matrix for name, matrix in named if matrix is not None}
        if len(given) != 1:
            raise ValueError(f"expected one of the three matrices, got {list(given)}")
        name, matrix = given.popitem()
        if not loc.ndim or matrix.shape[-2:] != loc.shape[-1:] * 2:
            raise ValueError(f"expected (*, D) and (*, D, D), got {loc.shape} and {matrix.shape}")
        self.loc = broadcast_tensors(loc, matrix[..., 0])[0]
        setattr(self, name, matrix.expand(*self.loc.shape, -1))
        super().__init__(self.loc.shape[:-1], loc.shape[-1:], validate_args)
        # Not broadcast, so that a matrix shared by the batch is factored and inverted once.
        if scale_tril is None:
            scale_tril = cholesky(matrix if precision_matrix is None else inv(matrix))
        self._factor = scale_tril

    @lazy_property
    def scale_tril(self) -> Tensor:
        """The lower triangular L for which `L @ L.mT` is the covariance."""
        return self._factor.expand(*self.loc.shape, -1)

    @lazy_property
    def covariance_matrix(self) -> Tensor:
        """The covariance of each pair of coordinates."""
        return (self._factor @ self._factor.mT).expand(*self.loc.shape, -1)

    @lazy_property
    def precision_matrix(self) -> Tensor:
        """The inverse of the covariance."""
        return inv(self._factor @ self._factor.mT).expand(*self.loc.shape, -1)

    @property
    def mean(self) -> Tensor:
        return self.loc

    mode = mean

    @property
    def variance(self) -> Tensor:
        return self._factor.square().sum(-1).expand_as(self.loc)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        noise = randn(self._extended_shape(sample_shape), dtype=self.loc.dtype)
        return self.loc + (noise.unsqueeze(-2) @ self._factor.mT).squeeze(-2)

    def _log_normaliser(self) -> Tensor:
        half_log_det = self._factor.diagonal(0, -2, -1).log().sum(-1)
        return half_log_det + self.event_shape[0] * math.log(math.tau) / 2

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        standardised = (value - self.loc).unsqueeze(-2) @ inv(self._factor.tril()).mT
        return standardised.square().sum((-2, -1)) * -0.5 - self._log_normaliser()

    def entropy(self) -> Tensor:
        return (self._log_normaliser() + self.event_shape[0] / 2).expand(self.batch_shape)
