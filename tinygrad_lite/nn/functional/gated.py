"""Activations that multiply by a gate, which rises smoothly from 0 to 1."""

from __future__ import annotations

import functools
import math
import operator
from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.dtypes import FLOATING
from tinygrad_lite.core.op import Function, Op, apply
from tinygrad_lite.core.shapes import axis_of
from tinygrad_lite.core.state import array_of
from tinygrad_lite.kernels.elementwise.symbols import Symbol
from tinygrad_lite.kernels.rnn.gating import plan_halves
from tinygrad_lite.nn.functional.activations import activate, of_floats
from tinygrad_lite.ops.activations import SOFTPLUS
from tinygrad_lite.ops.planned import planned_op
from tinygrad_lite.ops.selection import CLAMP
from tinygrad_lite.ops.transcendental import ERFC, EXP, LOGISTIC, LOGISTIC_SLOPE

__all__ = ["gelu", "glu", "mish", "silu"]

# This far out every gate is exactly 0 or 1, so stopping here changes nothing but inf · 0.
_FAR = 800.0
_CUBIC, _TWICE_ROOT = 0.044715, 2 * math.sqrt(2 / math.pi)


def _gated(name: str, gate: Function, derivative: Function) -> Op:
    return of_floats(
        name,
        lambda x: np.maximum(x, -_FAR) * gate(x),
        lambda grad, x: grad * derivative(CLAMP(x, -_FAR, _FAR)),
    )


# Φ(-x) exp(x² / 2) / t in powers of t = 3 / (x + 3), highest first. It is a Chebyshev fit for
# 0 <= x <= 14.5, beyond which Φ(-x) is 0 in float32, with a relative error under 4e-7.
_FLOAT32_TAIL = (
    -0.0231454056, 0.131228685, -0.274189651, 0.221750423, -0.0549372025, 0.120432541, 0.11232204,
    0.133583978, 0.132954597,
)  # fmt: skip


def _bell(x: Any) -> Any:
    return EXP(-0.5 * x * x)


def _normal_cdf(x: Any) -> Any:
    if type(x) is not Symbol or x.dtype != np.float32:
        return 0.5 * ERFC(x * -math.sqrt(0.5))  # 1 + erf would cancel in the left tail
    # For the compiled loop: half the work of erfc, and the derivative shares its exponential.
    t = 3 / (abs(x) + 3)
    tail = functools.reduce(lambda total, term: total * t + term, _FLOAT32_TAIL) * t * _bell(x)
    return np.where(x > 0, 1 - tail, tail)


def _gelu_derivative(x: Any) -> Any:
    return _normal_cdf(x) + x * _bell(x) * (1 / math.sqrt(2 * math.pi))


def _gelu_logit(x: Any) -> Any:
    """Return 2u, because `(1 + tanh(u)) / 2` is `sigmoid(2u)`, which does not cancel."""
    return x * (_TWICE_ROOT + _TWICE_ROOT * _CUBIC * (x * x))


def _tanh_gelu_derivative(x: Any) -> Any:
    logit, rise = _gelu_logit(x), _TWICE_ROOT + 3 * _TWICE_ROOT * _CUBIC * (x * x)
    return LOGISTIC(logit) * (1 + x * rise * LOGISTIC(-logit))


# Mish's gate and derivative round to 1 from here on, and exp(x)² is still far from overflowing.
_MISH_IS_LINEAR = 21.0


def _mish_gate(x: Any) -> Any:
    """Return `tanh(softplus(x))` with a single exponential."""
    power = EXP(CLAMP(x, -_FAR, _MISH_IS_LINEAR))
    lift = power * (power + 2)
    return lift / (lift + 2)


def _mish_derivative(x: Any) -> Any:
    x = CLAMP(x, -_FAR, _MISH_IS_LINEAR)
    power = EXP(x)
    lift = power * (power + 2)
    return (lift + 4 * x * (power * (power + 1) / (lift + 2))) / (lift + 2)


def _mish_second_derivative(grad: Any, x: Any) -> Any:
    turn = 2 + x * (LOGISTIC(-x) - 2 * LOGISTIC(x) * _mish_gate(x))
    return grad * (4 * LOGISTIC_SLOPE(2 * SOFTPLUS(x)) * LOGISTIC(x) * turn)


GELU = _gated("gelu", _normal_cdf, _gelu_derivative)
TANH_GELU = _gated("gelu", lambda x: LOGISTIC(_gelu_logit(x)), _tanh_gelu_derivative)
SILU = _gated("silu", LOGISTIC, lambda x: LOGISTIC(x) * (1 + x * LOGISTIC(-x)))
MISH = _gated(
    "mish", _mish_gate, of_floats("mish_slope", _mish_derivative, _mish_second_derivative)
)


def _glu(value: Any, gate: Any) -> list[Any]:
    return [value * LOGISTIC(gate)]


def _glu_gradients(value: Any, gate: Any, grad: Any) -> list[Any]:
    return [grad * LOGISTIC(gate), grad * value * LOGISTIC_SLOPE(gate)]


def _check_glu(input: Tensor, dim: int) -> None:
    x = array_of(input)
    if not x.ndim or x.shape[axis_of(dim, x.ndim)] % 2:
        raise RuntimeError(f"glu halves dimension {dim}, which must be even, got shape {x.shape}")
    if x.dtype.kind not in FLOATING:
        raise NotImplementedError(f"glu needs a floating point input, got {x.dtype}; use .float()")


GLU = planned_op(
    "glu",
    lambda x, dim: _glu(*x.tensor_split(2, dim))[0],
    lambda planner, wanted, x, dim: plan_halves(_glu, x, dim % x.ndim),
    lambda wanted, planner, grad, x, dim: plan_halves(_glu_gradients, x, dim % x.ndim, grad),
    _check_glu,
)


def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """Return `input · Φ(input)`, where Φ is the standard normal distribution function.

    With `approximate="tanh"`, Φ(x) is `(1 + tanh(sqrt(2 / π) · (x + 0.044715 x³))) / 2`.

    Shapes: (*) -> (*), element by element.

    >>> F.gelu(torch.tensor([-1.0, 0.0, 1.0, 2.0]))
    tensor([-0.1587,  0.0000,  0.8413,  1.9545])
    """
    if approximate not in ("none", "tanh"):
        raise RuntimeError(f"gelu: approximate must be 'none' or 'tanh', got {approximate!r}")
    return apply(GELU if approximate == "none" else TANH_GELU, input)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """Return `input · sigmoid(input)`, also known as swish.

    Shapes: (*) -> (*), element by element.

    >>> F.silu(torch.tensor([-1.0, 0.0, 1.0, 2.0]))
    tensor([-0.2689,  0.0000,  0.7311,  1.7616])
    """
    return activate(SILU, input, inplace)


def mish(input: Tensor, inplace: bool = False) -> Tensor:
    """Return `input · tanh(softplus(input))`.

    Shapes: (*) -> (*), element by element.
    """
    return activate(MISH, input, inplace)


def glu(input: Tensor, dim: int = -1) -> Tensor:
    """Return `a · sigmoid(b)`, where a and b are the two halves of `input` along `dim`.

    Shapes: the result has the input's, with `dim` halved.
    """
    return apply(GLU, input, operator.index(dim))
