"""Gradients that are returned, and not added to `.grad`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import engine
from tinygrad_lite.core.state import wrap
from tinygrad_lite.kernels import memory
from tinygrad_lite.ops.creation import zeros_like

Tensors = Tensor | Sequence[Tensor]


def _listed(tensors: Any) -> list[Any]:
    return [tensors] if isinstance(tensors, Tensor) else list(tensors)


def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: Tensor | Sequence[Tensor | None] | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    *,
    allow_unused: bool | None = None,
    materialize_grads: bool = False,
) -> tuple[Any, ...]:
    """Return the gradient of the sum of `outputs` with respect to each of `inputs`.

    `grad_outputs` weigh the outputs' elements, and are needed unless an output has only one.
    An input that the outputs do not depend on is an error, or gives None with `allow_unused`,
    or zeros with `materialize_grads`.
    """
    outputs, inputs = _listed(outputs), _listed(inputs)
    weights = [None] * len(outputs) if grad_outputs is None else _listed(grad_outputs)
    if len(weights) != len(outputs):
        raise RuntimeError(f"got {len(outputs)} outputs and {len(weights)} grad_outputs")
    seeds = [engine.seed(*pair, create_graph) for pair in zip(outputs, weights, strict=True)]
    edges = [engine.edge_of(tensor) for tensor in inputs]
    retain = create_graph if retain_graph is None else retain_graph
    sums = engine.propagate(seeds, retain, create_graph, set(edges))

    grads: list[Any] = []
    for place, edge in enumerate(edges):
        if edge in sums:
            found, owned = sums[edge]
            sums[edge] = (found, False)  # an input listed twice gets two arrays
            grads.append(found if create_graph else wrap(found if owned else memory.copy(found)))
        elif allow_unused or materialize_grads:
            zeros = zeros_like(inputs[place], requires_grad=create_graph)
            grads.append(zeros if materialize_grads else None)
        else:
            raise RuntimeError(
                f"input {place} appears to not have been used in the graph; "
                "set allow_unused=True if that is expected"
            )
    return tuple(grads)
