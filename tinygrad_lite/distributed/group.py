"""The job that `mpiexec` started, and what its ranks do together, outside autograd."""

from __future__ import annotations

import atexit
import datetime
import enum
import functools
import importlib.util
import itertools
import operator
import os
import sys
import time
from typing import Any

import numpy as np

from tinygrad_lite._extras import from_extra
from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import writes
from tinygrad_lite.core.dtypes import FLOATING, is_half
from tinygrad_lite.core.modes import quiet
from tinygrad_lite.core.state import array_of, mark_written
from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.kernels.runtime.settings import set_num_threads

__all__ = [
    "ReduceOp", "all_gather", "all_gather_object", "all_reduce", "barrier", "broadcast",
    "destroy_process_group", "get_backend", "get_rank", "get_world_size", "init_process_group",
    "is_available", "is_initialized",
]  # fmt: skip

_HEADER_BYTES, _ENDED = 128, "has ended"
_POLL_SECONDS = 0.001


class Job:
    """All ranks. They announce each collective first, so a mismatch is an error and not a hang."""

    def __init__(self) -> None:
        self.mpi = from_extra("distributed", "mpi4py.MPI")
        self.world = self.mpi.COMM_WORLD.Dup()  # so that the user's own messages stay apart
        self.rank, self.size = self.world.Get_rank(), self.world.Get_size()
        self.joined, self.timeout, self.own_threads = False, float("inf"), settings.threads
        self.models = itertools.count(1)  # ranks wrap models together, so the numbers agree
        self._broken: str | None = None
        self._process, self._report = os.getpid(), sys.excepthook
        if self.size > 1:
            sys.excepthook = self._abort
            atexit.register(self._end)

    def announce(self, action: str) -> None:
        """Wait for all ranks, and raise unless they are about to do the same."""
        if self._broken is not None:
            raise RuntimeError(self._broken)
        actions = self._exchange(action, self.timeout)
        if len(set(actions)) > 1:
            listed = "; ".join(f"rank {rank} {each}" for rank, each in enumerate(actions))
            message = f"all ranks must make the same call, but {listed}"
            self._broken = message if _ENDED in actions else None
            raise RuntimeError(message)

    def _exchange(self, action: str, timeout: float) -> list[str]:
        own = np.array([action], f"S{_HEADER_BYTES}")
        heard = np.empty(self.size, own.dtype)
        request = self.world.Iallgather(own.view(np.uint8), heard.view(np.uint8))
        start = time.monotonic()
        while not request.Test():
            waited = time.monotonic() - start
            if waited > timeout:
                self._broken = f"rank {self.rank} waited {timeout:g} s for the others, and gave up"
                self._unfinished = request  # MPI may yet write to its buffers
                raise TimeoutError(self._broken)
            if waited > 50 * _POLL_SECONDS:  # a long wait leaves the core to others
                time.sleep(_POLL_SECONDS)
        return [each.decode() for each in heard.tolist()]

    def _abort(self, *error: Any) -> None:
        self._report(*error)
        if os.getpid() == self._process:
            print(f"Rank {self.rank} failed, so the job ends.", file=sys.stderr, flush=True)
            sys.stdout.flush()
            time.sleep(0.1)  # mpiexec drops what it has not yet passed on
            self.world.Abort(1)

    def _end(self) -> None:
        if os.getpid() == self._process and not self.mpi.Is_finalized():
            if self._broken is None:
                self._exchange(_ENDED, float("inf"))
            elif _ENDED not in self._broken:
                self.world.Abort(1)

    def share_of_cores(self) -> int:
        """Return how many threads this rank can run without crowding the others on its host."""
        is_bound = hasattr(os, "sched_getaffinity")
        cores = os.sched_getaffinity(0) if is_bound else set(range(os.cpu_count() or 1))
        host = self.world.Split_type(self.mpi.COMM_TYPE_SHARED)
        sharers = sum(not cores.isdisjoint(other) for other in host.allgather(cores))
        host.Free()
        return max(len(cores) // sharers, 1)


_job = functools.cache(Job)  # MPI starts only once in a process


def is_available() -> bool:
    """Tell whether mpi4py is installed."""
    return importlib.util.find_spec("mpi4py") is not None


def is_initialized() -> bool:
    """Tell whether `init_process_group` has been called, and not undone."""
    return _job.cache_info().currsize > 0 and _job().joined


def joined_job(group: None = None) -> Job:
    """Return the job, which must have been joined."""
    if group is not None:
        raise NotImplementedError(f"the only group is that of all ranks, None; got {group!r}")
    if not is_initialized():
        raise ValueError("there is no process group; call distributed.init_process_group() first")
    return _job()


def init_process_group(
    backend: str | None = None,
    init_method: str | None = None,
    timeout: datetime.timedelta | None = None,
    world_size: int = -1,
    rank: int = -1,
) -> None:
    """Join the processes that `mpiexec` started. Without it, this is a job of one rank.

    MPI serves for the backend "gloo" too. A `world_size` or `rank` has to be the one that MPI
    gives. A collective raises TimeoutError if the other ranks take over `timeout` to reach it.
    """
    if backend not in (None, "mpi", "gloo") or init_method not in (None, "env://"):
        raise ValueError(
            f"expected the backend 'mpi' or 'gloo' and no init_method, as mpiexec connects the "
            f"ranks; got {backend!r} and {init_method!r}"
        )
    if is_initialized():
        raise ValueError("the process group has been initialised already")
    job, seconds = _job(), float("inf") if timeout is None else timeout.total_seconds()
    for name in ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE"):
        if int(os.environ.get(name) or job.size) != job.size:
            raise RuntimeError(
                f"the launcher set {name}={os.environ[name]}, but MPI sees {job.size} in the job; "
                "use the mpiexec of the MPI library that mpi4py loads"
            )
    if world_size == -1:
        world_size = int(os.environ.get("WORLD_SIZE", job.size))  # as torchrun would set it
    if world_size != job.size or rank not in (-1, job.rank):
        raise ValueError(
            f"got world_size={world_size} and rank={rank}, but this is rank {job.rank} of "
            f"{job.size}; start the job with `mpiexec -n {world_size} python ...`"
        )
    job.timeout = seconds
    job.announce("calls init_process_group")
    job.joined, job.own_threads = True, settings.threads
    set_num_threads(min(settings.threads, job.share_of_cores()))


def destroy_process_group(group: None = None) -> None:
    """Leave the job, and take back the threads that were given up for its other ranks."""
    job = joined_job(group)
    job.joined = False
    set_num_threads(job.own_threads)


def get_rank(group: None = None) -> int:
    """Return this process's number, from 0."""
    rank: int = joined_job(group).rank
    return rank


def get_world_size(group: None = None) -> int:
    """Return the number of processes."""
    size: int = joined_job(group).size
    return size


def get_backend(group: None = None) -> str:
    """Return "mpi"."""
    joined_job(group)
    return "mpi"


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


def _bits(array: Array) -> Array:
    return array.reshape(-1).view(f"u{array.itemsize}")  # MPI has no half precision


def _writable(tensor: Tensor) -> Array:
    array = array_of(tensor, "tensor")
    writes.check_writable(tensor, recorded=False)
    return array


def _store(tensor: Tensor, values: Array) -> None:
    if values is not tensor._array:
        quiet().run(copies.write, tensor._array, values)
    mark_written(tensor)


def all_reduce(
    tensor: Tensor, op: ReduceOp = ReduceOp.SUM, group: None = None, async_op: bool = False
) -> Work | None:
    """Replace each element, on every rank, by its sum or other combination over the ranks."""
    job, values = joined_job(group), copies.contiguous(_writable(tensor))
    if op not in _IN_MPI or (op is ReduceOp.AVG and values.dtype.kind not in FLOATING):
        raise TypeError(f"op must be a ReduceOp, and AVG needs floats; got {op} for {values.dtype}")
    job.announce(f"calls all_reduce with {op.name} on {_described(values)}")
    if is_half(values.dtype):  # which MPI cannot add
        values = copies.copy(values, np.dtype(np.float32))
    combine = getattr(job.mpi, _IN_MPI[op][values.dtype.kind == "b"])
    # MPI's own choice between NaN and a number is undefined.
    compares = op in (ReduceOp.MIN, ReduceOp.MAX) and values.dtype.kind == "f"
    is_nan = np.isnan(values).reshape(-1) if compares else None
    job.world.Allreduce(job.mpi.IN_PLACE, values.reshape(-1), combine)
    if is_nan is not None:
        job.world.Allreduce(job.mpi.IN_PLACE, is_nan, job.mpi.LOR)
        values.reshape(-1)[is_nan] = np.nan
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
    job.world.Bcast(_bits(values), src)
    if job.rank != src:
        _store(tensor, values)
    return Work() if async_op else None


def all_gather(
    tensor_list: list[Tensor], tensor: Tensor, group: None = None, async_op: bool = False
) -> Work | None:
    """Fill `tensor_list`, on every rank, with each rank's tensor. All have one shape and dtype."""
    job, values = joined_job(group), copies.contiguous(array_of(tensor, "tensor"))
    given = [_described(_writable(each)) for each in tensor_list]
    if given != [_described(values)] * job.size:
        raise ValueError(
            f"tensor_list must hold {job.size} times {_described(values)}, got {given}"
        )
    job.announce(f"calls all_gather on {_described(values)}")
    gathered = memory.empty((job.size, *values.shape), values.dtype)
    job.world.Allgather(_bits(values), _bits(gathered))
    for each, found in zip(tensor_list, gathered, strict=True):
        _store(each, found)
    return Work() if async_op else None


def all_gather_object(object_list: list[Any], obj: Any, group: None = None) -> None:
    """Fill `object_list`, on every rank, with each rank's object. They travel as pickles."""
    job = joined_job(group)
    if len(object_list) != job.size:
        raise ValueError(f"object_list must have {job.size} items, got {len(object_list)}")
    pickled = job.mpi.pickle.dumps(obj)  # first, so that a failure leaves nobody half way
    job.announce("calls all_gather_object")
    object_list[:] = map(job.mpi.pickle.loads, job.world.allgather(pickled))


def barrier(group: None = None, async_op: bool = False) -> Work | None:
    """Wait until all ranks have come this far."""
    joined_job(group).announce("calls barrier")
    return Work() if async_op else None
