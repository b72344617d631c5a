"""How the outputs of a replay take part in autograd."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.compiler.guards.externals import External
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


class _Slot(NamedTuple):
    """Stands for an array that a node saved."""

    number: int


class _Graph:
    """The nodes that eager code made, from which the same can be made for any replay."""

    def __init__(
        self, capture: Capture, outputs: list[Tensor], externals: Sequence[External]
    ) -> None:
        self.slots: set[int] = set()  # of all that they saved

        def stand_in(value: Any) -> Any:
            if not isinstance(value, np.ndarray):
                return value
            self.slots.add(slot := capture.slot_of(value))
            return _Slot(slot)

        nodes = nodes_behind([x._edge for x in outputs], {x.edge for x in externals})
        edges: list[Any] = [x.tensor if x.edge is None else x.edge for x in externals]
        edges += [(node, number) for node in nodes for number in range(len(node.layouts))]
        positions = {edge: at for at, edge in enumerate(edges)}
        owners = {id(x.tensor._version_counter): at for at, x in enumerate(externals)}
        self._outputs = [positions[x._edge] for x in outputs]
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

    def rebuild(self, inputs: list[Edge], arrays: dict[int, Any], versions: Any) -> list[Any]:
        """Return the outputs' edges, given the externals' edges and versions, and saved arrays."""
        made = list(inputs)
        for plan, positions, saved, watched, layouts in self._nodes:
            edges = [None if at is None else made[at] for at in positions]
            saved = [arrays[x.number] if type(x) is _Slot else x for x in saved]
            watches: Any = [(position, *versions.get(at, ([0], 0))) for position, at in watched]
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


class Branches:
    """Gives several differentiable outputs the nodes that eager code would have made.

    Any of them may go unused, be differentiated apart, or lie on the way to another.
    """

    def __init__(self, capture: Capture, live: list[Tensor], outputs: list[Tensor]) -> None:
        every, fixed = [*capture.externals.tensors.values()], capture.trace.fixed
        self._indices = [[*map(id, outputs)].index(id(x)) for x in live]
        self.expressions = [external.expression for external in every]
        self._graph = _Graph(capture, live, every)
        self._fixed = {x: fixed[x] for x in self._graph.slots & fixed.keys()}
        self.kept = [*self._graph.slots - fixed.keys()]

    def connect(self, outputs: list[Tensor], kept: list[Any], given: list[Tensor]) -> None:
        """Give the outputs their nodes. `given` are this call's tensors for `expressions`."""
        arrays = self._fixed | dict(zip(self.kept, kept, strict=False))
        inputs = [edge_of(x) if x._requires_grad else None for x in given]
        edges = self._graph.rebuild(inputs, arrays, self._graph.versions(given))
        for index, edge in zip(self._indices, edges, strict=True):
            outputs[index]._edge = edge


class Derivative:
    """The backward pass of a call's one differentiable output, as a program of its own."""

    def __init__(
        self, capture: Capture, output: Tensor, outputs: list[Tensor], handed_out: list[int]
    ) -> None:
        trace = capture.trace
        self._index = [*map(id, outputs)].index(id(output))
        self._lock, first = threading.Lock(), len(trace.steps)
        every = capture.externals.tensors.values()
        edges = {edge_of(x.tensor): x for x in every if x.tensor.requires_grad}
        seed = copies.zeros(output._array.shape, output._array.dtype)
        seed_slot = trace.new_slot(seed)
        with observing(capture):
            sums = propagate([(output._edge, wrap(seed))], True, False, edges.keys(), final=True)
        reached = [edge for edge in edges if edge in sums]
        grads = [capture.slot_of(sums[edge][0]) for edge in reached]
        self._wanted = len(reached)
        self._layouts = [layout_of(edges[edge].tensor) for edge in reached]
        ordered = {id(x): x for x in (*map(edges.__getitem__, reached), *every)}.values()
        # The externals themselves would keep the first call's arguments and their graphs alive.
        self.expressions = [external.expression for external in ordered]
        self._graph = _Graph(capture, [output], [*ordered])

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
        versions = self._graph.versions(given)
        edges = [edge_of(tensor) for tensor in given[: self._wanted]]
        # A node is freed after use only if it watches something.
        watched = [(-1, [0], 0)] if self._graph.watched else []
        saved, output = [kept, versions, len(given), True], outputs[self._index]
        Node(_Compiled(self._pull_back), edges, saved, watched, [layout_of(output)]).attach(output)

    def _pull_back(self, node: Node, grad: Any, edges: Any, on_tensors: bool) -> Sequence[Any]:
        """Run the program if it will do, and otherwise go through the graph of eager code."""
        kept, versions, count, usable = node.saved
        usable = usable and all(counter[0] == then for counter, then in versions.values())
        if usable and not on_tensors and self._lock.acquire(False):
            try:
                node.saved[-1] = self._reusable
                return self._program.run([grad, *kept[: len(self._inputs)]])
            finally:
                self._lock.release()
        # Each input gets a node at which to stop, or its hooks would run twice.
        inputs: list[Edge] = [None] * count
        for at, edge in enumerate(node.edges):
            inputs[at] = Node(_IDENTITY, [edge], [], [], [self._layouts[at]]), 0
        arrays = self._fixed | dict(zip(self.kept, kept, strict=True))
        seeds = [(self._graph.rebuild(inputs, arrays, versions)[0], grad)]
        stops = [None if edge is None else inputs[at] for at, edge in enumerate(edges)]
        create_graph = on_tensors and mode.grad_enabled
        sums = propagate(seeds, True, create_graph, {*stops} - {None}, final=True)
        grads = [sums.get(stop, (None,))[0] for stop in stops]
        if create_graph:
            return grads
        return [x if x is None else wrap(x) if on_tensors else np.array(x) for x in grads]
