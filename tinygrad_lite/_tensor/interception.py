"""Putting a step in front of every public function, in a program that turns out to need one.

A `__torch_function__` must see `torch.cat` itself, and few programs have one. A test in each
function would slow all the others. Wrappers put in the namespaces later would miss names that were
already imported, the layers' own calls, and an override's table of the functions that it handles.

So each function object stays, and its body is exchanged: a copy keeps the real `__code__`, and the
function gets code that calls the step. This happens once, and is never undone.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any

from tinygrad_lite.ops.signatures import bare_copy

_NAMESPACES = ("", ".nn.functional", ".linalg", ".special")
_HOMES = ("ops.", "nn.functional.", "compat.out_arguments")
_CONSTRUCTORS = ("tensor", "as_tensor", "asarray")  # which PyTorch does not offer to overrides

# A function's globals and closure cannot be replaced, so the step arrives as a keyword's default.
# Python also wants new code to have as many free variables as the old, hence the unreached line.
_FORWARDER = """
def outer({cells}):
    def forward(*args, _step, **kwargs):
        return _step(args, kwargs)
        [{cells}]
    return forward
"""


@functools.cache
def _forwarding_code(free_variables: int) -> CodeType:
    scope: dict[str, Any] = {}
    exec(_FORWARDER.format(cells=", ".join(f"cell{at}" for at in range(free_variables))), scope)
    code: CodeType = scope["outer"](*range(free_variables)).__code__
    return code


def _public_functions() -> set[FunctionType]:
    return {
        value
        for path in _NAMESPACES
        for name, value in vars(sys.modules[f"tinygrad_lite{path}"]).items()
        if isinstance(value, FunctionType)
        and not (name.startswith("_") or name in _CONSTRUCTORS)
        and value.__globals__["__name__"].removeprefix("tinygrad_lite.").startswith(_HOMES)
    }


@functools.cache
def intercept(step: Callable[..., Any]) -> None:
    """Turn calls of public functions into `step(function, original, args, kwargs)`."""
    for function in _public_functions():
        original = bare_copy(function)
        vars(function).setdefault("__wrapped__", original)  # for `inspect.signature`
        forward = functools.partial(step, function, original)
        function.__kwdefaults__ = {**(original.__kwdefaults__ or {}), "_step": forward}
        function.__code__ = _forwarding_code(len(original.__code__.co_freevars))
