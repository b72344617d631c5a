"""All that one call of an op can work out for every later call with the same signature."""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_lite.core.dtypes import promoted
from tinygrad_lite.core.graph import Edge, Node
from tinygrad_lite.core.modes import mode, quiet
from tinygrad_lite.core.state import Layout, TensorState, layout_of, wrap
from tinygrad_lite.kernels.runtime import plans

if TYPE_CHECKING:
    from tinygrad_lite.core.op import Function, Op

Wanted = tuple[bool, ...]  # which arguments get a gradient

OUT = -1  # the position of the output, or else of the residuals, among a node's saved values
_FLOAT = np.dtype(float)

# Steps in front of a plan, for tensors that kernels cannot take as they are. Each is shown a new
# signature, and returns None, or a function that does the op by means of other calls.
REDIRECTS: list[Callable[[Op, Sequence[Any]], Function | None]] = []


class Plan:
    """What to cast, what to run, what to save, and how to differentiate.

    A signature is the tensors' shapes, strides and dtypes, which of them get a gradient, the
    types of other arguments, and the values of options that planning reads. Changing a setting
    drops every plan.
    """

    def __init__(self, op: Op, arguments: Sequence[Any]) -> None:
        self.op = op
        tensors = [isinstance(argument, TensorState) for argument in arguments]
        if op.needs_tensor and not any(tensors):
            raise TypeError(f"{op.name} expected a Tensor, got {type(arguments[0]).__name__}")
        plans.charge(1200 + 300 * len(arguments))
        self.redirect = next(filter(None, (find(op, arguments) for find in REDIRECTS)), None)
        if self.redirect is not None:
            return
        self._checked = op.check and op.check(*arguments)
        values = [x._array if tensor else x for x, tensor in zip(arguments, tensors, strict=True)]
        self.promote = op.promotion and _planned_casts(op.promotion, values)

        self.rules = rules_for(op, len(arguments))
        self.differentiable = tensors if op.definition else list(map(bool, self.rules))
        self.wanted: Wanted = tuple(
            tensor and can and x._requires_grad and mode.grad_enabled
            for x, tensor, can in zip(arguments, tensors, self.differentiable, strict=True)
        )
        self.positions = [position for position, wanted in enumerate(self.wanted) if wanted]
        self._choose(values)
        self.saved_inputs: list[int] = []
        if self.positions:
            self._plan_saving(tensors, values)

    def _choose(self, values: list[Any]) -> None:
        """Decide between the op's kernels and its NumPy function or definition."""
        routine = self.op.routine
        self.fallback: Function | None
        if self.op.definition is None:
            self.run = run = routine.choose(values)
            self.fallback = None if run is routine.plain else routine.plain
        else:
            from tinygrad_lite.core.definitions import by_definition  # which is written in ops

            run = routine.choose([self.wanted, *values])
            self.run = functools.partial(run, self.wanted)
            self.fallback = functools.partial(by_definition, self.op, self.wanted)
        self.uses_numpy = not self.op.view and (routine.plan is None or run is routine.plain)
        self.layout: Layout | None = None  # of the result, if the signature settles that
        if routine.plan is not None and self.op.sized_by_values is None:
            self.run = functools.partial(self._first_run, self.run)

    def _first_run(self, run: Function, *values: Any) -> Any:
        """Run, and note the result's layout, which planned kernels give every time."""
        self.run, result = run, run(*values)
        array = result[0] if self.op.definition and result else result
        if isinstance(array, np.ndarray | np.generic):
            self.layout = layout_of(wrap(array))
        return result

    def _plan_saving(self, tensors: list[bool], values: list[Any]) -> None:
        """Find which tensors the wanted gradients read. No others are kept."""
        held = [position for position, tensor in enumerate(tensors) if tensor]
        self.saved_inputs = self._watched = held
        self.dropped: list[int] = []
        if self.op.definition is not None:
            return
        # A rule picks its arguments from `[grad, *facts, *saved]`. Facts are what the signature
        # settles, such as `x_shape`.
        self._facts: list[Any] = []
        self._steps: list[tuple[int, Function, Function]] = []
        self._shapes = [values[position].shape for position in self.positions]
        self._joined: dict[tuple[int, ...], Any] = {}  # by the strides of the gradient
        inputs, read = parameters_of(self.op.routine.plain) | {"out": OUT}, set()
        for position in self.positions:
            picks = [0]
            for name in list(parameters_of(self.rules[position]))[1:]:
                if name in inputs:
                    read.add(at := inputs[name])
                    picks.append(at if at == OUT else at - len(values) - 1)
                else:
                    of = inputs.get(name.removesuffix("_shape"))
                    others = {"position": position, "checked": self._checked}
                    self._facts.append(others[name] if of is None else values[of].shape)
                    picks.append(len(self._facts))
            pick = operator.itemgetter(*picks if len(picks) > 1 else [slice(1)])
            self._steps.append((position, self.rules[position], pick))
        self.saved_inputs = [position for position in held if position in read]
        self._watched = self.saved_inputs + [OUT] * (OUT in read)
        self.dropped = [position for position in (*held, OUT) if position not in read]

    def record(self, arguments: Sequence[Any], values: list[Any], out: Any, residuals: Any) -> None:
        """Give the floating outputs a node, which takes over the list `values`."""
        edges: list[Edge] = [None] * len(values)
        for position in self.positions:
            edge = arguments[position]._edge
            edges[position] = arguments[position] if edge is None else edge
        watched = []
        for position in self._watched:
            counter = (out if position == OUT else arguments[position])._version_counter
            watched.append((position, counter, counter[0]))
        values.append(out._array if residuals is None else residuals)
        for position in self.dropped:
            values[position] = None
        if type(out) is tuple:
            node = Node(self, edges, values, watched, layouts := list(map(layout_of, out)))
            for output, tensor in enumerate(out):
                if layouts[output].is_floating:
                    node.attach(tensor, output)
        elif (layout := out._layout or layout_of(out)).is_floating:
            out._edge, out._requires_grad = (Node(self, edges, values, watched, (layout,)), 0), True

    @property
    def name(self) -> str:
        """The name of this plan's nodes."""
        return f"{self.op.name.title().replace('_', '')}Backward0"

    def pull_back(
        self, node: Node, grad: Any, edges: Sequence[Edge], on_tensors: bool
    ) -> Sequence[Any]:
        """Run the rule of each wanted input, or else differentiate the kernel or the definition."""
        if self.op.definition is None:
            # A shortcut: rules that only launch kernels become one native call.
            if not on_tensors and edges is node.edges and node.layouts[0] is self.layout:
                if (joined := self._joined.get(grad.strides)) is None:
                    from tinygrad_lite.core.joined_rules import join_rules  # written in ops

                    joined = self._joined[grad.strides] = join_rules(self, node, grad, self._shapes)
                if joined and (grads := joined(grad, *node.saved)):
                    return grads  # type: ignore[no-any-return]
            saved = node.revived() if on_tensors else node.saved
            return quiet().run(self.run_rules, edges, grad, saved)
        if on_tensors:
            from tinygrad_lite.core.definitions import differentiate

            return differentiate(self.op, self.wanted, grad, node.revived()[:OUT])
        values, residuals, node.saved[OUT] = node.saved[:OUT], node.saved[OUT], None
        if residuals is None:  # a retained graph, on its second pass
            residuals = self.evaluate(*values)[1:]
        return quiet().run(self.finish, residuals, grad, *values)

    def run_rules(self, edges: Sequence[Edge], grad: Any, saved: Sequence[Any]) -> list[Any]:
        """Return the gradient of each input that has an edge, still in its broadcast shape."""
        grads: list[Any] = [None] * len(edges)
        known = [grad, *self._facts, *saved]
        for position, rule, pick in self._steps:
            if edges[position] is not None:
                grads[position] = rule(*pick(known))
        return grads

    def calls_of_rules(self, node: Node, grad: Any) -> list[tuple[int, Function, Sequence[Any]]]:
        """Return each wanted input's position, its rule, and that rule's arguments."""
        known = [grad, *self._facts, *node.saved]
        return [(position, rule, pick(known)) for position, rule, pick in self._steps]

    def evaluate(self, *values: Any) -> Any:
        """Return the result and the residuals of an op that has a definition."""
        fallback: Any = self.fallback
        return quiet().run(lambda: self.op.forward(self.wanted, *values) or fallback(*values))

    def finish(self, residuals: Sequence[Any], grad: Any, *values: Any) -> Sequence[Any]:
        """Return the gradients of an op that has a definition."""
        if self.op.pullback is None or (residuals and callable(residuals[0])):
            return residuals[0](grad)  # type: ignore[no-any-return]
        return self.op.pullback(self.wanted, values, residuals, grad)  # type: ignore[no-any-return]


@functools.lru_cache(maxsize=4096)
def parameters_of(function: Function) -> dict[str, int]:
    """Return the position of each of a function's parameters, by name."""
    names = "xy" if isinstance(function, np.ufunc) else inspect.signature(function).parameters
    return {name: position for position, name in enumerate(names)}


@functools.lru_cache(maxsize=4096)
def inputs_read(op: Op) -> set[int]:
    """Return the positions of the inputs that any of an op's rules read."""
    names = {name for rule in op.rules if rule for name in parameters_of(rule)}
    return {at for name, at in parameters_of(op.routine.plain).items() if name in names}


def rules_for(op: Op, count: int) -> list[Any]:
    """Return a rule or None for each input. That of the last parameter serves any further ones."""
    rules = list(op.rules[:count])
    if 0 < len(rules) < count and len(rules) == len(parameters_of(op.routine.plain)):
        return rules + rules[-1:] * (count - len(rules))
    return rules + [None] * (count - len(rules))


def _planned_casts(promotion: Function, values: list[Any]) -> Callable[[list[Any]], Any] | None:
    """Promote the values, and return what does so to others of their types, if anything must."""
    given = list(values)
    if not promotion(values) and any(isinstance(x, float | int | np.generic) for x in given):
        return promotion
    casts = [
        (position, getattr(new, "dtype", _FLOAT))
        for position, (old, new) in enumerate(zip(given, values, strict=True))
        if old is not new
    ]

    def promote(values: list[Any]) -> None:
        for position, dtype in casts:
            values[position] = promoted(values[position], dtype)

    return promote if casts else None
