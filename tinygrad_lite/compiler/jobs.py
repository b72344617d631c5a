"""The functions that steps call, where an op's own forward or rule is not enough."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.compiler.trace import duplicate
from tinygrad_lite.core import backward as engine, builtin_ops
from tinygrad_lite.core.builtin_ops import CAST, SUM_TO, Deferred, Scattered
from tinygrad_lite.core.definitions import Fused, FusedNode, Pullback
from tinygrad_lite.core.modes import enable_grad, listening, mode, set_grad_enabled
from tinygrad_lite.core.op import Op
from tinygrad_lite.core.state import wrap
from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.elementwise.formula import can_loop
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.kernels.tape import spoil
from tinygrad_lite.ops import (
    conversion,
    counting,
    indexing,
    joining,
    products,
    reductions,
    repeating,
    reshaping,
)

# Under a tape, these make views or launch kernels, and never write to an array with NumPy.
TAPED = frozenset(
    {builtin_ops.BROADCAST_TO, builtin_ops.INDEX, CAST, SUM_TO, conversion.CLONE}
    | {reshaping.RESHAPE, reshaping.SQUEEZE, reshaping.UNSQUEEZE}
    | {reshaping.PERMUTE, reshaping.TRANSPOSE, reshaping.T, joining.CAT, joining.STACK}
    | {products.MATMUL, products.LINEAR, products.MATVEC, reductions.SUM, reductions.MEAN}
    | {builtin_ops.SCATTER}
)
_COUNTING = frozenset(
    {counting.NONZERO, counting.BINCOUNT, counting.DISTINCT, counting.MEMBERS, repeating.OWNERS}
)


def shape_depends_on_values(op: Op, values: Sequence[Any]) -> bool:
    """Tell whether other values of the same shapes could give a result of another shape."""
    if op is indexing.POSITIONS:
        return any(index.dtype.kind in "bu" for index in values[1:])
    return op in _COUNTING or (op.name == "one_hot" and values[1] == -1)


def suits_loop(values: Sequence[Any]) -> bool:
    """Tell whether the pointwise loop takes these operands as they are."""
    widths = {x.itemsize for x in values if isinstance(x, ndarray) and x.dtype.kind == "f"}
    return can_loop(values) and len(widths) == 1


def forward_of(
    op: Op, values: Sequence[Any], result: Array
) -> tuple[Callable[..., Any], dict[str, bool]]:
    """Return the function and the traits of the step that applies an op."""
    if op in (CAST, conversion.CLONE) and values[0].dtype == result.dtype:
        if values[0].strides == result.strides:
            return duplicate, {"taped": True}
    if isinstance(op, Pointwise) and suits_loop(values):
        return op.forward, {"taped": True, "pointwise": True}
    return op.forward, {"taped": op in TAPED, "pure": op in TAPED}


def assign(target: Array, value: Any, index: Any) -> None:
    """Do `target[index] = value`."""
    region = target[index]
    if not np.may_share_memory(region, target) or np.ndim(value) > region.ndim:
        spoil()
        target[index] = value
    else:
        copies.write(region, duplicate(value) if np.may_share_memory(region, value) else value)


def add_at(target: Array, value: Array, index: Any) -> None:
    """Do `target[index] += value`, for a tuple `index`. Repeated positions add up."""
    Scattered(value, index).add_to(target)


class Sparse(NamedTuple):
    """A scattered gradient that a step made, and its slot."""

    slot: int
    gradient: Scattered


def add_sparse(target: Array, gradient: Scattered) -> None:
    """Add to a C-contiguous array in place."""
    gradient.add_to(target)


def evaluate(operation: Fused, wanted: Any, *values: Any) -> tuple[Array, Any]:
    """Return a fused operation's value and pullback. `wanted` stands in for its edges."""
    if settings.enabled or operation.always:
        if (result := operation.kernel(wanted, *values)) is not None:
            return result
    spoil()
    arguments = [wrap(value) if type(value) is ndarray else value for value in values]
    for argument, want in zip(arguments, wanted or (), strict=False):
        if want:
            argument.requires_grad_()
    with set_grad_enabled(wanted is not None):
        out = operation.definition(*arguments)

    def pullback(grad: Array) -> list[Any]:
        sums = engine.propagate([(out._edge, grad)] if out._edge else [], False, False)
        return [sums.get(x, (None,))[0] if isinstance(x, Tensor) else None for x in arguments]

    return duplicate(out._array), pullback


def pull(pullback: Pullback, grad: Array) -> Sequence[Any]:
    """Call the pullback that `evaluate` returned."""
    return [part.make() if type(part) is Deferred else part for part in pullback(grad)]


def gradient_at(place: int, shape: Any, dtype: np.dtype[Any], grads: Sequence[Any]) -> Array:
    """Pick one of a pullback's results, in the same form whether kernel or definition made it."""
    part = grads[place]
    if part is None or type(part) is Scattered:
        spoil()
        zeros = copies.zeros(shape, dtype)
        return zeros if part is None else part.add_to(zeros)
    array = np.asarray(part)
    array = array if array.shape == shape else SUM_TO(array, shape)
    return array if array.dtype == dtype else copies.copy(array, dtype)


def fused_derivatives(node: FusedNode, grad: Tensor, edges: Sequence[Any]) -> list[Any]:
    """Differentiate under `create_graph`. A definition branches on values, so it stays whole."""
    arguments = list(node.saved[0])
    for place, counter, _ in node.watched:
        arguments[place] = node.revive(place, arguments[place], counter)
    return [
        None if edge is None else _derivative(node.operation, place).apply(grad, *arguments)
        for place, edge in enumerate(edges)
    ]


@functools.lru_cache(maxsize=256)
def _derivative(operation: Fused, place: int) -> Fused:
    def definition(grad: Tensor, *arguments: Any) -> Any:
        given, recorded = arguments[place], mode.grad_enabled
        with enable_grad(), listening(None):
            # A node of its own, at which differentiation can stop.
            own = CAST(
                given if given.requires_grad else given.detach().requires_grad_(),
                given._array.dtype,
            )
            out = operation.definition(*arguments[:place], own, *arguments[place + 1 :])
        seeds = [] if out._edge is None else [(out._edge, grad if recorded else grad._array)]
        found = engine.propagate(seeds, True, recorded, {own._edge}).get(own._edge)
        if found is None:
            return given.new_zeros(given.shape)
        return found[0] if recorded else wrap(found[0])

    return Fused(f"{operation.name}_backward", definition, lambda *_: None)
