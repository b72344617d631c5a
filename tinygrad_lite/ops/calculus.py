"""Integrals and slopes of sampled functions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tinygrad_lite.core import dtypes
from tinygrad_lite.core.builtin_ops import along
from tinygrad_lite.core.shapes import Dims, axes_of, existing_axis, integers
from tinygrad_lite.core.state import TensorState, array_of
from tinygrad_lite.ops.joining import cat

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = ["cumulative_trapezoid", "gradient", "trapezoid", "trapz"]


def _ends(values: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """Return the values at the left and at the right of each interval."""
    return values[along(axis, slice(None, -1))], values[along(axis, slice(1, None))]


def _along(vector: Tensor, axis: int, shape: Sequence[int]) -> Tensor:
    if vector.shape != (shape[axis],):
        raise RuntimeError(f"expected {shape[axis]} sample points, got shape {tuple(vector.shape)}")
    return vector.reshape(shape[axis], *[1] * (len(shape) - axis - 1))


def _areas(y: Tensor, x: Tensor | None, dx: float | None, dim: int) -> tuple[Tensor, int]:
    """Return the area over each interval, and their axis counted from the back."""
    axis = existing_axis(dim, array_of(y, "y").ndim)
    if x is not None and dx is not None:
        raise TypeError("expected the sample points `x` or their spacing `dx`, got both")
    if y.dtype is dtypes.bool:
        raise RuntimeError("the trapezoidal rule needs numbers, got a bool tensor")
    (left, right), back = _ends(y, axis), axis - y.ndim
    if x is None:
        return (left + right) * ((1 if dx is None else dx) / 2), back
    x = _along(x, axis, y.shape) if array_of(x, "x").ndim == 1 else x
    x = x[(None,) * (y.ndim - x.ndim)]
    start, stop = _ends(x, x.ndim + back)
    return (left + right) * (stop - start) / 2, back


def trapezoid(
    y: Tensor, x: Tensor | None = None, *, dx: float | None = None, dim: int = -1
) -> Tensor:
    """Integrate by the trapezoidal rule, over the points `x` or with spacing `dx`, 1 by default."""
    areas, axis = _areas(y, x, dx, dim)
    return areas.sum(axis)


trapz = trapezoid


def cumulative_trapezoid(
    y: Tensor, x: Tensor | None = None, *, dx: float | None = None, dim: int = -1
) -> Tensor:
    """Return `trapezoid` up to the end of each interval."""
    areas, axis = _areas(y, x, dx, dim)
    return areas.cumsum(axis)


def _slopes(y: Tensor, axis: int, spacing: Any, edge_order: int) -> Tensor:
    """Differentiate the parabola through each point and its two neighbours."""
    count = y.shape[axis]
    if count <= edge_order:
        raise RuntimeError(f"gradient needs over {edge_order} points, got shape {tuple(y.shape)}")
    if isinstance(spacing, TensorState) and spacing._array.ndim:
        widths = _along(spacing, axis, y.shape).diff(dim=0)  # type: ignore[arg-type]
        chords, (before, after) = y.diff(dim=axis) / widths, _ends(widths, 0)
        share = before / (before + after)
        first_share, last_share = share[:1], 1 - share[-1:]
    else:
        chords = y.diff(dim=axis) / (1 if spacing is None else spacing)
        share = first_share = last_share = 0.5  # type: ignore[assignment]
    left, right = _ends(chords, axis)
    first, last = chords.narrow(axis, 0, 1), chords.narrow(axis, -1, 1)
    if edge_order == 2:
        first = first + (first - right.narrow(axis, 0, 1)) * first_share
        last = last + (last - left.narrow(axis, -1, 1)) * last_share
    return cat([first, left * (1 - share) + right * share, last], axis)


def gradient(
    input: Tensor, *, spacing: Any = None, dim: Dims = None, edge_order: int = 1
) -> tuple[Tensor, ...]:
    """Estimate slopes along each `dim`. `spacing` is a step, or a step or coordinates for each."""
    ndim = array_of(input).ndim
    axes_of(dim, ndim)  # refuses repeats
    axes = range(ndim) if dim is None else [existing_axis(d, ndim) for d in integers([dim])]
    spacings = spacing if isinstance(spacing, tuple | list) else [spacing] * len(axes)
    if len(spacings) != len(axes) or edge_order not in (1, 2):
        raise RuntimeError(
            f"gradient needs {len(axes)} spacings and an edge_order of 1 or 2, "
            f"got {len(spacings)} and {edge_order}"
        )
    pairs = zip(axes, spacings, strict=True)
    return tuple(_slopes(input, axis, step, edge_order) for axis, step in pairs)
