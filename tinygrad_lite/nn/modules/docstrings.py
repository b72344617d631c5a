"""Showing a function's mathematics in the `help()` of the modules that call it."""

from __future__ import annotations

import inspect
import textwrap
from collections.abc import Callable
from typing import Any, TypeVar

Class = TypeVar("Class", bound=type)


def _parts(documented: Any) -> tuple[str, str, str]:
    """Cut a docstring into its description, its shapes and its example. Any may be empty."""
    rest, prompt, example = inspect.cleandoc(documented.__doc__ or "").partition(">>> ")
    description, heading, shapes = rest.partition("Shapes:")
    return description.strip(), (heading + shapes).strip(), prompt + example


def explained_by(*sources: Any) -> Callable[[Class], Class]:
    """Add the descriptions of base classes and functions to a class's, ahead of its example.

    A class that states no shapes gets those of the first source that does.
    """

    def extend(cls: Class) -> Class:
        if cls.__doc__:  # `python -OO` drops them all
            description, shapes, example = _parts(cls)
            for source in sources:
                text, its_shapes, _ = _parts(source)
                if not isinstance(source, type):
                    text = f"From `F.{source.__name__}`:\n{textwrap.indent(text, '  ')}"
                description, shapes = f"{description}\n\n{text}", shapes or its_shapes
            cls.__doc__ = f"{description}\n\n{shapes}\n\n{example}"
        return cls

    return extend
