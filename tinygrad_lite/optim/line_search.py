"""Finding a step that meets the strong Wolfe conditions.

Algorithms 3.5 and 3.6 of Nocedal and Wright, "Numerical Optimization". The constants are
PyTorch's, so that both try the same steps.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from tinygrad_lite.kernels.runtime.memory import Array

_DECREASE = 1e-4  # the share of the decrease promised by the first slope that a step must achieve
_FLATNESS = 0.9  # the share of the first slope that may remain
_MARGIN = 0.1  # the share of a bracket, at either end, where a trial narrows it too little


class Trial(NamedTuple):
    """What was found at some distance along the line."""

    step: float
    loss: float
    slope: float
    grad: Array


def strong_wolfe(
    probe: Callable[[float], Trial], start: Trial, step: float, retries: int, resolution: float
) -> Trial:
    """Return a trial whose loss has fallen enough, and whose slope is flat enough.

    Tries `step`, and at most `retries` others. If they run out, or the bracket gets narrower
    than `resolution`, returns the better end of the bracket, which may be `start`.
    """

    def falls(trial: Trial) -> bool:
        promised = _DECREASE * trial.step * start.slope
        return trial.loss <= start.loss + promised and math.isfinite(trial.slope)

    def is_flat(trial: Trial) -> bool:
        return abs(trial.slope) <= -_FLATNESS * start.slope

    # Stride forward until an acceptable step lies between the last two trials.
    previous, trial, used = start, probe(step), 0
    while used < retries:
        if not falls(trial) or (used > 1 and trial.loss >= previous.loss):
            break
        if is_flat(trial):
            return trial
        if trial.slope >= 0:
            break
        nearest = trial.step + 0.01 * (trial.step - previous.step)
        step = _cubic_minimum(previous, trial, nearest, 10 * trial.step)
        previous, trial, used = trial, probe(step), used + 1
    else:
        previous = start

    # Narrow that bracket. Its `best` end slopes down towards the `other`.
    improved = trial.loss < previous.loss and math.isfinite(trial.slope)
    best, other = (trial, previous) if improved else (previous, trial)
    crept = False
    while used < retries and abs(best.step - other.step) >= resolution:
        left, right = sorted((best.step, other.step))
        step = _cubic_minimum(best, other, left, right)
        margin = _MARGIN * (right - left)
        central = min(max(step, left + margin), right - margin)
        # A step near an end is often right, but two in a row mean that the search is creeping.
        if crept or step in (left, right):
            step = central
        crept = step != central
        trial, used = probe(step), used + 1
        if not falls(trial) or trial.loss >= best.loss:
            other = trial
        elif is_flat(trial):
            return trial
        elif trial.slope * (other.step - best.step) >= 0:
            best, other = trial, best
        else:
            best = trial
    return best


def _cubic_minimum(a: Trial, b: Trial, left: float, right: float) -> float:
    """Minimise the cubic with both trials' losses and slopes, within bounds, or else bisect."""
    middle, width = (left + right) / 2, b.step - a.step
    if width == 0:
        return middle
    bend = a.slope + b.slope - 3 * (b.loss - a.loss) / width
    discriminant = bend * bend - a.slope * b.slope
    if not 0 <= discriminant < math.inf:
        return middle
    root = math.copysign(math.sqrt(discriminant), width)
    denominator = b.slope - a.slope + 2 * root
    if denominator == 0:
        return middle
    return min(max(b.step - width * (b.slope + root - bend) / denominator, left), right)
