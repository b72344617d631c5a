"""Properties that compare two things: before and after, two dtypes, two orders of a batch."""

from __future__ import annotations

import numpy as np

from tinygrad_lite.testing.cases import Arrays, Case, Dtype
from tinygrad_lite.testing.subject import FLOAT32, FLOAT64, all_finite
from tinygrad_lite.testing.trial import Failure, Trial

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
    if len(trial.dtypes) < 2 or any(getattr(p, "eps", 0) is None for p in trial.subject.parts):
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
    outputs, places = trial.subject.run(point, dtype).outputs, list(range(size))
    # Between them, a rotation and a swap generate every order.
    for order in ([*places[1:], 0], [*places[1::-1], *places[2:]]):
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
