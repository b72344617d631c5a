"""Results as a table, as JSON and as a chart."""

from __future__ import annotations

import dataclasses
import itertools
import json
import os
import platform
import statistics
from importlib import metadata
from pathlib import Path

import cpuinfo
from matplotlib.figure import Figure

import tinygrad_lite
from benchmarks.runner import Result

_PACKAGES = ["numpy", "scipy", "llvmlite", "torch", "jax", "optax"]


def describe_machine() -> dict[str, str]:
    """Return the hardware, and the version of everything that was timed."""
    cpu = cpuinfo.get_cpu_info()
    vectors = [name for name in ("avx512f", "avx2", "asimd") if name in cpu.get("flags", ())]
    return {
        "processor": ", ".join([cpu.get("brand_raw", platform.machine()), *vectors[:1]]),
        "cores": str(os.cpu_count()),
        "threads": str(tinygrad_lite.get_num_threads()),
        "system": platform.system(),
        "python": platform.python_version(),
        "tinygrad_lite": tinygrad_lite.__version__,
        **{name: metadata.version(name) for name in _PACKAGES},
    }


def _by_group(results: list[Result]) -> dict[str, list[Result]]:
    return {name: list(rows) for name, rows in itertools.groupby(results, lambda row: row.group)}


def _microseconds(seconds: float | None) -> str:
    return "" if seconds is None else f"{seconds * 1e6:,.{0 if seconds >= 1e-4 else 1}f}"


def table(results: list[Result]) -> str:
    """Return a Markdown table for each group, with times in microseconds."""
    lines = []
    for group, rows in _by_group(results).items():
        columns = list(dict.fromkeys(column for row in rows for column in row.seconds))
        lines += [f"### {group}", "", f"| µs | {' | '.join(columns)} | speed-up |"]
        lines.append("|---" + "|--:" * (len(columns) + 1) + "|")
        for row in rows:
            cells = [_microseconds(row.seconds.get(column)) for column in columns]
            lines.append(f"| {row.name} | {' | '.join(cells)} | {row.speedup:.2f}x |")
        speedups = [row.speedup for row in rows]
        mean = statistics.geometric_mean(speedups)
        lines += ["", f"Geometric mean {mean:.2f}x, lowest {min(speedups):.2f}x.", ""]
    return "\n".join(lines)


def _chart(results: list[Result], caption: str) -> Figure:
    groups = _by_group(results)
    figure = Figure(figsize=(9, 1.8 + 0.45 * len(groups)), layout="constrained")
    axes = figure.subplots()
    for place, rows in enumerate(groups.values()):
        speedups = [row.speedup for row in rows]
        axes.scatter(speedups, [place] * len(rows), alpha=0.5, color="tab:blue")
        axes.scatter(statistics.geometric_mean(speedups), place, 300, "black", "|")
    axes.axvline(1, color="tab:red")
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_yticks(range(len(groups)), list(groups))
    axes.set_ylim(len(groups) - 0.5, -0.5)
    axes.set_xlabel("Speed-up over the fastest peer: a dot per case, a bar at the geometric mean")
    axes.grid(axis="x", alpha=0.3)
    figure.supxlabel(caption, fontsize=7, wrap=True)
    return figure


def write(results: list[Result], folder: Path) -> None:
    """Write results.md, results.json and results.png."""
    machine = describe_machine()
    caption = "; ".join(f"{name} {value}" for name, value in machine.items())
    rows = [dataclasses.asdict(row) | {"speedup": row.speedup} for row in results]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "results.md").write_text(f"{caption}\n\n{table(results)}", encoding="utf-8")
    (folder / "results.json").write_text(json.dumps({"machine": machine, "cases": rows}, indent=1))
    _chart(results, caption).savefig(folder / "results.png", dpi=130)
