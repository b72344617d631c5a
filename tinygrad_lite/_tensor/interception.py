"""Putting a step in front of every public function, in a program that turns out to need one.

Each function keeps its identity and gets new code. So names that were imported earlier, the layers'
own calls and a user's table of functions all stay right, and other programs pay nothing.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any

_NAMESPACES = ("", ".nn.functional", ".linalg", ".special", ".fft")
_HOMES = ("ops.", "nn.functional.", "linalg", "special", "fft", "compat.out_arguments")
_CONSTRUCTORS = ("tensor", "as_tensor", "asarray")  # which PyTorch does not offer to overrides


@functools.cache
def _forwarding_code(cells: int) -> CodeType:
    """Return code that calls `_step`. It must have as many free variables as what it replaces."""
    names = ", ".join(f"cell{at}" for at in range(cells))
    scope: dict[str, Any] = {}
    exec(
        f"def outer({names}):\n"
        " def forward(*args, _step, **kwargs):\n"
        "  return _step(args, kwargs)\n"
        f"  [{names}]\n"
        " return forward.__code__",
        scope,
    )
    return scope["outer"](*range(cells))  # type: ignore[no-any-return]


@functools.cache
def intercept(step: Callable[..., Any]) -> None:
    """Turn calls of public functions into `step(function, original, args, kwargs)`."""
    spaces = [sys.modules.get(f"tinygrad_lite{path}") for path in _NAMESPACES]
    functions = {
        value
        for space in filter(None, spaces)
        for name, value in vars(space).items()
        if isinstance(value, FunctionType)
        and not (name.startswith("_") or name in _CONSTRUCTORS)
        and value.__globals__["__name__"].removeprefix("tinygrad_lite.").startswith(_HOMES)
    }
    for function in functions:
        code, cells = function.__code__, function.__closure__
        original = FunctionType(code, function.__globals__, None, function.__defaults__, cells)
        original.__kwdefaults__ = defaults = function.__kwdefaults__
        vars(function).setdefault("__wrapped__", original)  # for `inspect.signature`
        forward = functools.partial(step, function, original)
        function.__kwdefaults__ = {**(defaults or {}), "_step": forward}
        function.__code__ = _forwarding_code(len(code.co_freevars))
