"""Writing through square brackets, or at positions that a tensor lists, into a copy or in place."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Concatenate, Literal, NamedTuple, ParamSpec

import numpy as np

from tinygrad_lite.core import writes
from tinygrad_lite.core.builtin_ops import GATHER, INDEX, unchanged
from tinygrad_lite.core.modes import mode, quiet
from tinygrad_lite.core.op import Function, Op, apply
from tinygrad_lite.core.shapes import axis_of
from tinygrad_lite.core.state import TensorState, array_of, mark_written
from tinygrad_lite.kernels.movement import copies, lookups
from tinygrad_lite.kernels.movement.lookups import Lookup
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.kernels.runtime.routine import composed
from tinygrad_lite.ops.counting import unique
from tinygrad_lite.ops.gathering import (
    FROM_FRONT,
    check_fits,
    index_array,
    list_of_positions,
    with_a_dimension,
)
from tinygrad_lite.ops.indexing import Picks, as_lookup, for_numpy, resolve
from tinygrad_lite.ops.promotions import check_holds, surely_fits
from tinygrad_lite.ops.reshaping import RESHAPE
from tinygrad_lite.ops.signatures import in_place_form, wrapping

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = [
    "index_add", "index_copy", "index_fill", "index_put", "scatter", "scatter_add",
]  # fmt: skip

Options = ParamSpec("Options")

# NumPy assigns sooner into a small tensor, or where a copy would be this many times the values.
_LARGE, _WORTH_COPYING = 1 << 14, 16


def combining(name: str, by: np.ufunc | None, of_x: Function, of_values: Function) -> Op:
    """Make an op that writes values into a copy, combined `by` a ufunc with what is there."""

    def forward(x: Array, index: Array, lookup: Lookup, values: Any) -> Array:
        return lookups.combine(copies.copy(x), index, lookup, values, by)

    return Op(name, composed(forward), [of_x, None, None, of_values])


def _read_back(grad: Any, index: Any, lookup: Lookup) -> Any:
    return GATHER(grad, index, lookup)


def _narrowed(number: Any, dtype: np.dtype[Any]) -> Array:
    if surely_fits(number, dtype):
        return np.array(number, dtype)
    if dtype.kind in "iu":
        check_holds(dtype, np.asarray(number).item())
    return quiet().run(np.asarray(number).astype, dtype)


def _no_derivative(grad: Any) -> Any:
    raise RuntimeError("the derivative of scatter with reduce='multiply' is not implemented")


PUT: Op = combining(
    "scatter", None, lambda grad, index, lookup: PUT(grad, index, lookup, 0), _read_back
)
PUT_ADD = combining("scatter_add", np.add, unchanged, _read_back)
PUT_PRODUCT = combining("scatter", np.multiply, _no_derivative, _no_derivative)
NARROWED = Op("to_copy", _narrowed, [lambda grad: grad])
_BY_REDUCTION = {None: PUT, "add": PUT_ADD, "multiply": PUT_PRODUCT}


class Update(NamedTuple):
    """A write whose arguments have been checked, all but the entries of the index."""

    op: Op
    positions: Tensor
    lookup: Lookup
    values: Any

    def on_a_copy(self, input: Tensor) -> Tensor:
        if not input._array.ndim:
            return apply(RESHAPE, self.on_a_copy(with_a_dimension(input)), ())
        return apply(self.op, input, self.positions, self.lookup, self.values)

    def overwrite(self, target: Tensor) -> bool:
        """Touch only the listed elements, if nothing has to be recorded. Tell if it did."""
        table, index, lookup = target._array, self.positions._array, self.lookup
        values = getattr(self.values, "_array", self.values)
        if mode.observers or self.op is PUT_PRODUCT or writes.is_recorded(target, self.values):
            return False
        if not (table.ndim and table.flags.carray):
            return False
        if np.may_share_memory(table, index) or np.may_share_memory(table, values):
            return False
        lookups.check_range(index, lookup.length(table), lookup.wraps)
        quiet().run(lookups.put, table, index, lookup, values, self.op is PUT_ADD)
        mark_written(target)
        return True


def _copying(
    describe: Callable[Concatenate[Tensor, Options], Update],
) -> Callable[Concatenate[Tensor, Options], Tensor]:
    def function(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return describe(input, *args, **kwargs).on_a_copy(input)

    return wrapping(function, describe, **{"return": "Tensor"})  # type: ignore[return-value]


def in_place(
    function: Callable[Concatenate[Tensor, Options], Tensor],
) -> Callable[Concatenate[Tensor, Options], Tensor]:
    """Make the form of one of this module's functions that writes into its first argument."""
    describe = inspect.unwrap(function)

    def method(self: Tensor, /, *args: Any, **kwargs: Any) -> Tensor:
        update = describe(self, *args, **kwargs)
        if not update.overwrite(self):
            writes.replace(self, update.on_a_copy(self))
        return self

    return in_place_form(method, function)


def _values_for(name: str, x: Array, values: Any) -> Any:
    """Check that a tensor has the dtype of `x`, or that a number fits in it."""
    if isinstance(values, TensorState):
        if values._array.dtype != x.dtype:
            raise RuntimeError(f"{name} expects a source of {x.dtype}, got {values._array.dtype}")
        return values
    if not isinstance(values, (int, float, np.number, np.bool_)):
        raise TypeError(f"{name} expects a Tensor or a number, got {type(values).__name__}")
    return _narrowed(values, x.dtype)


def write_elements(
    name: str, op: Op, input: Tensor, dim: int, index: Tensor, source: Any
) -> Update:
    """Check a write of one element for each entry of `index`."""
    x, picks = array_of(input), index_array(name, index)
    axis, values = axis_of(dim, x.ndim), _values_for(name, x, source)
    if not picks.size:  # fits anything
        if isinstance(source, TensorState):  # which still gets a gradient, of zeros
            values = values.reshape(-1)[:0].reshape(*x.shape[:axis], 0, *x.shape[axis + 1 :])
        return Update(op, index.reshape(0).long(), Lookup(axis), values)
    check_fits(name, picks.shape, x.shape, axis)
    index = with_a_dimension(index)
    if isinstance(source, TensorState):
        check_fits(name, picks.shape, values._array.shape, None)
        values = with_a_dimension(values)
        if values._array.shape != index._array.shape:
            values = apply(INDEX, values, tuple(map(slice, index._array.shape)))
    return Update(op, index, Lookup(axis, 1, True), values)


@_copying
def scatter(
    input: Tensor,
    dim: int,
    index: Tensor,
    src: Tensor | float | None = None,
    *,
    value: float | None = None,
    reduce: Literal["add", "multiply"] | None = None,
) -> Update:
    """Return a copy with `out[i, index[i, j]] = src[i, j]`, for dim 1, or with one `value`.

    Where the index repeats, the last entry wins, unless `reduce` says how to combine them all.

    Shapes: (*) -> (*). `index` has as many dimensions, and is no larger than `src`.

    >>> torch.zeros(2, 3).scatter(1, torch.tensor([[2], [0]]), 1.0)
    tensor([[0., 0., 1.],
            [1., 0., 0.]])
    """
    if (src is None) == (value is None):
        raise TypeError("scatter expects exactly one of `src` and `value`")
    if reduce not in _BY_REDUCTION:
        raise RuntimeError(f"reduce must be 'add' or 'multiply', got {reduce!r}")
    source = src if value is None else value
    return write_elements("scatter", _BY_REDUCTION[reduce], input, dim, index, source)


@_copying
def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Update:
    """Return a copy with `out[i, index[i, j]] += src[i, j]`, for dim 1. Repeats add up in order."""
    array_of(src, "src")
    return write_elements("scatter_add", PUT_ADD, input, dim, index, src)


def write_slices(
    name: str, op: Op, input: Tensor, dim: int, index: Tensor, source: Tensor
) -> Update:
    """Check a write of one slice for each entry of `index`."""
    x, given = array_of(input), array_of(source, "source")
    axis, index = axis_of(dim, x.ndim), list_of_positions(name, index)
    wanted = (*x.shape[:axis], index._array.size, *x.shape[axis + 1 :])
    if (given.shape or (1,)) != wanted:
        raise RuntimeError(f"{name} expects a source of shape {wanted}, got {given.shape}")
    return Update(op, index, Lookup(axis), with_a_dimension(_values_for(name, x, source)))


@_copying
def index_add(
    input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: float = 1
) -> Update:
    """Return a copy with `alpha * source[i]` added to slice `index[i]`. Repeats add up in order."""
    if alpha != 1:
        source = source * array_of(source, "source").dtype.type(alpha).item()
    return write_slices("index_add", PUT_ADD, input, dim, index, source)


@_copying
def index_copy(input: Tensor, dim: int, index: Tensor, source: Tensor) -> Update:
    """Return a copy with slice `index[i]` replaced by `source[i]`."""
    return write_slices("index_copy", PUT, input, dim, index, source)


@_copying
def index_fill(input: Tensor, dim: int, index: Tensor, value: Tensor | float) -> Update:
    """Return a copy with the listed slices set to a number or a 0-d tensor."""
    x, index = array_of(input), list_of_positions("index_fill", index)
    lookup = Lookup(axis_of(dim, x.ndim), wraps=True)
    if isinstance(value, TensorState):
        if value._array.ndim:
            raise RuntimeError(f"index_fill expects a 0-d value, got shape {value._array.shape}")
        # A slice that is listed twice must add to the value's gradient only once.
        index = unique(apply(FROM_FRONT, index, (x.shape or (1,))[lookup.axis]))
        value = apply(NARROWED, value, x.dtype)
    return Update(PUT, index, lookup, _values_for("index_fill", x, value))


def _check_same_dtype(tensor: Tensor, values: Tensor) -> None:
    wanted, given = tensor._array.dtype, array_of(values, "values").dtype
    if given != wanted:
        raise RuntimeError(
            f"assigning through indices or a mask needs values of {wanted}, got {given}; "
            "convert them with .to()"
        )


@_copying
def index_put(
    input: Tensor, indices: Sequence[Tensor], values: Tensor, accumulate: bool = False
) -> Update:
    """Return a copy with `out[indices] = values`. With `accumulate`, add them, repeats included."""
    if not isinstance(indices, tuple | list) or not indices:
        raise TypeError(f"index_put expects a tuple of one or more tensors, got {indices!r}")
    shape = array_of(input).shape
    _check_same_dtype(input, values)
    key = tuple(index if array_of(index, "indices").ndim else index[None] for index in indices)
    _, index, lookup = as_lookup(input, resolve(input, key)[2])
    values = values.expand(index._array.shape + shape[lookup.span :])
    return Update(PUT_ADD if accumulate else PUT, index, lookup, values)


def set_item(tensor: Tensor, key: Any, value: Tensor | float) -> None:
    """Do `tensor[key] = value`."""
    if not isinstance(value, (TensorState, int, float, np.generic)):
        raise TypeError(f"can't assign a {type(value).__name__} to a Tensor; wrap it in tensor()")
    if type(value) is int and value < 0 and tensor._array.dtype.kind == "u":
        value = _narrowed(value, tensor._array.dtype).item()  # which wraps round
    if type(key) is int:
        writes.assign(tensor, (key, ...), value)
        return
    if isinstance(key, TensorState) and type(value) in (int, float) and not mode.observers:
        if key._array.dtype.kind in "bi" and key._array.ndim and tensor._array.size < _LARGE:
            writes.assign(tensor, (key._array.copy(),), value)
            return
    tensor, index, picks = resolve(tensor, key)
    if picks:
        if isinstance(value, TensorState) and value._array.size != 1:
            _check_same_dtype(tensor, value)
        # An observer has to see the indices as tensors, which NumPy's form of them hides.
        if tensor._array.size >= _LARGE or mode.observers:
            if _assigned_by_lookup(tensor, picks, value):
                return
        index = for_numpy(picks)
    writes.assign(tensor, index, value)


def _assigned_by_lookup(tensor: Tensor, picks: Picks, value: Any) -> bool:
    """Assign by one of this module's writes, unless that would cost more. Tell if it did."""
    is_number, mask = not isinstance(value, TensorState), picks[0][1]._array
    if is_number and len(picks) == 1 and mask.dtype.kind == "b":
        if mask.shape == tensor._array.shape:
            tensor.masked_fill_(picks[0][1], value)
            return True
    table, index, lookup = as_lookup(tensor, picks)
    x = table._array
    shape = x.shape[: lookup.axis] + index._array.shape + x.shape[lookup.axis + lookup.span :]
    if not is_number:
        value = value.to(table.dtype)
        while value.ndim > len(shape) and len(value) == 1:
            value = value[0]
        value = value.expand(shape)
    update = Update(PUT, index, lookup, _values_for("assignment", x, value))
    if update.overwrite(table):
        return True
    if not mode.observers and (table is not tensor or _WORTH_COPYING * math.prod(shape) < x.size):
        return False
    writes.replace(table, update.on_a_copy(table))
    return True
