"""Assertions and errors at the top of `torch`."""

from typing import Any

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import dtypes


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


class finfo(dtypes.finfo):
    """Also knows the range of 8-bit floats, which transformers reads as it is imported."""

    def __init__(self, type: Any = None) -> None:
        if getattr(type, "__name__", None) == "float8_e4m3fn":
            self.bits, self.min, self.max = 8, -448.0, 448.0
        else:
            super().__init__(type)


def _sample_dirichlet(concentration: Tensor) -> Tensor:
    from tinygrad_lite.distributions import Dirichlet

    return Dirichlet(concentration).sample()
