"""A user's own loss, beside the built-in ones for the same inputs."""

from __future__ import annotations

import pkgutil
import runpy
from collections.abc import Callable, Iterator
from functools import partial
from types import ModuleType
from typing import Any

from benchmarks import loss_inputs
from benchmarks.case import OURS, Case, Work, as_tensors, forward_and_backward, label, on_library
from benchmarks.loss_inputs import Shape
from benchmarks.suites.losses import LOSSES, SHAPES, torch_style

KINDS = {
    "regression": loss_inputs.regression,
    "binary": loss_inputs.binary,
    "classification": loss_inputs.classification,
}


def find(where: str) -> Callable[..., Any]:
    """Return the callable at `file.py:name` or `module:name`. A class is instantiated."""
    source, _, name = where.rpartition(":")
    if not source:
        raise ValueError("expected file.py:name or module:name")
    if source.endswith(".py"):
        found = runpy.run_path(source).get(name)
    else:
        found = pkgutil.resolve_name(where)
    if not callable(found):
        raise ValueError(f"{source} has nothing callable named {name!r}")
    return found() if isinstance(found, type) else found


def _prepare(where: str, kind: str, shape: Shape, library: ModuleType) -> Work:
    return forward_and_backward(find(where), as_tensors(library, KINDS[kind](shape)))


def cases(where: str | None = None, kind: str = "regression") -> Iterator[Case]:
    """Yield the loss at each size, if one was named."""
    for shape in SHAPES if where else ():
        built_in = {
            f"{library} {loss.name}": on_library(library, partial(torch_style, loss, shape))
            for library in (OURS, "torch")
            for loss in LOSSES
            if loss.inputs is KINDS[kind]
        }
        own = on_library(OURS, partial(_prepare, where, kind, shape))
        yield Case(f"{where}, in the first column", label(shape), {OURS: own}, built_in)
