"""The options and steps that benchmark commands share."""

from __future__ import annotations

import re
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from tinygrad_lite.benchmark import own_loss, worker
from tinygrad_lite.benchmark.inputs import KINDS, Shape
from tinygrad_lite.benchmark.runner import Result, Runner
from tinygrad_lite.benchmark.worker import Problem, Suite

_SIZES = [(32, 10), (100, 100), (256, 1000), (65536, 10), (1024, 1024), (128, 32000)]


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"must be a whole number from 1 up, got {text!r}")
    return int(text)


def _shape(text: str) -> Shape:
    if len(sizes := re.split("[x×]", text)) != 2:
        raise ArgumentTypeError(f"must be rows and columns, such as 256x1000, got {text!r}")
    return tuple(map(_positive, sizes))


def add_options(parser: ArgumentParser) -> None:
    """Add the options that the functions below read."""
    add = parser.add_argument
    add("--kind", choices=KINDS, help="the loss's inputs (default: the first that it accepts)")
    add("--size", type=_shape, action="append", help="the loss's input, as 256x1000; may repeat")
    add("--rounds", type=_positive, help="rounds, of which the best counts (default: 7)")
    add("--quick", action="store_true", help="3 rounds of 10 ms, and three sizes of a loss")
    add("--without", choices=own_loss.PEERS, action="append", default=[], help="a peer to skip")
    add("--output", type=Path, default=Path("benchmark-results"), help="a folder for the results")


def runner_for(options: Namespace) -> Runner:
    """Return a runner that takes as long as the options ask."""
    rounds, seconds = (3, 0.01) if options.quick else (7, 0.04)
    return Runner(options.rounds or rounds, seconds, options.without)


def loss_jobs(
    parser: ArgumentParser, options: Namespace, runner: Runner
) -> list[tuple[Suite, int]]:
    """Try the user's loss in a worker, and return a job for each size."""
    shapes = tuple(options.size or _SIZES[:: 2 if options.quick else 1])
    arguments = own_loss.examine, options.loss, options.kind, shapes[0]
    found = runner.submit(own_loss.DEFINITION, worker.attempt, *arguments).result()
    if isinstance(found, Problem):
        parser.error(f"cannot run {options.loss}: {found.summary}")
    suite = Suite(own_loss.__name__, (options.loss, *found, shapes))
    return [(suite, number) for number in range(len(shapes))]


def measure(
    parser: ArgumentParser, options: Namespace, runner: Runner, jobs: list[tuple[Suite, int]]
) -> list[Result]:
    """Time the jobs, having made sure that there is somewhere to write the results."""
    try:
        options.output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"--output must be a folder: {error}")
    results = []
    for count, job in enumerate(jobs, 1):
        if sys.stderr.isatty():
            print(f"Case {count} of {len(jobs)}", end="\r", file=sys.stderr)
        results.append(runner.measure(*job))
    return results
