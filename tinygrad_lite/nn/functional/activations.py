"""Activations, with the options that `nn.functional` gives them."""

from __future__ import annotations

import warnings

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import dtypes
from tinygrad_lite.core.primitive import apply
from tinygrad_lite.core.state import array_of
from tinygrad_lite.ops import softmax as normalising
from tinygrad_lite.ops.activations import LOGISTIC, RELU, SOFTPLUS
from tinygrad_lite.ops.in_place import in_place
from tinygrad_lite.ops.selection import WHERE
from tinygrad_lite.ops.transcendental import floating

__all__ = ["leaky_relu", "log_softmax", "logsigmoid", "relu", "softmax", "softplus"]


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """Return `max(input, 0)` for each element."""
    return input.relu_() if inplace else apply(RELU, input)


LEAKY_RELU = floating(
    "leaky_relu",
    lambda x, slope: WHERE(x > 0, x, x * slope),
    lambda grad, x, slope: WHERE(x > 0, grad, grad * slope),
)


def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """Return `input` where it is positive, and `negative_slope · input` elsewhere."""
    if inplace:
        return in_place(leaky_relu)(input, negative_slope)
    return apply(LEAKY_RELU, input, negative_slope)


SCALED_SOFTPLUS = floating(
    "softplus",
    lambda x, beta, limit: WHERE(x * beta > limit, x, SOFTPLUS(x * beta) / beta),
    lambda grad, x, beta, limit: WHERE(x * beta > limit, grad, grad * LOGISTIC(x * beta)),
)
LOG_SIGMOID = floating("log_sigmoid", lambda x: -SOFTPLUS(-x), lambda grad, x: grad * LOGISTIC(-x))


def softplus(input: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    """Return `ln(1 + exp(beta · input)) / beta`, or `input` where `beta · input > threshold`."""
    return apply(SCALED_SOFTPLUS, input, beta, threshold)


def logsigmoid(input: Tensor) -> Tensor:
    """Return `ln(sigmoid(input))`, accurately in both tails."""
    return apply(LOG_SIGMOID, input)


def _class_dim(input: Tensor, dim: int | None) -> int:
    if dim is None:
        dim = 0 if array_of(input).ndim in (0, 1, 3) else 1
        warnings.warn(f"no dim was given for softmax, so dim={dim} is used", stacklevel=3)
    return dim


def softmax(input: Tensor, dim: int | None = None, *, dtype: dtypes.dtype | None = None) -> Tensor:
    """Return `exp(input) / sum(exp(input))` along `dim`: probabilities that add up to 1."""
    return normalising.softmax(input, _class_dim(input, dim), dtype)


def log_softmax(
    input: Tensor, dim: int | None = None, *, dtype: dtypes.dtype | None = None
) -> Tensor:
    """Return the logarithm of `softmax`, accurately for tiny and near-certain probabilities."""
    return normalising.log_softmax(input, _class_dim(input, dim), dtype)
