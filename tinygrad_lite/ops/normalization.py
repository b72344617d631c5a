"""The operations behind the normalisation layers. Their callers have checked the arguments."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_lite.core.op import KernelResult, Op
from tinygrad_lite.core.plan import Wanted
from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.norm import normalization
from tinygrad_lite.kernels.rows import statistics, sums
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.kernels.runtime.routine import Routine
from tinygrad_lite.ops.norms import SAFE_SCALE

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

Sizes = tuple[int, int, int]  # groups, channels in a group, elements in a channel
# The kernels do not scale, and need an `eps` that hides any square that underflows.
_LEAST_EPS = 1e-30


def _standardised(x: Tensor, axes: tuple[int, ...], eps: float, centred: bool = True) -> Tensor:
    gaps = x.double()
    scale = SAFE_SCALE(gaps, axes, abs(eps) ** 0.5)
    gaps = gaps * scale
    if centred:
        gaps = gaps - gaps.mean(axes, True)
        gaps = gaps - gaps.mean(axes, True)  # what rounding left of a large mean
    variance = (gaps * gaps).mean(axes, True)
    # Scaled down, `eps` may underflow, which would make equal elements 0 / 0.
    unit: Tensor = gaps / (variance + (eps * scale * scale).clamp_min(min(eps, 1e-200))).sqrt()
    return unit


def _finished(
    unit: Tensor, weight: Tensor | None, bias: Tensor | None, layout: tuple[int, ...], like: Tensor
) -> Tensor:
    """Apply the parameters, viewed as `layout`, and return to the input's shape and dtype."""
    if weight is not None:
        unit = unit * weight.reshape(layout)
    if bias is not None:
        unit = unit + bias.reshape(layout)
    return unit.reshape(like.shape).to(like.dtype)


def _by_group(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, sizes: Sizes, eps: float, centred: bool
) -> Tensor:
    unit = _standardised(x.reshape(-1 if x.numel() else 0, *sizes), (2, 3), eps, centred)
    return _finished(unit, weight, bias, (*sizes[:2], 1), x)


def _by_group_kernel(
    wanted: Wanted, x: Array, weight: Any, bias: Any, sizes: Sizes, eps: float, centred: bool
) -> KernelResult:
    if not x.size or eps < _LEAST_EPS:
        return None
    return normalization.by_group(x, weight, bias, sizes, eps, centred, any(wanted))


# One operation under four names, so that graphs and errors say which layer it was.
LAYER_NORM, RMS_NORM, GROUP_NORM, INSTANCE_NORM = (
    Op(f"{kind}_norm", Routine(driver=_by_group_kernel), definition=_by_group)
    for kind in ("layer", "rms", "group", "instance")
)


def _all_but_channels(ndim: int) -> tuple[int, ...]:
    return (0, *range(2, ndim))


def _along_channels(x: Tensor) -> tuple[int, ...]:
    return (x.shape[1], *(1,) * (x.ndim - 2))


def _batch_statistics(x: Array, running_mean: Any, running_var: Any, momentum: Any) -> Array:
    momentum = float(momentum)
    if settings.enabled and x.size:
        table = normalization.batch_statistics(x, running_mean, running_var, momentum)
        if table is not None:
            return table
    table, axes = np.zeros((5, x.shape[1])), _all_but_channels(x.ndim)
    if running_mean is not None:
        table[3:] = running_mean, running_var
    if x.size:
        wide, count = x.astype(np.float64), x.size // x.shape[1]
        mean = sums.total(wide, axes).ravel() / count
        variance = statistics.variance(wide, axes, count, count).ravel()
        centre = mean.astype(x.dtype)
        table[:3] = centre, mean - centre, variance
        table[3:] *= 1 - momentum
        table[3:] += momentum * np.array([mean, variance * (count / (count - 1))])
    return table.astype(x.dtype)


# The table of `kernels.normalization.batch_statistics`. No gradient passes through it.
BATCH_STATISTICS = Op("batch_statistics", _batch_statistics)
# On tensors this small, indexing and `add_` would take longer than the layer's kernels.
NEXT_MEAN = Op("next_mean", lambda table: table[3].copy())
NEXT_VARIANCE = Op("next_variance", lambda table: table[4].copy())
NEXT_COUNT = Op("next_count", lambda count: np.array(count.item() + 1))


def _by_batch(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, table: Tensor, eps: float
) -> Tensor:
    # The table only spares the kernel a pass. Here the statistics have to be differentiable.
    unit = _standardised(x, _all_but_channels(x.ndim), eps) if x.numel() else x
    return _finished(unit, weight, bias, _along_channels(x), x)


def _by_batch_kernel(
    wanted: Wanted, x: Array, weight: Any, bias: Any, table: Array, eps: float
) -> KernelResult:
    if eps < _LEAST_EPS:
        return None
    return _by_channel(wanted, x, weight, bias, (table[0], table[1], table[2]), eps)


def _by_given(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, mean: Tensor, var: Tensor, eps: float
) -> Tensor:
    layout = _along_channels(x)
    unit = (x.double() - mean.reshape(layout)) / (var.double().reshape(layout) + eps).sqrt()
    return _finished(unit, weight, bias, layout, x)


def _by_given_kernel(
    wanted: Wanted, x: Array, weight: Any, bias: Any, mean: Array, var: Array, eps: float
) -> KernelResult:
    return _by_channel(wanted, x, weight, bias, (mean, None, var), eps)


def _by_channel(
    wanted: Wanted, x: Array, weight: Any, bias: Any, moments: Any, eps: float
) -> KernelResult:
    input_wanted = wanted[0]
    return normalization.by_channel(x, weight, bias, moments, eps, input_wanted) if x.size else None


BATCH_NORM = Op("batch_norm", Routine(driver=_by_batch_kernel), definition=_by_batch)
FROZEN_BATCH_NORM = Op("batch_norm", Routine(driver=_by_given_kernel), definition=_by_given)
