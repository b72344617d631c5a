"""Training one model on several ranks, each with its own part of the batch."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tinygrad_lite import distributed
from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import devices
from tinygrad_lite.core.modes import mode
from tinygrad_lite.core.state import wrap
from tinygrad_lite.distributed.group import joined_job
from tinygrad_lite.kernels import memory
from tinygrad_lite.kernels.memory import Array
from tinygrad_lite.nn.modules.module import Module

__all__ = ["DistributedDataParallel"]

_BUCKET_MIB = 25


def _buckets(tensors: Iterable[Tensor], most_bytes: float) -> Iterator[list[Tensor]]:
    """Group tensors by dtype, and then into runs of limited size."""
    by_dtype: dict[Any, list[Tensor]] = {}
    for tensor in tensors:
        by_dtype.setdefault(tensor._array.dtype, []).append(tensor)
    for alike in by_dtype.values():
        ends = itertools.accumulate(tensor._array.nbytes for tensor in alike)
        pairs = itertools.groupby(zip(ends, alike, strict=True), lambda x: x[0] // most_bytes)
        for _, bucket in pairs:
            yield [tensor for _, tensor in bucket]


def _flat(bucket: Sequence[Tensor], spare: int = 0) -> tuple[Array, list[Array]]:
    """Return one vector with room for the bucket and more, and each tensor's part of it."""
    ends = [0, *itertools.accumulate(tensor._array.size for tensor in bucket)]
    flat = memory.empty((ends[-1] + spare,), bucket[0]._array.dtype)
    bounds = zip(bucket, itertools.pairwise(ends), strict=True)
    return flat, [flat[start:end].reshape(x._array.shape) for x, (start, end) in bounds]


def _tensors_in(value: Any) -> Iterator[Tensor]:
    if dataclasses.is_dataclass(value):
        value = [getattr(value, field.name) for field in dataclasses.fields(value)]
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, tuple | list | Mapping):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _tensors_in(item)


class DistributedDataParallel(Module):
    """Starts `module` from rank 0's weights, and averages its gradients after each backward pass.

    With `broadcast_buffers`, rank 0's buffers are then copied to the others. A parameter that a
    rank did not use counts as having a zero gradient there, so `find_unused_parameters` is only
    a speed hint, as are `bucket_cap_mb`, `gradient_as_bucket_view` and `static_graph`.

    Raises RuntimeError on every rank if their modules differ in shapes, dtypes or what is frozen.
    """

    def __init__(
        self,
        module: Module,
        device_ids: Sequence[Any] | None = None,
        output_device: devices.Device = None,
        *,
        broadcast_buffers: bool = True,
        process_group: None = None,
        bucket_cap_mb: float | None = None,
        find_unused_parameters: bool = False,
        gradient_as_bucket_view: bool = False,
        static_graph: bool = False,
    ) -> None:
        super().__init__()
        for device in (*(device_ids or ()), output_device):
            devices.require_cpu(device)
        joined_job(process_group)
        self.module, self.broadcast_buffers = module, broadcast_buffers
        self.require_backward_grad_sync = True
        self._bucket_bytes = max((bucket_cap_mb or _BUCKET_MIB) * 2**20, 1)
        self._check_alike()
        self._broadcast([*module.parameters(), *module.buffers()])

    def _check_alike(self) -> None:
        named = [*self.module.named_parameters(), *self.module.named_buffers()]
        own = [
            f"{name}, {x.dtype} {list(x.shape)}" + ", untrained" * (not x.requires_grad)
            for name, x in named
        ]
        every: list[Any] = [None] * distributed.get_world_size()
        distributed.all_gather_object(every, own)
        for rank, other in enumerate(every):
            for first, second in itertools.zip_longest(every[0], other, fillvalue="nothing more"):
                if first != second:
                    raise RuntimeError(
                        f"all ranks must have the same model, but rank 0 has {first} "
                        f"where rank {rank} has {second}"
                    )

    def _broadcast(self, tensors: Iterable[Tensor]) -> None:
        for bucket in _buckets(tensors, self._bucket_bytes):
            flat, parts = _flat(bucket)
            for tensor, part in zip(bucket, parts, strict=True):
                part[...] = tensor._array
            distributed.broadcast(wrap(flat), 0)
            for tensor, part in zip(bucket, parts, strict=True):
                # Writing to a constant, such as a mask, would outdate graphs that have saved it.
                if not np.array_equal(tensor._array, part):
                    tensor.detach().copy_(wrap(part))

    @contextlib.contextmanager
    def no_sync(self) -> Iterator[None]:
        """Let the gradients of forward passes in this block add up locally, until a later one."""
        before, self.require_backward_grad_sync = self.require_backward_grad_sync, False
        try:
            yield
        finally:
            self.require_backward_grad_sync = before

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Call the module."""
        result = self.module(*args, **kwargs)
        if self.require_backward_grad_sync and mode.grad_enabled:
            outputs = [tensor for tensor in _tensors_in(result) if not tensor.is_leaf]
            for tensor in outputs:
                tensor.register_hook(self._on_backward)
            if not outputs:  # they lie in an object of the user's own, such as a distribution
                self._on_backward(None)
        return result

    def _on_backward(self, grad: Tensor | None) -> None:
        mode.after_backward[id(self)] = self._average

    def _average(self) -> None:
        job, every = joined_job(), list(self.module.parameters())
        trained = zlib.crc32(bytes(param.requires_grad for param in every))
        for bucket in _buckets([x for x in every if x.requires_grad], self._bucket_bytes):
            flat, parts = _flat(bucket, spare=len(bucket))
            used = flat[-len(bucket) :]  # ends up above 0 if any rank has a gradient
            used[...] = [param._grad is not None for param in bucket]
            for param, part in zip(bucket, parts, strict=True):
                # Dividing first, as the sum could overflow where the mean does not.
                np.multiply(0 if param._grad is None else param._grad._array, 1 / job.size, part)
            job.announce(
                f"averages {flat.size} gradients of {flat.dtype}, for parameter set {trained:x}"
            )
            job.world.Allreduce(job.mpi.IN_PLACE, flat)
            for param, part, count in zip(bucket, parts, used.tolist(), strict=True):
                if param._grad is not None:
                    param._grad._array[...] = part
                    param._grad._version_counter[0] += 1
                elif count:
                    param._grad = wrap(memory.copy_like(part, param._array))
        if self.broadcast_buffers:
            self._broadcast(self.module.buffers())
