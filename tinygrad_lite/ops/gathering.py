"""Reading and writing at positions that a tensor lists."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from tinygrad_lite.core.builtin_ops import INDEX, Scattered
from tinygrad_lite.core.primitive import Primitive, apply
from tinygrad_lite.core.shapes import axis_of
from tinygrad_lite.core.state import TensorState, array_of
from tinygrad_lite.kernels import lookups, memory
from tinygrad_lite.kernels.lookups import Lookup
from tinygrad_lite.kernels.memory import Array
from tinygrad_lite.ops.reshaping import RESHAPE, expand

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = [
    "gather", "index_add", "index_copy", "index_fill", "index_select", "scatter", "scatter_add",
    "take", "take_along_dim",
]  # fmt: skip


def _spread(grad: Any, x_shape: tuple[int, ...], index: Any, lookup: Lookup) -> Any:
    if isinstance(grad, TensorState):
        return SPREAD(grad, x_shape, index, lookup)
    return Scattered(grad, index, lookup)


def reading(name: str) -> Primitive:
    """Make a primitive of (x, index, lookup) that returns what the index points at."""
    return Primitive(name, lambda x, index, lookup: lookups.take(x, index, lookup), [_spread])


def _read_back(grad: Any, index: Any, lookup: Lookup) -> Any:
    return GATHER(grad, index, lookup)


def _writing(name: str, add: bool) -> Primitive:
    def forward(x: Array, index: Array, lookup: Lookup, values: Any) -> Array:
        return lookups.put(memory.copy(x), index, lookup, values, add)

    kept = (lambda grad: grad) if add else (lambda grad, index, lookup: PUT(grad, index, lookup, 0))
    return Primitive(name, forward, [kept, None, None, _read_back])


def _no_derivative(grad: Any) -> Any:
    raise RuntimeError("the derivative of scatter with reduce='multiply' is not implemented")


GATHER, INDEX_SELECT = reading("gather"), reading("index_select")
PUT: Primitive = _writing("scatter", add=False)
PUT_ADD = _writing("scatter_add", add=True)
PUT_PRODUCT = Primitive(
    "scatter",
    lambda x, index, lookup, values: lookups.multiply(memory.copy(x), index, lookup, values),
    [_no_derivative, None, None, _no_derivative],
)
SPREAD = Primitive(
    "spread",
    lambda x, shape, index, lookup: lookups.put(
        memory.zeros(shape, x.dtype), index, lookup, x, True
    ),
    [_read_back],
)
_BY_REDUCTION = {None: PUT, "add": PUT_ADD, "multiply": PUT_PRODUCT}


def _index_array(name: str, index: Tensor) -> Array:
    array = array_of(index, "index")
    if array.size and (array.dtype.kind != "i" or array.itemsize < 4):
        raise RuntimeError(f"{name} expects an index of int32 or int64, got {array.dtype}")
    return array


def _with_a_dimension(tensor: Tensor) -> Tensor:
    return tensor if tensor._array.ndim else apply(RESHAPE, tensor, (1,))


def _values_for(name: str, x: Array, values: Tensor | float) -> Any:
    """Check that a tensor has the dtype of `x`, or that a number fits in it."""
    if isinstance(values, TensorState):
        if values._array.dtype != x.dtype:
            raise RuntimeError(f"{name} expects a source of {x.dtype}, got {values._array.dtype}")
        return values
    if not isinstance(values, int | float | np.number | np.bool_):
        raise TypeError(f"{name} expects a Tensor or a number, got {type(values).__name__}")
    if x.dtype.kind in "iu" and not np.iinfo(x.dtype).min <= values <= np.iinfo(x.dtype).max:
        raise RuntimeError(f"{name}: {values} cannot be converted to {x.dtype} without overflow")
    return values


def _check_fits(name: str, index: Array, other: Array, free_axis: int | None) -> None:
    """Raise unless the index is nowhere longer than `other`, except along `free_axis`."""
    sizes, limits = index.shape or (1,), other.shape or (1,)
    fits = len(sizes) == len(limits)
    for axis in range(len(sizes) * fits):
        if sizes[axis] > limits[axis] and axis != free_axis:
            fits = False
    if not fits:
        exception = "" if free_axis is None else f", except in dimension {free_axis}"
        raise RuntimeError(
            f"{name} expects an index with as many dimensions as shape {other.shape} and no "
            f"larger{exception}, got shape {index.shape}"
        )


def gather(input: Tensor, dim: int, index: Tensor, *, sparse_grad: bool = False) -> Tensor:
    """Pick one element for each entry of `index`: `out[i, j] = input[i, index[i, j]]` for dim 1."""
    if sparse_grad:
        raise NotImplementedError("sparse gradients are not supported; pass sparse_grad=False")
    x, picks = array_of(input), _index_array("gather", index)
    axis = axis_of(dim, x.ndim)
    if not picks.size:
        return apply(RESHAPE, input.reshape(-1)[:0], picks.shape)
    _check_fits("gather", picks, x, axis)
    out = apply(GATHER, _with_a_dimension(input), _with_a_dimension(index), Lookup(axis, 1, True))
    return out if picks.ndim else apply(RESHAPE, out, ())


def take_along_dim(input: Tensor, indices: Tensor, dim: int | None = None) -> Tensor:
    """Gather along `dim` with the other dimensions broadcast, or from the flattened input."""
    own, theirs = array_of(input).shape, array_of(indices, "indices").shape
    if dim is None:
        return gather(input.reshape(-1), 0, indices.reshape(-1))
    if len(own) != len(theirs) or not own:
        raise RuntimeError(f"take_along_dim expects as many dimensions as {own}, got {theirs}")
    axis = axis_of(dim, len(own))
    common = [size if size != 1 else other for size, other in zip(own, theirs, strict=True)]
    common[axis] = -1
    return gather(
        expand(input, common), axis, apply(_FROM_FRONT, expand(indices, common), own[axis])
    )


_FROM_FRONT = Primitive("from_front", lambda index, length: index + length * (index < 0))


def take(input: Tensor, index: Tensor) -> Tensor:
    """Pick elements of the flattened input, in the shape of `index`."""
    array_of(input)
    if _index_array("take", index).dtype != np.int64:
        raise RuntimeError(f"take expects an index of int64, got {index._array.dtype}")
    return apply(GATHER, input.reshape(-1), index, Lookup(0, wraps=True))


def scatter(
    input: Tensor,
    dim: int,
    index: Tensor,
    src: Tensor | float | None = None,
    *,
    value: float | None = None,
    reduce: Literal["add", "multiply"] | None = None,
) -> Tensor:
    """Return a copy with `out[i, index[i, j]] = src[i, j]`, for dim 1, or with one `value`.

    Where the index repeats, the last entry wins, unless `reduce` says how to combine them all.
    """
    if (src is None) == (value is None):
        raise TypeError("scatter expects exactly one of `src` and `value`")
    if reduce not in _BY_REDUCTION:
        raise RuntimeError(f"reduce must be 'add' or 'multiply', got {reduce!r}")
    x, picks = array_of(input), _index_array("scatter", index)
    axis, values = axis_of(dim, x.ndim), _values_for("scatter", x, src if value is None else value)  # type: ignore[arg-type]
    if not picks.size:
        return input.clone()
    _check_fits("scatter", picks, x, axis)
    index = _with_a_dimension(index)
    if isinstance(values, TensorState):
        _check_fits("scatter", picks, values._array, None)
        values = _with_a_dimension(values)  # type: ignore[arg-type]
        if values._array.shape != index._array.shape:
            values = apply(INDEX, values, tuple(map(slice, index._array.shape)))
    out = apply(
        _BY_REDUCTION[reduce], _with_a_dimension(input), index, Lookup(axis, 1, True), values
    )
    return out if x.ndim else apply(RESHAPE, out, ())


def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """Return a copy with `out[i, index[i, j]] += src[i, j]`, for dim 1. Repeats add up in order."""
    array_of(src, "src")
    return scatter(input, dim, index, src, reduce="add")


def _list_of_positions(name: str, index: Tensor) -> Tensor:
    array = array_of(index, "index")
    if array.ndim > 1:
        raise IndexError(f"{name} expects a vector of indices, got shape {array.shape}")
    if array.dtype.kind != "i" or array.itemsize < 4:
        raise RuntimeError(f"{name} expects an index of int32 or int64, got {array.dtype}")
    return _with_a_dimension(index)


def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """Pick the slices along `dim` that the vector `index` lists. Negative entries raise."""
    ndim, index = array_of(input).ndim, _list_of_positions("index_select", index)
    out = apply(INDEX_SELECT, _with_a_dimension(input), index, Lookup(axis_of(dim, ndim)))
    return out if ndim else apply(RESHAPE, out, ())


def _write_slices(
    name: str, primitive: Primitive, input: Tensor, dim: int, index: Tensor, source: Tensor
) -> Tensor:
    x, given = array_of(input), array_of(source, "source")
    axis, index = axis_of(dim, x.ndim), _list_of_positions(name, index)
    wanted = (*x.shape[:axis], index._array.size, *x.shape[axis + 1 :])
    if (given.shape or (1,)) != wanted:
        raise RuntimeError(f"{name} expects a source of shape {wanted}, got {given.shape}")
    values = _with_a_dimension(_values_for(name, x, source))
    out = apply(primitive, _with_a_dimension(input), index, Lookup(axis), values)
    return out if x.ndim else apply(RESHAPE, out, ())


def index_add(
    input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: float = 1
) -> Tensor:
    """Return a copy with `alpha * source[i]` added to slice `index[i]`. Repeats add up in order."""
    if alpha != 1:
        source = source * array_of(source, "source").dtype.type(alpha).item()
    return _write_slices("index_add", PUT_ADD, input, dim, index, source)


def index_copy(input: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    """Return a copy with slice `index[i]` replaced by `source[i]`."""
    return _write_slices("index_copy", PUT, input, dim, index, source)


def index_fill(input: Tensor, dim: int, index: Tensor, value: Tensor | float) -> Tensor:
    """Return a copy with the listed slices set to a number or a 0-d tensor."""
    x, index = array_of(input), _list_of_positions("index_fill", index)
    lookup, table = Lookup(axis_of(dim, x.ndim), wraps=True), _with_a_dimension(input)
    if isinstance(value, TensorState):
        if value._array.ndim:
            raise RuntimeError(f"index_fill expects a 0-d value, got shape {value._array.shape}")
        # By selection, so that a slice listed twice gives the value its gradient once.
        chosen = apply(PUT, table.new_zeros(table.shape, dtype=bool), index, lookup, True)
        out = value.to(input.dtype).where(chosen, table)
    else:
        out = apply(PUT, table, index, lookup, _values_for("index_fill", x, value))
    return out if x.ndim else apply(RESHAPE, out, ())
