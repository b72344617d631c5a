"""Assertions and errors at the top of `torch`."""

from typing import Any

from tinygrad_lite._tensor import Tensor


class OutOfMemoryError(RuntimeError):
    """What a GPU raises when it is full. Main memory raises `MemoryError`."""


def _assert(condition: Any, message: str) -> None:
    if not condition:
        raise AssertionError(message)


def _check_with(error: type[Exception], cond: Any, message: Any = None) -> None:
    if not cond:
        raise error(message() if callable(message) else message or "a condition was False")


def _check(cond: Any, message: Any = None) -> None:
    _check_with(RuntimeError, cond, message)


def _check_tensor_all_with(error: type[Exception], cond: Any, message: Any = None) -> None:
    _check_with(error, cond.all(), message)


def _check_tensor_all(cond: Any, message: Any = None) -> None:
    _check(cond.all(), message)


_assert_async = _check


def typename(obj: Any) -> str:
    """Name a tensor's type, or any other object's class."""
    return str(obj.type()) if isinstance(obj, Tensor) else type(obj).__qualname__
