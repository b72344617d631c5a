"""Work whose shapes keep changing, so that plans are seldom used again."""

from __future__ import annotations

import itertools
import random
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from benchmarks.networks import CLASSES, NETWORKS
from tinygrad_lite.benchmark.case import Case, Work, on_both

_CALLS = ["x * 2", "x.sum(0)", "x.softmax(1)", "x @ weight", "T.cat([x, weight])"]
_MODELS = ["Transformer, width 64, 32×32 tokens", "LSTM, width 64, 32×50 steps"]


def _sizes(*ranges: range) -> Iterator[tuple[int, ...]]:
    sizes = list(itertools.product(*ranges))
    random.Random(0).shuffle(sizes)
    return itertools.cycle(sizes)


def _call(expression: str, library: ModuleType) -> Work:
    library.manual_seed(0)
    values, weights = library.randn(200 * 100), [library.randn(n, n) for n in range(100)]
    function, sizes = (
        eval(f"lambda x, weight, T: {expression}"),
        _sizes(range(2, 200), range(2, 100)),
    )

    def work() -> tuple[Any]:
        rows, columns = next(sizes)
        return (function(values[: rows * columns].view(rows, columns), weights[columns], library),)

    return work


def _step(name: str, batches: range, lengths: range, library: ModuleType) -> Work:
    library.manual_seed(0)
    model, width = NETWORKS[name].build(library.nn), NETWORKS[name].example[-1]
    optimizer, sizes = library.optim.Adam(model.parameters(), fused=True), _sizes(batches, lengths)
    data, labels = library.randn(32, 80, width), library.randint(CLASSES, (32,))

    def work() -> tuple[Any]:
        batch, length = next(sizes)
        optimizer.zero_grad()
        logits = model(data[:batch, :length].contiguous())
        (loss := library.nn.functional.cross_entropy(logits, labels[:batch])).backward()
        optimizer.step()
        return (loss,)

    return work


def cases() -> Iterator[Case]:
    """Yield single calls that never meet a shape twice, and steps on batches of many sizes."""
    for expression in _CALLS:
        yield Case("A call on a new shape", expression, on_both(_call, expression))
    for name in _MODELS:
        for batches, lengths in (range(16, 17), range(30, 50)), (range(8, 25), range(5, 80)):
            label = f"{name.partition(',')[0]}, {len(batches) * len(lengths):,} shapes"
            yield Case("A training step", label, on_both(_step, name, batches, lengths))
