"""Running a call eagerly, while noting each thing that it does to arrays."""

from __future__ import annotations

import contextlib
import functools
import operator
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy import ndarray

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.compiler import jobs
from tinygrad_lite.compiler.guards import Guards
from tinygrad_lite.compiler.sources import Sources
from tinygrad_lite.compiler.trace import Trace, as_array, duplicate
from tinygrad_lite.compiler.updates import Schedule, record_update
from tinygrad_lite.compiler.watcher import Watcher
from tinygrad_lite.core.builtin_ops import CAST, INDEX, OVERWRITE, SUM_TO, Scattered
from tinygrad_lite.core.definitions import Fused, FusedNode
from tinygrad_lite.core.graph import Node, next_rank
from tinygrad_lite.core.modes import listening, no_grad, quiet
from tinygrad_lite.core.observers import Recorder
from tinygrad_lite.core.op import Op, RuleNode, unpack
from tinygrad_lite.core.state import wrap
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.ops.arithmetic import ADD
from tinygrad_lite.ops.generator import Generator, default_generator


class Capture(Recorder):
    """Leaves a `trace` of a call, and the `guards` under which that stands for another."""

    def __init__(self, strict: bool) -> None:
        self.trace, self.guards = Trace(), Guards()
        self.sources = Sources(self.trace, self.guards)
        self.watcher = Watcher(self.guards, self.sources, strict)
        self.schedules: list[Schedule] = []
        self.steps_taken: Counter[int] = Counter()  # by the identity of an optimizer's count
        self.generators: set[Generator] = set()  # that it draws from
        self._first_rank = next_rank()
        # By the rank of a fused node: the step that made it, and its unused pullback's slot.
        self._fused: dict[int, tuple[Callable[..., Any], list[int], tuple[int, Any] | None]] = {}
        self._borrowed: list[tuple[int, Array, Array, str]] = []

    @contextlib.contextmanager
    def muted(self) -> Iterator[None]:
        """Let a piece of work pass as a whole."""
        with self.watcher.paused(), listening(None):
            yield

    def slot_of(self, value: Any) -> int:
        """Return the slot of an array, or make one for an option."""
        if not isinstance(value, ndarray):
            for part in value if type(value) is tuple else ():
                if type(part) is ndarray and self.trace.find(part) not in self.trace.foreseen:
                    self.watcher.refuse("indexes with arrays in a way that cannot be followed")
            return self.trace.option(value)
        slot = self.trace.find(value)
        if slot is None:
            self.watcher.refuse("uses a tensor that came from somewhere that cannot be followed")
        return self.trace.new_slot(value) if slot is None else slot

    def run(self, function: Callable[..., Any], *values: Any, **traits: Any) -> Any:
        """Do a step, and note it. `writes` gives places among the values."""
        with self.muted():
            inputs, result = [*map(self.slot_of, values)], quiet().run(function, *values)
            result = as_array(result)
            writes = tuple(inputs[place] for place in traits.pop("writes", ()))
            slot = self.trace.add(function, inputs, result, values, writes=writes, **traits)
            return jobs.Sparse(slot, result) if type(result) is Scattered else result

    def constant(self, array: Array, borrowed: bool) -> None:
        """Note an array that was made from Python's values."""
        with self.muted():
            self.trace.constant(array)
            if borrowed:
                self._borrowed.append((self.slot_of(array), array, array.copy(), self.guards.line))

    def check_borrowed(self) -> None:
        """Refuse if memory that is shared with NumPy was written to."""
        written = self.trace.written()
        for slot, array, first, line in self._borrowed:
            if slot in written or not np.array_equal(array, first, equal_nan=True):
                self.watcher.refuse("writes to an array that it shares with NumPy", line)

    # The forward pass

    def apply(self, run: Callable[..., Tensor], op: Any, arguments: Sequence[Any]) -> Tensor:
        """Apply an op, and note it with any casts of its operands."""
        with self.muted():
            out = run(op, *arguments)
            given = [x._array if isinstance(x, Tensor) else x for x in arguments]
            values = list(given)
            if op.promotion is not None:
                op.promotion(values)
            inputs = [self._promoted(*pair) for pair in zip(given, values, strict=True)]
            if jobs.shape_depends_on_values(op, values):
                self.watcher.refuse(f"makes a shape that depends on values, in {op.name}")
            if "generator" in op.inputs:
                self.generators.add(given[op.inputs.index("generator")] or default_generator)
            function, traits = jobs.forward_of(op, values, out._array)
            self.trace.add(
                function,
                inputs[: 1 if function is duplicate else None],
                out._array,
                given,
                **traits,
            )
            for _, rule, saved in out._edge.saved if isinstance(out._edge, RuleNode) else ():
                for place, value in zip(rule.sources, saved, strict=True):
                    if isinstance(value, ndarray) and self.trace.find(value) is None:
                        self.trace.name(value, inputs[place])  # the same cast, made once more
        return out

    def _promoted(self, given: Any, value: Any) -> int:
        if not isinstance(given, ndarray):
            return self.trace.option(value) if isinstance(value, ndarray) else self.slot_of(value)
        if value is given:
            return self.slot_of(given)
        cast = operator.methodcaller("astype", value.dtype)
        return self.trace.add(cast, [self.slot_of(given)], value)

    def __call__(self, operation: Any, arguments: tuple[Any, ...], result: Tensor) -> None:
        """Note a write, which has happened."""
        with self.muted():
            if operation is not OVERWRITE:
                self.watcher.refuse("listens to operations itself")
                return
            inputs = [self.slot_of(x._array if isinstance(x, Tensor) else x) for x in arguments]
            self.trace.add(jobs.assign, inputs, None, taped=True, writes=(inputs[0],))

    def fused(self, operation: Fused, arguments: tuple[Any, ...]) -> Tensor:
        """Note a fused operation as one step, which gives its value and its pullback."""
        values, edges = unpack(arguments)
        with self.muted():
            wanted = edges and tuple(None if edge is None else True for edge in edges)
            job = functools.partial(jobs.evaluate, operation, wanted)
            inputs = [*map(self.slot_of, values)]
            pair = quiet().run(job, *values)
            slot = self.trace.add(job, inputs, pair, pure=False, taped=operation.taped)
            self.trace.add(operator.itemgetter(0), [slot], pair[0], values, taped=True)
            out = wrap(pair[0])
            if edges is not None and pair[0].dtype.kind == "f":
                node = operation.record(arguments, values, edges, None, out)
                self._fused[node.rank] = (job, inputs, self._pullback_of(slot, pair))
        return out

    def _pullback_of(self, slot: int, pair: tuple[Array, Any]) -> tuple[int, Any]:
        """Give a pullback its own slot, so that waiting for it does not keep the value alive."""
        return self.trace.add(operator.itemgetter(1), [slot], pair[1], taped=True), pair[1]

    # The backward pass

    def pull_back(self, node: Node, grad: Any, edges: Any, create_graph: bool) -> Sequence[Any]:
        """Differentiate a node, so that each array on the way is noted."""
        if node.rank > self._first_rank:
            self.watcher.refuse("differentiates a graph that was made before the call")
        elif isinstance(node, FusedNode) and node.rank in self._fused:
            if create_graph:
                return jobs.fused_derivatives(node, grad, edges)
            return self._through_fused(node, grad, edges)
        elif isinstance(node, RuleNode) and not create_graph:
            return self._through_rules(node, grad, edges)
        return node.pull_back(grad, edges, create_graph)

    def _through_rules(self, node: RuleNode, grad: Array, edges: Any) -> list[Any]:
        op: Op = node.operation
        if op is INDEX:
            return list(node.pull_back(grad, edges, False))
        if op in jobs.TAPED:  # its rules are other ops, which tensors reveal
            with no_grad():
                return [
                    x if x is None else x._array for x in node.pull_back(wrap(grad), edges, True)
                ]
        parts: list[Any] = [None] * len(edges)
        for place, rule, saved in node.saved:
            if edges[place] is not None:
                values = (grad, *saved, *[place] * rule.wants_place)
                looped = isinstance(op, Pointwise) and jobs.suits_loop(values)
                parts[place] = self.run(rule.function, *values, taped=looped, pointwise=looped)
        return parts

    def _through_fused(self, node: FusedNode, grad: Array, edges: Any) -> list[Any]:
        (job, inputs, unused), values, trace = self._fused[node.rank], node.saved[0], self.trace
        self._fused[node.rank] = (job, inputs, None)
        with self.muted():
            if unused is None:  # a retained graph, on its second pass
                pair = quiet().run(job, *values)
                unused = self._pullback_of(trace.add(job, inputs, pair), pair)
            # A pullback reads the gradient in Python, so a tape will do only for a constant.
            given, grads = self.slot_of(grad), jobs.pull(unused[1], grad)
            step = trace.add(jobs.pull, [unused[0], given], grads, taped=True, reads=(given,))
            parts: list[Any] = [None] * len(edges)
            for place, (edge, found) in enumerate(zip(edges, grads, strict=False)):
                if edge is not None and found is not None:
                    like = values[place]
                    pick = functools.partial(jobs.gradient_at, place, like.shape, like.dtype)
                    parts[place] = pick(grads)
                    trace.add(pick, [step], parts[place], (grad, *values), taped=True)
        return parts

    def add(self, known: Any, part: Any, like: Any) -> tuple[Any, bool]:
        """Add up gradients. Only sparse ones are added in place, so that the rest can be fused."""
        if type(part) in (Scattered, jobs.Sparse):
            if known is None:
                total = self.run(copies.zeros, like.shape, like.dtype, taped=True)
            else:
                total = known[0] if known[1] else self.run(copies.copy, known[0], taped=True)
            if type(part) is Scattered:
                self.run(jobs.add_at, total, part.values, part.where, taped=True, writes=[0])
            else:
                with self.muted():
                    inputs = [self.slot_of(total), part.slot]
                    jobs.add_sparse(total, part.gradient)
                    self.trace.add(jobs.add_sparse, inputs, None, writes=(inputs[0],))
            return total, True
        if not isinstance(part, ndarray):  # the gradients of a custom Function's outputs
            return part if known is None else known[0] + part, False
        with no_grad():
            tensor = wrap(part) if part.shape == like.shape else SUM_TO(wrap(part), like.shape)
            tensor = tensor if part.dtype == like.dtype else CAST(tensor, like.dtype)
            return (tensor if known is None else ADD(wrap(known[0]), tensor))._array, False

    def accumulate(self, leaf: Tensor, grad: Array) -> None:
        """Add to the `grad` of a leaf."""
        if leaf._grad is not None:
            self.run(jobs.add_at, leaf._grad._array, grad, (...,), taped=True, writes=[0])
            leaf._grad._version_counter[0] += 1
        elif grad.strides == leaf._array.strides:
            leaf._grad = wrap(self.run(duplicate, grad, taped=True))
        else:
            leaf._grad = wrap(self.run(copies.copy_like, grad, leaf._array, taped=True))

    def update(self, optimizer: Any, work: Sequence[tuple[Tensor, Any]]) -> None:
        """Take an optimizer's step, with numbers that each replay works out afresh."""
        with self.muted():
            record_update(self, optimizer, work)
