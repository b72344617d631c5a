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


def soft_classification(shape: Shape) -> list[Any]:
    """Return logits, and probabilities as targets."""
    return [scores(shape), distributions(shape)]


def probabilities(shape: Shape) -> list[Any]:
    """Return predicted and true probabilities, each adding up to 1 along the second axis."""
    return [distributions(shape, 5), distributions(shape)]


KINDS = {
    kind.__name__: kind
    for kind in (regression, binary, classification, soft_classification, probabilities)
}
