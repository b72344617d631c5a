"""Recording a function once, and replaying it with little Python."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar, overload

from tinygrad_lite.compiler.compiled import Compiled
from tinygrad_lite.compiler.guards.watcher import NotReplayableError
from tinygrad_lite.compiler.module import CompiledModule
from tinygrad_lite.nn import Module

__all__ = ["NotReplayableError", "compile"]

Model = TypeVar("Model", bound=Callable[..., Any])


@overload
def compile(
    model: Model,
    *,
    fullgraph: bool = False,
    dynamic: bool | None = None,
    backend: str = "inductor",
    mode: str | None = None,
    options: dict[str, Any] | None = None,
    disable: bool = False,
) -> Model: ...
@overload
def compile(
    model: None = None,
    *,
    fullgraph: bool = False,
    dynamic: bool | None = None,
    backend: str = "inductor",
    mode: str | None = None,
    options: dict[str, Any] | None = None,
    disable: bool = False,
) -> Callable[[Model], Model]: ...
def compile(
    model: Callable[..., Any] | None = None,
    *,
    fullgraph: bool = False,
    dynamic: bool | None = None,
    backend: str = "inductor",
    mode: str | None = None,
    options: dict[str, Any] | None = None,
    disable: bool = False,
) -> Any:
    """Return a function or module that gives the same results as `model`, with less overhead.

    It may hold a whole training step. What cannot be replayed runs eagerly with one warning, or
    raises `NotReplayableError` if `fullgraph`. Without `model`, this returns a decorator.
    `dynamic`, `backend`, `mode` and `options` are PyTorch's speed hints, and change nothing.
    """
    if not isinstance(backend, str):
        raise TypeError(f"backend must be a name, as there are no custom ones; got {backend!r}")
    if model is None:
        return functools.partial(compile, fullgraph=fullgraph, disable=disable)
    if not callable(model):
        raise TypeError(f"compile expects a function or a module, got {type(model).__name__}")
    if disable:
        return model
    return (CompiledModule if isinstance(model, Module) else Compiled)(model, fullgraph)  # type: ignore[arg-type]
