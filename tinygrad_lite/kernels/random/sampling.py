"""Draws whose probabilities lie in an array. A plan declines bad ones before it draws."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tinygrad_lite.kernels.elementwise.formula import Formula
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.random.twister import uniform
from tinygrad_lite.kernels.rows.scans import search
from tinygrad_lite.kernels.runtime.launch import kernel_of
from tinygrad_lite.kernels.runtime.planner import Planner
from tinygrad_lite.kernels.simd.lanes import Pointer, where
from tinygrad_lite.kernels.simd.language import inline

_ELEMENTS_PER_THREAD = 1 << 15

_wins = Formula(lambda units, chances, one: np.where(units < chances, one, 0))


@inline
def _check_chances(start: int, stop: int, chances: Pointer) -> Any:
    valid = 0
    for at in range(start, stop):
        valid += where((chances[at] >= 0) & (chances[at] <= 1), 1, 0)
    return where(valid == stop - start, 0.0, math.nan)


def plan_coins(planner: Planner, state: Any, chances: Any) -> Any:
    """Draw 1 with the probability in each element, and otherwise 0."""
    chances, dtype = copies.contiguous(chances), chances.dtype
    planner.launch(kernel_of(_check_chances, dtype), chances.size, _ELEMENTS_PER_THREAD, chances)
    return _wins(uniform(state, planner.empty(chances.shape, dtype)), chances, dtype.type(1))


@inline
def _running_shares(start: int, stop: int, weights: Pointer, out: Pointer, length: int) -> float:
    for row in range(start, stop):
        total = weights[0].like(0)
        for at in range(row * length, (row + 1) * length):
            if weights[at] < 0:
                return math.nan
            total += weights[at]
            out[at] = total
        if not (total > 0 and total < math.inf):
            return math.nan
        for at in range(row * length, (row + 1) * length):
            out[at] = out[at] / total
    return 0.0


def plan_categories(planner: Planner, state: Any, weights: Any, count: int) -> Any:
    """Draw `count` positions along the last axis, with replacement."""
    length, dtype = weights.shape[-1], weights.dtype
    shares = planner.empty((rows := weights.size // length, length), dtype)
    running, grain = kernel_of(_running_shares, dtype, dtype, int), _ELEMENTS_PER_THREAD // length
    planner.launch(running, rows, grain + 1, copies.contiguous(weights), shares, length)
    units = uniform(state, planner.empty((rows, count), np.dtype(np.float64)))
    return search(shares, units).reshape(*weights.shape[:-1], count)
