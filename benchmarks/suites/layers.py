"""Each layer alone, forward and backward, on a small and a large input, beside PyTorch."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from types import ModuleType
from typing import Any

from benchmarks.loss_inputs import Shape
from tinygrad_lite.benchmark.case import Case, Work, label, on_both, on_library

_ROWS, _SEQUENCES = [(8, 64), (4096, 256)], [(4, 16, 64), (32, 100, 64)]
_IMAGES, _SIGNALS = [(4, 16, 8, 8), (32, 16, 48, 48)], [(4, 16, 32), (32, 16, 1000)]
_ACTIVATIONS = """ReLU6() LeakyReLU() PReLU() ELU() SELU() CELU() GELU() GELU('tanh') SiLU() Mish()
    GLU() Softsign() Softmin(1) Hardtanh() Hardsigmoid() Hardswish() Hardshrink() Softshrink()
    Tanhshrink() Threshold(0.5,0.0)"""

# For each family, layers as they are written after `nn.`, and the shapes that they are given.
# `last` stands for the size of the input's last dimension.
FAMILIES: dict[str, list[tuple[Sequence[str], Sequence[Shape]]]] = {
    "Activations": [(_ACTIVATIONS.split(), _ROWS)],
    "Convolutions": [
        (["Conv1d(16, 32, 5)"], _SIGNALS),
        (
            [
                *["Conv2d(16, 32, 3, padding=1)", "Conv2d(16, 32, 3, 2)", "Conv2d(16, 64, 1)"],
                *["Conv2d(16, 16, 3, groups=16)", "ConvTranspose2d(16, 8, 4, 2, 1)"],
            ],
            _IMAGES,
        ),
    ],
    "Pooling and resizing": [
        (["MaxPool1d(2)", "AvgPool1d(3)"], _SIGNALS),
        (
            [
                *["MaxPool2d(2)", "MaxPool2d(3, 2, 1)", "AvgPool2d(2)", "AdaptiveAvgPool2d(1)"],
                *["AdaptiveMaxPool2d(3)", "ZeroPad2d(1)", "ReflectionPad2d(2)"],
                *["Upsample(scale_factor=2)", "Upsample(scale_factor=2, mode='bilinear')"],
            ],
            _IMAGES,
        ),
    ],
    "Norms": [
        (["BatchNorm1d(last)", "LayerNorm(last)", "RMSNorm(last)"], _ROWS),
        (["BatchNorm2d(16)", "GroupNorm(4, 16)", "InstanceNorm2d(16)"], _IMAGES),
    ],
    "Sequences": [
        (
            [
                *[f"{kind}(64, 64, batch_first=True)" for kind in ("RNN", "GRU", "LSTM")],
                "MultiheadAttention(64, 4, batch_first=True)",
                "TransformerEncoderLayer(64, 4, 256, 0.0, batch_first=True)",
            ],
            _SEQUENCES,
        ),
        (["GRUCell(last, 64)", "LSTMCell(last, 64)", "Embedding(1000, 64)"], [(8, 64), (256, 64)]),
    ],
}


def _prepare(source: str, shape: Shape, library: ModuleType, channels_last: bool = False) -> Work:
    library.manual_seed(0)
    layer = eval(f"nn.{source}", {"nn": library.nn, "last": shape[-1]})
    if source.startswith("Embedding"):
        x = library.randint(1000, shape)
    else:
        x = library.rand(shape).mul(4).sub(2)
        if channels_last:
            layer, x = (each.to(memory_format=library.channels_last) for each in (layer, x))
        x.requires_grad_()
    inputs = [x] * (3 if source.startswith("Multihead") else 1)
    leaves = [tensor for tensor in (x, *layer.parameters()) if tensor.requires_grad]

    def forward() -> Any:
        result = layer(*inputs)
        return result[0] if isinstance(result, tuple) else result

    upstream = library.empty_like(forward()) if channels_last else library.empty(forward().shape)
    upstream.copy_(library.rand(upstream.shape))

    def work() -> Sequence[Any]:
        for leaf in leaves:
            leaf.grad = None
        result = forward()
        result.backward(upstream)
        return result, leaves[0].grad

    return work


def cases() -> Iterator[Case]:
    """Yield each layer at each size."""
    for family, entries in FAMILIES.items():
        for sources, shapes in entries:
            for source in sources:
                for shape in shapes:
                    name = f"`{source}`, {label(shape)}"
                    contenders = on_both(_prepare, source, shape)
                    if len(shape) == 4:
                        prepare = partial(_prepare, source, shape, channels_last=True)
                        contenders["torch channels_last"] = on_library("torch", prepare)
                    yield Case(family, name, contenders)
