"""Views of the same elements in another shape or order."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Concatenate, Literal, ParamSpec

import numpy as np

from tinygrad_lite.core import dtypes
from tinygrad_lite.core.builtin_ops import unchanged
from tinygrad_lite.core.modes import mode
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.shapes import Dims, Size, as_dim, axes_of, axis_of, integers
from tinygrad_lite.core.state import array_of, set_array
from tinygrad_lite.kernels.elementwise.symbols import Symbol
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.buffers import UnplannableError
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.ops.signatures import in_place_form

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = [
    "atleast_1d", "atleast_2d", "atleast_3d", "broadcast_shapes", "broadcast_tensors",
    "broadcast_to", "flatten", "meshgrid", "moveaxis", "movedim", "permute", "ravel", "reshape",
    "squeeze", "swapaxes", "swapdims", "t", "transpose", "unflatten", "unsqueeze",
]  # fmt: skip

Options = ParamSpec("Options")
Shape = tuple[int, ...]

_cached = functools.lru_cache(maxsize=1024, typed=True)


def _reshape(x: Any, shape: Sequence[int]) -> Any:
    if (type(x) is np.ndarray and x.size < copies.SMALLEST_FOR_KERNEL) or type(x) is Symbol:
        return x.reshape(shape)
    try:
        return x.reshape(shape, copy=False)
    except (ValueError, UnplannableError):  # NumPy would make the copy on one thread
        return copies.copy(x).reshape(shape)


def _expand(x: Array, shape: Shape) -> Any:
    """Broadcast, but stay writable: a part in which nothing repeats can be written to."""
    if type(x) is np.ndarray and x.size and x.flags.c_contiguous:
        return np.ndarray(shape, x.dtype, x, 0, _expanded_strides(x.shape, x.itemsize, shape))
    view = np.broadcast_to(x, shape)
    if type(view) is np.ndarray and x.flags.writeable:
        view.flags.writeable = True
    return view


@_cached
def _expanded_strides(old: Shape, itemsize: int, shape: Shape) -> Any:
    return memory.broadcast(np.empty(old, f"V{itemsize}"), shape).strides


def _reshaping(name: str, forward: Any = lambda x, shape: x.reshape(shape)) -> Op:
    return Op(name, forward, [lambda grad, x_shape: RESHAPE(grad, x_shape)], view=True)


def _permuting(name: str) -> Op:
    rules = [lambda grad, order: PERMUTE(grad, memory.inverse(order))]
    return Op(name, lambda x, order: x.transpose(order), rules, view=True)


# These differ only in the name that `grad_fn` shows.
RESHAPE: Op = _reshaping("view", _reshape)
SQUEEZE, UNSQUEEZE = _reshaping("squeeze"), _reshaping("unsqueeze")
PERMUTE: Op = _permuting("permute")
TRANSPOSE = _permuting("transpose")
T: Op = Op("t", lambda x: x.transpose(), [lambda grad: T(grad)], view=True)
REVERSE_AXES = Op("permute", T.forward, T.rules, view=True)
EXPAND = Op("expand", _expand, [unchanged], view=True)
REINTERPRET = Op("view_dtype", lambda x, dtype: x.view(dtype))


def _sizes(given: Shape, keyword: Sequence[int] | None) -> Shape:
    """Read a shape in which one size may be -1."""
    if keyword is not None or not given or type(given[0]) is not int:
        given = integers(given, keyword)
    for size in given:
        if type(size) is not int:
            return _sizes(integers(given), None)
        if size < -1:
            raise RuntimeError(f"invalid shape {list(given)}: a size must be at least 0, or -1")
    return given


def reshape(input: Tensor, *sizes: Any, shape: Sequence[int] | None = None) -> Tensor:
    """Return the elements in a new shape, as a view if possible. One size may be -1.

    Elements are read and laid out row by row. The size given as -1 is worked out from the others.

    Shapes: (*) -> the sizes given, which must hold as many elements.

    >>> torch.arange(6).reshape(-1, 2)
    tensor([[0, 1],
            [2, 3],
            [4, 5]])
    """
    return apply(RESHAPE, input, _sizes(sizes, shape))


def view(
    input: Tensor, *sizes: Any, size: Sequence[int] | None = None, dtype: dtypes.dtype | None = None
) -> Tensor:
    """Return the same memory in a new shape, where one size may be -1, or as another dtype.

    Writes to the view reach the tensor. If the elements would have to move, as after a `transpose`,
    this raises, where `reshape` copies.

    Shapes: (*) -> the sizes given, which must hold as many elements.

    >>> torch.arange(6).view(2, -1)
    tensor([[0, 1, 2],
            [3, 4, 5]])
    """
    if dtype is not None or (len(sizes) == 1 and type(sizes[0]) is dtypes.dtype):
        out = apply(REINTERPRET, input, dtypes.to_numpy(dtype or sizes[0]))
        out._version_counter = input._version_counter
        return out
    result = apply(RESHAPE, input, _sizes(sizes, size))
    if result._view is None and result._array.size:
        raise RuntimeError(
            f"view size {list(result.shape)} is not compatible with input tensor's size and "
            "stride; use .reshape(...), which copies when it has to"
        )
    return result


def view_as(input: Tensor, other: Tensor) -> Tensor:
    """Return a view with the shape of `other`."""
    return view(input, *array_of(other, "other").shape)


def reshape_as(input: Tensor, other: Tensor) -> Tensor:
    """Return the elements in the shape of `other`, as a view if possible."""
    return apply(RESHAPE, input, array_of(other, "other").shape)


def ravel(input: Tensor) -> Tensor:
    """Return the elements as a contiguous vector."""
    return flatten(input).contiguous()


def unflatten(input: Tensor, dim: int, sizes: Sequence[int]) -> Tensor:
    """Split one dimension into several. One of their sizes may be -1."""
    shape, given = array_of(input).shape, integers([sizes])
    axis, known = axis_of(dim, len(shape)), math.prod(size for size in given if size != -1)
    if shape and known > 0 and given.count(-1) == 1:
        given = tuple(shape[axis] // known if size == -1 else size for size in given)
    if not shape or min(given, default=-1) < 0 or math.prod(given) != shape[axis]:
        raise RuntimeError(f"unflatten cannot split dim {dim} of shape {shape} into {sizes}")
    return apply(RESHAPE, input, (*shape[:axis], *given, *shape[axis + 1 :]))


def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """Merge the dimensions from `start_dim` to `end_dim`, both included, into one.

    Shapes: (N, C, H, W) -> (N * C * H * W,), or (N, C * H * W) for `start_dim=1`.

    >>> torch.zeros(8, 3, 2, 2).flatten(1).shape
    torch.Size([8, 12])
    """
    shape = _flattened(array_of(input).shape, start_dim, end_dim)
    return input if shape is None else apply(RESHAPE, input, shape)


@_cached
def _flattened(shape: Shape, start_dim: int, end_dim: int) -> Shape | None:
    start, stop = axis_of(start_dim, len(shape)), axis_of(end_dim, len(shape)) + 1
    if start >= stop:
        raise RuntimeError(f"flatten: start_dim {start_dim} comes after end_dim {end_dim}")
    if shape and stop - start == 1:
        return None
    return (*shape[:start], math.prod(shape[start:stop]), *shape[stop:])


def squeeze(input: Tensor, dim: Dims = None, *more: int, axis: Dims = None) -> Tensor:
    """Remove dimensions of size 1: all of them, or those among `dim`.

    Name the `dim` if a batch may hold one example, or its dimension goes too.

    Shapes: (1, A, 1) -> (A,), or (1, A) for dim -1.

    >>> x = torch.zeros(1, 3, 1)
    >>> x.squeeze().shape, x.squeeze(-1).shape
    (torch.Size([3]), torch.Size([1, 3]))
    """
    dim = dim if axis is None else as_dim(axis, dim)
    if more or (dim is not None and type(dim) is not int):
        dim = integers((dim, *more))
    return apply(SQUEEZE, input, _squeezed(array_of(input).shape, dim))


@_cached
def _squeezed(shape: Shape, dims: Dims) -> Shape:
    axes = () if dims == () else axes_of(dims, len(shape))
    return tuple(n for axis, n in enumerate(shape) if n != 1 or axis not in axes)


def unsqueeze(input: Tensor, dim: int | None = None, *, axis: int | None = None) -> Tensor:
    """Return a view with a new dimension of size 1, which is `dim` of the result.

    Shapes: (A, B) -> (1, A, B) for dim 0, or (A, B, 1) for dim -1.

    >>> torch.tensor([1, 2]).unsqueeze(1)
    tensor([[1],
            [2]])
    """
    dim = axis if dim is None else dim
    if dim is None:
        raise TypeError("unsqueeze expects the dim to insert")
    return apply(UNSQUEEZE, input, _unsqueezed(array_of(input).shape, operator.index(dim)))


@_cached
def _unsqueezed(shape: Shape, dim: int) -> Shape:
    axis = axis_of(dim, len(shape) + 1)
    return (*shape[:axis], 1, *shape[axis:])


def permute(input: Tensor, *order: Any, dims: Sequence[int] | None = None) -> Tensor:
    """Return a view whose dimension i is the input's dimension `dims[i]`.

    Shapes: (A, B, C) -> (C, A, B) for dims (2, 0, 1).

    >>> torch.zeros(32, 48, 3).permute(2, 0, 1).shape  # an image, with its channels first
    torch.Size([3, 32, 48])
    """
    ndim, dims = array_of(input).ndim, integers(order, dims)
    if len(dims) != ndim:
        raise RuntimeError(f"permute expects an order of all {ndim} dimensions, got {list(dims)}")
    return apply(PERMUTE, input, _axes(dims))


@_cached
def _axes(dims: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(axis_of(dim, len(dims)) for dim in dims)


def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """Return a view with two dimensions swapped.

    Shapes: (A, B, C) -> (A, C, B) for dimensions 1 and 2.

    >>> torch.tensor([[1, 2, 3], [4, 5, 6]]).transpose(0, 1)
    tensor([[1, 4],
            [2, 5],
            [3, 6]])
    """
    return apply(TRANSPOSE, input, _swapped(array_of(input).ndim, dim0, dim1))


@_cached
def _swapped(ndim: int, dim0: int, dim1: int) -> Shape:
    order, first, second = list(range(ndim)), axis_of(dim0, ndim), axis_of(dim1, ndim)
    if order:
        order[first], order[second] = second, first
    return tuple(order)


def t(input: Tensor) -> Tensor:
    """Transpose a matrix. Vectors and scalars stay as they are.

    Shapes: (A, B) -> (B, A), as a view.

    >>> torch.tensor([[1, 2, 3]]).t()
    tensor([[1],
            [2],
            [3]])
    """
    if array_of(input).ndim > 2:
        raise RuntimeError(f"t() expects at most 2 dimensions, got shape {input._array.shape}")
    return apply(T, input)


def swapaxes(input: Tensor, axis0: int, axis1: int) -> Tensor:
    """Swap two dimensions, under NumPy's name for it."""
    return transpose(input, axis0, axis1)


def movedim(input: Tensor, source: int | Sequence[int], destination: int | Sequence[int]) -> Tensor:
    """Move dimensions to new positions. The others keep their order."""
    order = _moved(array_of(input).ndim, integers([source]), integers([destination]))
    return apply(PERMUTE, input, order)


@_cached
def _moved(ndim: int, source: Shape, destination: Shape) -> Shape:
    old, new = ([axis_of(dim, ndim) for dim in dims] for dims in (source, destination))
    if not len(old) == len(new) == len(set(old)) == len(set(new)):
        raise RuntimeError(
            f"movedim expects equally many dims without repeats, got {source} and {destination}"
        )
    order = [axis for axis in range(ndim) if axis not in old]
    for position, axis in sorted(zip(new, old, strict=True)):
        order.insert(position, axis)
    return tuple(order[:ndim])


swapdims, moveaxis = transpose, movedim


def expand(input: Tensor, *sizes: Any, size: Sequence[int] | None = None) -> Tensor:
    """Repeat dimensions of size 1 without copying. A size of -1 keeps a dimension as it is.

    New dimensions go in front. The repeats share their memory, so `clone` before writing to them.

    Shapes: (A, 1) -> (N, A, B) for sizes (N, -1, B).

    >>> torch.tensor([[1], [2]]).expand(-1, 3)
    tensor([[1, 1, 1],
            [2, 2, 2]])
    """
    return apply(EXPAND, input, _expanded(array_of(input).shape, _sizes(sizes, size)))


@_cached
def _expanded(old: Shape, shape: Shape) -> Shape:
    new = len(shape) - len(old)
    if new < 0 or -1 in shape[:new]:
        raise RuntimeError(
            f"cannot expand shape {old} to {shape}; new dims go first, and need sizes"
        )
    return tuple(old[at - new] if n == -1 else n for at, n in enumerate(shape))


def expand_as(input: Tensor, other: Tensor) -> Tensor:
    """Return `input.expand(other.shape)`, a view that repeats dimensions of size 1.

    Shapes: any that broadcasts to the shape of `other` -> that shape.

    >>> torch.tensor([1, 2, 3]).expand_as(torch.zeros(2, 3))
    tensor([[1, 2, 3],
            [1, 2, 3]])
    """
    return apply(EXPAND, input, _expanded(array_of(input).shape, array_of(other, "other").shape))


def broadcast_to(input: Tensor, size: Sequence[int]) -> Tensor:
    """Expand to `size`, under NumPy's name for it."""
    return expand(input, size)


def broadcast_shapes(*shapes: int | Sequence[int]) -> Size:
    """Return the shape that tensors of these shapes broadcast to."""
    given = [integers([shape]) for shape in shapes]
    try:
        return Size(np.broadcast_shapes(*given))
    except ValueError:
        raise RuntimeError(f"shapes {given} cannot be broadcast to a single shape") from None


def broadcast_tensors(*tensors: Tensor) -> tuple[Tensor, ...]:
    """Expand the tensors to their common shape."""
    shapes = [array_of(tensor, "tensors").shape for tensor in tensors]
    if len(set(shapes)) <= 1:
        return tensors
    shape = broadcast_shapes(*shapes)
    return tuple(expand(tensor, shape) for tensor in tensors)


def _one_by_one(given: tuple[Any, ...]) -> Sequence[Tensor]:
    """Read tensors that came one by one or as one sequence."""
    return given[0] if len(given) == 1 and isinstance(given[0], tuple | list) else given


def meshgrid(*tensors: Any, indexing: Literal["ij", "xy"] | None = None) -> tuple[Tensor, ...]:
    """Expand each vector over a grid with a dimension for each. "xy" swaps the first two.

    Shapes: (A,) and (B,) -> two of (A, B), or of (B, A) with "xy".

    >>> rows, columns = torch.meshgrid(torch.arange(2), torch.arange(3), indexing="ij")
    >>> 10 * rows + columns
    tensor([[ 0,  1,  2],
            [10, 11, 12]])
    """
    vectors = _one_by_one(tensors)
    arrays = [array_of(vector, "tensors") for vector in vectors]
    if indexing not in ("ij", "xy", None):
        raise RuntimeError(f"meshgrid: indexing must be 'ij' or 'xy', got {indexing!r}")
    if len({array.dtype for array in arrays}) != 1 or any(array.ndim > 1 for array in arrays):
        found = [(array.shape, array.dtype.name) for array in arrays]
        raise RuntimeError(f"meshgrid expects vectors or scalars of one dtype, got {found}")
    axes = list(range(len(arrays)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    shape = [arrays[axis].size for axis in axes]
    return tuple(
        expand(apply(RESHAPE, vector, (shape[axis],) + (1,) * (len(axes) - 1 - axis)), shape)
        for vector, axis in zip(vectors, axes, strict=True)
    )


def _at_least(ndim: int, given: tuple[Any, ...]) -> Any:
    def padded(tensor: Tensor) -> Tensor:
        shape = array_of(tensor, "tensors").shape
        if len(shape) >= ndim:
            return tensor
        return apply(RESHAPE, tensor, ((1,) * (2 - len(shape)) + shape + (1,))[:ndim])

    tensors = _one_by_one(given)
    return padded(given[0]) if tensors is given and len(given) == 1 else tuple(map(padded, tensors))


def atleast_1d(*tensors: Any) -> Any:
    """Turn scalars into vectors. Several tensors give a tuple."""
    return _at_least(1, tensors)


def atleast_2d(*tensors: Any) -> Any:
    """Turn scalars and vectors into matrices of one row. Several tensors give a tuple."""
    return _at_least(2, tensors)


def atleast_3d(*tensors: Any) -> Any:
    """Do `atleast_2d`, and give matrices a last dimension of size 1."""
    return _at_least(3, tensors)


def in_place(
    function: Callable[Concatenate[Tensor, Options], Tensor],
) -> Callable[Concatenate[Tensor, Options], Tensor]:
    """Make the form of a view operation that changes the shape of its first argument."""
    name = function.__name__

    def method(self: Tensor, /, *args: Any, **kwargs: Any) -> Tensor:
        view = self._view
        if self.requires_grad and (mode.grad_enabled or not self.is_leaf):
            # Other views may depend on the shape of a tensor that owns its memory.
            free = not self._array.size if view is None else not view.base.is_leaf
            if not free or self.is_leaf or not mode.grad_enabled:
                raise RuntimeError(
                    f"{name}_ cannot reshape a tensor that requires grad; write x = x.{name}(...)"
                )
        result = function(self, *args, **kwargs)
        if view is None and self.is_leaf:
            self.data = result
        else:
            set_array(self, result._array)
            self._edge, self._view = result._edge, result._view
        return self

    return in_place_form(method, function)
