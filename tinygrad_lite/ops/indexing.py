"""Reading through square brackets, and the functions that are other spellings of them."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_lite.core.builtin_ops import INDEX, Index, along
from tinygrad_lite.core.observers import constant
from tinygrad_lite.core.op import Op, always, apply
from tinygrad_lite.core.shapes import axis_of
from tinygrad_lite.core.state import TensorState, array_of, wrap
from tinygrad_lite.kernels.elementwise.symbols import Symbol
from tinygrad_lite.kernels.movement.lookups import Lookup, check_range, plan_positions
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.kernels.runtime.routine import Routine
from tinygrad_lite.ops.creation import as_array
from tinygrad_lite.ops.gathering import reading
from tinygrad_lite.ops.reshaping import broadcast_tensors, permute

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = ["masked_select", "narrow", "select"]

_EVERYTHING = slice(None)
_PLAIN_BOUNDS = (int, type(None))
_LONGEST_LIST_AS_TUPLE = 31

# Tensors of indices or masks, each with the first axis that it applies to.
Picks = list[tuple[int, "Tensor"]]


def _is_mask(array: Array) -> bool:
    return array.dtype.kind in "bu"  # uint8 is PyTorch's older spelling of a mask


def _read_slice(item: slice) -> slice:
    start, stop, step = item.start, item.stop, item.step
    if step is None and type(start) in _PLAIN_BOUNDS and type(stop) in _PLAIN_BOUNDS:
        return item
    if step is not None and step <= 0:
        raise ValueError(f"step must be greater than zero, got {step}; use flip()")
    return slice(
        *(None if bound is None else operator.index(bound) for bound in (start, stop, step))
    )


def _read_item(item: Any) -> Any:
    """Return an int, or a tensor of indices or a mask, for anything else that stands for one."""
    if isinstance(item, TensorState):
        array = item._array
    else:
        array = np.array(as_array(item))
        untyped = array.size == 0 and not isinstance(item, np.ndarray)
        if untyped or (array.dtype.kind == "u" and (array.itemsize > 1 or array.ndim == 0)):
            array = array.astype(np.int64)
    if array.dtype.kind not in "biu":
        raise IndexError(
            "only integers, slices, None, ... and integer or boolean tensors, arrays or lists "
            f"are valid indices, got {type(item).__name__} of {array.dtype}"
        )
    if array.ndim == 0 and not _is_mask(array) and not hasattr(array, "level"):  # of a `vmap`
        return int(item if hasattr(item, "__int__") else array)
    return item if isinstance(item, TensorState) else wrap(constant(array))


def _items_of(key: Any) -> Sequence[Any]:
    # PyTorch reads a short list as a tuple, unless it holds only numbers.
    if type(key) is list and len(key) <= _LONGEST_LIST_AS_TUPLE:
        if not all(isinstance(item, int | float | np.generic) for item in key):
            return key
    return (key,)


def _leading_picks(tensor: Tensor, items: Sequence[Any]) -> Picks:
    """Read a valid key that holds only tensors with dimensions. For any other, return none."""
    picks: list[Any] = []
    axis = 0
    for item in items:
        kind = item._array.dtype.kind if isinstance(item, TensorState) else None
        # A symbol is the label in a row-wise formula, and has no value to read as an int.
        if kind not in ("b", "i") or not (item._array.ndim or type(item._array) is Symbol):
            return []
        picks.append((axis, item))
        axis += item._array.ndim if kind == "b" else 1
    return picks if axis <= tensor._array.ndim else []


def resolve(tensor: Tensor, key: Any) -> tuple[Tensor, Index, Picks]:
    """Return the tensor and the index of a view, or else that view and what to pick from it.

    PyTorch applies integers first, where NumPy would broadcast them with the index arrays.
    """
    given = key if isinstance(key, tuple) else _items_of(key)
    if given and isinstance(given[0], TensorState) and (leading := _leading_picks(tensor, given)):
        return tensor, (), leading
    items, has_picks, has_ellipsis = [], False, False
    for item in given:
        if type(item) is slice:
            item = _read_slice(item)
        elif item is ...:
            if has_ellipsis:
                continue  # the first has taken every unnamed dimension
            has_ellipsis = True
        elif type(item) is not int and item is not None:
            item = _read_item(item)
            has_picks = has_picks or type(item) is not int
        items.append(item)
    if not has_picks:
        # An ellipsis makes NumPy return a 0-d view, and not a scalar.
        return tensor, tuple(items) if has_ellipsis else (*items, ...), []

    unnamed = tensor._array.ndim - sum(map(_axes_named, items))
    if unnamed < 0:
        raise IndexError(f"too many indices for tensor of dimension {tensor._array.ndim}")
    view: list[Any] = []
    picks: Picks = []
    axis = 0
    for item in items:
        if isinstance(item, TensorState):
            if item._array.ndim == 0 and _is_mask(item._array):  # a mask over a new axis
                view.append(None)
                item = item[None]  # type: ignore[index]
            else:
                view += [_EVERYTHING] * _axes_named(item)
            picks.append((axis, item))
            axis += _axes_named(item)
        elif item is ...:
            view += [_EVERYTHING] * unnamed
            axis, unnamed = axis + unnamed, 0
        else:
            view.append(item)
            axis += type(item) is not int
    if view.count(_EVERYTHING) < len(view):
        tensor = apply(INDEX, tensor, (*view, ...))
    return tensor, (), picks


def _axes_named(item: Any) -> int:
    if isinstance(item, TensorState):
        return item._array.ndim if _is_mask(item._array) else 1
    return item is not None and item is not ...


def _positions(table: Array, lookup: Lookup, *indices: Array) -> Array:
    """Combine indices and masks, for the axes that `lookup` spans, into flat positions."""
    parts, lengths, axis = [], [], lookup.axis
    for index in indices:
        if not _is_mask(index):
            shape = table.shape[axis : axis + 1]
        elif index.shape != (shape := table.shape[axis : axis + index.ndim]):
            raise IndexError(f"a mask of shape {index.shape} does not match the sizes {shape}")
        else:
            index = index.ravel().nonzero()[0]
        parts.append(index)
        lengths.append(math.prod(shape))
        axis += len(shape)
    if len(parts) == 1:
        return parts[0]
    try:
        return np.asarray(np.ravel_multi_index(parts, lengths))
    except ValueError:  # a negative index, or a mistake
        pass
    try:
        flat = np.zeros(np.broadcast_shapes(*(part.shape for part in parts)), np.int64)
    except ValueError:
        shapes = [part.shape for part in parts]
        raise IndexError(f"indices of shapes {shapes} could not be broadcast together") from None
    for part, length in zip(parts, lengths, strict=True):
        if flat.size:
            check_range(part, length, wraps=True)
            flat = flat * length + part.astype(np.int64) % length
    return flat


POSITIONS = Op("positions", Routine(_positions, plan=plan_positions))
MASKED_POSITIONS = Op("positions", _positions, sized_by_values=always)  # a plan would fix the size
PICK = reading("index")
_ROWS = Lookup(0, 1, False, True)


def as_lookup(tensor: Tensor, picks: Picks) -> tuple[Tensor, Tensor, Lookup]:
    """Reduce the picks to one index over neighbouring axes, which are reordered if need be."""
    first, index = picks[0]
    if len(picks) == 1 and not _is_mask(index._array):
        return tensor, index, Lookup(first, 1, False, True)
    axes: list[int] = []
    op, indices = POSITIONS, []
    for axis, index in picks:
        axes.append(axis)
        if _is_mask(index._array):
            op = MASKED_POSITIONS
            axes += range(axis + 1, axis + index._array.ndim)
        indices.append(index)
    if axes[-1] - first >= len(axes):  # picks that lie apart put their dimensions in front
        others = [axis for axis in range(tensor._array.ndim) if axis not in axes]
        tensor, first = permute(tensor, axes + others), 0
    lookup = Lookup(first, len(axes))
    return tensor, apply(op, tensor, lookup, *indices), lookup


def get_item(tensor: Tensor, key: Any) -> Tensor:
    """Return `tensor[key]`: a view, unless the key holds a list, a mask or a tensor of indices."""
    if type(key) is int:
        return apply(INDEX, tensor, (key, ...))
    if type(key) is slice:
        return apply(INDEX, tensor, (_read_slice(key), ...))
    if isinstance(key, TensorState) and key._array.dtype.kind == "i":
        if key._array.ndim and tensor._array.ndim:
            return apply(PICK, tensor, key, _ROWS)
    tensor, index, picks = resolve(tensor, key)
    if not picks:
        return apply(INDEX, tensor, index)
    return apply(PICK, *as_lookup(tensor, picks))


def for_numpy(picks: Picks) -> Index:
    """Return the picks as copies, so that changing an index later does not move a gradient."""
    index: Index = ()
    reached = 0
    for axis, pick in picks:
        array = pick._array != 0 if pick._array.dtype.kind == "u" else pick._array.copy()
        index += (*(_EVERYTHING,) * (axis - reached), array)
        reached = axis + _axes_named(pick)
    return index


def masked_select(input: Tensor, mask: Tensor) -> Tensor:
    """Return, as a vector, the elements where `mask` is true. The two are broadcast together."""
    if array_of(mask, "mask").dtype.kind != "b":
        raise RuntimeError(f"masked_select expects a mask of bool, got {mask._array.dtype}")
    return get_item(*broadcast_tensors(input, mask))


def select(input: Tensor, dim: int, index: int) -> Tensor:
    """Return the view at one position along `dim`, without that dimension."""
    axis = axis_of(dim, array_of(input).ndim)
    return apply(INDEX, input, along(axis, operator.index(index)))


def narrow(input: Tensor, dim: int, start: int | Tensor, length: int) -> Tensor:
    """Return the view of `length` positions along `dim`, from `start`."""
    shape, start, length = array_of(input).shape, operator.index(start), operator.index(length)
    if not shape or length < 0:
        raise RuntimeError(f"narrow cannot take {length} positions from shape {shape}")
    axis = axis_of(dim, len(shape))
    size = shape[axis]
    if not -size <= start <= size:
        raise IndexError(f"start must be in the range [{-size}, {size}], got {start}")
    start += size * (start < 0)
    if start + length > size:
        raise RuntimeError(f"start ({start}) + length ({length}) exceeds dimension size ({size})")
    return apply(INDEX, input, along(axis, slice(start, start + length)))
