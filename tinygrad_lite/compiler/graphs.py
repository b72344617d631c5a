"""How the outputs of a replay take part in autograd."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.compiler import passes
from tinygrad_lite.compiler.capture import Capture
from tinygrad_lite.compiler.program import Program
from tinygrad_lite.compiler.sources import Source
from tinygrad_lite.core import backward as engine
from tinygrad_lite.core.definitions import FusedNode
from tinygrad_lite.core.graph import Edge, Node
from tinygrad_lite.core.modes import listening
from tinygrad_lite.core.op import RuleNode
from tinygrad_lite.core.state import wrap
from tinygrad_lite.kernels.movement import copies

_COMPILED = SimpleNamespace(name="compiled")


def _nodes_behind(tensor: Tensor, stops: Sequence[Any] = ()) -> Iterator[Node]:
    seen, pending = set(map(id, stops)), [tensor._edge]
    while pending:
        node = pending.pop()
        if isinstance(node, Node) and id(node) not in seen:
            seen.add(id(node))
            pending += node.edges  # type: ignore[arg-type]
            yield node


def is_spent(tensor: Tensor, stops: Sequence[Any]) -> bool:
    """Tell whether a backward pass from here to `stops` would raise, as after a training step."""
    try:
        for node in _nodes_behind(tensor, stops):
            node.check_saved()
    except RuntimeError:
        return True
    return False


class Spent(Node):
    """The origin of an output whose graph the call itself has used up."""

    __slots__ = ()

    def __init__(self, like: Tensor) -> None:
        super().__init__(_COMPILED, (), None, [], wrap(like._array))

    def pull_back(self, grad: Any, edges: Sequence[Edge], create_graph: bool) -> Sequence[Any]:
        """Raise."""
        raise RuntimeError(
            "Trying to backward through the graph a second time: the compiled function that "
            "returned this tensor has already freed or changed what its graph saved"
        )


class _Slot(NamedTuple):
    """Stands for an array that a node saved."""

    number: int


def _like(value: Any) -> Any:
    """Return an array of the same shape and dtype that takes no memory."""
    return np.broadcast_to(np.zeros((), value.dtype), value.shape)


def _with_saved(kind: type[Node], saved: Any, change: Callable[[Any], Any]) -> list[Any]:
    """Return what a node saved, with each value changed."""
    if issubclass(kind, FusedNode):
        return [[*map(change, saved[0])], None]
    return [(place, rule, [*map(change, values)]) for place, rule, values in saved]


class _Graph:
    """The nodes that eager code made, from which the same can be made for any replay."""

    def __init__(self, capture: Capture, output: Tensor, sources: Sequence[Source]) -> None:
        self.slots: set[int] = set()  # of all that they saved

        def stand_in(value: Any) -> Any:
            if not isinstance(value, np.ndarray):
                return value
            self.slots.add(slot := capture.slot_of(value))
            return _Slot(slot)

        nodes = sorted(_nodes_behind(output, [x.node for x in sources]), key=lambda x: -x.rank)
        edges = [x.node or x.tensor for x in sources]
        places = {id(edge): at for at, edge in enumerate([*edges, *nodes])}
        owners = {id(x.tensor._version_counter): at for at, x in enumerate(sources)}
        self._nodes = [
            (
                type(node),
                node.operation,
                [places.get(id(edge)) for edge in node.edges],
                _with_saved(type(node), node.saved, stand_in),
                [(place, owners.get(id(counter))) for place, counter, _ in node.watched],
                _like(node),
            )
            for node in nodes
        ]
        self.watched = {at for *_, watched, _ in self._nodes for _, at in watched}

    def rebuild(self, inputs: list[Edge], arrays: dict[int, Any], versions: Any) -> Edge:
        """Return the output's node, given the sources' edges and versions, and the saved arrays."""
        made = list(inputs)
        for kind, operation, places, saved, watched, like in self._nodes:
            edges = [None if at is None else made[at] for at in places]
            saved = _with_saved(kind, saved, lambda x: arrays[x.number] if type(x) is _Slot else x)
            watches: Any = [(place, *versions.get(at, ([0], 0))) for place, at in watched]
            made.append(kind(operation, edges, saved, watches, wrap(like)))
        return made[-1]


class _Identity(Node):
    __slots__ = ()

    def pull_back(self, grad: Any, edges: Sequence[Edge], create_graph: bool) -> Sequence[Any]:
        return [grad]


class Derivative:
    """The backward pass of a call's one differentiable output, as a program of its own."""

    @staticmethod
    def suits(capture: Capture, outputs: Sequence[Tensor]) -> bool:
        """Tell whether that is possible."""
        sources = capture.sources.tensors.values()
        stops = [source.node for source in sources]
        plain = all(
            isinstance(node, RuleNode | FusedNode) and not node.hooks
            for node in _nodes_behind(outputs[0], stops)
        )
        unhooked = not any(x.tensor._leaf_hooks or (x.node and x.node.hooks) for x in sources)
        leaves = all(source.is_argument or source.node is None for source in sources)
        altered = any(
            x.tensor._grad is not x.grad or x.tensor.requires_grad != x.requires_grad
            for x in sources
        )
        return len(outputs) == 1 and plain and unhooked and leaves and not altered

    def __init__(
        self,
        capture: Capture,
        output: Tensor,
        outputs: list[Tensor],
        handed_out: list[int],
    ) -> None:
        trace = capture.trace
        self._place = [*map(id, outputs)].index(id(output))
        self._lock, first = threading.Lock(), len(trace.steps)
        every = capture.sources.tensors.values()
        edges = {engine.edge_of(x.tensor): x for x in every if x.tensor.requires_grad}
        seed = copies.zeros(output._array.shape, output._array.dtype)
        seed_slot = trace.new_slot(seed)
        with listening(capture):
            sums = engine.propagate([(output._edge, seed)], True, False, edges.keys(), final=True)
        reached = [edge for edge in edges if edge in sums]
        grads = [capture.slot_of(sums[edge][0]) for edge in reached]
        self._wanted = len(reached)
        self._likes = [_like(edges[edge].tensor._array) for edge in reached]
        ordered = {id(x): x for x in (*map(edges.__getitem__, reached), *every)}.values()
        # The sources themselves would keep the first call's arguments and their graphs alive.
        self.expressions = [source.expression for source in ordered]
        self._graph = _Graph(capture, output, [*ordered])

        constants = passes.fold_constants(trace, handed_out + grads)
        steps = passes.needed(trace.steps[first:], grads, constants)
        read = {slot for step in steps for slot in step.inputs}
        made = {seed_slot, *trace.fixed, *constants, *(step.output for step in steps)}
        self._inputs = sorted(read - made)
        self._fixed = {x: trace.fixed[x] for x in self._graph.slots & trace.fixed.keys()}
        self.kept = [*self._inputs, *self._graph.slots - {*self._fixed, *self._inputs}]
        self._reusable = all(slot in trace.layouts for slot in self.kept)  # no pullback among them
        self._program = Program(trace, steps, constants, [seed_slot, *self._inputs], grads)

    def connect(self, outputs: list[Tensor], kept: list[Any], given: list[Tensor]) -> None:
        """Give the output its node. `given` are this call's tensors for `expressions`."""
        counters = {at: given[at]._version_counter for at in self._graph.watched if at is not None}
        versions = {at: (counter, counter[0]) for at, counter in counters.items()}
        edges = [engine.edge_of(tensor) for tensor in given[: self._wanted]]
        # A node is freed after use only if it watches something.
        watched = [(-1, [0], 0)] if self._graph.watched else []
        saved = [self, kept, versions, len(given), True]
        _Replayed(_COMPILED, edges, saved, watched, outputs[self._place])

    def pull_back(self, node: Node, grad: Any, edges: Any, create_graph: bool) -> Sequence[Any]:
        """Run the program if it will do, and otherwise go through the graph of eager code."""
        _, kept, versions, count, usable = node.saved
        usable = usable and all(counter[0] == then for counter, then in versions.values())
        if usable and not create_graph and self._lock.acquire(False):
            try:
                node.saved[-1] = self._reusable
                return self._program.run([grad, *kept[: len(self._inputs)]])
            finally:
                self._lock.release()
        # Each input gets a node at which to stop, or its hooks would run twice.
        inputs: list[Edge] = [None] * count
        for at, edge in enumerate(node.edges):
            inputs[at] = _Identity(_COMPILED, [edge], [], [], wrap(self._likes[at]))
        arrays = self._fixed | dict(zip(self.kept, kept, strict=True))
        seeds = [(self._graph.rebuild(inputs, arrays, versions), grad)]
        stops = [None if edge is None else inputs[at] for at, edge in enumerate(edges)]
        sums = engine.propagate(seeds, True, create_graph, {*stops} - {None}, final=True)
        grads = [sums.get(stop, (None,))[0] for stop in stops]
        return [x if x is None or create_graph else np.array(x) for x in grads]


class _Replayed(Node):
    __slots__ = ()

    def pull_back(self, grad: Any, edges: Sequence[Edge], create_graph: bool) -> Sequence[Any]:
        grads: Sequence[Any] = self.saved[0].pull_back(self, grad, edges, create_graph)
        return grads
