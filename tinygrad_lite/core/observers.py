"""The listener that `compile` is, as the layers beneath it see it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from tinygrad_lite.core.modes import mode
from tinygrad_lite.kernels.runtime.memory import Array

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor


class Recorder:
    """A listener that takes over all work on values, so that it can note how each array was made.

    It hears of writes as other listeners do.
    """

    def apply(self, run: Callable[..., Tensor], op: Any, arguments: Sequence[Any]) -> Tensor:
        """Do `run(op, *arguments)`."""
        raise NotImplementedError

    def fused(self, operation: Any, arguments: tuple[Any, ...]) -> Tensor:
        """Do `operation.apply(*arguments)`."""
        raise NotImplementedError

    def constant(self, array: Array, borrowed: bool) -> None:
        """Learn of an array that was made from Python's values, or `borrowed` from NumPy."""
        raise NotImplementedError

    def pull_back(self, node: Any, grad: Any, edges: Any, create_graph: bool) -> Sequence[Any]:
        """Do `node.pull_back`."""
        raise NotImplementedError

    def add(self, known: Any, part: Any, like: Any) -> tuple[Any, bool]:
        """Add a part to the engine's record of a gradient so far, which may be None."""
        raise NotImplementedError

    def accumulate(self, leaf: Tensor, grad: Array) -> None:
        """Add to the `grad` of a leaf."""
        raise NotImplementedError

    def update(self, optimizer: Any, work: Sequence[tuple[Tensor, Any]]) -> None:
        """Take an optimizer's step for these parameters, each with its group."""
        raise NotImplementedError


def constant(array: Array, borrowed: bool = False) -> Array:
    """Return `array`, having told any recorder that it depends on no tensor."""
    if mode.listener is not None and isinstance(mode.listener, Recorder):
        mode.listener.constant(array, borrowed)
    return array
