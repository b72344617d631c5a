"""Declaring an operation, and applying it to tensors."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy import ndarray

from tinygrad_lite.core.graph import Edge, Node, Watch, keep_retaining
from tinygrad_lite.core.modes import enable_grad, mode, quiet
from tinygrad_lite.core.observers import Recorder
from tinygrad_lite.core.state import Step, TensorState, View, wrap
from tinygrad_lite.kernels.runtime.memory import overlaps

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

Promotion = Callable[[list[Any]], None]

_record_of = tuple.__new__  # makes a named tuple in a third of the time


class BadValueError(ValueError):
    """A ValueError that `apply` lets through as it is."""


class _Rule:
    """A derivative rule, and how to pick what it reads from the inputs and the output."""

    def __init__(self, function: Callable[..., Any], inputs: list[str]) -> None:
        self.function = function
        names = list(inspect.signature(function).parameters)[1:]
        self.wants_place = "place" in names
        places = {name: place for place, name in enumerate(inputs)} | {"out": -1}
        # For each saved value, the place of the tensor that it is. A shape is no tensor.
        self.sources = [places.get(name) for name in names if name != "place"]
        self.tensor_places = [place for place in self.sources if place is not None]
        self._reads = [places[name.removesuffix("_shape")] for name in names if name != "place"]
        self._shapes = [at for at, source in enumerate(self.sources) if source is None]
        self.pick: Callable[[list[Any]], Sequence[Any]] = self._pick_with_shapes
        if not self.sources:
            self.pick = operator.itemgetter(slice(0))
        elif len(self.sources) == 1 == len(self.tensor_places):
            self.pick = operator.itemgetter(slice(self._reads[0], self._reads[0] + 1 or None))
        elif len(self.sources) == len(self.tensor_places) > 1:
            self.pick = operator.itemgetter(*self._reads)

    def _pick_with_shapes(self, values: list[Any]) -> list[Any]:
        picked = []
        for place in self._reads:
            picked.append(values[place])
        for at in self._shapes:
            picked[at] = picked[at].shape
        return picked


class Op:
    """An operation: its forward pass on arrays, and a derivative rule for each input.

    A rule's first parameter is the output's gradient. The others say by name what must be
    saved for it: a parameter of `forward` such as `x`, only its shape as `x_shape`, or `out`.
    The rule for `*inputs` serves each of them, and may end with `place` to learn which.

    Rules use only operators, and methods and ops that arrays and tensors share. They are
    given arrays, which is fast, or tensors under `create_graph`, which yields every higher
    order. The engine undoes broadcasting and casts the result.

    `promotion` is one of the kinds in `dtypes`. `view` says that the result may share memory
    with the first input.
    """

    def __init__(
        self,
        name: str,
        forward: Callable[..., Any],
        rules: Sequence[Callable[..., Any] | None] = (),
        promotion: Promotion | None = None,
        view: bool = False,
    ) -> None:
        self.name = name
        self.forward = forward
        self.promotion = promotion
        self.view = view
        inputs, self.variadic = ["x", "y"], False
        if not isinstance(forward, np.ufunc):
            signature = inspect.signature(forward, follow_wrapped=True)
            inputs = list(signature.parameters)
            self.variadic = any(p.kind is p.VAR_POSITIONAL for p in signature.parameters.values())
        self.inputs = inputs
        self.rules = [rule and _Rule(rule, inputs) for rule in rules]
        self.rules += [None] * (len(inputs) - len(rules))

    def __call__(self, *arguments: Any) -> Any:
        """Run on tensors or on bare arrays, as a rule needs to."""
        for argument in arguments:
            if isinstance(argument, TensorState):
                return apply(self, *arguments)
        return self.forward(*arguments)

    def rules_for(self, count: int) -> list[Any]:
        """Return a rule or None for each of `count` inputs."""
        if self.variadic:
            return self.rules + self.rules[-1:] * (count - len(self.rules))
        return self.rules

    def __repr__(self) -> str:
        return f"Op({self.name!r})"


class RuleNode(Node):
    """The record of an op."""

    __slots__ = ()

    def pull_back(self, grad: Any, edges: Sequence[Edge], create_graph: bool) -> list[Any]:
        """Run the rule of each wanted input."""
        grads: list[Any] = [None] * len(edges)
        for place, rule, saved in self.saved:
            if edges[place] is not None:
                if create_graph:
                    saved = self._as_tensors(rule, saved)
                if rule.wants_place:
                    saved = (*saved, place)
                grads[place] = rule.function(grad, *saved)
        return grads

    def input_edges(self) -> list[Edge]:
        """Return the edges of the inputs that have a rule."""
        rules = self.operation.rules_for(len(self.edges))
        return [edge for edge, rule in zip(self.edges, rules, strict=False) if rule is not None]

    def _as_tensors(self, rule: _Rule, saved: Sequence[Any]) -> list[Any]:
        counters = {place: counter for place, counter, _ in self.watched}
        return [
            self.revive(place, value, counters[place]) if place in counters else value
            for place, value in zip(rule.sources, saved, strict=True)
        ]


def unpack(arguments: tuple[Any, ...]) -> tuple[list[Any], list[Edge] | None]:
    """Return the arguments with arrays for tensors, and their edges if any is to be recorded."""
    values = list(arguments)
    edges: list[Edge] | None = None
    place, found = 0, False
    for argument in arguments:
        if isinstance(argument, TensorState):
            found = True
            values[place] = argument._array
            view = argument._view
            if view is not None and view.base._edge is not view.base_node:
                refresh_view(argument)
            if argument._requires_grad:
                if edges is None:
                    edges = [None] * len(values)
                node = argument._edge  # may be a leaf tensor, which has no truth value
                edges[place] = argument if node is None else node  # type: ignore[assignment]
        place += 1  # noqa: SIM113 (every operation runs this loop, and enumerate is slower)
    if not found:
        raise TypeError(f"expected a Tensor, got {type(arguments[0]).__name__}")
    return values, edges if edges is not None and mode.grad_enabled else None


def apply(op: Op, *arguments: Any) -> Tensor:
    """Run an op on tensors, and record it if any of them requires a gradient."""
    listener = mode.listener
    if listener is not None and isinstance(listener, Recorder):
        return listener.apply(apply, op, arguments)
    values, edges = unpack(arguments)
    if op.promotion is not None:
        op.promotion(values)
    try:
        result = quiet().run(op.forward, *values)
    except BadValueError:
        raise
    except ValueError as error:  # NumPy's word for shapes that do not fit
        raise RuntimeError(f"{op.name}: {error}") from None
    if type(result) is not ndarray and isinstance(result, np.generic):
        result = np.asarray(result)
    out = wrap(result)
    if op.view and overlaps(result, values[0]):
        _mark_as_view(out, op, arguments)
    if edges is not None and result.dtype.kind == "f":
        record(op, arguments, values, edges, out)
    if listener is not None:
        listener(op, arguments, out)
    return out


def record(
    op: Op,
    arguments: tuple[Any, ...],
    values: list[Any],
    edges: list[Edge],
    out: Tensor,
) -> None:
    """Give `out` a node that keeps what the needed rules read, and nothing else."""
    values.append(out._array)
    rules = op.rules_for(len(edges)) if op.variadic else op.rules
    saved = []
    watched: list[Watch] = []
    place = -1
    for edge in edges:
        place += 1
        if edge is None:
            continue
        if (rule := rules[place]) is None:
            edges[place] = None
            continue
        saved.append((place, rule, rule.pick(values)))
        for source in rule.tensor_places:
            tensor = out if source < 0 else arguments[source]
            if isinstance(tensor, TensorState):
                watched.append((source, tensor._version_counter, tensor._version_counter[0]))
    if saved:
        RuleNode(op, edges, saved, watched, out)


def _mark_as_view(out: Tensor, op: Op, arguments: tuple[Any, ...]) -> None:
    source: Tensor = arguments[0]
    out._version_counter = source._version_counter
    base, earlier, _, tracked, array = source._view or (source, None, None, True, source._array)
    step = _record_of(Step, (earlier, op, arguments[1:]))
    out._view = _record_of(View, (base, step, base._edge, tracked and mode.grad_enabled, array))


def replay_view(step: Step | None, base: Any) -> Any:
    """Take the view that ends in `step` from another tensor or array of the base's shape."""
    steps = []
    while step is not None:
        steps.append(step)
        step = step.earlier
    for _, op, options in reversed(steps):
        base = op(base, *options)
    return base


def refresh_view(tensor: TensorState) -> None:
    """Rebuild a view's node if its base has been written to since."""
    view = tensor._view
    if view is None or view.base._edge is view.base_node:
        return
    before = tensor._edge
    if view.tracked:
        view.check_attached()
        with enable_grad():
            fresh = replay_view(view.step, view.base)
        tensor._edge, tensor._requires_grad = fresh._edge, fresh._requires_grad
        tensor._view = view._replace(base_node=view.base._edge)
        keep_retaining(before, tensor)
    elif before is not None:
        raise RuntimeError(
            "this output of a custom Function is a view, and its base has been modified inplace; "
            "return a clone() from forward"
        )
