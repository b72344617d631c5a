"""Ops on meta tensors, which work out only the shapes and dtypes of their results."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.lib.stride_tricks import as_strided

from tinygrad_lite.core.backward import edge_of
from tinygrad_lite.core.builtin_ops import ASSIGN, CAST
from tinygrad_lite.core.dtypes import FLOATING, is_half
from tinygrad_lite.core.graph import Node
from tinygrad_lite.core.meta import MetaArray, is_meta, meta_like
from tinygrad_lite.core.modes import mode, no_grad
from tinygrad_lite.core.op import Function, Op, apply, mark_as_view, wrap_result
from tinygrad_lite.core.plan import REDIRECTS, parameters_of, rules_for
from tinygrad_lite.core.state import TensorState, layout_of, mark_written, wrap
from tinygrad_lite.kernels.elementwise.formula import Formula
from tinygrad_lite.kernels.runtime.buffers import Buffer, UnplannableError
from tinygrad_lite.kernels.runtime.memory import inverse
from tinygrad_lite.kernels.runtime.planner import Planner
from tinygrad_lite.ops.conversion import CLONE
from tinygrad_lite.ops.formats import ARRANGE
from tinygrad_lite.ops.generator import Generator
from tinygrad_lite.ops.half_precision import widened
from tinygrad_lite.ops.reshaping import REINTERPRET, RESHAPE

_SAME_SHAPE = frozenset({"cumprod", "cumsum", "flip", "roll", "tril", "triu"})
_MOST_REHEARSED = 1 << 26  # elements in an input


class _NoValues(NamedTuple):
    """The derivative of an op on meta tensors. It is recorded, but cannot run."""

    name: str
    differentiable: Sequence[bool]

    def pull_back(self, *arguments: Any) -> NoReturn:
        raise NotImplementedError("backward needs values, and tensors on the meta device have none")


def _record(op: Op, arguments: Sequence[Any], outputs: Sequence[Any]) -> None:
    rules = [True] * len(arguments) if op.definition else rules_for(op, len(arguments))
    pairs = zip(arguments, rules, strict=True)
    edges = [edge_of(x) if rule and getattr(x, "requires_grad", 0) else None for x, rule in pairs]
    if any(edge is not None for edge in edges):
        derivative = _NoValues(f"{op.name.title().replace('_', '')}Backward0", rules)
        node = Node(derivative, edges, [], [], layouts := list(map(layout_of, outputs)))
        for position, out in enumerate(outputs):
            if layouts[position].is_floating:
                node.attach(out, position)


def _redirect(op: Op, arguments: Sequence[Any]) -> Function | None:
    arrays = [x._array for x in arguments if isinstance(x, TensorState)]
    if not any(map(is_meta, arrays)):
        return None
    if op.writes and not is_meta(arguments[op.writes[0]]._array):
        next(filter(is_meta, arrays)).tolist()  # raises
    # As in PyTorch, single numbers, indices and the source of a copy may come from the CPU.
    pointwise = isinstance(op.forward, Formula) or op.writes
    for array in arrays if op is not ASSIGN else ():
        if not is_meta(array) and array.ndim and (pointwise or array.dtype.kind in FLOATING):
            raise RuntimeError(
                f"{op.name}: expected all tensors to be on the same device, but found meta and cpu"
            )
    if op.sized_by_values and op.sized_by_values(*(getattr(x, "_array", x) for x in arguments)):
        raise NotImplementedError(
            f"{op.name}: values decide the result's shape, and a meta tensor has none"
        )
    if op.check is not None:
        op.check(*arguments)
    return functools.partial(_run, op)


def _run(op: Op, *arguments: Any) -> Any:
    if op.writes:
        for position in op.writes:
            mark_written(arguments[position])
        out = arguments[op.writes[0]]
    elif not op.view:
        out = wrap_result(_result(op, arguments))
    elif (view := _view(op, source := arguments[0]._array, arguments[1:])) is not None:
        mark_as_view(out := wrap(view), arguments[0])
    else:
        out = wrap(_view(op, MetaArray(source.shape, source.dtype), arguments[1:]))
    if mode.grad_enabled and out is not None:
        _record(op, arguments, out if type(out) is tuple else [out])
    return out


def _view(op: Op, x: MetaArray, options: Sequence[Any]) -> MetaArray | None:
    """Take a view, or return None for a reshaping that has to copy."""
    try:
        if op is not RESHAPE:
            view = op.forward(x.outline(), *options)
        else:
            shape = np.empty(x.shape, np.dtype([])).reshape(*options).shape
            if x.flags.c_contiguous:
                return MetaArray(shape, x.dtype)
            try:
                view = x.outline().reshape(shape, copy=False)
            except ValueError:
                return None
    except ValueError as error:
        raise RuntimeError(f"{op.name}: {error}") from None
    return MetaArray(view.shape, x.dtype, view.strides)


def _result(op: Op, arguments: Sequence[Any]) -> Any:
    x: Any = getattr(arguments[0], "_array", None)
    if op is CAST:
        return MetaArray(x.shape, arguments[1])
    if op.name == "to_copy" and isinstance(arguments[-1], np.dtype):
        return meta_like(x, arguments[-1])
    if op is ARRANGE:
        return MetaArray(x.transpose(arguments[1]).shape, x.dtype).transpose(inverse(arguments[1]))
    if op is CLONE:
        return meta_like(x, x.dtype)
    if op is REINTERPRET:
        return _hollowed(wrap(np.empty(x.shape[-1:], x.dtype).view(arguments[1])), x.shape[:-1])
    if isinstance(op.forward, Formula) or op.name in _SAME_SHAPE:
        shapes = [x._array.shape for x in arguments if isinstance(x, TensorState)]
        try:
            shape = np.broadcast_shapes(*shapes)
        except ValueError as error:
            raise RuntimeError(f"{op.name}: {error}") from None
        return MetaArray(shape, _rehearse(op, arguments, shrunk=True)._array.dtype)
    if op.routine.plan is not None:
        with contextlib.suppress(UnplannableError, ValueError):
            return _planned(op, arguments)
    if op.definition is not None:
        with contextlib.suppress(RuntimeError), no_grad():  # it may read values
            return _hollowed(op.definition(*arguments))
    return _hollowed(_rehearse(op, arguments))


class _Sketcher(Planner):
    """Hands out buffers that have no memory behind them, and drops the launches."""

    def empty(self, shape: Sequence[int], dtype: np.dtype[Any]) -> Any:
        dense = MetaArray(shape, np.dtype(dtype))
        array = as_strided(np.empty(1, dtype), shape, dense.strides)  # a buffer never reads it
        return Buffer(self, array, 0, array)

    def launch(self, *arguments: Any, **options: Any) -> None:
        pass


def _planned(op: Op, arguments: Sequence[Any]) -> Any:
    """Ask an op's kernels what they would return. They see half precision as float32."""
    sketcher, values = _Sketcher(), [getattr(x, "_array", x) for x in arguments]
    held = [at for at, x in enumerate(arguments) if isinstance(x, TensorState)]
    halves = {values[at].dtype for at in held if is_half(values[at].dtype)}
    if halves and len({values[at].dtype for at in held if values[at].dtype.kind in FLOATING}) > 1:
        raise UnplannableError("the result's dtype is not evident")
    for at in held:
        values[at] = np.zeros((1,) * values[at].ndim, widened(values[at].dtype))
    if op.promotion is not None:
        op.promotion(values)
    for at in held:
        values[at] = sketcher.empty(arguments[at]._array.shape, values[at].dtype)
    if op.definition is None:
        result = op.routine._stated(sketcher, values)
    else:
        result = op.routine._stated(sketcher, [(False,) * len(values), *values])[0]

    def hollowed(x: Any) -> Any:
        return MetaArray(x.shape, min(halves) if halves and x.dtype == np.float32 else x.dtype)

    return tuple(map(hollowed, result)) if type(result) is tuple else hollowed(result)


def _hollowed(result: Any, leading: tuple[int, ...] = ()) -> Any:
    if type(result) is tuple:
        return tuple(map(_hollowed, result))
    return None if result is None else MetaArray(leading + result.shape, result._array.dtype)


def _rehearse(op: Op, arguments: Sequence[Any], shrunk: bool = False) -> Any:
    """Run an op on tensors that repeat one number, and with `shrunk` hold it only once."""

    def stand_in(x: Any) -> Any:
        if not isinstance(x, TensorState):
            return x
        array = x._array
        if not shrunk and array.size > _MOST_REHEARSED:
            raise NotImplementedError(
                f"{op.name} takes up to {_MOST_REHEARSED} elements on meta, got {array.size}"
            )
        if op.name.startswith("linalg") and array.ndim > 1:  # so that it is not singular
            return wrap(np.broadcast_to(np.eye(*array.shape[-2:], dtype=array.dtype), array.shape))
        value = np.array(shrunk or array.dtype.kind in FLOATING, array.dtype)  # 0 is a valid index
        return wrap(np.broadcast_to(value, (1,) * array.ndim if shrunk else array.shape))

    given = list(map(stand_in, arguments))
    if op.draws:
        # The user's stream has to stay where it is.
        given[parameters_of(op.routine.plain)["generator"]] = Generator()
    with no_grad():
        return apply(op, *given)


REDIRECTS.insert(0, _redirect)
