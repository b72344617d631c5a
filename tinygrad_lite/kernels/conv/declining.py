"""Stop a run at a value that its method would get wrong, so that another method takes over."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tinygrad_lite.kernels.runtime.buffers import Buffer
from tinygrad_lite.kernels.runtime.launch import Kernel, kernel
from tinygrad_lite.kernels.runtime.planner import Planner
from tinygrad_lite.kernels.simd.lanes import Lanes, Pointer
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.vectors import filled, lane_count, lane_sum, load, where

Test = Callable[[Lanes], Any]  # must be false of 1, which pads the last vector


def is_zero(x: Lanes) -> Any:
    """Tell which lanes are zero."""
    return x == 0


def is_not_finite(x: Lanes) -> Any:
    """Tell which lanes are infinite or NaN."""
    return ~(abs(x) < math.inf)


@inline
def _find(start: int, stop: int, x: Pointer, test: Test) -> float:
    found = filled(x, 0)
    for at in range(start, stop, lane_count(x)):
        found = where(test(load(x + at, stop - at, 1.0)), filled(x, math.inf), found)
    return float(lane_sum(found))


@functools.cache
def _search(test: Test, dtype: np.dtype[Any]) -> Kernel:
    return kernel(functools.partial(_find, test=test), [dtype])


def decline_if_any(planner: Planner, test: Test, x: Buffer) -> None:
    """Stop a run if `test` is true of any element of a contiguous buffer."""
    planner.launch(_search(test, x.dtype), x.size, 1 << 17, x)
