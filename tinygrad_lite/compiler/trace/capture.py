"""Running a call eagerly, while noting each thing that it does to arrays.

An optimizer's options and step counts stay out of the trace, and are read anew for each replay.
"""

from __future__ import annotations

import functools
import operator
import struct
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy import ndarray

from tinygrad_lite._batching.levels import Level
from tinygrad_lite._tensor import Tensor
from tinygrad_lite.compiler.guards.conditions import Guards, same
from tinygrad_lite.compiler.guards.externals import Externals
from tinygrad_lite.compiler.guards.watcher import Watcher
from tinygrad_lite.compiler.trace.numbers import Numbers
from tinygrad_lite.compiler.trace.steps import Trace, as_array
from tinygrad_lite.core import trees
from tinygrad_lite.core.builtin_ops import (
    ADD_AT,
    ASSIGN,
    CAST,
    COPY_LIKE,
    SCATTER,
    SUM_TO,
    Scattered,
)
from tinygrad_lite.core.dtypes import FLOATING
from tinygrad_lite.core.graph import Edge, Node, sequence_numbers
from tinygrad_lite.core.modes import mode, quiet
from tinygrad_lite.core.observers import CONSTANT, Observer, PullBack, observing
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.plan import OUT, Plan
from tinygrad_lite.core.state import wrap
from tinygrad_lite.core.views import refresh_view
from tinygrad_lite.kernels.elementwise.formula import Formula, can_loop
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.kernels.runtime.routine import Routine
from tinygrad_lite.ops.generator import Generator, default_generator
from tinygrad_lite.ops.half_precision import widened
from tinygrad_lite.optim.pointwise import STEP

_COPIES = (CAST.forward, COPY_LIKE.forward, copies.duplicate)


class Capture(Observer):
    """Leaves a `trace` of a call, and the `guards` under which that stands for another."""

    follows_gradients = True

    def __init__(self, strict: bool, live_numbers: bool = False) -> None:
        self.trace, self.guards = Trace(), Guards()
        self.externals = Externals(self.trace, self.guards)
        self.numbers = Numbers(self.trace, live_numbers)
        self.watcher = Watcher(self.guards, self.externals, self.numbers, strict)
        self.schedules: list[Schedule] = []
        self.steps_taken: Counter[int] = Counter()  # by the identity of an optimizer's count
        self.generators: set[Generator] = set()  # that it draws from
        self._first_node = next(sequence_numbers)
        # By a node's sequence number: the slots of its inputs, and of its unused residuals.
        self._defined: dict[int, tuple[list[int], int | None]] = {}
        self._borrowed: list[tuple[int, Array, Array, str]] = []

    def slot_of(self, value: Any) -> int:
        """Return the slot of an array, or make one for an option."""
        if not isinstance(value, ndarray):
            for leaf in trees.leaves(value):
                if type(leaf) is ndarray and self.trace.find(leaf) not in self.trace.constants:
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
        with self.watcher.paused():
            if op is CONSTANT:
                return self._note_constant(*arguments)
            if op is STEP:
                return record_update(self, *arguments)
            for argument in arguments:  # as `apply` will, or the two plans could differ
                if isinstance(argument, Tensor) and argument._view is not None:
                    refresh_view(argument)
            given = [x._array if isinstance(x, Tensor) else x for x in arguments]
            plan, values = Plan(op, arguments), list(given)
        if plan.redirect is not None:  # its own calls are what gets noted
            with observing(self):
                return plan.redirect(*arguments)
        with self.watcher.paused():
            out: Any = apply(op, *arguments)
            if plan.promote is not None:
                plan.promote(values)
            inputs = [self._promoted(*pair) for pair in zip(given, values, strict=True)]
            if op.sized_by_values is not None and op.sized_by_values(*values):
                self.watcher.refuse(f"makes a shape that depends on values, in {op.name}")
            if op.draws:
                own = [x for x in arguments if isinstance(x, Generator)]
                self.generators.update(own or [default_generator])

            outputs: Any = out if type(out) is tuple else (out,)
            nodes = [x._edge[0] for x in outputs if plan.positions and type(x._edge) is tuple]
            for position in plan.saved_inputs if nodes else ():
                self.trace.name(nodes[0].saved[position], inputs[position])  # it may be a cast
            # A trial on buffers would use up random numbers.
            add = functools.partial(self.trace.add, plannable=not op.draws)
            if op.writes and op.definition is None:
                writes = tuple(inputs[at] for at in op.writes if values[at] is not None)
                add(op.forward, inputs, None, writes=writes, may_raise=op is ASSIGN)
                return out
            if op.definition is None:
                slot = self._note_forward(op, inputs, values, given, out)
            else:
                slot = add(plan.evaluate, inputs, None, pure=False)
                if nodes:
                    self._defined[nodes[0].sequence] = inputs, self._item(slot, slice(1, None))
                slot = self._item(slot, 0, getattr(out, "_array", None), given)
            for number, tensor in enumerate(outputs if outputs is out else ()):
                self._item(slot, number, tensor._array, given)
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
        # Only a planned op on floats is known not to check anything.
        floats = all(x.dtype.kind in "fb" for x in values if type(x) is ndarray)
        planned = floats and op.routine.plan is not None and not op.draws
        pure = op.view or function in _COPIES or planned
        traits = {"pure": pure, "plannable": not op.draws, "pointwise": _loops(function, values)}
        return self.trace.add(function, inputs, result, given, **traits)

    def _item(self, slot: int, key: Any, value: Any = None, bases: Sequence[Any] = ()) -> int:
        """Give an item of a step's result its own slot, so that it does not keep the rest alive."""
        return self.trace.add(operator.itemgetter(key), [slot], value, bases, plannable=True)

    # The backward pass

    def pull_back(
        self, proceed: PullBack, node: Node, grad: Any, edges: Sequence[Edge], on_tensors: bool
    ) -> Sequence[Any]:
        """Differentiate a node. Unless that is recorded in turn, each of its rules is one step."""
        if any(isinstance(observer, Level) for observer in mode.observers):
            self.watcher.refuse("uses vmap")
            return proceed(node, grad, edges, on_tensors)
        plan = node.derivative
        if node.sequence < self._first_node:
            self.watcher.refuse("differentiates a graph that was made before the call")
        elif isinstance(plan, Plan) and not mode.grad_enabled:
            if plan.op.definition is not None:
                grads = [getattr(x, "_array", None) for x in trees.leaves(grad)]
                with self.watcher.paused():
                    return self._through_definition(plan, node, grads, edges)
            if type(grad) is not list:  # a list would be taken for an option
                results: list[Any] = [None] * len(edges)
                with self.watcher.paused():
                    for position, rule, values in plan.calls_of_rules(node, grad._array):
                        if edges[position] is not None:
                            results[position] = self._through_rule(rule, values)
                return results
        return proceed(node, grad, edges, on_tensors)

    def _through_rule(self, rule: Callable[..., Any], values: Sequence[Any]) -> Any:
        inputs, result = [*map(self.slot_of, values)], as_array(quiet().run(rule, *values))
        if type(result) is not Scattered:
            traits = {"may_raise": not isinstance(rule, Routine), "pointwise": _loops(rule, values)}
            self.trace.add(rule, inputs, result, values, plannable=True, **traits)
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
            residuals = self._item(again, slice(1, None))
        found = plan.pull_back(node, grads if len(grads) > 1 else grads[0], edges, False)
        finish = functools.partial(_finish, plan, len(grads))
        reads = [residuals, *map(self.slot_of, grads), *inputs]
        step = self.trace.add(finish, reads, None, plannable=True)
        results: list[Any] = [None] * len(edges)
        for position, edge in enumerate(edges):
            if edge is not None and position < len(found) and found[position] is not None:
                like = values[position]
                pick = functools.partial(_gradient_at, position, like.shape, like.dtype)
                results[position] = wrap(grad := pick(found))
                self.trace.add(pick, [step], grad, (*grads, *values), plannable=True)
        return results


def _loops(function: Any, values: Sequence[Any]) -> bool:
    """Tell whether a step is a formula whose loop takes these operands as they are."""
    widths = {x.itemsize for x in values if isinstance(x, ndarray) and x.dtype.kind in FLOATING}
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
    grad = as_array(grads[position])
    if grad is None:
        return copies.zeros(shape, dtype)
    if type(grad) is Scattered:
        grad = SCATTER(grad.values, shape, grad.where, grad.lookup)
    grad = grad if grad.shape == shape else SUM_TO(grad, shape)
    return grad if grad.dtype == dtype else copies.copy(grad, dtype)


class Schedule:
    """The numbers that parameters of one group, dtype and step count are updated with."""

    def __init__(self, optimizer: Any, group: Any, step: float, dtype: np.dtype[Any]) -> None:
        self._bind, self._group, self._step = optimizer._bind, group, step
        self.counts: list[Array] = []  # none, if the optimizer does not count
        self.steps_ahead = 1.0  # of the counts at the start of a call
        self.update, self._recorded = self._bind(group, step)
        self._options = (*group.values(),)
        given = [at for at, number in enumerate(self._recorded) if number is not None]
        self._absent = len(self._recorded) - len(given)
        self._pick = operator.itemgetter(*given, given[0])  # a tuple even for a single one
        array = np.array(self._pick(self._recorded), dtype)
        self._store = functools.partial(
            struct.Struct(dtype.char * len(array)).pack_into, array.data, 0
        )
        # As 0-d arrays, which kernels read at every launch.
        self.numbers = [
            array[given.index(at), ...] if at in given else None
            for at in range(len(self._recorded))
        ]

    def still_as_recorded(self) -> bool:
        """Tell whether the call left the group's options as the update saw them."""
        return same((*self._group.values(),), self._options)

    def refresh(self) -> bool:
        """Work out the numbers for the coming call. False means that another trace is needed."""
        if self.counts:
            step = self.counts[0].item()
            for count in self.counts:
                if count.item() != step:
                    return False
            self._step = step + self.steps_ahead
        return self._work_out()

    def reread(self, *numbers: Array) -> None:
        """Overwrite the numbers in mid-call, as it may have written to an option's tensor."""
        if not self._work_out():
            raise RuntimeError("an optimizer's option was turned off, or overflowed, in a replay")

    def _work_out(self) -> bool:
        numbers = self._bind(self._group, self._step)[1]
        try:
            self._store(*self._pick(numbers))
        except (struct.error, OverflowError):  # an option has been turned off, or is huge
            return False
        return bool(numbers.count(None) == self._absent)


def record_update(capture: Capture, optimizer: Any, work: Sequence[tuple[Tensor, Any]]) -> None:
    """Do what `optimizer.step` does, as steps of the capture."""
    trace = capture.trace
    schedules: dict[tuple[Any, ...], Schedule] = {}
    for param, group in work:
        before = [*optimizer.state.get(param, {}).values()]
        step, states = optimizer._states(param, group)
        state = optimizer.state.get(param, {})
        if [*map(id, state.values())] != [*map(id, before)]:
            capture.watcher.warming_up = "makes an optimizer's state"
        capture.externals.optimizer_state(optimizer, param)

        count = state["step"]._array if "step" in state else None
        taken = capture.steps_taken[id(count)]
        key = (id(group), step, taken, param.dtype)
        if key not in schedules:
            dtype = widened(param._array.dtype)
            schedule = schedules[key] = Schedule(optimizer, group, step, dtype)
            capture.schedules.append(schedule)
            schedule.steps_ahead += taken
            slots = tuple(trace.fix(number) for number in schedule.numbers if number is not None)
            if any(isinstance(x, Tensor) for x in (*group.values(), *group.get("betas", ()))):
                trace.add(schedule.reread, slots, None, pure=False, writes=slots)
        schedule = schedules[key]
        if count is not None:  # which `_states` has already counted
            schedule.counts.append(count)
            capture.steps_taken[id(count)] += 1
            inputs = [*map(capture.slot_of, (count, 1.0, (...,), None))]
            trace.add(ADD_AT.forward, inputs, None, plannable=True, writes=(inputs[0],))

        arrays = [x if x is None else x._array for x in (param, param._grad, *states)]
        inputs = [*map(capture.slot_of, (*arrays, *schedule.numbers))]
        written = tuple(inputs[at] for at, x in enumerate(arrays) if at != 1 and x is not None)
        op = schedule.update.op(1, len(states))
        apply(op, param, param._grad, *states, *schedule.numbers)
        trace.add(op.forward, inputs, None, plannable=True, writes=written)
