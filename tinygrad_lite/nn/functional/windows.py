"""What pooling and interpolation share: reading their options, and differentiating their sums."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

from tinygrad_lite.core.op import Op

Ints = int | Sequence[int]


def per_axis(name: str, option: Any, rank: int) -> tuple[int, ...]:
    """Read an option that is one integer for all of `rank` axes, or one for each."""
    if type(option) is int:
        return (option,) * rank
    try:
        numbers = tuple(map(operator.index, option if isinstance(option, Sequence) else [option]))
    except TypeError:
        raise TypeError(f"{name} must be an int or a sequence of ints, got {option!r}") from None
    if len(numbers) not in (1, rank):
        raise RuntimeError(f"{name} must be one int, or one for each of {rank} axes, got {option}")
    return numbers * (rank // len(numbers))


def summing(name: str) -> Op:
    """Make an op of (x, grid) that returns the weighted sum of each window."""
    op: Op = Op(
        name,
        lambda x, grid: grid.weighted_sums(x),
        [lambda grad, grid: op(grad, grid.transposed)],
    )
    return op
