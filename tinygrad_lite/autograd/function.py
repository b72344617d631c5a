"""Operations whose derivative the user writes."""

from __future__ import annotations

import functools
import inspect
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tinygrad_lite._batching.redirect import mirror
from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import anomaly, views, writes
from tinygrad_lite.core.accumulation import own_copy
from tinygrad_lite.core.backward import edge_of
from tinygrad_lite.core.graph import Edge, Node
from tinygrad_lite.core.modes import enable_grad, mode, no_grad, set_grad_enabled
from tinygrad_lite.core.observers import constant
from tinygrad_lite.core.shapes import broadcasts
from tinygrad_lite.core.state import array_of, layout_of, mark_written, wrap
from tinygrad_lite.kernels.elementwise.symbols import NotPointwiseError, Symbol
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.ops.reshaping import view_as


class FunctionCtx:
    """What `forward` leaves for `backward`. Anything but a tensor can be set as an attribute."""

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self._to_save: tuple[Tensor | None, ...] = ()
        self._dirty: tuple[Tensor, ...] = ()
        self._non_differentiable: tuple[Tensor, ...] = ()
        self._materialize_grads = True
        self._node: Callable[[], Node | None] | None = None

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep tensors for `saved_tensors`. Changing one in place is an error at backward."""
        for position, tensor in enumerate(tensors):
            if tensor is not None and not isinstance(tensor, Tensor):
                raise TypeError(
                    f"save_for_backward can only save tensors and None, but argument {position} is "
                    f"of type {type(tensor).__name__}; set it as an attribute of ctx"
                )
        self._to_save = tensors

    @property
    def saved_tensors(self) -> tuple[Any, ...]:
        """What `save_for_backward` was given, with its history."""
        node = self._node and self._node()
        if node is None:
            return self._to_save
        node.check_saved()
        tensors = []
        for tensor, output in node.saved:
            tensors.append(tensor if output is None else tensor.detach())
            if output is not None:
                node.attach(tensors[-1], output)
        return tuple(tensors)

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
    def backward(ctx: Any, *grad_outputs: Any, **_: Any) -> Any:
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
        if any(isinstance(arg, Tensor) and isinstance(arg._array, Symbol) for arg in args):
            raise NotPointwiseError(f"a pointwise formula cannot use the Function {cls.__name__}")
        ctx = FunctionCtx(tuple(isinstance(arg, Tensor) and arg.requires_grad for arg in args))
        recorded = mode.grad_enabled and any(ctx.needs_input_grad)
        edges = [edge_of(x) if y else None for x, y in zip(args, ctx.needs_input_grad, strict=True)]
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
            writes.check_writable(tensor, recorded)
            mark_written(tensor)
        results = [
            _handed_out(output, ctx, (*args, *outputs[:number], *outputs[number + 1 :]))
            for number, output in enumerate(outputs)
        ]
        if recorded:
            _record(_Backward(cls, ctx, args), edges, args, outputs, results)
        ctx._to_save = ctx._dirty = ctx._non_differentiable = ()
        if (detector := anomaly.detector()) is not None:
            detector.inspect(cls.__name__, args, tuple(results))
        return getattr(result, "_make", tuple)(results) if result is outputs else results[0]


_signature = functools.lru_cache(maxsize=256)(inspect.signature)


def _among(tensor: Any, values: Sequence[Any]) -> bool:
    """Tell whether `tensor` itself is one of the values. `in` would compare elements."""
    return any(tensor is value for value in values)


def _handed_out(output: Any, ctx: FunctionCtx, others: Sequence[Any]) -> Any:
    """Return what the caller gets for one output of `forward`."""
    if not isinstance(output, Tensor) or _among(output, ctx._dirty):
        return output
    counter = output._version_counter
    if any(isinstance(other, Tensor) and other._version_counter is counter for other in others):
        # An untracked view refuses writes, which would get round the user's derivative.
        with no_grad():
            return view_as(output, output)
    return wrap(output._array, counter)


def _record(
    backward: _Backward, edges: list[Edge], inputs: Any, outputs: Any, results: list[Any]
) -> None:
    """Give a node to the `results` that stand for the differentiable `outputs` of `forward`."""
    ctx = backward.ctx
    layouts: Any = [layout_of(x) if isinstance(x, Tensor) else None for x in results]
    node = Node(backward, edges, [], [], layouts)
    ctx._node, numbers = weakref.ref(node), {}
    for number, (output, result) in enumerate(zip(outputs, results, strict=True)):
        dirty = _among(output, ctx._dirty)
        floating = layouts[number] and layouts[number].is_floating
        if floating and not _among(output, ctx._non_differentiable):
            before = result._edge
            node.attach(result, number)
            if dirty:
                views.announce(result, before)
            if dirty or not _among(output, inputs):
                numbers[id(output)] = number
        elif dirty:
            result._edge, result._requires_grad = None, False
    for position, tensor in enumerate(ctx._to_save):
        # An output points at this node, so only its memory and its number are kept.
        number = numbers.get(id(tensor))  # type: ignore[assignment]
        node.saved.append((tensor if tensor is None or number is None else tensor.detach(), number))
        if tensor is not None:
            node.watched.append((position, tensor._version_counter, tensor._version_counter[0]))
    if mode.observers:
        mirror(node, inputs, results)


class _Backward:
    """The derivative of one call of a `Function`."""

    def __init__(self, function: type[Function], ctx: FunctionCtx, inputs: Sequence[Any]) -> None:
        self.name, self.function, self.ctx = f"{function.__name__}Backward", function, ctx
        self.differentiable = [isinstance(x, Tensor) for x in inputs]
        self._shapes = [x.shape if isinstance(x, Tensor) else None for x in inputs]

    def pull_back(self, node: Node, grads: Any, edges: Sequence[Edge], on_tensors: bool) -> Any:
        """Call the user's `backward`, and check what it returns."""
        given, create_graph = [], on_tensors and mode.grad_enabled
        for grad, layout in zip(
            grads if type(grads) is list else [grads], node.layouts, strict=True
        ):
            if grad is None and layout is not None and self.ctx._materialize_grads:
                given.append(wrap(constant(copies.zeros(layout.shape, layout.dtype))))
            else:
                given.append(grad if grad is None or create_graph else own_copy(grad))
        with set_grad_enabled(create_graph):
            result = self.function.backward(self.ctx, *given)
        results = list(result) if isinstance(result, tuple) else [result]
        if len(results) < len(edges) or any(grad is not None for grad in results[len(edges) :]):
            raise RuntimeError(
                f"function {self.name} returned an incorrect number of gradients "
                f"(expected {len(edges)}, got {len(results)})"
            )
        return [self._checked(results[at], at, edge, on_tensors) for at, edge in enumerate(edges)]

    def _checked(self, grad: Any, position: int, edge: Edge, on_tensors: bool) -> Any:
        shape = self._shapes[position]
        if grad is not None and shape is None:
            raise RuntimeError(
                f"function {self.name} returned a gradient at position {position}, where the "
                "input was not a tensor; return None there"
            )
        if grad is None or shape is None or edge is None:
            return None
        array = array_of(grad, f"gradient {position} of {self.name}")
        if not broadcasts(shape, array.shape):
            raise RuntimeError(
                f"function {self.name} returned an invalid gradient at index {position}: got shape "
                f"{list(array.shape)} but expected one compatible with {list(shape)}"
            )
        if on_tensors:
            return grad
        array = array.view()
        array.flags.writeable = False  # the memory may still be the user's
        return array


class _Undifferentiable(Function):
    """Passes tensors on, and raises if a gradient comes back."""

    @staticmethod
    def forward(ctx: FunctionCtx, results: tuple[Any, ...], *inputs: Any) -> Any:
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
        node = ctx._node and ctx._node()
        if not mode.grad_enabled or node is None:
            return result
        # The result depends on the inputs as well, so every path to them must meet the error.
        inputs = [wrap(np.zeros(())) for _ in node.edges]
        for tensor, edge in zip(inputs, node.edges, strict=True):
            tensor._edge, tensor._requires_grad = edge, edge is not None
        with enable_grad():
            results = result if isinstance(result, tuple) else (result,)
            return _Undifferentiable.apply(results, *grads, *inputs)

    return wrapper
