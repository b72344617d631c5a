"""The activations that are also tensor methods, or that losses are written in."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_lite.ops.docstrings import SAME_SHAPE, add_help
from tinygrad_lite.ops.pointwise import Call, operation, pointwise, unary
from tinygrad_lite.ops.promotions import promote_numbers
from tinygrad_lite.ops.selection import WHERE, clamp
from tinygrad_lite.ops.transcendental import LOGISTIC, SIGMOID, floating

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = ["logit", "relu", "sigmoid"]


def _softplus(x: Any) -> Any:
    return np.where(x > 0, x, 0) + np.log1p(np.exp(-abs(x)))


RELU = pointwise(
    "relu",
    lambda x: np.maximum(x, 0),
    [lambda grad, out: WHERE(out <= 0, 0, grad)],
    promote_numbers,
)
SOFTPLUS = floating("softplus", _softplus, lambda grad, x: grad * LOGISTIC(x))
LOGIT = floating(
    "logit",
    lambda x: np.log(x / (1 - x)),
    lambda grad, x: WHERE((x >= 0) & (x <= 1), grad / (x * (1 - x)), math.nan),
)

relu = unary(RELU, "Return `max(input, 0)` for each element.")
sigmoid = unary(SIGMOID, "Return `1 / (1 + exp(-input))`.")


@operation
def logit(input: Tensor, eps: float | None = None) -> Call:
    """Return `log(p / (1 - p))`, where p is `input`, kept `eps` away from 0 and 1 if given."""
    return LOGIT, input if eps is None or eps < 0 else clamp(input, eps, 1.0 - eps)


add_help(relu, SAME_SHAPE, "torch.relu(torch.tensor([-2.0, 0.0, 3.0]))", "tensor([0., 0., 3.])")
add_help(
    sigmoid,
    SAME_SHAPE,
    "torch.sigmoid(torch.tensor([-2.0, 0.0, 2.0]))",
    "tensor([0.1192, 0.5000, 0.8808])",
)
