"""Joining tensors, and cutting them up."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_lite.core.builtin_ops import INDEX, along
from tinygrad_lite.core.dtypes import promote
from tinygrad_lite.core.modes import mode
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.shapes import as_dim, axis_of, existing_axis, integers
from tinygrad_lite.core.state import TensorState, array_of, wrap
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.kernels.runtime.planner import Planner
from tinygrad_lite.kernels.runtime.routine import Routine
from tinygrad_lite.ops.reshaping import atleast_2d, atleast_3d

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = [
    "cat", "chunk", "column_stack", "concat", "concatenate", "dstack", "hstack", "row_stack",
    "split", "stack", "tensor_split", "unbind", "vstack",
]  # fmt: skip

_LARGE = 1 << 15  # elements of a part. Below this, a plan for a new shape would not pay


def _promote_parts(values: list[Any]) -> bool:
    parts = values[1:]
    if len({part.dtype for part in parts}) > 1:
        promote(parts)
        values[1:] = parts
    return True


def _check_cat(dim: int, *tensors: Tensor) -> tuple[int, list[Any]]:
    """Return the axis, and where along it each part lies. That is None for an empty vector.

    Such a vector joins anything, so that a result can be grown from `tensor([])`.
    """
    shapes = _shapes("cat", tensors)
    kept = [shape for shape in shapes if shape != (0,)]
    axis = axis_of(dim, len(kept[0])) if kept and kept[0] else 0
    if () in kept or len({(len(s), s[:axis], s[axis + 1 :]) for s in kept}) > 1:
        raise RuntimeError(
            f"cat expects shapes that have a dimension {axis} and agree in all others, got {shapes}"
        )
    spans = itertools.pairwise([0, *itertools.accumulate([shape[axis] for shape in kept])])
    return axis, [None if shape == (0,) else slice(*next(spans)) for shape in shapes]


def _cat(dim: int, *parts: Array) -> Any:
    try:
        joined = np.concatenate(parts, dim)
    except ValueError:  # there are empty vectors among the parts
        kept = [part for part in parts if part.shape != (0,)]
        joined = np.concatenate(kept, dim) if kept else parts[0].copy()
    return joined if joined.flags.c_contiguous else copies.copy(joined)


def _plan_cat(planner: Planner, dim: int, *parts: Any) -> Any:
    if (0,) in [part.shape for part in parts]:
        return None
    shape, axis, start = list(parts[0].shape), dim % parts[0].ndim, 0
    shape[axis] = sum(part.shape[axis] for part in parts)
    out = planner.empty(shape, parts[0].dtype)
    for part in parts:
        copies.write(out[along(axis, slice(start, start := start + part.shape[axis]))], part)
    return out


def _cat_rule(grad: Any, checked: Any, position: int) -> Any:
    axis, spans = checked
    span = spans[position - 1]
    return grad.reshape(-1)[:0] if span is None else INDEX(grad, along(axis, span))


def _stack(axis: int, *parts: Array) -> Any:
    if axis and parts[0].nbytes * len(parts) >= memory.SMALLEST_KEPT:
        return np.stack(parts, axis, _stacked(memory, axis, parts))
    out = np.array(parts, order="C")
    return out.transpose(*range(1, axis + 1), 0, *range(axis + 1, out.ndim)).copy() if axis else out


def _stacked(allocator: Any, axis: int, parts: Sequence[Any]) -> Any:
    shape = parts[0].shape
    return allocator.empty((*shape[:axis], len(parts), *shape[axis:]), parts[0].dtype)


def _plan_stack(planner: Planner, axis: int, *parts: Any) -> Any:
    out = _stacked(planner, axis, parts)
    for at, part in enumerate(parts):
        copies.write(out[along(axis, at)], part)
    return out


def _check_stack(axis: int, *tensors: Tensor) -> None:
    if len(shapes := set(_shapes("stack", tensors))) != 1:
        raise RuntimeError(f"stack expects one or more tensors of equal size, got {sorted(shapes)}")


CAT = Op(
    "cat",
    Routine(_cat, plan=_plan_cat, smallest=_LARGE),
    [None, _cat_rule],
    _promote_parts,
    check=_check_cat,
)
STACK = Op(
    "stack",
    Routine(_stack, plan=_plan_stack, smallest=_LARGE),
    [None, lambda grad, axis, position: INDEX(grad, along(axis, position - 1))],
    _promote_parts,
    check=_check_stack,
)


def _shapes(name: str, tensors: Sequence[Tensor]) -> list[tuple[int, ...]]:
    if not isinstance(tensors, (list, tuple)):
        raise TypeError(f"{name} expects a list or tuple of tensors, got {type(tensors).__name__}")
    try:
        return [tensor._array.shape for tensor in tensors]
    except AttributeError:
        return [array_of(tensor, "tensors").shape for tensor in tensors]  # names the intruder


def cat(tensors: Sequence[Tensor], dim: int = 0, *, axis: int | None = None) -> Tensor:
    """Join tensors along an existing dimension. `axis` is another name for `dim`.

    Shapes: (A, B) and (A, C) -> (A, B + C) for dim 1. All other sizes must agree.

    >>> torch.cat([torch.tensor([1, 2]), torch.tensor([3])])
    tensor([1, 2, 3])
    """
    if (type(tensors) is not list or not tensors) and not _shapes("cat", tensors):
        raise ValueError("cat expects a non-empty list of tensors")
    return apply(CAT, operator.index(dim if axis is None else as_dim(axis, dim, 0)), *tensors)


concat = concatenate = cat


def stack(tensors: Sequence[Tensor], dim: int = 0, *, axis: int | None = None) -> Tensor:
    """Join tensors of one shape along a new dimension. `axis` is another name for `dim`.

    Shapes: N tensors of (A, B) -> (N, A, B), or (A, N, B) for dim 1.

    >>> torch.stack([torch.tensor([1, 2]), torch.tensor([3, 4])])
    tensor([[1, 2],
            [3, 4]])
    """
    if not isinstance(tensors, (list, tuple)) or not tensors:
        _listed("stack", tensors)  # raises
    ndim = array_of(tensors[0], "tensors").ndim
    return apply(STACK, axis_of(dim if axis is None else as_dim(axis, dim, 0), ndim + 1), *tensors)


def _listed(name: str, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
    if not _shapes(name, tensors):
        raise RuntimeError(f"{name} expects a non-empty list of tensors")
    return tensors


def hstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join vectors end to end, or other tensors along their second dimension."""
    parts = [x if x._array.ndim else x.reshape(1) for x in _listed("hstack", tensors)]
    return apply(CAT, int(parts[0]._array.ndim > 1), *parts)


def vstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join along the first dimension, with vectors as rows."""
    return cat(atleast_2d(_listed("vstack", tensors)))


row_stack = vstack


def dstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join along the third dimension, with matrices as layers."""
    return cat(atleast_3d(_listed("dstack", tensors)), 2)


def column_stack(tensors: Sequence[Tensor]) -> Tensor:
    """Join along the second dimension, with vectors as columns."""
    parts = _listed("column_stack", tensors)
    return cat([part if part.ndim > 1 else part.reshape(part.numel(), 1) for part in parts], 1)


def _axis_to_cut(name: str, tensor: Tensor, dim: int) -> tuple[int, int]:
    shape = array_of(tensor).shape
    if not shape:
        raise RuntimeError(f"{name} expects at least a 1-dimensional tensor")
    axis = axis_of(dim, len(shape))
    return axis, shape[axis]


def _views(tensor: Tensor, axis: int, items: Iterable[int | slice]) -> tuple[Tensor, ...]:
    """Index one axis by each of the items."""
    before, views = (slice(None),) * axis, []
    unrecorded = None  # what the views so far know of their base, if there is nothing to record
    for item in items:
        if unrecorded is None:
            view = apply(INDEX, tensor, (*before, item, ...))
            unrecorded = (
                None if view._requires_grad or view._dispatches or mode.observers else view._view
            )
        else:
            view = wrap(tensor._array[*before, item, ...], tensor._version_counter)
            view._view = unrecorded if view._array.size else None
        views.append(view)
    return tuple(views)


def _cut(tensor: Tensor, axis: int, bounds: list[int]) -> tuple[Tensor, ...]:
    return _views(tensor, axis, map(slice, bounds, bounds[1:]))


def split(
    tensor: Tensor, split_size_or_sections: int | Sequence[int], dim: int = 0
) -> tuple[Tensor, ...]:
    """Cut into views of one size (the last may be shorter), or of the sizes listed.

    To give the number of pieces and not their size, use `chunk`.

    Shapes: (A + B, C) -> (A, C) and (B, C) for sizes [A, B] and dim 0.

    >>> torch.split(torch.arange(5), 2)
    (tensor([0, 1]), tensor([2, 3]), tensor([4]))
    """
    axis, length = _axis_to_cut("split", tensor, dim)
    if type(split_size_or_sections) is not int and isinstance(split_size_or_sections, Sequence):
        sizes = integers(split_size_or_sections)
        if sum(sizes) != length or min(sizes, default=0) < 0:
            raise RuntimeError(f"split sizes {list(sizes)} must be >= 0 and add up to {length}")
        return _cut(tensor, axis, [0, *itertools.accumulate(sizes)])
    size = operator.index(split_size_or_sections)
    if size < 0 or size == 0 != length:
        raise RuntimeError(f"split expects a positive size, got {size}")
    return _cut(tensor, axis, [0, *range(size, length, size or 1), length])


def chunk(input: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    """Cut into at most `chunks` views of one size. The last may be shorter.

    Shapes: (N, 3 * A) -> three of (N, A) for 3 chunks and dim 1.

    >>> torch.arange(5).chunk(2)
    (tensor([0, 1, 2]), tensor([3, 4]))
    """
    if operator.index(chunks) <= 0:
        raise RuntimeError(f"chunk expects `chunks` to be greater than 0, got {chunks}")
    axis, length = _axis_to_cut("chunk", input, dim)
    starts = range(0, length, -(-length // chunks)) if length else [0] * chunks
    return _cut(input, axis, [*starts, length])


def tensor_split(
    input: Tensor,
    indices_or_sections: int | Sequence[int] | Tensor | None = None,
    dim: int = 0,
    *,
    indices: Sequence[int] | None = None,
    sections: int | None = None,
) -> tuple[Tensor, ...]:
    """Cut into this many views of nearly equal size, or at the positions listed.

    Unlike `chunk`, it always gives as many pieces as were asked for.

    Shapes: (L, *) -> (i, *), (j - i, *) and (L - j, *) for positions [i, j] and dim 0.

    >>> torch.arange(4).tensor_split(3)
    (tensor([0, 1]), tensor([2]), tensor([3]))
    """
    axis, length = _axis_to_cut("tensor_split", input, dim)
    named = [x for x in (indices_or_sections, indices, sections) if x is not None]
    if len(named) != 1:
        raise TypeError(f"tensor_split expects either indices or sections, got {named}")
    given: Any = named[0]
    if isinstance(given, TensorState):
        given = given.tolist()  # type: ignore[attr-defined]
    if isinstance(given, Sequence):
        return _cut(input, axis, [0, *integers(given), length])
    if operator.index(given) <= 0:
        raise RuntimeError(f"tensor_split expects at least 1 section, got {given}")
    size, longer = divmod(length, given)
    return _cut(input, axis, [at * size + min(at, longer) for at in range(given + 1)])


def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    """Return a view of each slice along `dim`, without that dimension.

    Shapes: (N, A) -> N tensors of (A,) for dim 0. It undoes `stack`.

    >>> torch.tensor([[1, 2], [3, 4]]).unbind(1)
    (tensor([1, 3]), tensor([2, 4]))
    """
    shape = array_of(input).shape
    axis = existing_axis(dim, len(shape))
    return _views(input, axis, range(shape[axis]))
