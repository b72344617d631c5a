"""Watching, or taking over, the operations of one thread."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tinygrad_lite.core.graph import Edge, Node
from tinygrad_lite.core.modes import mode
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.kernels.runtime.memory import Array

PullBack = Callable[[Node, Any, Sequence[Edge], bool], Sequence[Any]]


class Observer:
    """Stands between the callers of ops and their plans. Observers stack, the latest on top."""

    # If true, the engine holds gradients as tensors, so that its own sums pass through `apply`.
    follows_gradients = False

    def apply(self, op: Op, arguments: tuple[Any, ...]) -> Any:
        """Return an op's result. Meanwhile only the observers beneath this one are active."""
        return apply(op, *arguments)

    def pull_back(
        self, proceed: PullBack, node: Node, grad: Any, edges: Sequence[Edge], on_tensors: bool
    ) -> Sequence[Any]:
        """Return the gradients of a node's inputs, as `proceed` would."""
        return proceed(node, grad, edges, on_tensors)


class Listener(Observer):
    """Calls `hear(op, arguments, output)` for each output of each op."""

    def __init__(self, hear: Callable[[Op, tuple[Any, ...], Any], None]) -> None:
        self._hear = hear

    def apply(self, op: Op, arguments: tuple[Any, ...]) -> Any:
        """Run an op, and report it."""
        result: Any = apply(op, *arguments)
        for output in result if type(result) is tuple else [result] * (result is not None):
            self._hear(op, arguments, output)
        return result


@contextlib.contextmanager
def observed_by(*observers: Observer) -> Iterator[None]:
    """Report this thread's operations to these observers alone, or to none."""
    previous, mode.observers = mode.observers, observers
    try:
        yield
    finally:
        mode.observers = previous


def observing(observer: Observer) -> contextlib.AbstractContextManager[None]:
    """Put an observer on top of those that are active."""
    return observed_by(*mode.observers, observer)


CONSTANT = Op("constant", lambda array, borrowed: None, needs_tensor=False)


def constant(array: Array, borrowed: bool = False) -> Array:
    """Tell any observers of an array made from Python's values, or `borrowed` from NumPy."""
    if mode.observers:
        apply(CONSTANT, array, borrowed)
    return array
