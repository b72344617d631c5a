"""A compiled module."""

from __future__ import annotations

from typing import Any

from tinygrad_lite.compiler.compiled import Compiled
from tinygrad_lite.nn import Module


class CompiledModule(Module):
    """Holds a module as `_orig_mod`, as in PyTorch, and shares its attributes."""

    def __init__(self, module: Module, fullgraph: bool) -> None:
        super().__init__()
        self.training = module.training
        self._compiled = Compiled(module, fullgraph)
        self._orig_mod = module

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Call the module."""
        return self._compiled(*args, **kwargs)

    def __len__(self) -> int:
        return len(self._orig_mod)

    def __bool__(self) -> bool:
        return bool(self._orig_mod)

    def __iter__(self) -> Any:
        return iter(self._orig_mod)

    def __getitem__(self, key: Any) -> Any:
        return self._orig_mod[key]  # type: ignore[index]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "_orig_mod":  # copying probes before it is set
            raise AttributeError(name)
        module = self._orig_mod
        return getattr(module, name)

    def __delattr__(self, name: str) -> None:
        delattr(self._orig_mod, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if "_orig_mod" not in vars(self) or name == "training":
            super().__setattr__(name, value)
        if name != "_orig_mod" and "_orig_mod" in vars(self):
            setattr(self._orig_mod, name, value)
