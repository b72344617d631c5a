"""A finished capture as something to call: programs, and what to do with their results."""

from __future__ import annotations

import functools
import gc
import os
import sys
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, is_dataclass
from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.compiler.guards.conditions import PLAIN
from tinygrad_lite.compiler.guards.externals import External
from tinygrad_lite.compiler.runtime.derivative import Derivative, freed_edge, suits
from tinygrad_lite.compiler.runtime.inference import Inference
from tinygrad_lite.compiler.runtime.program import Program
from tinygrad_lite.compiler.trace import passes
from tinygrad_lite.compiler.trace.capture import Capture
from tinygrad_lite.compiler.trace.numbers import Live
from tinygrad_lite.compiler.trace.steps import Step, Trace
from tinygrad_lite.core import trees
from tinygrad_lite.core.ancestry import is_intact, node_of, nodes_behind
from tinygrad_lite.core.dtypes import dtype
from tinygrad_lite.core.loans import note_loan
from tinygrad_lite.core.state import set_array, wrap

_MOST_ELEMENTS = 1 << 14  # that are worth copying in each call, only to leave a tidier error


class Undo:
    """Saves what is overwritten or drawn before the last step that can raise.

    `indices` says where a replay loads each input that it writes to.
    """

    def __init__(
        self, capture: Capture, steps: Sequence[Step], indices: dict[int, int], at_any_cost: bool
    ) -> None:
        trace = capture.trace
        risky = [at for at, step in enumerate(steps) if step.may_raise or not step.pure]
        early = steps[: risky[-1] + 1] if risky else ()
        roots = {trace.root(slot) for step in early for slot in step.writes}
        roots &= {*trace.fixed, *indices}
        self._fixed = [trace.fixed[slot] for slot in roots - indices.keys()]
        self._indices = [indices[slot] for slot in roots & indices.keys()]
        self._generators = capture.generators
        size = sum(trace.layouts[slot].size for slot in roots)
        self.is_possible = at_any_cost or size <= _MOST_ELEMENTS
        self.is_needed = self.is_possible and bool(roots or self._generators)

    def save(self, loaded: list[Any]) -> Any:
        """Return the present state of those arrays and generators."""
        twisters = [generator._twister for generator in self._generators]
        arrays = [*self._fixed, *(loaded[at] for at in self._indices), *(x.state for x in twisters)]
        return [(x, x.copy()) for x in arrays], [(x, x.spare_normal) for x in twisters]

    def restore(self, saved: Any) -> None:
        """Put back what `save` returned."""
        for array, values in saved[0]:
            array[...] = values
        for twister, spare in saved[1]:
            twister.spare_normal = spare


MISS: Any = object()  # what a replay returns, having done nothing, if its guards fail
_OUTPUT_VALUES = (*PLAIN, tuple, dtype)  # a tuple such as `Size`, since trees are taken apart


@dataclass(frozen=True)
class _Output:
    """Stands for part of the result: one of the program's outputs, or something that was given."""

    index: int
    is_given: bool


@dataclass(frozen=True)
class _Number:
    """Stands for a Python number that the program works out."""

    index: int


@dataclass(frozen=True)
class _Record:
    """Stands for an instance of a dataclass that the call made."""

    kind: type
    attributes: dict[str, Any]


def _is_record(value: Any) -> bool:
    """Tell whether a value is a dataclass's instance whose whole state is its `__dict__`."""
    kinds = type(value).__mro__[:-1]
    special = {"__slots__", "__new__", "__del__"}
    return is_dataclass(type(value)) and all(special.isdisjoint(vars(kind)) for kind in kinds)


def _filled(loaded: list[Any], tensors: list[Tensor], results: list[Any], part: Any) -> Any:
    if type(part) is _Output:
        return (loaded if part.is_given else tensors)[part.index]
    if type(part) is _Number:
        number = results[len(tensors) + part.index]
        return number.item() if type(number) is np.ndarray else number
    if type(part) is _Record:
        record: Any = object.__new__(part.kind)
        fill = functools.partial(_filled, loaded, tensors, results)
        vars(record).update(trees.map_leaves(fill, part.attributes))
        return record
    return part


def _take_aliases(trace: Trace, outputs: list[int]) -> list[tuple[int, int, Callable[..., Any]]]:
    """Put their root in place of outputs that share memory, so that they go on sharing it.

    Returns the index of each, that of the first with the same root, and how to take its view.
    """
    roots = [*map(trace.root, outputs)]
    sharers, aliases = Counter(roots), []
    for index, root in enumerate(roots):
        if sharers[root] > 1 and (view := trace.view_from_root(outputs[index])):
            outputs[index] = root
            aliases.append((index, outputs.index(root), view))
    return aliases


class Replay:
    """Does what the captured call did, to other values. `runs_eagerly` if it cannot."""

    def __init__(self, capture: Capture, function: Callable[..., Any], result: Any) -> None:
        self.guards, self._schedules = capture.guards, capture.schedules
        self._function, self._lock = function, threading.Lock()
        self.is_refunded = False
        _REPLAYS.add(self)
        trace, refuse = capture.trace, capture.watcher.refuse
        self._expressions: dict[str, int] = {}
        capture.externals.keep_apart()

        made: dict[Tensor, _Output] = {}
        self._numbers: list[int] = []  # their slots
        self._records: set[int] = set()
        self._result = self._stand_ins(capture, made, result)
        outputs = [capture.slot_of(tensor._array) for tensor in made]
        outside = {*trace.fixed, *capture.externals.inputs}
        if any(trace.root(slot) in outside for slot in outputs):
            refuse("returns a view of a tensor that it did not make")
        self._aliases = _take_aliases(trace, outputs)
        # For each output, whether it requires a gradient, and its node.
        self._histories = [(x.requires_grad, x._edge and freed_edge(x)) for x in made]

        new_grads = self._note_effects(capture)
        grads = [capture.slot_of(external.tensor._grad._array) for external in new_grads]  # type: ignore[union-attr]
        if any(trace.root(slot) in outside for slot in grads):
            refuse("gives a tensor a `grad` that it did not make; assign a clone()")
        stops = {external.edge for external in capture.externals.tensors.values()}
        live = [
            x for x in made if x._edge is not None and is_intact(nodes_behind([x._edge], stops))
        ]
        forward, kept = list(trace.steps), []
        self._derivative: Derivative | None = None
        self.runs_eagerly = bool(live) and (bool(grads) or not suits(capture, live))
        if self.runs_eagerly:
            refuse(
                "returns a tensor that can be differentiated along with gradients, hooks, a view "
                "of it or a custom Function; detach() what needs no gradient"
            )
        elif live:
            self._derivative = Derivative(capture, live, list(made), outputs + grads)
            self._edges = [*map(self._loaded, self._derivative.expressions)]
            kept = self._derivative.kept

        outputs += self._numbers
        constants = passes.fold_constants(trace, outputs + grads)
        steps = passes.needed(forward, outputs + grads + kept, constants)
        used = {*kept, *self._numbers, *(slot for step in steps for slot in step.inputs)}
        inputs = [slot for slot in capture.externals.inputs if slot in used]
        self._program = Program(trace, forward, constants, inputs, outputs, kept, grads)
        self._run = self._program.run
        only_reads = not grads and self._derivative is None and not trace.written() & outside
        if only_reads and Inference.suits(trace, steps):
            reached = [x for x in capture.externals.tensors.values() if x.slot in used]
            weights = {x.slot: x.tensor for x in reached if x.slot in trace.fixed}
            slots = inputs, outputs
            self._run = Inference(self._program, trace, steps, constants, slots, weights).run
        self._grads = [
            (self._loaded(external.expression), grads[at], at - len(grads), external.is_argument)
            for at, external in enumerate(new_grads)  # which are the program's last results
        ]
        self._lent: dict[int, Tensor] = {}
        # Where the call may carry on after an error, all must be put back whatever that costs.
        reads_grads = any(
            x.grad is not None and trace.find(x.grad._array) in used for x in new_grads
        )
        self._careful = capture.watcher.can_catch or bool(self._switched) or reads_grads
        indices = {
            x: self._loaded(capture.externals.inputs[x]) for x in trace.written() & {*inputs}
        }
        self._undo = Undo(capture, steps, indices, self._careful)
        self._first_input = len(self._expressions)
        self._wanted = [*self._expressions, *(capture.externals.inputs[x] for x in inputs)]
        self._load: Callable[..., Any] | None = None  # made on first use, which may never come

    def _loaded(self, expression: str) -> int:
        """Have each call look an object up, and return its index among those."""
        return self._expressions.setdefault(expression, len(self._expressions))

    def _stand_ins(self, capture: Capture, made: dict[Tensor, _Output], tree: Any) -> Any:
        old = capture.externals.containers.keys() | capture.watcher.reach.old.keys()
        return trees.map_leaves(
            lambda value: self._stand_in(capture, made, value),
            tree,
            lambda value: trees.is_branch(value) and id(value) not in old,
        )

    def _stand_in(self, capture: Capture, made: dict[Tensor, _Output], value: Any) -> Any:
        if type(value) is Live:
            self._numbers.append(value._slot)
            return _Number(len(self._numbers) - 1)
        if expression := capture.externals.containers.get(id(value)):
            return _Output(self._loaded(expression), is_given=True)
        if not isinstance(value, Tensor):
            if id(value) in capture.watcher.reach.old:
                return _Output(self._loaded(self.guards.name(value)), is_given=True)
            if _is_record(value) and id(value) not in self._records:  # one met twice is refused
                self._records.add(id(value))
                return _Record(type(value), self._stand_ins(capture, made, {**vars(value)}))
            if not isinstance(value, _OUTPUT_VALUES) or Live in map(type, gc.get_referents(value)):
                capture.watcher.refuse(f"returns a {type(value).__name__}; return its tensors")
            return value
        if external := capture.externals.tensors.get(id(value)):
            return _Output(self._loaded(external.expression), is_given=True)
        if any(
            value is x.grad or value is x.tensor._grad for x in capture.externals.tensors.values()
        ):
            capture.watcher.refuse("returns a tensor's own `grad`; return a clone() of it")
        if value._grad is not None or getattr(node_of(value._edge), "hooks", None):
            capture.watcher.refuse("returns a new tensor that has a `grad` or a hook")
        if type(value) is not Tensor or vars(value):
            capture.watcher.refuse("returns a new tensor that has attributes or a class of its own")
        return made.setdefault(value, _Output(len(made), is_given=False))

    def _note_effects(self, capture: Capture) -> list[External]:
        """Find what the call did to given tensors, and return those that got a new gradient."""
        written, refuse = capture.trace.written(), capture.watcher.refuse
        externals = capture.externals.tensors.values()
        counters = {id(x.tensor._version_counter) for x in externals if x.slot in written}
        self._switched: list[tuple[int, bool]] = []
        self._changed: list[int] = []
        self._hidden: list[int] = []  # the counters of what is written to through `data`
        self._cleared: list[int] = []
        new_grads = []
        for external in externals:
            tensor, grad = external.tensor, external.tensor._grad
            if tensor._edge is not external.edge:
                refuse("changes the history of a tensor that it did not make")
            if tensor.requires_grad != external.requires_grad:
                self._switched.append((self._loaded(external.expression), tensor.requires_grad))
                hooks = f"{external.expression}._leaf_hooks"
                self.guards.pin(hooks, tensor._leaf_hooks, "a tensor's hooks")
            if external.slot in written and external.is_argument:
                self.guards.require(f"{external.expression}._array.flags.writeable", "an argument")
            if tensor._version_counter[0] != external.version:
                if id(tensor._version_counter) not in counters:
                    refuse("changes a tensor in a way that cannot be followed")
                self._changed.append(self._loaded(f"{external.expression}._version_counter"))
            elif external.slot in written:
                self._hidden.append(self._loaded(f"{external.expression}._version_counter"))
            if grad is None and external.grad is not None:
                self._cleared.append(self._loaded(external.expression))
            elif grad is not None and grad.requires_grad:
                refuse("leaves a `grad` that has a graph; use autograd.grad")
            elif grad is not external.grad:
                new_grads.append(external)
            elif grad is not None and capture.trace.find(grad._array) in written:
                self._changed.append(self._loaded(f"{external.expression}.grad._version_counter"))
        return new_grads

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Return the result, or `MISS`."""
        if self._load is None:
            if self.guards.still_broken(args, kwargs) or self.guards.broken(args, kwargs):
                return MISS
            self._load = self.guards.loader(self._wanted)
        loaded = self._load(args, kwargs)
        if loaded is None:
            return MISS
        if self.runs_eagerly:
            return self._function(*args, **kwargs)
        with self._lock:  # there is one set of buffers
            for schedule in self._schedules:
                if not schedule.refresh():
                    return MISS
            results = self._attempt(loaded)
        if results is None:  # eager code meets the error in the right state, and may handle it
            return self._function(*args, **kwargs)

        tensors = []
        for index, (requires_grad, node) in enumerate(self._histories):
            tensors.append(tensor := wrap(results[index]))
            tensor._requires_grad, tensor._edge = requires_grad, node
        for index, first, view in self._aliases:
            set_array(tensors[index], view(results[first]))
            tensors[index]._version_counter = tensors[first]._version_counter
        if self._derivative is not None:
            given = [loaded[index] for index in self._edges]
            self._derivative.connect(tensors, results[len(tensors) + len(self._numbers) :], given)
        if type(self._result) is _Output and tensors:
            return tensors[0]
        return trees.map_leaves(functools.partial(_filled, loaded, tensors, results), self._result)

    def _attempt(self, loaded: list[Any]) -> list[Any] | None:
        """Run the program and apply its effects. After an error, undo it and return None."""
        for index, _, _, _ in self._grads:  # on an error, none is left half overwritten
            loaded[index]._grad = loaded[index].grad if self._careful else None
        for index in self._hidden:
            note_loan(loaded[index])
        saved = self._undo.save(loaded) if self._undo.is_needed else ((), ())
        try:
            results = self._run(loaded[self._first_input :])
        except BaseException as error:
            # An interrupt or a lack of memory may come after the steps that can be undone.
            is_undoable = isinstance(error, Exception) and not isinstance(error, MemoryError)
            if is_undoable and self._undo.is_possible:
                self._undo.restore(saved)
                return None
            for index in self._changed:
                loaded[index][0] += 1
            raise
        for index in self._changed:
            loaded[index][0] += 1
        for index, requires_grad in self._switched:
            loaded[index].requires_grad_(requires_grad)
        self._set_grads(loaded, results)
        return results

    def _set_grads(self, loaded: list[Any], results: list[Any]) -> None:
        for index in self._cleared:
            loaded[index]._grad = None
        static = self._program.static
        for index, slot, at, is_argument in self._grads:
            array = results[at]
            if slot not in static:
                grad = wrap(array)
            elif is_argument:
                grad = wrap(array.copy("K"))
            elif (grad := self._lent.get(slot)) is None or grad._array is not array:  # type: ignore[assignment]
                # Reading `grad` copies it. A loop that never looks is spared that.
                grad = self._lent[slot] = wrap(array)
                grad._lent = True
            loaded[index]._grad = grad


_REPLAYS: weakref.WeakSet[Replay] = weakref.WeakSet()


def _renew_locks() -> None:
    # If another thread was replaying at a fork, the child has a lock that nobody will release.
    for replay in _REPLAYS:
        replay._lock = threading.Lock()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_renew_locks)
