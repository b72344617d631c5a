"""What a tensor holds. The `Tensor` class adds the operations to this."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor
    from tinygrad_lite.core.graph import Node
    from tinygrad_lite.core.hooks import Hooks
    from tinygrad_lite.core.op import Op
    from tinygrad_lite.kernels.runtime.memory import Array


class Step(NamedTuple):
    """The last of the view operations that lead from a base to a view."""

    earlier: Step | None
    op: Op
    options: tuple[Any, ...]


class View(NamedTuple):
    """How a tensor was derived from the one that owns its memory."""

    base: Tensor
    step: Step
    base_node: Node | None  # as it was then: a different one means that the base was written to
    tracked: bool  # False if made under `no_grad`
    base_array: Array  # as it was then: `step` leads from this one

    def check_attached(self) -> None:
        """Raise if the steps no longer lead from the base, so that gradients would go astray."""
        if self.base._array is not self.base_array:
            raise RuntimeError(
                "this is a view of a tensor that was reshaped in place or given new data since, "
                "and writes to either cannot be recorded; take the view again"
            )


class TensorState:
    """An array, and its place in the graph."""

    __slots__ = ("_array", "_grad", "_node", "_requires_grad", "_version_counter", "_view")

    _array: Array
    _grad: Tensor | None
    _node: Node | None
    _requires_grad: bool
    _version_counter: list[int]  # counts writes, and is shared by all that share the memory
    _view: View | None
    # Few tensors have these, so the defaults live here and cost nothing per tensor.
    _leaf_hooks: Hooks | None = None
    _lent = False  # true of a gradient whose memory a compiled step will use again
    _whole: Array | None = None  # for a copied or unpickled tensor, the array that it lies in


_tensor_class: Any = TensorState
_new = object.__new__


def use_tensor_class(tensor_class: type[Tensor]) -> None:
    """Say which class `wrap` makes. It is defined above the ops, so it cannot be imported."""
    global _tensor_class
    _tensor_class = tensor_class


def wrap(array: Any, version_counter: list[int] | None = None, kind: Any = None) -> Tensor:
    """Make a tensor without history that holds `array` itself."""
    tensor: Tensor = _new(kind or _tensor_class)
    tensor._array = array
    tensor._grad = tensor._edge = tensor._view = None
    tensor._requires_grad = False
    tensor._version_counter = version_counter or [0]
    return tensor


def array_of(value: Any, name: str = "input") -> Array:
    """Return the array of an argument that has to be a tensor."""
    if not isinstance(value, TensorState):
        raise TypeError(f"argument '{name}' must be a Tensor, not {type(value).__name__}")
    return value._array
