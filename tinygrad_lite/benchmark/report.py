"""Results as a table, as JSON and as a chart."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import json
import math
import os
import platform
import re
import statistics
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numpy as np

import tinygrad_lite
from tinygrad_lite._extras import from_extra
from tinygrad_lite.benchmark.runner import Result

_PACKAGES = ["numpy", "scipy", "llvmlite", "torch", "jax", "optax"]


def describe_machine() -> dict[str, str]:
    """Return the hardware, and the version of everything that can be timed."""
    features = llvm.get_host_cpu_features()
    vectors = [name for name in ("avx512f", "avx2", "neon") if features.get(name)]
    machine = {
        "processor": ", ".join([llvm.get_host_cpu_name(), *vectors[:1]]),
        "cores": str(os.cpu_count()),
        "threads": str(tinygrad_lite.get_num_threads()),
        "system": platform.system(),
        "python": platform.python_version(),
        "tinygrad_lite": tinygrad_lite.__version__,
    }
    for name in _PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            machine[name] = metadata.version(name)
    return machine


def _by_group(results: list[Result]) -> dict[str, list[Result]]:
    return {name: list(rows) for name, rows in itertools.groupby(results, lambda row: row.group)}


def _columns(rows: list[Result]) -> list[str]:
    return list(dict.fromkeys(column for row in rows for column in row.seconds))


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)


def _literal(text: str) -> str:
    """Escape what Markdown would read as markup. An underscore within a word is none."""
    return re.sub(r"[\\`*\[\]<>|&$~#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", _printable(text))


def _grid(header: list[str], rows: list[list[str]]) -> list[str]:
    """Return a Markdown table, padded so that it reads in a terminal too."""
    cells = [[_literal(cell) for cell in row] for row in [header, *rows]]
    first, *widths = (max(3, *map(len, column)) for column in zip(*cells, strict=True))
    cells.insert(1, ["-" * first, *(":".rjust(width, "-") for width in widths)])
    padded = ([name.ljust(first), *map(str.rjust, rest, widths)] for name, *rest in cells)
    return [*(f"| {' | '.join(row)} |" for row in padded), ""]


def _microseconds(seconds: float | None) -> str:
    return "" if seconds is None else f"{seconds * 1e6:,.{0 if seconds >= 1e-4 else 1}f}"


def _times(rows: list[Result]) -> list[str]:
    columns, speedups = _columns(rows), [row.speedup for row in rows if row.speedup]
    cells = [
        [row.name, *(_microseconds(row.seconds.get(column)) for column in columns)]
        + [f"{row.speedup:.2f}x" if row.speedup else ""] * bool(speedups)
        for row in rows
    ]
    lines = _grid(["µs", *columns] + ["speed-up"] * bool(speedups), cells) if columns else []
    if speedups:
        mean = statistics.geometric_mean(speedups)
        lines += [f"Geometric mean {mean:.2f}x, lowest {min(speedups):.2f}x.", ""]
    return lines


def _errors(rows: list[Result]) -> list[str]:
    columns = list(dict.fromkeys(column for row in rows for column in row.errors))
    cells = [
        [row.name, *(" / ".join(f"{x:.1e}" for x in row.errors.get(c, ())) for c in columns)]
        for row in rows
    ]
    caption = "Error against float64, of the value / of the gradient:"
    return [caption, "", *_grid(["error", *columns], cells)] if columns else []


def table(results: list[Result]) -> str:
    """Return Markdown for each group: microseconds, errors, and what was skipped and why."""
    lines = []
    for group, rows in _by_group(results).items():
        lines += [f"### {_literal(group)}", "", *_times(rows), *_errors(rows)]
        for column, why in dict.fromkeys(pair for row in rows for pair in row.skipped.items()):
            lines += [_literal(f"Skipped {column}: {why}"), ""]
    return "\n".join(lines)


def draw_speedups(figure: Any, results: list[Result]) -> None:
    """Draw a line of speed-ups for each group."""
    groups = _by_group([row for row in results if row.speedup])
    figure.set_size_inches(9, 1.8 + 0.45 * len(groups))
    axes = figure.subplots()
    for index, rows in enumerate(groups.values()):
        speedups = [row.speedup for row in rows if row.speedup]
        axes.scatter(speedups, [index] * len(rows), alpha=0.5, color="tab:blue")
        axes.scatter(statistics.geometric_mean(speedups), index, s=300, c="black", marker="|")
    axes.axvline(1, color="tab:red")
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_yticks(range(len(groups)), list(map(_printable, groups)), parse_math=False)
    axes.set_ylim(max(len(groups), 1) - 0.5, -0.5)
    axes.set_xlabel("Speed-up over the fastest peer: a dot per case, a bar at the geometric mean")
    axes.grid(axis="x", alpha=0.3)


def draw_sizes(figure: Any, results: list[Result]) -> None:
    """Draw each column's time and error at each size of one loss."""
    figure.set_size_inches(11, 4.5)
    figure.suptitle(_printable(results[0].group), parse_math=False)
    times, errors = figure.subplots(1, 2, sharex=True)
    for index, column in enumerate(_columns(results)):
        style = {"marker": "os^vD<>"[index % 7], "color": f"C{index}", "label": column}
        times.plot([row.seconds.get(column, math.nan) * 1e6 for row in results], **style)
        worst = [np.max(row.errors.get(column, math.nan)) or math.nan for row in results]
        errors.plot(worst, linestyle="", fillstyle="none", **style)
    times.set(yscale="log", ylabel="µs, forward and backward")
    errors.set(ylabel="Larger of the two errors against float64")
    if any(0 < x < math.inf for line in errors.lines for x in line.get_ydata()):
        errors.set_yscale("log")
    for axes in (times, errors):
        axes.set_xticks(range(len(results)), [row.name for row in results])
        axes.grid(alpha=0.3)
    figure.legend(handles=times.lines, loc="outside right center")


def publish(results: list[Result], folder: Path, draw: Callable[[Any, list[Result]], None]) -> None:
    """Print the tables, and write results.md, results.json and results.png."""
    print(table(results))
    machine = describe_machine()
    caption = "; ".join(f"{name} {value}" for name, value in machine.items())
    rows = [dataclasses.asdict(row) | {"speedup": row.speedup} for row in results]
    (folder / "results.md").write_text(f"{caption}\n\n{table(results)}", encoding="utf-8")
    (folder / "results.json").write_text(json.dumps({"machine": machine, "cases": rows}, indent=1))
    try:
        matplotlib = from_extra("benchmark", "matplotlib")
    except ModuleNotFoundError as error:
        (folder / "results.png").unlink(missing_ok=True)  # it would show an earlier run
        print(f"Wrote results.md and results.json to {folder}. No chart: {error.__notes__[-1]}")
        return
    with matplotlib.rc_context({"text.usetex": False}):
        figure = from_extra("benchmark", "matplotlib.figure").Figure(layout="constrained")
        draw(figure, results)
        figure.supxlabel(caption, fontsize=7, wrap=True)
        figure.savefig(folder / "results.png", dpi=130)
    print(f"Wrote results.md, results.json and results.png to {folder}")
