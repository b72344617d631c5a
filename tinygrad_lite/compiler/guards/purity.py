"""The lists of what is known to depend on its arguments alone. Anything else has to be watched."""

from __future__ import annotations

import functools
import os
import sys
import types
from collections import OrderedDict, defaultdict, deque
from collections.abc import Mapping
from typing import Any, Generic

import numpy as np

PACKAGE = __name__.partition(".")[0]
CONTAINERS = (tuple, frozenset, list, set, deque, dict, OrderedDict, defaultdict)


def words(text: str) -> frozenset[str]:
    """Return the names in a text."""
    return frozenset(text.split())


# With these, code can read attributes that it does not name.
REFLECTIVE = words("""getattr hasattr setattr delattr vars attrgetter methodcaller format format_map
    __dict__ __getattribute__ __reduce__ __reduce_ex__ __getstate__""")
WRITERS = words("__setattr__ __delattr__")  # and with these it can only write them
# Attributes that lead into the interpreter, to a file, or to a tensor's memory.
_INTERNALS = (types.FunctionType, types.GeneratorType, types.TracebackType, types.CellType)
OPAQUE = words("__subclasses__ tofile dump ctypes _array _version") | {
    name
    for kind in _INTERNALS
    for name, member in vars(kind).items()
    if isinstance(member, types.GetSetDescriptorType | types.MemberDescriptorType)
} - words("__name__ __qualname__ __module__ __doc__ __dict__")

_DEPENDENCIES = (PACKAGE, "numpy", "scipy", "llvmlite", "threadpoolctl")
_STANDARD_FOLDER = os.path.dirname(os.__file__)
# Packages that nobody patches. Where only some native functions are pure, those are listed.
_TRUSTED = {PACKAGE} | words("""builtins numpy math cmath operator itertools functools collections
    typing types abc heapq bisect""")
_PURE_NATIVES = {
    "builtins": REFLECTIVE
    | words("""abs all any ascii bin callable chr divmod hex isinstance issubclass
        iter len locals max min next oct ord pow repr round sorted sum"""),
    "numpy": words("""arange array asanyarray asarray ascontiguousarray asfortranarray empty
        frombuffer fromiter promote_types zeros"""),
}
_NUMPY_MATHEMATICS = words("""linalg fft polynomial _methods _dtype einsumfunc fromnumeric
    function_base getlimits multiarray numeric numerictypes shape_base _arraypad_impl
    _arraysetops_impl _function_base_impl _histograms_impl _index_tricks_impl _nanfunctions_impl
    _polynomial_impl _shape_base_impl _stride_tricks_impl _twodim_base_impl _type_check_impl
    _ufunclike_impl""")
_TRANSPARENT = {object, Generic, types.SimpleNamespace, np.ndarray, *CONTAINERS}


def origin(namespace: Mapping[str, Any]) -> str:
    """Name the module of Python, this library or a dependency that has these globals, if any.

    A user's `wave.py` has a standard name, so the file's location decides.
    """
    get = namespace.get
    return _origin(str(get("__name__")), str(get("__file__")), get("__spec__") is not None)


@functools.lru_cache(maxsize=4096)
def _origin(name: str, path: str, has_spec: bool) -> str:
    package = name.partition(".")[0]
    if package in _DEPENDENCIES:
        folders = tuple(getattr(sys.modules.get(package), "__path__", ()))
        return name if path.startswith(folders) else ""
    if package not in sys.stdlib_module_names:
        return ""
    if path.endswith((".py", ".pyc")):  # `_collections_abc.py` calls itself `collections.abc`
        start = os.path.join(_STANDARD_FOLDER, "")
        return name if path.startswith((start + package, f"{start}_{package}")) else ""
    return name if has_spec else ""


def home(value: Any) -> str:
    """Return the `origin` of a module, class or function."""
    if isinstance(value, types.FunctionType):  # `functools.wraps` copies `__module__`
        return origin(value.__globals__)
    if not isinstance(value, types.ModuleType):
        value = sys.modules.get(str(getattr(value, "__module__", None)))
    return origin(getattr(value, "__dict__", {}))


def is_trusted(value: Any) -> bool:
    """Tell whether a module, class or function can be taken to stay as it is."""
    name = home(value)
    if isinstance(value, type) and not _is_native(value):  # `exec` gives classes a false home
        if getattr(sys.modules.get(name), value.__name__, None) is not value:
            return False
    return name.partition(".")[0].lstrip("_") in _TRUSTED and not name.startswith("numpy.random")


def only_computes(module: str) -> bool:
    """Tell whether the functions of this `origin` need no watching."""
    if module.startswith("numpy."):
        return not _NUMPY_MATHEMATICS.isdisjoint(module.split("."))
    return module == "typing"


@functools.lru_cache(maxsize=256)
def _is_native(kind: type) -> bool:
    methods = (types.WrapperDescriptorType, types.MethodDescriptorType)
    return any(isinstance(x, methods) and x.__objclass__ is kind for x in vars(kind).values())


def hides_state(kind: type) -> bool:
    """Tell whether instances keep something in C, as an iterator, a file or a lock does."""
    return any(_is_native(base) for base in kind.__mro__ if base not in _TRANSPARENT)


def is_understood(code: Any) -> bool:
    """Tell whether a module, class or function is known to be pure, or has lines to watch."""
    if isinstance(code, types.ModuleType | types.FunctionType):
        return True
    if isinstance(code, type):
        return all(is_trusted(base) for base in code.__mro__ if _is_native(base))
    listed = _PURE_NATIVES.get(home(code).partition(".")[0])
    is_dispatcher = type(code) is type(np.sum)  # which goes on to lines of Python, or computes
    return is_trusted(code) and (listed is None or is_dispatcher or code.__name__ in listed)


def has_only_pure_members(module: types.ModuleType) -> bool:
    """Tell whether a trusted module's functions may be looked up by a computed name."""
    return home(module).partition(".")[0] not in _PURE_NATIVES
