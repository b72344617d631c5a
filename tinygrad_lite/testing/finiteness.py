"""The property that a result is finite wherever the true answer is.

No exact answer is at hand, so it is inferred from how the function behaves on the way to the
input. A true infinity is approached by ever larger values. A false one arrives out of the blue.
"""

from __future__ import annotations

import math

import numpy as np

from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.testing.cases import Arrays, Case, Dtype, ordinary_case
from tinygrad_lite.testing.subject import Outcome, all_finite
from tinygrad_lite.testing.trial import Failure, Trial

_BISECTIONS = 20
_APPROACH = (0.25, 0.45, 0.65)  # distances, as powers of the dtype's epsilon: 1e-4 to 1e-10


def results_are_finite(trial: Trial, case: Case) -> Failure | None:
    """Look for infinities and NaN in the outputs and gradients, and ask whether they are due."""
    for dtype in trial.dtypes:
        point = case.arguments(dtype)
        for name, result in trial.subject.run(point, dtype, backward=True).results.items():
            if not np.isfinite(result).all():
                if reason := _why_finite(trial, case, dtype, name):
                    value = result[~np.isfinite(result)][0]
                    return Failure(
                        f"{name} is not finite: it holds {value} in {dtype}, {reason}", dtype
                    )
                break
    return None


def _why_finite(trial: Trial, case: Case, dtype: Dtype, name: str) -> str | None:
    """Give the evidence that the true value of the result `name` fits in `dtype`, if it does."""
    precise, point = trial.dtypes[-1], case.arguments(dtype)
    movable = [key for key, domain in trial.domains.items() if domain.bounds]
    limits = []
    for seed in (101, 102):
        inner = ordinary_case(trial.domains, case.shapes, seed).arguments(precise)
        # Off the grid of hundredths, so that no element stays put and no two move together.
        jitter = np.random.default_rng(seed)
        inner = {key: inner[key] + jitter.uniform(-1e-3, 1e-3, inner[key].shape) for key in movable}
        outcomes = []
        for power in _APPROACH:
            distance = float(np.finfo(precise).eps) ** power
            steps = {key: distance * (inner[key] - np.clip(point[key], -4, 4)) for key in movable}
            near = trial.moved(point, steps)
            outcomes.append(trial.subject.run(near, precise, backward=True))
            if not all_finite(outcomes[-1].results):
                return _sudden_failure(trial, near | inner, near, movable)
        far, middle, close = (outcome.results[name] for outcome in outcomes)
        if _nearly_overflows(outcomes[-1], dtype) or not _settles(far, middle, close):
            return None
        limits.append(close)
    # A value that depends on the direction, as x / |x| does at 0, is undefined. A gradient that
    # does so marks a kink, where any of its limits would serve, and NaN does not.
    if name in outcomes[-1].outputs and not np.allclose(limits[0], limits[1], 1e-2, 1e-2):
        return None
    return f"yet right next to this input it is at most {abs(limits[0]).max():.4g} in {precise}"


def _settles(far: Array, middle: Array, close: Array) -> bool:
    """Tell a limit from a singularity. Even a logarithm takes equal steps, and never smaller."""
    return bool((abs(close - middle) <= abs(middle - far) / 4 + 1e-6 * (1 + abs(close))).all())


def _nearly_overflows(outcome: Outcome, dtype: Dtype) -> bool:
    # With room for a sum that overflows although its mean would not, or for a small factor.
    return _largest(outcome) > math.pow(np.finfo(dtype).max, 0.85)


def _largest(outcome: Outcome) -> float:
    return max(float(abs(result).max(initial=0)) for result in outcome.results.values())


def _sudden_failure(trial: Trial, start: Arrays, end: Arrays, movable: list[str]) -> str | None:
    """Find where the results stop being finite between two points, and see how large they were."""
    precise = trial.dtypes[-1]
    last = trial.subject.run(start, precise, backward=True)
    if not all_finite(last.results):
        # If other targets or sizes work, these have no answer, like a mean over no counted rows.
        other = ordinary_case(trial.domains, trial.shapes[0], 0).arguments(precise)
        works = all_finite(trial.subject.run(other, precise, backward=True).results)
        return None if works else "and ordinary inputs fare no better"
    low, high = 0.0, 1.0
    for _ in range(_BISECTIONS):
        share = (low + high) / 2
        # arcsinh spreads the steps evenly over the orders of magnitude.
        steps = {
            key: np.sinh((1 - share) * np.arcsinh(start[key]) + share * np.arcsinh(end[key]))
            - start[key]
            for key in movable
        }
        outcome = trial.subject.run(trial.moved(start, steps), precise, backward=True)
        if all_finite(outcome.results):
            low, last = share, outcome
        else:
            high = share
    if _nearly_overflows(last, precise):
        return None
    return (
        f"yet on the way to this input the results are at most {_largest(last):.4g} just before "
        "they fail, so it is an intermediate value that overflows or vanishes"
    )
