"""How the outputs of a replay take part in autograd."""

from __future__ import annotations

import itertools
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.compiler.runtime.program import Program
from tinygrad_lite.compiler.trace import passes
from tinygrad_lite.compiler.trace.capture import Capture
from tinygrad_lite.core.ancestry import node_of, nodes_behind
from tinygrad_lite.core.backward import edge_of, propagate
from tinygrad_lite.core.graph import Edge, Node
from tinygrad_lite.core.modes import mode
from tinygrad_lite.core.observers import observing
from tinygrad_lite.core.plan import OUT, Plan
from tinygrad_lite.core.state import layout_of, wrap
from tinygrad_lite.core.views import ThroughWindow
from tinygrad_lite.kernels.movement import copies

_MOST_SEGMENTS = 16  # beyond which they are too short to gain from programs


class _Compiled(NamedTuple):
    """The derivative of a node that a replay makes."""

    pull_back: Callable[..., Sequence[Any]]
    name: str = "CompiledBackward0"
    differentiable: Any = itertools.repeat(True)


def _refuse_second_pass(*_: Any) -> NoReturn:
    raise RuntimeError(
        "Trying to backward through the graph a second time: the compiled function that "
        "returned this tensor has already freed or changed what its graph saved"
    )


def freed_edge(like: Tensor) -> Edge:
    """Return the origin of an output whose graph the call itself has freed."""
    return Node(_Compiled(_refuse_second_pass), (), None, [], [layout_of(like)]), 0


_IDENTITY = _Compiled(lambda node, grad, edges, on_tensors: [grad])


def _saves_dense_arrays(node: Node) -> bool:
    """Tell whether copies of what a node saved are sure to have the same strides."""
    arrays = [x for x in node.saved if isinstance(x, np.ndarray)]
    return all(np.empty_like(x).strides == x.strides for x in arrays)


def _unjoined(plan: Any) -> _Compiled:
    """Return a derivative that runs its rules one by one. Joined, they assume the strides."""

    def pull_back(node: Node, grad: Any, edges: Any, on_tensors: bool) -> Any:
        return plan.pull_back(node, grad, list(edges), on_tensors)

    return _Compiled(pull_back, plan.name, plan.differentiable)


class _Head(Node):
    """The last node of a rebuilt graph. What it saved of its output has the user's history."""

    __slots__ = ("shown",)
    shown: Edge

    def revived(self) -> list[Any]:
        """Return the saved values as tensors."""
        values = super().revived()
        if len(self.layouts) == 1 and any(position < 0 for position, _, _ in self.watched):
            values[OUT]._edge = self.shown
        return values


class _Slot(NamedTuple):
    """Stands for an array that a node saved."""

    number: int


class _Graph:
    """The nodes that eager code made, from which the same can be made for any replay."""

    def __init__(self, capture: Capture, outputs: list[Any], inputs: list[Any]) -> None:
        self.slots: set[int] = set()  # of all that they saved

        def stand_in(value: Any) -> Any:
            if not isinstance(value, np.ndarray):
                return value
            self.slots.add(slot := capture.slot_of(value))
            return _Slot(slot)

        nodes = nodes_behind(outputs, set(inputs))
        made = [(node, number) for node in nodes for number in range(len(node.layouts))]
        positions: dict[Any, int] = {edge: len(inputs) + at for at, edge in enumerate(made)}
        self._outputs = [positions[edge] for edge in outputs]
        positions |= {edge: at for at, edge in enumerate(inputs)}
        externals = capture.externals.tensors.values()
        owners = {id(x.tensor._version_counter): at for at, x in enumerate(externals)}
        self._nodes = [
            (
                node.derivative if _saves_dense_arrays(node) else _unjoined(node.derivative),
                [positions.get(edge) for edge in node.edges],
                # A kernel's residuals are left out, so it will run again.
                [
                    *map(stand_in, node.saved[:OUT]),
                    None if type(last := node.saved[OUT]) is tuple else stand_in(last),
                ],
                [(position, owners.get(id(counter))) for position, counter, _ in node.watched],
                node.layouts,
            )
            for node in nodes
        ]
        self.watched = {at for *_, watched, _ in self._nodes for _, at in watched}

    def versions(self, given: list[Tensor]) -> dict[int, Any]:
        """Return the counter and the count of each external that a node saves."""
        counters = {at: given[at]._version_counter for at in self.watched if at is not None}
        return {at: (counter, counter[0]) for at, counter in counters.items()}

    def rebuild(
        self, inputs: list[Edge], arrays: dict[int, Any], versions: Any, shown: Edge = None
    ) -> list[Any]:
        """Return the outputs' edges. A single one may stand for the edge `shown` to users."""
        made = list(inputs)
        for plan, positions, saved, watched, layouts in self._nodes:
            edges = [None if at is None else made[at] for at in positions]
            saved = [arrays[x.number] if type(x) is _Slot else x for x in saved]
            watches: Any = [(position, *versions.get(at, ([0], 0))) for position, at in watched]
            if shown is not None and len(made) == self._outputs[0]:
                node: Node = (head := _Head(plan, edges, saved, watches, layouts))
                head.shown = shown
            else:
                node = Node(plan, edges, saved, watches, layouts)
            made += [(node, number) for number in range(len(layouts))]
        return [made[at] for at in self._outputs]


def suits(capture: Capture, outputs: Sequence[Tensor]) -> bool:
    """Tell whether a replay can give these outputs their history."""
    externals = capture.externals.tensors.values()
    nodes = nodes_behind([x._edge for x in outputs], {external.edge for external in externals})
    plain = all(
        isinstance(node.derivative, Plan | ThroughWindow) and not node.hooks for node in nodes
    )
    unhooked = not any(
        x.tensor._leaf_hooks or getattr(node_of(x.edge), "hooks", None) for x in externals
    )
    leaves = all(external.is_argument or external.edge is None for external in externals)
    altered = any(
        x.tensor._grad is not x.grad or x.tensor.requires_grad != x.requires_grad for x in externals
    )
    # A write to one of two overlapping outputs would have to change the other's history.
    pairs = itertools.combinations([x._array for x in outputs], 2)
    apart = not any(itertools.starmap(np.shares_memory, pairs))
    return apart and plain and unhooked and leaves and not altered


def _heads(outputs: list[Any], inputs: list[Any]) -> list[Any]:
    """Return the edges at which segments end, from the oldest.

    These are the outputs, and each edge to which gradients come from several segments.
    """
    senders: defaultdict[Any, set[Any]] = defaultdict(set)
    heads, stops = [], set(inputs)
    for node in reversed(nodes_behind(outputs, stops)):
        segments = set()
        for edge in [(node, number) for number in range(len(node.layouts))]:
            if edge in outputs or len(senders[edge]) > 1:
                heads.append(edge)
                senders[edge] = {edge}
            segments |= senders[edge]
        for source in node.edges:
            senders[source] |= segments
    return heads[::-1]


class Derivative:
    """Gives a call's differentiable outputs their history, as a node for each segment.

    So any output may go unused, be differentiated apart, or lie on the way to another.
    """

    def __init__(
        self, capture: Capture, live: list[Tensor], outputs: list[Tensor], handed_out: list[int]
    ) -> None:
        every, fixed = capture.externals.tensors.values(), capture.trace.fixed
        # The externals themselves would keep the first call's arguments and their graphs alive.
        self.expressions = [external.expression for external in every]
        edges = [x.tensor if x.edge is None else x.edge for x in every]
        ends = [x._edge for x in live]
        heads = _heads(ends, edges)
        self._segments: list[_Segment] = []
        self._graph = _Graph(capture, ends, edges) if len(heads) > _MOST_SEGMENTS else None
        if self._graph is None:
            for head in heads:
                self._segments.append(_Segment(capture, head, edges, handed_out))
                edges.append(head)
        else:
            edges += ends
        slots = self._graph.slots if self._graph else {y for x in self._segments for y in x.slots}
        self._fixed = {slot: fixed[slot] for slot in slots & fixed.keys()}
        self.kept = [*slots - fixed.keys()]
        self._ends = [([*map(id, outputs)].index(id(x)), edges.index(x._edge)) for x in live]

    def connect(self, outputs: list[Tensor], kept: list[Any], given: list[Tensor]) -> None:
        """Give the outputs their nodes. `given` are this call's tensors for `expressions`."""
        arrays = self._fixed.copy()
        arrays.update(zip(self.kept, kept))  # noqa: B905
        edges = [edge_of(x) if x._requires_grad else None for x in given]
        if self._graph is not None:
            edges += self._graph.rebuild(edges, arrays, self._graph.versions(given))
        for segment in self._segments:
            edges.append((segment.node(edges, arrays, given), 0))
        for index, at in self._ends:
            outputs[index]._edge = edges[at]


class _Segment:
    """The backward pass from one edge as far as the `earlier` ones, as a program of its own."""

    def __init__(
        self, capture: Capture, head: Any, earlier: list[Any], handed_out: list[int]
    ) -> None:
        trace = capture.trace
        self._lock, first = threading.Lock(), len(trace.steps)
        self._layout = _layout_at(head)
        seed = copies.zeros(self._layout.shape, self._layout.dtype)
        seed_slot = trace.new_slot(seed)
        positions = {edge: at for at, edge in enumerate(earlier)}
        with observing(capture):
            sums = propagate([(head, wrap(seed))], True, False, positions.keys(), final=True)
        reached = [edge for edge in positions if edge in sums]
        grads = [capture.slot_of(sums[edge][0]) for edge in reached]
        self._reached, self._count = [positions[edge] for edge in reached], len(earlier)
        self._layouts = [*map(_layout_at, reached)]
        self._graph = _Graph(capture, [head], earlier)

        constants = passes.fold_constants(trace, handed_out + grads)
        steps = passes.needed(trace.steps[first:], grads, constants)
        read = {slot for step in steps for slot in step.inputs}
        made = {seed_slot, *trace.fixed, *constants, *(step.output for step in steps)}
        self._inputs = sorted(read - made)
        self.slots = [*self._inputs, *self._graph.slots - {*self._inputs}]
        self._reusable = all(slot in trace.layouts for slot in self._inputs)  # none is a pullback
        self._program = Program(trace, steps, constants, [seed_slot, *self._inputs], grads)

    def node(self, earlier: list[Edge], arrays: dict[int, Any], given: list[Tensor]) -> Node:
        """Return the node for one call."""
        saved = [[arrays[slot] for slot in self.slots], self._graph.versions(given), True]
        # A node is freed after use only if it watches something.
        watched = [(-1, [0], 0)] if self._graph.watched else []
        edges = [earlier[at] for at in self._reached]
        return Node(_Compiled(self._pull_back), edges, saved, watched, [self._layout])

    def _pull_back(self, node: Node, grad: Any, edges: Any, on_tensors: bool) -> Sequence[Any]:
        """Run the program if it will do, and otherwise go through the graph of eager code."""
        kept, versions, usable = node.saved
        usable = usable and all(counter[0] == then for counter, then in versions.values())
        if usable and not on_tensors and self._lock.acquire(False):
            try:
                node.saved[-1] = self._reusable
                return self._program.run([grad, *kept[: len(self._inputs)]])
            finally:
                self._lock.release()
        # Each input gets a node at which to stop, or its hooks would run twice.
        inputs: list[Edge] = [None] * self._count
        for at, edge, layout in zip(self._reached, node.edges, self._layouts, strict=True):
            inputs[at] = Node(_IDENTITY, [edge], [], [], [layout]), 0
        arrays = dict(zip(self.slots, kept, strict=True))
        seeds = [(self._graph.rebuild(inputs, arrays, versions, (node, 0))[0], grad)]
        pairs = zip(self._reached, edges, strict=True)
        stops = [None if edge is None else inputs[at] for at, edge in pairs]
        create_graph = on_tensors and mode.grad_enabled
        sums = propagate(seeds, True, create_graph, {*stops} - {None}, final=True)
        grads = [sums.get(stop, (None,))[0] for stop in stops]
        if create_graph:
            return grads
        return [x if x is None else wrap(x) if on_tensors else np.array(x) for x in grads]


def _layout_at(edge: Any) -> Any:
    return edge[0].layouts[edge[1]] if type(edge) is tuple else layout_of(edge)
