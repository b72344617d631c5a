"""A language model's last layer and loss, forward and backward, beside PyTorch's two paths."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import Any

from benchmarks import loss_inputs as inputs
from benchmarks.loss_inputs import Shape
from tinygrad_lite.benchmark.case import OURS, Case, Prepare, Work, as_tensors, label, on_library

# Tokens, features and classes.
SHAPES = [(1024, 128, 4000), (4096, 256, 32000)]
# PyTorch's automatic chunks are a few rows tall and aim at memory, so taller ones are tried too.
CHUNK_ROWS = [128, 256, 512]


def _prepare(library: ModuleType, shape: Shape, chunk_rows: int | None = None) -> Work:
    """Make the inputs but run nothing yet, so that the first call's memory can be measured."""
    tokens, features, classes = shape
    matrix = inputs.scores((classes, features), 1) / features**0.5
    arrays = [inputs.scores((tokens, features)), matrix, inputs.labels((tokens, classes))]
    x, weight, target = as_tensors(library, arrays, trained=2)
    options = {}
    if chunk_rows is not None:
        options["options"] = library.nn.LinearCrossEntropyOptions(
            batch_chunk_size=chunk_rows, chunking_method=None
        )

    def work() -> Sequence[Any]:
        x.grad = weight.grad = None
        loss = library.nn.functional.linear_cross_entropy(x, weight, target, **options)
        loss.backward()
        return loss, x.grad, weight.grad

    return work


def contenders(shape: Shape) -> dict[str, Prepare]:
    """Return this library, and PyTorch unchunked and in chunks of several heights."""
    columns = {name: on_library(name, _prepare, shape=shape) for name in (OURS, "torch")}
    for rows in CHUNK_ROWS:
        chunked = on_library("torch", _prepare, shape=shape, chunk_rows=rows)
        columns[f"torch chunks of {rows}"] = chunked
    return columns


def cases() -> Iterator[Case]:
    """Yield each size."""
    for shape in SHAPES:
        yield Case("linear_cross_entropy", label(shape), contenders(shape))
