"""Differentiating a function, which is how an op's definition stands in for its kernel."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tinygrad_lite.core.backward import edge_of, propagate
from tinygrad_lite.core.builtin_ops import ALIAS
from tinygrad_lite.core.modes import enable_grad, mode, no_grad
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.plan import Wanted
from tinygrad_lite.core.state import wrap
from tinygrad_lite.kernels.elementwise.symbols import Symbol
from tinygrad_lite.kernels.movement import copies


def vjp(
    function: Callable[..., Any], arguments: Sequence[Any], wanted: Sequence[bool]
) -> tuple[Any, Callable[..., list[Any]]]:
    """Return `function(*arguments)`, a tensor or several, and `pullback(grad, create_graph)`.

    That takes the result's gradient, or a list of them, to the vector-Jacobian product for each
    wanted argument, or None where there is no dependence. It gives tensors under `create_graph`,
    and otherwise arrays.
    """
    inputs = list(arguments)
    stops: list[Any] = [None] * len(arguments)
    with enable_grad():
        for position in itertools.compress(itertools.count(), wanted):
            # Each gets an edge of its own, or one that is given twice would count twice.
            tensor = inputs[position]
            own = apply(ALIAS, tensor) if tensor.requires_grad else tensor.detach().requires_grad_()
            inputs[position], stops[position] = own, edge_of(own)
        result = function(*inputs)
    edges = [edge_of(out) if out.requires_grad else None for out in as_outputs(result)]
    targets = {stop for stop in stops if stop is not None}

    def pullback(grad: Any, create_graph: bool = False) -> list[Any]:
        pairs = zip(edges, as_outputs(grad), strict=False)
        seeds = [(edge, part) for edge, part in pairs if edge is not None and part is not None]
        sums = propagate(seeds, True, create_graph, targets, final=True)
        return [sums[stop][0] if stop in sums else None for stop in stops]

    return result, pullback


def as_outputs(value: Any) -> Sequence[Any]:
    """Return one result, or several, as a sequence."""
    return value if isinstance(value, tuple | list) else [value]


def by_definition(op: Op, wanted: Wanted, *values: Any) -> tuple[Any, Callable[..., Any] | None]:
    """Return what the op's kernel would have, had it not declined."""
    assert op.definition is not None
    arguments = [wrap(x) if type(x) in (np.ndarray, Symbol) else x for x in values]
    if any(wanted):
        result, pullback = vjp(op.definition, arguments, wanted)
    else:
        with no_grad():
            result, pullback = op.definition(*arguments), None
    # The caller may write to a result, which the definition may have saved or even been given.
    arrays = [out._array for out in as_outputs(result)]
    arrays = [x if type(x) is Symbol else copies.duplicate(x) for x in arrays]
    return tuple(arrays) if isinstance(result, tuple) else arrays[0], pullback


def differentiate(op: Op, wanted: Wanted, grad: Any, arguments: Sequence[Any]) -> list[Any]:
    """Return the gradients of an op's arguments as tensors, which can be differentiated in turn."""
    grads = as_outputs(grad)
    found: Any = iter(apply(_derivative(op, wanted, len(grads)), *grads, *arguments))
    return [next(found) if each else None for each in wanted]


@functools.lru_cache(maxsize=256)
def _derivative(op: Op, wanted: Wanted, outputs: int) -> Op:
    """Make the op that takes the gradients of `op`'s outputs, and its arguments, to theirs."""

    def definition(*given: Any) -> tuple[Any, ...]:
        assert op.definition is not None
        grads, arguments, recorded = given[:outputs], given[outputs:], mode.grad_enabled
        found = vjp(op.definition, arguments, wanted)[1](grads, recorded)
        return tuple(
            x.new_zeros(x.shape) if part is None else part if recorded else wrap(part)
            for x, part in itertools.compress(zip(arguments, found, strict=True), wanted)
        )

    return Op(f"{op.name}_backward", definition=definition)
