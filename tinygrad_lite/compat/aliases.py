"""Answering imports of PyTorch with this library's modules."""

from __future__ import annotations

import importlib
import importlib.abc
import importlib.util
import re
import sys
from functools import cache, partial
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.compat import version
from tinygrad_lite.compat.names import TABLE
from tinygrad_lite.compat.not_planned import explain, missing_name
from tinygrad_lite.compat.stand_ins import Row

# Each entry covers its submodules too, and the longest match wins.
SERVED = {
    "torch": "tinygrad_lite",
    "torchvision": "tinygrad_lite.vision",  # unless the real one is installed
    "safetensors.torch": "tinygrad_lite.compat.safetensors",
}


def _within(name: str, package: str) -> bool:
    return f"{name}.".startswith(f"{package}.")


def our_name(name: str) -> str | None:
    """Return the name of the module that stands in for `name`, if that is one we serve."""
    alias = max((alias for alias in SERVED if _within(name, alias)), key=len, default=None)
    if alias == "torchvision" and _has_torchvision():
        return None
    return alias and SERVED[alias] + name.removeprefix(alias)


@cache
def _has_torchvision() -> bool:
    spec = PathFinder.find_spec("torchvision")
    return spec is not None and spec.origin is not None  # a bare folder of data is no package


def _exists(ours: str) -> bool:
    try:
        return ours in sys.modules or importlib.util.find_spec(ours) is not None
    except ModuleNotFoundError:  # nor does its parent
        return False


@cache
def _rows() -> dict[str, Row]:
    """Return the table by full names, with a row for each package above those it lists."""
    rows = {f"torch.{path}".rstrip("."): row for path, row in TABLE.items()}
    for name in list(rows):
        while name := name.rpartition(".")[0]:
            rows.setdefault(name, Row())
    return rows


class _Facade(ModuleType):
    """A module of `torch` that has a row in the table: ours, if there is one, and the row's names.

    It is a second object so that `tinygrad_lite` shows none of those. What a program sets on it is
    set on ours too, where the library's own calls see it.
    """

    __slots__ = ("_listed", "_ours", "_served", "_sources")

    def __init__(self, name: str) -> None:
        row, path = _rows()[name], name.partition(".")[2]
        ours = f"tinygrad_lite.{path}".rstrip(".")
        super().__init__(ours)
        own = [importlib.import_module(ours)] if _exists(ours) else []
        sources = own + [importlib.import_module(f"tinygrad_lite.{x}") for x in row.borrows]
        contents = row.contents(path)
        listed = set(contents).difference(*map(vars, own)).union(row.values)
        for source in reversed(sources):
            for key, value in vars(source).items():
                if not key.startswith("__") and f"{name}.{key}" not in _rows():
                    contents[key] = value
        contents.update(row.values)
        for slot, value in zip(self.__slots__, (listed, own, name, sources), strict=True):
            object.__setattr__(self, slot, value)
        spec = ModuleSpec(name, _FINDER, is_package=True)
        vars(self).update(contents, __spec__=spec, __path__=[], __package__=name)
        if own:
            vars(self).update(__file__=own[0].__file__, __doc__=own[0].__doc__)

    def __getattr__(self, name: str) -> Any:
        if f"{self._served}.{name}" in _rows():
            value = vars(self)[name] = importlib.import_module(f"{self._served}.{name}")
            return value
        if name == "__all__":
            ours = [getattr(module, "__all__", ()) for module in self._ours]
            return sorted({key for key in vars(self) if key[0] != "_"}.union(*ours))
        for source in () if name.startswith("__") else self._sources:
            if hasattr(source, name):  # it loads on demand, or came later
                return getattr(source, name)
        return missing_name(name, self.__name__)

    def __dir__(self) -> list[str]:
        return sorted({*vars(self), *self.__all__})

    def __setattr__(self, name: str, value: Any) -> None:
        for module in self._written_with(name):
            setattr(module, name, value)
        vars(self)[name] = value

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        for module in self._written_with(name):
            vars(module).pop(name, None)

    def _written_with(self, name: str) -> Any:
        listed = name in self._listed or f"{self._served}.{name}" in _rows()
        return [] if listed or name.startswith("__") else self._ours


class _Aliases(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Finds the served names. Each loads as a facade, or as the very module that stands in."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        ours = our_name(name)
        if ours is None or not (name in _rows() or _exists(ours)):
            return None
        return ModuleSpec(name, self, loader_state=ours, is_package=name in _rows())

    def exec_module(self, module: ModuleType) -> None:
        _load(module.__name__)

    def find_distributions(self, context: Any = None) -> list[Any]:
        return [version.distribution()] if getattr(context, "name", None) == "torch" else []


_FINDER = _Aliases()


def _load(served: str) -> None:
    """Put a module in `sys.modules`, since Python hands out whatever is left there."""
    ours = our_name(served) or ""
    sys.modules[served] = _Facade(served) if served in _rows() else importlib.import_module(ours)
    # Loaded submodules go in now, because importing one later would rebind it in its parent, over
    # any function of the same name.
    for name, loaded in list(sys.modules.items()):
        alias = served + name.removeprefix(ours)
        if _within(name, ours) and our_name(alias) == name and alias not in _rows():
            sys.modules[alias] = loaded
            vars(loaded).setdefault("__getattr__", partial(missing_name, owner=name))


def install() -> None:
    """Serve the names in `SERVED` for the rest of this process. Calling it again does nothing.

    A package named `torch` may call this as it is imported, and is then replaced.
    """
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)
    if "torch" in sys.modules and not isinstance(sys.modules["torch"], _Facade):
        _load("torch")


def explain_if_missing(error: BaseException) -> None:
    """Add the reason to one of Python's own errors, if it is about a name that we lack."""
    if isinstance(error, ModuleNotFoundError):
        if missing := our_name(error.name or ""):
            error.add_note(explain(missing))
    elif isinstance(error, ImportError) and error.name:
        owner = our_name(error.name) or error.name
        found = re.match(r"cannot import name '(\w+)'", str(error))
        if found and _within(owner, "tinygrad_lite"):
            error.add_note(explain(f"{owner}.{found[1]}"))
    elif isinstance(error, AttributeError) and isinstance(error.obj, Tensor):
        error.add_note(explain(f"Tensor.{error.name}"))
