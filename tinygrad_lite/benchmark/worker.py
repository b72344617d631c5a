"""What runs in each library's own process."""

from __future__ import annotations

import functools
import importlib
import sys
import time
import traceback
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite.benchmark.case import Case, Work

EXACT = "float64"  # the column, and so the process, of a case's `exact`
PEERS = ("torch", "jax")
_COMPARED_ELEMENTS = 4096
_prepared: dict[str, Work] = {}


class Suite(NamedTuple):
    """A module with a function `cases`, and the arguments for that."""

    module: str
    arguments: tuple[Any, ...] = ()


class Problem(NamedTuple):
    """An error as text. Unpickling the error itself could import a peer."""

    summary: str
    trace: str
    not_installed: bool


def attempt(function: Callable[..., Any], *arguments: Any) -> Any:
    """Return the result of a call, or its `Problem`."""
    try:
        return function(*arguments)
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and error.name and "." not in error.name:
            return Problem(f"{error.name} is not installed", traceback.format_exc(), True)
        first_line = str(error).strip().partition("\n")[0]
        return Problem(f"{type(error).__name__}: {first_line}", traceback.format_exc(), False)


@functools.cache
def load_cases(suite: Suite) -> list[Case]:
    """Return a suite's cases, in the same order in every process."""
    return list(importlib.import_module(suite.module).cases(*suite.arguments))


def prepare(suite: Suite, number: int, column: str) -> list[Any]:
    """Set a case up, run it once, and return a sample of each result."""
    library = column.split()[0].partition(".")[0]
    # A package named torch may be this library under that name.
    if library in PEERS and importlib.import_module(library).__name__ != library:
        raise ModuleNotFoundError(name=library)
    case = load_cases(suite)[number]
    setups = case.contenders | case.references | ({EXACT: case.exact} if case.exact else {})
    work = _prepared[column] = setups[column]()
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
