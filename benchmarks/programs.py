"""Public PyTorch programs, unedited, from the start of the process to its exit."""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any, NamedTuple

from tinygrad_lite.benchmark import report
from tinygrad_lite.benchmark.case import OURS
from tinygrad_lite.benchmark.runner import Result

_LAUNCHERS = {OURS: ["-m", OURS], "torch": []}
# One program loads a NumPy array that it saved, which both libraries refuse by default.
_SETTINGS = {"MPLBACKEND": "Agg", "PYTHONHASHSEED": "0", "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1"}


class Program(NamedTuple):
    """A command in a folder of a repository, and what it needs first."""

    name: str
    folder: str
    command: str
    texts: tuple[tuple[str, int], ...] = ()  # files of so many characters, from Python's manual
    preparation: str = ""


_NANOGPT = """train.py config/train_shakespeare_char.py --device=cpu --compile=False --eval_iters=20
    --block_size=64 --batch_size=12 --n_layer=4 --n_head=4 --n_embd=128 --max_iters=300
    --lr_decay_iters=300 --dropout=0.0"""
PROGRAMS = [
    Program(
        "nanoGPT, 300 steps",
        "nanoGPT",
        _NANOGPT,
        (("data/shakespeare_char/input.txt", 400_000),),
        "data/shakespeare_char/prepare.py",
    ),
    Program("makemore's transformer, 600 steps", "makemore", "makemore.py --max-steps 600 -n 0"),
    Program(
        "LSTM language model, an epoch",
        "examples/word_language_model",
        "main.py --data . --epochs 1",
        (("train.txt", 400_000), ("valid.txt", 40_000), ("test.txt", 40_000)),
    ),
    Program(
        "LSTM cells with L-BFGS, a step",
        "examples/time_sequence_prediction",
        "train.py --steps 1",
        preparation="generate_sine_wave.py",
    ),
    Program("Polynomial regression", "examples/regression", "main.py"),
    Program("Two layers by hand", "pytorch-examples/autograd", "two_layer_net_autograd.py"),
    Program("A network of random depth", "pytorch-examples/nn", "dynamic_net.py"),
    Program("Neural language model", "nlp-tutorial/1-1.NNLM", "NNLM.py"),
    Program("Text CNN", "nlp-tutorial/2-1.TextCNN", "TextCNN.py"),
    Program(
        "Seq2Seq with attention", "nlp-tutorial/4-2.Seq2Seq(Attention)", "Seq2Seq(Attention).py"
    ),
    Program(
        "Bi-LSTM with attention", "nlp-tutorial/4-3.Bi-LSTM(Attention)", "Bi-LSTM(Attention).py"
    ),
    Program("Transformer", "nlp-tutorial/5-1.Transformer", "Transformer.py"),
]


def _seconds(arguments: list[str], folder: Path) -> float:
    start, command = time.perf_counter(), [sys.executable, *arguments]
    subprocess.run(
        command, cwd=folder, env=os.environ | _SETTINGS, check=True, stdout=subprocess.DEVNULL
    )
    return time.perf_counter() - start


def measure(program: Program, clones: Path, rounds: int) -> Result:
    """Run a copy of a program on each library in turn, and keep each one's best time."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(clones / program.folder, Path(scratch, "program"))
        for name, length in program.texts:
            (folder / name).write_text("\n".join(topics.values())[:length], encoding="utf-8")
        if program.preparation:
            _seconds([program.preparation], folder)
        times = [
            [
                _seconds([*launcher, *program.command.split()], folder)
                for launcher in _LAUNCHERS.values()
            ]
            for _ in range(rounds)
        ]
    best = dict(zip(_LAUNCHERS, map(min, zip(*times, strict=True)), strict=True))
    return Result("Whole programs", program.name, best, ["torch"])


def draw_times(figure: Any, results: list[Result]) -> None:
    """Draw our time for each program as a share of PyTorch's."""
    rows = sorted(results, key=lambda row: row.seconds["torch"])
    figure.set_size_inches(8, 1.2 + 0.27 * len(rows))
    axes, names = figure.subplots(), [row.name for row in rows]
    theirs = axes.barh(names, [1] * len(rows), color="0.85", label="PyTorch")
    ours = axes.barh(names, [1 / (row.speedup or 1) for row in rows], color="C0", label=OURS)
    axes.bar_label(theirs, [f"{row.seconds['torch']:.1f} s" for row in rows], padding=4)
    labels = [f"{row.seconds[OURS]:.1f} s, {row.speedup:.1f}x" for row in rows]
    axes.bar_label(ours, labels, padding=4)
    axes.set(xticks=[], title="Unedited programs, from start to exit (shorter is faster)")
    axes.margins(x=0.08, y=0.01)
    axes.tick_params(left=False)
    axes.spines[:].set_visible(False)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2, frameon=False)


def main() -> None:
    """Time the programs, print the table, and write it out."""
    parser = argparse.ArgumentParser("python -m benchmarks.programs", description=main.__doc__)
    parser.add_argument("clones", type=Path, help="the folder that holds the repositories")
    parser.add_argument("--rounds", type=int, default=3, help="the first may compile kernels")
    parser.add_argument("--output", type=Path, default=Path("benchmark-results"))
    options = parser.parse_args()
    if missing := [x.folder for x in PROGRAMS if not (options.clones / x.folder).is_dir()]:
        parser.error(f"{options.clones} lacks {', '.join(missing)}; see docs/benchmarks.md")
    if options.rounds < 1:
        parser.error(f"--rounds must be at least 1, got {options.rounds}")
    options.output.mkdir(parents=True, exist_ok=True)
    results = [measure(program, options.clones, options.rounds) for program in PROGRAMS]
    report.publish(results, options.output, draw_times)


if __name__ == "__main__":
    main()
