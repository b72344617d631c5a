"""Variances, and sums that pass over NaN or count."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_lite.core import dtypes
from tinygrad_lite.core.dtypes import FLOATING
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.shapes import Dims, as_dim, axes_of
from tinygrad_lite.core.state import array_of
from tinygrad_lite.kernels.elementwise.formula import Formula
from tinygrad_lite.kernels.rows import statistics
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.kernels.runtime.routine import Routine
from tinygrad_lite.ops.norms import SAFE_SCALE, is_safe
from tinygrad_lite.ops.pointwise import published
from tinygrad_lite.ops.reductions import MEAN, Axes, count_along, restore_axes
from tinygrad_lite.ops.selection import WHERE, isnan, where

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = [
    "corrcoef", "count_nonzero", "cov", "nanmean", "nansum", "std", "std_mean", "var", "var_mean",
]  # fmt: skip

_scaled_gaps = Formula(lambda x, mean, scale: (x - mean) * scale)


def _variance_op(name: str, root: bool, rule: Any) -> Op:
    def scaled(x: Array, axes: Axes, keepdim: bool, freedom: float) -> Array:
        wide = memory.distinct(x).astype(np.float64, copy=False)
        scale, count = SAFE_SCALE(wide, axes, 0.0), count_along(x.shape, axes)
        variance = statistics.variance(np.broadcast_to(wide * scale, x.shape), axes, count, freedom)
        result = np.sqrt(variance) / scale if root else variance / scale / scale
        return np.asarray(result, x.dtype).squeeze(() if keepdim else axes)

    def plan(_: Any, x: Any, axes: Axes, keepdim: bool, freedom: float) -> Any:
        return statistics.plan_squares(x, axes, keepdim, count_along(x.shape, axes), freedom, root)

    return Op(name, Routine(scaled, plan=plan), [rule])


def _factor(grad: Any, x: Any, axes: Axes, freedom: float) -> Any:
    return restore_axes(grad * (2 / freedom if freedom else math.inf), x.shape, axes)


def _scaled_var_rule(grad: Any, x: Any, axes: Axes, freedom: float) -> Any:
    scale = SAFE_SCALE(x, axes, 1.0)
    x = x * scale
    return _scaled_gaps(x, MEAN(x, axes, True), _factor(grad, x, axes, freedom)) / scale


def _direct_var_rule(grad: Array, x: Array, axes: Axes, freedom: float) -> Any:
    if not np.isfinite(mean := MEAN(x, axes, True)).all():
        return None
    return _scaled_gaps(x, mean, _factor(grad, x, axes, freedom))


def _scaled_std_rule(grad: Any, x: Any, axes: Axes, freedom: float, out: Any) -> Any:
    x = x * SAFE_SCALE(x, axes, 0.0)  # the gradient does not depend on the scale
    out = STD(x, axes, False, freedom).reshape(grad.shape)
    # Equal elements sit at a corner, where the gradient is taken to be 0.
    return _var_rule(WHERE(out == 0, 0, grad / (2 * out)), x, axes, freedom)


def _direct_std_rule(grad: Array, x: Array, axes: Axes, freedom: float, out: Array) -> Any:
    if is_safe(out):
        return _direct_var_rule(grad / (2 * out), x, axes, freedom)
    if is_safe(np.where(out == 0, 1, out)):
        return _direct_var_rule(np.where(out == 0, 0, grad / (2 * out)), x, axes, freedom)
    return None


_var_rule = Routine(_scaled_var_rule, driver=_direct_var_rule)
VAR = _variance_op("var", False, _var_rule)
STD: Op = _variance_op("std", True, Routine(_scaled_std_rule, driver=_direct_std_rule))


def _dispersion(op: Op, with_mean: bool, doc: str) -> Callable[..., Any]:
    name = f"{op.name}_mean" if with_mean else op.name

    def function(
        input: Tensor,
        dim: Dims = None,
        unbiased: bool | None = None,
        keepdim: bool = False,
        *,
        correction: float | None = None,
        axis: Dims = None,
        keepdims: bool = False,
    ) -> Any:
        array = array_of(input)
        dim, keepdim = dim if axis is None else as_dim(axis, dim), keepdim or keepdims
        if array.dtype.kind not in FLOATING:
            message = f"{name}() needs a floating point input, got {input.dtype}; use .float()"
            raise RuntimeError(message)
        if type(dim) is bool:  # the older form, var(input, unbiased)
            dim, unbiased = None, dim
        if correction is None:
            correction = 1 if unbiased is None or unbiased else 0
        elif unbiased is not None:
            raise TypeError(f"{name}() takes `unbiased` or `correction`, but got both")
        axes = axes_of(dim, array.ndim)
        count = array.size if dim is None else count_along(array.shape, axes)
        if count <= correction:
            given = f"{count} elements, correction {correction}"
            warnings.warn(f"{name}(): degrees of freedom is <= 0: {given}", stacklevel=2)
        result = apply(op, input, axes, keepdim, max(float(count - correction), 0.0))
        return (result, input.mean(dim, keepdim)) if with_mean else result

    return published(function, name, doc)


var = _dispersion(VAR, False, "Return `sum((input - mean) ** 2) / (n - correction)`; 1 by default.")
std = _dispersion(STD, False, "Return the square root of `var`.")
var_mean = _dispersion(VAR, True, "Return `var` and `mean`.")
std_mean = _dispersion(STD, True, "Return `std` and `mean`.")


def nansum(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: dtypes.dtype | None = None
) -> Tensor:
    """Add up the elements that are not NaN."""
    if array_of(input).dtype.kind in FLOATING:
        input = where(isnan(input), 0, input)
    return input.sum(dim, keepdim, dtype=dtype)


def nanmean(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: dtypes.dtype | None = None
) -> Tensor:
    """Average the elements that are not NaN."""
    if array_of(input).dtype.kind not in FLOATING:
        raise RuntimeError(f"nanmean() needs a floating point input, got {input.dtype}")
    return nansum(input, dim, keepdim, dtype=dtype) / (~isnan(input)).sum(dim, keepdim)


def count_nonzero(input: Tensor, dim: Dims = None) -> Tensor:
    """Count the elements that are not 0."""
    array_of(input)
    return (input != 0).sum(dim)


def _weights(name: str, weights: Tensor, kinds: str, count: int) -> Tensor:
    array = array_of(weights, name)
    if array.shape != (count,) or array.dtype.kind not in kinds or (weights < 0).any():
        wanted = f"{count} {'integers' if 'i' in kinds else 'floats'}, none negative"
        raise RuntimeError(f"{name} must be {wanted}, got {weights.dtype} of shape {array.shape}")
    return weights


def cov(
    input: Tensor,
    *,
    correction: int = 1,
    fweights: Tensor | None = None,
    aweights: Tensor | None = None,
) -> Tensor:
    """Return the covariances of the rows. `fweights` repeat columns, and `aweights` weigh them."""
    if array_of(input).ndim > 2 or input.dtype is dtypes.bool:
        raise RuntimeError(f"cov needs a matrix of numbers, got {input.dtype} of {input.shape}")
    x = (input if input.is_floating_point() else input * 1.0)[(None,) * (2 - input.ndim)]
    count = x.shape[1]
    weights = x.new_ones(count)
    if fweights is not None:
        weights = weights * _weights("fweights", fweights, "iu", count)
    if aweights is not None:
        weights = weights * _weights("aweights", aweights, FLOATING, count).to(x.dtype)
    total = weights.sum()
    if count and not total:
        raise RuntimeError("cov needs weights that do not add up to 0")
    lost = 1 if aweights is None else (weights * aweights.to(x.dtype)).sum() / total
    freedom = total - correction * lost
    if freedom <= 0:
        warnings.warn(f"cov(): degrees of freedom is <= 0: {count} columns", stacklevel=2)
    gaps = x - (x * weights).sum(1, True) / total
    return (gaps @ (gaps * weights).T / freedom.clamp(min=0)).squeeze()


def corrcoef(input: Tensor) -> Tensor:
    """Return Pearson's correlations of the rows."""
    covariance = cov(input)
    if not covariance.ndim:
        return covariance / covariance
    spread = covariance.diagonal().sqrt()
    return (covariance / spread[:, None] / spread).clamp(-1, 1)
