"""What runs inside a loader's worker process."""

from __future__ import annotations

import contextlib
import os
import random
import signal
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_lite.kernels.runtime.settings import set_num_threads
from tinygrad_lite.ops.generator import manual_seed
from tinygrad_lite.utils.data.reading import Fetch, Reading

if TYPE_CHECKING:
    import socket

    from tinygrad_lite.utils.data.channel import Parts

NEW_EPOCH = -1  # in place of a task's number
GRACE_SECONDS = 5.0  # for a dismissed worker to finish its batch, which may be writing a file


@dataclass(frozen=True)
class WorkerInfo:
    """Which worker this is, its seed, and its own copy of the dataset."""

    id: int
    num_workers: int
    seed: int
    dataset: Any


_worker_info: WorkerInfo | None = None


def get_worker_info() -> WorkerInfo | None:
    """Describe the worker process that this is called in, or return None outside one."""
    return _worker_info


def _seed(info: WorkerInfo) -> None:
    random.seed(info.seed)
    manual_seed(info.seed)
    # Hashed, or NumPy's twister would repeat the numbers of Python's.
    high, low = divmod(info.seed - info.id, 1 << 32)
    np.random.seed(np.random.SeedSequence([info.id, low, high, 0]).generate_state(4))  # noqa: NPY002


def _revive(kind: type[Exception], arguments: tuple[Any, ...], state: dict[str, Any]) -> Exception:
    error = kind.__new__(kind, *arguments)
    vars(error).update(state)
    return error


def _report(error: Exception, worker: int) -> Parts:
    """Pack a function that makes the error again, or the nearest thing to it that pickles."""
    from tinygrad_lite.utils.data.channel import pack, unpack

    kind = type(error)
    note = f"Caught {kind.__name__} in DataLoader worker process {worker}.\nOriginal "
    note += "".join(traceback.format_exception(error)).rstrip()
    # Pickle calls a class with `args`, which only the built-in constructors are sure to expect.
    makers: list[Any] = [partial(_revive, kind, error.args, vars(error))]
    if kind.__module__ == "builtins":
        makers.insert(0, partial(kind, *error.__reduce__()[1]))
    makers += [partial(_revive, base, (str(error),), {}) for base in kind.__mro__]
    for make in makers:
        with contextlib.suppress(Exception):
            parts = pack(("error", (make, note)))
            str(unpack(parts)[1][0]())
            break
    return parts


def work(
    end: socket.socket, reading: Reading, info: WorkerInfo, prepare: Callable[[int], None] | None
) -> None:
    """Answer each key with a batch, an error or the end of a stream, until the loader hangs up."""
    import queue

    from tinygrad_lite.utils.data.channel import Channel, pack, unpack

    global _worker_info
    _worker_info = info
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the parent, which may go on
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # and so is any handler that a fork brought
    tasks: queue.SimpleQueue[tuple[int, Parts] | None] = queue.SimpleQueue()

    def leave() -> None:
        tasks.put(None)
        time.sleep(GRACE_SECONDS)
        os._exit(1)

    channel = Channel(end)
    channel.listen(lambda *task: tasks.put(task), leave)
    set_num_threads(1)
    _seed(info)
    fetch: Fetch
    failure = None
    try:
        if prepare is not None:
            prepare(info.id)
    except Exception as error:
        failure = _report(error, info.id)
    unprepared = failure

    for number, key in iter(tasks.get, None):
        try:
            if number == NEW_EPOCH:
                if not (failure := unprepared):
                    fetch = reading.start(reading.batch_reader())
                continue
            reply = failure or pack(("batch", fetch(unpack(key))))
        except Exception as error:
            ended = reading.is_stream and isinstance(error, StopIteration)
            reply = pack(("end", None)) if ended else _report(error, info.id)
            if number == NEW_EPOCH:
                failure = reply
                continue
        try:
            channel.send(number, reply)
        except OSError:
            return
        del reply
