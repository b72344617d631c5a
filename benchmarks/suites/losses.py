"""The most used losses, forward and backward, beside every peer."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from benchmarks import loss_inputs
from benchmarks.loss_inputs import Shape
from tinygrad_lite.benchmark.case import (
    OURS,
    Case,
    Prepare,
    Work,
    as_tensors,
    compile_afresh,
    forward_and_backward,
    label,
    on_both,
    on_library,
)

SHAPES = [(32, 10), (100, 100), (256, 1000), (65536, 10), (1024, 1024), (512, 50257)]
_LARGE, _HUGE = 1 << 19, 1 << 21


class Loss(NamedTuple):
    """A loss under its names in `nn.functional` and in Optax."""

    name: str
    optax_name: str
    inputs: Callable[[Shape], list[Any]]


LOSSES = [
    Loss("cross_entropy", "softmax_cross_entropy_with_integer_labels", loss_inputs.classification),
    Loss("binary_cross_entropy_with_logits", "sigmoid_binary_cross_entropy", loss_inputs.binary),
    Loss("mse_loss", "squared_error", loss_inputs.regression),
    Loss("huber_loss", "huber_loss", loss_inputs.regression),
]


def torch_style(loss: Loss, shape: Shape, library: ModuleType, compiled: bool = False) -> Work:
    """Call the loss through `nn.functional`."""
    function = getattr(library.nn.functional, loss.name)
    if compiled:
        function = compile_afresh(library, partial(function))
    return forward_and_backward(function, as_tensors(library, loss.inputs(shape)))


def _definition(shape: Shape, library: ModuleType) -> Work:
    """Cross-entropy as it is defined: in float64, through `scipy.special.logsumexp`."""
    from tinygrad_lite.nn.functional.losses.classification import cross_entropy_definition

    tensors = as_tensors(library, loss_inputs.classification(shape))
    return forward_and_backward(cross_entropy_definition, tensors)


def _jax(loss: Loss, shape: Shape) -> Work:
    import jax
    import optax

    per_element = getattr(optax.losses, loss.optax_name)
    function = jax.jit(jax.value_and_grad(lambda x, y: per_element(x, y).mean()))
    x, y = map(jax.numpy.asarray, loss.inputs(shape))

    def work() -> Sequence[Any]:
        value, grad = function(x, y)
        return value, grad.block_until_ready()

    return work


def _copy(shape: Shape) -> Work:
    source, target = loss_inputs.scores(shape), np.ones(shape, np.float32)
    return lambda: np.copyto(target, source) or ()


def cases() -> Iterator[Case]:
    """Yield each loss at each size. Large ones also get a plain copy of their input."""
    for loss in LOSSES:
        for shape in SHAPES:
            peers = {
                "torch.compile": on_library(
                    "torch", partial(torch_style, loss, shape), compiled=True
                ),
                "jax.jit": partial(_jax, loss, shape),
            }
            references: dict[str, Prepare] = {}
            if loss.name == "cross_entropy" and np.prod(shape) < _HUGE:  # or it takes gigabytes
                references[f"{OURS} definition"] = on_library(OURS, partial(_definition, shape))
            if np.prod(shape) >= _LARGE:
                references["NumPy copy"] = partial(_copy, shape)
            contenders = on_both(torch_style, loss, shape) | peers
            yield Case(loss.name, label(shape), contenders, references)
