"""A formula of the two halves of each row, as in a gated linear unit, without copying them."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tinygrad_lite.kernels.elementwise.loop import evaluate
from tinygrad_lite.kernels.elementwise.symbols import traced
from tinygrad_lite.kernels.movement.copies import contiguous
from tinygrad_lite.kernels.runtime.launch import Kernel, kernel
from tinygrad_lite.kernels.runtime.memory import ceil_div
from tinygrad_lite.kernels.simd.lanes import Pointer
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.vectors import lane_count, load, store

_ELEMENTS_PER_BLOCK = 1 << 14


@functools.cache
def _kernel(formula: Callable[..., Any], backward: bool, dtype: np.dtype[Any]) -> Kernel:
    program = traced(formula, 2 + backward, dtype)

    def on_vector(sources: Any, targets: Any, count: Any) -> None:
        zero = targets[0].blank()
        results = evaluate(program, zero, lambda at: load(sources[at], count, zero))
        for target, result in zip(targets, results, strict=False):
            store(target, count, result)

    @inline
    def body(start: int, stop: int, x: Pointer, grad: Pointer, out: Pointer, half: int) -> float:
        for row in range(start // half, ceil_div(stop, half)):
            end = min(stop, (row + 1) * half)
            for at in range(max(start, row * half), end, lane_count(x)):
                left, right = at + row * half, at + (row + 1) * half
                targets = (out + left, out + right) if backward else (out + at,)
                on_vector((x + left, x + right, grad + at), targets, end - at)
        return 0.0

    return kernel(body, [dtype, dtype, dtype, int])


def plan_halves(formula: Callable[..., Any], x: Any, axis: int, grad: Any = None) -> Any:
    """Plan `formula(first, second)`, or with `grad` a formula that gives both halves' gradients."""
    if not x.size:
        return None
    backward, halved = grad is not None, (*x.shape[:axis], x.shape[axis] // 2, *x.shape[axis + 1 :])
    out = x.planner.empty(x.shape if backward else halved, x.dtype)
    arguments = contiguous(x), contiguous(grad), out, math.prod(halved[axis:])
    x.planner.launch(
        _kernel(formula, backward, x.dtype), x.size // 2, _ELEMENTS_PER_BLOCK, *arguments
    )
    return (out,)
