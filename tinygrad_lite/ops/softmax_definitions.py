"""Softmax and log-softmax, and their derivatives, through `scipy.special.logsumexp`.

They work in float64 on the logits less their maximum, which keeps the digits of a confident row:
2.06e-9 for (0, -20).
"""

from __future__ import annotations

from typing import Any

import numpy as np

from tinygrad_lite.core.op import Op
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.ops.reductions import SUM
from tinygrad_lite.ops.selection import ISINF, WHERE

_UNDERFLOW = -746  # below this, exp gives 0


def less_maximum(x: Array, axis: int) -> tuple[Array, Array]:
    """Return z = x - max(x) in float64, and the factor by which rounding z lowered exp(z)."""
    x = x.astype(np.float64)
    top = x.max(axis, keepdims=True, initial=-np.inf)
    # A lone +inf takes all the probability. Several, or a row of -inf, have no limit: NaN.
    infinite = x == np.inf
    z = np.where(infinite & (infinite.sum(axis, keepdims=True) == 1), 0, x - top)
    taken = z - x  # Knuth's two-sum
    return z, np.where((z > _UNDERFLOW) & (z < 0), 1 + ((x - (z - taken)) - (top + taken)), 1)


def scipy_logsumexp(z: Array, correction: Array, axis: int) -> Array:
    """Return log Σ correction · exp(z), keeping `axis`."""
    from scipy.special import logsumexp  # half a second to import, and kernels do without it

    # Along contiguous memory, because only there does NumPy add pairwise.
    z, correction = (copies.contiguous(np.moveaxis(array, axis, -1)) for array in (z, correction))
    return np.moveaxis(logsumexp(z, axis=-1, b=correction, keepdims=True), -1, axis)


def log_softmax_of(x: Array, axis: int) -> Array:
    """Return `x - logsumexp(x)`, rounded once to the dtype of `x`."""
    z, correction = less_maximum(x, axis)
    return np.asarray(z - scipy_logsumexp(z, correction, axis), x.dtype)


def softmax_of(x: Array, axis: int) -> Array:
    """Return `exp(x) / sum(exp(x))`, rounded once to the dtype of `x`."""
    z, correction = less_maximum(x, axis)
    reciprocal = np.exp(-scipy_logsumexp(z, correction, axis))
    return np.asarray(np.exp(z) * correction * reciprocal, x.dtype)


def _row_sum(x: Any, axis: int) -> Any:
    return SUM(x, (axis,), True)


def softmax_rule(grad: Any, out: Any, axis: int) -> Any:
    """Return `out * (grad - sum(out * grad))`."""
    # A probability of 0 outweighs an infinite gradient, such as that of p ln p.
    grad = WHERE((out == 0) & ISINF(grad), 0, grad)
    # Shifting the gradient changes nothing in theory. At a dominant class it avoids cancellation.
    shifted = grad - _row_sum(WHERE(out > 0.75, grad, 0), axis)
    return out * (shifted - _row_sum(out * shifted, axis))


def through_logarithm(grad: Any, p: Any, axis: int) -> Any:
    """Return `grad - p * sum(grad)`. At a dominant class that cancels, so it uses the others."""
    dominant = p > 0.75
    other_grad = _row_sum(WHERE(dominant, 0, grad), axis)
    other_p = _row_sum(WHERE(dominant, 0, p), axis)
    return WHERE(dominant, grad * other_p - p * other_grad, grad - p * _row_sum(grad, axis))


# Through SciPy alone, to any order of derivative. Cross-entropy is defined by these.
SCIPY_SOFTMAX = Op("softmax", softmax_of, [softmax_rule])
SCIPY_LOG_SOFTMAX = Op(
    "log_softmax",
    log_softmax_of,
    [lambda grad, x, axis: through_logarithm(grad, SCIPY_SOFTMAX(x, axis), axis)],
)
