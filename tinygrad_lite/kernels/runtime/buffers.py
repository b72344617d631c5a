"""Arrays as a planner sees them: with a layout and views, but without values."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

if TYPE_CHECKING:
    from tinygrad_lite.kernels.runtime.memory import Array
    from tinygrad_lite.kernels.runtime.planner import Planner

FIXED = -1  # the operand number of memory that lies at the same address in every run

_VIEW_FUNCTIONS = (np.broadcast_to, np.expand_dims, np.moveaxis, np.swapaxes)


class UnplannableError(TypeError):
    """Some work is not a fixed list of launches, and has to be done by Python on every call."""


def _refuse(*_: Any, **__: Any) -> NoReturn:
    raise UnplannableError("a buffer has no values; only a kernel can read or write one")


class Buffer:
    """Stands for an array while a plan is made.

    Only launches can reach its elements. So whatever runs to the end on buffers is wholly
    described by its launches, and may be repeated without Python.
    """

    __slots__ = ("_array", "_root", "constant", "dtype", "ndim", "operand", "planner", "shape")

    def __init__(
        self, planner: Planner, array: Array, operand: int, root: Array, constant: bool = False
    ) -> None:
        """Seal `array`, a view of `root`, which each run finds among its operands."""
        self.planner, self.operand, self.constant = planner, operand, constant
        self._array, self._root = array, root
        self.shape: tuple[int, ...] = array.shape
        self.dtype, self.ndim = array.dtype, array.ndim

    size = property(lambda self: self._array.size)
    strides = property(lambda self: self._array.strides)
    itemsize = property(lambda self: self._array.itemsize)
    flags = property(lambda self: self._array.flags)
    T = property(lambda self: self._view(self._array.T))
    mT = property(lambda self: self._view(self._array.mT))
    is_view = property(lambda self: self._array is not self._root)

    @property
    def offset(self) -> int:
        """The distance in bytes from the operand's first element, or for `FIXED` the address."""
        if self.operand == FIXED:
            return self._array.ctypes.data
        array, root = self._array, self._root
        if array is root or (array.size == root.size and array.flags.forc and root.flags.forc):
            return 0  # as it is all of the root. NumPy takes microseconds to give an address
        return array.ctypes.data - root.ctypes.data

    def _view(self, array: Array) -> Buffer:
        if array.base is None:
            _refuse()
        return Buffer(self.planner, array, self.operand, self._root, self.constant)

    def reshape(self, *shape: Any, copy: bool = False) -> Buffer:
        """Return a view in another shape."""
        try:
            return self._view(self._array.reshape(*shape, copy=False))
        except ValueError as error:
            raise UnplannableError(str(error)) from None

    def transpose(self, *order: Any) -> Buffer:
        """Return a view with the axes in another order."""
        return self._view(self._array.transpose(*order))

    def squeeze(self, axes: Any) -> Buffer:
        """Return a view without these axes of length 1."""
        return self.reshape(self._array.squeeze(axes).shape)

    def item(self, *index: int) -> Any:
        """Return an element of a constant."""
        return self._array.item(*index) if self.constant else _refuse()

    def __getitem__(self, key: Any) -> Buffer:
        items = key if type(key) is tuple else (key,)
        if not all(type(item) in (int, slice) or item is None or item is ... for item in items):
            _refuse()
        return self._view(self._array[items if ... in items else (*items, ...)])

    def __len__(self) -> int:
        return len(self._array)

    def __array_function__(
        self, function: Callable[..., Any], types: Any, arguments: Any, options: Any
    ) -> Buffer:
        if function not in _VIEW_FUNCTIONS:
            _refuse()
        return self._view(function(self._array, *arguments[1:], **options))

    __array__ = __array_ufunc__ = __bool__ = __eq__ = __ne__ = _refuse
    __hash__ = object.__hash__


class Number:
    """Stands for a number that each run is given afresh."""

    __slots__ = ("operand",)

    def __init__(self, operand: int) -> None:
        self.operand = operand

    __bool__ = __eq__ = __ne__ = _refuse
    __hash__ = object.__hash__
