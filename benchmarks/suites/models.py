"""Convolutional, recurrent and transformer models: an Adam step, and inference at batch 1."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from types import ModuleType
from typing import Any

from benchmarks.networks import CLASSES, NETWORKS, Network
from tinygrad_lite.benchmark.case import Case, Work, on_both, on_library


def _laid_out(item: Any, library: ModuleType, channels_last: bool) -> Any:
    return item.to(memory_format=library.channels_last) if channels_last else item


def training_step(
    network: Network,
    library: ModuleType,
    compiled: bool = False,
    channels_last: bool = False,
    **adam_options: Any,
) -> Work:
    """Prepare a step that takes fresh batches in turn, and run nothing yet."""
    library.manual_seed(0)
    model, size = _laid_out(network.build(library.nn), library, channels_last), network.batch
    optimizer = library.optim.Adam(model.parameters(), **adam_options)
    # On a single batch the gradients would dwindle to nothing.
    batches = itertools.cycle(
        [
            (
                _laid_out(library.randn(size, *network.example), library, channels_last),
                library.randint(CLASSES, (size,)),
            )
            for _ in range(8)
        ]
    )

    def step(inputs: Any, labels: Any) -> Any:
        optimizer.zero_grad()
        loss = library.nn.functional.cross_entropy(model(inputs), labels)
        loss.backward()
        optimizer.step()
        return loss

    run = library.compile(step, fullgraph=True) if compiled else step
    return lambda: (run(*next(batches)),)


def _inference(network: Network, library: ModuleType, channels_last: bool = False) -> Work:
    library.manual_seed(0)
    model, example = network.build(library.nn).eval(), library.randn(1, *network.example)
    model, example = (_laid_out(item, library, channels_last) for item in (model, example))

    def work() -> Sequence[Any]:
        with library.inference_mode():
            return (model(example),)

    return work


def _on_images(prepare: Any, network: Network, **options: Any) -> dict[str, Any]:
    """Return PyTorch with the layout that suits its convolutions, if the network has any."""
    peer = on_library("torch", partial(prepare, network), channels_last=True, **options)
    return {"torch channels_last": peer} if len(network.example) == 3 else {}


def cases() -> Iterator[Case]:
    """Yield each model's step, with PyTorch's default and fused Adam, and then its inference."""
    for name, network in NETWORKS.items():
        peers = {"torch fused": on_library("torch", partial(training_step, network), fused=True)}
        peers |= _on_images(training_step, network, fused=True)
        yield Case("Model step", name, on_both(training_step, network) | peers)
    for name, network in NETWORKS.items():
        contenders = on_both(_inference, network) | _on_images(_inference, network)
        yield Case("Inference at batch 1", name, contenders)
