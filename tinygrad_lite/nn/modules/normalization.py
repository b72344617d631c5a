"""The normalisation layers. Batch and instance norm can keep running statistics for evaluation."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Sequence
from typing import Any

from tinygrad_lite import distributed
from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import dtypes
from tinygrad_lite.core.builtin_ops import ADD_AT
from tinygrad_lite.core.devices import Device
from tinygrad_lite.core.shapes import integers
from tinygrad_lite.core.state import array_of
from tinygrad_lite.nn import init
from tinygrad_lite.nn.functional.neighbourhoods import local_response_norm
from tinygrad_lite.nn.functional.normalization import (
    batch_norm,
    group_norm,
    instance_norm,
    layer_norm,
    rms_norm,
)
from tinygrad_lite.nn.modules.docstrings import explained_by
from tinygrad_lite.nn.modules.module import Module
from tinygrad_lite.nn.parameter import Parameter
from tinygrad_lite.ops.creation import ones, tensor, zeros

__all__ = [
    "BatchNorm1d", "BatchNorm2d", "BatchNorm3d", "GroupNorm", "InstanceNorm1d", "InstanceNorm2d",
    "InstanceNorm3d", "LayerNorm", "LocalResponseNorm", "RMSNorm", "SyncBatchNorm",
]  # fmt: skip


class _AffineNorm(Module):
    """Where there is a learnt `weight` it starts at 1, and a `bias` starts at 0."""

    weight: Parameter | Any  # or None, which type checkers should not hold against each use
    bias: Parameter | Any

    def __init__(
        self,
        shape: tuple[int, ...],
        affine: bool,
        bias: bool,
        device: Device,
        dtype: dtypes.dtype | None,
    ) -> None:
        super().__init__()
        scale, shift = (
            ones(shape, device=device, dtype=dtype),
            zeros(shape, device=device, dtype=dtype),
        )
        self.register_parameter("weight", Parameter(scale) if affine else None)
        self.register_parameter("bias", Parameter(shift) if affine and bias else None)

    def reset_parameters(self) -> None:
        """Set the weight to 1 and the bias to 0."""
        for name, start in (("weight", 1), ("bias", 0)):
            if (parameter := getattr(self, name, None)) is not None:
                init.constant_(parameter, start)


def _as_shape(sizes: int | Sequence[int]) -> tuple[int, ...]:
    return integers(list(sizes) if isinstance(sizes, Iterable) else [sizes])


@explained_by(_AffineNorm, layer_norm)
class LayerNorm(_AffineNorm):
    """Gives each example's features a mean of 0 and a variance of 1, whatever else is in the batch.

    >>> nn.LayerNorm(3)(torch.tensor([10.0, 20.0, 45.0])).detach()
    tensor([-1.0190, -0.3397,  1.3587])
    """

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: Device = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        shape = _as_shape(normalized_shape)
        super().__init__(shape, elementwise_affine, bias, device, dtype)
        self.normalized_shape, self.eps, self.elementwise_affine = shape, eps, elementwise_affine

    def forward(self, input: Tensor) -> Tensor:
        return layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        affine = f"elementwise_affine={self.elementwise_affine}, bias={self.bias is not None}"
        return f"{self.normalized_shape}, eps={self.eps}, {affine}"


@explained_by(rms_norm)
class RMSNorm(_AffineNorm):
    """A `LayerNorm` that subtracts no mean and adds no bias. Its `weight` starts at 1.

    >>> nn.RMSNorm(2)(torch.tensor([1.0, -7.0])).detach()
    tensor([ 0.2000, -1.4000])
    """

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float | None = None,
        elementwise_affine: bool = True,
        device: Device = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        shape = _as_shape(normalized_shape)
        super().__init__(shape, elementwise_affine, False, device, dtype)
        del self.bias  # as in PyTorch, where code that initialises layers asks `hasattr`
        self.normalized_shape, self.eps, self.elementwise_affine = shape, eps, elementwise_affine

    def forward(self, x: Tensor) -> Tensor:
        return rms_norm(x, self.normalized_shape, self.weight, self.eps)

    def extra_repr(self) -> str:
        affine = f"elementwise_affine={self.elementwise_affine}"
        return f"{self.normalized_shape}, eps={self.eps}, {affine}"


@explained_by(_AffineNorm, group_norm)
class GroupNorm(_AffineNorm):
    """Gives each group of channels a mean of 0 and a variance of 1, whatever else is in the batch.

    >>> nn.GroupNorm(num_groups=2, num_channels=6)(torch.ones(4, 6, 8, 8)).shape
    torch.Size([4, 6, 8, 8])
    """

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        device: Device = None,
        dtype: dtypes.dtype | None = None,
        *,
        bias: bool = True,
    ) -> None:
        if num_groups < 1 or num_channels % num_groups:
            raise ValueError(
                f"num_groups must be positive and divide num_channels ({num_channels}), "
                f"got {num_groups}"
            )
        super().__init__((num_channels,), affine, bias, device, dtype)
        self.num_groups, self.num_channels = num_groups, num_channels
        self.eps, self.affine = eps, affine

    def forward(self, input: Tensor) -> Tensor:
        return group_norm(input, self.num_groups, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        affine = f"affine={self.affine}, bias={self.bias is not None}"
        return f"{self.num_groups}, {self.num_channels}, eps={self.eps}, {affine}"


class _NormBase(_AffineNorm):
    """Holds a mean and a variance for each channel, if `track_running_stats`."""

    running_mean: Tensor | Any
    running_var: Tensor | Any
    num_batches_tracked: Tensor | None
    _input_dims: tuple[int, ...]

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Device = None,
        dtype: dtypes.dtype | None = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__((num_features,), affine, bias, device, dtype)
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        self.affine, self.track_running_stats = affine, track_running_stats
        buffers = {
            "running_mean": zeros(num_features, device=device, dtype=dtype),
            "running_var": ones(num_features, device=device, dtype=dtype),
            "num_batches_tracked": tensor(0, device=device),
        }
        for name, start in buffers.items():
            self.register_buffer(name, start if track_running_stats else None)

    def reset_running_stats(self) -> None:
        """Forget all batches: set the mean to 0, the variance to 1 and the count to 0."""
        buffers = self.running_mean, self.running_var, self.num_batches_tracked
        for buffer, start in zip(buffers, (0, 1, 0), strict=True):
            if buffer is not None and self.track_running_stats:
                buffer.fill_(start)

    def reset_parameters(self) -> None:
        """Reset the running statistics, the weight and the bias."""
        self.reset_running_stats()
        super().reset_parameters()

    def _check_input_dim(self, input: Tensor) -> None:
        if array_of(input).ndim not in self._input_dims:
            wanted = " or ".join(f"{count}D" for count in self._input_dims)
            raise ValueError(
                f"{type(self).__name__} expected {wanted} input, got shape {tuple(input.shape)}"
            )

    def extra_repr(self) -> str:
        return (
            f"{self.num_features}, eps={self.eps}, momentum={self.momentum}, affine={self.affine}, "
            f"bias={self.bias is not None}, track_running_stats={self.track_running_stats}"
        )


class _BatchNorm(_NormBase):
    """C is `num_features`. `affine` adds a learnt weight and bias, which start at 1 and 0.

    After `eval()` the running statistics are used, if `track_running_stats` keeps any. With
    `momentum=None`, every batch so far has an equal share in them.
    """

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        mean, var, count = self.running_mean, self.running_var, self.num_batches_tracked
        if not self.training:
            count = None
        elif not self.track_running_stats:
            mean = var = count = None
        momentum: float | Tensor = self.momentum or 0.0
        if self.momentum is None and count is not None:
            momentum = 1 / (count.double() + 1)
        from_batch = self.training or (mean is None and var is None)
        out = batch_norm(input, mean, var, self.weight, self.bias, from_batch, momentum, self.eps)
        if count is not None:  # only now, so that a refused batch is not counted
            ADD_AT(count, 1, (...,), None)  # `add_` would cost more than a small layer does
        return out


@explained_by(_BatchNorm, batch_norm)
class BatchNorm1d(_BatchNorm):
    """Gives each feature, or each channel of signals, mean 0 and variance 1 over the batch.

    Shapes: (N, C) or (N, C, L), and the result has the same.

    >>> norm = nn.BatchNorm1d(1)
    >>> norm(torch.tensor([[10.0], [20.0], [45.0]])).detach().T, norm.running_mean
    (tensor([[-1.0190, -0.3397,  1.3587]]), tensor([2.5000]))
    """

    _input_dims = (2, 3)


@explained_by(_BatchNorm, batch_norm)
class BatchNorm2d(_BatchNorm):
    """Gives each channel of images a mean of 0 and a variance of 1 over the batch.

    Shapes: (N, C, H, W), and the result has the same.

    >>> norm = nn.BatchNorm2d(3)
    >>> norm(torch.ones(4, 3, 8, 8)).shape, norm.running_mean  # a tenth of the way from 0 to 1
    (torch.Size([4, 3, 8, 8]), tensor([0.1000, 0.1000, 0.1000]))
    """

    _input_dims = (4,)


@explained_by(_BatchNorm, batch_norm)
class BatchNorm3d(_BatchNorm):
    """Gives each channel of volumes a mean of 0 and a variance of 1 over the batch.

    Shapes: (N, C, D, H, W), and the result has the same.

    >>> nn.BatchNorm3d(3)(torch.ones(4, 3, 2, 8, 8)).shape
    torch.Size([4, 3, 2, 8, 8])
    """

    _input_dims = (5,)


class _InstanceNorm(_NormBase):
    """C is `num_features`. `affine` adds a learnt weight and bias, which start at 1 and 0.

    With `track_running_stats` there are running statistics, which are used after `eval()`.
    """

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        device: Device = None,
        dtype: dtypes.dtype | None = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(
            num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias
        )

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        batch = input.unsqueeze(0) if input.ndim == self._input_dims[0] else input
        if batch._array.shape[1] != self.num_features:
            problem = (
                f"{type(self).__name__} has num_features={self.num_features}, but its input of "
                f"shape {tuple(input.shape)} has {batch.shape[1]} channels"
            )
            if self.affine:
                raise ValueError(problem)
            warnings.warn(problem, stacklevel=3)
        tensors = self.running_mean, self.running_var, self.weight, self.bias
        from_input = self.training or not self.track_running_stats
        out = instance_norm(batch, *tensors, from_input, self.momentum or 0.0, self.eps)
        return out if batch is input else out.squeeze(0)


@explained_by(_InstanceNorm, instance_norm)
class InstanceNorm1d(_InstanceNorm):
    """Gives each channel of each signal a mean of 0 and a variance of 1.

    Shapes: ([N,] C, L), and the result has the same.

    >>> nn.InstanceNorm1d(1)(torch.tensor([[10.0, 20.0, 45.0]]))
    tensor([[-1.0190, -0.3397,  1.3587]])
    """

    _input_dims = (2, 3)


@explained_by(_InstanceNorm, instance_norm)
class InstanceNorm2d(_InstanceNorm):
    """Gives each channel of each image a mean of 0 and a variance of 1.

    Shapes: ([N,] C, H, W), and the result has the same.

    >>> nn.InstanceNorm2d(3)(torch.ones(4, 3, 8, 8)).shape
    torch.Size([4, 3, 8, 8])
    """

    _input_dims = (3, 4)


@explained_by(_InstanceNorm, instance_norm)
class InstanceNorm3d(_InstanceNorm):
    """Gives each channel of each volume a mean of 0 and a variance of 1.

    Shapes: ([N,] C, D, H, W), and the result has the same.

    >>> nn.InstanceNorm3d(3)(torch.ones(4, 3, 2, 8, 8)).shape
    torch.Size([4, 3, 2, 8, 8])
    """

    _input_dims = (4, 5)


@explained_by(_BatchNorm, batch_norm)
class SyncBatchNorm(_BatchNorm):
    """Batch norm for any number of dimensions. Training it on more than one rank raises.

    >>> nn.SyncBatchNorm(3)(torch.ones(4, 3, 8, 8)).shape
    torch.Size([4, 3, 8, 8])
    """

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        process_group: None = None,
        device: Device = None,
        dtype: dtypes.dtype | None = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(
            num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias
        )
        self.process_group = process_group

    def _check_input_dim(self, input: Tensor) -> None:
        if array_of(input).ndim < 2:
            raise ValueError(f"SyncBatchNorm expected (N, C, *), got shape {tuple(input.shape)}")
        if self.training and distributed.is_initialized() and distributed.get_world_size() > 1:
            raise NotImplementedError(
                "SyncBatchNorm does not share statistics between ranks; use BatchNorm"
            )

    @classmethod
    def convert_sync_batchnorm(cls, module: Module, process_group: None = None) -> Module:
        """Replace each batch norm in `module` with one of these, which shares its tensors."""
        result = module
        if isinstance(module, _BatchNorm):
            options = module.eps, module.momentum, module.affine, module.track_running_stats
            result = cls(module.num_features, *options, process_group).train(module.training)
            for name in ("weight", "bias", "running_mean", "running_var", "num_batches_tracked"):
                setattr(result, name, getattr(module, name))
        for name, child in list(module.named_children()):
            result.add_module(name, cls.convert_sync_batchnorm(child, process_group))
        return result


@explained_by(local_response_norm)
class LocalResponseNorm(Module):
    """Damps each channel where its neighbours are strong.

    >>> nn.LocalResponseNorm(3, alpha=3.0, beta=1.0)(torch.ones(1, 3, 1)).flatten()
    tensor([0.3333, 0.2500, 0.3333])
    """

    def __init__(self, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0) -> None:
        super().__init__()
        self.size, self.alpha, self.beta, self.k = size, alpha, beta, k

    def forward(self, input: Tensor) -> Tensor:
        return local_response_norm(input, self.size, self.alpha, self.beta, self.k)

    def extra_repr(self) -> str:
        return f"{self.size}, alpha={self.alpha}, beta={self.beta}, k={self.k}"
