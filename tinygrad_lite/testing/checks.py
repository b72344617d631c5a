"""Checking a loss function, a layer or a whole network."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from tinygrad_lite.core.shapes import axis_of, new_shape
from tinygrad_lite.nn import Module
from tinygrad_lite.testing import domains, search
from tinygrad_lite.testing.cases import Arrays, Shape, ordinary_case
from tinygrad_lite.testing.domains import Domain, chosen
from tinygrad_lite.testing.properties import batch_order_is_irrelevant
from tinygrad_lite.testing.trial import Batch, Subject, Trial, first_accepted, resized

Template = tuple[int | None, ...]  # a shape, with None for each size that may vary


class _Kind(NamedTuple):
    """The inputs and targets that a kind of loss may take, the most usual first."""

    inputs: list[Domain]
    targets: list[Domain]
    smallest: Shape


_LOGITS = replace(domains.REAL, name="logits")
# A target is either exactly 0 or well above it: a tiny one would hide a true infinity.
_SOFT_LABELS = replace(domains.PROBABILITIES, extreme=(0.0, 1.0))
_SOFT_CLASSES = replace(domains.DISTRIBUTIONS, extreme=(0.0, 1.0))
_AMOUNTS = [domains.REAL, domains.POSITIVE]
_KINDS = {
    "classification": _Kind(
        [_LOGITS, domains.DISTRIBUTIONS, domains.LOG_DISTRIBUTIONS],
        [domains.CLASSES, _SOFT_CLASSES, domains.CLASS_LISTS, domains.LOG_DISTRIBUTIONS],
        smallest=(1, 2),
    ),
    "binary": _Kind(
        [_LOGITS, domains.PROBABILITIES], [domains.LABELS, domains.SIGNS, _SOFT_LABELS], (1,)
    ),
    "regression": _Kind([*_AMOUNTS, domains.PROBABILITIES], [*_AMOUNTS, _SOFT_LABELS], (1,)),
}
# The batch size, and the size of any other dimension. They mostly differ, so that a target of the
# wrong shape cannot broadcast by luck.
_SIZES = [(4, 3), (5, 2), (2, 5), (1, 3), (3, 3)]
_WIDEST_GUESS = 32


def check_loss(
    fn: Callable[..., Any],
    kind: Literal["classification", "binary", "regression"],
    *,
    input: str | None = None,
    target: str | None = None,
    shape: Sequence[int | None] | None = None,
    skip: Collection[str] = (),
) -> None:
    """Test the loss `fn(input, target)`, a function or a module, with any reduction.

    These properties must hold, except for any named in `skip`:

    - "inputs_unchanged": neither the call nor its backward pass modifies an argument.
    - "finite": on extreme inputs, results are finite wherever the true answer is.
    - "gradients": those of the input and of any parameters match finite differences.
    - "target_gradient": a floating target's is finite, right and precise too, unless `fn` gives
      it none.
    - "precision": float32 agrees with float64.
    - "batch_order": the order of the rows does not matter.

    Otherwise this raises AssertionError, with the smallest failing input as code. It gives the
    same verdict every time, and leaves `fn` and the random state as they were.

    `input` and `target` say what the arguments hold. By default, each is the first of these for
    which `fn` gives finite values and raises nothing:

    - "classification": input "logits", "probabilities" or "log_probabilities";
      target "indices", "probabilities", "index_lists" (padded with -1) or "log_probabilities".
    - "binary": input "logits" or "probabilities";
      target "labels" (0 and 1), "signs" (-1 and 1) or "probabilities".
    - "regression": both "real", "positive" or "probabilities".

    `shape` is the input's, with None for a size that may vary. It too is found by trying.

    >>> check_loss(nn.BCELoss(), "binary")
    """
    __tracebackhide__ = True
    if not callable(fn) or isinstance(fn, type):
        raise TypeError(f"fn must be a function or an instance of a module, got {fn!r}")
    inputs, targets, smallest = chosen(_KINDS, kind, "kind")
    fewest_dims = len(smallest)
    inputs, targets = _narrowed(inputs, input, "input"), _narrowed(targets, target, "target")
    if shape is not None and not _is_template(shape, fewest_dims):
        wanted = f"at least {fewest_dims} sizes, each a positive integer or None"
        raise ValueError(f"shape must have {wanted}, got {shape!r}")

    def prepare(with_target: bool) -> Iterator[Trial]:
        subject = Subject(fn, differentiated=lambda name: name == "input")
        candidates = (
            Trial(subject, {"input": given, "target": wanted}, _shapes(template), smallest=smallest)
            for template in (_templates(fn, fewest_dims) if shape is None else [tuple(shape)])
            for given in inputs
            for wanted in targets
        )
        advice = f"fn(input, target) must be a {kind} loss; if it needs one shape, pass shape="
        trial = first_accepted(candidates, advice)
        trial.batch = trial.find_batch(0)
        yield trial
        if with_target:
            yield from _for_target(trial, "target")

    search.check(prepare, skip)


def _for_target(trial: Trial, name: str) -> Iterator[Trial]:
    """Yield a trial of a target's gradient, if it gets one.

    It is a second trial, as a gradient that is rightly infinite would hide faults in the first.
    """
    subject = Subject(trial.subject.function, differentiated=lambda each: each == name)
    trial = replace(trial, subject=subject, only=["finite", "gradients", "precision"])
    if trial.domains[name] in (domains.LABELS, domains.SIGNS):
        # Finite differences need room on either side.
        soft = {**trial.domains, name: replace(domains.PROBABILITIES, extreme=())}
        trial = replace(trial, domains=soft, only=["gradients"])
    if trial.accepts(trial.shapes[0]) and trial.differentiates(name):
        yield trial


def _narrowed(options: list[Domain], key: str | None, name: str) -> list[Domain]:
    return options if key is None else [chosen({x.name: x for x in options}, key, name)]


def _is_template(shape: Any, fewest_dims: int) -> bool:
    if not isinstance(shape, Sequence) or len(shape) < fewest_dims:
        return False
    return all(size is None or (isinstance(size, int) and size > 0) for size in shape)


def _templates(fn: Callable[..., Any], fewest_dims: int) -> Iterator[Template]:
    """Yield the shapes that a loss may want. Weights for its classes or elements fix some sizes."""
    yield from [(None, None), (None,)][: 3 - fewest_dims]
    owned = [*fn.parameters(), *fn.buffers()] if isinstance(fn, Module) else []
    shapes = [tuple(tensor.shape) for tensor in owned if tensor.ndim and tensor.numel()]
    widths = [*(size for shape in shapes for size in shape), *range(1, _WIDEST_GUESS + 1)]
    yield from ((None, width) for width in dict.fromkeys(widths))
    yield from (shape for shape in shapes if len(shape) >= fewest_dims)


def _shapes(template: Template) -> list[list[Shape]]:
    filled = [
        tuple(size or (other if axis else batch) for axis, size in enumerate(template))
        for batch, other in _SIZES
    ]
    return [[shape, shape] for shape in dict.fromkeys(filled)]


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
    Every floating argument must get the right gradient, though a `target` may get none.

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
    names = [f"input{index + 1}" for index in range(len(shapes))] if shapes[1:] else ["input"]
    if batch_dim is not None and batch_dim != "auto":
        batch_dim = axis_of(batch_dim, min(map(len, shapes)))

    declared = dict(zip(inspect.signature(module.forward).parameters, names, strict=False))
    target = declared.get("target") if declared.get("target") != names[0] else None

    def prepare(with_target: bool) -> Iterator[Trial]:
        subject = Subject(module, differentiated=lambda name: name != target)
        candidates = (Trial(subject, dict.fromkeys(names, each), [shapes]) for each in options)
        advice = f"the module must take inputs of shape {input_shape}; for integers, pass input="
        trial = first_accepted(candidates, advice)
        trial.masks = _masks(module)
        trial.batch = _guess_batch(trial) if batch_dim == "auto" else _given_batch(trial, batch_dim)
        # A batch of one would hide a gradient that is not summed over the batch.
        if trial.batch is not None and shapes[0][trial.batch.dim] < 3:
            trial.shapes = [resized(shapes, trial.batch.dim, 3), shapes]
        yield trial
        if with_target and target:
            yield from _for_target(trial, target)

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
    counts = [
        layer.num_embeddings for layer in module.modules() if hasattr(layer, "num_embeddings")
    ]
    real, *narrower = _FLOATING.values()
    return [real, *(domains.integers(range(count)) for count in counts), *narrower]


def _masks(module: Module) -> Arrays:
    """Mark what an embedding's options exempt from the rule that gradients are derivatives."""
    masks = {}
    names = {parameter: f"parameter {name}" for name, parameter in module.named_parameters()}
    for layer in module.modules():
        if hasattr(layer, "num_embeddings") and getattr(layer, "weight", None) in names:
            rescaled = getattr(layer, "max_norm", None) or getattr(
                layer, "scale_grad_by_freq", False
            )
            mask = masks[names[layer.weight]] = np.full((len(layer.weight), 1), not rescaled)
            if getattr(layer, "padding_idx", None) is not None:
                mask[layer.padding_idx] = False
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
    orders = [layer.batch_first for layer in trial.subject.layers if hasattr(layer, "batch_first")]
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
