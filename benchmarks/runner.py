"""Checking that the libraries agree on a case, then timing them in turn."""

from __future__ import annotations

import functools
import math
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks import worker
from benchmarks.case import OURS, Case

_ROUND_SECONDS = 0.04


@dataclass(frozen=True)
class Result:
    """Seconds per call in each column."""

    group: str
    name: str
    seconds: dict[str, float]
    peers: list[str]

    @property
    def speedup(self) -> float:
        """The fastest peer's time over ours."""
        return min(self.seconds[peer] for peer in self.peers) / self.seconds[OURS]


@functools.cache
def _process(library: str) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def _call(column: str, function: Any, *arguments: Any) -> Any:
    return _process(column.split()[0]).submit(function, *arguments).result()


def check_agreement(case: Case, samples: dict[str, list[Any]]) -> None:
    """Raise unless each peer's results are ours, to within a share of their largest."""
    for peer in case.contenders:
        for ours, theirs in zip(samples[OURS], samples[peer], strict=True):
            allowed = case.tolerance * np.abs(theirs).max(initial=0)
            if ours.shape != theirs.shape or not np.all(np.abs(ours - theirs) <= allowed):
                raise RuntimeError(f"{case.group}, {case.name}: we got {ours}, {peer} got {theirs}")


def measure(suite: str, options: dict[str, Any], number: int, case: Case, rounds: int) -> Result:
    """Take each column's best round. Rounds are interleaved, so that noise hits all alike."""
    columns = [*case.contenders, *case.references]
    samples = {c: _call(c, worker.prepare, suite, options, number, c) for c in columns}
    check_agreement(case, samples)
    best = dict.fromkeys(columns, math.inf)
    for round_number in range(rounds):
        for column in columns:
            # Eager PyTorch is sometimes faster on one thread, so it gets the better of the two.
            tries = [False, True] if column.split()[0] == "torch" and round_number % 2 else [False]
            for single in tries:
                seconds = _call(column, worker.time_round, column, _ROUND_SECONDS, single)
                best[column] = min(best[column], seconds)
    for column in columns:
        _call(column, worker.release)
    # A user's own loss has no twin, and is set against PyTorch's nearest ones.
    peers = [c for c in case.contenders if c != OURS] or [c for c in columns if OURS not in c]
    return Result(case.group, case.name, best, peers)
