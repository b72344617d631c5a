"""The record of what was computed: a node for each operation, and edges to its inputs' origins.

A node never points at its own outputs, so a graph has no cycles and is freed as soon as its last
tensor is.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from tinygrad_lite.core.ancestry import AccumulateGrad, shown
from tinygrad_lite.core.hooks import Hooks
from tinygrad_lite.core.state import Layout, wrap

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

# Where a gradient goes: to one output of a node, to a leaf, or nowhere.
Edge: TypeAlias = "tuple[Node, int] | Tensor | None"
# A saved tensor: its position among the inputs (-1 is the output), its counter, and its count then.
Watch = tuple[int, list[int], int]

sequence_numbers = itertools.count()


def edge_or_none(tensor: Any) -> Edge:
    """Return where a tensor's gradient goes, if anywhere."""
    edge: Edge = tensor if tensor._edge is None else tensor._edge
    return edge if tensor._requires_grad else None


class Derivative(Protocol):
    """What a node does in a backward pass. For an op, this is its plan."""

    @property
    def name(self) -> str:
        """A name in PyTorch's style, such as "MulBackward0"."""

    @property
    def differentiable(self) -> Sequence[Any]:
        """For each input, whether it could have a gradient."""

    def pull_back(
        self, node: Node, grad: Any, edges: Sequence[Edge], on_tensors: bool
    ) -> Sequence[Any]:
        """Return a gradient for each of `edges` that is not None.

        A node with several outputs is given a list, with None for those that were not used.
        Gradients are arrays, unless `on_tensors`. An array that shares no memory with `grad`
        becomes the engine's to overwrite, unless it is read-only.
        """


class Node:
    """Maps the gradients of some outputs to those of the inputs. Users see it as `grad_fn`."""

    __slots__ = (
        "__weakref__", "derivative", "edges", "hooks", "layouts", "origin", "saved", "sequence",
        "watched",
    )  # fmt: skip

    origin: str  # the user's line, set only in anomaly mode

    def __init__(
        self,
        derivative: Derivative,
        edges: Sequence[Edge],
        saved: Any,
        watched: list[Watch],
        layouts: Sequence[Layout],
    ) -> None:
        self.derivative = derivative
        self.edges = edges  # one for each input
        self.saved = saved  # what the derivative reads, or None once backward has freed it
        self.watched = watched  # to notice a write to any of that
        self.layouts = layouts  # of the outputs
        self.sequence = next(sequence_numbers)  # later nodes are differentiated first
        self.hooks: dict[int, Hooks] | None = None  # by output

    def attach(self, tensor: Tensor, output: int = 0) -> None:
        """Make a tensor one of this node's outputs."""
        tensor._edge, tensor._requires_grad = (self, output), True

    def check_saved(self) -> None:
        """Raise unless the saved tensors are still there, as they were."""
        if self.saved is None:
            raise RuntimeError(
                f"Trying to backward through the graph a second time, but {self.name()} has "
                "freed its saved tensors. Pass retain_graph=True to the first backward call, or "
                "detach() what you carry from one step to the next."
            )
        for position, counter, version in self.watched:
            if counter[0] != version:
                which = "the output" if position < 0 else f"saved tensor {position}"
                raise RuntimeError(
                    "one of the variables needed for gradient computation has been modified by an "
                    f"inplace operation: {which} of {self.name()} is at version {counter[0]}; "
                    f"expected version {version}"
                )

    def revived(self) -> list[Any]:
        """Return the saved values, with arrays turned back into tensors that have their history."""
        values = list(self.saved)
        for position, counter, _ in self.watched:
            tensor = values[position] = wrap(self.saved[position], counter)
            # Even a leaf can stand as the origin here: gradients follow either kind of edge.
            tensor._edge = (self, 0) if position < 0 else self.edges[position]
            tensor._requires_grad = tensor._edge is not None
        return values

    def name(self) -> str:
        """Return a name in PyTorch's style, such as "MulBackward0"."""
        return self.derivative.name

    @property
    def next_functions(self) -> tuple[tuple[Node | AccumulateGrad | None, int], ...]:
        """For each input that has a derivative, what made it and which output of that it is."""
        return tuple(map(shown, itertools.compress(self.edges, self.derivative.differentiable)))

    def __repr__(self) -> str:
        return f"<{self.name()} object at {id(self):#x}>"
