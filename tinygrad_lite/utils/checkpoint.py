"""Saving memory by computing activations again in backward (Chen et al., 2016).

The function is recorded as usual, and its nodes then give up what they saved. The first of them
that backward reaches runs it again, and each takes the values of its twin in the second graph.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.amp.autocast_mode import autocast, get_autocast_dtype, is_autocast_enabled
from tinygrad_lite.core.ancestry import nodes_behind
from tinygrad_lite.core.backward import edge_of
from tinygrad_lite.core.graph import Derivative, Edge, Node, sequence_numbers
from tinygrad_lite.core.modes import enable_grad, mode
from tinygrad_lite.core.observers import Observer, observing
from tinygrad_lite.core.trees import tensors_in
from tinygrad_lite.nn.modules.sequential import Sequential
from tinygrad_lite.random import fork_rng, get_rng_state, set_rng_state

__all__ = ["CheckpointError", "checkpoint", "checkpoint_sequential", "noop_context_fn"]

Context = contextlib.AbstractContextManager[Any]


class CheckpointError(RuntimeError):
    """A checkpointed function cannot repeat what it did in the forward pass."""


def noop_context_fn() -> tuple[Context, Context]:
    """Return contexts for the first run and the second that do nothing."""
    return contextlib.nullcontext(), contextlib.nullcontext()


class _Region:
    """One call of a checkpointed function."""

    def __init__(
        self, function: Callable[..., Any], args: Any, kwargs: Any, keep_rng: bool, again: Context
    ) -> None:
        self._function, self._args, self._kwargs, self._again = function, args, kwargs, again
        self._versions = [(x, x._version_counter[0]) for x in tensors_in((args, kwargs))]
        self._rng = get_rng_state() if keep_rng else None
        self._autocast = autocast("cpu", get_autocast_dtype("cpu"), is_autocast_enabled("cpu"))
        self._recomputed: dict[int, Any] = {}
        self.outline: list[str] = []

    def run(self) -> tuple[Any, list[Node]]:
        """Return the result, and the new nodes behind it that saved tensors, oldest first."""
        start = next(sequence_numbers)
        with observing(Observer()):  # under which a compiled function records the same each time
            result = self._function(*self._args, **self._kwargs)
        edges = [edge_of(tensor) for tensor in tensors_in(result) if tensor.requires_grad]
        return result, [x for x in nodes_behind(edges, oldest=start) if x.watched and x.saved]

    def take(self, number: int) -> Any:
        """Hand over what the node of this number saved."""
        if number not in self._recomputed:
            self._recompute()
        return self._recomputed.pop(number)

    def _recompute(self) -> None:
        if any(tensor._version_counter[0] != version for tensor, version in self._versions):
            raise CheckpointError(
                "an input of a checkpointed function has been modified by an inplace operation, "
                "so the function cannot run again; change a clone of it"
            )
        with fork_rng(enabled=self._rng is not None), enable_grad(), self._autocast, self._again:
            if self._rng is not None:
                set_rng_state(self._rng)
            twins = self.run()[1]
        if (outline := _outline(twins)) != self.outline:
            raise CheckpointError(
                "a checkpointed function must do the same each time, but it first recorded "
                f"{self.outline} and then {outline}"
            )
        self._recomputed = {number: twin.saved for number, twin in enumerate(twins)}


def _outline(nodes: Sequence[Node]) -> list[str]:
    return [
        f"{node.name()} -> {[x and (x.shape, x.dtype.char) for x in node.layouts]}"
        for node in nodes
    ]


class _Recomputing:
    """The derivative of a node that holds a region and its number there, in place of tensors."""

    def __init__(self, inner: Derivative) -> None:
        self._inner, self.name, self.differentiable = inner, inner.name, inner.differentiable

    def pull_back(
        self, node: Node, grad: Any, edges: Sequence[Edge], on_tensors: bool
    ) -> Sequence[Any]:
        region, number = ticket = node.saved
        node.saved = region.take(number)
        try:
            return self._inner.pull_back(node, grad, edges, on_tensors)
        finally:
            node.saved = ticket


def checkpoint(
    function: Callable[..., Any],
    *args: Any,
    use_reentrant: bool | None = None,
    preserve_rng_state: bool = True,
    context_fn: Callable[[], tuple[Context, Context]] = noop_context_fn,
    determinism_check: str = "default",
    debug: bool = False,
    early_stop: bool = True,
    **kwargs: Any,
) -> Any:
    """Return `function(*args, **kwargs)`, keeping only its arguments for backward.

    `preserve_rng_state` gives the second run the first one's random numbers. `context_fn` returns
    a context for each run. `use_reentrant`, `determinism_check`, `debug` and `early_stop` trade
    features for speed in PyTorch. Here every gradient is found, and every run checked, regardless.
    """
    if determinism_check not in ("default", "none"):
        raise ValueError(
            f"determinism_check must be 'default' or 'none', got {determinism_check!r}"
        )
    first, again = context_fn()
    with first:
        if not mode.grad_enabled:
            return function(*args, **kwargs)
        region = _Region(function, args, kwargs, preserve_rng_state, again)
        result, nodes = region.run()
    region.outline = _outline(nodes)
    for number, node in enumerate(nodes):
        node.derivative, node.saved = _Recomputing(node.derivative), (region, number)
    return result


def checkpoint_sequential(
    functions: Sequential | Iterable[Callable[[Any], Any]],
    segments: int,
    input: Tensor,
    use_reentrant: bool | None = None,
    *,
    preserve_rng_state: bool = True,
) -> Any:
    """Run functions in a chain, cut into `segments`. All but the last are checkpointed."""
    chain = list(functions)
    if not 1 <= segments <= len(chain):
        raise ValueError(f"segments must be from 1 to {len(chain)}, got {segments}")

    def run(part: slice, value: Any) -> Any:
        for function in chain[part]:
            value = function(value)
        return value

    size = len(chain) // segments
    last = size * (segments - 1)
    for start in range(0, last, size):
        part = slice(start, start + size)
        input = checkpoint(run, part, input, preserve_rng_state=preserve_rng_state)
    return run(slice(last, None), input)
