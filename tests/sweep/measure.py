"""Comparing a case's value and first two derivatives with mpmath's, over a dtype's range."""

from typing import NamedTuple

import mpmath as mp
import numpy as np

import tinygrad_lite as tl
from tests.sweep.jets import Jet

_LARGE_ENOUGH_FOR_KERNELS = 1 << 13
# Enough bits to add the largest float to the smallest.
_BITS = {"float32": 500, "float64": 2400}


def _magnitudes(random, count, limits):
    """Draw from all exponents, from ordinary sizes, from where exp fails, and from the top."""
    low, high = np.log2([float(limits.smallest_subnormal), float(limits.max) / 2])
    kinds = [
        2 ** random.uniform(low, high, count),
        2 ** random.uniform(-8, 5, count),
        random.uniform(0, -0.8 * low, count),
        float(limits.max) * random.uniform(0.1, 1, count),
    ]
    return np.choose(random.choice(4, count, p=[0.45, 0.25, 0.25, 0.05]), kinds)


def _below_one(x, limits):
    return np.where(x < 1, x, x / (1 + x)).clip(None, 1 - limits.eps)


DOMAINS = {
    "r": lambda x, sign, limits: sign * x,  # real
    "p": lambda x, sign, limits: x,  # positive
    "n": lambda x, sign, limits: -x,  # negative
    "g": lambda x, sign, limits: 1 + x.clip(limits.eps),  # greater than 1
    "u": lambda x, sign, limits: _below_one(x, limits),  # between 0 and 1
    "s": lambda x, sign, limits: sign * _below_one(x, limits),  # between -1 and 1
    "m": lambda x, sign, limits: sign * (1 + _below_one(x, limits)),  # of moderate size
    "l": lambda x, sign, limits: -np.log(2) - np.log1p(x),  # the logarithm of at most a half
}


class Sample(NamedTuple):
    """Points, and for each order the exact results there: a row for each partial derivative."""

    points: np.ndarray
    exact: list[np.ndarray]


def sample(case, dtype, count):
    random, limits = np.random.default_rng(0), np.finfo(dtype)
    points = np.array(
        [
            DOMAINS[letter](
                _magnitudes(random, count, limits), random.choice([-1, 1], count), limits
            )
            for letter in case.domains
        ],
        dtype,
    )
    with mp.workprec(_BITS[dtype]):
        jets = [case.exact(*Jet.variables(point)) for point in points.T]
    order = sorted(
        range(count), key=lambda at: max(abs(jets[at].value), *abs(points[:, at]).tolist())
    )
    points, jets = points[:, order], [jets[at] for at in order]
    parts = zip(*(([jet.value], jet.gradient, jet.hessian.ravel()) for jet in jets), strict=True)
    return Sample(points, [np.array(part, object).T for part in parts])


def _gradients(output, leaves, create_graph):
    if not output.requires_grad:
        return [tl.zeros_like(leaf) for leaf in leaves]
    options = {"retain_graph": True, "create_graph": create_graph, "materialize_grads": True}
    return tl.autograd.grad(output, leaves, tl.ones_like(output), **options)


def computed(case, points, large):
    """Return the library's results, laid out as `Sample.exact`."""
    # One overflow hands a whole call to the definition, so kernels get alike points together.
    parts = np.array_split(points, max(points.shape[1] // 25, 1) if large else 1, 1)
    results = [_computed_together(case, part, large) for part in parts]
    return [np.concatenate(order, 1) for order in zip(*results, strict=True)]


def _computed_together(case, points, large):
    count = points.shape[1]
    copies = -(-_LARGE_ENOUGH_FOR_KERNELS // count) if large else 1
    leaves = [tl.tensor(np.tile(row, copies), requires_grad=True) for row in points]
    value = case.ours(*leaves)
    first = _gradients(value, leaves, False)
    second = [
        x for slope in _gradients(value, leaves, True) for x in _gradients(slope, leaves, False)
    ]
    return [np.array([x.detach().numpy()[:count] for x in xs]) for xs in ([value], first, second)]


def _rounded(exact, dtype):
    with np.errstate(over="ignore"):
        return exact.astype(float).astype(dtype)


def lost(found, exact, may_vanish=False):
    """Tell which results are NaN or infinite for a finite true one, or 0 for a normal one."""
    true = _rounded(exact, found.dtype)
    vanished = (found == 0) & (abs(true) >= np.finfo(found.dtype).tiny)
    return np.isfinite(true) & (~np.isfinite(found) | (vanished & (not may_vanish)))


def worst_ulps(found, exact, may_vanish=False):
    """Return the largest error, in units of the true result's last place.

    Results whose last place is subnormal are left out, as kernels drop subnormal terms.
    Where results may vanish, the unit is that of the largest at the same point.
    """
    true = abs(_rounded(exact, found.dtype))
    true = np.broadcast_to(true.max(0), true.shape) if may_vanish else true
    kept = np.isfinite(true) & (true >= np.finfo(true.dtype).tiny / np.finfo(true.dtype).eps)
    errors = abs(exact[kept] - found[kept].astype(object)) / np.spacing(true[kept]).astype(object)
    return errors.astype(float).max(initial=0)
