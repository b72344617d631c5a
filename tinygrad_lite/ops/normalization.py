"""The operations behind the normalisation layers."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from tinygrad_lite.core.dtypes import FLOATING
from tinygrad_lite.core.op import Function, Op
from tinygrad_lite.core.state import array_of
from tinygrad_lite.kernels.elementwise.formula import Loop
from tinygrad_lite.kernels.norm import normalization as kernels
from tinygrad_lite.kernels.norm.group_norm_loops import Sizes
from tinygrad_lite.kernels.runtime.buffers import Buffer
from tinygrad_lite.kernels.runtime.routine import Routine
from tinygrad_lite.ops.norms import SAFE_SCALE
from tinygrad_lite.ops.planned import planned_op

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

Shape = tuple[int, ...]


def check_operands(name: str, input: Tensor, shape: Shape | None, *operands: Any) -> None:
    """Check that the input is floating, and that each operand has its dtype and this shape.

    The shape defaults to an element for each channel.
    """
    x = array_of(input)
    if shape is None and x.ndim < 2:
        raise RuntimeError(f"{name} needs an input of shape (N, C, ...), got {x.shape}")
    if x.dtype.kind not in FLOATING:
        raise RuntimeError(f"{name} needs a floating point input, got {x.dtype}; use .float()")
    shape = shape or x.shape[1:2]
    for role, operand in zip(
        ("weight", "bias", "running_mean", "running_var"), operands, strict=False
    ):
        if operand is not None:
            array = array_of(operand, role)
            if array.shape != shape or array.dtype != x.dtype:
                raise RuntimeError(
                    f"{name}: for a {x.dtype} input of shape {x.shape}, {role} "
                    f"must be {x.dtype} of shape {shape}, got {array.dtype} of shape {array.shape}"
                )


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


def _finished(unit: Tensor, weight: Any, bias: Any, layout: Shape, like: Tensor) -> Tensor:
    """Apply the parameters, viewed as `layout`, and return to the input's shape and dtype."""
    if weight is not None:
        unit = unit * weight.reshape(layout)
    if bias is not None:
        unit = unit + bias.reshape(layout)
    return unit.reshape(like.shape).to(like.dtype)


def _by_group(name: str, divide: Function, centred: bool = True) -> Op:
    """Make the op of (x, weight, bias, option, eps). `divide` finds the `Sizes` of groups."""

    def check(x: Tensor, weight: Any, bias: Any, option: Any, eps: float) -> None:
        if array_of(x).ndim > 1 or divide is _trailing:
            divide(name, x._array.shape, option)
        check_operands(name, x, option if divide is _trailing else None, weight, bias)

    def definition(x: Tensor, weight: Any, bias: Any, option: Any, eps: float) -> Tensor:
        sizes = divide(name, x.shape, option)
        unit = _standardised(x.reshape(-1 if x.numel() else 0, *sizes), (2, 3), eps, centred)
        return _finished(unit, weight, bias, (sizes.groups, sizes.channels, 1), x)

    def plan(_: Any, wanted: Any, x: Any, weight: Any, bias: Any, option: Any, eps: float) -> Any:
        sizes = divide(name, x.shape, option)
        return kernels.plan_groups(wanted, x, weight, bias, sizes, eps, centred)

    def plan_gradients(wanted: Any, planner: Any, grad: Buffer, *arguments: Any) -> Any:
        moments, x, weight, bias, option, _ = arguments
        sizes = divide(name, x.shape, option)
        return kernels.plan_group_gradients(grad, moments, x, weight, bias, sizes, centred)

    return planned_op(name, definition, plan, plan_gradients, check)


def _trailing(name: str, shape: Shape, normalized_shape: Shape) -> Sizes:
    if not shape or shape[-len(normalized_shape) :] != normalized_shape:
        raise RuntimeError(
            f"{name}: normalized_shape must be the last one or more sizes of the input, "
            f"got {normalized_shape} for an input of shape {shape}"
        )
    return Sizes(1, math.prod(shape[-len(normalized_shape) :]), 1)


def _groups(name: str, shape: Shape, groups: int) -> Sizes:
    if groups < 1 or shape[1] % groups:
        raise RuntimeError(
            f"{name}: num_groups must be positive and divide the number of channels, "
            f"got {groups} for an input of shape {shape}"
        )
    if math.prod(shape) == groups:
        raise ValueError(f"{name} needs more than 1 value per group, got shape {shape}")
    return Sizes(groups, shape[1] // groups, math.prod(shape[2:]))


def _instances(name: str, shape: Shape, _: None) -> Sizes:
    if math.prod(shape[2:]) == 1:
        raise ValueError(
            f"Expected more than 1 spatial element when training, got input size {shape}"
        )
    return Sizes(shape[1], 1, math.prod(shape[2:]))


LAYER_NORM = _by_group("layer_norm", _trailing)
RMS_NORM = _by_group("rms_norm", _trailing, centred=False)
GROUP_NORM = _by_group("group_norm", _groups)
INSTANCE_NORM = _by_group("instance_norm", _instances)


def _along_channels(x: Tensor) -> Shape:
    return (x.shape[1], *(1,) * (x.ndim - 2))


def _check_batch(input: Tensor, weight: Any, bias: Any, eps: float) -> None:
    check_operands("batch_norm", input, None, weight, bias)
    if input.numel() == input.shape[1] > 0:
        raise ValueError(
            "Expected more than 1 value per channel when training, got input size "
            f"{tuple(input.shape)}; call eval() on the model, or give the DataLoader drop_last=True"
        )


def _by_batch(x: Tensor, weight: Any, bias: Any, eps: float) -> tuple[Tensor, ...]:
    axes, wide = (0, *range(2, x.ndim)), x.detach().double()
    if not x.numel():
        return _finished(x, weight, bias, _along_channels(x), x), x.new_zeros(0), x.new_zeros(0)
    out = _finished(_standardised(x, axes, eps), weight, bias, _along_channels(x), x)
    return out, wide.mean(axes).to(x.dtype), wide.var(axes).to(x.dtype)


def _by_given(x: Tensor, weight: Any, bias: Any, mean: Tensor, var: Tensor, eps: float) -> Tensor:
    layout = _along_channels(x)
    unit = (x.double() - mean.reshape(layout)) / (var.double().reshape(layout) + eps).sqrt()
    return _finished(unit, weight, bias, layout, x)


# Also gives the batch's mean and unbiased variance, which are not to be differentiated.
BATCH_NORM = planned_op(
    "batch_norm", _by_batch, kernels.plan_batch, kernels.plan_batch_gradients, _check_batch
)
FROZEN_BATCH_NORM = planned_op(
    "batch_norm",
    _by_given,
    kernels.plan_frozen,
    kernels.plan_frozen_gradients,
    lambda x, *operands: check_operands("batch_norm", x, None, *operands),
)


def _averages(mean: Any, var: Any, batch_mean: Any, batch_var: Any, momentum: Any) -> list[Any]:
    kept = 1 - momentum
    return [mean * kept + batch_mean * momentum, var * kept + batch_var * momentum]


def _track(mean: Any, var: Any, *batch: Any) -> Any:
    mean[...], var[...] = _averages(mean, var, *batch)
    return mean


def _plan_track(planner: Any, *operands: Any) -> Any:
    if type(operands[-1]) is Buffer:  # a momentum of another dtype would widen the loop
        return None
    return _AVERAGES.plan(planner, operands, operands[:2])[0]


_AVERAGES = Loop(_averages)
# Moves a running mean and variance towards a batch's, in place.
TRACK = Op("track_statistics", Routine(_track, plan=_plan_track, numbers=True), writes=[0, 1])
