"""Following a backward pass through the steps that the forward pass recorded.

One ordinary backward pass gives the gradient that arrives at each step. The piece of the graph
between a step and its sources then gives its local derivative, and its share of what it passes on.
"""

from __future__ import annotations

import inspect
import re
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.backward import edge_of
from tinygrad_lite.core.modes import enable_grad, is_grad_enabled
from tinygrad_lite.core.trees import is_branch, map_leaves, named_tensors
from tinygrad_lite.explain.backward import BackwardStep, BackwardTrace
from tinygrad_lite.explain.display import SMALL
from tinygrad_lite.explain.gradients import Piece, gradients
from tinygrad_lite.explain.recorder import Origin, Recorder, is_built_in, name_of
from tinygrad_lite.explain.trace import Role
from tinygrad_lite.explain.tracing import read_as_classes
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.nn import Module
from tinygrad_lite.utils._snapshot import preserved

__all__ = ["backward_trace"]

_TAKES_LOGITS = re.compile(r"(?<!Binary)CrossEntropy|WithLogits|LogSoftmax")  # of nodes' names


class _GraphRecorder(Recorder):
    """Also notes where in the graph each step's gradient is collected."""

    def __init__(self, model: Callable[..., Any]) -> None:
        super().__init__(model)
        self.edges: dict[int, Any] = {}  # by the index of the step
        self.indices: dict[Any, int] = {}  # the reverse
        self.starts: set[int] = set()  # the steps behind which there is nothing to show

    def add(self, name: str, role: Role, tensor: Tensor, origin: Origin) -> int:
        index = super().add(name, role, tensor, origin)
        frozen = origin.operations == ("Embedding",) and not tensor.requires_grad
        if role == "input" or frozen:
            self.starts.add(index)
        if frozen and is_grad_enabled():  # its output stands in for an input of integers
            tensor._edge, tensor._requires_grad = _fresh(tensor)._edge, True
        self._note(index, tensor)
        return index

    def step_of(self, tensor: Tensor, name: str = "") -> int | None:
        index = super().step_of(tensor, name)
        if index is not None and index not in self.edges:  # as inside a custom Function
            self._note(index, tensor)
        return index

    def _note(self, index: int, tensor: Tensor) -> None:
        if not tensor.requires_grad:
            return
        if type(edge := edge_of(tensor)) is tuple and edge in self.indices:
            # A layer such as `Identity` returned its input, so only a new node tells them apart.
            with enable_grad():
                edge = tensor._edge = tensor.clone()._edge
        self.edges[index] = edge
        self.indices.setdefault(edge, index)


def _fresh(value: Any) -> Any:
    """Return a copy of a floating tensor that gets a gradient and may be written to."""
    if isinstance(value, Tensor) and value.is_floating_point():
        return value.detach().requires_grad_().clone()
    return value


def _arguments(model: Callable[..., Any], x: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Spread a tuple or a mapping over the model's parameters, if it fits them."""
    if type(x) is not tuple and not isinstance(x, Mapping):
        return (x,), {}
    inputs, keywords = ((), dict(x)) if isinstance(x, Mapping) else (x, {})
    try:
        inspect.signature(getattr(model, "forward", model)).bind(*inputs, **keywords)
    except TypeError:
        return (x,), {}
    return inputs, keywords


def _total_loss(loss: Callable[..., Any], output: Any, target: Any) -> tuple[Tensor, str]:
    """Return the loss as one number, and what to call it."""
    if is_built_in(loss) and (tensors := dict(named_tensors(output))):  # it takes one tensor
        output = tensors.get(".logits", tensors.get("[logits]", next(iter(tensors.values()))))
    value, name = loss(output, target), name_of(loss)
    if not isinstance(value, Tensor):
        raise TypeError(f"loss must return a Tensor, got {type(value).__name__}")
    if not value.requires_grad:
        raise RuntimeError(
            "the loss has no gradient: it was detached, made under no_grad or by a step such as "
            "argmax, or depends on no floating input and no parameter that requires grad"
        )
    return value.sum(), name if value.numel() == 1 else f"sum of {name}"


def _derivatives(step: BackwardStep, piece: Piece, sources: dict[Any, str]) -> dict[str, Array]:
    """Return the step's local derivative by each source for which it can be written down."""
    gradient, shapes = step.gradient, [passed.shape for passed in step.passed.values()]
    if gradient is None or not sources:
        return {}
    first, name = next(iter(sources.items()))
    if step.weight is not None and len(piece.nodes) == 1:
        return {name: step.weight}
    if step.elementwise and shapes[0] == step.shape:
        return {name: piece.times(np.ones_like(gradient))[first]}
    small = {end: name for end, name in sources.items() if step.passed[name].size <= SMALL}
    if not small or not 0 < gradient.size <= SMALL:
        return {}
    rows = [piece.times(r.reshape(step.shape)) for r in np.eye(gradient.size, dtype=gradient.dtype)]
    return {
        name: np.stack([row[end] for row in rows]).reshape((*step.shape, *step.passed[name].shape))
        for end, name in small.items()
    }


def _name_leaves(step: BackwardStep, leaves: list[Any], names: dict[Any, str]) -> None:
    """Make up names for the leaves that are no parameters of a module."""
    for place, leaf in enumerate(leaves):
        kind = f"parameter{place}" if step.weight is None else ["bias", "weight"][leaf.ndim > 1]
        names.setdefault(leaf, f"{step.name}.{kind}")


def _differentiate(recorder: _GraphRecorder, loss: Tensor, names: dict[Any, str]) -> BackwardTrace:
    """Return the recorded steps, of which the last is `loss`, with their gradients."""
    pieces = {
        index: Piece(edge, recorder.indices)
        for index, edge in recorder.edges.items()
        if type(edge) is tuple and index not in recorder.starts
    }
    users = Counter(end for piece in pieces.values() for end in piece.ends)
    totals = gradients(loss, [*recorder.indices, *users])
    last = len(recorder.steps) - 1
    outputs = [recorder.indices[end] for end in pieces[last].ends if end in recorder.indices]
    recorder.steps[last].sources = tuple(outputs)
    logits = any(_TAKES_LOGITS.search(node.name()) for node in pieces[last].nodes)
    classes = read_as_classes(recorder.steps, outputs[0], logits) if outputs else None

    steps = [BackwardStep(**vars(step)) for step in recorder.steps]
    for index, step in enumerate(steps):
        step.gradient = totals.get(recorder.edges.get(index))
        if step.gradient is not None and (piece := pieces.get(index)):
            shared = any(users[end] > 1 for end in piece.ends)
            parts = piece.times(step.gradient) if shared else totals
            ends = [end for end in piece.ends if end in parts]
            leaves = [end for end in ends if end not in recorder.indices]
            _name_leaves(step, leaves, names)
            step.parameter_gradients = {names[leaf]: parts[leaf] for leaf in leaves}
            found = [(recorder.indices[end], end) for end in ends if end in recorder.indices]
            found.sort(key=lambda pair: (pair[0] not in step.sources, pair[0]))
            sources = {end: steps[at].name for at, end in found}
            step.passed = {name: parts[end] for end, name in sources.items()}
            step.derivatives = _derivatives(step, piece, sources)
        frozen = (p for p in recorder.used[index] if not p.requires_grad and p in names)
        step.frozen = tuple(sorted(names[parameter] for parameter in frozen))
        step.sources = tuple(last - source for source in step.sources)

    used = frozenset().union(*recorder.used)
    return BackwardTrace(
        recorder.name, tuple(reversed(steps)), recorder.parameter_count(),
        None if classes is None else classes.values,
        {name: totals[leaf] for leaf, name in names.items() if leaf in totals},
        tuple(n for p, n in names.items() if p in used and p.requires_grad and p not in totals),
    )  # fmt: skip


def backward_trace(
    model: Callable[..., Any], x: Any, target: Any, loss: Callable[[Any, Any], Tensor]
) -> BackwardTrace:
    """Differentiate `loss(model(x), target)`, and return the backward pass layer by layer.

    Each step holds the gradient that arrives, the local derivative, and the gradients passed to
    its input and its parameters. A tuple or a dict `x` is spread over the model's arguments if it
    fits them. A loss of several numbers is summed. The model runs in its present mode, and it,
    every `grad`, the inputs and the random state are left as they were.

    >>> model = nn.Sequential(nn.Linear(2, 2), nn.ReLU(), nn.Linear(2, 3))
    >>> trace = backward_trace(model, tensor([1.0, 2.0]), tensor(0), nn.CrossEntropyLoss())
    >>> [step.role for step in trace]
    ['loss', 'logits', 'activation', 'weighted sum', 'input']
    >>> trace["2"].weight_gradient.shape
    (3, 2)
    """
    if not callable(loss) or isinstance(loss, type):
        raise TypeError(
            "loss must be a Module or a function of (output, target), such as "
            f"nn.CrossEntropyLoss(), got {loss if isinstance(loss, type) else type(loss).__name__}"
        )
    recorder = _GraphRecorder(model)
    with preserved(model, x, target, loss), enable_grad():
        inputs, keywords = map_leaves(
            _fresh, _arguments(recorder.module, x), lambda v: is_branch(v) or isinstance(v, dict)
        )
        total, operation = _total_loss(loss, recorder.run(inputs, keywords)[0], target)
        recorder.add("loss", "loss", total, Origin(operations=(operation,)))
        names = {
            parameter: name
            for owner, prefix in ((loss, "loss"), (recorder.module, ""))
            if isinstance(owner, Module)
            for name, parameter in owner.named_parameters(prefix)
        }
        return _differentiate(recorder, total, names)
