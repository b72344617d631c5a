"""The sets in which parameters and values must lie."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.op import BadValueError, Op, apply
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.ops.creation import tensor
from tinygrad_lite.ops.solving import cholesky


def _require(values: Array, test: Callable[..., Any], demand: str, *bounds: Any) -> Array:
    inside = test(values[()], *bounds)  # a NumPy scalar is faster than a 0-d array
    if np.count_nonzero(inside) < inside.size if inside.ndim else not inside:
        limits = ", ".join(map(str, bounds))
        raise BadValueError(f"Expected {demand}({limits}), but found invalid values:\n{values}")
    return _PASSED


_PASSED = np.array(True)
_REQUIRE = Op("constraint", _require)


class Constraint:
    """The set where `test(value, *bounds)` holds. The test must suit arrays and tensors alike."""

    event_dim = 0  # how many of the last dimensions make one member

    def __init__(self, name: str, test: Callable[..., Any], *bounds: Any) -> None:
        self._name, self._test, self._bounds = name, test, bounds
        self._test_all = test  # passes everywhere just when `test` does, and may be cheaper

    def check(self, value: Tensor) -> Tensor:
        """Tell for each event in `value` whether it lies in the set."""
        inside: Tensor = self._test(value, *self._bounds)
        return inside

    def require(self, value: Tensor, role: str) -> None:
        """Raise ValueError unless all of `value` lies in the set."""
        demand = f"{role} to satisfy the constraint {self._name}"
        apply(_REQUIRE, value, self._test_all, demand, *self._bounds)

    def __repr__(self) -> str:
        return f"{self._name}({', '.join(map(str, self._bounds))})"


# The sets that transforms hold have tests with names, so that a transform can be pickled.


def _is_number(x: Any) -> Any:
    return x == x


def _between(x: Any, low: Any, high: Any) -> Any:
    return (low <= x) & (x <= high)


def _whole_between(x: Any, low: Any, high: Any) -> Any:
    return (x % 1 == 0) & _between(x, low, high)


def _all_whole_between(x: Any, low: Any, high: Any) -> Any:
    x = x.flat[0] if x.size == 1 else x  # as when a policy takes one action
    return _between(x, low, high) if x.dtype.kind == "i" else _whole_between(x, low, high)


def _all_in_simplex(x: Any) -> Any:
    x = x.ravel() if x.ndim and x.size == x.shape[-1] else x  # so that one sum is a scalar
    return (abs(np.add.reduce(x, -1) - 1) < 1e-6) & np.bool_(not np.count_nonzero(x < 0))


def _in_events(test: Callable[..., Any], rank: int, x: Any, *bounds: Any) -> Any:
    inside = test(x, *bounds)
    for _ in range(rank):
        inside = inside.all(-1)
    return inside


def interval(lower_bound: Tensor | float, upper_bound: Tensor | float) -> Constraint:
    """Return the numbers between two bounds, both included."""
    return Constraint("Interval", _between, lower_bound, upper_bound)


def integer_interval(lower_bound: Tensor | int, upper_bound: Tensor | int) -> Constraint:
    """Return the whole numbers between two bounds, both included."""
    whole = Constraint("IntegerInterval", _whole_between, lower_bound, upper_bound)
    whole._test_all = _all_whole_between
    return whole


def greater_than(lower_bound: Tensor | float) -> Constraint:
    """Return the numbers above a bound."""
    return Constraint("GreaterThan", operator.gt, lower_bound)


def greater_than_eq(lower_bound: Tensor | float) -> Constraint:
    """Return the numbers from a bound upwards."""
    return Constraint("GreaterThanEq", operator.ge, lower_bound)


def multinomial(upper_bound: int) -> Constraint:
    """Return the vectors of counts that add up to a bound at most."""
    counts = Constraint(
        "Multinomial", lambda x, most: (x >= 0).all(-1) & (x.sum(-1) <= most), upper_bound
    )
    counts.event_dim = 1
    return counts


def independent(base_constraint: Constraint, reinterpreted_batch_ndims: int) -> Constraint:
    """Return the events whose last dimensions hold only members of `base_constraint`."""

    test = functools.partial(_in_events, base_constraint._test, reinterpreted_batch_ndims)
    events = Constraint(f"Independent{base_constraint._name}", test, *base_constraint._bounds)
    events._test_all = base_constraint._test_all
    events.event_dim = base_constraint.event_dim + reinterpreted_batch_ndims
    return events


def _is_lower_cholesky(x: Any) -> Any:
    upper = x.triu(1) if isinstance(x, Tensor) else np.triu(x, 1)
    return (upper == 0).all((-2, -1)) & (x.diagonal(0, -2, -1) > 0).all(-1)


def _is_positive_definite(x: Any) -> Any:
    """Try the factorisation itself, as eigenvalues near 0 could disagree with it."""
    matrices = x.detach() if isinstance(x, Tensor) else tensor(x)
    passed = np.array(symmetric.check(matrices))
    for index in np.ndindex(passed.shape):
        try:
            cholesky(matrices[index])
        except RuntimeError:
            passed[index] = False
    return tensor(passed) if isinstance(x, Tensor) else passed


real = Constraint("Real", _is_number)
real_vector = independent(real, 1)
positive = greater_than(0.0)
nonnegative = greater_than_eq(0.0)
nonnegative_integer = Constraint("IntegerGreaterThan", lambda x, low: (x % 1 == 0) & (x >= low), 0)
one_hot = Constraint("OneHot", lambda x: ((x == 0) | (x == 1)).all(-1) & (x.sum(-1) == 1))
unit_interval = interval(0.0, 1.0)
boolean = Constraint("Boolean", lambda x: (x == 0) | (x == 1))
simplex = Constraint("Simplex", lambda x: (x >= 0).all(-1) & (abs(x.sum(-1) - 1) < 1e-6))
symmetric = Constraint("Symmetric", lambda x: (abs(x - x.mT) <= 1e-6 + 1e-5 * abs(x)).all((-2, -1)))
lower_cholesky = Constraint("LowerCholesky", _is_lower_cholesky)
positive_definite = Constraint("PositiveDefinite", _is_positive_definite)
simplex._test_all = _all_in_simplex
simplex.event_dim = one_hot.event_dim = 1
symmetric.event_dim = lower_cholesky.event_dim = positive_definite.event_dim = 2
