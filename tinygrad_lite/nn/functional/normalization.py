"""Batch, instance, group, layer and RMS normalisation.

Each computes `(input - mean) / sqrt(variance + eps) * weight + bias`. They differ in which
elements share a mean and a variance. The variance divides by the count, not by one less.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import dtypes, writes
from tinygrad_lite.core.modes import mode, no_grad
from tinygrad_lite.core.op import apply
from tinygrad_lite.core.state import array_of
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.ops.normalization import (
    BATCH_NORM,
    BATCH_STATISTICS,
    FROZEN_BATCH_NORM,
    GROUP_NORM,
    INSTANCE_NORM,
    LAYER_NORM,
    NEXT_MEAN,
    NEXT_VARIANCE,
    RMS_NORM,
)
from tinygrad_lite.ops.statistics import var_mean

__all__ = ["batch_norm", "group_norm", "instance_norm", "layer_norm", "rms_norm"]

_OPERAND_NAMES = ("weight", "bias", "running_mean", "running_var")


def _check_operands(name: str, x: Array, shape: tuple[int, ...], *operands: Tensor | None) -> None:
    """Check that the input is floating, and that each operand has its dtype and this shape."""
    if x.dtype.kind != "f":
        raise RuntimeError(f"{name} needs a floating point input, got {x.dtype}; use .float()")
    for place, operand in enumerate(operands):
        if operand is not None:
            array = array_of(operand, _OPERAND_NAMES[place])
            if array.shape != shape or array.dtype != x.dtype:
                raise RuntimeError(
                    f"{name}: for a {x.dtype} input of shape {x.shape}, {_OPERAND_NAMES[place]} "
                    f"must be {x.dtype} of shape {shape}, got {array.dtype} of shape {array.shape}"
                )


def _trailing_shape(name: str, x: Array, normalized_shape: Sequence[int]) -> tuple[int, ...]:
    if not isinstance(normalized_shape, (tuple, list)):
        raise TypeError(f"{name}: normalized_shape must be a tuple, got {normalized_shape!r}")
    shape = x.shape[-len(normalized_shape) :]
    if not shape or shape != tuple(normalized_shape):
        raise RuntimeError(
            f"{name}: normalized_shape must be the last one or more sizes of the input, "
            f"got {tuple(normalized_shape)} for an input of shape {x.shape}"
        )
    return shape


def _channels(name: str, x: Array) -> int:
    if x.ndim < 2:
        raise RuntimeError(f"{name} needs an input of shape (N, C, ...), got {x.shape}")
    return int(x.shape[1])


def _check_running(name: str, mean: Tensor | None, var: Tensor | None, training: bool) -> None:
    """Check all that could stop the running statistics from being used, or both being updated."""
    if mean is None or var is None:
        if not training:
            raise RuntimeError(f"{name} needs running_mean and running_var in evaluation mode")
        if mean is not var:
            raise ValueError(f"{name} needs both running_mean and running_var or neither, got one")
    elif mode.grad_enabled and (mean._requires_grad or var._requires_grad):
        raise RuntimeError(f"{name}: running_mean and running_var must not require gradients")
    elif training and not writes.is_writable(var):  # the mean is written first
        writes.check_writable(var, recorded=False)


def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise over the trailing dimensions (Ba, Kiros and Hinton, 2016).

    `normalized_shape` gives their sizes, and is the shape of `weight` and `bias`.

    >>> layer_norm(tensor([[1.0, 3.0], [10.0, 50.0]]), (2,), eps=0).tolist()
    [[-1.0, 1.0], [-1.0, 1.0]]
    """
    x = array_of(input)
    shape = _trailing_shape("layer_norm", x, normalized_shape)
    _check_operands("layer_norm", x, shape, weight, bias)
    return apply(LAYER_NORM, input, weight, bias, (1, math.prod(shape), 1), float(eps), True)


def rms_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    eps: float | None = None,
) -> Tensor:
    """Return `input / sqrt(mean(input ** 2) + eps) * weight` (Zhang and Sennrich, 2019).

    The mean is over the trailing `normalized_shape`. `eps` defaults to that of the input's dtype.
    """
    x = array_of(input)
    shape = _trailing_shape("rms_norm", x, normalized_shape)
    if weight is not None and array_of(weight, "weight").dtype != x.dtype:
        weight = weight.to(input.dtype)  # PyTorch allows this here, and in no other norm
    _check_operands("rms_norm", x, shape, weight)
    eps = dtypes.finfo(input.dtype).eps if eps is None else float(eps)
    return apply(RMS_NORM, input, weight, None, (1, math.prod(shape), 1), eps, False)


def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each example's channels in `num_groups` equal groups (Wu and He, 2018).

    The input has shape (N, C, ...), and `weight` and `bias` have shape (C,).
    """
    x, groups = array_of(input), operator.index(num_groups)
    channels = _channels("group_norm", x)
    if groups < 1 or channels % groups:
        raise RuntimeError(
            f"group_norm: num_groups must be positive and divide the number of channels, "
            f"got {groups} for an input of shape {x.shape}"
        )
    if x.size == groups:
        raise ValueError(f"group_norm needs more than 1 value per group, got shape {x.shape}")
    _check_operands("group_norm", x, (channels,), weight, bias)
    sizes = groups, channels // groups, math.prod(x.shape[2:])
    return apply(GROUP_NORM, input, weight, bias, sizes, float(eps), True)


def _by_running_statistics(
    input: Tensor, mean: Tensor, var: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float
) -> Tensor:
    if mode.grad_enabled:  # a training step may update them before this call's backward pass
        mean, var = mean.clone(), var.clone()
    return apply(FROZEN_BATCH_NORM, input, weight, bias, mean, var, eps)


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float | Tensor = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each channel across the whole batch (Ioffe and Szegedy, 2015).

    The input has shape (N, C, ...), and the other tensors have shape (C,). When `training`, the
    batch's statistics are used, and any running ones move the fraction `momentum` of the way to
    its mean and unbiased variance. Otherwise the running ones are used. A call that raises, and
    an empty batch, leave them as they were.
    """
    x, eps = array_of(input), float(eps)
    channels = _channels("batch_norm", x)
    if training and x.size == channels > 0:
        raise ValueError(
            f"Expected more than 1 value per channel when training, got input size {x.shape}; "
            "call eval() on the model, or give the DataLoader drop_last=True"
        )
    if eps < 0 or (training and eps == 0):
        raise ValueError(f"batch_norm: eps must be positive, or 0 in evaluation mode, got {eps}")
    _check_operands("batch_norm", x, (channels,), weight, bias, running_mean, running_var)
    _check_running("batch_norm", running_mean, running_var, training)
    if not training and running_mean is not None and running_var is not None:
        return _by_running_statistics(input, running_mean, running_var, weight, bias, eps)
    table = apply(BATCH_STATISTICS, input, running_mean, running_var, momentum)
    out = apply(BATCH_NORM, input, weight, bias, table, eps)
    if running_mean is not None and running_var is not None:
        writes.assign(running_mean, (...,), apply(NEXT_MEAN, table))
        writes.assign(running_var, (...,), apply(NEXT_VARIANCE, table))
    return out


def instance_norm(
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each channel of each example by itself (Ulyanov, Vedaldi and Lempitsky, 2016).

    The arguments are those of `batch_norm`, with `use_input_stats` for `training`. The running
    statistics follow the average of the examples' means and of their unbiased variances.
    """
    x, eps = array_of(input), float(eps)
    channels, plane = _channels("instance_norm", x), math.prod(x.shape[2:])
    if use_input_stats and plane == 1:
        raise ValueError(
            f"Expected more than 1 spatial element when training, got input size {x.shape}"
        )
    _check_operands("instance_norm", x, (channels,), weight, bias, running_mean, running_var)
    _check_running("instance_norm", running_mean, running_var, use_input_stats)
    if not use_input_stats and running_mean is not None and running_var is not None:
        return _by_running_statistics(input, running_mean, running_var, weight, bias, eps)
    out = apply(INSTANCE_NORM, input, weight, bias, (channels, 1, plane), eps, True)
    if running_mean is not None and running_var is not None and x.size:
        with no_grad():
            variances, means = var_mean(input.flatten(2), 2)
            running_mean.lerp_(means.mean(0), momentum)
            running_var.lerp_(variances.mean(0), momentum)
    return out
