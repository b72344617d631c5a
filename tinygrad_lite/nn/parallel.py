"""Training one model on several ranks, each with its own part of the batch."""

from __future__ import annotations

import contextlib
import functools
import itertools
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from tinygrad_lite import distributed
from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import devices
from tinygrad_lite.core.modes import mode
from tinygrad_lite.core.state import mark_written, wrap
from tinygrad_lite.core.trees import tensors_in
from tinygrad_lite.distributed.group import joined_job
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.nn.modules.module import Module
from tinygrad_lite.ops.half_precision import widened

__all__ = ["DataParallel", "DistributedDataParallel"]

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


def _flat(
    bucket: Sequence[Tensor], spare: int = 0, wide: bool = False
) -> tuple[Array, list[Array]]:
    """Return one vector with room for the bucket and more, and each tensor's view of it."""
    ends = [0, *itertools.accumulate(tensor._array.size for tensor in bucket)]
    dtype = bucket[0]._array.dtype
    flat = memory.empty((ends[-1] + spare,), widened(dtype) if wide else dtype)
    bounds = zip(bucket, itertools.pairwise(ends), strict=True)
    return flat, [flat[start:end].reshape(x._array.shape) for x, (start, end) in bounds]


# The models that the current backward pass has reached, by their names in the job.
_reached: dict[tuple[int, ...], DistributedDataParallel] = {}


def _average_reached() -> None:
    """Average in the order of names, since ranks may have reached the models in any order."""
    models = [_reached.pop(name) for name in sorted(_reached)]
    for model in models:
        model._average()


class DistributedDataParallel(Module):
    """Starts `module` from rank 0's weights, and averages its gradients after each backward pass.

    With `broadcast_buffers`, rank 0's buffers are then copied to the others. A parameter that a
    rank did not use counts as having a zero gradient there, so `find_unused_parameters` is only
    a speed hint, as are `bucket_cap_mb`, `gradient_as_bucket_view` and `static_graph`.

    Raises RuntimeError on every rank if their modules differ in shapes, dtypes or what is frozen.

    Shapes: those of `module`, for this rank's part of the batch.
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
        job = joined_job(process_group)
        self.module, self.broadcast_buffers = module, broadcast_buffers
        self.require_backward_grad_sync = True
        self._bucket_bytes = max((bucket_cap_mb or _BUCKET_MIB) * 2**20, 1)
        self._handles: list[Any] = []
        self._awaits_backward, self._copies = False, 0
        self._name: tuple[int, ...] = (next(job.models),)
        self._check_alike()
        self._broadcast([*module.parameters(), *module.buffers()])

    def __getstate__(self) -> dict[str, Any]:
        # A copy is another model, and its parameters come without hooks.
        self._copies += 1
        name = (*self._name, self._copies)
        return super().__getstate__() | {"_name": name, "_handles": [], "_awaits_backward": False}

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
            flat, views = _flat(bucket)
            for tensor, view in zip(bucket, views, strict=True):
                view[...] = tensor._array
            distributed.broadcast(wrap(flat), 0)
            for tensor, view in zip(bucket, views, strict=True):
                # Writing to a constant, such as a mask, would outdate graphs that have saved it.
                if not np.array_equal(tensor._array, view):
                    tensor.detach().copy_(wrap(view))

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
        if not mode.grad_enabled:
            return self.module(*args, **kwargs)
        _reached.pop(self._name, None)  # left by `autograd.grad`, or by a pass that failed
        self._unhook()  # a compiled module would otherwise have to watch our hooks
        try:
            result = self.module(*args, **kwargs)
            if self.require_backward_grad_sync:
                self._awaits_backward = True
                # These serve a rank whose pass reaches no parameter at all.
                for tensor in tensors_in(result):
                    if not tensor.is_leaf:
                        tensor.register_hook(self._arm)
            return result
        finally:
            if self._awaits_backward:
                self._handles = [
                    param.register_hook(functools.partial(self._on_gradient, param, param._version))
                    for param in self.module.parameters()
                    if param.requires_grad
                ]

    def _unhook(self) -> None:
        while self._handles:
            self._handles.pop().remove()

    def _on_gradient(self, param: Tensor, version: int, grad: Tensor) -> None:
        # A forward pass may have several backward passes. After the optimizer's step, a
        # gradient comes from using the module by itself, which one rank may do alone.
        if distributed.is_initialized() and (self._awaits_backward or param._version == version):
            self._arm(grad)

    def _arm(self, grad: Tensor) -> None:
        _reached[self._name] = self
        mode.after_backward[id(_reached)] = _average_reached

    def _average(self) -> None:
        self._awaits_backward = False
        job, every = joined_job(), list(self.module.parameters())
        name = ".".join(map(str, self._name))
        trained = zlib.crc32(bytes(param.requires_grad for param in every))
        for bucket in _buckets([x for x in every if x.requires_grad], self._bucket_bytes):
            flat, views = _flat(bucket, spare=len(bucket), wide=True)  # MPI cannot add halves
            used = flat[-len(bucket) :]  # ends up above 0 if any rank has a gradient
            used[...] = [param._grad is not None for param in bucket]
            for param, view in zip(bucket, views, strict=True):
                # Dividing first, as the sum could overflow where the mean does not.
                grad = 0 if param._grad is None else param._grad._array
                np.multiply(grad, 1 / job.size, view, dtype=view.dtype)
            job.announce(
                f"averages {flat.size} gradients of {flat.dtype}, "
                f"for model {name} and parameter set {trained:x}"
            )
            job.world.Allreduce(job.mpi.IN_PLACE, flat)
            for param, view, count in zip(bucket, views, used.tolist(), strict=True):
                if param._grad is not None:
                    param._grad._array[...] = view
                    mark_written(param._grad)
                elif count:
                    param._grad = wrap(copies.copy_like(view, param._array))
        if self.broadcast_buffers:
            self._broadcast(self.module.buffers())


class DataParallel(Module):
    """Calls `module`, as PyTorch's does without a GPU. The other arguments are speed hints.

    Shapes: those of `module`.

    >>> list(nn.DataParallel(nn.Linear(4, 3)).state_dict())
    ['module.weight', 'module.bias']
    """

    def __init__(
        self,
        module: Module,
        device_ids: Sequence[Any] | None = None,
        output_device: Any = None,
        dim: int = 0,
    ) -> None:
        super().__init__()
        self.module = module
        self.device_ids: list[int] = []

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        """Call the module."""
        return self.module(*inputs, **kwargs)
