"""Training under autocast and generating in bfloat16, with our own float32 for reference."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from functools import partial
from types import ModuleType
from typing import Any

from benchmarks.networks import normed, residual_blocks
from tinygrad_lite.benchmark.case import OURS, Case, Work, on_both, on_library

_VOCABULARY, _WIDTH, _HEADS, _CONTEXT = 1024, 384, 6, 128


def _resnet(library: ModuleType) -> tuple[Any, Any, Any]:
    nn = library.nn
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 10)
    model = nn.Sequential(normed(nn, 3, 64, 3), nn.ReLU(), *residual_blocks(nn), *head)
    return model, library.randn(8, 32, 3, 32, 32), library.randint(10, (8, 32))


def _gpt(library: ModuleType) -> tuple[Any, Any, Any]:
    nn = library.nn

    class Block(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.project = nn.Sequential(nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, 3 * _WIDTH))
            self.mix = nn.Linear(_WIDTH, _WIDTH)
            up, down = nn.Linear(_WIDTH, 4 * _WIDTH), nn.Linear(4 * _WIDTH, _WIDTH)
            self.mlp = nn.Sequential(nn.LayerNorm(_WIDTH), up, nn.GELU(), down)

        def forward(self, x: Any) -> Any:
            parts = self.project(x).split(_WIDTH, 2)
            heads = [part.unflatten(2, (_HEADS, -1)).transpose(1, 2) for part in parts]
            attended = nn.functional.scaled_dot_product_attention(*heads, is_causal=True)
            x = x + self.mix(attended.transpose(1, 2).flatten(2))
            return x + self.mlp(x)

    embedding, blocks = nn.Embedding(_VOCABULARY, _WIDTH), [Block() for _ in range(6)]
    model = nn.Sequential(embedding, *blocks, nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, _VOCABULARY))
    return model, *library.randint(_VOCABULARY, (2, 8, 8, _CONTEXT))


def _perceptron(library: ModuleType) -> tuple[Any, Any, Any]:
    nn = library.nn
    layers = [layer for _ in range(3) for layer in (nn.Linear(2048, 2048), nn.ReLU())]
    model = nn.Sequential(*layers, nn.Linear(2048, 10))
    return model, library.randn(8, 512, 2048), library.randint(10, (8, 512))


def _step(
    build: Any, library: ModuleType, enabled: bool = True, channels_last: bool = False
) -> Work:
    library.manual_seed(0)
    model, inputs, labels = build(library)
    if channels_last:
        model = model.to(memory_format=library.channels_last)
        inputs = [x.contiguous(memory_format=library.channels_last) for x in inputs]
    optimizer = library.optim.AdamW(model.parameters(), 1e-4, fused=True)
    batches = itertools.cycle(zip(inputs, labels, strict=True))

    def step() -> tuple[Any]:
        x, y = next(batches)
        optimizer.zero_grad()
        with library.autocast("cpu", enabled=enabled):
            loss = library.nn.functional.cross_entropy(model(x).flatten(0, -2), y.flatten())
        loss.backward()
        optimizer.step()
        return (loss,)

    return step


def _token(width: int, depth: int, library: ModuleType, dtype: str = "bfloat16") -> Work:
    """Take a model shaped like GPT-2 one token on, from a cache of 64."""
    library.manual_seed(0)
    nn, dtype = library.nn, getattr(library, dtype)

    class Block(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
            self.mix = nn.Linear(width, width)
            up, down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
            self.mlp = nn.Sequential(nn.LayerNorm(width), up, nn.GELU("tanh"), down)
            self.register_buffer("cache", library.randn(2, 1, width // 64, 64, 64))

        def forward(self, x: Any) -> Any:
            query, *new = self.project(x).view(3, 1, -1, 1, 64)
            seen = [library.cat(pair, 2) for pair in zip(self.cache, new, strict=True)]
            x = x + self.mix(nn.functional.scaled_dot_product_attention(query, *seen).view(x.shape))
            return x + self.mlp(x)

    embedding, blocks = nn.Embedding(50257, width), [Block() for _ in range(depth)]
    head = nn.LayerNorm(width), nn.Linear(width, 50257, bias=False)
    model, token = nn.Sequential(embedding, *blocks, *head).to(dtype), library.tensor([[7]])
    return library.no_grad()(lambda: (model(token).float(),))  # type: ignore[no-any-return]


MODELS = {
    "ResNet-18, 32 images of 32×32": _resnet,
    "GPT, 6 layers of 384, 8×128 tokens": _gpt,
    "2048-2048-2048-2048-10, batch 512": _perceptron,
}


def cases() -> Iterator[Case]:
    """Yield each model's step with fused AdamW. PyTorch has channels last where that applies."""
    for name, build in MODELS.items():
        step, contenders = partial(_step, build), on_both(_step, build)
        if build is _resnet:
            contenders["torch"] = on_library("torch", step, channels_last=True)
        references = {f"{OURS} float32": on_library(OURS, step, enabled=False)}
        # The libraries round different values, each to 8 bits.
        yield Case("Step under autocast", name, contenders, references, tolerance=1e-2)
    for width, depth in (768, 12), (1024, 24):
        token, name = partial(_token, width, depth), f"GPT-2, {depth} layers of {width}"
        references = {f"{OURS} float32": on_library(OURS, token, dtype="float32")}
        yield Case("A token in bfloat16", name, on_both(token), references, tolerance=2**-4)
