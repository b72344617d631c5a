"""Operations whose derivative the user writes.

A call is recorded as one `_CallNode`, and an `_OutputNode` for each differentiable output. Each
of those passes its gradient on in a `_Bundle`, and the engine merges bundles by adding them.
"""

from __future__ import annotations

import functools
import inspect
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import anomaly, writes
from tinygrad_lite.core.engine import own_copy
from tinygrad_lite.core.graph import Edge, Node
from tinygrad_lite.core.modes import enable_grad, mode, no_grad, set_grad_enabled
from tinygrad_lite.core.primitive import unpack
from tinygrad_lite.core.recorder import constant
from tinygrad_lite.core.state import array_of, wrap
from tinygrad_lite.kernels import memory
from tinygrad_lite.kernels.symbols import NotPointwiseError, Symbol
from tinygrad_lite.ops.reshaping import view_as


class FunctionCtx:
    """What `forward` leaves for `backward`. Anything but a tensor can be set as an attribute."""

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self._to_save: tuple[Tensor | None, ...] = ()
        self._dirty: tuple[Tensor, ...] = ()
        self._non_differentiable: tuple[Tensor, ...] = ()
        self._materialize_grads = True
        self._call: Callable[[], _CallNode | None] | None = None

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep tensors for `saved_tensors`. Changing one in place is an error at backward."""
        for place, tensor in enumerate(tensors):
            if tensor is not None and not isinstance(tensor, Tensor):
                raise TypeError(
                    f"save_for_backward can only save tensors and None, but argument {place} is "
                    f"of type {type(tensor).__name__}; set it as an attribute of ctx"
                )
        self._to_save = tensors

    @property
    def saved_tensors(self) -> tuple[Any, ...]:
        """What `save_for_backward` was given, with its history."""
        call = self._call and self._call()
        return self._to_save if call is None else call.saved_tensors()

    def mark_dirty(self, *tensors: Tensor) -> None:
        """Declare the inputs that `forward` changed in place. It must return them too."""
        self._dirty = tensors

    def mark_non_differentiable(self, *tensors: Tensor) -> None:
        """Declare the outputs that have no gradient."""
        self._non_differentiable = tensors

    def set_materialize_grads(self, value: bool) -> None:
        """With False, `backward` gets None in place of zeros for an output that was not used."""
        self._materialize_grads = value


class Function:
    """Subclass this with static methods `forward` and `backward`, and call `apply`.

    Write either `forward(ctx, *inputs)`, or `forward(*inputs)` and
    `setup_context(ctx, inputs, output)`. `backward(ctx, *grad_outputs)` returns a gradient or
    None for each input. If it is made of differentiable operations, higher derivatives work.
    """

    @staticmethod
    def forward(*args: Any, **kwargs: Any) -> Any:
        """Compute a tensor or a tuple of outputs. Nothing is recorded here."""
        raise NotImplementedError("a Function must implement the static method forward")

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> Any:
        """Fill in `ctx`, for a `forward` that does not take it."""
        raise NotImplementedError("this Function does not implement setup_context")

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        """Return the gradient of each input, given that of each output."""
        raise NotImplementedError("a Function must implement backward to be differentiated")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Raise, as only `apply` records anything."""
        raise RuntimeError(f"a Function is not instantiated; call {type(self).__name__}.apply(...)")

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        """Run `forward`, and record `backward` as its derivative."""
        takes_ctx = cls.setup_context is Function.setup_context
        if kwargs or not takes_ctx:
            bound = _signature(cls.forward).bind(*[None] * takes_ctx, *args, **kwargs)
            if not takes_ctx:
                bound.apply_defaults()
            args, kwargs = bound.args[takes_ctx:], bound.kwargs
        tensors = [arg for arg in args if isinstance(arg, Tensor)]
        if any(isinstance(tensor._array, Symbol) for tensor in tensors):
            raise NotPointwiseError(f"a pointwise formula cannot use the Function {cls.__name__}")
        edges = unpack(args)[1] if tensors else None
        ctx = FunctionCtx(tuple(isinstance(arg, Tensor) and arg._requires_grad for arg in args))
        with no_grad():
            if takes_ctx:
                result = cls.forward(ctx, *args, **kwargs)
            else:
                result = cls.forward(*args, **kwargs)
                cls.setup_context(ctx, args, result)
        outputs = result if isinstance(result, tuple) else (result,)
        for tensor in ctx._dirty:
            if not (_among(tensor, args) and _among(tensor, outputs)):
                raise RuntimeError(
                    f"{cls.__name__} marked a tensor as dirty that is not both an input and an "
                    "output"
                )
            writes.check_writable(tensor, recorded=edges is not None)
            tensor._version_counter[0] += 1
        call = None if edges is None else _CallNode(cls, ctx, edges, args, outputs)
        connected = [
            _connect(output, place, call, ctx, (*args, *outputs[:place], *outputs[place + 1 :]))
            for place, output in enumerate(outputs)
        ]
        ctx._to_save = ctx._dirty = ctx._non_differentiable = ()
        if (detector := anomaly.detector()) is not None:
            detector.inspect(cls.__name__, args, None, call)
            for output in connected:
                detector.inspect(cls.__name__, args, output, None)
        if not isinstance(result, tuple):
            return connected[0]
        return getattr(result, "_make", tuple)(connected)


_signature = functools.lru_cache(maxsize=256)(inspect.signature)


def _among(tensor: Any, values: Sequence[Any]) -> bool:
    return any(tensor is value for value in values)


def _connect(
    output: Any, place: int, call: _CallNode | None, ctx: FunctionCtx, others: Sequence[Any]
) -> Any:
    """Return what the caller gets for one output of `forward`."""
    if not isinstance(output, Tensor):
        return output
    dirty, before = _among(output, ctx._dirty), output._node
    if not dirty:
        counter = output._version_counter
        if any(isinstance(other, Tensor) and other._version_counter is counter for other in others):
            # An untracked view refuses writes, which would get round the user's derivative.
            with no_grad():
                result = view_as(output, output)
        else:
            result = wrap(output._array, counter)
    else:
        result = output
    if call is not None and call.differentiable[place]:
        _OutputNode(call, place, result)
        if dirty:
            writes.announce(result, before)
    elif call is not None and dirty:
        result._node, result._requires_grad = None, False
    return result


class _Bundle:
    """The gradients of a call's outputs, by place. The engine takes it for a gradient."""

    shape = dtype = None

    def __init__(self, grads: dict[int, Any]) -> None:
        self.grads = grads

    @property
    def _array(self) -> _Bundle:
        return self

    def __add__(self, other: _Bundle) -> _Bundle:
        grads = dict(self.grads)
        for place, grad in other.grads.items():
            grads[place] = grads[place] + grad if place in grads else grad
        return _Bundle(grads)


class _CallNode(Node):
    """The record of a call of a `Function`."""

    def __init__(
        self,
        function: type[Function],
        ctx: FunctionCtx,
        edges: list[Edge],
        inputs: Sequence[Any],
        outputs: Sequence[Any],
    ) -> None:
        self.differentiable = [
            isinstance(output, Tensor)
            and output.is_floating_point()
            and not _among(output, ctx._non_differentiable)
            for output in outputs
        ]
        # An output will point at this node, so only its memory and its place are kept.
        places = {
            id(output): place
            for place, output in enumerate(outputs)
            if self.differentiable[place]
            and (_among(output, ctx._dirty) or not _among(output, inputs))
        }
        saved, watched = [], []
        for number, tensor in enumerate(ctx._to_save):
            place = places.get(id(tensor))
            if tensor is not None:
                watched.append((number, tensor._version_counter, tensor._version_counter[0]))
            saved.append((tensor if tensor is None or place is None else tensor.detach(), place))
        super().__init__(function, edges, saved, watched, wrap(_Bundle({})))
        self.ctx, ctx._call = ctx, weakref.ref(self)
        self.input_shapes = [arg.shape if isinstance(arg, Tensor) else None for arg in inputs]
        self.output_kinds = [
            (output._array.shape, output._array.dtype) if isinstance(output, Tensor) else None
            for output in outputs
        ]
        self.output_nodes: dict[int, Callable[[], _OutputNode | None]] = {}

    def name(self) -> str:
        return f"{self.operation.__name__}Backward"

    def input_edges(self) -> list[Edge]:
        pairs = zip(self.edges, self.input_shapes, strict=True)
        return [edge for edge, shape in pairs if shape is not None]

    def describe_saved(self, place: int) -> str:
        return f"saved tensor {place}"

    def saved_tensors(self) -> tuple[Any, ...]:
        self.check_saved()
        return tuple(
            tensor if place is None else self._as_output(tensor.detach(), place)
            for tensor, place in self.saved
        )

    def _as_output(self, tensor: Tensor, place: int) -> Tensor:
        tensor._node, tensor._requires_grad = self.output_nodes[place](), True
        if tensor._node is None:
            _OutputNode(self, place, tensor)
        return tensor

    def pull_back(self, grad: Any, edges: Sequence[Edge], create_graph: bool) -> list[Any]:
        given: list[Tensor | None] = []
        for place, kind in enumerate(self.output_kinds):
            part = grad.grads.get(place)
            if part is not None:
                given.append(part if create_graph else own_copy(part))
            elif kind is not None and self.ctx._materialize_grads:
                given.append(wrap(constant(memory.zeros(*kind))))
            else:
                given.append(None)
        with set_grad_enabled(create_graph):
            result = self.operation.backward(self.ctx, *given)
        parts = list(result) if isinstance(result, tuple) else [result]
        if len(parts) < len(edges) or any(part is not None for part in parts[len(edges) :]):
            raise RuntimeError(
                f"function {self.name()} returned an incorrect number of gradients "
                f"(expected {len(edges)}, got {len(parts)})"
            )
        return [self._checked(parts[place], place, create_graph) for place in range(len(edges))]

    def _checked(self, part: Any, place: int, create_graph: bool) -> Any:
        shape = self.input_shapes[place]
        if part is not None and shape is None:
            raise RuntimeError(
                f"function {self.name()} returned a gradient at position {place}, where the "
                "input was not a tensor; return None there"
            )
        if part is None or shape is None or self.edges[place] is None:
            return None
        array_of(part, f"gradient {place} of {self.name()}")
        array = view_as(part.detach(), part)._array
        pairs = zip(reversed(shape), reversed(array.shape), strict=False)
        if array.ndim < len(shape) or any(size not in (1, got) for size, got in pairs):
            raise RuntimeError(
                f"function {self.name()} returned an invalid gradient at index {place}: got shape "
                f"{list(array.shape)} but expected one compatible with {list(shape)}"
            )
        array.flags.writeable = False  # the memory may still be the user's
        return part if create_graph else array


class _OutputNode(Node):
    """Collects the gradient of one output. Users see the call in its stead."""

    __slots__ = ("__weakref__", "call", "place")

    def __init__(self, call: _CallNode, place: int, out: Tensor) -> None:
        super().__init__(call.operation, [call], (), [], out)
        self.call, self.place = call, place
        call.output_nodes[place] = weakref.ref(self)

    def as_shown(self) -> tuple[Node, int]:
        return self.call, self.place

    def pull_back(self, grad: Any, edges: Sequence[Edge], create_graph: bool) -> list[Any]:
        return [_Bundle({self.place: grad})]


class _Undifferentiable(Function):
    """Passes tensors on, and raises if a gradient comes back."""

    @staticmethod
    def forward(ctx: FunctionCtx, results: tuple[Any, ...], *sources: Any) -> Any:
        return results

    @staticmethod
    def backward(ctx: FunctionCtx, *grads: Any) -> Any:
        raise RuntimeError(
            "trying to differentiate twice a function that was marked with @once_differentiable"
        )


def once_differentiable(backward: Callable[..., Any]) -> Callable[..., Any]:
    """Decorate a `backward` that autograd cannot follow, so that a second derivative raises."""

    @functools.wraps(backward)
    def wrapper(ctx: FunctionCtx, *grads: Any) -> Any:
        with no_grad():
            result = backward(ctx, *grads)
        call = ctx._call and ctx._call()
        if not mode.grad_enabled or call is None:
            return result
        # The result depends on the inputs as well, so every path to them must meet the error.
        inputs = [call.revive(place, np.zeros(()), [0]) for place in range(len(call.edges))]
        with enable_grad():
            results = result if isinstance(result, tuple) else (result,)
            return _Undifferentiable.apply(results, *grads, *inputs)

    return wrapper
