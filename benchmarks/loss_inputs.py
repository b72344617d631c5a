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


def classification(shape: Shape) -> list[Any]:
    """Return logits with the classes second, and labels."""
    return [scores(shape), np.random.default_rng(1).integers(shape[1], size=shape[:1] + shape[2:])]
