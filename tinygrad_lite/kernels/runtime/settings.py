"""Whether kernels run, and on how many threads."""

from __future__ import annotations

import operator
import os
import sys

MAX_THREADS = 256


def _default_thread_count() -> int:
    # OpenMP allows a list such as "4,2", whose first entry is the outermost level.
    requested = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if requested.isdecimal() and int(requested) > 0:
        return int(requested)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


enabled = os.environ.get("TINYGRAD_LITE_KERNELS") != "0"
threads = min(_default_thread_count(), MAX_THREADS)


def worth_a_kernel(size: int, worth_a_call: int, worth_an_import: int) -> bool:
    """Choose by size and by whether LLVM is loaded. Only for kernels that give NumPy's bits."""
    return enabled and size >= (
        worth_a_call if "llvmlite.binding" in sys.modules else worth_an_import
    )


def get_num_threads() -> int:
    """Return how many threads one operation may use."""
    return threads


def set_num_threads(num: int, /) -> None:
    """Set how many threads one operation may use, matrix products included."""
    global threads
    if not 1 <= operator.index(num) <= MAX_THREADS:
        raise RuntimeError(f"set_num_threads expects 1 to {MAX_THREADS} threads, got {num}")
    threads = operator.index(num)
