"""Shapes and examples in `help()`, for functions that are made by another and so have no `def`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

SAME_SHAPE = "(*) -> (*)."
BROADCAST = "the two broadcast, so (A, 1) and (B,) -> (A, B)."
REDUCED = "(A, B) -> (A,) for dim 1, (A, 1) with `keepdim`, or () with no dim."
FROM_SIZES = "sizes A and B, one by one or in a tuple -> (A, B)."


def add_help(function: Callable[..., Any], shapes: str, example: str, shown: str) -> None:
    """End a docstring with shapes, and with a line of code and what Python shows for it."""
    function.__doc__ = f"{function.__doc__}\n\nShapes: {shapes}\n\n>>> {example}\n{shown}"
