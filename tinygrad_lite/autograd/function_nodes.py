"""How a call of a `Function` appears in the graph.

It is recorded as one `CallNode`, and an `OutputNode` for each differentiable output. Each of those
passes its gradient on in a `_Bundle`, and the engine merges bundles by adding them.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.backward import own_copy
from tinygrad_lite.core.graph import Edge, Node
from tinygrad_lite.core.modes import set_grad_enabled
from tinygrad_lite.core.observers import constant
from tinygrad_lite.core.shapes import broadcasts
from tinygrad_lite.core.state import array_of, wrap
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.ops.reshaping import view_as

if TYPE_CHECKING:
    from tinygrad_lite.autograd.function import Function, FunctionCtx


def among(tensor: Any, values: Sequence[Any]) -> bool:
    """Tell whether `tensor` itself is one of the values. `in` would compare elements."""
    return any(tensor is value for value in values)


class _Bundle:
    """The gradients of a call's outputs, by place. The engine takes it for a gradient."""

    shape = dtype = None

    def __init__(self, grads: dict[int, Any]) -> None:
        self.grads = grads

    @property
    def _array(self) -> _Bundle:
        return self

    def __add__(self, other: _Bundle) -> _Bundle:
        grads = dict(self.grads)
        for place, grad in other.grads.items():
            grads[place] = grads[place] + grad if place in grads else grad
        return _Bundle(grads)


class CallNode(Node):
    """The record of a call of a `Function`."""

    def __init__(
        self,
        function: type[Function],
        ctx: FunctionCtx,
        edges: list[Edge],
        inputs: Sequence[Any],
        outputs: Sequence[Any],
    ) -> None:
        self.differentiable = [
            isinstance(output, Tensor)
            and output.is_floating_point()
            and not among(output, ctx._non_differentiable)
            for output in outputs
        ]
        # An output will point at this node, so only its memory and its place are kept.
        places = {
            id(output): place
            for place, output in enumerate(outputs)
            if self.differentiable[place]
            and (among(output, ctx._dirty) or not among(output, inputs))
        }
        saved, watched = [], []
        for number, tensor in enumerate(ctx._to_save):
            place = places.get(id(tensor))
            if tensor is not None:
                watched.append((number, tensor._version_counter, tensor._version_counter[0]))
            saved.append((tensor if tensor is None or place is None else tensor.detach(), place))
        super().__init__(function, edges, saved, watched, wrap(_Bundle({})))
        self.ctx, ctx._call = ctx, weakref.ref(self)
        self.input_shapes = [arg.shape if isinstance(arg, Tensor) else None for arg in inputs]
        self.output_kinds = [
            (output._array.shape, output._array.dtype) if isinstance(output, Tensor) else None
            for output in outputs
        ]
        self.output_nodes: dict[int, Callable[[], OutputNode | None]] = {}

    def name(self) -> str:
        """Name the node after the `Function`."""
        return f"{self.operation.__name__}Backward"

    def input_edges(self) -> list[Edge]:
        """Return the edges of the inputs that were tensors."""
        pairs = zip(self.edges, self.input_shapes, strict=True)
        return [edge for edge, shape in pairs if shape is not None]

    def describe_saved(self, place: int) -> str:
        """Name a saved tensor in an error."""
        return f"saved tensor {place}"

    def saved_tensors(self) -> tuple[Any, ...]:
        """Return the saved tensors, with outputs joined to the graph again."""
        self.check_saved()
        return tuple(
            tensor if place is None else self._as_output(tensor.detach(), place)
            for tensor, place in self.saved
        )

    def _as_output(self, tensor: Tensor, place: int) -> Tensor:
        tensor._edge, tensor._requires_grad = self.output_nodes[place](), True
        if tensor._edge is None:
            OutputNode(self, place, tensor)
        return tensor

    def pull_back(self, grad: Any, edges: Sequence[Edge], create_graph: bool) -> list[Any]:
        """Call the user's `backward`, and check what it returns."""
        given: list[Tensor | None] = []
        for place, kind in enumerate(self.output_kinds):
            part = grad.grads.get(place)
            if part is not None:
                given.append(part if create_graph else own_copy(part))
            elif kind is not None and self.ctx._materialize_grads:
                given.append(wrap(constant(copies.zeros(*kind))))
            else:
                given.append(None)
        with set_grad_enabled(create_graph):
            result = self.operation.backward(self.ctx, *given)
        parts = list(result) if isinstance(result, tuple) else [result]
        if len(parts) < len(edges) or any(part is not None for part in parts[len(edges) :]):
            raise RuntimeError(
                f"function {self.name()} returned an incorrect number of gradients "
                f"(expected {len(edges)}, got {len(parts)})"
            )
        return [self._checked(parts[place], place, create_graph) for place in range(len(edges))]

    def _checked(self, part: Any, place: int, create_graph: bool) -> Any:
        shape = self.input_shapes[place]
        if part is not None and shape is None:
            raise RuntimeError(
                f"function {self.name()} returned a gradient at position {place}, where the "
                "input was not a tensor; return None there"
            )
        if part is None or shape is None or self.edges[place] is None:
            return None
        array_of(part, f"gradient {place} of {self.name()}")
        array = view_as(part.detach(), part)._array
        if not broadcasts(shape, array.shape):
            raise RuntimeError(
                f"function {self.name()} returned an invalid gradient at index {place}: got shape "
                f"{list(array.shape)} but expected one compatible with {list(shape)}"
            )
        array.flags.writeable = False  # the memory may still be the user's
        return part if create_graph else array


class OutputNode(Node):
    """Collects the gradient of one output. Users see the call in its stead."""

    __slots__ = ("__weakref__", "call", "place")

    def __init__(self, call: CallNode, place: int, out: Tensor) -> None:
        super().__init__(call.operation, [call], (), [], out)
        self.call, self.place = call, place
        call.output_nodes[place] = weakref.ref(self)

    def as_shown(self) -> tuple[Node, int]:
        """Return the call, and which of its outputs this is."""
        return self.call, self.place

    def pull_back(self, grad: Any, edges: Sequence[Edge], create_graph: bool) -> list[Any]:
        """Pass the gradient on to the call, labelled with its place."""
        return [_Bundle({self.place: grad})]
