"""One pool of threads for every kernel and matrix product.

A job is a range cut into blocks whose size does not depend on the number of threads. Whoever
is free takes the next block, the caller included, so nobody waits for a worker to wake. The
blocks' results are added in order, which makes sums the same for any number of threads.

Numba's own threading layers abort under concurrent callers or after a fork. Here a second
caller works alone, and workers are stopped before a fork and start again when next needed.
Workers never hold the GIL: they poll for about a millisecond, then sleep on a lock.
"""

from __future__ import annotations

import ctypes
import os
import platform
import sys
import threading
import weakref
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.compiled import cache
from tinygrad_lite.kernels.compiled.lanes import FLOAT64, INT32, INT64, Lanes, Pointer, call
from tinygrad_lite.kernels.compiled.native import PointerType, inline, lanewise
from tinygrad_lite.kernels.compiled.running_sums import (
    add_exactly,
    corrected,
)
from tinygrad_lite.kernels.compiled.vectors import given
from tinygrad_lite.kernels.memory import Array

STATE_TYPE = PointerType(types.int64)
BLOCK_TYPE = ir.FunctionType(FLOAT64, [INT64, INT64, INT64])  # arguments' address, start, stop

_MOST_BLOCKS = 1024
_POLLS_PER_YIELD, _YIELDS_BEFORE_SLEEP = 32, 1000

# Places in the shared state. Counters that threads fight over have a cache line each.
_WORKERS, _YIELD, _STOPPING = range(3)
_BODY, _ARGUMENTS, _COUNT, _BLOCK_SIZE = range(8, 12)
_BUSY, _UNCLAIMED, _LAST, _UNFINISHED = range(16, 48, 8)
_ASLEEP = 48
_LOCKS = _ASLEEP + settings.MAX_THREADS
_RESULTS = _LOCKS + settings.MAX_THREADS


@lanewise
def _read(place: Pointer) -> Any:
    return Lanes(place.builder, place.builder.load_atomic(place.value, "seq_cst", 8))


@lanewise
def _exchange(place: Pointer, new: Any) -> Any:
    return new.new(place.builder.atomic_rmw("xchg", place.value, new.value, "seq_cst"))


@lanewise
def _count_down(place: Pointer) -> Any:
    return Lanes(place.builder, place.builder.atomic_rmw("sub", place.value, INT64(1), "seq_cst"))


@lanewise
def _results(state: Pointer) -> Pointer:
    address = state.builder.bitcast((state + _RESULTS).value, FLOAT64.as_pointer())
    return Pointer(state.builder, address, FLOAT64)


@lanewise
def call_body(body: Any, arguments: Any, start: Any, stop: Any) -> Any:
    """Run one block, given the addresses of a kernel's body and of its arguments."""
    function = body.builder.inttoptr(body.value, BLOCK_TYPE.as_pointer())
    return body.new(body.builder.call(function, [arguments.value, start.value, stop.value]))


@lanewise
def _pause(state: Pointer) -> None:
    if platform.machine() in ("x86_64", "AMD64"):
        call(state.builder, "llvm.x86.sse2.pause", ir.VoidType())


@lanewise
def _yield_core(state: Pointer) -> None:
    function_type = ir.FunctionType(INT32, []).as_pointer()
    state.builder.call(state.builder.inttoptr(state[_YIELD].value, function_type), [])


@lanewise
def _acquire(lock: Any) -> None:
    call(lock.builder, "PyThread_acquire_lock", INT32, lock.value, INT32(1))


@lanewise
def _release(lock: Any) -> None:
    call(lock.builder, "PyThread_release_lock", ir.VoidType(), lock.value)


@inline
def _wake(state: Pointer, workers: int) -> None:
    for worker in range(workers):
        if _read(state + _ASLEEP + worker) and _exchange(state + _ASLEEP + worker, 0):
            _release(state[_LOCKS + worker])


@inline
def _work_on(state: Pointer, block: int) -> None:
    start = block * state[_BLOCK_SIZE]
    stop = min(start + state[_BLOCK_SIZE], state[_COUNT])
    _results(state)[block] = call_body(state[_BODY], state[_ARGUMENTS], start, stop)
    _count_down(state + _UNFINISHED)


@inline
def _wait(state: Pointer, polls: int) -> None:
    _pause(state)
    if polls % _POLLS_PER_YIELD == 0:
        _yield_core(state)  # the thread we are waiting for may need this very core


@inline
def run_blocks(state: Pointer, body: int, arguments: int, count: int, grain: int) -> float:
    """Run `body` over 0..count in blocks, each a multiple of `grain`, and add up its results."""
    size = grain * (count // (grain * _MOST_BLOCKS) + 1)
    blocks = (count + size - 1) // size
    total = error = 0.0
    if not given(state) or _exchange(state + _BUSY, 1):
        for block in range(blocks):
            result = call_body(body, arguments, block * size, min(block * size + size, count))
            total, error = add_exactly(total, error, result)
        return float(corrected(total, error))

    state[_BODY], state[_ARGUMENTS] = body, arguments
    state[_COUNT], state[_BLOCK_SIZE] = count, size
    state[_LAST] = state[_UNFINISHED] = blocks
    _exchange(state + _UNCLAIMED, blocks)
    _wake(state, min(state[_WORKERS], blocks - 1))
    # The caller works from the front and workers from the back, so data stays in their caches.
    block = 0
    while _count_down(state + _UNCLAIMED) > 0:
        _work_on(state, block)
        block += 1
    polls = 0
    while _read(state + _UNFINISHED):
        polls += 1
        _wait(state, polls)
    for block in range(blocks):
        total, error = add_exactly(total, error, _results(state)[block])
    _exchange(state + _BUSY, 0)
    return float(corrected(total, error))


def _serve(state: Pointer, worker: int) -> None:
    """Be the given worker until told to stop. A negative number is what tells them."""
    if worker < 0:
        _exchange(state + _STOPPING, 1)
        _wake(state, state[_WORKERS])
    polls = 0
    while not _read(state + _STOPPING):
        polls += 1
        if _read(state + _UNCLAIMED) > 0 and _count_down(state + _UNCLAIMED) > 0:
            _work_on(state, _count_down(state + _LAST) - 1)
            polls = 0
        elif polls < _POLLS_PER_YIELD * _YIELDS_BEFORE_SLEEP:
            _wait(state, polls)
        else:
            _exchange(state + _ASLEEP + worker, 1)
            if not _read(state + _STOPPING):
                _acquire(state[_LOCKS + worker])
            polls = 0


_new_lock = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_allocate_lock", ctypes.pythonapi))
_lock_operation = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int)
_try_lock = _lock_operation(("PyThread_acquire_lock", ctypes.pythonapi))
_free_lock = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("PyThread_free_lock", ctypes.pythonapi))
if sys.platform == "win32":
    _YIELD_FUNCTION = ctypes.windll.kernel32.SwitchToThread
else:
    _YIELD_FUNCTION = ctypes.CDLL(None).sched_yield


class _Pool:
    def __init__(self, threads: int) -> None:
        self.threads = threads
        self.serve = cache.compiled(_serve, [STATE_TYPE, types.int64])
        self.state = np.zeros(_RESULTS + _MOST_BLOCKS, np.int64)
        self.state[_WORKERS] = threads - 1
        self.state[_YIELD] = ctypes.cast(_YIELD_FUNCTION, ctypes.c_void_p).value or 0
        self.workers = []
        for worker in range(threads - 1):
            self.state[_LOCKS + worker] = lock = _new_lock()
            _try_lock(lock, 0)
            # A job may still be waking workers after `stop`, but not after the state has died.
            weakref.finalize(self.state, _free_lock, lock).atexit = False
            thread = threading.Thread(target=self.serve, args=(self.state, worker), daemon=True)
            thread.name = f"tinygrad_lite-{worker}"
            thread.start()
            self.workers.append(thread)

    def stop(self) -> None:
        self.serve(self.state, -1)
        for thread in self.workers:
            thread.join()


_pool: _Pool | None = None


def shared_state() -> Array | None:
    """Return what `run_blocks` needs to reach the workers, or None to work alone."""
    global _pool
    if settings.threads == 1:
        return None
    pool = _pool
    if pool is None or pool.threads != settings.threads:
        with cache.lock:
            if _pool is None or _pool.threads != settings.threads:
                _stop()
                _pool = _Pool(settings.threads)
            pool = _pool
    return pool.state


def _stop() -> None:
    global _pool
    pool, _pool = _pool, None
    if pool is not None:
        pool.stop()


def _before_fork() -> None:
    # Holding the lock also keeps a child from inheriting a half-finished compilation.
    cache.lock.acquire()
    _stop()


if sys.platform != "win32":
    os.register_at_fork(
        before=_before_fork, after_in_parent=cache.lock.release, after_in_child=cache.lock.release
    )
