"""Saying in words what becomes of the gradient in a backward pass.

Sizes are norms relative to that at the model's output, so that neither the scale of the loss nor
the size of the batch matters.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from tinygrad_lite.explain.display import called, counted, number, printable

if TYPE_CHECKING:
    from tinygrad_lite.explain.backward import BackwardStep, BackwardTrace
    from tinygrad_lite.kernels.runtime.memory import Array

__all__ = ["Problem"]

_VANISHED, _EXPLODED = 1e-4, 1e3
_PERFECT = 1e-30  # a loss whose gradient may underflow in float32, with nothing left to learn
_MOSTLY_SATURATED = 2 / 3
_ENOUGH_SAMPLES = 8  # of a unit, to read anything into its being off at all of them
_MOST_NAMED = 3


class Problem(NamedTuple):
    """Something that keeps a network from learning, the `step` where it shows, and a sentence."""

    kind: Literal["not finite", "exploding", "vanishing", "blocked", "dead", "saturated"]
    step: str
    text: str


def problems(trace: BackwardTrace) -> tuple[Problem, ...]:
    """Return at most one problem of each kind."""
    if found := _not_finite(trace):
        return (found,)  # sizes mean nothing then
    return (*_sizes(trace), *_units(trace))


def notes(trace: BackwardTrace) -> list[str]:
    """Return the problems' sentences, and those on what is no problem."""
    kinds = {problem.kind for problem in trace.problems}
    found = [problem.text for problem in trace.problems]
    if not found:
        flat = "The loss is 0, and so is the gradient: there is nothing to learn from this input."
        found = ["The gradient neither vanishes nor explodes." if _output(trace).norm else flat]
    silent = [step for step in trace if step.dead and step.gradient is not None]
    if silent and "dead" not in kinds:
        why = "is off for this input"
        if any(step.examples > 1 for step in silent):
            why = "is dead, or off for every example of this batch,"
        counts = [f"{step._silent_units()} in {_name(step)}" for step in silent]
        found.append(f"A unit that {why} passes no gradient: {_listed(counts)}.")
    if trace.unreached:
        found.append(
            f"No gradient reaches {_listed([*map(printable, trace.unreached)])}: the loss does "
            "not depend on them, or only through detach() or no_grad."
        )
    return found


def _name(step: BackwardStep) -> str:
    name = called(step.name)
    return f"{name} ({printable(step.operation)})" if step.operation else name


def _listed(items: Sequence[str]) -> str:
    more = len(items) - _MOST_NAMED
    return ", ".join(items[:_MOST_NAMED]) + f" and {more:,} more" * (more > 0)


def _finite(*arrays: Array) -> bool:
    return all(np.isfinite(array).all() for array in arrays)


def _not_finite(trace: BackwardTrace) -> Problem | None:
    """Find where NaN or inf begins, if it does harm. A mask of -inf, for one, does none."""
    step = trace[0]
    if not _finite(step.values):
        while spoilt := [trace[at] for at in step.sources if not _finite(trace[at].values)]:
            step = spoilt[0]
        text = f"The loss is {number(trace.loss)}. Values stop being finite at {_name(step)}."
        return Problem("not finite", step.name, text)
    if trace.gradients and _finite(*trace.gradients.values()):
        return None
    for step in trace:
        if not _finite(*step.passed.values(), *step.parameter_gradients.values()):
            text = f"The loss is finite, but the gradient stops being so at {_name(step)}."
            return Problem("not finite", step.name, text)
    return None


def _output(trace: BackwardTrace) -> BackwardStep:
    """Return the step that others are measured against.

    That is before any last softmax or sigmoid, which rightly passes little for a right answer.
    """
    outputs = [step for step in trace if step.role == "logits" and step.norm is not None]
    outputs = outputs or [trace[at] for at in trace[0].sources]
    return max(outputs, key=lambda step: step.norm or 0, default=trace[0])


def _sizes(trace: BackwardTrace) -> Iterator[Problem]:
    output = _output(trace)
    if abs(trace.loss) < _PERFECT and (output.norm or 0) < _PERFECT:
        return
    if not output.norm:
        text = f"The gradient is 0 already at {_name(output)}: the loss is flat here."
        yield Problem("blocked", output.name, text)
        return
    layers = [s for s in trace.steps[1:] if s.parameters or s.parameter_gradients]
    ratios = {s: s.norm / output.norm for s in trace if s.norm is not None and s.norm < math.inf}
    layers = [step for step in layers if step in ratios]

    def compared(step: BackwardStep) -> str:
        return f"at {_name(step)} its norm is {number(ratios[step])} times that at {_name(output)}"

    # A normalisation divides by the spread of its input, so healthy gradients grow through it.
    limit = _EXPLODED * (10 if any("norm" in step.operation.lower() for step in trace) else 1)
    if large := [step for step in layers if ratios[step] > limit]:
        worst = max(large, key=ratios.__getitem__)
        text = f"The gradient explodes from {_name(large[0])} back: {compared(worst)}."
        yield Problem("exploding", large[0].name, text + _cause(trace, worst, 1))

    # A weak branch is no problem while the gradient has another way to what lies before it:
    # residual blocks often start at 0 on purpose.
    best: dict[str, float] = {}
    for step in reversed(ratios):
        # A mean over positions thins the gradient out, and the weights then sum over them again.
        positions = step.values.size * output.units / (output.values.size * step.units or 1)
        own = ratios[step] * math.sqrt(max(positions, 1))
        best[step.name] = max([own, *(best.get(name, 0) for name in step.passed)])
    small = [step for step in layers if best[step.name] < _VANISHED]
    if weak := [step for step in small if ratios[step]]:
        worst = min(weak, key=ratios.__getitem__)
        text = f"The gradient vanishes from {_name(weak[0])} back: {compared(worst)}."
        yield Problem("vanishing", weak[0].name, text + _cause(trace, worst, -1))
    elif small:
        later = trace.steps[: trace.steps.index(small[0])]
        wall = next((step for step in reversed(later) if step.gain == 0), small[0])
        if wall.dead != wall.units or wall.examples == 1:  # or else it is reported as dead
            zeros = wall.weight is not None and not wall.weight.any()
            why = "all its units are off" if wall.dead == wall.units else "its derivative is 0"
            text = f"No gradient gets past {_name(wall)}: {'its weights are 0' if zeros else why}."
            yield Problem("blocked", wall.name, text)


def _cause(trace: BackwardTrace, reached: BackwardStep, sign: int) -> str:
    """Name the kind of step that does the most to grow the gradient, or with -1 to shrink it."""
    logs = defaultdict(list)
    for step in trace.steps[1 : trace.steps.index(reached)]:
        if step.gain and step.gain < math.inf:
            logs[step.operation].append(math.log(step.gain))
    if not logs:
        return ""
    operation, found = max(logs.items(), key=lambda item: sign * sum(item[1]))
    return (
        f" Most of that is from {counted(len(found), 'step')} of {printable(operation)}, "
        f"with a mean gain of {number(math.exp(sum(found) / len(found)))}."
    )


def _mostly_dead(step: BackwardStep) -> bool:
    if step.examples < 2 or not (dead := step.dead):
        return False
    # In a new network, up to half are off for a whole batch by chance. Allow three deviations.
    by_chance = step.units / 2 + 1.5 * math.sqrt(step.units)
    sampled = step.values.size >= _ENOUGH_SAMPLES * step.units
    return dead == step.units or (sampled and dead > by_chance)


def _stuck_on_a_wrong_answer(step: BackwardStep, loss: float) -> bool:
    """Tell whether the loss pulls saturated probabilities inwards, and the logits feel nothing."""
    if step.gradient is None or step.input_gradient is None or step.gain is None:
        return False
    inwards = np.vdot(step.gradient.astype("f8"), step.values - 0.5) > 0
    return bool(inwards and step.gain < 0.01 and abs(step.input_gradient).sum() < 0.01 * loss)


def _units(trace: BackwardTrace) -> Iterator[Problem]:
    reached = [step for step in trace if step.gradient is not None]
    if dead := [step for step in reached if _mostly_dead(step)]:
        counts = _listed([f"{step._silent_units()} in {_name(step)}" for step in dead])
        text = f"The gradient meets dead units, off for every example, which pass none: {counts}."
        yield Problem("dead", dead[0].name, text)
    flat = {}
    for step in reached:
        if step.role == "probabilities" and _stuck_on_a_wrong_answer(step, trace.loss):
            flat[step.name] = f"{_name(step)} is confident and wrong"
        elif step.role == "activation" and (step.saturated or 0) > (
            _MOSTLY_SATURATED * step.values.size
        ):
            flat[step.name] = f"{step._remark()} in {_name(step)}"
    if flat:
        text = (
            f"The gradient meets saturated units, which pass little: {_listed([*flat.values()])}."
        )
        yield Problem("saturated", next(iter(flat)), text)
