"""The properties that a check tries on each case. Each returns a failure, or None."""

from __future__ import annotations

import math

import numpy as np

from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.testing.cases import Arrays, Case, Dtype, ordinary_case
from tinygrad_lite.testing.trial import FLOAT32, FLOAT64, Failure, Outcome, Trial, all_finite

_TOLERANCE = {FLOAT32: 1e-4, FLOAT64: 1e-9}  # of the largest result, or of 1 if that is more
_SHAKES, _SHAKE_IN_ULPS = 4, 16


def inputs_are_unchanged(trial: Trial, case: Case) -> Failure | None:
    """Compare the arguments before and after a forward pass, and after a backward pass."""
    for dtype in trial.dtypes:
        before = case.arguments(dtype)
        # First without gradients, as a write to a leaf that requires one would only raise.
        for backward in (False, True):
            after = trial.subject.run(before, dtype, backward, allow_in_place=False).arguments
            for name, array in before.items():
                if not np.array_equal(array, after[name]):
                    when = "by the call or its backward pass" if backward else "by the call"
                    return Failure(f"{name} was modified {when}", dtype)
    return None


def precisions_agree(trial: Trial, case: Case) -> Failure | None:
    """Compare float32 with float64 on the very same values.

    On extreme inputs only the outputs are compared. A gradient there is often the small
    difference of huge terms, which no implementation gets right in float32.
    """
    # A layer whose `eps` is left to the dtype, as RMSNorm's is, is another function in each.
    if len(trial.dtypes) < 2 or any(getattr(p, "eps", 0) is None for p in trial.subject.layers):
        return None
    point, backward = trial.point(case, FLOAT32), case.is_ordinary
    single, double = (trial.subject.run(point, dtype, backward).results for dtype in trial.dtypes)
    if found := _difference(trial, point, FLOAT32, single, double, backward):
        name, got, wanted = found
        return Failure(f"{name} is imprecise: {got} in float32, but {wanted} in float64", FLOAT32)
    return None


def batch_order_is_irrelevant(trial: Trial, case: Case) -> Failure | None:
    """Reorder the batch. Outputs with a batch dimension must follow, and the others stay."""
    if trial.batch is None or not case.is_ordinary:
        return None
    (dim, followers), dtype = trial.batch, trial.dtypes[-1]
    point, size = trial.point(case, dtype), case.shapes[0][dim]
    outputs, indices = trial.subject.run(point, dtype).outputs, list(range(size))
    # Between them, a rotation and a swap generate every order.
    for order in ([*indices[1:], 0], [*indices[1::-1], *indices[2:]]):
        shuffled = point | {name: point[name].take(order, dim) for name in trial.domains}
        restored = {}
        for name, output in trial.subject.run(shuffled, dtype).outputs.items():
            axes = followers.get(name)
            if axes is not None and all(output.shape[at : at + 1] == (size,) for at in axes):
                for axis in axes:
                    output = output.take(np.argsort(order), axis)
                restored[name] = output
        if found := _difference(trial, point, dtype, restored, outputs, backward=False):
            name, got, wanted = found
            problem = (
                f"{name} depends on the batch order: {wanted} becomes {got} "
                f"when dimension {dim} is taken in the order {order}"
            )
            return Failure(problem, dtype)
    return None


def _difference(
    trial: Trial, point: Arrays, dtype: Dtype, got: Arrays, wanted: Arrays, backward: bool
) -> tuple[str, str, str] | None:
    """Return a result and its two values, if neither rounding in `dtype` nor chance parts them."""
    pairs = {n: (x, wanted[n]) for n, x in got.items() if x.size and x.shape == wanted[n].shape}
    if not (all_finite(got) and all_finite(wanted)):
        return None
    scale = max(1.0, *(float(abs(x).max(initial=0)) for x in wanted.values()))
    for name, (first, second) in pairs.items():
        gaps = abs(first - second)
        excess = gaps.max() - scale * max(_TOLERANCE[dtype], _TOLERANCE[second.dtype])
        if excess > 0 and excess > 4 * _sensitivity(trial, point, dtype, wanted, name, backward):
            if not trial.subject.is_random(point, dtype):
                return name, f"{first.flat[gaps.argmax()]:.7g}", f"{second.flat[gaps.argmax()]:.7g}"
    return None


def _sensitivity(
    trial: Trial, point: Arrays, dtype: Dtype, results: Arrays, name: str, backward: bool
) -> float:
    """Return how far a result moves when the point is off by a few roundings in `dtype`.

    That much error is the problem's and not the code's: it is ill-conditioned, or at a kink.
    """
    random, changes = np.random.default_rng(0), []
    movable = [key for key in point if key not in trial.domains or trial.domains[key].bounds]
    reach = _SHAKE_IN_ULPS * float(np.finfo(dtype).eps)
    for _ in range(_SHAKES):
        steps = {
            key: point[key] * random.uniform(-reach, reach, point[key].shape) for key in movable
        }
        for sign in (1, -1):
            shaken = trial.moved(point, {key: sign * step for key, step in steps.items()})
            result = trial.subject.run(shaken, trial.dtypes[-1], backward).results[name]
            same_shape = result.shape == results[name].shape
            changes.append(abs(result - results[name]).max() if same_shape else np.inf)
    return float(np.max(changes))


_BISECTIONS = 20
_APPROACH = (0.25, 0.45, 0.65)  # distances, as powers of the dtype's epsilon: 1e-4 to 1e-10


def results_are_finite(trial: Trial, case: Case) -> Failure | None:
    """Look for infinities and NaN in the outputs and gradients, and ask whether they are due.

    No exact answer is at hand, so it is inferred from how the function behaves on the way to the
    input. A true infinity is approached by ever larger values. A false one arrives suddenly.
    """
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
        if _nearly_overflows(outcomes[-1], dtype) or not _converges(far, middle, close):
            return None
        limits.append(close)
    # A value that depends on the direction, as x / |x| does at 0, is undefined. A gradient that
    # does so marks a kink, where any of its limits would serve, and NaN does not.
    if name in outcomes[-1].outputs and not np.allclose(limits[0], limits[1], 1e-2, 1e-2):
        return None
    return f"yet right next to this input it is at most {abs(limits[0]).max():.4g} in {precise}"


def _converges(far: Array, middle: Array, close: Array) -> bool:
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


# The step, and the relative error allowed, by the bytes in an output's element.
_STEP_AND_TOLERANCE = {8: (1e-6, 1e-4), 4: (8e-3, 2e-3)}
_NEIGHBOURS, _NEIGHBOURHOOD = 3, 2e-3
_ELEMENTS_TRIED = 16


class _Derivatives:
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
        """Return the mean of the derivatives on either side, and their difference."""
        right, left = (self._one_sided(name, direction, each) for each in (step, -step))
        return (right + left) / 2, right - left

    def mismatch(self, name: str, direction: Array) -> tuple[float, float] | None:
        """Return the derivative by backward and by finite differences, if they clearly differ."""
        direction = direction * self.trial.masks.get(name, 1)
        terms = self.outcome.gradients[name] * direction
        claimed = float(terms.sum())
        allowed = self.tolerance * float(np.linalg.norm(terms)) + 2 * self.rounding / self.step
        estimate, bend = self._central(name, direction, self.step)
        if not abs(claimed - estimate) > allowed:
            return None
        # Where the function is smooth, half the step gives the same derivative and half the bend.
        finer, finer_bend = self._central(name, direction, self.step / 2)
        roughness = abs(estimate - finer) + abs(bend - 2 * finer_bend)
        return (claimed, estimate) if abs(claimed - estimate) > allowed + 4 * roughness else None


def gradients_match(trial: Trial, case: Case) -> Failure | None:
    """Compare each gradient with central differences, in the most precise dtype.

    `gradcheck` takes two calls for each element, and fails at a kink. This takes two for each
    tensor, along a random direction, and believes a mismatch only where the function is smooth.
    """
    if not case.is_ordinary:
        return None
    random = np.random.default_rng(0)

    def direction(like: Array) -> Array:
        drawn = random.uniform(-0.5, 0.5, like.shape)
        return np.asarray(drawn + np.copysign(0.5, drawn))

    here = _Derivatives(trial, trial.point(case, trial.dtypes[-1]))
    gradients = here.outcome.gradients
    if not all_finite(here.outcome.results):
        return None

    def wrong_nearby(name: str) -> bool:
        # Kinks can cancel, as in relu(x) - relu(-x) at 0. A wrong rule is wrong next door as well.
        steps = {key: _NEIGHBOURHOOD * direction(x) for key, x in gradients.items()}
        nearby = _Derivatives(trial, trial.moved(here.point, steps))
        return nearby.mismatch(name, direction(gradients[name])) is not None

    for name, gradient in gradients.items():
        derivatives = here.mismatch(name, direction(gradient))
        if derivatives and all(wrong_nearby(name) for _ in range(_NEIGHBOURS)):
            return Failure(_describe(here, name, derivatives), here.dtype)
    return None


def _describe(here: _Derivatives, name: str, derivatives: tuple[float, float]) -> str:
    """Name one element whose gradient is wrong, if that is quickly found."""
    gradient, where = here.outcome.gradients[name], "along a random direction"
    for index in np.argsort(-abs(gradient), None, kind="stable")[:_ELEMENTS_TRIED]:
        unit = np.zeros(gradient.shape)
        unit.flat[index] = 1
        if found := here.mismatch(name, unit):
            derivatives, where = found, f"at index {tuple(np.argwhere(unit)[0].tolist())}"
            break
    if any(output.ndim for output in here.outcome.outputs.values()):
        where += ", for a weighted sum of the outputs"
    return (
        f"the gradient of {name} is wrong: {where}, backward gives {derivatives[0]:.6g} "
        f"and finite differences give {derivatives[1]:.6g}"
    )
