"""Checking a loss function."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from tinygrad_lite.nn import Module
from tinygrad_lite.testing import domains, search
from tinygrad_lite.testing.cases import Shape
from tinygrad_lite.testing.domains import Domain, chosen
from tinygrad_lite.testing.subject import Subject
from tinygrad_lite.testing.trial import Trial, first_accepted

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

    def prepare() -> Trial:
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
        return trial

    search.check(prepare, skip)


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
