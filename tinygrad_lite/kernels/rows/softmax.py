"""Planning softmax, its relatives and their gradients."""

from __future__ import annotations

from typing import Any

from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.rows import softmax_loops as loops
from tinygrad_lite.kernels.rows.layout import Rows
from tinygrad_lite.kernels.runtime.buffers import Buffer
from tinygrad_lite.kernels.runtime.planner import Planner


def _normalised(x: Buffer, axis: int, logarithm: bool, factors: Buffer | None = None) -> Any:
    options = loops.Options(logarithm, copies.contiguous(factors))
    return Rows(x, axis).launch(loops.softmax(x.dtype), options, want_array=True).array


def plan_softmax(planner: Planner, x: Buffer, axis: int) -> Any:
    """Plan the probabilities."""
    return _normalised(x, axis, False)


def plan_log_softmax(planner: Planner, x: Buffer, axis: int) -> Any:
    """Plan their logarithms."""
    return _normalised(x, axis, True)


def plan_logsumexp(planner: Planner, x: Buffer, axis: int) -> Any:
    """Plan each row's value."""
    options = loops.Options(False, None)
    return Rows(x, axis).launch(loops.softmax(x.dtype), options, want_values=True).values


def plan_softmax_gradient(planner: Planner, grad: Buffer, out: Buffer, axis: int) -> Any:
    """Plan `out * (grad - sum(out * grad))`."""
    return Rows(out, axis).launch(loops.softmax_gradient(out.dtype), (), grad, True).array


def plan_log_softmax_gradient(planner: Planner, grad: Buffer, x: Buffer, axis: int) -> Any:
    """Plan `grad - softmax(x) * sum(grad)`."""
    return Rows(x, axis).launch(loops.log_softmax_gradient(x.dtype), (), grad, True).array


def plan_logsumexp_gradient(planner: Planner, grad: Buffer, x: Buffer, axis: int) -> Any:
    """Plan `grad * softmax(x)`."""
    return _normalised(x, axis, False, grad)
