"""The sets in which parameters and values must lie."""

# ruff: noqa: D102 (`Constraint` documents what is overridden here)

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.dtypes import finfo, is_half
from tinygrad_lite.core.op import BadValueError, Op, apply
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.ops.creation import tensor
from tinygrad_lite.ops.solving import cholesky


def _require(values: Array, test: Callable[..., Any], demand: str, *operands: Any) -> Array:
    """Raise unless the test passes everywhere. The operands fill the braces in `demand`."""
    inside = test(values[()], *operands)  # a NumPy scalar is faster than a 0-d array
    if np.count_nonzero(inside) < inside.size if inside.ndim else not inside:
        demand = demand.format(*operands)
        raise BadValueError(f"Expected {demand}, but found invalid values:\n{values}")
    return _PASSED


_PASSED = np.array(True)
_REQUIRE = Op("constraint", _require)


class Constraint:
    """A set of values. A subclass gives `check`."""

    event_dim = 0  # how many of the last dimensions make one member

    def check(self, value: Tensor) -> Tensor:
        """Tell for each event in `value` whether it lies in the set."""
        raise NotImplementedError(f"{type(self).__name__} has no check")

    def require(self, value: Tensor, role: str) -> None:
        """Raise ValueError unless all of `value` lies in the set."""
        demand = f"{role} to satisfy the constraint {Constraint.__repr__(self)}"
        apply(_REQUIRE, value, _as_checked, demand, self.check(value))

    def __repr__(self) -> str:
        return type(self).__name__.lstrip("_")


def _as_checked(x: Array, inside: Array) -> Array:
    return inside


class _Tested(Constraint):
    """The set where `test(value, *bounds)` holds.

    The test suits arrays too, so `require` is one op. The bounds fill the braces in `name`.
    """

    def __init__(
        self, name: str, test: Callable[..., Any], *bounds: Any, event_dim: int = 0
    ) -> None:
        self._name, self._test, self._bounds, self.event_dim = name, test, bounds, event_dim
        self._test_all = test  # passes everywhere just when `test` does, and may be cheaper

    def check(self, value: Tensor) -> Tensor:
        inside: Tensor = self._test(value, *self._bounds)
        return inside

    def require(self, value: Tensor, role: str) -> None:
        demand = f"{role} to satisfy the constraint {self._name}"
        apply(_REQUIRE, value, self._test_all, demand, *self._bounds)

    def __repr__(self) -> str:
        return self._name.format(*self._bounds)


class independent(Constraint):
    """The events whose last dimensions hold only members of `base_constraint`."""

    def __init__(self, base_constraint: Constraint, reinterpreted_batch_ndims: int) -> None:
        self.base_constraint = base_constraint
        self.reinterpreted_batch_ndims = reinterpreted_batch_ndims
        self.event_dim = base_constraint.event_dim + reinterpreted_batch_ndims

    def check(self, value: Tensor) -> Tensor:
        inside = self.base_constraint.check(value)
        for _ in range(self.reinterpreted_batch_ndims):
            inside = inside.all(-1)
        return inside

    def require(self, value: Tensor, role: str) -> None:
        self.base_constraint.require(value, role)

    def __repr__(self) -> str:
        return f"Independent{self.base_constraint}"


class _Simplex(Constraint):
    event_dim = 1

    def check(self, value: Tensor) -> Tensor:
        return (value >= 0).all(-1) & ((value.sum(-1) - 1).abs() <= _tolerance(value))

    def require(self, value: Tensor, role: str) -> None:
        demand = f"{role} to satisfy the constraint Simplex"
        apply(_REQUIRE, value, _all_in_simplex, demand, _tolerance(value))


def _tolerance(probs: Tensor) -> float:
    """Return how far from 1 probabilities may add up, once each has been rounded."""
    return finfo(probs.dtype).eps if is_half(probs._array.dtype) else 1e-6


def _all_in_simplex(x: Any, tolerance: float) -> Any:
    x = x.ravel() if x.ndim and x.size == x.shape[-1] else x  # so that one sum is a scalar
    # NumPy adds pairwise only along contiguous rows. Others would lose too many digits.
    sums = np.add.reduce(x, -1, None if x.flags.c_contiguous else np.float64)
    return (abs(sums - 1) <= tolerance) & np.bool_(not np.count_nonzero(x < 0))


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


def interval(lower_bound: Tensor | float, upper_bound: Tensor | float) -> Constraint:
    """Return the numbers between two bounds, both included."""
    return _Tested("Interval({}, {})", _between, lower_bound, upper_bound)


def integer_interval(lower_bound: Tensor | int, upper_bound: Tensor | int) -> Constraint:
    """Return the whole numbers between two bounds, both included."""
    whole = _Tested("IntegerInterval({}, {})", _whole_between, lower_bound, upper_bound)
    whole._test_all = _all_whole_between
    return whole


def greater_than(lower_bound: Tensor | float) -> Constraint:
    """Return the numbers above a bound."""
    return _Tested("GreaterThan({})", operator.gt, lower_bound)


def greater_than_eq(lower_bound: Tensor | float) -> Constraint:
    """Return the numbers from a bound upwards."""
    return _Tested("GreaterThanEq({})", operator.ge, lower_bound)


def multinomial(upper_bound: int) -> Constraint:
    """Return the vectors of counts that add up to a bound at most."""
    return _Tested(
        "Multinomial({})",
        lambda x, n: (x >= 0).all(-1) & (x.sum(-1) <= n),
        upper_bound,
        event_dim=1,
    )


def _is_lower_cholesky(x: Any) -> Any:
    upper = x.triu(1) if isinstance(x, Tensor) else np.triu(x, 1)
    return (upper == 0).all((-2, -1)) & (x.diagonal(0, -2, -1) > 0).all(-1)


class _PositiveDefinite(Constraint):
    event_dim = 2

    def check(self, value: Tensor) -> Tensor:
        """Try the factorisation itself, as eigenvalues near 0 could disagree with it."""
        passed = np.array(symmetric.check(value))
        for index in np.ndindex(passed.shape):
            try:
                cholesky(value.detach()[index])
            except RuntimeError:
                passed[index] = False
        return tensor(passed)


real: Constraint = _Tested("Real", _is_number)
real_vector = independent(real, 1)
positive = greater_than(0.0)
nonnegative = greater_than_eq(0.0)
nonnegative_integer = _Tested("NonnegativeInteger", lambda x: (x % 1 == 0) & (x >= 0))
one_hot = _Tested("OneHot", lambda x: ((x == 0) | (x == 1)).all(-1) & (x.sum(-1) == 1), event_dim=1)
unit_interval = interval(0.0, 1.0)
boolean = _Tested("Boolean", lambda x: (x == 0) | (x == 1))
simplex = _Simplex()
symmetric = _Tested(
    "Symmetric", lambda x: (abs(x - x.mT) <= 1e-6 + 1e-5 * abs(x)).all((-2, -1)), event_dim=2
)
lower_cholesky = _Tested("LowerCholesky", _is_lower_cholesky, event_dim=2)
positive_definite = _PositiveDefinite()
