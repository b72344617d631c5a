"""Finding the operation, and the line of the user's code, that made the first NaN."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tinygrad_lite.core.builtin_ops import Deferred, Scattered
from tinygrad_lite.core.graph import Edge, Node
from tinygrad_lite.core.modes import listening, mode
from tinygrad_lite.core.state import TensorState

_PACKAGE = __name__.partition(".")[0]


@dataclass(frozen=True)
class Detector:
    """The listener of a thread in anomaly mode. It notes in each node where it was made."""

    check_nan: bool
    outer: Callable[[Any, tuple[Any, ...], Any], None] | None
    origin: str | None = None  # in a backward pass, that of the node being differentiated

    def __call__(self, operation: Any, arguments: tuple[Any, ...], result: Any) -> None:
        """Inspect an operation, and pass it on to the listener that was there before."""
        self.inspect(operation.name, arguments, result, result._edge)
        if self.outer is not None:
            self.outer(operation, arguments, result)

    def inspect(self, name: str, arguments: Sequence[Any], result: Any, node: Any) -> None:
        """Note the origin of `node`, and raise if `result` has a NaN that no argument had."""
        if isinstance(node, Node):
            node.origin = self.origin or _users_line()
        if self.check_nan and _has_nan(result) and not any(map(_has_nan, arguments)):
            raise RuntimeError(
                f"Function '{name}' returned nan values in the forward pass, from inputs that "
                f"had none. It was called at\n{_users_line()}"
            )

    def pull_back(
        self, node: Node, grad: Any, edges: Sequence[Edge], create_graph: bool
    ) -> Sequence[Any]:
        """Differentiate `node`, and raise if a wanted gradient has a NaN."""
        origin = getattr(node, "origin", None)
        # A rule may make a NaN and then discard it, so only what it returns is checked.
        with listening(Detector(False, self.outer, origin)):
            parts = node.pull_back(grad, edges, create_graph)
        parts = [part.make() if type(part) is Deferred else part for part in parts]
        for place, (edge, part) in enumerate(zip(edges, parts, strict=False)):
            if self.check_nan and edge is not None and _has_nan(part):
                advice = "To learn its line, run the forward pass under detect_anomaly too."
                raise RuntimeError(
                    f"Function '{node.name()}' returned nan values in its {place}th output. "
                    + (advice if origin is None else f"Its forward pass was called at\n{origin}")
                )
        return parts


def _has_nan(value: Any) -> bool:
    if isinstance(value, TensorState):
        value = value._array
    elif type(value) is Scattered:
        value = value.values
    return isinstance(value, np.ndarray | np.floating | float) and bool(np.any(value != value))


def _users_line() -> str:
    """Describe the innermost call that is not the library's own."""
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == _PACKAGE:
        frame = frame.f_back
    return traceback.format_stack(frame, limit=1)[0].rstrip()


def detector() -> Detector | None:
    """Return this thread's detector, if it is in anomaly mode."""
    listener = mode.listener
    return listener if isinstance(listener, Detector) else None
