"""Following a forward pass, by hooks on the modules and by listening to the operations.

A built-in layer without children is one step. Inside any other module, operations are gathered
until an activation or a layer takes their result, or the module returns it.
"""

from __future__ import annotations

import re
import weakref
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.builtin_ops import ASSIGN
from tinygrad_lite.core.observers import Listener, observing
from tinygrad_lite.core.state import wrap
from tinygrad_lite.core.trees import named_tensors
from tinygrad_lite.explain.trace import Role, Step, Trace
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.nn import Linear, Module, Parameter
from tinygrad_lite.nn.modules.registry import joined
from tinygrad_lite.ops.products import LINEARS
from tinygrad_lite.utils._snapshot import preserved

__all__ = ["forward_trace"]

# In the form that `_plain` gives to the names of layers and of functions alike.
_ACTIVATION = re.compile(
    r"(leaky|[pr])?relu6?|[cgs]?elu|silu|glu|mish|(hard|log)?sigmoid|(hard)?tanh|hardswish"
    r"|soft(plus|sign)|(log)?softmax"
)
_FEATURES_LAST = re.compile(r"linear|mm|embedding|layernorm|rmsnorm|(rnn|gru|lstm)(cell)?")
_MOST_NAMED = 3  # of the operations gathered into one step


class _Origin(NamedTuple):
    """Where a tensor came from: the step that it is, or else the work done since earlier ones."""

    step: int | None = None
    sources: frozenset[int] = frozenset()
    operations: tuple[str, ...] = ()
    parameters: frozenset[Tensor] = frozenset()
    weight: Array | None = None


def _plain(operation: str) -> str:
    return operation.lower().replace("_", "")


def _is_layer(module: Module) -> bool:
    built_in = type(module).forward.__module__.startswith("tinygrad_lite.")
    return built_in and not module._modules


class _Recorder:
    """Collects the steps of one forward pass."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.parameters: set[Tensor] = set()
        self._names: Counter[str] = Counter()
        # By the id of an array: the array, its version counter and count, and its origin.
        self._origins: dict[int, tuple[weakref.ref[Array], list[int], int, _Origin]] = {}
        self._paths = [""]  # of the modules that are running
        self._layer_sources: list[frozenset[int]] = []  # of the built-in layers among them

    def _origin(self, tensor: Tensor) -> _Origin:
        entry = self._origins.get(id(tensor._array))
        if entry is None or entry[0]() is not tensor._array:
            return _Origin(parameters=frozenset([tensor] if isinstance(tensor, Parameter) else []))
        _, counter, version, origin = entry
        if counter[0] != version:  # written to through a view
            return origin._replace(step=None, operations=(*origin.operations, "write"))
        return origin

    def _set_origin(self, tensor: Tensor, origin: _Origin) -> None:
        counter = tensor._version_counter
        self._origins[id(tensor._array)] = weakref.ref(tensor._array), counter, counter[0], origin

    def add(self, name: str, role: Role, tensor: Tensor, origin: _Origin) -> int:
        """Make `tensor` a step, and return its index."""
        self._names[name] += 1
        name += f" #{self._names[name]}" if self._names[name] > 1 else ""
        operation, sources = ", ".join(origin.operations), tuple(sorted(origin.sources))
        if role == "hidden" and _ACTIVATION.fullmatch(_plain(operation)):
            role = "activation"
            for source in sources:
                if self.steps[source].role == "hidden":
                    self.steps[source].role = "pre-activation"
        values, index = tensor._array.copy(), len(self.steps)
        axis = _unit_axis(values.shape, origin.operations, [self.steps[at] for at in sources])
        count = sum(parameter.numel() for parameter in origin.parameters)
        weight = None if origin.weight is None or len(sources) != 1 else origin.weight.copy()
        self.steps.append(Step(name, operation, role, values, axis, sources, count, weight))
        self.parameters |= origin.parameters
        self._set_origin(tensor, _Origin(index, frozenset([index])))
        return index

    def step_of(self, tensor: Tensor, name: str = "") -> int | None:
        """Return the step that `tensor` is, made now if need be. A constant is none."""
        origin = self._origin(tensor)
        if origin.step is not None or not origin.sources:
            return origin.step
        return self.add(
            name or joined(self._paths[-1], origin.operations[-1]), "hidden", tensor, origin
        )

    def outputs(self, result: Any) -> list[int]:
        """Return the steps of what the model returned, even of what did not pass through ops."""
        indices = []
        for suffix, tensor in named_tensors(result):
            index = self.step_of(tensor, f"output{suffix}")
            if index is None:
                index = self.add(f"output{suffix}", "hidden", tensor, self._origin(tensor))
            indices.append(index)
        return indices

    def watch(self, path: str, module: Module) -> None:
        """Hook `module`, so that what it computes is named by `path`."""
        is_layer, kind = _is_layer(module), type(module).__name__

        def enter(module: Module, args: Any, kwargs: Any) -> None:
            if is_layer:
                indices = [self.step_of(tensor) for _, tensor in named_tensors((args, kwargs))]
                self._layer_sources.append(frozenset(at for at in indices if at is not None))
            self._paths.append(path)

        def leave(module: Module, args: Any, output: Any) -> None:
            if is_layer:
                weight = module.weight._array if isinstance(module, Linear) else None
                parameters = frozenset(module.parameters())
                origin = _Origin(None, self._layer_sources.pop(), (kind,), parameters, weight)
                for suffix, tensor in named_tensors(output):
                    self.add((path or kind) + suffix, "hidden", tensor, origin)
            elif path:
                for suffix, tensor in named_tensors(output):
                    self.step_of(tensor, path + suffix)
            self._paths.pop()

        # First of all hooks, so that `leave` has its `enter` even if another hook raises.
        module.register_forward_pre_hook(enter, prepend=True, with_kwargs=True)
        module.register_forward_hook(leave, always_call=True)

    def hear(self, operation: Any, arguments: tuple[Any, ...], result: Tensor) -> None:
        """Note an operation, unless it is part of a built-in layer."""
        tensors = [argument for argument in arguments if isinstance(argument, Tensor)]
        if self._layer_sources or not tensors:
            return
        name = "linear" if operation in LINEARS else operation.name
        replaces = operation is ASSIGN and len(arguments[2]) == 1 and arguments[2][0] is ...
        if name == "clone" or (replaces and tensors[-1].shape == result.shape and tensors[1:]):
            self._set_origin(result, self._origin(tensors[-1]))  # how in-place operations go
            return
        is_layer = operation in LINEARS or _ACTIVATION.fullmatch(_plain(name))
        stands_alone = is_layer and self.step_of(tensors[0]) is not None
        origins = [self._origin(tensor) for tensor in tensors]
        earlier = [done for origin in origins if origin.sources for done in origin.operations]
        origin = _Origin(
            None,
            frozenset().union(*(origin.sources for origin in origins)),
            (*dict.fromkeys(done for done in earlier if done != name), name)[-_MOST_NAMED:],
            frozenset().union(*(origin.parameters for origin in origins)),
            tensors[1]._array if operation in LINEARS else None,
        )
        self._set_origin(result, origin)
        if stands_alone:
            self.step_of(result)


def _unit_axis(shape: tuple[int, ...], operations: tuple[str, ...], sources: list[Step]) -> int:
    """Tell which axis holds the features or channels."""
    last = max(len(shape) - 1, 0)
    for name in map(_plain, reversed(operations)):
        if _FEATURES_LAST.fullmatch(name):
            return last
        if name.startswith(("batchnorm", "groupnorm")):
            return min(1, last)
        if spatial := re.search(r"(\d)d$", name):
            return max(last - int(spatial[1]), 0)
    for source in sources:
        if shape and len(source.shape) == len(shape) and shape[source.unit_axis] == source.units:
            return source.unit_axis
    return 1 if len(shape) > 3 else last


def _read_as_classes(recorder: _Recorder, index: int, logits: bool | None) -> None:
    """Mark the logits and probabilities at the output `index`, adding the latter if absent."""
    step = recorder.steps[index]
    operation, values = _plain(step.operation), wrap(step.values)
    if not (values.is_floating_point() and values.numel()):
        if logits:
            raise ValueError(f"logits must be floating point and not empty, got {step!r}")
        return
    if operation in ("softmax", "logsoftmax", "sigmoid"):
        for source in step.sources:
            if recorder.steps[source].role != "input":
                recorder.steps[source].role = "logits"
        if operation != "logsoftmax":
            step.role = "probabilities"
            return
        step.role, name, probabilities = "log-probabilities", "exp", values.exp()
    elif logits or (
        step.role == "output" and step.units > 1 and (values.ndim <= 2 or operation == "linear")
    ):
        step.role, name = "logits", "softmax" if step.units > 1 else "sigmoid"
        probabilities = values.softmax(step.unit_axis) if step.units > 1 else values.sigmoid()
    else:
        return
    origin = _Origin(None, frozenset([index]), (name,))
    recorder.add("probabilities", "probabilities", probabilities, origin)


def forward_trace(
    model: Callable[..., Any], /, *inputs: Any, logits: bool | None = None, **keywords: Any
) -> Trace:
    """Run `model(*inputs, **keywords)`, and return its forward pass layer by layer.

    `logits` says whether the first output holds class scores, whose probabilities are then added
    as a last step. By default it does if it has several units and is no activation. The model
    runs in its present mode, and it, the inputs and the random state are left as they were.

    >>> trace = forward_trace(nn.Sequential(nn.Linear(2, 3)), tensor([1.0, 2.0]))
    >>> [step.role for step in trace]
    ['input', 'logits', 'probabilities']
    """
    if not callable(model):
        raise TypeError(f"model must be a Module or a function, got {type(model).__name__}")
    given = [*named_tensors(inputs[0] if len(inputs) == 1 else inputs), *named_tensors(keywords)]
    if not given:
        kinds = [type(value).__name__ for value in (*inputs, *keywords.values())]
        raise TypeError(f"the model's inputs must include a Tensor, got {kinds}")
    recorder = _Recorder()
    with preserved(model, inputs, keywords):  # which also takes the hooks off again
        for path, module in model.named_modules() if isinstance(model, Module) else ():
            recorder.watch(path, module)
            recorder.parameters.update(module.parameters(recurse=False))
        for suffix, tensor in given:
            recorder.add(f"input{suffix}", "input", tensor, _Origin())
        with observing(Listener(recorder.hear)):
            outputs = recorder.outputs(model(*inputs, **keywords))
    for index in outputs:
        if recorder.steps[index].role == "hidden":
            recorder.steps[index].role = "output"
    if outputs and logits is not False:
        _read_as_classes(recorder, outputs[0], logits)
    count = sum(parameter.numel() for parameter in recorder.parameters)
    return Trace(getattr(model, "__name__", type(model).__name__), tuple(recorder.steps), count)
