"""Tracing a forward pass, and reading its output as class scores."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from tinygrad_lite.core.state import wrap
from tinygrad_lite.explain.recorder import Recorder
from tinygrad_lite.explain.trace import Step, Trace, plain
from tinygrad_lite.utils._snapshot import preserved

__all__ = ["forward_trace"]


def read_as_classes(steps: Sequence[Step], index: int, logits: bool | None) -> Step | None:
    """Mark the logits at the output `index`, and return the step of the probabilities, if any.

    That is a new one unless the model ends in it. A last softmax or sigmoid overrules `logits`.
    """
    step = steps[index]
    operation, values = plain(step.operation), wrap(step.values)
    if not (values.is_floating_point() and values.numel()):
        if logits:
            raise ValueError(f"logits must be floating point and not empty, got {step!r}")
        return None
    if logits is None:
        from_linear = values.ndim <= 2 or operation == "linear"
        logits = step.role == "output" and step.units > 1 and from_linear
    if operation in ("softmax", "logsoftmax", "sigmoid"):
        for source in step.sources:
            if steps[source].role != "input":
                steps[source].role = "logits"
        if operation != "logsoftmax":
            step.role = "probabilities"
            return step
        step.role, name, probabilities = "log-probabilities", "exp", values.exp()
    elif logits:
        step.role, name = "logits", "softmax" if step.units > 1 else "sigmoid"
        probabilities = values.softmax(step.unit_axis) if step.units > 1 else values.sigmoid()
    else:
        return None
    taken = any(known.name == "probabilities" for known in steps)
    return dataclasses.replace(
        step, name="probabilities" + " #2" * taken, operation=name, role="probabilities",
        values=probabilities._array, sources=(index,), parameters=0, weight=None,
    )  # fmt: skip


def forward_trace(
    model: Callable[..., Any], /, *inputs: Any, logits: bool | None = None, **keywords: Any
) -> Trace:
    """Run `model(*inputs, **keywords)`, and return its forward pass layer by layer.

    `logits` says whether the first output holds class scores, whose probabilities are then added
    as a last step. By default it does if it has several units and is no activation. The model
    runs in its present mode, and it, the inputs and the random state are left as they were.

    >>> trace = forward_trace(nn.Sequential(nn.Linear(2, 3)), tensor([1.0, 2.0]))
    >>> [step.role for step in trace]
    ['input', 'logits', 'probabilities']
    """
    recorder = Recorder(model)
    with preserved(model, inputs, keywords):
        _, outputs = recorder.run(inputs, keywords)
    steps, classes = recorder.steps, None
    if outputs and logits is not False:
        classes = read_as_classes(steps, outputs[0], logits)
    if classes is not None and classes not in steps:
        steps.append(classes)
    probabilities = None if classes is None else classes.values
    return Trace(recorder.name, tuple(steps), recorder.parameter_count(), probabilities)
