"""Reading the options of convolution, pooling and interpolation."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

Ints = int | Sequence[int]
Result = TypeVar("Result")


def per_axis(name: str, option: Any, rank: int, least: int | None = None) -> tuple[int, ...]:
    """Read an option that is one integer for all of `rank` axes, or one for each."""
    try:
        numbers = tuple(map(operator.index, option if isinstance(option, Sequence) else [option]))
    except TypeError:
        raise TypeError(f"{name} must be an int or a sequence of ints, got {option!r}") from None
    if len(numbers) not in (1, rank):
        raise RuntimeError(f"{name} must be one int, or one for each of {rank} axes, got {option}")
    if least is not None and min(numbers) < least:
        raise RuntimeError(f"{name} must be at least {least}, got {option}")
    return numbers * (rank // len(numbers))


def _frozen(option: Any) -> Any:
    if hasattr(option, "tolist"):
        option = option.tolist()
    return tuple(map(_frozen, option)) if isinstance(option, tuple | list) else option


def cached(read: Callable[..., Result]) -> Callable[..., Result]:
    """Cache a function of shapes and options, so that a plan can know its result by identity."""

    @functools.lru_cache(maxsize=1024, typed=True)
    def read_once(*options: Any) -> Result:
        items = [x for option in options for x in (option if type(option) is tuple else [option])]
        if any(hasattr(item, "tolist") for item in items):
            raise TypeError("a tensor may change, and so is no key")
        return read(*options)

    def call(*options: Any) -> Result:
        try:
            return read_once(*options)
        except TypeError:  # an option is a list or a tensor, or else it is wrong and raises again
            options = _frozen(options)
        return read_once(*options)

    return call
