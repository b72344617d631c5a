"""The kinds of type promotion that only some pointwise operations use."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tinygrad_lite.core.dtypes import FLOATING, promote
from tinygrad_lite.core.op import Promotion

LARGEST = {"e": 65504.0, "E": 3.3895313892515355e38}  # by the letters of float16 and bfloat16
LARGEST |= {letter: float(np.finfo(letter).max) for letter in "fd"}
_RANGES = {letter: (np.iinfo(letter).min, np.iinfo(letter).max) for letter in "bhilqBHILQ"}


def _common_dtype(promoted: list[Any]) -> np.dtype[Any]:
    first = promoted[0]
    dtype: np.dtype[Any] | None = getattr(first, "dtype", None)
    if dtype is None and len(promoted) > 1:
        return _common_dtype(promoted[1:])
    return np.asarray(first).dtype if dtype is None else dtype


def _promote_among(kinds: str, wanted: str) -> Promotion:
    def promotion(values: list[Any]) -> bool:
        promote(values)
        dtype = _common_dtype(values)
        if dtype.kind not in kinds:
            raise NotImplementedError(f"this operation needs {wanted} tensors, got {dtype}")
        return True

    return promotion


promote_floats = _promote_among(FLOATING, "floating point")
promote_numbers = _promote_among(FLOATING + "iu", "integer or floating point")
promote_integers = _promote_among("iu", "integer")
promote_bits = _promote_among("biu", "integer or bool")


def only_first(count: int, promotion: Promotion) -> Promotion:
    """Promote the first `count` operands, and leave the options after them as they are."""

    def promote_first(values: list[Any]) -> Any:
        by_types = promotion(first := values[:count])
        values[:count] = first
        return by_types

    return promote_first


def check_holds(dtype: np.dtype[Any], number: float) -> None:
    """Refuse a number that would overflow. As in PyTorch, an unsigned type wraps an int round."""
    if dtype.kind in "iu":
        low, high = _RANGES[dtype.char]
        holds = (low or -high * isinstance(number, int)) <= number <= high
    else:
        holds = dtype.kind == "b" or not LARGEST[dtype.char] < abs(number) < math.inf
    if not holds:
        raise RuntimeError(f"value {number} cannot be converted to type {dtype} without overflow")


def converted(value: Any, dtype: np.dtype[Any]) -> Any:
    """Convert a number or an array to a dtype that it has no say in. A number has to fit."""
    if isinstance(value, np.generic):
        value = value.item()
    if not isinstance(value, (int, float)):
        if not hasattr(value, "astype"):
            raise TypeError(f"expected a Tensor or a number, got {type(value).__name__}")
        return value.astype(dtype, copy=False)
    check_holds(dtype, value)
    return float(value) if dtype.kind in FLOATING else np.array(value).astype(dtype)


def with_coefficient(promotion: Promotion) -> Promotion:
    """Promote all operands but the last, which takes on their type."""

    def promote_others(values: list[Any]) -> None:
        coefficient = values.pop()
        dtype: Any = getattr(values[0], "dtype", None)
        for value in values:  # this runs in every call, so floats of one dtype skip the promotion
            if type(value) is not np.ndarray or value.dtype is not dtype or dtype.kind != "f":
                promotion(values)
                dtype = _common_dtype(values)
                break
        plain = dtype.kind == "f" and surely_fits(coefficient, dtype)
        values.append(float(coefficient) if plain else converted(coefficient, dtype))

    return promote_others


def surely_fits(number: Any, dtype: np.dtype[Any]) -> bool:
    """Tell at little cost that NumPy takes a Python number without overflow, if that is plain."""
    if type(number) is not float and type(number) is not int:
        return False
    return -1e4 < number < 1e4 if dtype.kind in FLOATING else 0 <= number < 128
