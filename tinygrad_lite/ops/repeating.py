"""Copies with the elements repeated, reversed or rotated."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_lite.core.builtin_ops import SUM_TO
from tinygrad_lite.core.op import Op, always, apply
from tinygrad_lite.core.shapes import axes_of, existing_axis, integers
from tinygrad_lite.core.state import TensorState, array_of
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.kernels.runtime.routine import Routine, composed
from tinygrad_lite.ops.gathering import index_select
from tinygrad_lite.ops.reshaping import RESHAPE, flatten

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = ["flip", "fliplr", "flipud", "repeat_interleave", "roll", "tile"]

Shape = tuple[int, ...]

_FORWARDS, _BACKWARDS = slice(None), slice(None, None, -1)


def _repeat(x: Array, spaced: Shape, full: Shape, shape: Shape) -> Array:
    """Give `x` new axes of size 1, broadcast along them, and merge them with their neighbours."""
    out = memory.empty(shape, x.dtype)
    copies.write(out.reshape(full), x.reshape(spaced))
    return out


def _sum_repeats(grad: Any, x_shape: Shape, spaced: Shape, full: Shape) -> Any:
    return SUM_TO(RESHAPE(grad, full), spaced).reshape(x_shape)


def _flip(x: Array, axes: Shape) -> Array:
    index = [_BACKWARDS if axis in axes else _FORWARDS for axis in range(x.ndim)]
    return copies.copy(x[(*index, ...)])


def _roll(x: Array, shifts: Shape, empty: Any = memory.empty) -> Any:
    out, choices = empty(x.shape, x.dtype), []
    for size, shift in zip(x.shape, shifts, strict=True):
        cut = shift % (size or 1)
        halves = [(slice(cut, None), slice(-cut)), (slice(cut), slice(-cut, None))]
        choices.append(halves if cut else [(_FORWARDS, _FORWARDS)])
    for block in itertools.product(*choices):
        there, here = zip(*block, strict=True)
        copies.write(out[there], x[here])
    return out


def _owners(counts: Array, length: int) -> Array:
    if counts.size and counts.min() < 0:
        raise RuntimeError(f"repeats can not be negative, got {counts.min()}")
    return np.arange(length, dtype=counts.dtype).repeat(counts)


REPEAT = Op("repeat", _repeat, [_sum_repeats])
FLIP: Op = Op(
    "flip", composed(_flip, copies.SMALLEST_IF_SLOW), [lambda grad, axes: FLIP(grad, axes)]
)
_rolled = Routine(_roll, plan=lambda planner, x, shifts: _roll(x, shifts, planner.empty))
ROLL: Op = Op("roll", _rolled, [lambda grad, shifts: ROLL(grad, tuple(-n for n in shifts))])
OWNERS = Op("repeat_interleave", _owners, sized_by_values=always)


def repeat(input: Tensor, *sizes: Any, repeats: Sequence[int] | None = None) -> Tensor:
    """Lay copies of the whole tensor side by side, this many along each dimension.

    To repeat each element in turn, use `repeat_interleave`. To avoid the copy, use `expand`.

    Shapes: (A, B) -> (m * A, n * B) for counts (m, n). Further counts add dimensions in front.

    >>> torch.tensor([1, 2]).repeat(2, 3)
    tensor([[1, 2, 1, 2, 1, 2],
            [1, 2, 1, 2, 1, 2]])
    """
    old, counts = array_of(input).shape, integers(sizes, repeats)
    if len(counts) < len(old) or min(counts, default=0) < 0:
        raise RuntimeError(
            f"repeat expects a count of 0 or more for each dimension of {old}, got {list(counts)}"
        )
    spaced: Shape = ()
    full: Shape = ()
    old = (1,) * (len(counts) - len(old)) + old
    for count, size in zip(counts, old, strict=True):
        spaced, full = (*spaced, 1, size), (*full, count, size)
    return apply(REPEAT, input, spaced, full, tuple(map(operator.mul, counts, old)))


def tile(input: Tensor, *sizes: Any, dims: Sequence[int] | None = None) -> Tensor:
    """Lay copies side by side as `repeat` does, with a count of 1 for leading dimensions.

    Shapes: (A, B) -> (A, n * B) for counts (n,).

    >>> torch.tensor([[1, 2], [3, 4]]).tile((2,))
    tensor([[1, 2, 1, 2],
            [3, 4, 3, 4]])
    """
    counts = integers(sizes, dims)
    return repeat(input, (1,) * (array_of(input).ndim - len(counts)) + counts)


def repeat_interleave(
    input: Tensor | None = None,
    repeats: Tensor | int | None = None,
    dim: int | None = None,
    *,
    output_size: int | None = None,
) -> Tensor:
    """Repeat each slice along `dim`, or each element, by one count or by a count of its own.

    Given only counts, return each of their positions that many times. `output_size`, if given, must
    be the length of the result along `dim`.

    Shapes: (A, B) -> (A, B * n) for a count n and dim 1, or (A * B * n,) with no dim.

    >>> x = torch.tensor([1, 2])
    >>> x.repeat_interleave(2), x.repeat_interleave(torch.tensor([3, 1]))
    (tensor([1, 1, 2, 2]), tensor([1, 1, 1, 2]))
    """
    if input is None or repeats is None:
        counts: Any = input if repeats is None else repeats
        if array_of(counts, "repeats").ndim != 1:
            raise RuntimeError(f"repeats must be a vector, got shape {counts._array.shape}")
        out, axis = _repeated_positions(counts, counts._array.size), 0
    else:
        if dim is None:
            input = flatten(input)
        shape = array_of(input).shape
        axis = existing_axis(dim or 0, len(shape))
        if isinstance(repeats, TensorState):
            out = index_select(input, axis, _repeated_positions(repeats, shape[axis]))
        elif operator.index(repeats) < 0:
            raise RuntimeError(f"repeats can not be negative, got {repeats}")
        else:
            before, size, after = shape[:axis], shape[axis], shape[axis + 1 :]
            middles = ((size, 1), (size, int(repeats)), (size * int(repeats),))
            out = apply(REPEAT, input, *[before + middle + after for middle in middles])
    if output_size not in (None, out._array.shape[axis]):
        raise RuntimeError(f"output_size is {output_size}, but should be {out._array.shape[axis]}")
    return out


def _repeated_positions(repeats: Tensor, length: int) -> Tensor:
    counts = repeats._array
    if counts.shape not in ((), (1,), (length,)) or counts.dtype not in (np.int64, np.int32):
        raise RuntimeError(
            f"repeats must be 1 or {length} counts of int32 or int64, "
            f"got {counts.dtype} of shape {counts.shape}"
        )
    return apply(OWNERS, repeats, length)


def flip(input: Tensor, *axes: Any, dims: Sequence[int] | None = None) -> Tensor:
    """Return a copy with the order reversed along each of `dims`.

    It stands in for `[::-1]`, as a slice cannot have a negative step.

    Shapes: (*) -> (*).

    >>> torch.tensor([[1, 2], [3, 4]]).flip(1)
    tensor([[2, 1],
            [4, 3]])
    """
    if not axes and dims is None:
        raise TypeError("flip expects the dims to reverse")
    ndim, dims = array_of(input).ndim, integers(axes, dims)
    return apply(FLIP, input, axes_of(dims, ndim) if dims else ())


def flipud(input: Tensor) -> Tensor:
    """Reverse the first dimension."""
    if array_of(input).ndim < 1:
        raise RuntimeError("flipud expects at least 1 dimension, got a 0-d tensor")
    return flip(input, 0)


def fliplr(input: Tensor) -> Tensor:
    """Reverse the second dimension."""
    if array_of(input).ndim < 2:
        raise RuntimeError(f"fliplr expects at least 2 dimensions, got shape {input._array.shape}")
    return flip(input, 1)


def roll(
    input: Tensor, shifts: int | Sequence[int], dims: int | Sequence[int] | None = None
) -> Tensor:
    """Shift along each of `dims`, wrapping round. Without `dims`, shift the flattened tensor."""
    shape, steps = array_of(input).shape, integers([shifts])
    axes = () if dims is None else integers([dims])
    if not axes and len(steps) == 1:
        return apply(RESHAPE, apply(ROLL, flatten(input), steps), shape)
    if len(axes) != len(steps) or not steps:
        raise RuntimeError(f"roll expects one shift for each dim, got {shifts} and {dims}")
    totals = [0] * len(shape)
    for dim, step in zip(axes, steps, strict=True):
        totals[existing_axis(dim, len(shape))] += step
    return apply(ROLL, input, tuple(totals))
