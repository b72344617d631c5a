"""Formulas for one example under `rowwise_loss`, beside the same formulas batched in each peer."""

from __future__ import annotations

import runpy
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from benchmarks import loss_inputs
from benchmarks.loss_inputs import Shape
from tinygrad_lite.benchmark.case import (
    OURS,
    Case,
    Work,
    as_tensors,
    compile_afresh,
    forward_and_backward,
    label,
    on_library,
)

SHAPES = [(32, 10), (50000, 2), (10000, 10), (1000, 100), (256, 1000), (128, 50257)]
_EXAMPLES = Path(__file__).parents[2] / "examples" / "own_row_losses.py"


def _dice(ops: Any, x: Any, y: Any) -> Any:
    p = ops.softmax(x, -1)
    return 1 - (2 * (p * y).sum(-1) + 1) / ((p * p).sum(-1) + (y * y).sum(-1) + 1)


def _poly(ops: Any, x: Any, y: Any) -> Any:
    log_p = ops.at(ops.log_softmax(x, -1), y)
    return -log_p - 2 * ops.expm1(log_p)


BATCHED = {
    "generalised_cross_entropy": lambda ops, x, y: (1 - ops.at(ops.softmax(x, -1), y) ** 0.7) / 0.7,
    "dice": _dice,
    "poly": _poly,
    "z_loss": lambda ops, x, y: (
        1e-4 * ops.logsumexp(x, -1) ** 2 - ops.at(ops.log_softmax(x, -1), y)
    ),
}


def _inputs(name: str, shape: Shape) -> list[Any]:
    scores, labels = loss_inputs.classification(shape)
    one_hot = labels[:, None] == np.arange(shape[1])
    return [scores, one_hot.astype(scores.dtype) if name == "dice" else labels]


def _ours(name: str, shape: Shape, library: ModuleType) -> Work:
    loss = runpy.run_path(str(_EXAMPLES))[name]
    return forward_and_backward(loss, as_tensors(library, _inputs(name, shape)))


def _torch(name: str, shape: Shape, torch: ModuleType, compiled: bool = False) -> Work:
    ops = SimpleNamespace(
        at=lambda rows, y: rows.gather(1, y[:, None])[:, 0],
        **{op: getattr(torch, op) for op in ("softmax", "log_softmax", "logsumexp", "expm1")},
    )

    def loss(x: Any, y: Any) -> Any:
        return BATCHED[name](ops, x, y).mean()

    function = compile_afresh(torch, loss) if compiled else loss
    return forward_and_backward(function, as_tensors(torch, _inputs(name, shape)))


def _jax(name: str, shape: Shape) -> Work:
    import jax

    ops = SimpleNamespace(
        at=lambda rows, y: jax.numpy.take_along_axis(rows, y[:, None], 1)[:, 0],
        expm1=jax.numpy.expm1,
        **{op: getattr(jax.nn, op) for op in ("softmax", "log_softmax", "logsumexp")},
    )
    function = jax.jit(jax.value_and_grad(lambda x, y: BATCHED[name](ops, x, y).mean()))
    x, y = map(jax.numpy.asarray, _inputs(name, shape))

    def work() -> Sequence[Any]:
        value, grad = function(x, y)
        return value, grad.block_until_ready()

    return work


def cases() -> Iterator[Case]:
    """Yield each formula at each size."""
    for name in BATCHED:
        for shape in SHAPES:
            contenders = {
                OURS: on_library(OURS, partial(_ours, name, shape)),
                "torch": on_library("torch", partial(_torch, name, shape)),
                "torch.compile": on_library("torch", partial(_torch, name, shape), compiled=True),
                "jax.jit": partial(_jax, name, shape),
            }
            yield Case(name, label(shape), contenders)
