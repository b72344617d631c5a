"""Turning a pointwise NumPy expression into a list of instructions, by running it on symbols."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

BOOL = np.dtype(np.bool_)

PREDICATES = frozenset(
    {"less", "less_equal", "greater", "greater_equal", "equal", "not_equal"}
    | {"isnan", "isinf", "isfinite", "logical_and", "logical_or", "logical_xor", "logical_not"}
    | {"bitwise_and", "bitwise_or", "bitwise_xor", "invert"}
)


class NotPointwiseError(TypeError):
    """An expression did something that a loop over single elements cannot."""


class Symbol(NDArrayOperatorsMixin):
    """Stands in for an array, and remembers the NumPy call that made it."""

    strides = ("symbolic",)  # which keeps its plans apart from those of any array

    def __init__(
        self,
        operation: str,
        operands: Sequence[Any],
        dtype: np.dtype[Any],
        shape: tuple[int, ...] = (),
    ) -> None:
        self.operation = operation
        self.operands = operands
        self.dtype = dtype
        for operand in operands:
            if type(operand) is Symbol and operand.shape != shape:
                shape = np.broadcast_shapes(shape, operand.shape) if shape else operand.shape
        self.shape: tuple[int, ...] = shape
        self.ndim, self.size = len(shape), math.prod(shape)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        name = ufunc.__name__
        if method != "__call__" or options:
            _refuse(f"{name}.{method}")
        if name == "absolute" and operands[0].operation == "negative":
            operands = operands[0].operands  # lets f(x) and f(-x) share their exponential
        dtype = BOOL if name in PREDICATES else _widest(operands)
        return Symbol("logical_or" if name == "add" and dtype == BOOL else name, operands, dtype)

    def __array_function__(
        self, function: Callable[..., Any], types: Any, operands: Any, options: Any
    ) -> Symbol:
        if function is not np.where:
            _refuse(function.__name__)
        return Symbol("where", operands, _widest(operands[1:]))

    def astype(self, dtype: np.dtype[Any], copy: bool = True) -> Symbol:
        """Convert between truth values and numbers."""
        dtype = np.dtype(dtype)
        if dtype == self.dtype:
            return self
        if self.dtype.kind == "f" and dtype.kind in "iu":
            _refuse(f"a conversion to {dtype}")
        return Symbol("not_equal", (self, 0), BOOL) if dtype == BOOL else Symbol("+", [self], dtype)

    def __len__(self) -> int:
        return self.shape[0] if self.shape else _refuse("the length of a number")

    def __getitem__(self, key: Any) -> NoReturn:
        _refuse("indexing")

    def __setitem__(self, key: Any, value: Any) -> NoReturn:
        _refuse("an in-place operation; write `a = a + b`, or use `where`")

    def __bool__(self) -> bool:
        _refuse("a Python condition on its values; use `where`")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        _refuse("an operation that is in place or not elementwise" if name == "flags" else name)


def _refuse(what: str) -> NoReturn:
    raise NotPointwiseError(f"a pointwise formula, or a step of a row-wise one, cannot use {what}")


def _widest(operands: Sequence[Any]) -> np.dtype[Any]:
    dtypes = [operand.dtype for operand in operands if isinstance(operand, Symbol)]
    if not all(isinstance(operand, Symbol | bool | np.bool_) for operand in operands):
        dtypes.append(np.dtype(np.float32))  # a mask times a number is a number
    return np.result_type(BOOL, *dtypes)


class Program(NamedTuple):
    """Instructions in order. Each names its operands by their indices in the list."""

    instructions: tuple[tuple[Any, ...], ...]
    results: tuple[int, ...]


def flatten(results: Sequence[Any]) -> Program:
    """List the work behind `results`, with each repeated subexpression done once."""
    indices: dict[tuple[Any, ...], int] = {}
    visited: dict[int, int] = {}

    def visit(value: Any) -> int:
        if not isinstance(value, Symbol):
            if np.size(value) != 1:
                _refuse(f"a constant of shape {np.shape(value)}; pass it as an argument")
            # As text, so that NaN equals itself and -0.0 differs from 0.0.
            constant = ("constant", float(np.asarray(value).item()).hex())
            return indices.setdefault(constant, len(indices))
        if id(value) not in visited:
            operands = value.operands if value.operation == "input" else map(visit, value.operands)
            instruction = (value.operation, *operands)
            visited[id(value)] = indices.setdefault(instruction, len(indices))
        return visited[id(value)]

    outputs = tuple(map(visit, results))
    return Program(tuple(indices), outputs)


def traced(formula: Callable[..., Sequence[Any]], inputs: int, dtype: np.dtype[Any]) -> Program:
    """Return the program of a formula that takes so many arrays of one dtype."""
    return flatten(formula(*(Symbol("input", [position], dtype) for position in range(inputs))))
