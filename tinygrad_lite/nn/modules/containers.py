"""Modules that hold other modules."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, KeysView
from typing import Any, Self

from tinygrad_lite.nn.modules.module import Module
from tinygrad_lite.nn.modules.sequence import ModuleSequence
from tinygrad_lite.nn.modules.sequential import Sequential

__all__ = ["ModuleDict", "ModuleList", "Sequential"]


class ModuleList(ModuleSequence):
    """A list whose modules are registered, so that their parameters are found.

    Shapes: none, as it is not called. Index it or loop over it in your own `forward`.

    >>> list(nn.ModuleList([nn.Linear(2, 2), nn.Linear(2, 1, bias=False)]).state_dict())
    ['0.weight', '0.bias', '1.weight']
    """

    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        super().__init__()
        self.extend(() if modules is None else modules)

    def _sliced(self, part: slice) -> Self:
        return type(self)(list(self)[part])

    def __add__(self, other: Iterable[Module]) -> ModuleList:
        return ModuleList([*self, *other])

    def _child_lines(self) -> list[str]:
        lines, first = [], 0
        for text, run in itertools.groupby(map(repr, self)):
            count = len(list(run))
            label = f"({first}-{first + count - 1}): {count} x" if count > 1 else f"({first}):"
            lines.append(f"{label} {text}")
            first += count
        return lines


class Keyed(Module):
    """The part of a dict's behaviour that the containers share. Each key is an attribute too.

    It is no `Mapping`, because modules are compared and hashed by identity.
    """

    def _names(self) -> dict[str, Any]:
        raise NotImplementedError

    def __setitem__(self, key: str, value: Any) -> None:
        raise NotImplementedError

    def __getitem__(self, key: str) -> Any:
        if key not in self._names():
            raise KeyError(key)
        return getattr(self, key)

    def __delitem__(self, key: str) -> None:
        self.pop(key)

    def __len__(self) -> int:
        return len(self._names())

    def __iter__(self) -> Iterator[str]:
        return iter(self._names())

    def __contains__(self, key: object) -> bool:
        return key in self._names()

    def keys(self) -> KeysView[str]:
        """Return the keys, in the order in which they were added."""
        return self._names().keys()

    def values(self) -> list[Any]:
        """Return the values."""
        return [self[key] for key in self]

    def items(self) -> list[tuple[str, Any]]:
        """Return pairs of a key and its value."""
        return [(key, self[key]) for key in self]

    def update(self, entries: Any) -> None:
        """Add or replace entries, from a mapping or from pairs."""
        for key, value in dict(entries).items():
            self[key] = value

    def pop(self, key: str) -> Any:
        """Remove and return a value."""
        value = self[key]
        delattr(self, key)
        return value

    def clear(self) -> None:
        """Remove all entries."""
        for key in list(self):
            del self[key]


class ModuleDict(Keyed):
    """A dict whose modules are registered, so that their parameters are found.

    Shapes: none, as it is not called. Pick a module by its key in your own `forward`.

    >>> list(nn.ModuleDict({"head": nn.Linear(2, 1)}).state_dict())
    ['head.weight', 'head.bias']
    """

    def __init__(self, modules: Any = None) -> None:
        super().__init__()
        if modules is not None:  # a subclass's `update` may mean something else
            self.update(modules)

    def _names(self) -> dict[str, Any]:
        return self._modules

    def __setitem__(self, key: str, module: Module | None) -> None:
        self.add_module(key, module)
