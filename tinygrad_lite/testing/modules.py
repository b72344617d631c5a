"""Checking a layer, or a whole network."""

from __future__ import annotations

import inspect
from collections.abc import Collection, Sequence
from typing import Any, Literal

import numpy as np

from tinygrad_lite.core.shapes import axis_of, new_shape
from tinygrad_lite.nn import Module
from tinygrad_lite.testing import domains, search
from tinygrad_lite.testing.cases import Arrays, Shape, ordinary_case
from tinygrad_lite.testing.domains import Domain, chosen
from tinygrad_lite.testing.invariances import batch_order_is_irrelevant
from tinygrad_lite.testing.subject import Subject
from tinygrad_lite.testing.trial import Batch, Trial, first_accepted, resized

# Enough to overflow any exponential. Layers multiply their inputs together, as attention does,
# and float32 keeps no digit of such products much beyond this.
_LARGEST = 1e4
_FLOATING = {
    domain.name: domain.up_to(_LARGEST)
    for domain in (domains.REAL, domains.POSITIVE, domains.PROBABILITIES)
}


def check_module(
    module: Module,
    input_shape: Sequence[int] | Sequence[Sequence[int]],
    *,
    input: str | range | None = None,
    batch_dim: int | Literal["auto"] | None = "auto",
    skip: Collection[str] = (),
) -> None:
    """Test a module in its current mode, for the properties that `check_loss` lists.

    A failure raises AssertionError, with the smallest failing input as code. The work is done on
    copies, so the module and the random state stay as they were.

    `input_shape` includes the batch dimension, if any. It serves for each required argument of
    `forward`, or may be a list with a shape for each. The output may be a nest of tensors.

    `input` is "real", "positive", "probabilities" or a `range` of integers. By default it is the
    first that the module accepts, with the range taken from any `num_embeddings` in it.

    `batch_dim` is None for an input without one. By default it is 0, or 1 in a module with
    `batch_first=False`, provided that the module lets its size vary.

    >>> check_module(nn.Sequential(nn.Linear(4, 3), nn.ReLU(), nn.Dropout()), (5, 4))
    """
    __tracebackhide__ = True
    if not isinstance(module, Module):
        raise TypeError(f"module must be an instance of nn.Module, got {module!r}")
    shapes, options = _argument_shapes(module, input_shape), _domains(module, input)
    names = [f"input{place + 1}" for place in range(len(shapes))] if shapes[1:] else ["input"]
    if batch_dim is not None and batch_dim != "auto":
        batch_dim = axis_of(batch_dim, min(map(len, shapes)))

    def prepare() -> Trial:
        subject = Subject(module, differentiated=lambda name: True)
        candidates = (Trial(subject, dict.fromkeys(names, each), [shapes]) for each in options)
        advice = f"the module must take inputs of shape {input_shape}; for integers, pass input="
        trial = first_accepted(candidates, advice)
        trial.masks = _masks(module)
        trial.batch = _guess_batch(trial) if batch_dim == "auto" else _given_batch(trial, batch_dim)
        # A batch of one would hide a gradient that is not summed over the batch.
        if trial.batch is not None and shapes[0][trial.batch.dim] < 3:
            trial.shapes = [resized(shapes, trial.batch.dim, 3), shapes]
        return trial

    search.check(prepare, skip)


def _argument_shapes(module: Module, given: Any) -> list[Shape]:
    if not isinstance(given, Sequence):
        raise TypeError(f"input_shape must be a sequence of sizes or of shapes, got {given!r}")
    if given and all(isinstance(each, Sequence) for each in given):
        shapes = [new_shape([each]) for each in given]
    else:
        required = sum(
            each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD
            for each in inspect.signature(module.forward).parameters.values()
        )
        shapes = [new_shape([given])] * max(required, 1)
    if any(0 in shape for shape in shapes):
        raise ValueError(f"input_shape must not be empty, got {given!r}")
    return shapes


def _domains(module: Module, given: str | range | None) -> list[Domain]:
    if isinstance(given, range):
        return [domains.integers(given)]
    if given is not None:
        return [chosen(_FLOATING, given, "input, unless it is a range,")]
    counts = [part.num_embeddings for part in module.modules() if hasattr(part, "num_embeddings")]
    real, *narrower = _FLOATING.values()
    return [real, *(domains.integers(range(count)) for count in counts), *narrower]


def _masks(module: Module) -> Arrays:
    """Mark what an embedding's options exempt from the rule that gradients are derivatives."""
    masks = {}
    names = {parameter: f"parameter {name}" for name, parameter in module.named_parameters()}
    for part in module.modules():
        if hasattr(part, "num_embeddings") and getattr(part, "weight", None) in names:
            rescaled = getattr(part, "max_norm", None) or getattr(part, "scale_grad_by_freq", False)
            mask = masks[names[part.weight]] = np.full((len(part.weight), 1), not rescaled)
            if getattr(part, "padding_idx", None) is not None:
                mask[part.padding_idx] = False
    return masks


def _shares_size(trial: Trial, dim: int) -> bool:
    return len({shape[dim : dim + 1] for shape in trial.shapes[0]}) == 1


def _given_batch(trial: Trial, dim: int | None) -> Batch | None:
    if dim is None:
        return None
    if not _shares_size(trial, dim) or (batch := trial.find_batch(dim)) is None:
        raise ValueError(f"batch_dim must be shared by all inputs and free to vary, got {dim}")
    return batch


def _guess_batch(trial: Trial) -> Batch | None:
    ndim = min(map(len, trial.shapes[0]))
    floating = any(domain.bounds for domain in trial.domains.values())
    orders = [part.batch_first for part in trial.subject.parts if hasattr(part, "batch_first")]
    # A batch of sequences has time and batch dimensions, and features unless it holds tokens.
    if ndim < (2 + floating if orders else 2):
        return None
    # A network may transpose its input for a sequence-first layer, so either dimension will do.
    dims = [dim for dim in ([0] if all(orders) else [1, 0]) if _shares_size(trial, dim)]
    batches = [batch for batch in map(trial.find_batch, dims) if batch is not None]
    for batch in batches if len(batches) > 1 else ():
        trial.batch = batch
        case = ordinary_case(trial.domains, resized(trial.shapes[0], batch.dim, 3), 0)
        if batch_order_is_irrelevant(trial, case) is None:
            return batch
    return batches[0] if batches else None
