"""What `help()`, `pickle` and `typing.get_type_hints` read from the public functions."""

from __future__ import annotations

import sys
from operator import attrgetter
from types import FunctionType
from typing import Any

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import graph, hooks, state
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.ops.signatures import spelled_out

_NAMESPACES = ("", ".linalg", ".special", ".nn.functional")
_BENEATH_TENSOR = tuple(f"tinygrad_lite.{x}." for x in ("core", "ops", "_tensor", "nn.functional"))


def _is_found_by_name(function: FunctionType) -> bool:
    try:
        return attrgetter(function.__qualname__)(sys.modules[function.__module__]) is function
    except AttributeError:
        return False


def _name_functions(members: dict[str, Any], module: str, prefix: str, named: set[Any]) -> None:
    for name, function in members.items():
        is_private = name.startswith("_") and not name.endswith("__")
        if type(function) is not FunctionType or is_private or function in named:
            continue
        named.add(function)
        if members.get(function.__name__) is not function:
            function.__name__ = function.__qualname__ = name
        if not _is_found_by_name(function):
            function.__module__, function.__qualname__ = module, prefix + function.__name__
        if function.__annotations__.get("options") == "Unpack[Options]":
            spelled_out(function)


def publish() -> None:
    """Give each function a name under which it is public, and let its annotations be resolved."""
    named: set[Any] = set()
    for path in _NAMESPACES:
        module = f"tinygrad_lite{path}"
        _name_functions(vars(sys.modules[module]), module, "", named)
    methods = {name: x for kind in reversed(Tensor.__mro__) for name, x in vars(kind).items()}
    _name_functions(methods, "tinygrad_lite", "Tensor.", named)

    # These modules import the names for type checkers only, as they are loaded before them.
    vars(state).update(Array=Array, Edge=graph.Edge, Node=graph.Node, Hooks=hooks.Hooks)
    for name, loaded in list(sys.modules.items()):
        if name.startswith(_BENEATH_TENSOR):
            vars(loaded).setdefault("Tensor", Tensor)
