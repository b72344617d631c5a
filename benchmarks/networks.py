"""Convolutional, recurrent and transformer classifiers, built with either library."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

CLASSES = 10


class Network(NamedTuple):
    """A way to build a classifier from a library's `nn`, and the input that it takes."""

    build: Callable[[ModuleType], Any]
    batch: int
    example: tuple[int, ...]


def _lenet(nn: ModuleType) -> Any:
    return nn.Sequential(
        *[nn.Conv2d(1, 6, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)],
        *[nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()],
        *[nn.Linear(400, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, CLASSES)],
    )


def _convolution_stack(nn: ModuleType) -> Any:
    layers = []
    for before, after, stride in [(3, 32, 1), (32, 32, 1), (32, 64, 2), (64, 64, 1)]:
        convolution = nn.Conv2d(before, after, 3, stride, 1, bias=False)
        layers += [convolution, nn.BatchNorm2d(after), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, CLASSES))


def normed(nn: ModuleType, channels: int, filters: int, size: int, stride: int = 1) -> Any:
    """Return a convolution followed by batch norm."""
    convolution = nn.Conv2d(channels, filters, size, stride, size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(filters))


def residual_blocks(nn: ModuleType) -> list[Any]:
    """Return the eight blocks of ResNet-18, which lie between its stem and its head."""

    class Block(nn.Module):
        def __init__(self, channels: int, filters: int) -> None:
            super().__init__()
            stride = filters // channels
            self.first = normed(nn, channels, filters, 3, stride)
            self.second = normed(nn, filters, filters, 3)
            self.skip = nn.Identity() if stride == 1 else normed(nn, channels, filters, 1, stride)

        def forward(self, x: Any) -> Any:
            return (self.second(self.first(x).relu()) + self.skip(x)).relu()

    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    return list(map(Block, widths, widths[1:]))


def _over_time(nn: ModuleType, body: Any, width: int) -> Any:
    class Classifier(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.body, self.head = body, nn.Linear(width, CLASSES)

        def forward(self, x: Any) -> Any:
            out = self.body(x)
            return self.head(out[0][:, -1] if isinstance(out, tuple) else out.mean(1))

    return Classifier()


def _transformer(width: int, nn: ModuleType) -> Any:
    layer = nn.TransformerEncoderLayer(width, 4, 4 * width, dropout=0.0, batch_first=True)
    return _over_time(nn, nn.TransformerEncoder(layer, 2), width)


def _recurrent(kind: str, nn: ModuleType) -> Any:
    return _over_time(nn, getattr(nn, kind)(32, 64, batch_first=True), 64)


NETWORKS = {
    "LeNet, batch 64": Network(_lenet, 64, (1, 28, 28)),
    "3×3 convolutions with batch norm, batch 32": Network(_convolution_stack, 32, (3, 32, 32)),
    "Transformer, width 64, 32×32 tokens": Network(partial(_transformer, 64), 32, (32, 64)),
    "Transformer, width 128, 16×128 tokens": Network(partial(_transformer, 128), 16, (128, 128)),
    "LSTM, width 64, 32×50 steps": Network(partial(_recurrent, "LSTM"), 32, (50, 32)),
    "GRU, width 64, 32×50 steps": Network(partial(_recurrent, "GRU"), 32, (50, 32)),
}
