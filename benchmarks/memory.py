"""The memory that work needs beyond its inputs, in each library. Linux only."""

from __future__ import annotations

import argparse
import ctypes
import gc
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.networks import NETWORKS
from benchmarks.suites import linear_cross_entropy, models
from tinygrad_lite.benchmark.case import OURS, Prepare, label, on_both
from tinygrad_lite.kernels.runtime import memory

Columns = dict[str, Prepare]


def _cases() -> dict[str, tuple[Columns, Columns]]:
    """Return each case's contenders, and small versions that load kernels and start threads."""
    contenders = linear_cross_entropy.contenders
    cases = {
        f"linear_cross_entropy {label(shape)}": (contenders(shape), contenders((256, 32, 256)))
        for shape in linear_cross_entropy.SHAPES
    }
    for name, network in NETWORKS.items():
        small = on_both(models.training_step, network._replace(batch=network.batch // 4))
        for times in (1, 10):
            full = on_both(models.training_step, network._replace(batch=network.batch * times))
            cases[name + ", ten times over" * (times > 1)] = (full, small)
    return cases


def _status_in_mib(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:")) / 1024


def extra_peak(name: str, column: str) -> float:
    """Return by how many MiB two forward and backward passes raise the peak resident memory."""
    full, small = _cases()[name]
    small[column]()()
    work = full[column]()
    if column == OURS:
        memory._kept.clear()  # buffers kept from the warm-up would not be counted
    gc.collect()
    # Freed memory that glibc still holds would be reused without being counted.
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets this process's peak to its present size
    before = _status_in_mib("VmRSS")
    work()
    work()
    return _status_in_mib("VmHWM") - before


def main() -> None:
    """Print each contender's extra peak resident memory, gradients included."""
    parser = argparse.ArgumentParser("python -m benchmarks.memory", description=main.__doc__)
    parser.add_argument("--match", default="", help="only cases whose name contains this")
    match = parser.parse_args().match
    if sys.platform != "linux":
        parser.error(f"peak memory is read from Linux's /proc, and this is {sys.platform}")
    cases = {name: full for name, (full, _) in _cases().items() if match in name}
    if not cases:
        parser.error(f"no case matches {match!r}; there are {'; '.join(_cases())}")

    print("| Case | Contender | Extra MiB | Share of torch |")
    print("|---|---|--:|--:|")
    for name, columns in cases.items():
        peaks = {}
        for column in columns:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                peaks[column] = fresh.submit(extra_peak, name, column).result()
        for column, peak in peaks.items():
            print(f"| {name} | {column} | {peak:.0f} | {peak / peaks['torch']:.2f} |")


if __name__ == "__main__":
    main()
