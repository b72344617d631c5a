"""Checking that the libraries agree on a case, then timing them in turn."""

from __future__ import annotations

import math
import multiprocessing
from collections.abc import Callable, Collection
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tinygrad_lite.benchmark import worker
from tinygrad_lite.benchmark.case import OURS, Case
from tinygrad_lite.benchmark.worker import EXACT, Problem, Suite


@dataclass(frozen=True)
class Result:
    """Seconds per call in each column, the error of each result, and why a column is missing."""

    group: str
    name: str
    seconds: dict[str, float]
    peers: list[str]
    ours: str = OURS
    errors: dict[str, list[float]] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)

    @property
    def speedup(self) -> float | None:
        """The fastest peer's time over ours, if any peer ran."""
        if not self.peers:
            return None
        return min(self.seconds[peer] for peer in self.peers) / self.seconds[self.ours]


def relative_error(got: Any, wanted: Any) -> float:
    """Return the largest difference, as a share of the largest value wanted."""
    if got.shape != wanted.shape:
        return math.inf
    with np.errstate(all="ignore"):
        gap = np.abs(got - wanted).max(initial=0)
        return float(gap and gap / np.abs(wanted).max())


def check_agreement(case: Case, samples: dict[str, list[Any]]) -> None:
    """Raise unless each peer's results are ours, to within a share of their largest."""
    for peer in filter(samples.__contains__, case.contenders):
        for ours, theirs in zip(samples[case.own[0]], samples[peer], strict=True):
            if not relative_error(ours, theirs) <= case.tolerance:
                raise RuntimeError(f"{case.group}, {case.name}: we got {ours}, {peer} got {theirs}")


@dataclass
class Runner:
    """A process for each library, and how long to time them. Use it in a `with` block."""

    rounds: int
    round_seconds: float
    without: Collection[str] = ()  # the peers to leave out
    _processes: dict[str, ProcessPoolExecutor] = field(default_factory=dict)

    def __enter__(self) -> Runner:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._processes.values():
            process.shutdown(wait=False, cancel_futures=True)
        self._processes.clear()

    def submit(self, column: str, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """Start a call in the process of a column."""
        if (name := column.split()[0]) not in self._processes:
            self._processes[name] = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        return self._processes[name].submit(function, *arguments)

    def measure(self, suite: Suite, number: int) -> Result:
        """Check and time one case."""
        case = worker.load_cases(suite)[number]
        ours, samples = case.own[0], {}
        columns = [*case.contenders, *case.references, *([EXACT] if case.exact else [])]
        skipped = {c: "left out by --without" for c in columns if c.split()[0] in self.without}
        started = {
            column: self.submit(column, worker.attempt, worker.prepare, suite, number, column)
            for column in columns
            if column not in skipped
        }
        for column, future in started.items():
            if not isinstance(found := future.result(), Problem):
                samples[column] = found
            elif found.not_installed or (case.exact and column != ours):
                skipped[column] = found.summary
            else:
                raise RuntimeError(f"{case.group}, {case.name}: {column} failed\n{found.trace}")

        errors, exact = {}, samples.pop(EXACT, None)
        if ours not in samples:
            samples = {}
        elif case.exact is None:
            check_agreement(case, samples)
        elif exact is not None:
            checked = filter(samples.__contains__, case.contenders)
            errors = {c: list(map(relative_error, samples[c], exact)) for c in checked}
        seconds = self._best_times(list(samples))
        for column in started:
            self.submit(column, worker.release).result()
        peers = [c for c in case.contenders if c in samples and c not in case.own]
        return Result(case.group, case.name, seconds, peers, ours, errors, skipped)

    def _best_times(self, columns: list[str]) -> dict[str, float]:
        """Take each column's best round. Rounds are interleaved, so that noise hits all alike."""
        best = dict.fromkeys(columns, math.inf)
        for round_number in range(self.rounds):
            for column in columns:
                # Eager PyTorch is sometimes faster on one thread, so it gets the better of the two.
                both = column.split()[0] == "torch" and round_number % 2
                for single in [False, True] if both else [False]:
                    timed = self.submit(
                        column, worker.time_round, column, self.round_seconds, single
                    )
                    best[column] = min(best[column], timed.result())
        return best
