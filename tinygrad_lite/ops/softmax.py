"""Softmax, log-softmax and logsumexp."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_lite.core.dtypes import FLOATING, dtype, get_default_dtype
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.shapes import Dims, as_dim, axes_of, axis_of
from tinygrad_lite.core.state import array_of
from tinygrad_lite.kernels.rows import softmax as kernels
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.kernels.runtime.routine import Routine
from tinygrad_lite.ops.conversion import cast
from tinygrad_lite.ops.reductions import restore_axes
from tinygrad_lite.ops.selection import WHERE
from tinygrad_lite.ops.softmax_definitions import (
    less_maximum,
    log_softmax_of,
    scipy_logsumexp,
    softmax_of,
    softmax_rule,
    through_logarithm,
)

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = ["log_softmax", "logsumexp", "softmax"]


def _logsumexp(x: Array, axis: int) -> Array:
    distinct, repeats = kernels.without_repeats(x, axis)
    top = distinct.max(axis, keepdims=True, initial=-np.inf)
    excess = scipy_logsumexp(*less_maximum(distinct, axis), axis) + repeats
    result = np.where(np.isinf(top), top, top + excess).squeeze(axis)
    return np.broadcast_to(result, x.shape[:axis] + x.shape[axis + 1 :]).astype(x.dtype, "C")


def _log_softmax_rule(grad: Any, x: Any, axis: int) -> Any:
    return through_logarithm(grad, SOFTMAX(x, axis), axis)


def _logsumexp_rule(grad: Any, x: Any, axis: int) -> Any:
    # A row that is masked altogether adds nothing to the result, and gets no gradient.
    masked = (x == -math.inf).all(axis, keepdims=True)
    p = SOFTMAX(WHERE(masked, 0, x), axis)
    return WHERE(masked, 0, p * restore_axes(grad, x.shape, (axis,)))


# The kernels hand rows that are not finite back to the definitions.
SOFTMAX = Op(
    "softmax",
    Routine(softmax_of, plan=kernels.plan_softmax),
    [Routine(softmax_rule, plan=kernels.plan_softmax_gradient)],
)
LOG_SOFTMAX = Op(
    "log_softmax",
    Routine(log_softmax_of, plan=kernels.plan_log_softmax),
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
    if array.dtype.kind not in FLOATING:
        raise RuntimeError(f"{op.name} needs a floating point input, got {input.dtype}")
    axis = axis_of(dim, array.ndim)
    if array.ndim == 0:
        return apply(op, input.reshape(1), 0).reshape(())
    return apply(op, input, axis)


def softmax(
    input: Tensor, dim: int | None = None, dtype: dtype | None = None, *, axis: int | None = None
) -> Tensor:
    """Return `exp(input) / sum(exp(input))` along `dim`: probabilities that add up to 1.

    Adding a constant to a row changes nothing, and large values do not overflow. An element of -inf
    gets probability 0, which is how masks work.

    Shapes: (*) -> (*).

    >>> torch.softmax(torch.tensor([1000.0, 1000.0, -torch.inf]), 0)
    tensor([0.5000, 0.5000, 0.0000])
    """
    return _normalise(SOFTMAX, input, dim if axis is None else as_dim(axis, dim), dtype)


def log_softmax(
    input: Tensor, dim: int | None = None, dtype: dtype | None = None, *, axis: int | None = None
) -> Tensor:
    """Return the logarithm of `softmax`, accurately for tiny and near-certain probabilities.

    Shapes: (*) -> (*).

    >>> torch.log_softmax(torch.tensor([0.0, 0.0, -200.0]), 0)  # softmax(...).log() gives -inf
    tensor([  -0.6931,   -0.6931, -200.6931])
    """
    return _normalise(LOG_SOFTMAX, input, dim if axis is None else as_dim(axis, dim), dtype)


def logsumexp(
    input: Tensor,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    axis: Dims = None,
    keepdims: bool = False,
) -> Tensor:
    """Return `log(sum(exp(input)))` along `dim`, without overflow.

    Shapes: (A, B) -> (A,) for dim 1, or (A, 1) with `keepdim`.

    >>> torch.logsumexp(torch.tensor([1000.0, 1000.0]), 0)  # 1000 + log(2)
    tensor(1000.6932)
    """
    array = array_of(input)
    axes = axes_of(dim if axis is None else as_dim(axis, dim), array.ndim)
    if array.dtype.kind not in FLOATING:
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
