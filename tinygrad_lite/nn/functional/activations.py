"""Activations, with the options that `nn.functional` gives them.

Each is a formula and its derivative, which the shared pointwise loop runs in one pass apiece. At a
kink the derivative is PyTorch's, and at an infinity both are the limit.
"""

from __future__ import annotations

import functools
import math
import warnings
from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import dtypes
from tinygrad_lite.core.dtypes import FLOATING
from tinygrad_lite.core.op import Function, Op, apply
from tinygrad_lite.core.state import array_of
from tinygrad_lite.ops import softmax as normalising
from tinygrad_lite.ops.activations import RELU, SOFTPLUS
from tinygrad_lite.ops.arithmetic import ABS
from tinygrad_lite.ops.in_place import in_place
from tinygrad_lite.ops.pointwise import Call, operation, pointwise
from tinygrad_lite.ops.promotions import converted
from tinygrad_lite.ops.selection import CLAMP, WHERE
from tinygrad_lite.ops.transcendental import EXP, LOGISTIC, LOGISTIC_SLOPE, TANH, floating

__all__ = [
    "celu", "celu_", "elu", "elu_", "hardshrink", "hardsigmoid", "hardswish", "hardtanh",
    "hardtanh_", "leaky_relu", "leaky_relu_", "log_softmax", "logsigmoid", "prelu", "relu", "relu6",
    "relu_", "selu", "selu_", "softmax", "softmin", "softplus", "softshrink", "softsign",
    "tanhshrink", "threshold", "threshold_",
]  # fmt: skip


def of_floats(name: str, formula: Function, *rules: Function) -> Op:
    """Declare an activation that refuses integers."""

    def promotion(values: list[Any]) -> Any:
        if values[0].dtype.kind not in FLOATING:
            raise NotImplementedError(
                f"{name} needs a floating point input, got {values[0].dtype}; use .float()"
            )
        return dtypes.promote(values)

    return pointwise(name, formula, rules, promotion)


def _in_dtype_of_input(values: list[Any]) -> Any:
    dtype = values[0].dtype
    if dtype.kind in FLOATING:
        return dtypes.promote(values)
    if dtype.kind == "b":
        raise NotImplementedError("an activation needs an input of numbers, got bool")
    values[1:] = [converted(option, dtype) for option in values[1:]]
    return False


@in_place
@operation
def _overwrite(input: Tensor, op: Op, *options: float) -> Call:
    return op, input, *options


def activate(op: Op, input: Tensor, inplace: bool, *options: float) -> Tensor:
    """Apply an activation, into a new tensor or into `input`."""
    return _overwrite(input, op, *options) if inplace else apply(op, input, *options)


# Straight pieces.


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """Return `max(input, 0)` for each element. The derivative at 0 is 0.

    `inplace` writes the result into `input`.

    Shapes: (*) -> (*), element by element.

    >>> F.relu(torch.tensor([-2.0, 0.0, 3.0]))
    tensor([0., 0., 3.])
    """
    return input.relu_() if inplace else apply(RELU, input)


_LEAKY = (
    lambda x, slope: np.where(x > 0, x, x * slope),
    lambda grad, x, slope: WHERE(x > 0, grad, grad * slope),
)
LEAKY_RELU = floating("leaky_relu", *_LEAKY)
PRELU = of_floats("prelu", *_LEAKY, lambda grad, x: WHERE(x > 0, 0, grad * x))


def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """Return `input` where it is positive, and `negative_slope · input` elsewhere.

    Shapes: (*) -> (*), element by element.

    >>> F.leaky_relu(torch.tensor([-2.0, 0.0, 3.0]), 0.1)
    tensor([-0.2000,  0.0000,  3.0000])
    """
    return activate(LEAKY_RELU, input, inplace, negative_slope)


def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """Return `input` where it is positive, and `weight · input` elsewhere (He et al., 2015).

    Shapes: (*) -> (*). `weight` is (1,), or (C,) for a slope in each channel of (N, C, *).
    """
    x, slopes = array_of(input), array_of(weight, "weight")
    dtypes.require_same([x, slopes])
    channels = x.shape[1] if x.ndim > 1 else 1
    if slopes.ndim > 1 or slopes.size not in (1, channels):
        raise RuntimeError(
            f"prelu expects one weight, or one for each of the {channels} channels of shape "
            f"{x.shape}, got weights of shape {slopes.shape}"
        )
    if x.ndim == 0:
        weight = weight.reshape(())
    elif x.ndim > 2 and slopes.size != 1:
        weight = weight.reshape(channels, *(1,) * (x.ndim - 2))
    return apply(PRELU, input, weight)


HARDTANH = pointwise(
    "hardtanh",
    lambda x, low, high: np.where(x < low, low, np.where(x > high, high, x)),
    [lambda grad, x, low, high: WHERE((x <= low) | (x >= high), 0, grad)],
    _in_dtype_of_input,
)
THRESHOLD = pointwise(
    "threshold",
    lambda x, limit, value: np.where(x <= limit, value, x),
    [lambda grad, x, limit: WHERE(x <= limit, 0, grad)],
    _in_dtype_of_input,
)


def hardtanh(
    input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> Tensor:
    """Return `min(max(input, min_val), max_val)`. Unlike `clamp`, it has derivative 0 at the ends.

    Shapes: (*) -> (*), element by element.
    """
    if min_val > max_val:
        raise ValueError(f"min_val cannot be greater than max_val, got {min_val} and {max_val}")
    return activate(HARDTANH, input, inplace, min_val, max_val)


def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    """Return `min(max(input, 0), 6)` for each element.

    Shapes: (*) -> (*), element by element.
    """
    return activate(HARDTANH, input, inplace, 0, 6)


def threshold(input: Tensor, threshold: float, value: float, inplace: bool = False) -> Tensor:
    """Return `input` where it is above `threshold`, and `value` elsewhere.

    Shapes: (*) -> (*), element by element.
    """
    return activate(THRESHOLD, input, inplace, threshold, value)


HARDSIGMOID = of_floats(
    "hardsigmoid",
    lambda x: CLAMP(x + 3, 0, 6) / 6,
    lambda grad, x: WHERE((x > -3) & (x < 3), grad * (1 / 6), 0),
)
HARDSWISH = of_floats(
    "hardswish",
    lambda x: np.maximum(x, -3) * HARDSIGMOID(x),
    lambda grad, x: grad * WHERE(x <= -3, 0, WHERE(x >= 3, 1, x * (1 / 3) + 0.5)),
)


def hardsigmoid(input: Tensor, inplace: bool = False) -> Tensor:
    """Return `input / 6 + 1 / 2`, limited to the range from 0 to 1.

    Shapes: (*) -> (*), element by element.
    """
    return activate(HARDSIGMOID, input, inplace)


def hardswish(input: Tensor, inplace: bool = False) -> Tensor:
    """Return `input · hardsigmoid(input)`.

    Shapes: (*) -> (*), element by element.
    """
    return activate(HARDSWISH, input, inplace)


def _outside_band(grad: Any, x: Any, width: Any) -> Any:
    return WHERE(abs(x) <= width, 0, grad)


HARDSHRINK = of_floats("hardshrink", lambda x, width: _outside_band(x, x, width), _outside_band)
SOFTSHRINK = of_floats("softshrink", lambda x, width: x - CLAMP(x, -width, width), _outside_band)


def hardshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """Return `input` where `|input| > lambd`, and 0 elsewhere.

    Shapes: (*) -> (*), element by element.
    """
    return apply(HARDSHRINK, input, lambd)


def softshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """Return `sign(input) · max(|input| - lambd, 0)`.

    Shapes: (*) -> (*), element by element.
    """
    if not 0 <= lambd < math.inf:
        raise RuntimeError(f"softshrink needs a finite lambd of at least 0, got {lambd}")
    return apply(SOFTSHRINK, input, lambd)


# Exponential linear units.

ELU = of_floats(
    "elu",
    lambda x, slope, depth, rate: np.where(x > 0, x * slope, np.expm1(x * rate) * depth),
    # The inner choice keeps an overflow on the unused side out of the higher derivatives.
    lambda grad, x, slope, depth, rate: (
        grad * WHERE(x > 0, slope, EXP(WHERE(x >= 0, 0, x) * rate) * (depth * rate))
    ),
)
_SELU_SCALE, _SELU_ALPHA = 1.0507009873554805, 1.6732632423543772


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """Return `input` where it is positive, and `alpha · (exp(input) - 1)` elsewhere.

    Shapes: (*) -> (*), element by element.

    >>> F.elu(torch.tensor([-10.0, -1.0, 3.0]))
    tensor([-1.0000, -0.6321,  3.0000])
    """
    return activate(ELU, input, inplace, 1.0, alpha, 1.0)


def celu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """Return `input` where it is positive, and `alpha · (exp(input / alpha) - 1)` elsewhere.

    Shapes: (*) -> (*), element by element.
    """
    if alpha == 0:
        raise RuntimeError("celu divides by alpha, which must not be 0")
    return activate(ELU, input, inplace, 1.0, alpha, 1 / alpha)


def selu(input: Tensor, inplace: bool = False) -> Tensor:
    """Return `1.0507 · elu(input, 1.6733)`, which keeps a mean of 0 and a variance of 1.

    Shapes: (*) -> (*), element by element.
    """
    return activate(ELU, input, inplace, _SELU_SCALE, _SELU_SCALE * _SELU_ALPHA, 1.0)


# Other smooth curves.

SCALED_SOFTPLUS = floating(
    "softplus",
    lambda x, beta, limit: WHERE(x * beta > limit, x, SOFTPLUS(x * beta) / beta),
    lambda grad, x, beta, limit: WHERE(x * beta > limit, grad, grad * LOGISTIC(x * beta)),
)
LOG_SIGMOID = floating("log_sigmoid", lambda x: -SOFTPLUS(-x), lambda grad, x: grad * LOGISTIC(-x))
SOFTSIGN = floating(
    "softsign",
    lambda x: np.where(np.isinf(x), np.sign(x), x / (1 + abs(x))),
    lambda grad, x: grad * (1 / (1 + ABS(x))) * (1 / (1 + ABS(x))),
)
# x coth(x) - 1 in powers of x², highest first. It is exact to rounding for |x| < 1/4.
_COTH_SERIES = (4 / 18243225, -1382 / 638512875, 2 / 93555, -1 / 4725, 2 / 945, -1 / 45, 1 / 3)


def _tanhshrink(x: Any) -> Any:
    square, tanh = x * x, np.tanh(x)
    series = functools.reduce(lambda total, term: total * square + term, _COTH_SERIES)
    return np.where(abs(x) < 0.25, tanh * series * square, x - tanh)  # x - tanh cancels near 0


_TANH_SQUARED = floating(
    "tanhshrink_slope",
    lambda x: np.square(np.tanh(x)),
    lambda grad, x: grad * (8 * TANH(x) * LOGISTIC_SLOPE(2 * x)),
)
TANHSHRINK = floating("tanhshrink", _tanhshrink, lambda grad, x: grad * _TANH_SQUARED(x))


def softplus(input: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    """Return `ln(1 + exp(beta · input)) / beta`, or `input` where `beta · input > threshold`.

    Shapes: (*) -> (*), element by element.

    >>> F.softplus(torch.tensor([-3.0, 0.0, 3.0]))
    tensor([0.0486, 0.6931, 3.0486])
    """
    return apply(SCALED_SOFTPLUS, input, beta, threshold)


def logsigmoid(input: Tensor) -> Tensor:
    """Return `ln(sigmoid(input))`, accurately in both tails.

    Shapes: (*) -> (*), element by element.

    >>> F.logsigmoid(torch.tensor([-20.0, 0.0]))
    tensor([-20.0000,  -0.6931])
    """
    return apply(LOG_SIGMOID, input)


def softsign(input: Tensor) -> Tensor:
    """Return `input / (1 + |input|)`.

    Shapes: (*) -> (*), element by element.
    """
    return apply(SOFTSIGN, input)


def tanhshrink(input: Tensor) -> Tensor:
    """Return `input - tanh(input)`.

    Shapes: (*) -> (*), element by element.
    """
    return apply(TANHSHRINK, input)


# Along a dimension.


def _class_dim(input: Tensor, dim: int | None) -> int:
    if dim is None:
        dim = 0 if array_of(input).ndim in (0, 1, 3) else 1
        warnings.warn(f"no dim was given for softmax, so dim={dim} is used", stacklevel=3)
    return dim


def softmax(input: Tensor, dim: int | None = None, *, dtype: dtypes.dtype | None = None) -> Tensor:
    """Return `exp(input) / sum(exp(input))` along `dim`: probabilities that add up to 1.

    Large inputs do not overflow, and -inf gets the probability 0. Leaving `dim` out gives a
    warning.

    Shapes: (*) -> (*).

    >>> F.softmax(torch.tensor([[1.0, 2.0, 3.0], [1001.0, 1002.0, 1003.0]]), dim=1)
    tensor([[0.0900, 0.2447, 0.6652],
            [0.0900, 0.2447, 0.6652]])
    """
    return normalising.softmax(input, _class_dim(input, dim), dtype)


def softmin(input: Tensor, dim: int | None = None, *, dtype: dtypes.dtype | None = None) -> Tensor:
    """Return `softmax(-input)`: probabilities that favour the smallest elements.

    Shapes: (*) -> (*).
    """
    return normalising.softmax(-input, _class_dim(input, dim), dtype)


def log_softmax(
    input: Tensor, dim: int | None = None, *, dtype: dtypes.dtype | None = None
) -> Tensor:
    """Return `input - logsumexp(input)` along `dim`, which is the logarithm of `softmax`.

    It is accurate for tiny and for near-certain probabilities, where `softmax(...).log()` is not.

    Shapes: (*) -> (*).

    >>> F.log_softmax(torch.tensor([1.0, 2.0, 3.0]), dim=0)
    tensor([-2.4076, -1.4076, -0.4076])
    """
    return normalising.log_softmax(input, _class_dim(input, dim), dtype)


relu_ = functools.partial(relu, inplace=True)
leaky_relu_ = functools.partial(leaky_relu, inplace=True)
hardtanh_ = functools.partial(hardtanh, inplace=True)
threshold_ = functools.partial(threshold, inplace=True)
elu_ = functools.partial(elu, inplace=True)
celu_ = functools.partial(celu, inplace=True)
selu_ = functools.partial(selu, inplace=True)
