"""Running sums and products, whole products, and differences."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_lite.core import dtypes
from tinygrad_lite.core.builtin_ops import INDEX, along
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.shapes import as_dim, axis_of
from tinygrad_lite.core.state import array_of
from tinygrad_lite.kernels.elementwise.formula import Formula
from tinygrad_lite.kernels.rows.scans import latest_records, scan
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.kernels.runtime.routine import Routine
from tinygrad_lite.ops.arithmetic import DIV, MUL, WEIGH
from tinygrad_lite.ops.docstrings import SAME_SHAPE, add_help
from tinygrad_lite.ops.joining import cat
from tinygrad_lite.ops.pointwise import published
from tinygrad_lite.ops.reductions import (
    ValuesAndIndices,
    for_accumulating,
    needs_dim,
    picked,
    restore_axes,
)
from tinygrad_lite.ops.selection import ISINF, WHERE

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = ["cummax", "cummin", "cumprod", "cumsum", "diff", "logcumsumexp", "prod"]

_multiply_along: Any = np.multiply.reduce
_is_normal = Formula(lambda x, tiny: (abs(x) >= tiny) & (abs(x) < np.inf))
# Tells whether each factor can be divided out again: no product vanished or overflowed.
_can_divide: Routine[bool] = Routine(
    lambda out: False, driver=lambda out: _is_normal(out, float(np.finfo(out.dtype).tiny)).all()
)


def _shift(x: Array, axis: int, by: int, fill: int) -> Array:
    """Move elements `by` positions towards the end, which must not be 0, and fill the gap."""
    out, head, tail = np.full_like(x, fill), slice(None, -abs(by)), slice(abs(by), None)
    out[along(axis, tail if by > 0 else head)] = x[along(axis, head if by > 0 else tail)]
    return out


def _products_before(x: Any, axis: int, reverse: bool) -> Any:
    return CUMPROD(_SHIFT(x, axis, -1 if reverse else 1, 1), axis, reverse)


def _cumprod_rule(grad: Any, x: Any, axis: int, reverse: bool, out: Any) -> Any:
    if _can_divide(out):
        return DIV(CUMSUM(MUL(grad, out), axis, not reverse), x)
    # Solves s[i] = grad[i] + x[i + 1] * s[i + 1] by doubling its reach, and never divides.
    by = 1 if reverse else -1
    factors = _SHIFT(x, axis, by, 0)
    while abs(by) < x.shape[axis]:
        grad = grad + WEIGH(_SHIFT(grad, axis, by, 0), factors)
        factors = _times(factors, _SHIFT(factors, axis, by, 0))
        by *= 2
    return _times(grad, _products_before(x, axis, reverse))


def _times(x: Any, y: Any) -> Any:
    """Multiply partial products, of which a zero outweighs one that overflowed."""
    return WHERE(ISINF(x), WEIGH(y, x), WEIGH(x, y))


def _prod_rule(grad: Any, x: Any, axis: int, out: Any) -> Any:
    if _can_divide(out):
        return DIV(restore_axes(grad * out, x.shape, (axis,)), x)
    others = _times(_products_before(x, axis, False), _products_before(x, axis, True))
    return restore_axes(grad, x.shape, (axis,)) * others


_SHIFT: Op = Op("shift", _shift, [lambda grad, axis, by: _SHIFT(grad, axis, -by, 0)])
CUMSUM: Op = Op(
    "cumsum", scan(np.add), [lambda grad, axis, reverse: CUMSUM(grad, axis, not reverse)]
)
CUMPROD = Op("cumprod", scan(np.multiply), [_cumprod_rule])
PROD = Op("prod", lambda x, axis, keep: _multiply_along(x, axis, x.dtype, None, keep), [_prod_rule])


def _scans(op: Op, doc: str) -> tuple[Callable[..., Tensor], Callable[..., Tensor]]:
    def function(
        input: Tensor,
        dim: int | None = None,
        *,
        dtype: dtypes.dtype | None = None,
        axis: int | None = None,
    ) -> Tensor:
        if (dim := dim if axis is None else as_dim(axis, dim)) is None:
            raise TypeError(f"{op.name}() is missing its argument 'dim'")
        input = for_accumulating(input, dtype)
        axis = axis_of(dim, input._array.ndim)
        return apply(op, input, axis, False) if input._array.ndim else input.clone()

    def in_place(self: Tensor, dim: int, *, dtype: dtypes.dtype | None = None) -> Tensor:
        if dtype not in (None, self.dtype):
            raise RuntimeError(f"{op.name}_ must keep the dtype {self.dtype}, got {dtype}")
        return self.copy_(function(self.clone(), dim, dtype=self.dtype))

    published(in_place, f"{op.name}_", f"Do `{op.name}` in place.")
    return published(function, op.name, f"{doc} Integers and bools give int64."), in_place


cumsum, cumsum_ = _scans(CUMSUM, "Return the running sums along `dim`.")
cumprod, cumprod_ = _scans(CUMPROD, "Return the running products along `dim`.")


def prod(
    input: Tensor,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    dtype: dtypes.dtype | None = None,
    axis: int | None = None,
    keepdims: bool = False,
) -> Tensor:
    """Multiply along `dim`, or over all elements. Integers and bools give int64.

    Shapes: (A, B) -> (A,) for dim 1, (A, 1) with `keepdim`, or () with no dim.

    >>> x = torch.tensor([[1, 2], [3, 4]])
    >>> x.prod(), x.prod(1)
    (tensor(24), tensor([ 2, 12]))
    """
    input, dim = for_accumulating(input, dtype), dim if axis is None else as_dim(axis, dim)
    axis = None if dim is None else axis_of(dim, input._array.ndim)
    if axis is not None and input._array.ndim:
        return apply(PROD, input, axis, keepdim or keepdims)
    if dim is None and (keepdim or keepdims):
        raise needs_dim("prod")
    if input.requires_grad:  # the rule needs a single axis
        return apply(PROD, input.reshape(-1), 0, False)
    return apply(PROD, input, tuple(range(input._array.ndim)), False)


def diff(
    input: Tensor,
    n: int = 1,
    dim: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
    *,
    axis: int | None = None,
) -> Tensor:
    """Return `input[i + 1] - input[i]` along `dim`, `n` times over, after joining on the ends."""
    ndim = array_of(input).ndim
    if not ndim or n < 0:
        raise RuntimeError(f"diff needs a dimension and n >= 0, got {ndim} dimensions and n={n}")
    axis = axis_of(dim if axis is None else as_dim(axis, dim, -1), ndim)
    if n == 0:
        return input.clone()
    if prepend is not None or append is not None:
        input = cat([part for part in (prepend, input, append) if part is not None], axis)
    for _ in range(min(n, input._array.shape[axis] + 1)):
        later = apply(INDEX, input, along(axis, slice(1, None)))
        earlier = apply(INDEX, input, along(axis, slice(None, -1)))
        input = later != earlier if input.dtype is dtypes.bool else later - earlier
    return input


def _running_extreme(name: str, word: str) -> Callable[..., ValuesAndIndices]:
    search = Op(name, latest_records)

    def function(input: Tensor, dim: int) -> ValuesAndIndices:
        axis = axis_of(dim, array_of(input).ndim)
        return picked(input, axis, apply(search, input, axis, word == "largest"))

    doc = f"Return the {word} element so far along `dim`, and where it last was. NaN spreads."
    return published(function, name, doc)


cummax = _running_extreme("cummax", "largest")
cummin = _running_extreme("cummin", "smallest")


def _running_logsumexp(x: Array, axis: int, reverse: bool = False) -> Array:
    order = along(axis, slice(None, None, -1 if reverse else 1))
    return np.logaddexp.accumulate(x[order], axis, np.float64)[order]


def _weighted_scan(w: Array, a: Array, b: Array, axis: int, reverse: bool) -> Array:
    """Return `exp(a)` times the running sum of `w * exp(b)`, though either may overflow."""
    logs, total = np.log(abs(w), dtype=np.float64) + b, np.zeros(w.shape)
    for sign in (1, -1):  # a logarithm has no sign, so each is summed by itself
        if (chosen := ~(sign * w <= 0)).any():
            total += sign * np.exp(
                a + _running_logsumexp(np.where(chosen, logs, -np.inf), axis, reverse)
            )
    return np.where(a == -np.inf, 0, total).astype(w.dtype)


_WEIGHTED_SCAN: Op = Op(
    "logcumsumexp_backward",
    _weighted_scan,
    [
        lambda grad, a, b, axis, reverse: _WEIGHTED_SCAN(grad, b, a, axis, not reverse),
        lambda grad, out: grad * out,
        lambda grad, w, a, b, axis, reverse: w * _WEIGHTED_SCAN(grad, b, a, axis, not reverse),
    ],
)
LOGCUMSUMEXP = Op(
    "logcumsumexp",
    lambda x, axis: _running_logsumexp(x, axis).astype(x.dtype),
    [lambda grad, x, axis, out: _WEIGHTED_SCAN(grad, x, -out, axis, True)],
)


def logcumsumexp(input: Tensor, dim: int) -> Tensor:
    """Return `log(cumsum(exp(input)))`, without overflow."""
    axis = axis_of(dim, array_of(input).ndim)
    if not input.is_floating_point():
        raise RuntimeError(f"logcumsumexp needs a floating point input, got {input.dtype}")
    return apply(LOGCUMSUMEXP, input, axis) if input.ndim else input.clone()


add_help(cumsum, SAME_SHAPE, "torch.tensor([1, 2, 3]).cumsum(0)", "tensor([1, 3, 6])")
