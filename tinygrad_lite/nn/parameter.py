"""Tensors that a module learns, or only keeps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NoReturn, Self, cast

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.state import array_of, wrap
from tinygrad_lite.ops.creation import empty

__all__ = ["Buffer", "Parameter", "UninitializedBuffer", "UninitializedParameter"]


class Parameter(Tensor):
    """A leaf that shares the memory of `data`. Assigned to a module, it joins `parameters()`."""

    def __new__(cls, data: Tensor | None = None, requires_grad: bool = True) -> Self:
        """Wrap `data`, or an empty tensor."""
        data = empty(0) if data is None else data
        leaf = wrap(array_of(data, "data"), data._version_counter, cls)
        return cast("Self", leaf.requires_grad_(requires_grad))

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"


class _BufferType(type):
    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, Tensor) and "_is_buffer" in vars(value)


class Buffer(Tensor, metaclass=_BufferType):
    """Marks a tensor so that, assigned to a module, it joins `buffers()`."""

    persistent: bool

    def __new__(cls, data: Tensor | None = None, *, persistent: bool = True) -> Self:
        """Return a plain tensor that shares the memory of `data`."""
        data = empty(0) if data is None else data
        buffer = wrap(array_of(data, "data"), data._version_counter)
        vars(buffer).update(persistent=persistent, _is_buffer=True)
        return cast("Self", buffer.requires_grad_(data.requires_grad))


class UninitializedTensorMixin:
    """A tensor with a dtype but no shape yet. It keeps its identity, so optimizers may hold it."""

    cls_to_become: type[Tensor]

    def materialize(self: Any, shape: Sequence[int], device: Any = None, dtype: Any = None) -> None:
        """Become an ordinary parameter or tensor of this shape, with arbitrary values."""
        data = empty(shape, device=device or self.device, dtype=dtype or self.dtype)
        self.__class__ = self.cls_to_become
        self.data = data

    def to(self: Any, *args: Any, **kwargs: Any) -> Any:
        """Return an empty tensor of the dtype and device asked for."""
        return self.data.to(*args, **kwargs)

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise ValueError(f"an {type(self).__name__} has no shape or values; call its module first")

    _layout: Any = property(_refuse, lambda self, layout: None)  # which every op reads
    numel: Any = _refuse
    normal_ = uniform_ = fill_ = zero_ = copy_ = numel

    def detach(self) -> Any:
        """Return the tensor itself, so that a state dict shows it as uninitialised."""
        return self

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"


class UninitializedParameter(UninitializedTensorMixin, Parameter):
    """A lazy module's parameter, before the first call."""

    cls_to_become = Parameter

    def __new__(cls, requires_grad: bool = True, device: Any = None, dtype: Any = None) -> Self:
        """Make one without elements."""
        return Parameter.__new__(cls, empty(0, device=device, dtype=dtype), requires_grad)


class UninitializedBuffer(UninitializedTensorMixin, Tensor):
    """A lazy module's buffer, before the first call."""

    cls_to_become = Tensor

    def __new__(
        cls,
        requires_grad: bool = False,
        device: Any = None,
        dtype: Any = None,
        persistent: bool = True,
    ) -> Self:
        """Make one without elements."""
        buffer: Tensor = Buffer(empty(0, device=device, dtype=dtype), persistent=persistent)
        buffer.__class__ = cls
        return cast("Self", buffer.requires_grad_(requires_grad))


def is_lazy(param: Any) -> bool:
    """Tell whether a parameter or buffer is uninitialised."""
    return isinstance(param, UninitializedTensorMixin)
