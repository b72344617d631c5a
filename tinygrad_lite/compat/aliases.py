"""Answering imports of PyTorch with this library's modules."""

from __future__ import annotations

import importlib
import importlib.abc
import importlib.util
import re
import sys
from functools import partial
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.compat.not_planned import explain, missing_name

# Each entry covers its submodules too, and the longest match wins.
SERVED = {
    "torch": "tinygrad_lite",
    "torchvision": "tinygrad_lite.vision",
    "safetensors.torch": "tinygrad_lite.serialization.safetensors",
}


def _within(name: str, package: str) -> bool:
    return f"{name}.".startswith(f"{package}.")


def our_name(name: str) -> str | None:
    """Return the name of the module that stands in for `name`, if that is one we serve."""
    alias = max((alias for alias in SERVED if _within(name, alias)), key=len, default=None)
    return alias and SERVED[alias] + name.removeprefix(alias)


class _Aliases(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Finds the served names, and loads each as the very module that stands in for it."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        ours = our_name(name)
        if ours is None or importlib.util.find_spec(ours) is None:
            return None
        return ModuleSpec(name, self, loader_state=ours)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        ours = module.__spec__.loader_state
        importlib.import_module(ours)
        # Python hands out whatever is left in sys.modules. Loaded submodules go in now, because
        # importing one later would rebind it in its parent, over any function of the same name.
        for name, loaded in list(sys.modules.items()):
            alias = module.__name__ + name.removeprefix(ours)
            if _within(name, ours) and our_name(alias) == name:
                sys.modules[alias] = loaded
                vars(loaded).setdefault("__getattr__", partial(missing_name, owner=name))


def install() -> None:
    """Serve the names in `SERVED` for the rest of this process."""
    sys.meta_path.insert(0, _Aliases())


def explain_if_missing(error: BaseException) -> None:
    """Add the reason to one of Python's own errors, if it is about a name that we lack."""
    if isinstance(error, ModuleNotFoundError):
        if missing := our_name(error.name or ""):
            error.add_note(explain(missing))
    elif isinstance(error, ImportError) and _within(error.name or "", "tinygrad_lite"):
        if found := re.match(r"cannot import name '(\w+)'", str(error)):
            error.add_note(explain(f"{error.name}.{found[1]}"))
    elif isinstance(error, AttributeError) and isinstance(error.obj, Tensor):
        error.add_note(explain(f"Tensor.{error.name}"))
