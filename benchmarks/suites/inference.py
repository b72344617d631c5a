"""Compiled inference in float32 at batch 1, against ONNX Runtime and PyTorch's frozen graphs."""

from __future__ import annotations

import io
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from types import ModuleType
from typing import Any

from benchmarks.networks import normed, residual_blocks
from tinygrad_lite.benchmark.case import OURS, Case, Work, on_library

Build = Callable[[ModuleType], tuple[Any, Any]]  # gives a model and its input


def _resnet(library: ModuleType) -> tuple[Any, Any]:
    nn = library.nn
    stem = normed(nn, 3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000)
    model = nn.Sequential(*stem, *residual_blocks(nn), *head)
    return model, library.randn(1, 3, 224, 224)


def _gpt(library: ModuleType) -> tuple[Any, Any]:
    nn, width, heads, tokens, words = library.nn, 384, 6, 32, 1024

    class Block(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.qkv = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
            self.out = nn.Linear(width, width)
            wide = nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
            self.mlp = nn.Sequential(nn.LayerNorm(width), *wide)

        def forward(self, x: Any) -> Any:
            parts = self.qkv(x).split(width, 2)
            q, k, v = (part.view(1, tokens, heads, -1).transpose(1, 2) for part in parts)
            mixed = nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
            x = x + self.out(mixed.transpose(1, 2).reshape(x.shape))
            return x + self.mlp(x)

    class GPT(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.words = nn.Embedding(words, width)
            self.places = nn.Parameter(library.randn(tokens, width))
            head = nn.LayerNorm(width), nn.Linear(width, words)
            self.layers = nn.Sequential(*(Block() for _ in range(6)), *head)

        def forward(self, text: Any) -> Any:
            return self.layers(self.words(text) + self.places)

    return GPT(), library.randint(words, (1, tokens))


def _mlp(library: ModuleType) -> tuple[Any, Any]:
    nn = library.nn
    hidden = nn.Linear(784, 1024), nn.ReLU(), nn.Linear(1024, 1024), nn.ReLU()
    return nn.Sequential(*hidden, nn.Linear(1024, 10)), library.randn(1, 784)


MODELS: dict[str, Build] = {
    "ResNet-18, 224×224": _resnet,
    "GPT, 6 layers of 384, 32 tokens": _gpt,
    "MLP, 784-1024-1024-10": _mlp,
}


def _built(build: Build, library: ModuleType) -> tuple[Any, Any]:
    library.manual_seed(0)
    model, example = build(library)
    return model.eval(), example


def _calling(library: ModuleType, model: Any, example: Any) -> Work:
    return library.inference_mode()(lambda: (model(example),))  # type: ignore[no-any-return]


def _eager(build: Build, library: ModuleType) -> Work:
    return _calling(library, *_built(build, library))


def _compiled(build: Build, library: ModuleType) -> Work:
    model, example = _built(build, library)
    return _calling(library, library.compile(model, fullgraph=True), example)


def _frozen(build: Build, torch: ModuleType) -> Work:
    """Fold batch norm and pack the weights for oneDNN."""
    model, example = _built(build, torch)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        frozen = torch.jit.optimize_for_inference(torch.jit.trace(model, example))
    return _calling(torch, frozen, example)


def _onnx_runtime(build: Build, torch: ModuleType) -> Work:
    import onnxruntime

    (model, example), file = _built(build, torch), io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(model, (example,), file, input_names=["x"], dynamo=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(file.getvalue(), options)
    return partial(session.run, None, {"x": example.numpy()})


def cases() -> Iterator[Case]:
    """Yield each model."""
    for name, build in MODELS.items():
        contenders = {
            OURS: on_library(OURS, partial(_compiled, build)),
            "torch": on_library("torch", partial(_eager, build)),
            "torch frozen": on_library("torch", partial(_frozen, build)),
            "onnxruntime": on_library("torch", partial(_onnx_runtime, build)),
        }
        yield Case("Compiled inference at batch 1", name, contenders)
