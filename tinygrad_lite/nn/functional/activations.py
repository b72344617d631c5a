"""Activations, with the options that `nn.functional` gives them.

Each is a formula and its slope, which the shared pointwise loop runs in one pass apiece. At a
kink the slope is PyTorch's, and at an infinity both are the limit.
"""

from __future__ import annotations

import math
import warnings
from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import dtypes
from tinygrad_lite.core.primitive import apply
from tinygrad_lite.core.shapes import axis_of
from tinygrad_lite.core.state import array_of
from tinygrad_lite.ops import softmax as normalising
from tinygrad_lite.ops.activations import LOGISTIC, RELU, SOFTPLUS
from tinygrad_lite.ops.arithmetic import ABS
from tinygrad_lite.ops.in_place import in_place
from tinygrad_lite.ops.pointwise import Call, Formula, Pointwise, operation
from tinygrad_lite.ops.promotions import converted
from tinygrad_lite.ops.selection import CLAMP, WHERE
from tinygrad_lite.ops.transcendental import ERFC, EXP, TANH, floating

__all__ = [
    "celu", "elu", "gelu", "glu", "hardshrink", "hardsigmoid", "hardswish", "hardtanh",
    "leaky_relu", "log_softmax", "logsigmoid", "mish", "prelu", "relu", "relu6", "selu", "silu",
    "softmax", "softmin", "softplus", "softshrink", "softsign", "tanhshrink", "threshold",
]  # fmt: skip


def _of_floats(name: str, formula: Formula, *rules: Formula) -> Pointwise:
    """Declare an activation that refuses integers."""

    def promotion(values: list[Any]) -> None:
        if values[0].dtype.kind != "f":
            raise NotImplementedError(
                f"{name} needs a floating point input, got {values[0].dtype}; use .float()"
            )
        dtypes.promote(values)

    return Pointwise(name, formula, rules, promotion)


def _in_dtype_of_input(values: list[Any]) -> None:
    dtype = values[0].dtype
    if dtype.kind == "b":
        raise NotImplementedError("an activation needs an input of numbers, got bool")
    values[1:] = [converted(option, dtype) for option in values[1:]]


@in_place
@operation
def _overwrite(input: Tensor, primitive: Pointwise, *options: float) -> Call:
    return primitive, input, *options


def _activate(primitive: Pointwise, input: Tensor, inplace: bool, *options: float) -> Tensor:
    return _overwrite(input, primitive, *options) if inplace else apply(primitive, input, *options)


# Straight pieces.


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """Return `max(input, 0)` for each element."""
    return input.relu_() if inplace else apply(RELU, input)


_LEAKY = (
    lambda x, slope: np.where(x > 0, x, x * slope),
    lambda grad, x, slope: WHERE(x > 0, grad, grad * slope),
)
LEAKY_RELU = floating("leaky_relu", *_LEAKY)
PRELU = _of_floats("prelu", *_LEAKY, lambda grad, x: WHERE(x > 0, 0, grad * x))


def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """Return `input` where it is positive, and `negative_slope · input` elsewhere."""
    return _activate(LEAKY_RELU, input, inplace, negative_slope)


def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """Return `leaky_relu` with learnt slopes: one in all, or one for each channel (dimension 1)."""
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


HARDTANH = Pointwise(
    "hardtanh",
    lambda x, low, high: CLAMP(x, low, high),
    [lambda grad, x, low, high: WHERE((x <= low) | (x >= high), 0, grad)],
    _in_dtype_of_input,
)
THRESHOLD = Pointwise(
    "threshold",
    lambda x, limit, value: np.where(x <= limit, value, x),
    [lambda grad, x, limit: WHERE(x <= limit, 0, grad)],
    _in_dtype_of_input,
)


def hardtanh(
    input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> Tensor:
    """Limit elements to a range. Unlike that of `clamp`, the slope is 0 at its ends."""
    if min_val > max_val:
        raise ValueError(f"min_val cannot be greater than max_val, got {min_val} and {max_val}")
    return _activate(HARDTANH, input, inplace, min_val, max_val)


def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    """Return `min(max(input, 0), 6)` for each element."""
    return _activate(HARDTANH, input, inplace, 0, 6)


def threshold(input: Tensor, threshold: float, value: float, inplace: bool = False) -> Tensor:
    """Replace the elements that are at most `threshold` by `value`."""
    return _activate(THRESHOLD, input, inplace, threshold, value)


HARDSIGMOID = _of_floats(
    "hardsigmoid",
    lambda x: CLAMP(x + 3, 0, 6) / 6,
    lambda grad, x: WHERE((x > -3) & (x < 3), grad * (1 / 6), 0),
)
HARDSWISH = _of_floats(
    "hardswish",
    lambda x: np.maximum(x, -3) * HARDSIGMOID(x),
    lambda grad, x: grad * WHERE(x <= -3, 0, WHERE(x >= 3, 1, x * (1 / 3) + 0.5)),
)


def hardsigmoid(input: Tensor, inplace: bool = False) -> Tensor:
    """Return `input / 6 + 1 / 2`, limited to the range from 0 to 1."""
    return _activate(HARDSIGMOID, input, inplace)


def hardswish(input: Tensor, inplace: bool = False) -> Tensor:
    """Return `input · hardsigmoid(input)`."""
    return _activate(HARDSWISH, input, inplace)


def _outside_band(grad: Any, x: Any, width: Any) -> Any:
    return WHERE(abs(x) <= width, 0, grad)


HARDSHRINK = _of_floats("hardshrink", lambda x, width: _outside_band(x, x, width), _outside_band)
SOFTSHRINK = _of_floats("softshrink", lambda x, width: x - CLAMP(x, -width, width), _outside_band)


def hardshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """Set the elements within `lambd` of 0 to 0."""
    return apply(HARDSHRINK, input, lambd)


def softshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """Move each element `lambd` towards 0, and no further than 0."""
    if not 0 <= lambd < math.inf:
        raise RuntimeError(f"softshrink needs a finite lambd of at least 0, got {lambd}")
    return apply(SOFTSHRINK, input, lambd)


# Exponential linear units.

ELU = _of_floats(
    "elu",
    lambda x, slope, depth, rate: np.where(x > 0, x * slope, np.expm1(x * rate) * depth),
    # The inner choice keeps an overflow on the unused side out of the higher derivatives.
    lambda grad, x, slope, depth, rate: (
        grad * WHERE(x > 0, slope, EXP(WHERE(x >= 0, 0, x) * rate) * (depth * rate))
    ),
)
_SELU_SCALE, _SELU_ALPHA = 1.0507009873554805, 1.6732632423543772


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """Return `input` where it is positive, and `alpha · (exp(input) - 1)` elsewhere."""
    return _activate(ELU, input, inplace, 1.0, alpha, 1.0)


def celu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """Return `input` where it is positive, and `alpha · (exp(input / alpha) - 1)` elsewhere."""
    if alpha == 0:
        raise RuntimeError("celu divides by alpha, which must not be 0")
    return _activate(ELU, input, inplace, 1.0, alpha, 1 / alpha)


def selu(input: Tensor, inplace: bool = False) -> Tensor:
    """Return `1.0507 · elu(input, 1.6733)`, which keeps a mean of 0 and a variance of 1."""
    return _activate(ELU, input, inplace, _SELU_SCALE, _SELU_SCALE * _SELU_ALPHA, 1.0)


# The input times a gate, which rises from 0 to 1.

# This far out every gate is exactly 0 or 1, so stopping here changes nothing but inf · 0.
_FAR = 800.0
_CUBIC, _TWICE_ROOT = 0.044715, 2 * math.sqrt(2 / math.pi)


def _gated(name: str, gate: Formula, slope: Formula) -> Pointwise:
    return _of_floats(
        name,
        lambda x: np.maximum(x, -_FAR) * gate(x),
        lambda grad, x: grad * slope(CLAMP(x, -_FAR, _FAR)),
    )


def _normal_cdf(x: Any) -> Any:
    return 0.5 * ERFC(x * -math.sqrt(0.5))  # 1 + erf would cancel in the left tail


def _gelu_slope(x: Any) -> Any:
    return _normal_cdf(x) + x * EXP(-0.5 * x * x) * (1 / math.sqrt(2 * math.pi))


def _gelu_logit(x: Any) -> Any:
    """Return 2u, because `(1 + tanh(u)) / 2` is `sigmoid(2u)`, which does not cancel."""
    return x * (_TWICE_ROOT + _TWICE_ROOT * _CUBIC * (x * x))


def _tanh_gelu_slope(x: Any) -> Any:
    logit, rise = _gelu_logit(x), _TWICE_ROOT + 3 * _TWICE_ROOT * _CUBIC * (x * x)
    return LOGISTIC(logit) * (1 + x * rise * LOGISTIC(-logit))


# Mish's gate and slope round to 1 from here on, and exp(x)² is still far from overflowing.
_MISH_IS_LINEAR = 21.0


def _mish_gate(x: Any) -> Any:
    """Return `tanh(softplus(x))` with a single exponential."""
    power = EXP(CLAMP(x, -_FAR, _MISH_IS_LINEAR))
    lift = power * (power + 2)
    return lift / (lift + 2)


def _mish_slope(x: Any) -> Any:
    x = CLAMP(x, -_FAR, _MISH_IS_LINEAR)
    power = EXP(x)
    lift = power * (power + 2)
    return (lift + 4 * x * (power * (power + 1) / (lift + 2))) / (lift + 2)


GELU = _gated("gelu", _normal_cdf, _gelu_slope)
TANH_GELU = _gated("gelu", lambda x: LOGISTIC(_gelu_logit(x)), _tanh_gelu_slope)
SILU = _gated("silu", LOGISTIC, lambda x: LOGISTIC(x) * (1 + x * LOGISTIC(-x)))
MISH = _gated("mish", _mish_gate, _mish_slope)
GLU = _of_floats(
    "glu",
    lambda x, gate: x * LOGISTIC(gate),
    lambda grad, gate: grad * LOGISTIC(gate),
    lambda grad, x, gate: grad * x * (LOGISTIC(gate) * LOGISTIC(-gate)),
)


def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """Return `input · Φ(input)`, where Φ is the standard normal distribution function.

    With `approximate="tanh"`, Φ(x) is `(1 + tanh(sqrt(2 / π) · (x + 0.044715 x³))) / 2`.
    """
    if approximate not in ("none", "tanh"):
        raise RuntimeError(f"gelu: approximate must be 'none' or 'tanh', got {approximate!r}")
    return apply(GELU if approximate == "none" else TANH_GELU, input)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """Return `input · sigmoid(input)`, also known as swish."""
    return _activate(SILU, input, inplace)


def mish(input: Tensor, inplace: bool = False) -> Tensor:
    """Return `input · tanh(softplus(input))`."""
    return _activate(MISH, input, inplace)


def glu(input: Tensor, dim: int = -1) -> Tensor:
    """Return `a · sigmoid(b)`, where a and b are the two halves of `input` along `dim`."""
    shape = array_of(input).shape
    if not shape or shape[axis_of(dim, len(shape))] % 2:
        raise RuntimeError(f"glu halves dimension {dim}, which must be even, got shape {shape}")
    return apply(GLU, *input.chunk(2, dim))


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
TANHSHRINK = floating(
    "tanhshrink", lambda x: x - np.tanh(x), lambda grad, x: grad * (TANH(x) * TANH(x))
)


def softplus(input: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    """Return `ln(1 + exp(beta · input)) / beta`, or `input` where `beta · input > threshold`."""
    return apply(SCALED_SOFTPLUS, input, beta, threshold)


def logsigmoid(input: Tensor) -> Tensor:
    """Return `ln(sigmoid(input))`, accurately in both tails."""
    return apply(LOG_SIGMOID, input)


def softsign(input: Tensor) -> Tensor:
    """Return `input / (1 + |input|)`."""
    return apply(SOFTSIGN, input)


def tanhshrink(input: Tensor) -> Tensor:
    """Return `input - tanh(input)`."""
    return apply(TANHSHRINK, input)


# Along a dimension.


def _class_dim(input: Tensor, dim: int | None) -> int:
    if dim is None:
        dim = 0 if array_of(input).ndim in (0, 1, 3) else 1
        warnings.warn(f"no dim was given for softmax, so dim={dim} is used", stacklevel=3)
    return dim


def softmax(input: Tensor, dim: int | None = None, *, dtype: dtypes.dtype | None = None) -> Tensor:
    """Return `exp(input) / sum(exp(input))` along `dim`: probabilities that add up to 1."""
    return normalising.softmax(input, _class_dim(input, dim), dtype)


def softmin(input: Tensor, dim: int | None = None, *, dtype: dtypes.dtype | None = None) -> Tensor:
    """Return `softmax(-input)`: probabilities that favour the smallest elements."""
    return normalising.softmax(-input, _class_dim(input, dim), dtype)


def log_softmax(
    input: Tensor, dim: int | None = None, *, dtype: dtypes.dtype | None = None
) -> Tensor:
    """Return the logarithm of `softmax`, accurately for tiny and near-certain probabilities."""
    return normalising.log_softmax(input, _class_dim(input, dim), dtype)
