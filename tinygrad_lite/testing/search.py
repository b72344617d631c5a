"""Trying the properties on many cases, and shrinking the first case that fails."""

from __future__ import annotations

import functools
import itertools
import warnings
from collections.abc import Callable, Collection, Iterator

from tinygrad_lite.testing import cases
from tinygrad_lite.testing.cases import Case
from tinygrad_lite.testing.domains import chosen
from tinygrad_lite.testing.properties import (
    batch_order_is_irrelevant,
    gradients_match,
    inputs_are_unchanged,
    precisions_agree,
    results_are_finite,
)
from tinygrad_lite.testing.trial import Failure, Trial, isolated

Property = Callable[[Trial, Case], Failure | None]

# In this order, as a modified input or an overflow would upset the later ones.
_PROPERTIES: dict[str, Property] = {
    "inputs_unchanged": inputs_are_unchanged,
    "finite": results_are_finite,
    "gradients": gradients_match,
    "precision": precisions_agree,
    "batch_order": batch_order_is_irrelevant,
}
_ORDINARY_CASES, _EXTREME_CASES, _FEWEST_CASES = 15, 60, 2
# Microseconds, by the estimate of one call's time, for each property and for shrinking.
_SEARCH_TIME, _SHRINK_TIME = 3e5, 1.5e6


def check(prepare: Callable[[bool], Iterator[Trial]], skip: Collection[str]) -> None:
    """Raise AssertionError if a trial breaks a property.

    `prepare` yields the trials, given whether a target's gradient is to be checked.
    """
    __tracebackhide__ = True
    skip = [skip] if isinstance(skip, str) else skip
    for name in skip:
        chosen(dict.fromkeys([*_PROPERTIES, "target_gradient"]), name, "each name in skip")
    with isolated():
        for trial in prepare("target_gradient" not in skip):
            names = [name for name in trial.only or _PROPERTIES if name not in skip]
            if found := _smallest_failure(trial, [_PROPERTIES[name] for name in names]):
                break
    function = trial.subject.function
    name = getattr(function, "__name__", type(function).__name__)
    if found is not None:
        case, (problem, dtype, error) = found
        drawn = ", ".join(f"{key}: {domain.name}" for key, domain in trial.domains.items())
        heading = f"Smallest failing input found ({drawn}):"
        raise AssertionError(f"{name}: {problem}\n\n{heading}\n\n{case.code(dtype)}") from error
    if len(trial.dtypes) < 2 and "precision" not in skip:
        warnings.warn(
            f"{name} runs only in {trial.dtypes[0]}, so float32 was not compared with float64; "
            "convert the tensors that it uses with .to(input.dtype), or pass skip=['precision']",
            stacklevel=3,
        )


def _attempt(holds: Property, trial: Trial, case: Case) -> Failure | None:
    try:
        return holds(trial, case)
    except Exception as error:
        problem = f"at or next to this input, it raised {type(error).__name__}: {error}"
        return Failure(problem, trial.subject.last_dtype, error)


def _smallest_failure(trial: Trial, properties: list[Property]) -> tuple[Case, Failure] | None:
    subject, dtype = trial.subject, trial.dtypes[-1]
    ordinary = cases.ordinary_cases(trial.domains, trial.shapes, _ORDINARY_CASES)
    cost = subject.microseconds(ordinary[0].arguments(dtype), dtype)
    for holds in properties:
        extreme = itertools.islice(cases.extreme_cases(trial.domains, trial.shapes), _EXTREME_CASES)
        # Ordinary and extreme cases take turns, so that a slow subject meets both before the stop.
        pairs = itertools.zip_longest(ordinary, extreme)
        stop = subject.calls + _SEARCH_TIME / cost
        for count, pair in enumerate(pairs):
            if count >= _FEWEST_CASES and subject.calls > stop:
                break
            for case in filter(None, pair):
                if failure := _attempt(holds, trial, case):
                    return _shrink(holds, trial, case, failure, subject.calls + _SHRINK_TIME / cost)
    return None


def _shrink(
    holds: Property, trial: Trial, case: Case, failure: Failure, stop: float
) -> tuple[Case, Failure]:
    """Cut and simplify the case for as long as it fails in the same way, or until `stop` calls."""
    accepts = functools.cache(trial.accepts)

    def adopt(smaller: Case) -> bool:
        nonlocal case, failure
        if trial.subject.calls > stop or not (
            smaller.shapes == case.shapes or accepts(smaller.shapes)
        ):
            return False
        found = _attempt(holds, trial, smaller)
        if found is None or type(found.error) is not type(failure.error):
            return False
        case, failure = smaller, found
        return True

    before = None
    while case is not before:
        before = case
        while any(map(adopt, cases.cuts(case))):
            pass
        for name, run in cases.stretches(case):
            if trial.subject.calls > stop:
                break
            any(map(adopt, cases.simplifications(case, name, run)))
    return case, failure
