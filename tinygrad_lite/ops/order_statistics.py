"""Quantiles, modes and other summaries of sorted values."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from tinygrad_lite.core.dtypes import FLOATING
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.shapes import as_dim, axes_of
from tinygrad_lite.core.state import TensorState, array_of
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.ops.pointwise import published
from tinygrad_lite.ops.reductions import ValuesAndIndices, needs_dim, picked
from tinygrad_lite.ops.selection import where
from tinygrad_lite.ops.sorting import median, rows_to_choose_from, sort
from tinygrad_lite.ops.ternary import lerp

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = ["aminmax", "mode", "msort", "nanmedian", "nanquantile", "quantile"]


Interpolation = Literal["linear", "lower", "higher", "midpoint", "nearest"]
_ROUNDINGS = {
    "linear": "floor", "lower": "floor", "midpoint": "floor", "higher": "ceil", "nearest": "round",
}  # fmt: skip


class MinAndMax(NamedTuple):
    """The smallest and the largest values."""

    min: Tensor
    max: Tensor


def aminmax(input: Tensor, *, dim: int | None = None, keepdim: bool = False) -> MinAndMax:
    """Return `amin` and `amax`."""
    array_of(input)
    return MinAndMax(input.amin(dim, keepdim), input.amax(dim, keepdim))


def msort(input: Tensor) -> Tensor:
    """Sort along the first dimension."""
    return sort(input, 0).values


def _quantiles(name: str, skips_nan: bool, doc: str) -> Callable[..., Tensor]:
    def function(
        input: Tensor,
        q: Tensor | float,
        dim: int | None = None,
        keepdim: bool = False,
        *,
        interpolation: Interpolation = "linear",
        axis: int | None = None,
    ) -> Tensor:
        x, dim = array_of(input), dim if axis is None else as_dim(axis, dim)
        if not x.size or x.dtype.kind not in FLOATING:
            raise RuntimeError(f"{name} needs some floats, got {input.dtype} of shape {x.shape}")
        if interpolation not in _ROUNDINGS:
            raise RuntimeError(f"interpolation must be in {[*_ROUNDINGS]}, got {interpolation!r}")
        levels: Any = q if isinstance(q, TensorState) else input.new_tensor(q)
        if levels.ndim > 1 or levels.dtype != input.dtype:
            given = f"{levels.dtype} of shape {tuple(levels.shape)}"
            raise RuntimeError(f"q must be a number or a vector of {input.dtype}, got {given}")
        axes = axes_of(dim, x.ndim)
        rows = input.reshape(-1) if dim is None or not x.ndim else input.movedim(dim, -1)
        found = _at_levels(sort(rows).values, apply(_LEVELS, levels), interpolation, skips_nan)
        shape = [1 if i in axes else n for i, n in enumerate(x.shape) if keepdim or i not in axes]
        return found.movedim(-1, 0).reshape((*levels.shape, *shape))

    return published(function, name, doc)


def _checked_levels(q: Array) -> Array:
    if not ((q >= 0) & (q <= 1)).all():
        raise RuntimeError(f"q must lie in [0, 1], got {q}")
    return q.flatten()


_LEVELS = Op("quantile", _checked_levels, [lambda grad, q_shape: grad.reshape(q_shape)])


def _at_levels(rows: Tensor, q: Tensor, interpolation: str, skips_nan: bool) -> Tensor:
    """Read quantiles off sorted rows, in which NaN comes last."""
    last = rows.shape[-1] - 1
    if last > 1 << 24:  # float32 cannot count that far
        q = q.double()
    if skips_nan:
        ranks = (q * (last - rows.isnan().sum(-1, True))).clamp(min=0)
    else:
        ranks = where(rows[..., -1:].isnan(), last, q * last)
    below = getattr(ranks.detach(), _ROUNDINGS[interpolation])()
    low = rows.gather(-1, below.long())
    if interpolation not in ("linear", "midpoint"):
        return low
    weight = (ranks - below).to(rows.dtype) if interpolation == "linear" else 0.5
    return lerp(low, rows.gather(-1, ranks.ceil().long()), weight)


quantile = _quantiles("quantile", False, "Return the values that fractions `q` of all lie below.")
nanquantile = _quantiles("nanquantile", True, "Return `quantile` of the elements that are not NaN.")


def nanmedian(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    """Return `median` of the elements that are not NaN."""
    if dim is None:
        if keepdim:
            raise needs_dim("nanmedian")
        return median(input[~input.isnan()] if array_of(input).size else input)
    axis, _ = rows_to_choose_from(input, dim)
    middle = ((~input.isnan()).sum(axis, True) - 1).clamp(min=0) // 2
    return picked(input, axis, input.argsort(axis).gather(axis, middle), keepdim)


def _index_of_mode(x: Array, axis: int) -> Array:
    rows = np.atleast_1d(x).swapaxes(axis, -1)
    ordered, places = np.sort(rows), np.arange(rows.shape[-1])
    starts = np.zeros(rows.shape, np.int64)
    starts[..., 1:] = (ordered[..., 1:] != ordered[..., :-1]) * places[1:]
    longest = (places - np.maximum.accumulate(starts, -1)).argmax(-1, keepdims=True)
    value = np.take_along_axis(ordered, longest, -1)
    matches = (rows == value) | ((value != value) & (rows != rows))
    index: Array = places[-1] - matches[..., ::-1].argmax(-1, keepdims=True)
    return index.swapaxes(axis, -1) if x.ndim else index.reshape(())


_INDEX_OF_MODE = Op("mode", _index_of_mode)


def mode(input: Tensor, dim: int = -1, keepdim: bool = False) -> ValuesAndIndices:
    """Return the commonest value along `dim`, the smallest if several tie, and its last index."""
    axis, _ = rows_to_choose_from(input, dim)
    return picked(input, axis, apply(_INDEX_OF_MODE, input, axis), keepdim)
