"""Norms of vectors and matrices, whose powers neither overflow nor underflow."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_lite.core import dtypes
from tinygrad_lite.core.builtin_ops import CAST
from tinygrad_lite.core.dtypes import FLOATING
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.shapes import Dims, as_dim, axes_of, axis_of
from tinygrad_lite.core.state import array_of
from tinygrad_lite.kernels.rows import statistics, sums
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.kernels.runtime.routine import Routine
from tinygrad_lite.ops.arithmetic import ABS, MUL, SIGN
from tinygrad_lite.ops.conversion import cast
from tinygrad_lite.ops.factorisations import svdvals
from tinygrad_lite.ops.reductions import Axes, restore_axes
from tinygrad_lite.ops.selection import WHERE
from tinygrad_lite.ops.transcendental import SQRT

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = ["dist", "norm", "renorm"]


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


def norm_rule(grad: Any, x: Any, p: float, axes: Axes) -> Any:
    """Return the gradient of a norm for `x`, given one for the norm with its axes kept."""
    if p in (0, 1):
        return grad * p * SIGN(x)
    if math.isinf(p):
        chosen = ABS(x) == _NORM(x, p, axes)
        return grad * SIGN(x) * chosen / chosen.sum(axes, keepdims=True)
    # The gradient does not depend on the scale, and so stays finite even if the norm overflows.
    unit = _UNIT(x, p, axes)
    scaled = x / unit
    norm = _NORM(scaled, p, axes)
    if p == 2:
        return grad * WHERE(norm == 0, 0, scaled / WHERE(norm == 0, 1, norm))
    # Masking before the power too keeps 0 * inf out of the higher derivatives.
    at_zero = (x == 0) | (norm == 0)
    size, norm = WHERE(at_zero, 1, ABS(x)), WHERE(at_zero, 1, norm)
    if p > 2:
        gradient = (size / WHERE(at_zero, 1, unit) / norm) ** (p - 1)
    else:  # a share that underflows still has a gradient, so its root is taken first
        gradient = (SQRT(size) / SQRT(WHERE(at_zero, 1, unit)) / SQRT(norm)) ** (2 * (p - 1))
    return grad * WHERE(at_zero, 0, SIGN(x) * gradient)


_UNIT = Op("norm_unit", _unit)
_NORM = Op("vector_norm", _norm, [norm_rule])
_WIDE = dtypes.float64.numpy


def is_safe(norm: Any) -> bool:
    """Tell whether Euclidean norms are right although their squares were not scaled."""
    low, high = statistics.SAFE_RANGE[norm.itemsize]
    if norm.size == 1:
        return bool(low < norm.item() < high)
    return bool(norm.size and low < norm.min() and norm.max() < high)


def _safe_scale(x: Array, axes: Axes, least: float) -> Any:
    _, exponent = np.frexp(np.abs(x).max(axes, keepdims=True, initial=least))
    return np.ldexp(x.dtype.type(1), exponent.clip(*_SAFE_EXPONENTS[x.itemsize]) - exponent)


_SAFE_EXPONENTS = {4: (-22, 40), 8: (-100, 300)}
# The power of two, mostly 1, that makes the largest magnitude, or `least`, safe to square.
SAFE_SCALE = Op("safe_scale", _safe_scale)


def _wide_norm(x: Array, p: float, axes: Axes, keepdim: bool) -> Any:
    """Work scaled and in float64, unless the input's own dtype is exact."""
    once = memory.distinct(x) if sums.is_expanded(x) else x
    exact = p in (0, 1) or math.isinf(p)
    norm = _norm(once if exact else once.astype(_WIDE, copy=False), p, axes)
    if once is not x:
        norm = sums.reduce_expanded(lambda _, n: norm * np.float64(n) ** (1 / (p or 1)), x, axes)
    return norm.astype(x.dtype, copy=False).squeeze(() if keepdim else axes)


def _plan_norm(_: Any, x: Any, p: float, axes: Axes, keepdim: bool) -> Any:
    return statistics.plan_squares(x, axes, keepdim, 0, 1.0, True) if p == 2 else None


def _wide_norm_rule(grad: Any, x: Any, p: float, axes: Axes, out: Any) -> Any:
    grad = restore_axes(grad, x.shape, axes)
    return norm_rule(grad, x if p in (0, 1) else CAST(x, _WIDE), p, axes)


def _euclidean_rule(grad: Array, x: Array, p: float, axes: Axes, out: Array) -> Any:
    if p != 2 or not (is_safe(out) or is_safe(out := np.where(out == 0, 1, out))):
        return None
    return MUL(x, restore_axes(np.asarray(grad / out), x.shape, axes))


NORM = Op(
    "vector_norm",
    Routine(_wide_norm, plan=_plan_norm),
    [Routine(_wide_norm_rule, driver=_euclidean_rule)],
)


def _check_floating(x: Tensor, dtype: dtypes.dtype | None) -> None:
    array = x._array
    if array.dtype.kind not in FLOATING:
        raise RuntimeError(f"a norm needs a floating point input, got {x.dtype}; use .float()")
    if dtype is not None and not np.can_cast(array.dtype, dtypes.to_numpy(dtype)):
        raise RuntimeError(f"a norm's dtype must be {x.dtype} or a wider float, got {dtype}")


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
    _check_floating(x, dtype)
    axes = axes_of(dim, array.ndim)
    if (p < 0 or p == math.inf) and any(array.shape[axis] == 0 for axis in axes):
        raise RuntimeError(
            f"vector_norm of order {ord} needs elements to choose from, got shape {array.shape}"
        )
    if array.ndim == 0:
        return vector_norm(x.reshape(1), ord, dtype=dtype)
    return apply(NORM, x if dtype is None else cast(x, dtype), p, axes, keepdim)


def norm(
    input: Tensor,
    p: float | str | None = "fro",
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: dtypes.dtype | None = None,
) -> Tensor:
    """Return the vector norm of order `p` along `dim`; "fro" is 2, and "nuc" the nuclear norm.

    That is `sum(|input| ** p) ** (1 / p)`, over all elements if there is no `dim`.

    Shapes: (A, B) -> (A,) for dim 1, (A, 1) with `keepdim`, or () with no dim.

    >>> x = torch.tensor([3.0, -4.0])
    >>> x.norm(), x.norm(1)
    (tensor(5.), tensor(7.))
    """
    if p == "nuc":
        return matrix_norm(input, p, _matrix_dims(input, dim), keepdim, dtype=dtype)
    if isinstance(p, str) and p != "fro":
        raise RuntimeError(f"norm: p must be a number, 'fro' or 'nuc', got {p!r}")
    return vector_norm(input, 2 if p is None or p == "fro" else float(p), dim, keepdim, dtype=dtype)


def _matrix_dims(input: Tensor, dim: Dims) -> Any:
    return tuple(range(array_of(input).ndim)) if dim is None else dim


def matrix_norm(
    input: Tensor,
    ord: float | str = "fro",
    dim: Dims = (-2, -1),
    keepdim: bool = False,
    *,
    dtype: dtypes.dtype | None = None,
) -> Tensor:
    """Return a norm of the matrices whose rows and columns are the two dimensions in `dim`.

    `ord` is "fro", "nuc", or the largest column sum (1), singular value (2) or row sum (inf).
    A negative one takes the smallest instead.
    """
    array = array_of(input)
    if array.ndim < 2 or not isinstance(dim, tuple | list) or len(dim) != 2:
        raise RuntimeError(f"a matrix norm needs two dims, got {dim} for shape {array.shape}")
    if ord not in ("fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf):
        raise RuntimeError(f"a matrix norm's order is 'fro', 'nuc', ±1, ±2 or ±inf, got {ord!r}")
    axes = axes_of(dim, array.ndim)
    if ord == "fro":
        return vector_norm(input, 2, axes, keepdim, dtype=dtype)
    if ord in ("nuc", 2, -2):
        _check_floating(input, dtype)
        sizes = svdvals(cast(input, dtype or input.dtype).movedim(axes, (-2, -1)))
        result = vector_norm(sizes, 1 if isinstance(ord, str) else ord * math.inf, -1)
        return result.unsqueeze(axes[0]).unsqueeze(axes[1]) if keepdim else result
    sizes = vector_norm(input, 1, dim[ord not in (1, -1)], True, dtype=dtype)
    return vector_norm(sizes, float(ord) * math.inf, axes, keepdim)


def linalg_norm(
    input: Tensor,
    ord: float | str | None = None,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: dtypes.dtype | None = None,
    axis: Dims = None,
    keepdims: bool = False,
) -> Tensor:
    """Return a vector norm along one dimension, or a matrix norm along two.

    With neither `ord` nor `dim`, this is the Euclidean norm of all the elements.
    """
    dim, keepdim = dim if axis is None else as_dim(axis, dim), keepdim or keepdims
    if ord is None and dim is None:
        return vector_norm(input, 2, None, keepdim, dtype=dtype)
    dims = _matrix_dims(input, dim)
    if isinstance(ord, str) or (isinstance(dims, tuple | list) and len(dims) != 1):
        return matrix_norm(input, "fro" if ord is None else ord, dims, keepdim, dtype=dtype)
    return vector_norm(input, 2 if ord is None else ord, dims, keepdim, dtype=dtype)


def dist(input: Tensor, other: Tensor, p: float = 2) -> Tensor:
    """Return the `p`-norm of `input - other`."""
    return vector_norm(input - other, p)


def renorm(input: Tensor, p: float, dim: int, maxnorm: float) -> Tensor:
    """Scale down each slice along `dim` whose `p`-norm is above `maxnorm`."""
    ndim = array_of(input).ndim
    if ndim < 2 or not p > 0 or not maxnorm >= 0:
        raise RuntimeError(
            f"renorm needs 2 or more dimensions, p > 0 and maxnorm >= 0, got {ndim}, {p}, {maxnorm}"
        )
    others = [axis for axis in range(ndim) if axis != axis_of(dim, ndim)]
    norms = input.norm(p, others, True)
    over = norms > maxnorm
    return input * (maxnorm / (norms.where(over, 1) + 1e-7)).where(over, 1)
