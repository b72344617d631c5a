"""A finished capture as something to call: programs, and what to do with their results."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable
from typing import Any

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.compiler import passes
from tinygrad_lite.compiler.capture import Capture
from tinygrad_lite.compiler.graphs import Derivative, spent_edge
from tinygrad_lite.compiler.guards import PLAIN
from tinygrad_lite.compiler.program import Program
from tinygrad_lite.compiler.sources import Source, mapped
from tinygrad_lite.compiler.trace import Trace
from tinygrad_lite.compiler.undo import Undo
from tinygrad_lite.core.dtypes import dtype
from tinygrad_lite.core.graph import is_intact, node_of, nodes_behind
from tinygrad_lite.core.state import set_array, wrap

MISS: Any = object()  # what a replay returns, having done nothing, if its guards fail
_OUTPUT_VALUES = (*PLAIN, tuple, dtype)  # a tuple such as `Size`, since nests are taken apart


class _Output:
    """Stands for part of the result: one of the program's outputs, or something that was given."""

    def __init__(self, place: int, is_given: bool) -> None:
        self.place, self.is_given = place, is_given


def _take_aliases(trace: Trace, outputs: list[int]) -> list[tuple[int, int, Callable[..., Any]]]:
    """Put their root in place of outputs that share memory, so that they go on sharing it.

    Returns the place of each, that of the first with the same root, and how to take its view.
    """
    roots = [*map(trace.root, outputs)]
    sharers, aliases = Counter(roots), []
    for place, root in enumerate(roots):
        if sharers[root] > 1 and (view := trace.view_from_root(outputs[place])):
            outputs[place] = root
            aliases.append((place, outputs.index(root), view))
    return aliases


class Replay:
    """Does what the captured call did, to other values. `runs_eagerly` if it cannot."""

    def __init__(self, capture: Capture, function: Callable[..., Any], result: Any) -> None:
        self.guards, self._schedules = capture.guards, capture.schedules
        self._function, self._lock = function, threading.Lock()
        trace, refuse = capture.trace, capture.watcher.refuse
        self._expressions: dict[str, int] = {}
        capture.sources.keep_apart()

        made: dict[Tensor, _Output] = {}
        old = capture.sources.containers.keys() | capture.watcher.reach.old.keys()
        self._result = mapped(result, lambda value: self._stand_in(capture, made, value), old)
        outputs = [capture.slot_of(tensor._array) for tensor in made]
        outside = {*trace.fixed, *capture.sources.inputs}
        if any(trace.root(slot) in outside for slot in outputs):
            refuse("returns a view of a tensor that it did not make")
        self._aliases = _take_aliases(trace, outputs)
        # For each output, whether it requires a gradient, and its node.
        self._histories = [(x.requires_grad, x._edge and spent_edge(x)) for x in made]

        new_grads = self._note_effects(capture)
        grads = [capture.slot_of(source.tensor._grad._array) for source in new_grads]  # type: ignore[union-attr]
        if any(trace.root(slot) in outside for slot in grads):
            refuse("gives a tensor a `grad` that it did not make; assign a clone()")
        stops = {source.edge for source in capture.sources.tensors.values()}
        live = [
            x for x in made if x._edge is not None and is_intact(nodes_behind([x._edge], stops))
        ]
        forward, kept = list(trace.steps), []
        self._derivative = None
        self.runs_eagerly = bool(live) and (bool(grads) or not Derivative.suits(capture, live))
        if self.runs_eagerly:
            refuse(
                "returns several tensors that can be differentiated, or one along with gradients, "
                "hooks or a custom Function; detach() what needs no gradient"
            )
        elif live:
            self._derivative = Derivative(capture, live[0], list(made), outputs + grads)
            self._edges = [*map(self._loaded, self._derivative.expressions)]
            kept = self._derivative.kept

        constants = passes.fold_constants(trace, outputs + grads)
        steps = passes.needed(forward, outputs + grads + kept, constants)
        used = {*kept, *(slot for step in steps for slot in step.inputs)}
        inputs = [slot for slot in capture.sources.inputs if slot in used]
        self._program = Program(trace, forward, constants, inputs, outputs, kept, grads)
        self._grads = [
            (self._loaded(source.expression), slot, at, source.is_argument)
            for at, (source, slot) in enumerate(
                zip(new_grads, grads, strict=True), len(outputs + kept)
            )
        ]
        self._lent: dict[int, Tensor] = {}
        # Where the call may carry on after an error, all must be put back whatever that costs.
        reads_grads = any(
            x.grad is not None and trace.find(x.grad._array) in used for x in new_grads
        )
        self._careful = capture.watcher.can_catch or bool(self._switched) or reads_grads
        places = {x: self._loaded(capture.sources.inputs[x]) for x in trace.written() & {*inputs}}
        self._undo = Undo(capture, steps, places, self._careful)
        self._first_input = len(self._expressions)
        self._load = self.guards.loader(
            [*self._expressions, *(capture.sources.inputs[x] for x in inputs)]
        )

    def _loaded(self, expression: str) -> int:
        """Have each call look an object up, and return its place among those."""
        return self._expressions.setdefault(expression, len(self._expressions))

    def _stand_in(self, capture: Capture, made: dict[Tensor, _Output], value: Any) -> Any:
        if expression := capture.sources.containers.get(id(value)):
            return _Output(self._loaded(expression), is_given=True)
        if not isinstance(value, Tensor):
            if id(value) in capture.watcher.reach.old:
                return _Output(self._loaded(self.guards.name(value)), is_given=True)
            if not isinstance(value, _OUTPUT_VALUES):
                capture.watcher.refuse(f"returns a {type(value).__name__}; return its tensors")
            return value
        if source := capture.sources.tensors.get(id(value)):
            return _Output(self._loaded(source.expression), is_given=True)
        if any(
            value is x.grad or value is x.tensor._grad for x in capture.sources.tensors.values()
        ):
            capture.watcher.refuse("returns a tensor's own `grad`; return a clone() of it")
        if value._grad is not None or getattr(node_of(value._edge), "hooks", None):
            capture.watcher.refuse("returns a new tensor that has a `grad` or a hook")
        if type(value) is not Tensor or vars(value):
            capture.watcher.refuse("returns a new tensor that has attributes or a class of its own")
        return made.setdefault(value, _Output(len(made), is_given=False))

    def _note_effects(self, capture: Capture) -> list[Source]:
        """Find what the call did to given tensors, and return those that got a new gradient."""
        written, refuse = capture.trace.written(), capture.watcher.refuse
        sources = capture.sources.tensors.values()
        counters = {id(x.tensor._version_counter) for x in sources if x.slot in written}
        self._switched: list[tuple[int, bool]] = []
        self._changed: list[int] = []
        self._cleared: list[int] = []
        new_grads = []
        for source in sources:
            tensor, grad = source.tensor, source.tensor._grad
            if tensor._edge is not source.edge:
                refuse("changes the history of a tensor that it did not make")
            if tensor.requires_grad != source.requires_grad:
                self._switched.append((self._loaded(source.expression), tensor.requires_grad))
                hooks = f"{source.expression}._leaf_hooks"
                self.guards.pin(hooks, tensor._leaf_hooks, "a tensor's hooks")
            if source.slot in written and source.is_argument:
                self.guards.require(f"{source.expression}._array.flags.writeable", "an argument")
            if tensor._version_counter[0] != source.version:
                if id(tensor._version_counter) not in counters:
                    refuse("changes a tensor in a way that cannot be followed")
                self._changed.append(self._loaded(f"{source.expression}._version_counter"))
            if grad is None and source.grad is not None:
                self._cleared.append(self._loaded(source.expression))
            elif grad is not None and grad.requires_grad:
                refuse("leaves a `grad` that has a graph; use autograd.grad")
            elif grad is not source.grad:
                new_grads.append(source)
            elif grad is not None and capture.trace.find(grad._array) in written:
                self._changed.append(self._loaded(f"{source.expression}.grad._version_counter"))
        return new_grads

    def __call__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Return the result, or `MISS`."""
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
        for place, (requires_grad, node) in enumerate(self._histories):
            tensors.append(tensor := wrap(results[place]))
            tensor._requires_grad, tensor._edge = requires_grad, node
        for place, first, view in self._aliases:
            set_array(tensors[place], view(results[first]))
            tensors[place]._version_counter = tensors[first]._version_counter
        if self._derivative is not None:
            given = [loaded[place] for place in self._edges]
            self._derivative.connect(tensors, results[len(tensors) :], given)
        if type(self._result) is _Output and tensors:
            return tensors[0]
        return mapped(
            self._result,
            lambda x: (loaded if x.is_given else tensors)[x.place] if type(x) is _Output else x,
        )

    def _attempt(self, loaded: list[Any]) -> list[Any] | None:
        """Run the program and apply its effects. After an error, undo it and return None."""
        for place, _, _, _ in self._grads:  # on an error, none is left half overwritten
            loaded[place]._grad = loaded[place].grad if self._careful else None
        saved = self._undo.save(loaded) if self._undo.is_needed else ((), ())
        try:
            results = self._program.run(loaded[self._first_input :])
        except BaseException as error:
            # An interrupt or a lack of memory may come after the steps that can be undone.
            is_foreseen = isinstance(error, Exception) and not isinstance(error, MemoryError)
            if is_foreseen and self._undo.is_possible:
                self._undo.restore(saved)
                return None
            for place in self._changed:
                loaded[place][0] += 1
            raise
        for place in self._changed:
            loaded[place][0] += 1
        for place, requires_grad in self._switched:
            loaded[place].requires_grad_(requires_grad)
        self._set_grads(loaded, results)
        return results

    def _set_grads(self, loaded: list[Any], results: list[Any]) -> None:
        for place in self._cleared:
            loaded[place]._grad = None
        static = self._program.static
        for place, slot, at, is_argument in self._grads:
            array = results[at]
            if slot not in static:
                grad = wrap(array)
            elif is_argument:
                grad = wrap(array.copy("K"))
            elif (grad := self._lent.get(slot)) is None or grad._array is not array:  # type: ignore[assignment]
                # Reading `grad` copies it. A loop that never looks is spared that.
                grad = self._lent[slot] = wrap(array)
                grad._lent = True
            loaded[place]._grad = grad
