"""The parts of `Tensor` that compute nothing: its properties, gradient and conversions."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable
from traceback import walk_stack
from typing import TYPE_CHECKING, Any, Self, overload

import numpy as np

from tinygrad_lite.core import devices, dtypes
from tinygrad_lite.core.ancestry import shown
from tinygrad_lite.core.backward import backward, edge_of
from tinygrad_lite.core.dtypes import FLOATING
from tinygrad_lite.core.gradient_hooks import hooks_at, retain
from tinygrad_lite.core.hooks import RETAIN, RemovableHandle, require_callable
from tinygrad_lite.core.loans import borrow, lend_for_good, note_loan
from tinygrad_lite.core.meta import is_meta
from tinygrad_lite.core.modes import mode, no_grad
from tinygrad_lite.core.shapes import Size, axis_of
from tinygrad_lite.core.state import TensorState, array_of, layout_of, set_array, wrap
from tinygrad_lite.core.views import refresh_view
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime.memory import Array, axis_order
from tinygrad_lite.ops import conversion, exchange, storage as storages
from tinygrad_lite.ops.formats import contiguous_format, has_format, memory_format, strided

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor


class TensorBase(TensorState):
    """What a tensor is, as opposed to what can be done with it."""

    __slots__ = ()
    __array_priority__ = 1000  # makes `array * tensor` come to us

    @property
    def shape(self) -> Size:
        """The size of each dimension."""
        return (self._layout or layout_of(self)).size

    @overload
    def size(self, dim: None = None) -> Size: ...
    @overload
    def size(self, dim: int) -> int: ...
    def size(self, dim: int | None = None) -> Size | int:
        """Return the shape, or the size of one dimension.

        Shapes: (A, B) -> `Size([A, B])`, or the int B for dim -1.

        >>> torch.zeros(2, 3).size(), torch.zeros(2, 3).size(-1)
        (torch.Size([2, 3]), 3)
        """
        layout = self._layout or layout_of(self)
        return layout.size if dim is None else layout.shape[axis_of(dim, len(layout.shape))]

    @property
    def ndim(self) -> int:
        """The number of dimensions."""
        return self._array.ndim

    def dim(self) -> int:
        """Return the number of dimensions.

        Shapes: (A, B) -> 2, and () -> 0.

        >>> torch.zeros(2, 3).dim()
        2
        """
        return self._array.ndim

    ndimension = dim

    @property
    def dtype(self) -> dtypes.dtype:
        """The type of the elements."""
        return dtypes.BY_NUMPY[self._array.dtype]

    @property
    def device(self) -> devices.device:
        """The CPU, or the meta device."""
        return devices.META if is_meta(self._array) else devices.CPU

    @property
    def is_meta(self) -> bool:
        """Whether this has only a shape and a dtype, and no values."""
        return is_meta(self._array)

    @property
    def is_cpu(self) -> bool:
        """Whether this has values in memory."""
        return not self.is_meta

    is_cuda = is_mps = is_xpu = is_xla = is_mkldnn = False
    is_sparse = is_sparse_csr = is_nested = is_quantized = False
    layout = strided

    def to_dense(self) -> Self:
        """Return the tensor, as none is sparse."""
        return self

    def get_device(self) -> int:
        """Return -1, as only accelerators are numbered."""
        return -1

    def pin_memory(self) -> Self:
        """Return the tensor. Pinning only speeds up transfers to a GPU."""
        return self

    def is_pinned(self) -> bool:
        """Return False."""
        return False

    real = property(conversion.real)
    conj = resolve_conj = resolve_neg = conversion.real
    is_complex = is_conj = is_neg = conversion.is_complex

    untyped_storage = storages.untyped_storage
    storage = storages.storage
    storage_offset = storages.storage_offset
    as_strided = storages.as_strided
    set_ = storages.set_
    resize_ = storages.resize_
    resize_as_ = storages.resize_as_

    __dlpack__ = exchange.export

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.numpy(force=True).__dlpack_device__()

    def element_size(self) -> int:
        """Return the number of bytes in one element."""
        return self._array.itemsize

    itemsize = property(element_size)

    @property
    def nbytes(self) -> int:
        """The number of bytes in all the elements."""
        return self._array.nbytes

    @property
    def _version(self) -> int:
        """A count that rises with each write to this tensor or a view of it."""
        return self._version_counter[0]

    def data_ptr(self) -> int:
        """Return the address of the first element."""
        lend_for_good(self)
        return 0 if self.is_meta else self._array.ctypes.data

    @overload
    def stride(self, dim: None = None) -> tuple[int, ...]: ...
    @overload
    def stride(self, dim: int) -> int: ...
    def stride(self, dim: int | None = None) -> tuple[int, ...] | int:
        """Return how many elements apart neighbours lie in each dimension, or in one."""
        strides = tuple(stride // self._array.itemsize for stride in self._array.strides)
        return strides if dim is None else strides[axis_of(dim, len(strides))]

    def is_contiguous(self, *, memory_format: memory_format = contiguous_format) -> bool:
        """Tell whether the elements lie in memory in order, without gaps."""
        return has_format(self._array, memory_format)

    def dim_order(self) -> tuple[int, ...]:
        """Return the dimensions from the slowest in memory to the fastest."""
        return tuple(axis_order(self._array.strides))

    @property
    def requires_grad(self) -> bool:
        """Whether operations on this tensor are recorded."""
        refresh_view(self)
        return self._requires_grad

    @requires_grad.setter
    def requires_grad(self, requires_grad: bool) -> None:
        self.requires_grad_(requires_grad)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Choose whether this leaf gets a gradient.

        Shapes: (*) -> (*), the tensor itself.

        >>> torch.ones(2).requires_grad_()
        tensor([1., 1.], requires_grad=True)
        """
        if requires_grad and self._array.dtype.kind not in FLOATING:
            raise RuntimeError(
                f"only floating point tensors can require gradients, got {self.dtype}"
            )
        if self.is_leaf:
            self._requires_grad = bool(requires_grad)
            if requires_grad:
                self._view = None  # gradients now end here, whatever this was a view of
        elif not requires_grad:
            raise RuntimeError(
                "you can only change requires_grad flags of leaf variables; use detach()"
            )
        return self

    @property
    def grad_fn(self) -> Any:
        """The recorded operation that made this tensor, if any."""
        refresh_view(self)
        return shown(self._edge)[0]

    @property
    def is_leaf(self) -> bool:
        """Whether no recorded operation made this tensor."""
        refresh_view(self)
        return self._edge is None

    @property
    def grad(self) -> Tensor | None:
        """The sum of the gradients that `backward` has found for this tensor."""
        if self._grad is not None and self._grad._lent:
            self._grad = wrap(copies.copy_like(self._grad._array, self._array))
        return self._grad

    @grad.setter
    def grad(self, grad: Tensor | None) -> None:
        if grad is not None:
            given, own = array_of(grad, "grad"), self._array
            if given.shape != own.shape or given.dtype != own.dtype:
                raise RuntimeError(
                    f"cannot assign a gradient that is {given.dtype} of shape {given.shape} "
                    f"to a tensor that is {own.dtype} of shape {own.shape}"
                )
        self._grad = grad

    def register_hook(self: Any, hook: Callable[[Tensor], Tensor | None]) -> RemovableHandle:
        """Call `hook(grad)` whenever this tensor's gradient is found. It may return another."""
        require_callable(hook)
        if not self.requires_grad:
            raise RuntimeError("cannot register a hook on a tensor that doesn't require gradient")
        return RemovableHandle(hooks_at(edge_of(self)), hook)

    def register_post_accumulate_grad_hook(
        self: Any, hook: Callable[[Tensor], None]
    ) -> RemovableHandle:
        """Call `hook(leaf)` after each `backward` that adds to this leaf's `grad`."""
        require_callable(hook)
        if not self.is_leaf:
            raise RuntimeError(
                "post accumulate grad hooks cannot be registered on non-leaf tensors"
            )
        leaf = weakref.ref(self)

        def schedule(grad: Tensor) -> None:
            callers = (frame.f_code for frame, _ in walk_stack(sys._getframe()))
            if backward.__code__ in callers:  # `autograd.grad` accumulates nothing
                mode.after_backward[id(schedule)] = no_grad()(lambda: hook(leaf()))  # type: ignore[arg-type]

        return self.register_hook(schedule)  # type: ignore[no-any-return]

    def retain_grad(self: Any) -> None:
        """Have `backward` fill in `grad`, although this tensor is not a leaf."""
        if not self.requires_grad:
            raise RuntimeError("can't retain_grad on Tensor that has requires_grad=False")
        retain(self, edge_of(self))

    @property
    def retains_grad(self: Any) -> bool:
        """Whether this is not a leaf, and `retain_grad` was called."""
        return isinstance(self._edge, tuple) and RETAIN in hooks_at(edge_of(self))

    def detach_(self) -> Self:
        """Forget this tensor's history, so that it becomes a leaf without gradient."""
        if self._view is not None and self.requires_grad:
            raise RuntimeError("Can't detach views in-place. Use detach() instead.")
        self._edge, self._requires_grad, self._view = None, False, None
        return self

    @property
    def data(self) -> Tensor:
        """The same memory, with writes hidden from autograd."""
        counter: list[Any] = [0, note_loan(self._version_counter)]
        return wrap(self._array, counter)

    @data.setter
    def data(self, data: Tensor) -> None:
        array = array_of(data, "data")
        if self._requires_grad and array.dtype.kind not in FLOATING:
            raise RuntimeError(f"a tensor that requires grad must stay floating, got {array.dtype}")
        if array is not self._array:
            if self._grad is not None:
                same = self._grad._array.shape == array.shape
                self._grad = self._grad.to(data) if same and not self.is_meta else None
            borrow(self, data)
            set_array(self, array)
            self._view = None
            vars(self).pop("_whole", None)

    def numpy(self, *, force: bool = False) -> Array:
        """Return an array that shares this tensor's memory.

        A tensor that requires a gradient needs `detach()` first, or `force=True`.

        Shapes: (*) -> (*).

        >>> torch.ones(2, requires_grad=True).detach().numpy()
        array([1., 1.], dtype=float32)
        """
        if self.requires_grad and mode.grad_enabled and not force:
            raise RuntimeError(
                "Can't call numpy() on Tensor that requires grad. Use tensor.detach().numpy()."
            )
        counter: list[Any] = self._version_counter
        if len(counter) == 1 or not counter[1][1]:  # the call would double the time
            lend_for_good(self)
        return self._array.view()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.numpy(), dtype, copy=copy)

    def item(self) -> float:
        """Return the only element as a Python float, or as an int or bool if it is one.

        Shapes: any with one element -> a number, which has no history.

        >>> torch.tensor([[2.5]]).item()
        2.5
        """
        if self._array.size != 1:
            raise RuntimeError(
                f"a Tensor with {self._array.size} elements cannot be converted to Scalar"
            )
        return self._array.item()  # type: ignore[no-any-return]

    def tolist(self) -> Any:
        """Return the elements as nested lists of Python numbers.

        Shapes: (A, B) -> A lists of B numbers, and () -> a number.

        >>> torch.arange(4).view(2, 2).tolist()
        [[0, 1], [2, 3]]
        """
        return self._array.tolist()

    def __bool__(self) -> bool:
        if self._array.size != 1 and type(self._array) is np.ndarray:
            raise RuntimeError(
                f"Boolean value of Tensor with {self._array.size} elements is ambiguous; "
                "use .any() or .all()"
            )
        return bool(self._array)

    def __float__(self) -> float:
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __index__(self) -> int:
        if self._array.size != 1 or self._array.dtype.kind in FLOATING:
            raise TypeError("only integer tensors of a single element can be converted to an index")
        return int(self)

    def __len__(self) -> int:
        return len(self._array)

    def __format__(self, spec: str) -> str:
        number = self._array.ndim == 0 and not self.is_meta
        return format(self.item(), spec) if number else super().__format__(spec)
