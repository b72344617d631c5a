"""Softmax, log-softmax and logsumexp.

The definitions work in float64 through `scipy.special.logsumexp`, applied to the logits less
their maximum, which keeps the digits of a confident row: 2.06e-9 for (0, -20).
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_lite.core.dtypes import dtype, get_default_dtype
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.shapes import Dims, axes_of, axis_of
from tinygrad_lite.core.state import array_of
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.rows import softmax as kernels
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.kernels.runtime.routine import Routine
from tinygrad_lite.ops.conversion import cast
from tinygrad_lite.ops.reductions import SUM, restore_axes
from tinygrad_lite.ops.selection import ISINF, WHERE

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = ["log_softmax", "logsumexp", "softmax"]

_UNDERFLOW = -746  # below this, exp gives 0


def _shifted(x: Array, axis: int) -> tuple[Array, Array]:
    """Return z = x - max(x) in float64, and the factor by which rounding z lowered exp(z)."""
    x = x.astype(np.float64)
    top = x.max(axis, keepdims=True, initial=-np.inf)
    # A lone +inf takes all the probability. Several, or a row of -inf, have no limit: NaN.
    infinite = x == np.inf
    z = np.where(infinite & (infinite.sum(axis, keepdims=True) == 1), 0, x - top)
    taken = z - x  # Knuth's two-sum
    return z, np.where((z > _UNDERFLOW) & (z < 0), 1 + ((x - (z - taken)) - (top + taken)), 1)


def _scipy_logsumexp(z: Array, correction: Array, axis: int) -> Array:
    """Return log Σ correction · exp(z), keeping `axis`."""
    from scipy.special import logsumexp  # half a second to import, and kernels do without it

    # Along contiguous memory, because only there does NumPy add pairwise.
    z, correction = (copies.contiguous(np.moveaxis(array, axis, -1)) for array in (z, correction))
    return np.moveaxis(logsumexp(z, axis=-1, b=correction, keepdims=True), -1, axis)


def _log_softmax(x: Array, axis: int) -> Array:
    z, correction = _shifted(x, axis)
    return np.asarray(z - _scipy_logsumexp(z, correction, axis), x.dtype)


def _softmax(x: Array, axis: int) -> Array:
    z, correction = _shifted(x, axis)
    reciprocal = np.exp(-_scipy_logsumexp(z, correction, axis))
    return np.asarray(np.exp(z) * correction * reciprocal, x.dtype)


def _logsumexp(x: Array, axis: int) -> Array:
    distinct, repeats = kernels.without_repeats(x, axis)
    top = distinct.max(axis, keepdims=True, initial=-np.inf)
    excess = _scipy_logsumexp(*_shifted(distinct, axis), axis) + repeats
    result = np.where(np.isinf(top), top, top + excess).squeeze(axis)
    return np.broadcast_to(result, x.shape[:axis] + x.shape[axis + 1 :]).astype(x.dtype, "C")


def _row_sum(x: Any, axis: int) -> Any:
    return SUM(x, (axis,), True)


def _softmax_rule(grad: Any, out: Any, axis: int) -> Any:
    # A probability of 0 outweighs an infinite gradient, such as that of p ln p.
    grad = WHERE((out == 0) & ISINF(grad), 0, grad)
    # Shifting the gradient changes nothing in theory. At a dominant class it avoids cancellation.
    shifted = grad - _row_sum(WHERE(out > 0.75, grad, 0), axis)
    return out * (shifted - _row_sum(out * shifted, axis))


def _through_logarithm(grad: Any, p: Any, axis: int) -> Any:
    """Return `grad - p * sum(grad)`. At a dominant class that cancels, so it uses the others."""
    dominant = p > 0.75
    other_grad = _row_sum(WHERE(dominant, 0, grad), axis)
    other_p = _row_sum(WHERE(dominant, 0, p), axis)
    return WHERE(dominant, grad * other_p - p * other_grad, grad - p * _row_sum(grad, axis))


def _log_softmax_rule(grad: Any, x: Any, axis: int) -> Any:
    return _through_logarithm(grad, SOFTMAX(x, axis), axis)


def _logsumexp_rule(grad: Any, x: Any, axis: int) -> Any:
    # A row that is masked altogether adds nothing to the result, and gets no gradient.
    masked = (x == -math.inf).all(axis, keepdims=True)
    p = SOFTMAX(WHERE(masked, 0, x), axis)
    return WHERE(masked, 0, p * restore_axes(grad, x.shape, (axis,)))


# Through SciPy alone, to any order of derivative. Cross-entropy is defined by these.
SCIPY_SOFTMAX = Op("softmax", _softmax, [_softmax_rule])
SCIPY_LOG_SOFTMAX = Op(
    "log_softmax",
    _log_softmax,
    [lambda grad, x, axis: _through_logarithm(grad, SCIPY_SOFTMAX(x, axis), axis)],
)

# The same with kernels, which hand rows that are not finite back to the functions above.
SOFTMAX = Op(
    "softmax",
    Routine(_softmax, plan=kernels.plan_softmax),
    [Routine(_softmax_rule, plan=kernels.plan_softmax_gradient)],
)
LOG_SOFTMAX = Op(
    "log_softmax",
    Routine(_log_softmax, plan=kernels.plan_log_softmax),
    [Routine(_log_softmax_rule, plan=kernels.plan_log_softmax_gradient)],
)
LOGSUMEXP = Op(
    "logsumexp",
    Routine(_logsumexp, plan=kernels.plan_logsumexp),
    [Routine(_logsumexp_rule, plan=kernels.plan_logsumexp_gradient)],
)


def _normalise(op: Op, input: Tensor, dim: int | None, dtype: Any) -> Tensor:
    if dim is None:
        raise TypeError(f"{op.name}() is missing its argument 'dim'")
    array = array_of(input if dtype is None else (input := cast(input, dtype)))
    if array.dtype.kind != "f":
        raise RuntimeError(f"{op.name} needs a floating point input, got {input.dtype}")
    axis = axis_of(dim, array.ndim)
    if array.ndim == 0:
        return apply(op, input.reshape(1), 0).reshape(())
    return apply(op, input, axis)


def softmax(
    input: Tensor, dim: int | None = None, dtype: dtype | None = None, *, axis: int | None = None
) -> Tensor:
    """Return `exp(input) / sum(exp(input))` along `dim`: probabilities that add up to 1."""
    return _normalise(SOFTMAX, input, dim if axis is None else axis, dtype)


def log_softmax(
    input: Tensor, dim: int | None = None, dtype: dtype | None = None, *, axis: int | None = None
) -> Tensor:
    """Return the logarithm of `softmax`, accurately for tiny and near-certain probabilities."""
    return _normalise(LOG_SOFTMAX, input, dim if axis is None else axis, dtype)


def logsumexp(
    input: Tensor,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    axis: Dims = None,
    keepdims: bool = False,
) -> Tensor:
    """Return `log(sum(exp(input)))` along `dim`, without overflow."""
    array = array_of(input)
    axes = axes_of(dim if axis is None else axis, array.ndim)
    if array.dtype.kind != "f":
        input = cast(input, get_default_dtype())
    if len(axes) == 1:
        result = apply(LOGSUMEXP, input, axes[0])
    else:
        # Merged with the others, an expanded axis would be written out, so those go last.
        first = [axis for axis in axes if array.strides[axis]] or list(axes)
        kept = [axis for axis in range(array.ndim) if axis not in first]
        shape = [*(array.shape[axis] for axis in kept), math.prod(array.shape[a] for a in first)]
        result = apply(LOGSUMEXP, input.permute(*kept, *first).reshape(shape), len(kept))
        if expanded := [at for at, axis in enumerate(kept) if axis in axes]:
            result = logsumexp(result, expanded)
    if keepdim or keepdims:
        return result.reshape([1 if axis in axes else n for axis, n in enumerate(array.shape)])
    return result
