"""A whole Adam step on a multilayer perceptron: forward, loss, backward and update."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

from tinygrad_lite.benchmark.case import Case, Work, compile_afresh, on_both, on_library

MODELS = [
    (32, (2, 16, 2)),
    (32, (64, 64, 10)),
    (128, (20, 100, 100, 5)),
    (64, (784, 128, 10)),
    (256, (300, 500, 200, 30)),
    (512, (1024, 1024, 1000)),
]
WARM_UP = 4  # steps, so that the loss that is compared has been through the optimizer


def name_of(batch: int, widths: Sequence[int]) -> str:
    """Name a model."""
    return f"{'-'.join(map(str, widths))}, batch {batch}"


def model_and_batches(batch: int, widths: Sequence[int], library: ModuleType) -> tuple[Any, Any]:
    """Make many batches, since on a single one the gradients would dwindle to nothing."""
    nn = library.nn
    library.manual_seed(0)
    layers = [m for pair in itertools.pairwise(widths) for m in (nn.Linear(*pair), nn.ReLU())]
    batches = [
        (library.randn(batch, widths[0]), library.randint(widths[-1], (batch,))) for _ in range(64)
    ]
    return nn.Sequential(*layers[:-1]), batches


def adam_step(
    batch: int,
    widths: Sequence[int],
    library: ModuleType,
    compiled: bool = False,
    warm_up: int = WARM_UP,
    **adam_options: Any,
) -> Work:
    """Prepare a step that takes the batches in turn."""
    model, batches = model_and_batches(batch, widths, library)
    criterion, cycle = library.nn.CrossEntropyLoss(), itertools.cycle(batches)
    optimizer = library.optim.Adam(model.parameters(), **adam_options)

    def step(inputs: Any, labels: Any) -> Any:
        optimizer.zero_grad()
        loss = criterion(model(inputs), labels)
        loss.backward()
        optimizer.step()
        return loss

    run = compile_afresh(library, step) if compiled else step
    for _ in range(warm_up):
        run(*next(cycle))
    return lambda: (run(*next(cycle)),)


def _products(batch: int, widths: Sequence[int]) -> Work:
    def matrix(*shape: int) -> Any:
        return np.random.default_rng(0).standard_normal(shape, np.float32)

    products = []
    for layer, (before, after) in enumerate(itertools.pairwise(widths)):
        x, weight, grad = matrix(batch, before), matrix(after, before), matrix(batch, after)
        products += [(x, weight.T), (grad.T, x)] + [(grad, weight)] * (layer > 0)
    outputs = [left @ right for left, right in products]
    return lambda: [np.matmul(*pair, out=out) for pair, out in zip(products, outputs, strict=True)]


def cases() -> Iterator[Case]:
    """Yield each model, with PyTorch's default and fused Adam, and its bare matrix products."""
    for batch, widths in MODELS:
        fused = on_library("torch", partial(adam_step, batch, widths), fused=True)
        yield Case(
            "Adam step",
            name_of(batch, widths),
            on_both(adam_step, batch, widths) | {"torch fused": fused},
            {"NumPy products alone": partial(_products, batch, widths)},
        )
