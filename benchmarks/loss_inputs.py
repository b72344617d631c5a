"""Seeded inputs for each kind of loss: a prediction first, then what it is compared with."""

from __future__ import annotations

from typing import Any

import numpy as np

Shape = tuple[int, ...]


def scores(shape: Shape, seed: int = 0) -> Any:
    """Return standard normal float32 values."""
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def regression(shape: Shape) -> list[Any]:
    """Return predictions and real targets."""
    return [scores(shape), scores(shape, 1)]


def binary(shape: Shape) -> list[Any]:
    """Return logits, and targets of 0 or 1."""
    return [scores(shape), (scores(shape, 1) > 0).astype(np.float32)]


def labels(shape: Shape) -> Any:
    """Return class indices for logits of this shape, which have the classes second."""
    return np.random.default_rng(1).integers(shape[1], size=shape[:1] + shape[2:])


def classification(shape: Shape) -> list[Any]:
    """Return logits and labels."""
    return [scores(shape), labels(shape)]


def fractions(shape: Shape, seed: int = 2) -> Any:
    """Return values between 0.01 and 0.99."""
    return np.random.default_rng(seed).uniform(0.01, 0.99, shape).astype(np.float32)


def distributions(shape: Shape, seed: int = 3) -> Any:
    """Return probabilities that add up to 1 along the second axis."""
    weights = fractions(shape, seed)
    return weights / weights.sum(1, keepdims=True)


def signs(shape: Shape) -> Any:
    """Return 1 or -1."""
    return np.sign(scores(shape, 4))


def soft_classification(shape: Shape) -> list[Any]:
    """Return logits, and probabilities as targets."""
    return [scores(shape), distributions(shape)]


def label_sets(shape: Shape) -> list[Any]:
    """Return scores, and three labels for each row, padded with -1."""
    sets = np.full(shape, -1)
    sets[:, :3] = np.argsort(scores(shape, 1))[:, :3]
    return [scores(shape), sets]


def transcriptions(shape: Shape) -> list[Any]:
    """Return (time, batch, classes) logits, targets a quarter as long, and both their lengths."""
    time, batch, classes = shape
    targets = np.random.default_rng(1).integers(1, classes, (batch, time // 4))
    return [scores(shape), targets, np.full(batch, time), np.full(batch, time // 4)]
