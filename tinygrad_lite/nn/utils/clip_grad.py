"""Limiting the size of gradients. `foreach` is a speed hint throughout."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable
from types import GeneratorType
from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import writes
from tinygrad_lite.core.dtypes import FLOATING
from tinygrad_lite.core.modes import no_grad
from tinygrad_lite.core.op import KernelResult, Op, apply
from tinygrad_lite.core.plan import Wanted
from tinygrad_lite.kernels.elementwise.formula import Loop
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.kernels.runtime.planner import Planner
from tinygrad_lite.kernels.runtime.routine import Routine
from tinygrad_lite.ops.creation import zeros
from tinygrad_lite.ops.joining import stack
from tinygrad_lite.ops.norms import vector_norm

__all__ = [
    "clip_grad_norm",
    "clip_grad_norm_",
    "clip_grad_value_",
    "clip_grads_with_norm_",
    "get_total_norm",
]

Tensors = Tensor | Iterable[Tensor]

_SQUARES = Loop(lambda x: [x * x], summed=True, wide=True)
_LEAST_EXACT_SUM = 1e-280  # below this, squares that underflowed could matter


def _plan_squares(planner: Planner, *arrays: Any) -> Any:
    totals = planner.empty((len(arrays),), np.dtype(np.float64))
    for at, array in enumerate(arrays):
        _SQUARES.plan(planner, (array,), total=totals[at])
    return totals


_sums_of_squares: Routine[Any] = Routine(plan=_plan_squares)


def _norm_of_norms(order: float, *tensors: Tensor) -> Tensor:
    return vector_norm(stack([vector_norm(tensor, order) for tensor in tensors]), order)


def _euclidean_norm(wanted: Wanted, order: float, *arrays: Array) -> KernelResult:
    dtypes = {array.dtype for array in arrays}
    if any(wanted) or order != 2 or any(dtype.kind not in FLOATING for dtype in dtypes):
        return None
    totals = _sums_of_squares(*[array for array in arrays if array.size])
    total = math.inf if totals is None else sum(totals.tolist())
    if not _LEAST_EXACT_SUM < total < math.inf:
        return None
    return np.array(math.sqrt(total), np.result_type(*dtypes)), lambda grad: ()


_TOTAL_NORM = Op("total_norm", Routine(driver=_euclidean_norm), definition=_norm_of_norms)


def _listed(tensors: Tensors) -> list[Tensor]:
    listed = [tensors] if isinstance(tensors, Tensor) else list(tensors)
    for tensor in listed:
        if not isinstance(tensor, Tensor):
            raise TypeError(f"expected a Tensor or Tensors, got one {type(tensor).__name__}")
    if not listed and isinstance(tensors, GeneratorType):
        warnings.warn("got an empty generator of parameters; was it used up?", stacklevel=2)
    return listed


def _grads_to_clip(parameters: Tensors, name: str, limit: float) -> list[Tensor]:
    if not limit >= 0:
        raise ValueError(f"{name} must be at least 0, got {limit}")
    grads = [param.grad for param in _listed(parameters) if param.grad is not None]
    for grad in grads:
        writes.check_writable(grad, recorded=False)
    return grads


def _shrink(grads: list[Tensor], max_norm: float, total_norm: Tensor) -> None:
    factor = (float(max_norm) / (total_norm + 1e-6)).clamp(max=1.0)
    for grad in grads:
        grad.mul_(factor)


@no_grad()
def get_total_norm(
    tensors: Tensors,
    norm_type: float | str = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Return the norm of the tensors' norms. For any order but 0, that of all their elements."""
    listed = _listed(tensors)
    if not listed:
        return zeros(())
    total = apply(_TOTAL_NORM, float(norm_type), *listed)
    if error_if_nonfinite and not math.isfinite(total):
        raise RuntimeError(
            f"the total norm of order {norm_type} is non-finite ({total.item()}); "
            "pass error_if_nonfinite=False to go on with it"
        )
    return total


@no_grad()
def clip_grads_with_norm_(
    parameters: Tensors, max_norm: float, total_norm: Tensor, foreach: bool | None = None
) -> None:
    """Multiply the gradients by `max_norm / (total_norm + 1e-6)`, if that is less than 1."""
    _shrink(_grads_to_clip(parameters, "max_norm", max_norm), max_norm, total_norm)


@no_grad()
def clip_grad_norm_(
    parameters: Tensors,
    max_norm: float,
    norm_type: float | str = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Scale the gradients alike, so that their total norm is at most `max_norm`.

    Returns the norm that they had (Pascanu et al., 2013). With `error_if_nonfinite`, an infinite
    or NaN norm raises RuntimeError, and the gradients stay as they were.
    """
    grads = _grads_to_clip(parameters, "max_norm", max_norm)
    total = get_total_norm(grads, norm_type, error_if_nonfinite)
    _shrink(grads, max_norm, total)
    return total


@no_grad()
def clip_grad_value_(parameters: Tensors, clip_value: float, foreach: bool | None = None) -> None:
    """Clamp each element of the gradients to `[-clip_value, clip_value]`."""
    limit = float(clip_value)
    for grad in _grads_to_clip(parameters, "clip_value", limit):
        grad.clamp_(-limit, limit)


clip_grad_norm = clip_grad_norm_  # its older name
