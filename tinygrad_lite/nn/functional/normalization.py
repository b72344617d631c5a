"""Batch, instance, group, layer and RMS normalisation.

They differ in which elements share a mean and a variance. The variance divides by the count, not
by one less.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import writes
from tinygrad_lite.core.dtypes import FLOATING
from tinygrad_lite.core.modes import mode
from tinygrad_lite.core.op import apply
from tinygrad_lite.core.state import array_of
from tinygrad_lite.ops import normalization as ops
from tinygrad_lite.ops.statistics import var_mean

__all__ = ["batch_norm", "group_norm", "instance_norm", "layer_norm", "rms_norm"]


def _as_tuple(normalized_shape: Sequence[int]) -> tuple[int, ...]:
    if not isinstance(normalized_shape, (tuple, list)):
        raise TypeError(f"normalized_shape must be a tuple, got {normalized_shape!r}")
    return tuple(normalized_shape)


def _check_running(name: str, input: Tensor, mean: Any, var: Any, training: bool) -> None:
    """Check all that could stop the running statistics from being used, or both being updated."""
    ops.check_operands(name, input, None, None, None, mean, var)
    if mean is None or var is None:
        if not training:
            raise RuntimeError(f"{name} needs running_mean and running_var in evaluation mode")
        if mean is not var:
            raise ValueError(f"{name} needs both running_mean and running_var or neither, got one")
    elif mode.grad_enabled and (mean._requires_grad or var._requires_grad):
        raise RuntimeError(f"{name}: running_mean and running_var must not require gradients")
    elif training:
        writes.check_writable(mean, recorded=False)
        writes.check_writable(var, recorded=False)


def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Return `(input - mean) / sqrt(variance + eps) * weight + bias`, over the last dimensions.

    Each slice of shape `normalized_shape` has its own mean and variance, which divides by the
    count (Ba, Kiros and Hinton, 2016).

    Shapes: (*, *normalized_shape), and the result has the same. `weight` and `bias` have
    `normalized_shape`.

    >>> F.layer_norm(torch.tensor([[1.0, 3.0], [10.0, 50.0]]), (2,))
    tensor([[-1.0000,  1.0000],
            [-1.0000,  1.0000]])
    """
    return apply(ops.LAYER_NORM, input, weight, bias, _as_tuple(normalized_shape), float(eps))


def rms_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    eps: float | None = None,
) -> Tensor:
    """Return `input / sqrt(mean(input ** 2) + eps) * weight` (Zhang and Sennrich, 2019).

    The mean is over the trailing `normalized_shape`. `eps` defaults to the machine epsilon of
    float32, or of float64 for such an input.

    Shapes: (*, *normalized_shape), and the result has the same. `weight` has `normalized_shape`.

    >>> F.rms_norm(torch.tensor([1.0, -7.0]), (2,))  # the root mean square is 5
    tensor([ 0.2000, -1.4000])
    """
    x = array_of(input)
    if weight is not None and array_of(weight, "weight").dtype != x.dtype:
        weight = weight.to(input.dtype)  # PyTorch allows this here, and in no other norm
    if eps is None:
        eps = (
            float(np.finfo(np.promote_types(x.dtype, np.float32)).eps)
            if x.dtype.kind in FLOATING
            else 0
        )
    return apply(ops.RMS_NORM, input, weight, None, _as_tuple(normalized_shape), float(eps))


def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Return `(input - mean) / sqrt(variance + eps) * weight + bias`, by groups of channels.

    Each example's channels make `num_groups` equal groups, and each group has its own mean and
    variance (Wu and He, 2018).

    Shapes: (N, C, *) -> (N, C, *). `weight` and `bias` are (C,).

    >>> F.group_norm(torch.tensor([[1.0, 3.0, 10.0, 50.0]]), num_groups=2)
    tensor([[-1.0000,  1.0000, -1.0000,  1.0000]])
    """
    return apply(ops.GROUP_NORM, input, weight, bias, operator.index(num_groups), float(eps))


def _by_running_statistics(
    x: Tensor, mean: Any, var: Any, weight: Any, bias: Any, eps: float
) -> Tensor:
    if mode.grad_enabled:  # a training step may update them before this call's backward pass
        mean, var = mean.clone(), var.clone()
    return apply(ops.FROZEN_BATCH_NORM, x, weight, bias, mean, var, eps)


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
    """Return `(input - mean) / sqrt(variance + eps) * weight + bias`, channel by channel.

    When `training`, the mean and the variance are the channel's over the whole batch (Ioffe and
    Szegedy, 2015), and any running ones move the fraction `momentum` of the way to its mean and
    unbiased variance. Otherwise the running ones are used. A call that raises, and an empty batch,
    leave them as they were.

    Shapes: (N, C, *) -> (N, C, *). The other tensors are (C,).

    >>> F.batch_norm(torch.tensor([[1.0, 500.0], [3.0, 100.0]]), None, None, training=True)
    tensor([[-1.0000,  1.0000],
            [ 1.0000, -1.0000]])
    """
    eps = float(eps)
    if eps < 0 or (training and eps == 0):
        raise ValueError(f"batch_norm: eps must be positive, or 0 in evaluation mode, got {eps}")
    _check_running("batch_norm", input, running_mean, running_var, training)
    if not training:
        return _by_running_statistics(input, running_mean, running_var, weight, bias, eps)
    out, mean, var = apply(ops.BATCH_NORM, input, weight, bias, eps)
    if running_mean is not None and input._array.size:
        apply(ops.TRACK, running_mean, running_var, mean, var, momentum)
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
    """Return `(input - mean) / sqrt(variance + eps) * weight + bias`, plane by plane.

    Each channel of each example has its own mean and variance (Ulyanov, Vedaldi and Lempitsky,
    2016). Any running ones move the fraction `momentum` of the way to the average of the examples'
    means and unbiased variances, and are used instead without `use_input_stats`.

    Shapes: (N, C, *) -> (N, C, *). The other tensors are (C,).
    """
    _check_running("instance_norm", input, running_mean, running_var, use_input_stats)
    if not use_input_stats:
        return _by_running_statistics(input, running_mean, running_var, weight, bias, float(eps))
    out = apply(ops.INSTANCE_NORM, input, weight, bias, None, float(eps))
    if running_mean is not None and input._array.size:
        variances, means = var_mean(input.detach().flatten(2), 2)
        apply(ops.TRACK, running_mean, running_var, means.mean(0), variances.mean(0), momentum)
    return out
