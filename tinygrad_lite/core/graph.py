"""The record of one operation.

A node points at the sources of its inputs and never at its own output, so a graph has no
cycles and is freed as soon as its last tensor is.
"""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from tinygrad_lite.core.hooks import RETAIN, Hooks
from tinygrad_lite.core.state import wrap

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

# Where an input's gradient goes: to the node that made it, to the leaf that it is, or nowhere.
Edge: TypeAlias = "Node | Tensor | None"
# A saved tensor: its place among the inputs (-1 is the output), its counter, and its count then.
Watch = tuple[int, list[int], int]

_ranks = itertools.count(0, -1)


def next_rank() -> int:
    """Return a rank between those of the nodes made so far and those to come."""
    return next(_ranks)


class Node:
    """Maps the gradient of an output to those of the inputs. Users see it as `grad_fn`."""

    __slots__ = (
        "dtype", "edges", "hooks", "operation", "origin", "rank", "saved", "shape", "watched",
    )  # fmt: skip

    origin: str  # the user's line, set only in anomaly mode

    def __init__(
        self, operation: Any, edges: Sequence[Edge], saved: Any, watched: list[Watch], out: Tensor
    ) -> None:
        """Record `operation` as the origin of `out`."""
        self.operation = operation
        self.edges = edges
        self.saved = saved
        self.watched = watched
        self.shape, self.dtype = out._array.shape, out._array.dtype
        self.rank = next(_ranks)  # later nodes rank lower, and are differentiated first
        self.hooks: Hooks | None = None
        out._edge = self
        out._requires_grad = True

    def pull_back(self, grad: Any, edges: Sequence[Edge], create_graph: bool) -> Sequence[Any]:
        """Return a gradient for each of `edges` that is not None.

        Gradients are arrays, or tensors under `create_graph`. An array that shares no memory
        with `grad` becomes the engine's to overwrite, unless it is read-only.
        """
        raise NotImplementedError

    def check_saved(self) -> None:
        """Raise unless the saved tensors are still there, as they were."""
        if self.saved is None:
            raise RuntimeError(
                f"Trying to backward through the graph a second time, but {self.name()} has "
                "freed its saved tensors. Pass retain_graph=True to the first backward call, or "
                "detach() what you carry from one step to the next."
            )
        for place, counter, version in self.watched:
            if counter[0] != version:
                raise RuntimeError(
                    "one of the variables needed for gradient computation has been modified by an "
                    f"inplace operation: {self.describe_saved(place)} of "
                    f"{self.name()} is at version {counter[0]}; expected version {version}"
                )

    def describe_saved(self, place: int) -> str:
        """Name a watched tensor for an error message."""
        return "the output" if place < 0 else f"input {place}"

    def revive(self, place: int, array: Any, counter: list[int]) -> Tensor:
        """Turn a saved array back into a tensor with its history."""
        tensor = wrap(array, counter)
        source: Any = self if place < 0 else self.edges[place]
        # Even a leaf can stand as the origin here: gradients follow either kind of edge.
        tensor._edge, tensor._requires_grad = source, source is not None
        return tensor

    def name(self) -> str:
        """Return a name in PyTorch's style, such as "MulBackward0"."""
        return f"{self.operation.name.title().replace('_', '')}Backward0"

    def as_shown(self) -> tuple[Node, int]:
        """Return the node that users see for this one, and which of its outputs this is."""
        return self, 0

    @property
    def next_functions(self) -> tuple[tuple[Node | AccumulateGrad | None, int], ...]:
        """For each input that has a derivative, what made it and which output of that it is."""
        return tuple(shown(edge) for edge in self.input_edges())

    def input_edges(self) -> Sequence[Edge]:
        """Return the edges without those of arguments that are only options."""
        return self.edges

    def __repr__(self) -> str:
        return f"<{self.name()} object at {id(self):#x}>"


class AccumulateGrad:
    """Stands for the leaf `variable` among `next_functions`."""

    next_functions = ()

    def __init__(self, variable: Tensor) -> None:
        self.variable = variable

    def name(self) -> str:
        """Return the name that PyTorch gives such a node."""
        return "torch::autograd::AccumulateGrad"

    def __repr__(self) -> str:
        return f"<AccumulateGrad object at {id(self):#x}>"


# By the id of the leaf, which each keeps alive, so that a walk meets one object for each leaf.
_accumulators: weakref.WeakValueDictionary[int, AccumulateGrad] = weakref.WeakValueDictionary()


def shown(edge: Edge) -> tuple[Node | AccumulateGrad | None, int]:
    """Return an edge as an entry of `next_functions`."""
    if edge is None:
        return None, 0
    if isinstance(edge, Node):
        return edge.as_shown()
    return _accumulators.setdefault(id(edge), AccumulateGrad(edge)), 0


def keep_retaining(before: Edge, tensor: Any) -> None:
    """Let `retain_grad` follow a tensor from its node `before` a write to the one it has now."""
    node = tensor._edge
    if isinstance(before, Node) and before.hooks and RETAIN in before.hooks and node is not None:
        node.hooks = (node.hooks or {}) | {RETAIN: before.hooks.pop(RETAIN)}
