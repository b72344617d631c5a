"""Starting a loader's worker processes, hearing from them, and ending them."""

from __future__ import annotations

import contextlib
import math
import multiprocessing
import os
import queue
import socket
import time
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

from tinygrad_lite.utils.data.channel import Channel, Parts, pack
from tinygrad_lite.utils.data.reading import Reading
from tinygrad_lite.utils.data.worker import GRACE_SECONDS, WorkerInfo, work

_Replies = queue.SimpleQueue[tuple[int, Parts | None]]  # a task and its reply, or a dead worker


def _dismiss(owner: int, processes: list[Any], channels: list[Channel]) -> None:
    if os.getpid() != owner:  # a fork has copies of its parent's pools
        return
    for channel in channels:
        channel.close()
    deadline = time.monotonic() + GRACE_SECONDS
    for process in processes:
        process.join(max(0, deadline - time.monotonic()))
        process.kill()
        process.join()
    processes.clear()


class Pool:
    """Workers that last until `close`, or until nothing refers to the pool."""

    def __init__(
        self,
        reading: Reading,
        count: int,
        seed: int,
        prepare: Callable[[int], None] | None,
        context: Any,
    ) -> None:
        self._processes: list[Any] = []
        self._channels: list[Channel] = []
        self._replies = replies = _Replies()
        self.close = weakref.finalize(self, _dismiss, os.getpid(), self._processes, self._channels)
        if context is None or isinstance(context, str):  # a loader that 0.1.0 pickled has a name
            context = multiprocessing.get_context(context)
        try:
            for worker in range(count):
                ours, theirs = socket.socketpair()
                self._channels.append(Channel(ours))
                info = WorkerInfo(worker, count, seed + worker, reading.dataset)
                process = context.Process(
                    target=work, args=(theirs, reading, info, prepare), daemon=True
                )
                with theirs:
                    process.start()
                self._processes.append(process)
        except BaseException:
            self.close()
            raise
        for worker, channel in enumerate(self._channels):  # no thread starts before the last fork
            channel.listen(lambda *reply: replies.put(reply), partial(replies.put, (worker, None)))

    def send(self, worker: int, number: int, key: Any) -> None:
        """Give a worker a task."""
        parts = pack(key)
        try:
            with contextlib.suppress(OSError):  # `receive` reports its death
                self._channels[worker].send(number, parts)
        except BaseException:  # Ctrl-C may have left half a message
            self.close()
            raise

    def _next_reply(self, timeout: float) -> tuple[int, Parts | None]:
        deadline = time.monotonic() + (timeout or math.inf)
        while (left := deadline - time.monotonic()) > 0:
            with contextlib.suppress(queue.Empty):
                return self._replies.get(timeout=min(left, 1))
            # A fork by another thread may have kept a dead worker's end of the socket open.
            for worker, process in enumerate(self._processes):
                if not process.is_alive():
                    return worker, None
        for process in self._processes:
            process.kill()
        self.close()
        raise RuntimeError(f"DataLoader timed out after {timeout} seconds")

    def receive(self, timeout: float) -> tuple[int, Parts]:
        """Return the next reply and its task's number. A death or a timeout closes the pool."""
        number, parts = self._next_reply(timeout)
        if parts is None:
            process = self._processes[number]
            self.close()
            code = process.exitcode
            how = f"was killed by signal {-code}" if code < 0 else f"gave exit code {code}"
            raise RuntimeError(
                f"DataLoader worker (pid {process.pid}) exited unexpectedly: it {how}"
            )
        return number, parts
