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
from tinygrad_lite.compiler.guards import Guards
from tinygrad_lite.compiler.sources import Sources
from tinygrad_lite.compiler.trace import Trace, as_array
from tinygrad_lite.compiler.updates import Schedule, record_update
from tinygrad_lite.compiler.watcher import Watcher
from tinygrad_lite.core.builtin_ops import ASSIGN, CAST, COPY_LIKE, SCATTER, SUM_TO, Scattered
from tinygrad_lite.core.graph import Edge, Node, sequence_numbers
from tinygrad_lite.core.modes import mode, quiet
from tinygrad_lite.core.observers import CONSTANT, Observer, PullBack, observed_by
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.plan import OUT, Plan
from tinygrad_lite.core.state import wrap
from tinygrad_lite.kernels.elementwise.formula import Formula, can_loop
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.kernels.runtime.routine import Routine
from tinygrad_lite.ops.generator import Generator, default_generator
from tinygrad_lite.optim.pointwise import STEP

_COPIES = (CAST.forward, COPY_LIKE.forward, copies.duplicate)


class Capture(Observer):
    """Leaves a `trace` of a call, and the `guards` under which that stands for another."""

    follows_gradients = True

    def __init__(self, strict: bool) -> None:
        self.trace, self.guards = Trace(), Guards()
        self.sources = Sources(self.trace, self.guards)
        self.watcher = Watcher(self.guards, self.sources, strict)
        self.schedules: list[Schedule] = []
        self.steps_taken: Counter[int] = Counter()  # by the identity of an optimizer's count
        self.generators: set[Generator] = set()  # that it draws from
        self._first_node = next(sequence_numbers)
        # By a node's sequence number: the slots of its inputs, and of its unused residuals.
        self._defined: dict[int, tuple[list[int], int | None]] = {}
        self._borrowed: list[tuple[int, Array, Array, str]] = []

    @contextlib.contextmanager
    def muted(self) -> Iterator[None]:
        """Let a piece of work pass as a whole."""
        with self.watcher.paused(), observed_by():
            yield

    def slot_of(self, value: Any) -> int:
        """Return the slot of an array, or make one for an option."""
        if not isinstance(value, ndarray):
            for part in value if type(value) is tuple else ():
                if type(part) is ndarray and self.trace.find(part) not in self.trace.constants:
                    self.watcher.refuse("indexes with arrays in a way that cannot be followed")
            return self.trace.option(value)
        slot = self.trace.find(value)
        if slot is None:
            self.watcher.refuse("uses a tensor that came from somewhere that cannot be followed")
        return self.trace.new_slot(value) if slot is None else slot

    def check_borrowed(self) -> None:
        """Refuse if memory that is shared with NumPy was written to."""
        written = self.trace.written()
        for slot, array, first, line in self._borrowed:
            if slot in written or not np.array_equal(array, first, equal_nan=True):
                self.watcher.refuse("writes to an array that it shares with NumPy", line)

    # The forward pass

    def apply(self, op: Op, arguments: tuple[Any, ...]) -> Any:
        """Apply an op, and note it with any casts of its operands."""
        with self.muted():
            if op is CONSTANT:
                return self._note_constant(*arguments)
            if op is STEP:
                return record_update(self, *arguments)
            given = [x._array if isinstance(x, Tensor) else x for x in arguments]
            plan, values = Plan(op, arguments), list(given)
            out = apply(op, *arguments)
            if plan.promote is not None:
                plan.promote(values)
            inputs = [self._promoted(*pair) for pair in zip(given, values, strict=True)]
            if op.sized_by_values is not None and op.sized_by_values(*values):
                self.watcher.refuse(f"makes a shape that depends on values, in {op.name}")
            if op.draws:
                own = [x for x in arguments if isinstance(x, Generator)]
                self.generators.update(own or [default_generator])

            outputs = out if type(out) is tuple else (out,)
            nodes = [x._edge[0] for x in outputs if plan.positions and type(x._edge) is tuple]
            for position in plan.saved_inputs if nodes else ():
                self.trace.name(nodes[0].saved[position], inputs[position])  # it may be a cast
            if op.definition is not None:
                slot = self.trace.add(plan.evaluate, inputs, None, pure=False, plannable=True)
                if nodes:
                    self._defined[nodes[0].sequence] = inputs, self._part(slot, slice(1, None))
                self._note_outputs(self._part(slot, 0, getattr(out, "_array", None), given), out)
            elif op.writes:
                writes = tuple(inputs[at] for at in op.writes if values[at] is not None)
                self.trace.add(
                    op.forward, inputs, None, writes=writes, plannable=True, may_raise=op is ASSIGN
                )
            else:
                self._note_outputs(self._note_forward(op, inputs, values, given, out), out)
        return out

    def _note_constant(self, array: Array, borrowed: bool) -> None:
        self.trace.constant(array)
        if borrowed:
            self._borrowed.append((self.slot_of(array), array, array.copy(), self.guards.line))

    def _promoted(self, given: Any, value: Any) -> int:
        if not isinstance(given, ndarray):
            return self.trace.option(value) if isinstance(value, ndarray) else self.slot_of(value)
        if value is given:
            return self.slot_of(given)
        inputs = [self.slot_of(given), self.trace.option(value.dtype)]
        return self.trace.add(_cast, inputs, value, plannable=True)

    def _note_forward(
        self, op: Op, inputs: list[int], values: list[Any], given: list[Any], out: Any
    ) -> int:
        function, result = op.forward, getattr(out, "_array", None)
        if function in _COPIES and result is not None and result.dtype == values[0].dtype:
            if result.strides == values[0].strides:
                function, inputs = copies.duplicate, inputs[:1]
        # Only a planned op on floats is known to neither draw nor check anything.
        floats = all(x.dtype.kind in "fb" for x in values if type(x) is ndarray)
        pure = op.view or function in _COPIES or (floats and op.routine.plan is not None)
        traits = {"pure": pure, "plannable": not op.draws, "pointwise": _loops(function, values)}
        return self.trace.add(function, inputs, result, given, **traits)

    def _note_outputs(self, slot: int, out: Any) -> None:
        for number, tensor in enumerate(out if type(out) is tuple else ()):
            self._part(slot, number, tensor._array)

    def _part(self, slot: int, key: Any, value: Any = None, sources: Sequence[Any] = ()) -> int:
        """Give part of a step's result its own slot, so that it does not keep the rest alive."""
        return self.trace.add(operator.itemgetter(key), [slot], value, sources, plannable=True)

    # The backward pass

    def pull_back(
        self, proceed: PullBack, node: Node, grad: Any, edges: Sequence[Edge], on_tensors: bool
    ) -> Sequence[Any]:
        """Differentiate a node. Unless that is recorded in turn, each of its rules is one step."""
        plan = node.derivative
        if node.sequence < self._first_node:
            self.watcher.refuse("differentiates a graph that was made before the call")
        elif isinstance(plan, Plan) and not mode.grad_enabled:
            with self.muted():
                grads = [
                    getattr(x, "_array", None) for x in (grad if type(grad) is list else [grad])
                ]
                if plan.op.definition is not None:
                    return self._through_definition(plan, node, grads, edges)
                parts: list[Any] = [None] * len(edges)
                for position, rule, values in plan.calls_of_rules(node, grads[0]):
                    if edges[position] is not None:
                        parts[position] = self._through_rule(rule, values)
                return parts
        return proceed(node, grad, edges, on_tensors)

    def _through_rule(self, rule: Callable[..., Any], values: Sequence[Any]) -> Any:
        inputs, result = [*map(self.slot_of, values)], as_array(quiet().run(rule, *values))
        if type(result) is not Scattered:
            traits = {"plannable": True, "pointwise": _loops(rule, values)}
            self.trace.add(
                rule, inputs, result, values, may_raise=not isinstance(rule, Routine), **traits
            )
            return result if result is None else wrap(result)
        fields = list(result)
        for number, field in enumerate(fields):
            if type(field) is ndarray:
                pick = functools.partial(_field_of, rule, number)
                self.trace.add(pick, inputs, field, values, plannable=True)
                fields[number] = wrap(field)
        return Scattered(*fields)

    def _through_definition(
        self, plan: Plan, node: Node, grads: list[Any], edges: Sequence[Edge]
    ) -> list[Any]:
        (inputs, residuals), values = self._defined[node.sequence], node.saved[:OUT]
        self._defined[node.sequence] = inputs, None
        if residuals is None:  # a retained graph, on its second pass
            again = self.trace.add(plan.evaluate, inputs, None, plannable=True)
            residuals = self._part(again, slice(1, None))
        found = plan.pull_back(node, grads if len(grads) > 1 else grads[0], edges, False)
        finish = functools.partial(_finish, plan, len(grads))
        reads = [residuals, *map(self.slot_of, grads), *inputs]
        step = self.trace.add(finish, reads, None, plannable=True)
        parts: list[Any] = [None] * len(edges)
        for position, edge in enumerate(edges):
            if edge is not None and position < len(found) and found[position] is not None:
                like = values[position]
                pick = functools.partial(_gradient_at, position, like.shape, like.dtype)
                parts[position] = wrap(part := pick(found))
                self.trace.add(pick, [step], part, (*grads, *values), plannable=True)
        return parts


def _loops(function: Any, values: Sequence[Any]) -> bool:
    """Tell whether a step is a formula whose loop takes these operands as they are."""
    widths = {x.itemsize for x in values if isinstance(x, ndarray) and x.dtype.kind == "f"}
    return isinstance(function, Formula) and can_loop(values) and len(widths) == 1


def _cast(x: Any, dtype: np.dtype[Any]) -> Any:
    return copies.copy(x, dtype) if x.flags.c_contiguous else x.astype(dtype)


def _field_of(rule: Callable[..., Any], number: int, *values: Any) -> Any:
    return rule(*values)[number]


def _finish(plan: Plan, outputs: int, residuals: Any, *given: Any) -> Sequence[Any]:
    grads = list(given[:outputs])
    return plan.finish(residuals, grads if outputs > 1 else grads[0], *given[outputs:])


def _gradient_at(position: int, shape: Any, dtype: np.dtype[Any], grads: Sequence[Any]) -> Any:
    """Pick one of a pullback's results, in the same form whether kernel or definition made it."""
    part = as_array(grads[position])
    if part is None:
        return copies.zeros(shape, dtype)
    if type(part) is Scattered:
        part = SCATTER(part.values, shape, part.where, part.lookup)
    part = part if part.shape == shape else SUM_TO(part, shape)
    return part if part.dtype == dtype else copies.copy(part, dtype)
