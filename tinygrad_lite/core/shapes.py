"""Reading shapes and dimensions as PyTorch's functions accept them."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any, SupportsIndex, overload

Dims = int | Sequence[int] | None


class Size(tuple[int, ...]):
    """The shape of a tensor."""

    __slots__ = ()

    def numel(self) -> int:
        """Return the number of elements in a tensor of this shape."""
        return math.prod(self)

    @overload
    def __getitem__(self, key: SupportsIndex) -> int: ...
    @overload
    def __getitem__(self, key: slice) -> Size: ...
    def __getitem__(self, key: Any) -> Any:
        item = tuple.__getitem__(self, key)
        return Size(item) if type(key) is slice else item

    def __add__(self, other: Any) -> Size:
        return Size(tuple.__add__(self, other))

    def __mul__(self, count: SupportsIndex) -> Size:
        return Size(tuple.__mul__(self, count))

    def __repr__(self) -> str:
        return f"torch.Size({list(self)})"


def integers(given: Sequence[Any], keyword: Any = None) -> tuple[int, ...]:
    """Read integers that came one by one, as one sequence, or as a keyword argument."""
    if keyword is not None:
        if given:
            raise TypeError(f"got both {given} by position and {keyword} by keyword")
        given = (keyword,)
    if len(given) == 1 and type(given[0]) is not int and isinstance(given[0], (tuple, list)):
        given = given[0]
    for item in given:
        if type(item) is not int:
            return tuple(map(operator.index, given))
    return tuple(given)


def new_shape(given: Sequence[Any], keyword: Any = None) -> tuple[int, ...]:
    """Read the shape of a tensor to be created."""
    if not given and keyword is None:
        raise TypeError("missing the size of the tensor; pass () for a 0-d one")
    shape = integers(given, keyword)
    for size in shape:
        if size < 0:
            raise RuntimeError(f"Trying to create tensor with negative dimension: {list(shape)}")
    return shape


def broadcasts(shape: Sequence[int], to: Sequence[int]) -> bool:
    """Tell whether one shape can be expanded to another."""
    pairs = zip(reversed(shape), reversed(to), strict=False)
    return len(shape) <= len(to) and all(size in (1, wanted) for size, wanted in pairs)


def axis_of(dim: int, ndim: int) -> int:
    """Return `dim` counted from the front. A 0-d tensor answers to both 0 and -1."""
    if type(dim) is int and -ndim <= dim < ndim:
        return dim % ndim
    count = ndim or 1
    if not -count <= operator.index(dim) < count:
        raise IndexError(
            f"Dimension out of range (expected to be in range of [{-count}, {count - 1}], "
            f"but got {dim})"
        )
    return operator.index(dim) % count


def as_dim(axis: Any, dim: Any, default: int | None = None) -> Any:
    """Return `axis`, which is NumPy's name for `dim`, unless both were given."""
    if dim is not None and dim != default:
        raise TypeError(f"got both dim={dim} and axis={axis}, which are one argument")
    return axis


def existing_axis(dim: int, ndim: int) -> int:
    """Do `axis_of`, but refuse a 0-d tensor."""
    if not ndim:
        raise IndexError(f"dim is {dim}, but the tensor has no dimensions")
    return axis_of(dim, ndim)


def axes_of(dims: Dims, ndim: int) -> tuple[int, ...]:
    """Return the sorted axes that a reduction covers. None, or no dims at all, means every one."""
    if dims is None:
        return tuple(range(ndim))
    if type(dims) is int and -ndim <= dims < ndim:
        return (dims % ndim,)
    if not isinstance(dims, tuple | list):
        dims = [dims]  # type: ignore[list-item]
    axes = sorted([axis_of(dim, ndim) for dim in dims])
    if len(set(axes)) != len(axes):
        raise RuntimeError(f"a dim appears multiple times in the list of dims {list(dims)}")
    return tuple(axes) if axes and ndim else tuple(range(ndim))
