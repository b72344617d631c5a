"""Diagonals, triangles and sliding windows."""

from __future__ import annotations

import functools
import operator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from tinygrad_lite.core.builtin_ops import along
from tinygrad_lite.core.dtypes import FLOATING
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.shapes import axis_of
from tinygrad_lite.core.state import array_of
from tinygrad_lite.kernels.elementwise.formula import Formula
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.kernels.runtime.planner import Planner
from tinygrad_lite.kernels.runtime.routine import Routine

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = ["diag", "diag_embed", "diagflat", "diagonal", "trace", "tril", "triu"]

Shape = tuple[int, ...]
Line = tuple[int, int, int]  # a diagonal's offset, and the axes of its rows and columns


def _diagonal(x: Array, line: Line) -> Array:
    view = x.diagonal(*line)
    view.setflags(write=x.flags.writeable)  # NumPy makes it read-only
    return view


def _embed(x: Array, shape: Shape, line: Line) -> Array:
    out = copies.zeros(shape, x.dtype)
    _diagonal(out, line)[...] = x
    return out


DIAGONAL: Op = Op(
    "diagonal", _diagonal, [lambda grad, x_shape, line: EMBED(grad, x_shape, line)], view=True
)
DIAG = Op("diag", lambda x, line: x.diagonal(*line).copy(), DIAGONAL.rules)
EMBED: Op = Op("diag_embed", _embed, [lambda grad, line: DIAGONAL(grad, line)])


@functools.lru_cache(maxsize=64, typed=True)
def _line(offset: int, dim1: int, dim2: int, ndim: int) -> Line:
    first, second = axis_of(dim1, ndim), axis_of(dim2, ndim)
    if first == second:
        raise RuntimeError(f"a diagonal needs two different dimensions, got {dim1} and {dim2}")
    return operator.index(offset), first, second


def diagonal(input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """Return a view of a diagonal of two dimensions, as the last one. Offsets above 0 go up."""
    return apply(DIAGONAL, input, _line(offset, dim1, dim2, array_of(input).ndim))


def diag_embed(input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """Return square matrices of zeros, with the input's last dimension on a diagonal."""
    shape = list(array_of(input).shape)
    line = _line(offset, dim1, dim2, len(shape) + 1)
    side = shape.pop() + abs(line[0])
    for axis in sorted(line[1:]):
        shape.insert(axis, side)
    return apply(EMBED, input, tuple(shape), line)


def diagflat(input: Tensor, offset: int = 0) -> Tensor:
    """Return a matrix with the flattened input on a diagonal."""
    array_of(input)
    return diag_embed(input.flatten(), offset)


def diag(input: Tensor, diagonal: int = 0) -> Tensor:
    """Put a vector on a diagonal of a new matrix, or copy that diagonal from a matrix."""
    shape = array_of(input).shape
    if len(shape) not in (1, 2):
        raise RuntimeError(f"diag expects a vector or a matrix, got shape {shape}")
    if len(shape) == 1:
        return diag_embed(input, diagonal)
    return apply(DIAG, input, (operator.index(diagonal), 0, 1))


def fill_diagonal_(self: Tensor, fill_value: float, wrap: bool = False) -> Tensor:
    """Set the elements whose indices are all equal. With `wrap`, a tall matrix starts over."""
    shape = array_of(self).shape
    if len(shape) < 2 or (len(shape) > 2 and len(set(shape)) > 1):
        raise RuntimeError(f"fill_diagonal_ expects a matrix or a cube, got shape {shape}")
    for start in range(0, shape[0] if wrap else 1, shape[1] + 1):
        line = self[start:]
        while line.ndim > 1:
            line = diagonal(line)
        line.fill_(fill_value)
    return self


def trace(input: Tensor) -> Tensor:
    """Return the sum of a matrix's diagonal."""
    x = array_of(input)
    if x.ndim != 2 or x.dtype.kind == "b":
        raise RuntimeError(f"trace expects a matrix of numbers, got {x.dtype} of shape {x.shape}")
    return apply(DIAGONAL, input, (0, 0, 1)).sum()


@functools.lru_cache(maxsize=64)
def _triangle_mask(rows: int, columns: int, offset: int, upper: bool) -> Array:
    """Return the mask as a view of one entry for each diagonal."""
    offsets = np.arange(-rows, columns)
    kept = offsets >= offset if upper else offsets <= offset
    return as_strided(kept[rows:], (rows, columns), (-1, 1), writeable=False)


_where_kept = Formula(lambda x, kept: np.where(kept, x, 0))


def _triangle(name: str, upper: bool) -> Op:
    def forward(x: Array, offset: int) -> Any:
        if x.ndim < 2:
            raise ValueError(f"expected at least 2 dimensions, got shape {x.shape}")
        kept = _triangle_mask(x.shape[-2], x.shape[-1], offset, upper)
        # A product would turn the infinities of a float into NaN.
        return copies.contiguous(_where_kept(x, kept) if x.dtype.kind in FLOATING else x * kept)

    def plan(planner: Planner, x: Any, offset: int) -> Any:
        if x.ndim < 2 or x.dtype.kind != "f" or x.size > 4096:  # a plan keeps its whole mask
            return None
        kept = planner.constant(_triangle_mask(x.shape[-2], x.shape[-1], offset, upper), bool)
        return copies.contiguous(_where_kept(x, kept))

    op: Op = Op(name, Routine(forward, plan=plan), [lambda grad, offset: op(grad, offset)])
    return op


TRIL, TRIU = _triangle("tril", upper=False), _triangle("triu", upper=True)


def tril(input: Tensor, diagonal: int = 0) -> Tensor:
    """Return a copy with zeros above a diagonal of the last two dimensions.

    `diagonal` is 0 for the main one, and counts upwards.

    Shapes: (*, N, M) -> (*, N, M).

    >>> torch.ones(3, 3).tril()  # a causal mask
    tensor([[1., 0., 0.],
            [1., 1., 0.],
            [1., 1., 1.]])
    """
    return apply(TRIL, input, operator.index(diagonal))


def triu(input: Tensor, diagonal: int = 0) -> Tensor:
    """Return a copy with zeros below a diagonal of the last two dimensions.

    `diagonal` is 0 for the main one, and counts upwards.

    Shapes: (*, N, M) -> (*, N, M).

    >>> torch.ones(2, 3).triu(1)
    tensor([[0., 1., 1.],
            [0., 0., 1.]])
    """
    return apply(TRIU, input, operator.index(diagonal))


def _unfold(x: Array, axis: int, size: int, step: int) -> Array:
    shape, strides = [*x.shape, size], [*x.strides, x.strides[axis]]
    shape[axis], strides[axis] = (shape[axis] - size) // step + 1, strides[axis] * step
    return as_strided(x, shape, strides)


def _fold(x: Array, shape: Shape, axis: int, step: int) -> Array:
    """Add windows back where they came from, looping over the shorter of their two axes."""
    out = copies.zeros(shape, x.dtype)
    windows = _unfold(out, axis, x.shape[-1], step)
    looped = axis if x.shape[axis] < x.shape[-1] else x.ndim - 1
    for at in range(x.shape[looped]):
        copies.add(windows[along(looped, at)], x[along(looped, at)])
    return out


UNFOLD: Op = Op(
    "unfold",
    _unfold,
    [lambda grad, x_shape, axis, step: FOLD(grad, x_shape, axis, step)],
    view=True,
)
FOLD: Op = Op(
    "fold", _fold, [lambda grad, x_shape, axis, step: UNFOLD(grad, axis, x_shape[-1], step)]
)


def unfold(input: Tensor, dimension: int, size: int, step: int) -> Tensor:
    """Return a view of the windows of `size` every `step`, their contents in a new last dim.

    Shapes: (A, L) -> (A, (L - size) // step + 1, size) for dimension 1.

    >>> torch.arange(5).unfold(0, 3, 2)
    tensor([[0, 1, 2],
            [2, 3, 4]])
    """
    shape, size, step = array_of(input).shape, operator.index(size), operator.index(step)
    axis = axis_of(dimension, len(shape))
    length = shape[axis] if shape else 1
    if not 0 <= size <= length or step <= 0:
        raise RuntimeError(
            f"unfold expects a size from 0 to {length} and a positive step, got {size} and {step}"
        )
    return apply(UNFOLD, input, axis, size, step) if shape else input[None][:size]
