"""Operations that all ranks do together. None of them is recorded for gradients."""

from __future__ import annotations

import enum
import operator
from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import writes
from tinygrad_lite.core.state import array_of, mark_written
from tinygrad_lite.distributed.group import joined_job
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.memory import Array

__all__ = ["ReduceOp", "all_gather", "all_gather_object", "all_reduce", "barrier", "broadcast"]


class ReduceOp(enum.Enum):
    """How `all_reduce` combines values."""

    SUM = enum.auto()
    AVG = enum.auto()
    PRODUCT = enum.auto()
    MIN = enum.auto()
    MAX = enum.auto()


# MPI's names for each, on numbers and on truth values.
_IN_MPI = {
    ReduceOp.SUM: ("SUM", "LOR"),
    ReduceOp.AVG: ("SUM", ""),
    ReduceOp.PRODUCT: ("PROD", "LAND"),
    ReduceOp.MIN: ("MIN", "LAND"),
    ReduceOp.MAX: ("MAX", "LOR"),
}


class Work:
    """What `async_op=True` returns. The operation has finished by then."""

    def wait(self) -> bool:
        """Return True."""
        return True

    is_completed = wait


def _described(array: Array) -> str:
    return f"{array.size} of {array.dtype} in shape {array.shape}"


def _writable(tensor: Tensor) -> Array:
    array = array_of(tensor, "tensor")
    writes.check_writable(tensor, recorded=False)
    return array


def _store(tensor: Tensor, values: Array) -> None:
    if values is not tensor._array:
        tensor._array[...] = values
    mark_written(tensor)


def all_reduce(
    tensor: Tensor, op: ReduceOp = ReduceOp.SUM, group: None = None, async_op: bool = False
) -> Work | None:
    """Replace each element, on every rank, by its sum or other combination over the ranks."""
    job, values = joined_job(group), copies.contiguous(_writable(tensor))
    if op not in _IN_MPI or (op is ReduceOp.AVG and values.dtype.kind != "f"):
        raise TypeError(f"op must be a ReduceOp, and AVG needs floats; got {op} for {values.dtype}")
    job.announce(f"calls all_reduce with {op.name} on {_described(values)}")
    combine = getattr(job.mpi, _IN_MPI[op][values.dtype.kind == "b"])
    # MPI's own choice between NaN and a number is undefined.
    spoilt = (
        np.isnan(values)
        if op in (ReduceOp.MIN, ReduceOp.MAX) and values.dtype.kind == "f"
        else None
    )
    job.world.Allreduce(job.mpi.IN_PLACE, values.reshape(-1), combine)
    if spoilt is not None:
        job.world.Allreduce(job.mpi.IN_PLACE, spoilt := spoilt.reshape(-1), job.mpi.LOR)
        values.reshape(-1)[spoilt] = np.nan
    if op is ReduceOp.AVG:
        values /= job.size
    _store(tensor, values)
    return Work() if async_op else None


def broadcast(tensor: Tensor, src: int, group: None = None, async_op: bool = False) -> Work | None:
    """Overwrite the tensor, on every other rank, with that of rank `src`."""
    job = joined_job(group)
    if not 0 <= operator.index(src) < job.size:
        raise ValueError(f"src must be a rank from 0 to {job.size - 1}, got {src}")
    values = copies.contiguous(array_of(tensor, "tensor") if job.rank == src else _writable(tensor))
    job.announce(f"calls broadcast from {src} on {_described(values)}")
    job.world.Bcast(values.reshape(-1), src)
    if job.rank != src:
        _store(tensor, values)
    return Work() if async_op else None


def all_gather(
    tensor_list: list[Tensor], tensor: Tensor, group: None = None, async_op: bool = False
) -> Work | None:
    """Fill `tensor_list`, on every rank, with each rank's tensor. All have one shape and dtype."""
    job, values = joined_job(group), copies.contiguous(array_of(tensor, "tensor"))
    places = [_described(_writable(each)) for each in tensor_list]
    if places != [_described(values)] * job.size:
        raise ValueError(
            f"tensor_list must hold {job.size} times {_described(values)}, got {places}"
        )
    job.announce(f"calls all_gather on {_described(values)}")
    gathered = memory.empty((job.size, *values.shape), values.dtype)
    job.world.Allgather(values.reshape(-1), gathered.reshape(-1))
    for each, found in zip(tensor_list, gathered, strict=True):
        _store(each, found)
    return Work() if async_op else None


def all_gather_object(object_list: list[Any], obj: Any, group: None = None) -> None:
    """Fill `object_list`, on every rank, with each rank's object. They travel as pickles."""
    job = joined_job(group)
    if len(object_list) != job.size:
        raise ValueError(f"object_list must have {job.size} places, got {len(object_list)}")
    pickled = job.mpi.pickle.dumps(obj)  # first, so that a failure leaves nobody half way
    job.announce("calls all_gather_object")
    object_list[:] = map(job.mpi.pickle.loads, job.world.allgather(pickled))


def barrier(group: None = None, async_op: bool = False) -> Work | None:
    """Wait until all ranks have come this far."""
    joined_job(group).announce("calls barrier")
    return Work() if async_op else None
