"""The `Tensor` class: the operations of `ops`, bound as methods."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Iterator
from typing import Any

from tinygrad_lite import _printing
from tinygrad_lite._methods.elementwise import ElementwiseMethods
from tinygrad_lite._methods.reductions import ReductionMethods
from tinygrad_lite._methods.shapes import ShapeMethods
from tinygrad_lite._tensor_base import TensorBase
from tinygrad_lite.core import dtypes, engine
from tinygrad_lite.core.state import use_tensor_class, wrap
from tinygrad_lite.ops import (
    conversion,
    creation,
    in_place as writing,
    random,
    selection,
)


def _cast_to(dtype: dtypes.dtype) -> Callable[[Tensor], Tensor]:
    def method(self: Tensor) -> Tensor:
        return conversion.cast(self, dtype)

    method.__doc__ = f"Convert to {dtype.name}."
    return method


class Tensor(TensorBase, ElementwiseMethods, ReductionMethods, ShapeMethods):
    """An array that records the operations on it, so that gradients can be found.

    Make one with `tensor`, `from_numpy`, `zeros`, `randn` and the like. As in PyTorch,
    `Tensor(2, 3)` allocates, and `Tensor(data)` converts to the default floating type.
    """

    def __new__(cls, *data_or_sizes: Any) -> Any:
        return wrap(creation.sized_or_copied(data_or_sizes, None)._array, kind=cls)

    def backward(
        self,
        gradient: Tensor | None = None,
        retain_graph: builtins.bool | None = None,
        create_graph: builtins.bool = False,
    ) -> None:
        """Add this tensor's gradient to the `grad` of every leaf that it was computed from.

        `gradient` weighs the elements, and is needed unless there is only one. The graph's saved
        values are freed unless `retain_graph`. With `create_graph`, the gradients have a graph
        of their own, and can be differentiated again.
        """
        retain = create_graph if retain_graph is None else retain_graph
        engine.backward(self, gradient, retain, create_graph)

    def __repr__(self) -> str:
        return _printing.describe(self)

    def __iter__(self) -> Iterator[Tensor]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, element: Tensor | builtins.float) -> builtins.bool:
        return builtins.bool(selection.eq(self, element).any())

    def __array_wrap__(self, array: Any, context: Any = None, scalar: builtins.bool = False) -> Any:
        return creation.from_numpy(array)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        if not self.is_leaf:
            raise RuntimeError(
                "only leaf tensors can be copied or pickled; detach() this one first"
            )
        return _rebuild, (type(self), self._array, self._requires_grad), self.__dict__ or None

    __hash__ = object.__hash__

    # Filling
    copy_ = writing.copy_
    fill_ = writing.fill_
    zero_ = writing.zero_
    uniform_ = random.uniform_
    normal_ = random.normal_

    # Copies and casts
    clone = conversion.clone
    contiguous = conversion.contiguous
    detach = conversion.detach
    to = conversion.to
    float = _cast_to(dtypes.float32)
    double = _cast_to(dtypes.float64)
    int = _cast_to(dtypes.int32)
    long = _cast_to(dtypes.int64)
    bool = _cast_to(dtypes.bool)

    def cpu(self) -> Tensor:
        """Return the tensor, which is on the CPU already."""
        return self


def is_tensor(obj: Any) -> bool:
    """Tell whether `obj` is a tensor."""
    return isinstance(obj, Tensor)


def _rebuild(kind: type[Tensor], array: Any, requires_grad: bool) -> Tensor:
    return wrap(creation.from_numpy(array)._array, kind=kind).requires_grad_(requires_grad)


use_tensor_class(Tensor)
