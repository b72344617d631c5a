"""Seeded inputs for losses: the usual kinds, and those that only the suites need."""

from __future__ import annotations

from typing import Any

import numpy as np

from tinygrad_lite.benchmark.inputs import *  # noqa: F403
from tinygrad_lite.benchmark.inputs import Shape, scores


def signs(shape: Shape) -> Any:
    """Return 1 or -1."""
    return np.sign(scores(shape, 4))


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
