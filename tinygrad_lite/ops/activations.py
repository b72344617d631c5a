"""The activations that are also tensor methods, or that losses are written in."""

from __future__ import annotations

from typing import Any

import numpy as np

from tinygrad_lite.ops.pointwise import Pointwise, unary
from tinygrad_lite.ops.selection import WHERE
from tinygrad_lite.ops.transcendental import floating

__all__ = [
    "relu", "sigmoid",
]  # fmt: skip


def _sigmoid(x: Any) -> Any:
    # The exponent is never positive, so nothing overflows and both tails keep their digits.
    decay = np.exp(-abs(x))
    return np.where(x >= 0, 1, decay) / (1 + decay)


def _softplus(x: Any) -> Any:
    return np.where(x > 0, x, 0) + np.log1p(np.exp(-abs(x)))


RELU = Pointwise("relu", lambda x: np.maximum(x, 0), [lambda grad, out: WHERE(out <= 0, 0, grad)])
SIGMOID = floating("sigmoid", _sigmoid, lambda grad, out: grad * (1 - out) * out)
# The sigmoid again, with a slope that keeps its digits where the output has rounded to 1.
LOGISTIC: Pointwise = floating(
    "sigmoid", _sigmoid, lambda grad, x: grad * (LOGISTIC(x) * LOGISTIC(-x))
)
SOFTPLUS = floating("softplus", _softplus, lambda grad, x: grad * LOGISTIC(x))

relu = unary(RELU, "Return `max(input, 0)` for each element.")
sigmoid = unary(SIGMOID, "Return `1 / (1 + exp(-input))`.")
