"""Turning a pointwise NumPy expression into a list of instructions, by running it on symbols."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

BOOL = np.dtype(np.bool_)

_PREDICATES = frozenset(
    {"less", "less_equal", "greater", "greater_equal", "equal", "not_equal"}
    | {"isnan", "isinf", "isfinite", "logical_and", "logical_or", "logical_not"}
    | {"bitwise_and", "bitwise_or", "bitwise_xor", "invert"}
)


class NotPointwiseError(TypeError):
    """An expression did something that a loop over single elements cannot."""


class Symbol(NDArrayOperatorsMixin):
    """Stands in for an array, and remembers the NumPy call that made it."""

    shape = ()
    ndim = 0
    size = 1

    def __init__(self, operation: str, operands: Sequence[Any], dtype: np.dtype[Any]) -> None:
        self.operation = operation
        self.operands = operands
        self.dtype = dtype

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        name = ufunc.__name__
        if method != "__call__" or options:
            _refuse(f"{name}.{method}")
        return Symbol(name, operands, BOOL if name in _PREDICATES else _widest(operands))

    def __array_function__(
        self, function: Callable[..., Any], types: Any, operands: Any, options: Any
    ) -> Symbol:
        if function is not np.where:
            _refuse(function.__name__)
        return Symbol("where", operands, _widest(operands[1:]))

    def astype(self, dtype: np.dtype[Any], copy: bool = True) -> Symbol:
        """Convert between truth values and numbers."""
        if dtype == self.dtype:
            return self
        return Symbol("not_equal", (self, 0), BOOL) if dtype == BOOL else Symbol("+", [self], dtype)

    def __bool__(self) -> bool:
        _refuse("a Python condition on its values; use `where`")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        _refuse(name)


def _refuse(what: str) -> NoReturn:
    raise NotPointwiseError(f"a pointwise formula works on one element at a time, and got {what}")


def _widest(operands: Sequence[Any]) -> np.dtype[Any]:
    dtypes = [operand.dtype for operand in operands if isinstance(operand, Symbol)]
    if not all(isinstance(operand, Symbol | bool | np.bool_) for operand in operands):
        dtypes.append(np.dtype(np.float32))  # a mask times a number is a number
    return np.result_type(BOOL, *dtypes)


class Program(NamedTuple):
    """Instructions in order. Each names its operands by their places in the list."""

    instructions: tuple[tuple[Any, ...], ...]
    results: tuple[int, ...]


def flatten(results: Sequence[Any]) -> Program:
    """List the work behind `results`, with each repeated subexpression done once."""
    places: dict[tuple[Any, ...], int] = {}
    visited: dict[int, int] = {}

    def visit(value: Any) -> int:
        if not isinstance(value, Symbol):
            if np.size(value) != 1:
                _refuse(f"a constant of shape {np.shape(value)}; pass it as an argument")
            # As text, so that NaN equals itself and -0.0 differs from 0.0.
            constant = ("constant", float(np.asarray(value).item()).hex())
            return places.setdefault(constant, len(places))
        if id(value) not in visited:
            operands = value.operands if value.operation == "input" else map(visit, value.operands)
            instruction = (value.operation, *operands)
            visited[id(value)] = places.setdefault(instruction, len(places))
        return visited[id(value)]

    result_places = tuple(map(visit, results))
    return Program(tuple(places), result_places)
