"""Running one function in several processes, which fail together."""

from __future__ import annotations

import contextlib
import multiprocessing
import multiprocessing.connection
import os
import sys
import threading
import traceback
from collections.abc import Callable
from typing import Any

__all__ = [
    "ProcessContext", "ProcessExitedException", "ProcessRaisedException", "spawn", "start_processes"
]  # fmt: skip


class ProcessException(Exception):
    """The failure of process number `error_index`."""

    def __init__(self, msg: str, error_index: int, error_pid: int, *details: Any) -> None:
        super().__init__(msg, error_index, error_pid, *details)
        self.msg, self.error_index, self.error_pid = msg, error_index, error_pid

    def __str__(self) -> str:
        return self.msg


class ProcessRaisedException(ProcessException):
    """The function raised. The message has its traceback."""


class ProcessExitedException(ProcessException):
    """The process exited with `exit_code`, which is negative for a signal."""

    def __init__(self, msg: str, error_index: int, error_pid: int, exit_code: int) -> None:
        super().__init__(msg, error_index, error_pid, exit_code)
        self.exit_code = exit_code


def _follow_parent() -> None:
    parent: Any = multiprocessing.parent_process()
    parent.join()
    os._exit(1)


def _run(fn: Callable[..., Any], index: int, args: tuple[Any, ...], errors: Any) -> None:
    threading.Thread(target=_follow_parent, daemon=True).start()
    try:
        with contextlib.suppress(KeyboardInterrupt):  # the parent reports it
            fn(index, *args)
    except Exception:
        errors.send(traceback.format_exc())
        sys.exit(1)


class ProcessContext:
    """The processes that `spawn` started."""

    def __init__(self, processes: list[Any], errors: list[Any]) -> None:
        self.processes = processes
        self._errors = {pipe: index for index, pipe in enumerate(errors)}
        self._running = {process.sentinel: index for index, process in enumerate(processes)}

    def pids(self) -> list[int]:
        """Return the id of each process."""
        return [process.pid for process in self.processes]

    def join(self, timeout: float | None = None, grace_period: float | None = None) -> bool:
        """Wait for one to end, and say whether all have. If it failed, end the rest and raise."""
        if not self._running:
            return True
        watched = [*self._errors, *self._running]
        ready: list[Any] = multiprocessing.connection.wait(watched, timeout)
        for pipe in [each for each in ready if each in self._errors]:
            index = self._errors.pop(pipe)
            with pipe, contextlib.suppress(EOFError):  # it ended with nothing to report
                message = f"process {index} raised:\n{pipe.recv()}"
                self._end_all(grace_period)
                raise ProcessRaisedException(message, index, self.processes[index].pid)
        for index in [self._running.pop(each) for each in ready if each in self._running]:
            process = self.processes[index]
            process.join()
            if code := process.exitcode:
                self._end_all(grace_period)
                message = f"process {index} terminated with exit code {code}"
                raise ProcessExitedException(message, index, process.pid, code)
        return not self._running

    def _end_all(self, grace_period: float | None) -> None:
        self._running.clear()
        for process in self.processes:
            process.join(grace_period or 0)
            process.terminate()
        for process in self.processes:
            process.join(5)
            process.kill()
            process.join()


def start_processes(
    fn: Callable[..., Any],
    args: tuple[Any, ...] = (),
    nprocs: int = 1,
    join: bool = True,
    daemon: bool = False,
    start_method: str = "spawn",
) -> ProcessContext | None:
    """Call `fn(index, *args)` in `nprocs` new processes. Wait for them, or else return them."""
    context: Any = multiprocessing.get_context(start_method)
    processes, errors = [], []
    for index in range(nprocs):
        ours, theirs = context.Pipe(duplex=False)
        process = context.Process(target=_run, args=(fn, index, args, theirs), daemon=daemon)
        with theirs:
            process.start()
        processes.append(process)
        errors.append(ours)
    started = ProcessContext(processes, errors)
    while join and not started.join():
        pass
    return None if join else started


spawn = start_processes
