"""Following a forward pass, by hooks on the modules and by listening to the operations.

A built-in layer without children is one step. Inside any other module, operations are gathered
until an activation or a layer takes their result, or the module returns it.
"""

from __future__ import annotations

import contextlib
import re
import weakref
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.builtin_ops import ASSIGN
from tinygrad_lite.core.observers import Listener, observing
from tinygrad_lite.core.trees import named_tensors
from tinygrad_lite.explain.trace import Role, Step, plain
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.nn import Linear, Module, Parameter
from tinygrad_lite.nn.modules.registry import joined
from tinygrad_lite.ops.products import LINEARS

# In the form that `plain` gives to the names of layers and of functions alike.
_ACTIVATION = re.compile(
    r"(leaky|[pr])?relu6?|[cgs]?elu|silu|glu|mish|(hard|log)?sigmoid|(hard)?tanh|hardswish"
    r"|soft(plus|sign)|(log)?softmax"
)
_FEATURES_LAST = re.compile(r"linear|mm|embedding|layernorm|rmsnorm|(rnn|gru|lstm)(cell)?")
_WEIGHTED_SUM = re.compile(r"linear|mm|mv|mat|conv(transpose|olution|\d)|einsum|add")
_MOST_NAMED = 3  # of the operations gathered into one step


class Origin(NamedTuple):
    """Where a tensor came from: the step that it is, or else the work done since earlier ones."""

    step: int | None = None
    sources: frozenset[int] = frozenset()
    operations: tuple[str, ...] = ()
    parameters: frozenset[Tensor] = frozenset()
    weight: Array | None = None


def is_built_in(function: Callable[..., Any]) -> bool:
    """Tell whether a function, or a module's `forward`, is the library's own."""
    owner = getattr(getattr(function, "forward", function), "__module__", None)
    return str(owner).startswith("tinygrad_lite.")


def name_of(function: Callable[..., Any]) -> str:
    """Return the name of a function, or the class of a module."""
    return str(getattr(function, "__name__", type(function).__name__))


class Recorder:
    """Collects the steps of one forward pass."""

    def __init__(self, model: Callable[..., Any]) -> None:
        if not callable(model):
            raise TypeError(f"model must be a Module or a function, got {type(model).__name__}")
        self._model = model
        self.module = getattr(model, "_orig_mod", model)  # what a compiled module wraps
        self.name = name_of(self.module)
        self.steps: list[Step] = []
        self.used: list[frozenset[Tensor]] = []  # the parameters of each step
        self._names: Counter[str] = Counter()
        # By the id of an array: the array, its version counter and count, and its origin.
        self._origins: dict[int, tuple[weakref.ref[Array], list[int], int, Origin]] = {}
        self._paths = [""]  # of the modules that are running
        self._layer_sources: list[frozenset[int]] = []  # of the built-in layers among them

    def run(self, inputs: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, list[int]]:
        """Call the model, and return its result and the steps of the tensors in that."""
        given = [
            *named_tensors(inputs[0] if len(inputs) == 1 else inputs),
            *named_tensors(keywords),
        ]
        if not given:
            kinds = [type(value).__name__ for value in (*inputs, *keywords.values())]
            raise TypeError(f"the model's inputs must include a Tensor, got {kinds}")
        for suffix, tensor in given:
            self.add(f"input{suffix}", "input", tensor, Origin())
        modules = self.module.named_modules() if isinstance(self.module, Module) else ()
        with contextlib.ExitStack() as hooks, observing(Listener(self._hear)):
            for path, module in modules:
                self._watch(path, module, hooks)
            result = self._model(*inputs, **keywords)
            return result, [self._output(f"output{at}", t) for at, t in named_tensors(result)]

    def parameter_count(self) -> int:
        """Count the elements of the model's parameters and of others that it used, each once."""
        own = self.module.parameters() if isinstance(self.module, Module) else ()
        return sum(parameter.numel() for parameter in set(own).union(*self.used))

    def _origin(self, tensor: Tensor) -> Origin:
        entry = self._origins.get(id(tensor._array))
        if entry is None or entry[0]() is not tensor._array:
            return Origin(parameters=frozenset([tensor] if isinstance(tensor, Parameter) else []))
        _, counter, version, origin = entry
        if counter[0] != version:  # written to through a view
            return origin._replace(step=None, operations=(*origin.operations, "write"))
        return origin

    def _set_origin(self, tensor: Tensor, origin: Origin) -> None:
        counter = tensor._version_counter
        self._origins[id(tensor._array)] = weakref.ref(tensor._array), counter, counter[0], origin

    def add(self, name: str, role: Role, tensor: Tensor, origin: Origin) -> int:
        """Make `tensor` a step, and return its index."""
        self._names[name] += 1
        name += f" #{self._names[name]}" if self._names[name] > 1 else ""
        operation, sources = ", ".join(origin.operations), tuple(sorted(origin.sources))
        if role == "hidden" and _ACTIVATION.fullmatch(plain(operation)):
            role = "activation"
            for source in (self.steps[at] for at in sources):
                if source.role == "hidden" and _WEIGHTED_SUM.search(plain(source.operation)):
                    source.role = "weighted sum"
        values, index = tensor._array.copy(), len(self.steps)
        axis = _unit_axis(values.shape, origin.operations, [self.steps[at] for at in sources])
        count = sum(parameter.numel() for parameter in origin.parameters)
        weight = None if origin.weight is None or len(sources) != 1 else origin.weight.copy()
        # The batch is along the first other axis that is as long as the input's first.
        size = (self.steps[0].shape if self.steps else values.shape)[:1]
        batch = next((at for at, n in enumerate(values.shape) if (n,) == size and at != axis), None)
        self.steps.append(Step(name, operation, role, values, axis, sources, count, weight, batch))
        self.used.append(origin.parameters)
        self._set_origin(tensor, Origin(index, frozenset([index])))
        return index

    def step_of(self, tensor: Tensor, name: str = "") -> int | None:
        """Return the step that `tensor` is, made now if need be. A constant is none."""
        origin = self._origin(tensor)
        if origin.step is not None or not origin.sources:
            return origin.step
        return self.add(
            name or joined(self._paths[-1], origin.operations[-1]), "hidden", tensor, origin
        )

    def _output(self, name: str, tensor: Tensor) -> int:
        """Return the step of what the model returned, even if it did not pass through ops."""
        index = self.step_of(tensor, name)
        if index is None:
            index = self.add(name, "hidden", tensor, self._origin(tensor))
        if self.steps[index].role == "hidden":
            self.steps[index].role = "output"
        return index

    def _watch(self, path: str, module: Module, hooks: contextlib.ExitStack) -> None:
        """Hook `module`, so that what it computes is named by `path`."""
        is_layer, kind = is_built_in(module) and not module._modules, type(module).__name__

        def enter(module: Module, args: Any, kwargs: Any) -> None:
            if is_layer:
                indices = [self.step_of(tensor) for _, tensor in named_tensors((args, kwargs))]
                self._layer_sources.append(frozenset(at for at in indices if at is not None))
            self._paths.append(path)

        def leave(module: Module, args: Any, output: Any) -> None:
            if is_layer:
                weight = module.weight._array if isinstance(module, Linear) else None
                parameters = frozenset(module.parameters())
                origin = Origin(None, self._layer_sources.pop(), (kind,), parameters, weight)
                for suffix, tensor in named_tensors(output):
                    self.add((path or kind) + suffix, "hidden", tensor, origin)
            elif path:
                for suffix, tensor in named_tensors(output):
                    self.step_of(tensor, path + suffix)
            self._paths.pop()

        # First of all hooks, so that `leave` has its `enter` even if another hook raises.
        hooks.enter_context(module.register_forward_pre_hook(enter, prepend=True, with_kwargs=True))
        hooks.enter_context(module.register_forward_hook(leave, always_call=True))

    def _hear(self, operation: Any, arguments: tuple[Any, ...], result: Tensor) -> None:
        """Note an operation, unless it is part of a built-in layer."""
        tensors = [argument for argument in arguments if isinstance(argument, Tensor)]
        if self._layer_sources or not tensors:
            return
        name = "linear" if operation in LINEARS else operation.name
        replaces = operation is ASSIGN and len(arguments[2]) == 1 and arguments[2][0] is ...
        if name == "clone" or (replaces and tensors[-1].shape == result.shape and tensors[1:]):
            self._set_origin(result, self._origin(tensors[-1]))  # how in-place operations go
            return
        is_layer = operation in LINEARS or _ACTIVATION.fullmatch(plain(name))
        stands_alone = is_layer and self.step_of(tensors[0]) is not None
        origins = [self._origin(tensor) for tensor in tensors]
        earlier = [done for origin in origins if origin.sources for done in origin.operations]
        origin = Origin(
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
    for name in map(plain, reversed(operations)):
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
