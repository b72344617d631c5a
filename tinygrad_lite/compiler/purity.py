"""Telling which objects have all their state where Python can see it."""

from __future__ import annotations

import sys
import types
from collections import OrderedDict, defaultdict, deque
from typing import Any, Generic

import numpy as np

PACKAGE = __name__.partition(".")[0]
CONTAINERS = (tuple, frozenset, list, set, deque, dict, OrderedDict, defaultdict)

# With these, code can read attributes that it does not name.
REFLECTIVE = {"getattr", "hasattr", "setattr", "delattr", "vars", "attrgetter", "methodcaller"}
REFLECTIVE |= {"__dict__", "__getattribute__", "__reduce_ex__", "__getstate__"}

# Packages that nobody patches, and whose functions depend on their arguments alone.
_TRUSTED = {PACKAGE, "builtins", "math", "cmath", "numpy", "operator", "itertools", "functools"}
_TRUSTED |= {"collections", "typing", "types", "abc", "heapq", "bisect"}
_EXCEPTIONS = {
    "print",
    "input",
    "open",
    "breakpoint",
    "eval",
    "exec",
    "globals",
    "id",
    "__import__",
}
_EXCEPTIONS |= {"load", "loadtxt", "genfromtxt", "fromfile", "memmap", "save", "savez", "savetxt"}
_TRANSPARENT = {object, Generic, types.SimpleNamespace, np.ndarray, *CONTAINERS}


def home(value: Any) -> str:
    """Return the name of a module, or of the one that a class or function comes from."""
    is_module = isinstance(value, types.ModuleType)
    return str(value.__name__ if is_module else getattr(value, "__module__", None))


def is_trusted(value: Any) -> bool:
    """Tell whether a module, class or function can be taken to stay as it is."""
    name = home(value)
    if isinstance(value, type) and not _is_native(value):  # `exec` gives classes a false home
        if getattr(sys.modules.get(name), value.__name__, None) is not value:
            return False
    return name.partition(".")[0].lstrip("_") in _TRUSTED and not name.startswith("numpy.random")


def _is_native(kind: type) -> bool:
    methods = (types.WrapperDescriptorType, types.MethodDescriptorType)
    return any(isinstance(x, methods) and x.__objclass__ is kind for x in vars(kind).values())


def hides_state(kind: type) -> bool:
    """Tell whether instances keep something in C, as an iterator, a file or a lock does."""
    return any(_is_native(base) for base in kind.__mro__ if base not in _TRANSPARENT)


def is_impure(code: Any) -> bool:
    """Tell whether using a module, class or function may do what watching its lines would miss."""
    if home(code).startswith("numpy.random"):
        return True
    if is_trusted(code):
        return getattr(code, "__name__", "") in _EXCEPTIONS
    if isinstance(code, type):
        return any(_is_native(base) and not is_trusted(base) for base in code.__mro__)
    return not isinstance(code, types.ModuleType | types.FunctionType)
