"""Finding the operation, and the line of the user's code, that made the first NaN."""

from __future__ import annotations

import linecache
import sys
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any

import numpy as np

from tinygrad_lite.core.ancestry import node_of
from tinygrad_lite.core.graph import Edge, Node
from tinygrad_lite.core.modes import mode
from tinygrad_lite.core.observers import Observer, PullBack
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.state import TensorState
from tinygrad_lite.core.trees import is_container, leaves

_PACKAGE = __name__.partition(".")[0]


class Detector(Observer):
    """Observes a thread in anomaly mode, and notes in each node where it was made."""

    def __init__(self, check_nan: bool) -> None:
        self._check_nan = check_nan
        self._origins: list[str | None] = []  # of the nodes that are being differentiated

    def apply(self, op: Op, arguments: tuple[Any, ...]) -> Any:
        """Run an op, and inspect it."""
        result = apply(op, *arguments)
        self.inspect(op.name, arguments, result)
        return result

    def inspect(self, name: str, arguments: Sequence[Any], result: Any) -> None:
        """Note where a result was made, and raise if it has a NaN that no argument had."""
        for output in result if isinstance(result, tuple) else [result]:
            if node := node_of(getattr(output, "_edge", None)):
                node.origin = (self._origins and self._origins[-1]) or users_line()
        # A rule may make a NaN and then discard it, so only what it returns is checked.
        if self._check_nan and not self._origins and _has_nan(result) and not _has_nan(arguments):
            raise RuntimeError(
                f"Function '{name}' returned nan values in the forward pass, from inputs that "
                f"had none. It was called at\n  {users_line()}"
            )

    def pull_back(
        self, proceed: PullBack, node: Node, grad: Any, edges: Sequence[Edge], on_tensors: bool
    ) -> Sequence[Any]:
        """Differentiate `node`, and raise if a wanted gradient has a NaN."""
        self._origins.append(origin := getattr(node, "origin", None))
        try:
            parts = proceed(node, grad, edges, on_tensors)
        finally:
            self._origins.pop()
        for position, (edge, part) in enumerate(zip(edges, parts, strict=False)):
            if self._check_nan and edge is not None and _has_nan(part):
                advice = "To learn its line, run the forward pass under detect_anomaly too."
                raise RuntimeError(
                    f"Function '{node.name()}' returned nan values in its {position}th output. "
                    + (advice if origin is None else f"Its forward pass was called at\n  {origin}")
                )
        return parts


def _has_nan(tree: Any) -> bool:
    values = [x._array if isinstance(x, TensorState) else x for x in leaves(tree, is_container)]
    return any(np.any(x != x) for x in values if isinstance(x, np.ndarray | np.floating | float))


def _is_ours(namespace: dict[str, Any]) -> bool:
    return str(namespace.get("__name__")).partition(".")[0] == _PACKAGE


def users_line(frame: FrameType | None = None, is_library: Callable[..., Any] = _is_ours) -> str:
    """Describe the innermost line, from `frame` outwards, whose globals are not a library's."""
    frame = frame or sys._getframe()
    while frame.f_back and is_library(frame.f_globals):
        frame = frame.f_back
    path, number = frame.f_code.co_filename, frame.f_lineno
    where = f'File "{path}", line {number}, in {frame.f_code.co_name}'
    return f"{where}\n    {linecache.getline(path, number).strip()}".strip()


def detector() -> Detector | None:
    """Return this thread's detector, if it is in anomaly mode."""
    return next((each for each in mode.observers if isinstance(each, Detector)), None)
