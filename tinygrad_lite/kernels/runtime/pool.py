"""One pool of threads for every kernel and matrix product.

A job is a range cut into blocks whose size does not depend on the number of threads. Whoever
is free takes the next block, the caller included, so nobody waits for a worker to wake. The
blocks' results are added in order, which makes sums the same for any number of threads.

A second caller works alone. Workers are stopped before a fork, and start again when next needed.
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
from numpy.typing import NDArray

from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.runtime import linker
from tinygrad_lite.kernels.runtime.memory import aligned_bytes, ceil_div
from tinygrad_lite.kernels.runtime.settings import MAX_THREADS
from tinygrad_lite.kernels.simd.ir import code
from tinygrad_lite.kernels.simd.lanes import (
    FLOAT64,
    INT32,
    INT64,
    Lanes,
    Pointer,
    call,
    constant,
    lift,
)
from tinygrad_lite.kernels.simd.language import inline, subroutine
from tinygrad_lite.kernels.simd.running_sums import add_exactly, corrected
from tinygrad_lite.kernels.simd.vectors import given

_MOST_BLOCKS = 1024
_POLLS_PER_YIELD, _YIELDS_BEFORE_SLEEP = 32, 1000

# Indices in the shared state. Counters that threads fight over have a cache line each.
_WORKERS, _YIELD, _STOPPING = range(3)
_BODY, _FRAME, _COUNT, _BLOCK_SIZE = range(8, 12)
_BUSY, _UNCLAIMED, _LAST, _UNFINISHED = range(16, 48, 8)
_ASLEEP = 48
_LOCKS = _ASLEEP + MAX_THREADS
_RESULTS = _LOCKS + MAX_THREADS


def _read(word: Pointer) -> Any:
    return Lanes(code.compute(f"load atomic i64, {word} seq_cst, align 8"), INT64)


def exchange(word: Pointer, new: Any) -> Any:
    """Store an integer and return the one that was there, in one indivisible step."""
    return Lanes(code.compute(f"atomicrmw xchg {word}, {lift(new)} seq_cst"), INT64)


def _count_down(word: Pointer) -> Any:
    return Lanes(code.compute(f"atomicrmw sub {word}, i64 1 seq_cst"), INT64)


def _results(state: Pointer) -> Pointer:
    return Pointer((state + _RESULTS).name, FLOAT64)


@inline
def _wake(state: Pointer, workers: int) -> None:
    for worker in range(workers):
        if _read(state + _ASLEEP + worker) and exchange(state + _ASLEEP + worker, 0):
            call("PyThread_release_lock", None, state[_LOCKS + worker])


@inline
def _work_on(state: Pointer, block: int, scratch: int) -> None:
    start = block * state[_BLOCK_SIZE]
    stop = min(start + state[_BLOCK_SIZE], state[_COUNT])
    _results(state)[block] = call(state[_BODY], FLOAT64, state[_FRAME], start, stop, scratch)
    _count_down(state + _UNFINISHED)


@inline
def _wait(state: Pointer, polls: int) -> None:
    if platform.machine() in ("x86_64", "AMD64"):
        call("llvm.x86.sse2.pause", None)
    if polls % _POLLS_PER_YIELD == 0:
        call(state[_YIELD], INT32)  # the thread we are waiting for may need this very core


@subroutine
def run_blocks(
    state: Pointer, body: Any, frame: Pointer, count: int, grain: int, scratch: int
) -> float:
    """Run `body` over 0..count in blocks, each a multiple of `grain`, and add up its results."""
    size = grain * (count // (grain * _MOST_BLOCKS) + 1)
    blocks = ceil_div(count, size)
    total = error = 0.0
    if not given(state) or exchange(state + _BUSY, 1):
        for block in range(blocks):
            stop = min(block * size + size, count)
            result = call(body, FLOAT64, frame, block * size, stop, scratch)
            total, error = add_exactly(total, error, result)
        return float(corrected(total, error))

    state[_BODY], state[_FRAME] = body, frame.address()
    state[_COUNT], state[_BLOCK_SIZE] = count, size
    state[_LAST] = state[_UNFINISHED] = blocks
    exchange(state + _UNCLAIMED, blocks)
    _wake(state, min(state[_WORKERS], blocks - 1))
    # The caller works from the front and workers from the back, so data stays in their caches.
    block = 0
    while _count_down(state + _UNCLAIMED) > 0:
        _work_on(state, block, scratch)
        block += 1
    polls = 0
    while _read(state + _UNFINISHED):
        polls += 1
        _wait(state, polls)
    for block in range(blocks):
        total, error = add_exactly(total, error, _results(state)[block])
    exchange(state + _BUSY, 0)
    return float(corrected(total, error))


@inline
def _serve(address: int, worker: int, scratch: int) -> None:
    """Be the given worker until told to stop. A negative number is what tells them."""
    state = Pointer.at(address, INT64)
    if worker < 0:
        exchange(state + _STOPPING, 1)
        _wake(state, state[_WORKERS])
    polls = 0
    while not _read(state + _STOPPING):
        polls += 1
        if _read(state + _UNCLAIMED) > 0 and _count_down(state + _UNCLAIMED) > 0:
            _work_on(state, _count_down(state + _LAST) - 1, scratch)
            polls = 0
        elif polls < _POLLS_PER_YIELD * _YIELDS_BEFORE_SLEEP:
            _wait(state, polls)
        else:
            exchange(state + _ASLEEP + worker, 1)
            if not _read(state + _STOPPING):
                call("PyThread_acquire_lock", INT32, state[_LOCKS + worker], constant(1, INT32))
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
        (address,) = linker.link((_serve, [INT64] * 3))
        self._serve = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 3)(address)
        self.state = np.zeros(_RESULTS + _MOST_BLOCKS, np.int64)
        self.state[_WORKERS] = threads - 1
        self.state[_YIELD] = ctypes.cast(_YIELD_FUNCTION, ctypes.c_void_p).value or 0
        self.workers = []
        for worker in range(threads - 1):
            self.state[_LOCKS + worker] = lock = _new_lock()
            _try_lock(lock, 0)
            # A job may still be waking workers after `stop`, but not after the state has died.
            weakref.finalize(self.state, _free_lock, lock).atexit = False
            scratch = aligned_bytes(linker.SCRATCH_BYTES)
            thread = threading.Thread(target=self._work, args=(worker, scratch), daemon=True)
            thread.name = f"tinygrad_lite-{worker}"
            thread.start()
            self.workers.append(thread)

    def _work(self, worker: int, scratch: NDArray[np.uint8]) -> None:
        self._serve(self.state.ctypes.data, worker, scratch.ctypes.data)

    def stop(self) -> None:
        self._serve(self.state.ctypes.data, -1, 0)
        for thread in self.workers:
            thread.join()


_pool: _Pool | None = None


def shared_state() -> NDArray[np.int64] | None:
    """Return what `run_blocks` needs to reach the workers, or None to work alone."""
    global _pool
    if settings.threads == 1:
        return None
    pool = _pool
    if pool is None or pool.threads != settings.threads:
        with linker.exclusively():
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
    linker.lock.acquire()
    _stop()


if sys.platform != "win32":
    os.register_at_fork(
        before=_before_fork, after_in_parent=linker.lock.release, after_in_child=linker.lock.release
    )
