"""Asserting that two results are nearly equal.

The arithmetic is NumPy's, so that a fault in an op cannot hide itself from a test.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.kernels.runtime.memory import Array

# The default rtol and atol by NumPy's code for a dtype. Integers and booleans must be equal.
_TOLERANCES = {"e": (1e-3, 1e-5), "E": (1.6e-2, 1e-5)} | dict.fromkeys("fF", (1.3e-6, 1e-5))
_TOLERANCES |= dict.fromkeys("dD", (1e-7, 1e-7))
_BOOLEANS, _NUMBERS = (bool, np.bool_), (int, float, complex, np.number)

Path = tuple[Any, ...]  # the indices and keys that lead to an item


def assert_close(
    actual: Any,
    expected: Any,
    *,
    allow_subclasses: bool = True,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_device: bool = True,
    check_dtype: bool = True,
    check_layout: bool = True,
    check_stride: bool = False,
    msg: str | Callable[[str], str] | None = None,
) -> None:
    """Raise AssertionError unless `|actual - expected| <= atol + rtol * |expected|` everywhere.

    The two are tensors, arrays, numbers or None, or sequences or mappings of those. Shapes must
    be equal, and an infinity is close only to itself. Give both tolerances or neither: by default
    `rtol, atol` are 1.3e-6, 1e-5 for float32, 1e-7, 1e-7 for float64 and 0, 0 for integers.
    `msg` replaces the message, or is a function of it. Every tensor is dense and on the CPU, so
    `check_device` and `check_layout` always hold.

    >>> assert_close({"loss": tensor(0.1) + 0.2}, {"loss": tensor(0.3)})
    """
    __tracebackhide__ = True
    if (rtol is None) != (atol is None):
        missing = "rtol" if rtol is None else "atol"
        raise ValueError(f"give both 'rtol' and 'atol' or neither; got no {missing}")
    given = None if rtol is None or atol is None else (rtol, atol)
    if given is not None and not (given[0] >= 0 and given[1] >= 0):
        raise RuntimeError(f"rtol and atol must be at least 0, got {rtol} and {atol}")
    comparison = _Comparison(given, equal_nan, check_dtype, check_stride)
    for path, *pair in list(_pairs(actual, expected, (), allow_subclasses)):
        if (problem := comparison.mismatch(*pair)) is not None:
            problem = _located(problem, path)
            raise AssertionError(msg(problem) if callable(msg) else problem if msg is None else msg)


def _located(problem: str, path: Path) -> str:
    item = "".join(f"[{step!r}]" for step in path)
    return f"{problem}\n\nThe failure occurred for item {item}" if path else problem


def _pairs(
    actual: Any, expected: Any, path: Path, allow_subclasses: bool
) -> Iterator[tuple[Path, Any, Any]]:
    """Yield the items to compare, and raise if the two are not built alike."""

    def both(kind: Any) -> bool:
        return isinstance(actual, kind) and isinstance(expected, kind)

    keys: Any = ()
    if both(Tensor) or both(np.ndarray):
        related = isinstance(actual, type(expected)) or isinstance(expected, type(actual))
        if not (related if allow_subclasses else type(actual) is type(expected)):
            raise _incomparable(actual, expected, path)
        yield path, actual, expected
    elif both(Sequence) and not isinstance(actual, str) and not isinstance(expected, str):
        if len(actual) != len(expected):
            problem = f"The length of the sequences mismatch: {len(actual)} != {len(expected)}"
            raise AssertionError(_located(problem, path))
        keys = range(len(actual))
    elif both(Mapping):
        if set(actual) != set(expected):
            problem = (
                "The keys of the mappings do not match:\n"
                f"Missing keys in the actual mapping: {[k for k in expected if k not in actual]}\n"
                f"Additional keys in the actual mapping: {[k for k in actual if k not in expected]}"
            )
            raise AssertionError(_located(problem, path))
        keys = actual
    elif actual is None or expected is None or both(_BOOLEANS):
        yield path, actual, expected
    elif both(_NUMBERS) and bool not in (type(actual), type(expected)):
        got, wanted = (x.item() if isinstance(x, np.number) else x for x in (actual, expected))
        yield path, got, wanted
    else:
        raise _incomparable(actual, expected, path)
    for key in keys:
        yield from _pairs(actual[key], expected[key], (*path, key), allow_subclasses)


def _incomparable(actual: Any, expected: Any, path: Path) -> TypeError:
    wanted = "two tensors, arrays, numbers, sequences or mappings"
    got = f"{type(actual)} and {type(expected)}"
    return TypeError(_located(f"assert_close compares {wanted}, got {got}", path))


@dataclass(frozen=True)
class _Comparison:
    """The options of one call. Each method returns what differs, or None."""

    tolerances: tuple[float, float] | None
    equal_nan: bool
    check_dtype: bool
    check_stride: bool

    def mismatch(self, actual: Any, expected: Any) -> str | None:
        if actual is None or expected is None:
            return None if actual is expected else f"None mismatch: {actual} is not {expected}"
        if isinstance(actual, _BOOLEANS):
            return None if actual == expected else f"Booleans mismatch: {actual} is not {expected}"
        if isinstance(actual, _NUMBERS):
            if self.check_dtype and type(actual) is not type(expected):
                return f"The (d)types do not match: {type(actual)} != {type(expected)}."
            return self._values(np.asarray(actual), np.asarray(expected))
        arrays = [x._array if isinstance(x, Tensor) else np.asarray(x) for x in (actual, expected)]
        attributes = {"shape": (actual.shape, expected.shape)}
        if self.check_stride:
            attributes["stride()"] = (_strides(arrays[0]), _strides(arrays[1]))
        if self.check_dtype:
            attributes["dtype"] = (actual.dtype, expected.dtype)
        for name, (got, wanted) in attributes.items():
            if got != wanted:
                return f"The values for attribute '{name}' do not match: {got} != {wanted}."
        return self._values(*arrays)

    @np.errstate(all="ignore")
    def _values(self, actual: Array, expected: Array) -> str | None:
        dtypes = [actual.dtype, expected.dtype]
        defaults = [_TOLERANCES.get(dtype.char, (0.0, 0.0)) for dtype in dtypes]
        rtol, atol = self.tolerances or map(max, *defaults)
        inexact = [np.promote_types(each, np.float32) for each in dtypes if each.kind in "fVc"]
        common = np.result_type(*(inexact or dtypes))
        actual, expected = actual.astype(common, copy=False), expected.astype(common, copy=False)
        close = actual == expected
        if self.equal_nan and inexact:
            close = close | (np.isnan(actual) & np.isnan(expected))
        if close.all():
            return None
        if not inexact:  # as Python's integers, whose differences neither wrap round nor round off
            actual, expected = actual.astype(object), expected.astype(object)
        distance = np.asarray(abs(actual - expected))
        gap, size = distance.astype(float), np.asarray(abs(expected), float)
        close = close | (np.isfinite(gap) & (gap <= atol + rtol * size))
        if close.all():
            return None
        gaps = {"absolute": (distance, atol), "relative": (gap / size, rtol)}
        return _describe(actual, expected, close, gaps)


def _strides(array: Array) -> tuple[int, ...]:
    return tuple(stride // array.itemsize for stride in array.strides)


def _describe(
    actual: Array, expected: Array, close: Array, gaps: dict[str, tuple[Array, float]]
) -> str:
    exact = not any(tolerance for _, tolerance in gaps.values())
    verdict = f"are not {'equal' if exact else 'close'}!\n"
    if close.ndim:
        count = int((~close).sum())
        share = f"{count} / {close.size} ({count / close.size:.1%})"
        lines = [f"Tensor-likes {verdict}", f"Mismatched elements: {share}"]
    else:
        lines = [f"Scalars {verdict}", f"Expected {expected.item()} but got {actual.item()}."]
    for kind, (gap, tolerance) in gaps.items():
        gap = np.where(close, 0, gap)
        index = tuple(map(int, np.unravel_index(gap.argmax(), gap.shape)))
        line = f"{kind.title()} difference: {gap.item(index)}"
        if index:
            line = f"Greatest {line.lower()} at index {index}"
        lines.append(line if exact else f"{line} (up to {tolerance} allowed)")
    return "\n".join(lines)
