"""Symbols for work along a row: sums, maxima, softmax, and the element at the label.

An input is named `(kind, position)`. Whatever is computed from one that varies along the row
does so too, until a "sum" or a "max" makes one number of it.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite.kernels.elementwise.symbols import BOOL, Symbol

ROW, IS_LABEL = "row", "is_label"  # the kinds that vary
AT_LABEL, LABEL, SINGLE, NUMBER = "at_label", "label", "single", "number"
REDUCTIONS = ("sum", "max")
_FLOAT = np.dtype(np.float32)  # a kernel does all its arithmetic in one type


def named_input(kind: str, position: int, dtype: np.dtype[Any]) -> Symbol:
    """Return the symbol for an operand of a row kernel."""
    return Symbol("input", [(kind, position)], dtype)


# These follow a formula's own operands: the length of a row, and the gradient of its value.
CLASSES: Any = named_input(NUMBER, -2, _FLOAT)
SCALE: Any = named_input(NUMBER, -1, _FLOAT)


def only_at_label(value: Any) -> Any:
    """Return the row that is 0 except at the label."""
    return np.where(named_input(IS_LABEL, 1, BOOL), value, 0)


def at_label(row: Any, seen: dict[int, Any] | None = None) -> Any:
    """Return a row's element at the label. It is worked out from the inputs', in no pass."""
    seen = {} if seen is None else seen
    if not isinstance(row, Symbol) or row.operation in REDUCTIONS:
        return row
    if row.operation == "input":
        kind, position = row.operands[0]
        if kind == IS_LABEL:
            return 1.0
        return named_input(AT_LABEL, position, row.dtype) if kind == ROW else row
    if id(row) not in seen:
        seen[id(row)] = Symbol(row.operation, [at_label(x, seen) for x in row.operands], row.dtype)
    return seen[id(row)]


def _is_zero_off_label(row: Any, seen: dict[int, bool]) -> bool:
    if not isinstance(row, Symbol):
        return bool(row == 0)
    if id(row) not in seen:
        operation, operands = row.operation, row.operands
        zero = [operation != "input" and _is_zero_off_label(x, seen) for x in operands]
        if operation == "input":
            seen[id(row)] = operands[0][0] == IS_LABEL
        elif operation == "where":
            seen[id(row)] = zero[2] and (zero[0] or zero[1])
        elif operation in ("multiply", "divide"):
            seen[id(row)] = zero[0] or (zero[1] and operation == "multiply")
        else:
            seen[id(row)] = operation in ("+", "negative", "add", "subtract") and all(zero)
    return seen[id(row)]


def total(row: Any) -> Any:
    """Return the sum of a row."""
    return Symbol("sum", [row], _FLOAT if row.dtype == BOOL else row.dtype)


def gradient_total(row: Any) -> Any:
    """Return `total(row)`, in no pass if the row is the gradient of what was read at the label."""
    return at_label(row) if _is_zero_off_label(row, {}) else total(row)


def largest(row: Any) -> Any:
    """Return the largest element, or NaN if there is one."""
    return np.where(total(np.isnan(row)) > 0, np.nan, Symbol("max", [row], row.dtype))


class Exponentials(NamedTuple):
    """A row's maximum, exp(x - maximum), and r, in the notation of `kernels.rows.softmax`."""

    top: Any
    each: Any
    rest: Any

    @classmethod
    def of(cls, x: Any) -> Exponentials:
        """Exponentiate a row. Doing so twice costs nothing, as a program repeats no work."""
        top: Any = Symbol("max", [x], x.dtype)
        each = Symbol("exp_of_gap", [x, top], x.dtype)
        return cls(top, each, total(np.where(x == top, 0, each)) + (total(x == top) - 1))

    @property
    def share(self) -> Any:
        """The probability of the largest class."""
        return 1 / (1 + self.rest)

    def balance(self, row: Any) -> tuple[Any, Any, Any]:
        """Return where a class dominates, sum(row) / (1 + r), and `row` less that at the class.

        That difference cancels, so it is written with the other classes.
        """
        dominant = self.each == np.where(self.rest < 0.5, 1, 2)
        own = gradient_total(np.where(dominant, row, 0))
        others = gradient_total(np.where(dominant, 0, row))
        return dominant, (own + others) * self.share, (own * self.rest - others) * self.share


def logsumexp(x: Any) -> Any:
    """Return log(sum(exp(x)))."""
    top, _, rest = Exponentials.of(x)
    return top + np.log1p(rest)


def logsumexp_gradient(grad: Any, x: Any) -> Any:
    """Return `grad * softmax(x)`."""
    exponentials = Exponentials.of(x)
    return exponentials.each * (grad * exponentials.share)


def softmax(x: Any) -> Any:
    """Return the probabilities."""
    exponentials = Exponentials.of(x)
    return exponentials.each * exponentials.share


def softmax_gradient(grad: Any, x: Any) -> Any:
    """Return `p * (grad - sum(p * grad))`."""
    exponentials = Exponentials.of(x)
    dominant, mean, at_top = exponentials.balance(grad * exponentials.each)
    return softmax(x) * np.where(dominant, at_top, grad - mean)


def log_softmax(x: Any) -> Any:
    """Return the logarithms of the probabilities."""
    top, _, rest = Exponentials.of(x)
    return (x - top) - np.log1p(rest)


def log_softmax_gradient(grad: Any, x: Any) -> Any:
    """Return `grad - softmax(x) * sum(grad)`."""
    exponentials = Exponentials.of(x)
    dominant, scale, at_top = exponentials.balance(grad)
    return np.where(dominant, at_top, grad - exponentials.each * scale)
