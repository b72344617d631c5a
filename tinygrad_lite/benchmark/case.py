"""One piece of work, as each library does it."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from types import ModuleType
from typing import Any

OURS = "tinygrad_lite"

# Does the work once, and returns the tensors, arrays or numbers that must agree.
Work = Callable[[], Sequence[Any]]
Prepare = Callable[[], Work]


@dataclass(frozen=True)
class Case:
    """A row of a table.

    Keys are column names. Their first word, such as "torch" in "torch fused", names the process.
    `references` are timed too, but compute something else: they are neither checked nor peers.

    `own` lists this library's contenders, first the one whose speed-up counts. `exact` is for code
    that nobody has vetted: errors against it are reported, and a column that fails is left out.
    """

    group: str
    name: str
    contenders: dict[str, Prepare]
    references: dict[str, Prepare] = field(default_factory=dict)
    tolerance: float = 1e-3
    own: Sequence[str] = (OURS,)
    exact: Prepare | None = None


def on_library(name: str, prepare: Callable[..., Work], **options: Any) -> Prepare:
    """Defer `prepare(library, **options)` to the process that has this library."""
    return lambda: prepare(importlib.import_module(name), **options)


def on_both(prepare: Callable[..., Work], *arguments: Any) -> dict[str, Prepare]:
    """Run the same code, `prepare(*arguments, library)`, on this library and on PyTorch."""
    return {name: on_library(name, partial(prepare, *arguments)) for name in (OURS, "torch")}


def compile_afresh(library: ModuleType, function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile with either library."""
    if library.__name__ == "torch":
        library.compiler.reset()  # or later shapes would get slower, shape-generic code
    compiled: Callable[..., Any] = library.compile(function, dynamic=False)
    return compiled


def forward_and_backward(function: Callable[..., Any], tensors: Sequence[Any]) -> Work:
    """Call `function`, and find the gradients of the tensors that require one."""
    leaves = [tensor for tensor in tensors if tensor.requires_grad]
    sample = function(*tensors)
    if not sample.requires_grad:
        return lambda: (function(*tensors),)
    upstream = sample.detach() * 0 + 1 if sample.ndim else None
    if upstream is not None:  # with equal weights, the gradient of softmax would be only rounding
        upstream += upstream.cumsum(-1) / sample.shape[-1]
    sample.backward(upstream)
    compared = next(leaf for leaf in leaves if leaf.grad is not None)

    def work() -> Sequence[Any]:
        for leaf in leaves:
            leaf.grad = None
        result = function(*tensors)
        result.backward(upstream)
        return result, compared.grad

    return work


def as_tensors(library: ModuleType, arrays: Sequence[Any], trained: int = 1) -> list[Any]:
    """Copy arrays into the library's own memory. The first `trained` require gradients."""
    tensors = [library.from_numpy(array).clone() for array in arrays]
    return [tensor.requires_grad_(at < trained) for at, tensor in enumerate(tensors)]


def label(shape: Sequence[int]) -> str:
    """Write a shape as 32×10."""
    return "×".join(map(str, shape))
