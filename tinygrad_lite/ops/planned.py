"""Declaring an op whose result and gradients are each one planned call."""

from __future__ import annotations

import functools
from typing import Any

from tinygrad_lite.core.definitions import by_definition
from tinygrad_lite.core.op import Function, Op
from tinygrad_lite.core.plan import Wanted
from tinygrad_lite.kernels.runtime.routine import Routine


def planned_op(
    name: str,
    definition: Function,
    plan: Function,
    plan_gradients: Function,
    check: Function | None = None,
) -> Op:
    """Make an op that falls back on its definition wherever a plan declines.

    `plan(planner, wanted, *inputs)` returns the result and then the residuals.
    `plan_gradients(wanted, planner, *grads, *residuals, *inputs)` gets a gradient or None for
    each output, and returns those of the inputs.
    """

    @functools.cache
    def gradients(wanted: Wanted) -> Routine[Any]:
        return Routine(plan=functools.partial(plan_gradients, wanted))

    def pullback(wanted: Wanted, inputs: Any, residuals: Any, grad: Any) -> Any:
        grads = grad if isinstance(grad, (list, tuple)) else [grad]
        found = gradients(wanted)(*grads, *residuals, *inputs)
        return found or by_definition(op, wanted, *inputs)[1](grad)  # type: ignore[misc]

    op = Op(name, Routine(plan=plan), definition=definition, pullback=pullback, check=check)
    return op
