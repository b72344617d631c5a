"""Operations whose derivative the user writes."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.autograd.function_nodes import CallNode, OutputNode, among
from tinygrad_lite.core import anomaly, writes
from tinygrad_lite.core.modes import enable_grad, mode, no_grad
from tinygrad_lite.core.op import unpack
from tinygrad_lite.core.state import wrap
from tinygrad_lite.kernels.elementwise.symbols import NotPointwiseError, Symbol
from tinygrad_lite.ops.reshaping import view_as


class FunctionCtx:
    """What `forward` leaves for `backward`. Anything but a tensor can be set as an attribute."""

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self._to_save: tuple[Tensor | None, ...] = ()
        self._dirty: tuple[Tensor, ...] = ()
        self._non_differentiable: tuple[Tensor, ...] = ()
        self._materialize_grads = True
        self._call: Callable[[], CallNode | None] | None = None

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
            if not (among(tensor, args) and among(tensor, outputs)):
                raise RuntimeError(
                    f"{cls.__name__} marked a tensor as dirty that is not both an input and an "
                    "output"
                )
            writes.check_writable(tensor, recorded=edges is not None)
            tensor._version_counter[0] += 1
        call = None if edges is None else CallNode(cls, ctx, edges, args, outputs)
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


def _connect(
    output: Any, place: int, call: CallNode | None, ctx: FunctionCtx, others: Sequence[Any]
) -> Any:
    """Return what the caller gets for one output of `forward`."""
    if not isinstance(output, Tensor):
        return output
    dirty, before = among(output, ctx._dirty), output._edge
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
        OutputNode(call, place, result)
        if dirty:
            writes.announce(result, before)
    elif call is not None and dirty:
        result._edge, result._requires_grad = None, False
    return result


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
