"""The memory that `linear_cross_entropy` needs beyond its inputs, in each library. Linux only."""

from __future__ import annotations

import argparse
import ctypes
import gc
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.case import label
from benchmarks.loss_inputs import Shape
from benchmarks.suites.linear_cross_entropy import SHAPES, contenders

# Large enough to load every kernel and start the threads, and too small to leave much behind.
_WARM_UP = (256, 32, 256)


def _status_in_mib(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:")) / 1024


def extra_peak(column: str, shape: Shape) -> float:
    """Return by how many MiB two forward and backward passes raise the peak resident memory."""
    contenders(_WARM_UP)[column]()()
    work = contenders(shape)[column]()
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
    parser.add_argument("--match", default="", help="only sizes that contain this, such as 1024")
    match = parser.parse_args().match
    if sys.platform != "linux":
        parser.error(f"peak memory is read from Linux's /proc, and this is {sys.platform}")
    shapes = [shape for shape in SHAPES if match in label(shape)]
    if not shapes:
        parser.error(f"no size matches {match!r}; there are {', '.join(map(label, SHAPES))}")

    print("| Tokens×features×classes | Contender | Extra MiB | Share of unchunked torch |")
    print("|---|---|--:|--:|")
    for shape in shapes:
        peaks = {}
        for column in contenders(shape):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                peaks[column] = fresh.submit(extra_peak, column, shape).result()
        for column, peak in peaks.items():
            print(f"| {label(shape)} | {column} | {peak:.0f} | {peak / peaks['torch']:.2f} |")


if __name__ == "__main__":
    main()
