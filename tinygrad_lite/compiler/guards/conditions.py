"""Conditions on Python's state, gathered one by one and then tested in a single expression."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Sequence
from types import CellType, CodeType
from typing import Any, NamedTuple

import numpy as np

# Equal values of these types serve alike. For any other, only the same object will do.
PLAIN = (type(None), int, float, complex, str, bytes, range, slice, type(...), np.generic)


def same(value: Any, recorded: Any) -> bool:
    """Tell whether code could not tell two values apart. `==` would take 1 for 1.0 and True."""
    if type(value) is not type(recorded):
        return False
    if isinstance(recorded, tuple):
        return len(value) == len(recorded) and all(map(same, value, recorded))
    return value is recorded or (isinstance(recorded, PLAIN) and repr(value) == repr(recorded))


@functools.lru_cache(maxsize=4096)
def _parsed(condition: str) -> CodeType:
    """Parse a condition. A function's recordings have most of theirs in common."""
    return compile(condition, "<guard>", "eval")


class Guard(NamedTuple):
    """What a condition is about, and where the call first depended on it."""

    subject: str
    line: str
    lasting: bool  # whether the call itself has to leave it true


class Guards:
    """Conditions as Python source over `args` and `kwargs`. Users' values appear only by name."""

    def __init__(self) -> None:
        self.line = ""  # for the conditions that are added next
        self._guards: dict[str, Guard] = {}
        self._pinned: set[str] = set()
        self._free: set[str] = set()
        self._last_broken: str | None = None
        # The floats in dicts and cells, with their holders, by the holder's identity and the key.
        self.floats: dict[tuple[int, Any], tuple[Any, float]] = {}
        self._names: dict[int, str] = {}
        self._namespace: dict[str, Any] = {"same": same}

    def name(self, value: Any) -> str:
        """Return the name under which conditions know an object."""
        if value is None or type(value) is bool:
            return repr(value)
        name = self._names.setdefault(id(value), f"_{len(self._names)}")
        self._namespace[name] = value
        return name

    def item(self, expression: str, key: Any) -> str:
        """Return the expression for an item. Equal indices or strings give the same one."""
        key = sys.intern(key) if type(key) is str else key
        return f"{expression}[{key if type(key) is int else self.name(key)}]"

    def require(self, condition: str, subject: str, lasting: bool = True) -> None:
        """Add a condition."""
        self._guards.setdefault(condition, Guard(subject, self.line, lasting))

    def free(self, expression: str) -> None:
        """Let an expression give any float, even if it is pinned later."""
        self._free.add(expression)
        self.require(f"type({expression}) is float", "a float's type")

    def place(self, holder: Any, key: Any) -> str:
        """Return the expression for what a mapping or a cell holds."""
        if type(holder) is CellType:
            return f"{self.name(holder)}.cell_contents"
        if hasattr(type(holder), "__missing__"):  # looking must not add an entry
            return f"{self.name(holder)}.get({self.name(key)})"
        return self.item(self.name(holder), key)

    def held(self, holder: Any, key: Any, value: Any, subject: str) -> None:
        """Require a mapping or a cell to go on holding this value."""
        if type(value) is float and type(holder) in (dict, CellType) and type(key) is str:
            self.floats.setdefault((id(holder), key), (holder, value))
        self.pin(self.place(holder, key), value, subject)

    def pin(self, expression: str, value: Any, subject: str) -> None:
        """Require an expression to go on giving this value."""
        if expression in self._free:
            return
        if expression in self._pinned and isinstance(value, PLAIN):
            return  # the call set it, as `eval()` does. The first pin checks that it is put back
        self._pinned.add(expression)
        name = self.name(value)
        if isinstance(value, (*PLAIN, tuple)) and value is not None and type(value) is not bool:
            self.require(f"({expression} is {name} or same({expression}, {name}))", subject)
        else:
            self.require(f"{expression} is {name}", subject)

    def entry(self, table: Any, key: Any, subject: str) -> None:
        """Require a mapping to keep its value for a key, or to go on having none."""
        if key not in table:
            self.require(f"{self.name(key)} not in {self.name(table)}", subject)
        else:
            self.held(table, key, table[key], subject)

    def contents(self, container: Any, subject: str) -> None:
        """Require a container to keep its items, in their order."""
        name = self.name(container)
        if isinstance(container, tuple | frozenset):
            return
        if not container:
            self.require(f"not {name}", subject)
        elif isinstance(container, dict):
            self.require(f"[*{name}] == {self.name([*container])}", subject)
            for key in container:
                self.entry(container, key, f"{subject}[{key!r}]" if type(key) is str else subject)
        elif isinstance(container, list):
            self.require(f"len({name}) == {len(container)}", subject)
            for index, item in enumerate(container):
                self.pin(f"{name}[{index}]", item, subject)
        else:
            self.require(f"same((*{name},), {self.name((*container,))})", subject)

    def broken(self, args: Any, kwargs: Any, only_lasting: bool = False) -> Guard | None:
        """Return the first guard that does not hold."""
        for condition, guard in self._guards.items():
            if (guard.lasting or not only_lasting) and not self._holds(condition, args, kwargs):
                self._last_broken = condition
                return guard
        return None

    def still_broken(self, args: Any, kwargs: Any) -> bool:
        """Tell quickly whether the guard that `broken` last found fails again."""
        return self._last_broken is not None and not self._holds(self._last_broken, args, kwargs)

    def _holds(self, condition: str, args: Any, kwargs: Any) -> bool:
        try:
            return bool(eval(_parsed(condition), self._namespace, {"args": args, "kwargs": kwargs}))
        except Exception:  # such as a key that has gone
            return False

    def loader(self, expressions: Sequence[str]) -> Callable[..., Any]:
        """Make `load(args, kwargs)`: the values of these expressions, or None if a guard fails."""
        code = f"""def load(args, kwargs):
            try:
                if {" and ".join(self._guards)}:
                    return [{", ".join(expressions)}]
            except Exception:
                return None"""
        scope = self._namespace.copy()
        exec(code, scope)
        load: Callable[..., Any] = scope["load"]
        return load
