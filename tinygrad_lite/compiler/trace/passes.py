"""Doing less than was recorded: constants are worked out, dead work dropped, and chains fused."""

from __future__ import annotations

import dataclasses
import functools
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import Any

from tinygrad_lite.compiler.trace.steps import Layout, Step, Trace, moving_axes
from tinygrad_lite.kernels.elementwise.formula import Formula
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.movement.copies import duplicate
from tinygrad_lite.kernels.runtime.memory import axis_order, inverse

_MOST_FUSED_OPERANDS, _MOST_FUSED_STEPS = 8, 32


def fold_constants(trace: Trace, handed_out: Collection[int]) -> dict[int, Any]:
    """Return the values that need no step. Memory that anybody may write to is made afresh."""
    changing = trace.written() | set(map(trace.root, handed_out))
    constants = {slot: value for slot, value in trace.fixed.items() if slot in trace.constants}
    for step in trace.steps:
        if step.output in trace.constants and trace.root(step.output) not in changing:
            if all(slot in constants for slot in step.inputs):
                constants[step.output] = trace.constants[step.output]
    return constants


def needed(steps: Sequence[Step], outputs: Collection[int], known: Collection[int]) -> list[Step]:
    """Return the steps that lead to an output, a write, a draw or a check."""
    wanted, kept = set(outputs), []
    for step in reversed(steps):
        if step.output not in known and (step.output in wanted or step.writes or not step.pure):
            wanted.update(step.inputs)
            kept.append(step)
    return kept[::-1]


def without_copies(trace: Trace, steps: Sequence[Step], outputs: Collection[int]) -> list[Step]:
    """Hand an array over in place of its copy, if nothing else will look at it again."""
    made = {step.output for step in steps}
    last_read = {trace.root(slot): at for at, step in enumerate(steps) for slot in step.inputs}
    last_read |= dict.fromkeys(map(trace.root, outputs), len(steps))
    for step in steps:
        if step.output not in trace.layouts and not step.writes:  # a pullback keeps its operands
            last_read |= dict.fromkeys(map(trace.root, step.inputs), len(steps))
    result = list(steps)
    for at, step in enumerate(steps):
        if step.function is duplicate:
            root = trace.root(original := step.inputs[0])
            before, after = trace.layouts[original], trace.layouts[step.output]
            whole = root in made and trace.layouts[root].size == after.size
            if whole and last_read[root] == at and before.strides == after.strides:
                result[at] = dataclasses.replace(step, function=_as_it_is)
    return result


def _as_it_is(array: Any) -> Any:
    return array if array.flags.writeable else duplicate(array)


def fuse_chains(trace: Trace, steps: Sequence[Step], outputs: Collection[int]) -> list[Step]:
    """Move each pointwise step into the only step that reads it, if that is pointwise too."""
    readers = Counter([*outputs, *(slot for step in steps for slot in set(step.inputs))])
    result: dict[int, Step] = {}
    movable: dict[int, Step] = {}
    lengths: dict[int, int] = {}
    for step in steps:
        if step.writes:  # what came before has to read the old values
            movable.clear()
        if step.pointwise:
            formula, layout = step, trace.layouts[step.output]
            lengths[step.output] = 1
            for slot in dict.fromkeys(step.inputs):
                if slot in movable and trace.layouts[slot].shape == layout.shape:
                    merged = _merged(movable[slot], formula)
                    if len(merged.inputs) <= _MOST_FUSED_OPERANDS and _fits(trace, merged):
                        formula = merged
                        lengths[step.output] += lengths[slot]
                        del result[slot]
            if readers[step.output] == 1 and lengths[step.output] < _MOST_FUSED_STEPS:
                movable[step.output] = formula
            if formula is not step:
                step = dataclasses.replace(formula, function=Formula(formula.function))
        result[step.output] = step
    return list(result.values())


def keep_layouts(trace: Trace, steps: Sequence[Step]) -> list[Step]:
    """Have formulas give the recorded order in memory, on which it depends what is a view.

    Where operands differ in their order, a loop may choose otherwise than NumPy did.
    """
    result = list(steps)
    for at, step in enumerate(steps):
        if step.pointwise:
            layouts = [trace.layouts[x] for x in (step.output, *step.inputs) if x in trace.layouts]
            if any(moving_axes(x) != sorted(moving_axes(x)) for x in layouts):
                function = functools.partial(laid_out, layouts[0], step.function)
                result[at] = dataclasses.replace(step, function=function)
    return result


def laid_out(layout: Layout, function: Callable[..., Any], *values: Any) -> Any:
    """Return a function's result with its axes ordered in memory as in `layout`."""
    array = function(*values)
    if moving_axes(array) == moving_axes(layout):
        return array
    axes = axis_order(layout.strides)
    return copies.copy(array.transpose(axes)).transpose(inverse(axes))


def _fits(trace: Trace, step: Step) -> bool:
    """Tell whether one loop, which works in one floating dtype, can do the step."""
    dtypes = {trace.layouts[slot].dtype for slot in step.inputs if slot in trace.layouts}
    return [dtype.kind for dtype in dtypes if dtype.kind != "b"] == ["f"]


def _merged(inner: Step, outer: Step) -> Step:
    inputs = [*dict.fromkeys(x for x in (*inner.inputs, *outer.inputs) if x != inner.output)]
    first = _reading(inner, inputs)
    second = _reading(outer, [*inputs, inner.output])
    return dataclasses.replace(
        outer, function=lambda *values: second((*values, first(values))), inputs=tuple(inputs)
    )


def _reading(step: Step, slots: list[int]) -> Callable[[Sequence[Any]], Any]:
    positions = [slots.index(slot) for slot in step.inputs]
    return lambda values: step.function(*[values[at] for at in positions])
