"""Switches that each thread has for itself, such as whether gradients are recorded."""

from __future__ import annotations

import contextvars
import functools
import inspect
import threading
from collections.abc import Callable, Generator
from typing import TYPE_CHECKING, Any, ParamSpec, Self, TypeVar, cast, overload

import numpy as np

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class _Mode(threading.local):
    def __init__(self) -> None:
        self.grad_enabled = True
        self.outer_grad_modes: list[bool] = []
        self.observers: tuple[Any, ...] = ()  # see `observers`
        # Called once each, when the next backward pass has filled in every `grad`.
        self.after_backward: dict[int, Callable[[], None]] = {}


mode = _Mode()

# NumPy keeps its warning settings in a context variable. `quiet().run(f, ...)` calls f with
# overflow and NaN allowed in silence, at a tenth of the cost of `np.errstate`.
_silent_context = contextvars.Context()
_silent_context.run(np.seterr, all="ignore")
quiet = _silent_context.copy


def is_grad_enabled() -> bool:
    """Tell whether this thread records operations for gradients."""
    return mode.grad_enabled


class _GradMode:
    """A context manager and decorator. It keeps no state, so threads may share one."""

    enabled: bool

    def __enter__(self) -> None:
        mode.outer_grad_modes.append(mode.grad_enabled)
        mode.grad_enabled = self.enabled

    def __exit__(self, *exception: object) -> None:
        mode.grad_enabled = mode.outer_grad_modes.pop()

    def __call__(self, function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        scope = _GradMode()
        scope.enabled = self.enabled

        def call(*args: Any, **kwargs: Any) -> Any:
            with scope:
                return function(*args, **kwargs)

        def generate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            # The mode must not leak to the consumer while the generator is suspended.
            generator: Any = function(*args, **kwargs)
            resume, message = generator.send, None
            while True:
                try:
                    with scope:
                        item = resume(message)
                except StopIteration as stop:
                    return stop.value
                try:
                    resume, message = generator.send, (yield item)
                except BaseException as error:
                    resume, message = generator.throw, error

        wrapper = generate if inspect.isgeneratorfunction(function) else call
        return cast("Callable[Arguments, Result]", functools.wraps(function)(wrapper))


class _BareDecorator(_GradMode):
    """Also serves as a decorator without parentheses. Mypy sees that only without `__init__`."""

    @overload
    def __new__(cls, function: Callable[Arguments, Result], /) -> Callable[Arguments, Result]: ...  # type: ignore[misc]
    @overload
    def __new__(cls, mode: bool = True) -> Self: ...
    def __new__(cls, mode: Any = True) -> Any:
        return cls()(mode) if callable(mode) else object.__new__(cls)


class no_grad(_BareDecorator):
    """Stop recording operations, in a `with` block or a decorated function.

    Results then have no history, which saves time and memory in evaluation, and parameters may be
    updated in place. It affects only this thread.

    >>> x = torch.ones(1, requires_grad=True)
    >>> with torch.no_grad():
    ...     print((x * 2).requires_grad)
    False
    """

    if not TYPE_CHECKING:

        def __init__(self) -> None:
            self.enabled = False


class enable_grad(_BareDecorator):
    """Record operations again, inside `no_grad`."""

    if not TYPE_CHECKING:

        def __init__(self) -> None:
            self.enabled = True


class inference_mode(_BareDecorator):
    """Stop recording operations as `no_grad` does, or with `mode=False` record them again.

    >>> x = torch.ones(1, requires_grad=True)
    >>> with torch.inference_mode():
    ...     print((x * 2).requires_grad)
    False
    """

    if not TYPE_CHECKING:

        def __init__(self, mode: bool = True) -> None:
            self.enabled = not mode


class set_grad_enabled(_GradMode):
    """Turn recording on or off: from now on, or for a `with` block or decorated function."""

    def __init__(self, mode: bool) -> None:
        self.enabled = bool(mode)
        self._previous = _swap(self.enabled)

    def __enter__(self) -> None:
        _swap(self._previous)
        super().__enter__()

    def __call__(self, function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        """Decorate a function, undoing what construction did."""
        _swap(self._previous)
        return super().__call__(function)


def _swap(enabled: bool) -> bool:
    previous, mode.grad_enabled = mode.grad_enabled, enabled
    return previous
