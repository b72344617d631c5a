"""What a tensor holds. The `Tensor` class adds the operations to this."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from tinygrad_lite.core.dtypes import FLOATING
from tinygrad_lite.core.shapes import Size
from tinygrad_lite.kernels.runtime import plans

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor
    from tinygrad_lite.core.graph import Edge
    from tinygrad_lite.core.hooks import Hooks
    from tinygrad_lite.kernels.runtime.memory import Array


class Layout:
    """All about an array but its values. Alike arrays share one, which makes it a quick key."""

    __slots__ = ("dtype", "is_expanded", "is_floating", "shape", "size")

    def __init__(self, array: Array) -> None:
        self.shape, self.size, self.dtype = array.shape, Size(array.shape), array.dtype
        self.is_floating = array.dtype.kind in FLOATING
        self.is_expanded = (
            0 in array.strides
            and 0 not in array.shape
            and any(
                size > 1 and not step for size, step in zip(array.shape, array.strides, strict=True)
            )
        )


class View(NamedTuple):
    """Says that a tensor lies in the memory of `base`."""

    base: Tensor
    base_edge: Edge  # as it was then: a different one means that the base was written to
    base_array: Array  # as it was then
    tracked: bool  # False if made under `no_grad`


class TensorState:
    """An array, and its place in the graph."""

    __slots__ = (
        "_array", "_edge", "_grad", "_layout", "_requires_grad", "_version_counter", "_view",
    )  # fmt: skip

    _array: Array
    _layout: Layout | None  # None until `layout_of` is asked
    _edge: Edge  # where its gradient goes; None for a leaf
    _grad: Tensor | None
    _requires_grad: bool
    _version_counter: list[int]  # counts writes, and is shared by all that share the memory
    _view: View | None
    # Few tensors have these, so the defaults live here and cost nothing per tensor.
    _leaf_hooks: Hooks | None = None
    _dispatches = False  # true of a subclass while its `__torch_function__` is active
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
    tensor._layout = tensor._edge = tensor._grad = tensor._view = None
    tensor._requires_grad = False
    tensor._version_counter = version_counter or [0]
    return tensor


def set_array(tensor: TensorState, array: Array) -> None:
    """Make a tensor hold another array."""
    tensor._array, tensor._layout = array, None


def mark_written(tensor: TensorState) -> None:
    """Count a write, so that any graph that saved the old values refuses to use the new."""
    tensor._version_counter[0] += 1


def layout_of(tensor: TensorState) -> Layout:
    """Return a tensor's layout, and remember it there."""
    array, known = tensor._array, plans.root[Layout]
    kind = type(tensor if tensor._dispatches else array)  # these are planned apart
    layout: Layout | None = known.get(key := (array.shape, array.strides, array.dtype, kind))
    if layout is None:
        layout = known[key] = Layout(array)
        plans.charge(600)
    tensor._layout = layout
    return layout


def array_of(value: Any, name: str = "input") -> Array:
    """Return the array of an argument that has to be a tensor."""
    if not isinstance(value, TensorState):
        raise TypeError(f"argument '{name}' must be a Tensor, not {type(value).__name__}")
    return value._array
