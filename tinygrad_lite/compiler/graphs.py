"""How the outputs of a replay take part in autograd."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from itertools import compress
from types import SimpleNamespace
from typing import Any

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.compiler import passes
from tinygrad_lite.compiler.capture import Capture
from tinygrad_lite.compiler.program import Program
from tinygrad_lite.compiler.sources import mapped
from tinygrad_lite.core import engine
from tinygrad_lite.core.builtin_ops import CAST
from tinygrad_lite.core.fused import FusedNode
from tinygrad_lite.core.graph import Edge, Node
from tinygrad_lite.core.modes import enable_grad, listening
from tinygrad_lite.core.primitive import RuleNode
from tinygrad_lite.core.state import wrap
from tinygrad_lite.kernels import memory

_COMPILED = SimpleNamespace(name="compiled")


def _nodes_behind(tensor: Tensor, stops: Sequence[Any] = ()) -> Iterator[Node]:
    seen, pending = set(map(id, stops)), [tensor._node]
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


class Derivative:
    """The backward pass of a call's one differentiable output, as a program of its own."""

    @staticmethod
    def suits(capture: Capture, outputs: Sequence[Tensor]) -> bool:
        """Tell whether that is possible. Higher derivatives need a call that can be repeated."""
        trace, sources = capture.trace, capture.sources.tensors.values()
        stops = [source.node for source in sources]
        plain = all(
            isinstance(node, RuleNode | FusedNode) and not node.hooks
            for node in _nodes_behind(outputs[0], stops)
        )
        unhooked = not any(x.tensor._leaf_hooks or (x.node and x.node.hooks) for x in sources)
        leaves = all(source.is_argument or source.node is None for source in sources)
        writes = not trace.written().isdisjoint({*trace.fixed, *capture.sources.inputs})
        altered = any(
            x.tensor._grad is not x.grad or x.tensor.requires_grad != x.requires_grad
            for x in sources
        )
        pure = not (writes or capture.draws or altered)
        return len(outputs) == 1 and plain and unhooked and leaves and pure

    def __init__(
        self,
        capture: Capture,
        function: Callable[..., Any],
        output: Tensor,
        outputs: list[Tensor],
        handed_out: list[int],
    ) -> None:
        trace, self._function = capture.trace, function
        self._place = [*map(id, outputs)].index(id(output))
        self._lock, first = threading.Lock(), len(trace.steps)
        every = capture.sources.tensors.values()
        edges = {engine.edge_of(x.tensor): x for x in every if x.tensor.requires_grad}
        seed = memory.zeros(output._array.shape, output._array.dtype)
        seed_slot = trace.new_slot(seed)
        with listening(capture):
            sums = engine.propagate([(output._node, seed)], True, False, edges.keys(), final=True)
        reached = [edge for edge in edges if edge in sums]
        grads = [capture.slot_of(sums[edge][0]) for edge in reached]
        self._wanted = len(reached)
        ordered = {id(x): x for x in (*map(edges.__getitem__, reached), *every)}.values()
        # The sources themselves would keep the first call's arguments and their graphs alive.
        self.expressions = [source.expression for source in ordered]
        self._are_arguments = [source.is_argument for source in ordered]

        constants = passes.fold_constants(trace, handed_out + grads)
        steps = passes.needed(trace.steps[first:], grads, constants)
        read = {slot for step in steps for slot in step.inputs}
        made = {seed_slot, *trace.fixed, *constants, *(step.output for step in steps)}
        self.kept = sorted(read - made)
        self._reusable = all(slot in trace.layouts for slot in self.kept)  # no pullback among them
        roots = set(map(trace.root, read))
        self._watched = [
            at for at, x in enumerate(ordered) if x.slot in roots or not self._reusable
        ]
        self._program = Program(trace, steps, constants, [seed_slot, *self.kept], grads)
        self._still_holds = capture.guards.loader([], only_lasting=True)

    def connect(
        self, outputs: list[Tensor], kept: list[Any], given: list[Tensor], args: Any, kwargs: Any
    ) -> None:
        """Give the output its node. `given` are this call's tensors for `expressions`."""
        versions = [tensor._version_counter[0] for tensor in given]
        watched = [(at, given[at]._version_counter, versions[at]) for at in self._watched]
        edges = [engine.edge_of(tensor) for tensor in given[: self._wanted]]
        again = functools.partial(self._repeated, given, versions, args, kwargs)
        _Replayed(_COMPILED, edges, [self, kept, again], watched, outputs[self._place])

    def pull_back(self, saved: list[Any], grad: Any, create_graph: bool) -> Sequence[Any]:
        """Run the program if it will do, and otherwise differentiate the function itself."""
        _, kept, again = saved
        if create_graph or kept is None or not self._lock.acquire(False):
            grads: Sequence[Any] = again(grad, create_graph)
            return grads
        try:
            saved[1] = kept if self._reusable else None
            return self._program.run([grad, *kept])
        finally:
            self._lock.release()

    def _repeated(
        self,
        given: list[Tensor],
        versions: list[int],
        args: Any,
        kwargs: Any,
        grad: Any,
        create_graph: bool,
    ) -> list[Any]:
        with enable_grad():
            unchanged = versions == [tensor._version_counter[0] for tensor in given]
            if not unchanged or self._still_holds(args, kwargs) is None:
                raise RuntimeError(
                    "this derivative of a compiled function needs to run it again, but a tensor "
                    "or a value that it read has been modified since the forward pass"
                )
            # Each argument gets a node of its own, or the hooks on its node would run twice.
            wanted = given[: self._wanted]
            own = {id(x): CAST(x, x._array.dtype) for x in compress(wanted, self._are_arguments)}
            args, kwargs = mapped((args, kwargs), lambda value: own.get(id(value), value))
            results: list[Any] = []
            mapped(self._function(*args, **kwargs), results.append)
        passed_on = {*map(id, given), *map(id, own.values())}
        made = [x for x in results if isinstance(x, Tensor) and id(x) not in passed_on]
        seeds = [(next(tensor._node for tensor in made if tensor._node is not None), grad)]
        stops = [engine.edge_of(own.get(id(tensor), tensor)) for tensor in wanted]
        sums = engine.propagate(seeds, True, create_graph, set(stops), final=True)
        return [sums[stop][0] for stop in stops]


class _Replayed(Node):
    __slots__ = ()

    def pull_back(self, grad: Any, edges: Sequence[Edge], create_graph: bool) -> Sequence[Any]:
        grads: Sequence[Any] = self.saved[0].pull_back(self.saved, grad, create_graph)
        return grads
