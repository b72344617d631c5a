"""Vector norms whose powers neither overflow nor underflow."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_lite.core import dtypes
from tinygrad_lite.core.primitive import Primitive, apply
from tinygrad_lite.core.shapes import Dims, axes_of
from tinygrad_lite.core.state import array_of
from tinygrad_lite.kernels import sums
from tinygrad_lite.kernels.memory import Array
from tinygrad_lite.ops.arithmetic import ABS, SIGN
from tinygrad_lite.ops.conversion import cast
from tinygrad_lite.ops.reductions import Axes
from tinygrad_lite.ops.selection import WHERE

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__: list[str] = []


def _dominant(x: Array, p: float, axes: Axes) -> Any:
    """Return the magnitude whose p-th power is the largest."""
    if p > 0:
        return np.abs(x).max(axes, keepdims=True, initial=0)
    return np.abs(x).min(axes, keepdims=True)


def _unit(x: Array, p: float, axes: Axes) -> Array:
    """Return what to divide by, so that the largest power is 1."""
    dominant = _dominant(x, p, axes)
    return np.where((dominant > 0) & (dominant < math.inf), dominant, 1)


def _norm(x: Array, p: float, axes: Axes) -> Any:
    if math.isinf(p):
        return _dominant(x, p, axes)
    if p in (0, 1):
        return sums.total(np.abs(x if p else np.sign(x)), axes)
    unit = _unit(x, p, axes)
    return unit * sums.total(np.abs(x / unit) ** p, axes) ** (1 / p)


def _norm_rule(grad: Any, x: Any, p: float, axes: Axes) -> Any:
    if p in (0, 1):
        return grad * p * SIGN(x)
    if math.isinf(p):
        chosen = ABS(x) == _NORM(x, p, axes)
        return grad * SIGN(x) * chosen / chosen.sum(axes, keepdims=True)
    # The slope does not depend on the scale, and so stays finite even if the norm overflows.
    x = x / _UNIT(x, p, axes)
    norm = _NORM(x, p, axes)
    if p == 2:
        return grad * WHERE(norm == 0, 0, x / WHERE(norm == 0, 1, norm))
    # Masking before the power too keeps 0 * inf out of the higher derivatives.
    flat = (x == 0) | (norm == 0)
    share = WHERE(flat, 1, ABS(x)) / WHERE(flat, 1, norm)
    return grad * WHERE(flat, 0, SIGN(x) * share ** (p - 1))


_UNIT = Primitive("norm_unit", _unit)
_NORM = Primitive("vector_norm", _norm, [_norm_rule])


def vector_norm(
    x: Tensor,
    ord: float = 2,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: dtypes.dtype | None = None,
) -> Tensor:
    """Return `sum(|x| ** ord) ** (1 / ord)` along `dim`, or over all elements.

    An `ord` of inf or -inf gives the largest or smallest magnitude, and 0 counts the nonzero
    elements. Where the norm has a corner at 0, the gradient is 0.
    """
    array, p = array_of(x, "x"), float(ord)
    if array.dtype.kind != "f":
        raise RuntimeError(f"vector_norm needs a floating point input, got {x.dtype}; use .float()")
    if dtype is not None and not np.can_cast(array.dtype, dtypes.to_numpy(dtype)):
        raise RuntimeError(f"vector_norm: dtype must be {x.dtype} or a wider float, got {dtype}")
    axes = axes_of(dim, array.ndim)
    if (p < 0 or p == math.inf) and any(array.shape[axis] == 0 for axis in axes):
        raise RuntimeError(
            f"vector_norm of order {ord} needs elements to choose from, got shape {array.shape}"
        )
    if array.ndim == 0:
        return vector_norm(x.reshape(1), ord, dtype=dtype)
    norm = apply(_NORM, cast(x, dtypes.float64), p, axes)
    return cast(norm if keepdim else norm.squeeze(axes), dtype or x.dtype)
