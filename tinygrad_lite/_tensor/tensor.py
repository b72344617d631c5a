"""The `Tensor` class: the operations of `ops`, bound as methods."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator
from typing import Any, Self, TypeGuard, cast

from tinygrad_lite._tensor import printing as _printing
from tinygrad_lite._tensor.methods import Methods
from tinygrad_lite._tensor.properties import TensorBase
from tinygrad_lite._tensor.subclasses import Subclassing
from tinygrad_lite.core import copying
from tinygrad_lite.core.backward import backward, seed
from tinygrad_lite.core.state import use_tensor_class, wrap
from tinygrad_lite.ops import creation, selection


class Tensor(TensorBase, Methods, Subclassing):
    """An array that records the operations on it, so that gradients can be found.

    Make one with `tensor`, `from_numpy`, `zeros`, `randn` and the like. As in PyTorch,
    `Tensor(2, 3)` allocates, and `Tensor(data)` converts to the default floating type.
    """

    def __new__(cls, *data_or_sizes: Any) -> Self:
        return cast("Self", wrap(creation.sized_or_copied(data_or_sizes, None)._array, kind=cls))

    def backward(
        self,
        gradient: Tensor | None = None,
        retain_graph: bool | None = None,
        create_graph: bool = False,
        inputs: Tensor | Iterable[Tensor] | None = None,
    ) -> None:
        """Add this tensor's gradient to the `grad` of every leaf that it was computed from.

        `gradient` weighs the elements, and is needed unless there is only one. The graph's saved
        values are freed unless `retain_graph`. With `create_graph`, the gradients have a graph
        of their own, and can be differentiated again. With `inputs`, only those get a gradient.

        Shapes: `gradient` has this tensor's shape, and each `grad` that of its leaf.

        >>> x = torch.tensor([1.0, 2.0], requires_grad=True)
        >>> (x * x).sum().backward()
        >>> x.grad
        tensor([2., 4.])
        """
        retain = create_graph if retain_graph is None else retain_graph
        seeds = [seed(self, gradient)]
        backward(seeds, retain, create_graph, None if inputs is None else listed(inputs))

    def __repr__(self) -> str:
        return _printing.describe(self)

    def __iter__(self) -> Iterator[Tensor]:
        return map(self.__getitem__, range(len(self)))

    def __reversed__(self) -> Tensor:
        return self.flip(0) if self.ndim else self

    def __contains__(self, element: Tensor | float) -> bool:
        return bool(selection.eq(self, element).any())

    def __array_wrap__(self, array: Any, context: Any = None, scalar: bool = False) -> Any:
        return creation.from_numpy(array)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        arguments, attributes = copying.take_apart(self)
        return copying.rebuild, arguments, (None, attributes)

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        if not self.is_leaf:
            raise RuntimeError(
                "Only Tensors created explicitly by the user (graph leaves) support the deepcopy "
                "protocol; detach() this one first"
            )
        arguments, attributes = copying.take_apart(self)
        result = memo[id(self)] = copying.rebuild(*copy.deepcopy(arguments, memo))
        for name, value in attributes.items():
            setattr(result, name, copy.deepcopy(value, memo))
        return result

    __hash__ = object.__hash__

    def cpu(self, memory_format: Any = None) -> Tensor:
        """Return the tensor, which is on the CPU already. A meta tensor raises."""
        return (
            self.to("cpu", memory_format=memory_format) if memory_format or self.is_meta else self
        )

    def cuda(self, device: Any = None, non_blocking: bool = False) -> Tensor:
        """Raise, as the only device is the CPU."""
        return self.to("cuda")

    def share_memory_(self) -> Tensor:
        """Raise, as other processes get copies."""
        raise NotImplementedError(
            "tinygrad_lite has no shared memory: a tensor reaches another process as a copy"
        )


def is_tensor(obj: Any) -> TypeGuard[Tensor]:
    """Tell whether `obj` is a tensor."""
    return isinstance(obj, Tensor)


def listed(tensors: Any) -> list[Any]:
    """Return one tensor, or several, as a list."""
    return [tensors] if isinstance(tensors, Tensor) else list(tensors)


use_tensor_class(Tensor)
