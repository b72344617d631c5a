"""What runs in each library's own process."""

from __future__ import annotations

import importlib
import sys
import time
from typing import Any

import numpy as np

from benchmarks.case import Case, Work

_COMPARED_ELEMENTS = 4096
_prepared: dict[str, Work] = {}


def load_cases(suite: str, options: dict[str, Any]) -> list[Case]:
    """Return a suite's cases, in the same order in every process."""
    return list(importlib.import_module(f"benchmarks.suites.{suite}").cases(**options))


def prepare(suite: str, options: dict[str, Any], number: int, column: str) -> list[Any]:
    """Set a case up, run it once, and return a sample of each result."""
    case = load_cases(suite, options)[number]
    work = _prepared[column] = (case.contenders | case.references)[column]()
    samples = []
    for result in work():
        values = np.asarray(result.detach() if hasattr(result, "detach") else result).ravel()
        # An odd step, so as not to land on the same column in every row.
        samples.append(values[:: values.size // _COMPARED_ELEMENTS | 1].astype(np.float64))
    _settle()
    return samples


def time_round(column: str, seconds: float, single_threaded: bool) -> float:
    """Return the mean time of a call, over at least `seconds`."""
    if single_threaded:
        threads = sys.modules["torch"].get_num_threads()
        sys.modules["torch"].set_num_threads(1)
    work, calls, batch = _prepared[column], 0, 1
    start = time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds:
        for _ in range(batch):
            work()
        calls, batch = calls + batch, calls // 2 + 1
    if single_threaded:
        sys.modules["torch"].set_num_threads(threads)
    _settle()
    return elapsed / calls


def _settle() -> None:
    """Wait until this library's threads stop spinning, which would slow the next one down."""
    for _ in range(200):
        before = time.process_time()
        time.sleep(0.005)
        if time.process_time() - before < 0.001:
            return


def release() -> None:
    """Free the memory of the prepared case."""
    _prepared.clear()
