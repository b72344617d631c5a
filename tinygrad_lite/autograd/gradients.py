"""Backward passes from several outputs, and gradients that are returned."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tinygrad_lite._batching.mapping import vmap
from tinygrad_lite._tensor import Tensor, listed
from tinygrad_lite.core import backward as engine
from tinygrad_lite.core.accumulation import own_copy
from tinygrad_lite.core.state import array_of, wrap
from tinygrad_lite.ops.creation import zeros_like

Tensors = Tensor | Sequence[Tensor]


def _seeds(outputs: Tensors, gradients: Any) -> list[tuple[Any, Any]]:
    outputs = _checked(outputs, "outputs")
    weights = [None] * len(outputs) if gradients is None else listed(gradients)
    if len(weights) != len(outputs):
        raise RuntimeError(f"got {len(outputs)} outputs and {len(weights)} gradients for them")
    return [engine.seed(*pair) for pair in zip(outputs, weights, strict=True)]


def _checked(tensors: Tensors, name: str) -> list[Tensor]:
    tensors = listed(tensors)
    for tensor in tensors:
        array_of(tensor, name)
    return tensors


def backward(
    tensors: Tensors,
    grad_tensors: Tensor | Sequence[Tensor | None] | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    *,
    inputs: Tensors | None = None,
) -> None:
    """Do `Tensor.backward` for several tensors in one pass."""
    seeds = _seeds(tensors, grad_tensors)
    retain = create_graph if retain_graph is None else retain_graph
    wanted = None if inputs is None else _checked(inputs, "inputs")
    engine.backward(seeds, retain, create_graph, wanted)


def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: Tensor | Sequence[Tensor | None] | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool | None = None,
    is_grads_batched: bool = False,
    materialize_grads: bool = False,
) -> tuple[Tensor, ...]:
    """Return the gradient of the sum of `outputs` with respect to each of `inputs`.

    `grad_outputs` weigh the outputs' elements, and are needed unless an output has only one.
    An input that the outputs do not depend on is an error, or gives None with `allow_unused`,
    or zeros with `materialize_grads`. With `is_grads_batched`, `grad_outputs` and the results
    have a further first dimension, over which one pass is mapped.

    Shapes: a tuple with a gradient for each input, in that input's shape. No `.grad` changes.

    >>> x = torch.tensor([1.0, 2.0], requires_grad=True)
    >>> torch.autograd.grad((x**3).sum(), x)
    (tensor([ 3., 12.]),)
    """
    if not only_inputs:
        raise ValueError("only_inputs must be True; use backward() to fill in other gradients")
    if materialize_grads and allow_unused is False:
        raise ValueError("allow_unused must be True or None when materialize_grads=True")
    if is_grads_batched:
        outputs, inputs = listed(outputs), listed(inputs)
        used: list[bool] = []

        def of_one(*weights: Tensor) -> list[Tensor]:
            options = retain_graph, create_graph, True, allow_unused, False, materialize_grads
            found = grad(outputs, inputs, weights, *options)
            used.extend(part is not None for part in found)
            return [part for part in found if part is not None]

        batches = iter(vmap(of_one)(*[None] if grad_outputs is None else listed(grad_outputs)))
        return tuple(next(batches) if each else None for each in used)  # type: ignore[misc]
    seeds, inputs = _seeds(outputs, grad_outputs), _checked(inputs, "inputs")
    edges = [engine.edge_of(tensor) for tensor in inputs]
    retain = create_graph if retain_graph is None else retain_graph
    sums = engine.propagate(seeds, retain, create_graph, set(edges))

    grads: list[Any] = []
    for index, edge in enumerate(edges):
        if edge in sums:
            found, owned = sums[edge]
            sums[edge] = (found, False)  # an input listed twice gets two arrays
            grads.append(found if create_graph else (wrap if owned else own_copy)(found))
        elif materialize_grads:
            grads.append(zeros_like(inputs[index], requires_grad=create_graph))
        elif allow_unused:
            grads.append(None)
        else:
            raise RuntimeError(
                f"input {index} appears to not have been used in the graph; "
                "set allow_unused=True if that is expected"
            )
    return tuple(grads)
