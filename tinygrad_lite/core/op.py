"""Declaring an operation, and applying it to tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy import ndarray

from tinygrad_lite.core.modes import mode, quiet
from tinygrad_lite.core.plan import Plan
from tinygrad_lite.core.state import TensorState, View, layout_of, mark_written, wrap
from tinygrad_lite.kernels.elementwise.symbols import Symbol
from tinygrad_lite.kernels.runtime import plans
from tinygrad_lite.kernels.runtime.memory import overlaps
from tinygrad_lite.kernels.runtime.routine import Routine

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

Function = Callable[..., Any]
KernelResult = tuple[Any, Function] | None  # a value and its pullback, or None to decline
# Casts a list of operands in place. It returns True if the types alone settled how, so that
# a plan may repeat the casts whatever the numbers are.
Promotion = Callable[[list[Any]], Any]

_WANTED = object()  # in a signature, follows a tensor that gets a gradient
_new_tuple = tuple.__new__  # makes a named tuple in a third of the time


class BadValueError(ValueError):
    """A ValueError that `apply` lets through as it is."""


def always(*values: Any) -> bool:
    """Serve as `sized_by_values` for an op such as `nonzero`."""
    return True


class Op:
    """An operation: a function on arrays, and a way to differentiate it.

    **With `rules`**, one for each input, `forward(*inputs)` returns the result. A rule's first
    parameter is the output's gradient. The others say by name what must be saved for it: a
    parameter of `forward` such as `x`, only its shape as `x_shape`, or `out`. The rule for
    `*inputs` serves each of them, and may ask for `position` to learn which. Rules use only
    operators, methods and ops that arrays and tensors share. Run on arrays they are fast, and on
    tensors they are recorded, which yields every higher order. The engine undoes broadcasting.

    **With a `definition`**, written in differentiable ops, that gives the values and every
    derivative. `forward(wanted, *inputs)` is then a shortcut, which returns None to decline, or
    the result and a function from its gradient to those of the inputs. That is called once at
    most, and must not read the result. A planned `forward` returns arrays, its *residuals*, in
    the function's place, and `pullback(wanted, inputs, residuals, grad)` finishes the work.

    A `forward` that is a `Routine` has kernels. One that returns a tuple has several outputs.
    `promotion` casts the operands. `check(*arguments)` raises for bad shapes, dtypes or options,
    and runs once for each signature, so it must not read values. A rule may ask for what it
    returned, as `checked`.
    """

    def __init__(
        self,
        name: str,
        forward: Function | None = None,
        rules: Sequence[Function | None] = (),
        promotion: Promotion | None = None,
        *,
        definition: Function | None = None,
        pullback: Function | None = None,
        check: Function | None = None,
        view: bool = False,  # the result may share memory with the first input
        writes: Sequence[int] = (),  # it overwrites these inputs, and the first is its result
        draws: bool = False,  # it takes random numbers
        sized_by_values: Function | None = None,  # tells if these inputs' values set its shape
        needs_tensor: bool = True,
    ) -> None:
        self.name, self.rules, self.promotion = name, rules, promotion
        self.forward: Function = forward or Routine()
        self.definition, self.pullback, self.check = definition, pullback, check
        self.view, self.writes, self.draws = view, writes, draws
        self.sized_by_values, self.needs_tensor = sized_by_values, needs_tensor
        self.routine = self.forward if isinstance(self.forward, Routine) else Routine(self.forward)
        # Options are part of the signature only if planning reads them.
        self.keys_options = check is not None or self.routine.plan is not None
        self.operand_types = self.routine.operand_types

    def __call__(self, *arguments: Any) -> Any:
        """Run on tensors or on bare arrays, as a rule needs to."""
        for argument in arguments:
            if type(argument) is not ndarray and isinstance(argument, TensorState):
                return apply(self, *arguments)
        return self.forward(*arguments)

    def __repr__(self) -> str:
        return f"Op({self.name!r})"


def apply(op: Op, *arguments: Any) -> Tensor:
    """Run an op on tensors, and record it if any of them requires a gradient."""
    if observers := mode.observers:
        mode.observers = observers[:-1]  # so that the observer can hand the call on to the next
        try:
            return observers[-1].apply(op, arguments)  # type: ignore[no-any-return]
        finally:
            mode.observers = observers

    # Walk down to the plan for this signature, taking the arrays out of the tensors on the way.
    branch, values = plans.root[op], []
    for argument in arguments:
        if isinstance(argument, TensorState):
            values.append(argument._array)
            branch = branch[argument._layout or layout_of(argument)]
            view = argument._view
            if view is not None and view.base._edge is not view.base_edge:
                _refresh(argument)
            if argument._requires_grad and mode.grad_enabled:
                branch = branch[_WANTED]
        else:
            values.append(argument)
            branch = branch[kind := type(argument)]
            if kind is ndarray or kind is Symbol:
                branch = branch[layout_of(wrap(argument))]
            elif op.keys_options and kind not in op.operand_types:
                whole = kind in plans.WHOLE
                branch = branch[argument] if whole else plans.by_option(branch, argument)
    plan = branch.get(None)
    if plan is None:
        plan = branch[None] = Plan(op, arguments)
    if plan.redirect is not None:
        return plan.redirect(*arguments)  # type: ignore[no-any-return]

    if plan.promote is not None:
        plan.promote(values)
    try:
        result = quiet().run(plan.run, *values) if plan.uses_numpy else plan.run(*values)
        layout = plan.layout
        if result is None and plan.fallback is not None:
            result, layout = quiet().run(plan.fallback, *values), None
    except ValueError as error:  # NumPy's word for shapes that do not fit
        if op.definition is not None or isinstance(error, BadValueError):
            raise
        raise RuntimeError(f"{op.name}: {error}") from None

    residuals = None
    if op.definition is not None:
        result, residuals = result[0], result[1:]
    if op.writes:
        for position in op.writes:
            mark_written(arguments[position])
        out = arguments[op.writes[0]]
    elif type(result) is ndarray:
        out = wrap(result)
        out._layout = layout
        if op.view and (result.base is values[0] or overlaps(result, values[0])):
            mark_as_view(out, arguments[0])
    else:
        out = wrap_result(result)
    if plan.positions:
        plan.record(arguments, values, out, residuals)
    return out  # type: ignore[no-any-return]


def wrap_result(result: Any) -> Any:
    """Return the tensor for a NumPy scalar or a symbol, the tensors for a tuple, or None."""
    if type(result) is tuple:
        return tuple(map(wrap_result, result))
    if result is None:
        return None
    return wrap(np.asarray(result) if isinstance(result, np.generic) else result)


def _refresh(view: TensorState) -> None:
    from tinygrad_lite.core.views import refresh_view  # which is itself written in ops

    refresh_view(view)


def mark_as_view(out: Tensor, source: Tensor) -> None:
    """Note that `out` lies in the memory of `source`."""
    out._version_counter, view = source._version_counter, source._view
    if view is None:
        out._view = _new_tuple(View, (source, source._edge, source._array, mode.grad_enabled))
    else:
        out._view = view._replace(tracked=False) if view.tracked > mode.grad_enabled else view
