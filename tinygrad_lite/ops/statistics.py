"""Variances, and sums that pass over NaN or count."""

from __future__ import annotations

import math
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_lite.core import dtypes
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.shapes import Dims, axes_of
from tinygrad_lite.core.state import array_of
from tinygrad_lite.kernels.elementwise.formula import Formula
from tinygrad_lite.kernels.rows import statistics
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.ops.norms import SAFE_SCALE, is_plain
from tinygrad_lite.ops.reductions import MEAN, Axes, count_along, restore_axes
from tinygrad_lite.ops.selection import WHERE, isnan, where

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = ["count_nonzero", "nanmean", "nansum", "std", "std_mean", "var", "var_mean"]

_scaled_gaps = Formula(lambda x, mean, scale: (x - mean) * scale)


def _spread(x: Array, axes: Axes, keepdim: bool, freedom: float, root: bool) -> Array:
    count, scale = count_along(x.shape, axes), 1.0
    variance = statistics.variance(x, axes, count, freedom)
    if not is_plain(np.asarray(np.sqrt(variance), x.dtype)):
        wide = memory.distinct(x).astype(np.float64, copy=False)
        scale = SAFE_SCALE(wide, axes, 0.0)
        variance = statistics.variance(np.broadcast_to(wide * scale, x.shape), axes, count, freedom)
    result = np.asarray(np.sqrt(variance) / scale if root else variance / scale / scale, x.dtype)
    return result if keepdim else result.squeeze(axes)


def _var_rule(grad: Any, x: Any, axes: Axes, freedom: float) -> Any:
    factor = restore_axes(grad * (2 / freedom if freedom else math.inf), x.shape, axes)
    if type(grad) is np.ndarray and np.isfinite(mean := MEAN(x, axes, True)).all():
        return _scaled_gaps(x, mean, factor)
    scale = SAFE_SCALE(x, axes, 1.0)
    x = x * scale
    return _scaled_gaps(x, MEAN(x, axes, True), factor) / scale


def _std_rule(grad: Any, x: Any, axes: Axes, freedom: float, out: Any) -> Any:
    if type(grad) is not np.ndarray or not is_plain(out):
        x = x * SAFE_SCALE(x, axes, 0.0)  # the slope does not depend on the scale
        out = STD(x, axes, False, freedom).reshape(grad.shape)
    # Equal elements sit at a corner, where the gradient is taken to be 0.
    return _var_rule(WHERE(out == 0, 0, grad / (2 * out)), x, axes, freedom)


VAR = Op("var", lambda x, axes, keep, freedom: _spread(x, axes, keep, freedom, False), [_var_rule])
STD: Op = Op(
    "std", lambda x, axes, keep, freedom: _spread(x, axes, keep, freedom, True), [_std_rule]
)


def _dispersion(
    op: Op, input: Tensor, dim: Any, unbiased: Any, keepdim: bool, correction: Any
) -> Tensor:
    array, name = array_of(input), op.name
    if array.dtype.kind != "f":
        raise RuntimeError(
            f"{name}() needs a floating point input, got {input.dtype}; use .float()"
        )
    if type(dim) is bool:  # the older form, var(input, unbiased)
        dim, unbiased = None, dim
    if correction is None:
        correction = 1 if unbiased is None or unbiased else 0
    elif unbiased is not None:
        raise TypeError(f"{name}() takes `unbiased` or `correction`, but got both")
    axes = axes_of(dim, array.ndim)
    count = count_along(array.shape, axes)
    if count <= correction:
        message = f"{name}(): degrees of freedom is <= 0: {count} elements, correction {correction}"
        warnings.warn(message, stacklevel=3)
    return apply(op, input, axes, keepdim, max(float(count - correction), 0.0))


def var(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
    axis: Dims = None,
    keepdims: bool = False,
) -> Tensor:
    """Return `sum((input - mean) ** 2) / (n - correction)` along `dim`. The default is n - 1."""
    dim, keepdim = dim if axis is None else axis, keepdim or keepdims
    return _dispersion(VAR, input, dim, unbiased, keepdim, correction)


def std(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
    axis: Dims = None,
    keepdims: bool = False,
) -> Tensor:
    """Return the square root of `var`."""
    dim, keepdim = dim if axis is None else axis, keepdim or keepdims
    return _dispersion(STD, input, dim, unbiased, keepdim, correction)


def var_mean(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
    axis: Dims = None,
    keepdims: bool = False,
) -> tuple[Tensor, Tensor]:
    """Return `var` and `mean`."""
    dim, keepdim = dim if axis is None else axis, keepdim or keepdims
    spread = _dispersion(VAR, input, dim, unbiased, keepdim, correction)
    return spread, input.mean(None if type(dim) is bool else dim, keepdim)


def std_mean(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
    axis: Dims = None,
    keepdims: bool = False,
) -> tuple[Tensor, Tensor]:
    """Return `std` and `mean`."""
    dim, keepdim = dim if axis is None else axis, keepdim or keepdims
    spread = _dispersion(STD, input, dim, unbiased, keepdim, correction)
    return spread, input.mean(None if type(dim) is bool else dim, keepdim)


def nansum(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: dtypes.dtype | None = None
) -> Tensor:
    """Add up the elements that are not NaN."""
    if array_of(input).dtype.kind == "f":
        input = where(isnan(input), 0, input)
    return input.sum(dim, keepdim, dtype=dtype)


def nanmean(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: dtypes.dtype | None = None
) -> Tensor:
    """Average the elements that are not NaN."""
    if array_of(input).dtype.kind != "f":
        raise RuntimeError(f"nanmean() needs a floating point input, got {input.dtype}")
    return nansum(input, dim, keepdim, dtype=dtype) / (~isnan(input)).sum(dim, keepdim)


def count_nonzero(input: Tensor, dim: Dims = None) -> Tensor:
    """Count the elements that are not 0."""
    array_of(input)
    return (input != 0).sum(dim)
