"""The step in front of a plan that takes ops on batched tensors to ops on whole ones."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tinygrad_lite._batching.levels import (
    BatchedArray,
    BatchedValueError,
    Level,
    innermost,
    level_of,
    looped,
)
from tinygrad_lite._batching.rules import norm_then_affine, rule_for
from tinygrad_lite.core import definitions
from tinygrad_lite.core.builtin_ops import ADD_AT, CAST, COPY_LIKE, SCATTER, SUM_TO
from tinygrad_lite.core.definitions import as_outputs
from tinygrad_lite.core.graph import Edge, Node, edge_or_none
from tinygrad_lite.core.modes import mode, quiet, set_grad_enabled
from tinygrad_lite.core.observers import observed_by, observing
from tinygrad_lite.core.op import Function, Op, apply, mark_as_view
from tinygrad_lite.core.plan import OUT, REDIRECTS, Plan, rules_for
from tinygrad_lite.core.state import TensorState, layout_of, wrap

_NORMS = ("layer_norm", "rms_norm", "group_norm", "instance_norm")


class BatchedPlan(Plan):
    """Checks, promotes and records an op as for one example, and runs it for all."""

    def __init__(self, op: Op, arguments: Sequence[Any]) -> None:
        self.op, self._rule = op, rule_for(op)
        self._checked = op.check and op.check(*arguments)
        self._casts = _casts(op, arguments)
        tensors = [isinstance(x, TensorState) for x in arguments]
        self.rules = rules_for(op, len(arguments))
        self.differentiable = tensors if op.definition else list(map(bool, self.rules))
        self.wanted = tuple(
            tensor and can and x._requires_grad and mode.grad_enabled
            for x, tensor, can in zip(arguments, tensors, self.differentiable, strict=True)
        )
        self.positions = [position for position, wanted in enumerate(self.wanted) if wanted]
        if self.positions:
            self._plan_saving(tensors, [getattr(x, "_array", x) for x in arguments])

    def __call__(self, *arguments: Any) -> Any:
        """Return the op's result, batched at the innermost level among the arguments."""
        op, casts = self.op, self._casts
        if casts:
            return apply(
                op,
                *(
                    apply(CAST, x, casts[at]) if at in casts else x
                    for at, x in enumerate(arguments)
                ),
            )
        level = innermost(arguments)
        wholes, mapped = level.opened(arguments)
        if op.writes and not all(mapped[at] or wholes[at] is None for at in op.writes):
            raise RuntimeError(
                f"vmap: {op.name} would write a batched value into a tensor that all examples "
                "share; compute out of place, or make the target with new_zeros or zeros_like of "
                "a batched tensor"
            )
        pullback = None
        if op.definition and self._rule and self.positions and self._keeps_kernels(wholes, mapped):
            result, pullback = definitions.vjp(
                lambda *given: self._run(level, given, mapped), wholes, self.wanted
            )
        elif op.definition is None:
            result = self._run(level, wholes, mapped)
        elif not self._rule or (result := self._rule(op, level.size, wholes, mapped)) is None:
            with contextlib.suppress(BatchedValueError), observing(level):  # it may read values
                return self._by_definition(arguments)
            result = looped(op, level.size, wholes, mapped)
        if result is None:
            return None

        if op.writes:
            out = arguments[op.writes[0]]
        elif type(result) is tuple:
            out = tuple(wrap(BatchedArray(x._array, level), x._version_counter) for x in result)
        else:
            out = wrap(BatchedArray(result._array, level), result._version_counter)
            if op.view and (result._view is not None or not level.size):
                mark_as_view(out, arguments[0])
        if self.positions:
            values = [x._array if isinstance(x, TensorState) else x for x in arguments]
            self.record(arguments, values, out, op.definition and (level, pullback))
            for tensor in as_outputs(out):
                if tensor._edge is not None:
                    level.beneath[tensor._edge[0]] = list(map(edge_or_none, as_outputs(result)))
        return out

    def _run(self, level: Level, wholes: Sequence[Any], mapped: list[bool]) -> Any:
        result = self._rule and self._rule(self.op, level.size, list(wholes), mapped)
        return looped(self.op, level.size, wholes, mapped) if result is None else result

    def _by_definition(self, arguments: Sequence[Any]) -> Any:
        # The caller may write to a result, which the definition may have saved or been given.
        result = self.op.definition(*arguments)  # type: ignore[misc]
        return tuple(x.clone() for x in result) if isinstance(result, tuple) else result.clone()

    def _keeps_kernels(self, wholes: Sequence[Any], mapped: Sequence[bool]) -> bool:
        """Tell whether the whole tensors' gradients are just those of the examples, stacked."""
        return all(mapped[at] for at in self.positions) and innermost(wholes) is None

    def pull_back(
        self, node: Node, grad: Any, edges: Sequence[Edge], on_tensors: bool
    ) -> Sequence[Any]:
        """Differentiate as for one example. The ops that this applies are batched in turn."""
        if not on_tensors:
            raise RuntimeError("vmap: a batched tensor was differentiated after its vmap returned")
        if self.op.definition is not None and not mode.grad_enabled and type(grad) is not list:
            level, pullback = node.saved[OUT]
            if pullback and level_of(grad) in (level, None):
                if level_of(whole := level.expanded(grad)) is None:
                    with observed_by():
                        parts = pullback(whole)
                    return [x if x is None else wrap(BatchedArray(x, level)) for x in parts]
        return super().pull_back(node, grad, edges, True)


def _casts(op: Op, arguments: Sequence[Any]) -> dict[int, np.dtype[Any]]:
    """Promote as for one example, in which a 0-d tensor counts for less than it would as a row."""
    if op.promotion is None or op.writes:
        return {}
    arrays = {at: x._array for at, x in enumerate(arguments) if isinstance(x, TensorState)}
    values = list(arguments)
    for at, array in arrays.items():
        values[at] = np.zeros((1,) * array.ndim, array.dtype)
    quiet().run(op.promotion, values)
    if len({array.dtype for array in arrays.values()}) == 1:
        return {}
    found = {at: getattr(values[at], "dtype", array.dtype) for at, array in arrays.items()}
    return {at: dtype for at, dtype in found.items() if dtype != arrays[at].dtype}


def _add_at(total: Any, values: Any, where: Any, lookup: Any) -> Any:
    """Add out of place, as the sum so far may be shared by examples whose parts differ."""
    return total + SCATTER(values, total._array.shape, where, lookup)


def _redirect(op: Op, arguments: Sequence[Any]) -> Function | None:
    if innermost(arguments) is None:
        return None
    if op is COPY_LIKE:  # which fills in `grad`
        raise RuntimeError("vmap: backward() cannot store a gradient per example; use func.grad")
    if op is ADD_AT:
        return _add_at
    plan = BatchedPlan(op, arguments)  # which checks the arguments
    if op.name in _NORMS and any(x is not None for x in arguments[1:3]):
        return functools.partial(norm_then_affine, op)
    return plan


REDIRECTS.append(_redirect)


def mirror(node: Node, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
    """Enter the node of a custom Function, if it is batched, in the whole tensors' graph too."""
    if (level := innermost(outputs)) is None:
        return
    wholes, mapped = level.opened(inputs)
    results = [
        level.expanded(wrap(x._array)) if isinstance(x, TensorState) else None for x in outputs
    ]
    if any(getattr(x, "_edge", None) and level_of(x) is not level for x in outputs):
        raise RuntimeError(f"vmap: {node.name()} needs all its outputs batched, or none")
    edges = [edge_or_none(x) if isinstance(x, TensorState) else None for x in wholes]
    layouts: Any = [x if x is None else layout_of(x) for x in results]
    twin = Node(_Mirrored(level, node, mapped, inputs), edges, [], list(node.watched), layouts)
    level.beneath[node] = [(twin, output) for output in range(len(outputs))]
    mirror(twin, wholes, results)


class _Mirrored:
    """The derivative of whole tensors that runs one example's, batched."""

    def __init__(self, level: Level, node: Node, mapped: list[bool], inputs: Any) -> None:
        self.name, self.differentiable = node.name(), node.derivative.differentiable
        self._level, self._node, self._mapped = level, node, mapped
        self._shapes = [x._array.shape if isinstance(x, TensorState) else () for x in inputs]

    def pull_back(self, node: Node, grad: Any, edges: Sequence[Edge], on_tensors: bool) -> Any:
        level, parts = self._level, []
        grads = [
            x if x is None else level.batched(x if on_tensors else wrap(x))
            for x in as_outputs(grad)
        ]
        with set_grad_enabled(on_tensors and mode.grad_enabled):
            with observing(level):
                given = grads if type(grad) is list else grads[0]
                found = self._node.derivative.pull_back(self._node, given, edges, True)
            for part, shape, mapped in zip(found, self._shapes, self._mapped, strict=True):
                if part is not None:
                    part = level.expanded(SUM_TO(part, shape) if part.shape != shape else part)
                    part = part.clone() if mapped else part.sum(0)
                parts.append(part if part is None or on_tensors else part._array)
        return parts
