"""The property that gradients agree with finite differences.

`gradcheck` takes two calls for each element, and fails at a kink. This takes two for each tensor,
along a random direction, and believes a mismatch only where the function is smooth.
"""

from __future__ import annotations

import math

import numpy as np

from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.testing.cases import Arrays, Case
from tinygrad_lite.testing.subject import all_finite
from tinygrad_lite.testing.trial import Failure, Trial

# The step, and the relative error allowed, by the bytes in an output's element.
_STEP_AND_TOLERANCE = {8: (1e-6, 1e-4), 4: (8e-3, 2e-3)}
_NEIGHBOURS, _NEIGHBOURHOOD = 3, 2e-3
_ELEMENTS_TRIED = 16


class _Slopes:
    """The derivatives at one point of the outputs' weighted sum."""

    def __init__(self, trial: Trial, point: Arrays) -> None:
        self.trial, self.point, self.dtype = trial, point, trial.dtypes[-1]
        self.outcome = trial.subject.run(point, self.dtype, backward=True)
        outputs, weights = self.outcome.outputs, self.outcome.weights
        coarsest = min([self.dtype, *(x.dtype for x in outputs.values())], key=lambda d: d.itemsize)
        self.step, self.tolerance = _STEP_AND_TOLERANCE[coarsest.itemsize]
        # Rounding errors are independent, and those of the terms within an output count too.
        size = math.hypot(*(np.linalg.norm(weights[n] * (abs(x) + 1)) for n, x in outputs.items()))
        self.rounding = size * max(2 * float(np.finfo(coarsest).eps), 1e-14)

    def _one_sided(self, name: str, direction: Array, step: float) -> float:
        moved = self.point | {name: np.asarray(self.point[name] + step * direction)}
        outputs = self.trial.subject.run(moved, self.dtype).outputs
        before, weights = self.outcome.outputs, self.outcome.weights
        if any(outputs[key].shape != before[key].shape for key in before):
            return math.nan
        return float(sum((weights[n] * (outputs[n] - x)).sum() for n, x in before.items())) / step

    def _central(self, name: str, direction: Array, step: float) -> tuple[float, float]:
        """Return the mean of the slopes on either side, and their difference."""
        right, left = (self._one_sided(name, direction, each) for each in (step, -step))
        return (right + left) / 2, right - left

    def mismatch(self, name: str, direction: Array) -> tuple[float, float] | None:
        """Return the slope by backward and by finite differences, if they clearly differ."""
        direction = direction * self.trial.masks.get(name, 1)
        terms = self.outcome.gradients[name] * direction
        claimed = float(terms.sum())
        allowed = self.tolerance * float(np.linalg.norm(terms)) + 2 * self.rounding / self.step
        slope, bend = self._central(name, direction, self.step)
        if not abs(claimed - slope) > allowed:
            return None
        # Where the function is smooth, half the step gives the same slope and half the bend.
        finer_slope, finer_bend = self._central(name, direction, self.step / 2)
        roughness = abs(slope - finer_slope) + abs(bend - 2 * finer_bend)
        return (claimed, slope) if abs(claimed - slope) > allowed + 4 * roughness else None


def gradients_match(trial: Trial, case: Case) -> Failure | None:
    """Compare each gradient with central differences, in the most precise dtype."""
    if not case.is_ordinary:
        return None
    random = np.random.default_rng(0)

    def direction(like: Array) -> Array:
        drawn = random.uniform(-0.5, 0.5, like.shape)
        return np.asarray(drawn + np.copysign(0.5, drawn))

    here = _Slopes(trial, trial.point(case, trial.dtypes[-1]))
    gradients = here.outcome.gradients
    if not all_finite(here.outcome.results):
        return None

    def wrong_nearby(name: str) -> bool:
        # Kinks can cancel, as in relu(x) - relu(-x) at 0. A wrong rule is wrong next door as well.
        steps = {key: _NEIGHBOURHOOD * direction(x) for key, x in gradients.items()}
        nearby = _Slopes(trial, trial.moved(here.point, steps))
        return nearby.mismatch(name, direction(gradients[name])) is not None

    for name, gradient in gradients.items():
        slopes = here.mismatch(name, direction(gradient))
        if slopes and all(wrong_nearby(name) for _ in range(_NEIGHBOURS)):
            return Failure(_describe(here, name, slopes), here.dtype)
    return None


def _describe(here: _Slopes, name: str, slopes: tuple[float, float]) -> str:
    """Name one element whose gradient is wrong, if that is quickly found."""
    gradient, where = here.outcome.gradients[name], "along a random direction"
    for place in np.argsort(-abs(gradient), None, kind="stable")[:_ELEMENTS_TRIED]:
        unit = np.zeros(gradient.shape)
        unit.flat[place] = 1
        if found := here.mismatch(name, unit):
            slopes, where = found, f"at index {tuple(np.argwhere(unit)[0].tolist())}"
            break
    if any(output.ndim for output in here.outcome.outputs.values()):
        where += ", for a weighted sum of the outputs"
    return (
        f"the gradient of {name} is wrong: {where}, backward gives {slopes[0]:.6g} "
        f"and finite differences give {slopes[1]:.6g}"
    )
