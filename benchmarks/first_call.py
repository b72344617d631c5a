"""How long the first calls of a compiled training step take in a new process, beside jax.jit."""

from __future__ import annotations

import importlib
import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

import tinygrad_lite
from benchmarks.suites import compiled, training

_MODEL, _CALLS, _ROUNDS = (32, (64, 64, 10)), 4, 3


def _seconds(library: str, cache: str | None) -> list[float]:
    """Time each of the first calls. Imports, and JAX's own start, come before."""
    if cache is not None:
        os.environ["NUMBA_CACHE_DIR"] = cache
    if library == "jax.jit":
        work = compiled.jax_step(*_MODEL, warm_up=0)
    else:
        importlib.import_module("llvmlite.binding")
        work = training.adam_step(*_MODEL, tinygrad_lite, compiled=True, warm_up=0)
    times = []
    for _ in range(_CALLS):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return times


def _in_new_process(library: str, cold: bool) -> list[float]:
    context = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as empty, ProcessPoolExecutor(1, context) as fresh:
        return fresh.submit(_seconds, library, empty if cold else None).result()


def main() -> None:
    """Print the best of a few rounds."""
    print(f"| {training.name_of(*_MODEL)} | First call, ms | First {_CALLS} calls, ms |")
    print("|---|--:|--:|")
    for name in ("jax.jit", "compile, kernel cache warm", "compile, kernel cache cold"):
        times = min((_in_new_process(name, name.endswith("cold")) for _ in range(_ROUNDS)), key=sum)
        print(f"| {name} | {times[0] * 1e3:,.0f} | {sum(times) * 1e3:,.0f} |")


if __name__ == "__main__":
    main()
