"""Declaring an op whose result and gradients are each one planned call."""

from __future__ import annotations

import operator
from functools import cache, partial
from typing import Any

import numpy as np

from tinygrad_lite.core.definitions import by_definition
from tinygrad_lite.core.op import Function, Op
from tinygrad_lite.core.plan import Wanted
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.routine import Routine


class _Immediate:
    """Does at once what a `Planner` would note down."""

    empty, constant = staticmethod(memory.empty), staticmethod(np.array)
    launch: Any = operator.call


def planned_op(
    name: str,
    definition: Function,
    plan: Function,
    plan_gradients: Function,
    check: Function | None = None,
    kept: bool = True,
) -> Op:
    """Make an op that falls back on its definition wherever a plan declines.

    `plan(planner, wanted, *inputs)` returns the result and then the residuals.
    `plan_gradients(wanted, planner, *grads, *residuals, *inputs)` gets a gradient or None for
    each output, and returns those of the inputs. Plans that would seldom be used twice are not
    `kept`: they run on the arrays themselves, and launch as they go.
    """

    def routine(function: Function) -> Routine[Any]:
        return Routine(plan=function) if kept else Routine(driver=partial(function, _Immediate))

    @cache
    def gradients(wanted: Wanted) -> Routine[Any]:
        return routine(partial(plan_gradients, wanted))

    def pullback(wanted: Wanted, inputs: Any, residuals: Any, grad: Any) -> Any:
        grads = grad if isinstance(grad, (list, tuple)) else [grad]
        found = gradients(wanted)(*grads, *residuals, *inputs)
        return found or by_definition(op, wanted, *inputs)[1](grad)  # type: ignore[misc]

    op = Op(name, routine(plan), definition=definition, pullback=pullback, check=check)
    return op
