"""Guarding the Python state that a call can reach, just before it does.

An object is *old* if it was there before the call. Following a read guards each link from an old
object. The value at its end may go anywhere, so it is *visited*: a container is guarded whole, and
any other object on every attribute that the call names without showing on what.
"""

from __future__ import annotations

import contextlib
import enum
import functools
import types
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.compiler.guards import purity
from tinygrad_lite.compiler.guards.conditions import PLAIN, Guards
from tinygrad_lite.compiler.guards.externals import Externals
from tinygrad_lite.compiler.guards.purity import (
    CONTAINERS,
    PACKAGE,
    REFLECTIVE,
    WRITERS,
    is_trusted,
)
from tinygrad_lite.compiler.guards.reads import Link

_MOST_ITEMS, _MOST_ARRAY_BYTES = 10_000, 1 << 16
_MISSING = object()
_FIELD = type(vars(Link)["key"])  # of a named tuple
_CHANGELESS = (*PLAIN, enum.Enum, np.dtype, np.ufunc, types.NotImplementedType, _FIELD)
# Their objects, such as dtypes and generators, have nothing for a call to read.
_SEALED_PARTS = (f"{PACKAGE}.core", f"{PACKAGE}.ops", f"{PACKAGE}.kernels")
_WRAPPERS: dict[type, tuple[str, ...]] = {
    types.MethodType: ("__self__", "__func__"),
    types.MethodWrapperType: ("__self__",),
    functools.partial: ("func", "args", "keywords"),
    property: ("fget", "fset"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
}


class UnguardableError(Exception):
    """Says what the call does, in words that follow "it"."""


def _classes(owner: Any) -> tuple[type, ...]:
    return (owner if isinstance(owner, type) else type(owner)).__mro__


def _own(owner: Any) -> dict[str, Any] | None:
    """Return the attributes of an instance, a module or a function."""
    return None if isinstance(owner, type) or not type(owner).__dictoffset__ else vars(owner)


class Reach:
    """Adds guards as the watcher reports reads. What it cannot guard, it raises."""

    def __init__(self, guards: Guards, externals: Externals) -> None:
        self._guards, self._externals = guards, externals
        self.old: dict[int, Any] = {}
        self._visited: set[int] = set()
        self._owners: list[Any] = []  # the visited objects that have attributes
        self._tables: dict[type, Any] = {}
        self._names: set[str] = set()
        self._uncalled: defaultdict[int, list[types.FunctionType]] = defaultdict(list)
        self._known_code: set[int] = set()  # of old functions, and of those that the call defines
        self._cells: defaultdict[str, list[types.CellType]] = defaultdict(list)

    def _table(self, kind: type) -> Any:
        """Return `vars(kind)` as the same object each time, so that no guard is made twice."""
        return self._tables.setdefault(kind, vars(kind))

    def follow(self, value: Any, links: Sequence[Link], subject: str, old: bool) -> None:
        """Guard a read that starts at `value`."""
        for at, (is_attribute, key) in enumerate(links):
            if old := old or id(value) in self.old:
                self.old[id(value)] = value
            found = _MISSING
            is_proxy = not old and purity.hides_state(type(value))  # such as `super()`
            if is_attribute and key == "__dict__" and not is_proxy:
                self.every_attribute(value)
            elif is_attribute and (key in REFLECTIVE or key in WRITERS or is_proxy):
                self.name(key)
            elif is_attribute:
                found = self._attribute(value, key, old)
            elif type(value) is dict and key in value:
                found = value[key]
                if old:
                    self._guards.entry(value, key, f"{subject}[{key!r}]")
            if found is _MISSING:  # what it gives is up to code that gets the whole object
                for link in links[at + 1 :]:
                    if link.is_attribute:
                        self.name(link.key)
                break
            value, subject = found, key if is_attribute else f"{subject}[{key!r}]"
        if old or id(value) in self.old:
            self.visit(value, subject)

    def _attribute(self, owner: Any, name: str, old: bool) -> Any:
        """Guard an attribute. Return it if it is the object's own, and visit it if a class's."""
        guards, own = self._guards, _own(owner)
        if old:
            self._class_of(owner)
        if own is not None:
            is_constant = isinstance(owner, types.ModuleType) and is_trusted(owner)
            is_method = isinstance(owner, Tensor) and name not in own and hasattr(Tensor, name)
            if old and not (is_constant or is_method):
                guards.entry(own, name, name)
            elif isinstance(owner, Tensor) and not (is_method or name in own):
                self._externals.without_attribute(owner, name)
            if name in own and not hasattr(getattr(type(owner), name, None), "__set__"):
                return own[name]
        for kind in _classes(owner):  # all of them, as `super` may pass over the first
            member = self._table(kind).get(name, _MISSING)
            if is_trusted(kind):
                # A switch, such as whether distributions validate, or a layer that may be patched.
                if type(member) is bool or (name == "forward" and member is not _MISSING):
                    guards.entry(self._table(kind), name, name)
            elif isinstance(member, types.MemberDescriptorType) and not isinstance(owner, type):
                value = getattr(owner, name, _MISSING)
                if old:
                    arguments = ", ".join(map(guards.name, (owner, name, _MISSING)))
                    guards.pin(f"getattr({arguments})", value, name)
                return value
            elif old or id(kind) in self.old:
                guards.entry(self._table(kind), name, name)
                self.visit(member, name)
        return _MISSING

    def _class_of(self, owner: Any) -> None:
        if not isinstance(owner, type | types.ModuleType | types.FunctionType | Tensor):
            if type(owner) not in CONTAINERS:
                self._guards.pin(f"type({self._guards.name(owner)})", type(owner), "a class")
                if (own := _own(owner)) is not None:  # which other guards look into directly
                    self._guards.pin(f"{self._guards.name(owner)}.__dict__", own, "an attribute")

    def name(self, name: str) -> None:
        """Guard an attribute on every visited object, now and from now on."""
        if name not in self._names:
            self._names.add(name)
            for owner in list(self._owners):
                self._if_present(owner, name)

    def _if_present(self, owner: Any, name: str) -> None:
        if name in REFLECTIVE:
            self.every_attribute(owner)
        elif name in WRITERS:
            if not isinstance(owner, types.ModuleType):
                self._guards.contents(_own(owner) or (), "an attribute")
        elif name in (_own(owner) or ()) or any(
            name in self._table(kind) for kind in _classes(owner)
        ):
            self.visit(self._attribute(owner, name, old=True), name)

    def every_attribute(self, owner: Any) -> None:
        """Guard all the attributes that an object has from before the call."""
        if isinstance(owner, types.ModuleType) and is_trusted(owner):
            if not purity.has_only_pure_members(owner):
                raise UnguardableError(f"looks up a computed name in {owner.__name__}")
            return
        old = id(owner) in self.old
        tables = [self._table(kind) for kind in _classes(owner) if not is_trusted(kind)]
        for name in [name for table in ((old and _own(owner)) or (), *tables) for name in table]:
            if not name.startswith(("__", "_abc_")) and name not in REFLECTIVE:
                found = self._attribute(owner, name, old)
                self.visit(found if old else None, name)

    def knows(self, code: types.CodeType) -> bool:
        """Tell whether the call has read or defined a function with this code."""
        return id(code) in self._known_code

    def called(self, code: types.CodeType) -> None:
        """Take in the defaults and the closures of the old functions that have this code."""
        if not self.knows(code) and {*code.co_freevars} - {"__class__"}:
            raise UnguardableError(f"calls {code.co_name}, whose closure cannot be found")
        self._known_code.update(id(x) for x in code.co_consts if isinstance(x, types.CodeType))
        for function in self._uncalled.pop(id(code), ()):
            if not is_trusted(function):  # a notebook's autoreload swaps code in place
                self._guards.pin(f"{self._guards.name(function)}.__code__", code, code.co_name)
                for part in ("__defaults__", "__kwdefaults__"):
                    if (defaults := getattr(function, part)) is not None:
                        expression = f"{self._guards.name(function)}.{part}"
                        self._guards.pin(expression, defaults, "a default argument")
            self.visit((function.__defaults__, function.__kwdefaults__), "a default argument")
            for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
                self._cells[name].append(cell)

    def cell(self, name: str) -> list[Any]:
        """Guard the closure variables of this name, and return their values."""
        values = []
        for cell in self._cells[name]:
            with contextlib.suppress(ValueError):  # an empty cell
                values.append(cell.cell_contents)
                self._guards.held(cell, name, values[-1], name)
        return values

    def visit(self, value: Any, subject: str) -> None:
        """Guard an old value against all that the call could do with it."""
        kind = type(value)
        if id(value) in self._visited or kind is object or isinstance(value, _CHANGELESS):
            return
        self._visited.add(id(value))
        self.old[id(value)] = value
        bound_to = value.__self__ if kind is types.BuiltinFunctionType else None
        if kind in _WRAPPERS:
            for part in _WRAPPERS[kind]:
                self.visit(getattr(value, part), subject)
        elif not isinstance(bound_to, types.ModuleType | None):
            self.visit(bound_to, subject)
        elif isinstance(value, types.ModuleType | type) or (
            callable(value) and purity.hides_state(kind)
        ):
            self._visit_code(value, getattr(value, "__name__", subject))
        elif purity.hides_state(kind):
            raise UnguardableError(
                f"uses {subject}, a {kind.__name__} whose state cannot be watched"
            )
        elif not purity.home(kind).startswith(_SEALED_PARTS):
            self._visit_contents(value, subject)
            if kind not in CONTAINERS:
                self._adopt(value)

    def _visit_code(self, code: Any, name: str) -> None:
        if not purity.is_understood(getattr(code, "__objclass__", code)):
            raise UnguardableError(f"uses {name}, which may have effects or state outside the call")
        if isinstance(code, types.FunctionType):
            self._uncalled[id(code.__code__)].append(code)
            self._known_code.add(id(code.__code__))
            self._owners.append(code)
            for attribute in self._names & vars(code).keys():
                self._if_present(code, attribute)
            self.visit(vars(code).get("__wrapped__"), name)
        elif isinstance(code, types.ModuleType) or not is_trusted(code):
            self._adopt(code)
        elif not REFLECTIVE.isdisjoint({name, type(code).__name__}):
            self.name("__dict__")

    def _adopt(self, owner: Any) -> None:
        """Guard the attributes of a visited object that the call has named, or will."""
        self._owners.append(owner)
        self._class_of(owner)
        for kind in _classes(owner):
            if not is_trusted(kind):
                self._size_of(self._table(kind), kind)
                # Special methods, and a Function's, are called without being named.
                for name, member in self._table(kind).items():
                    if isinstance(member, types.FunctionType | staticmethod | classmethod):
                        if name.startswith("__") or isinstance(member, staticmethod):
                            self._guards.entry(self._table(kind), name, name)
                        self.visit(member, name)
        own = _own(owner)
        is_constant = isinstance(owner, types.ModuleType) and is_trusted(owner)
        if own is not None and not (is_constant or isinstance(owner, Tensor)):
            self._size_of(own, type(owner))
            self.visit(own.get("__wrapped__"), "a wrapped function")
        for name in list(self._names):
            self._if_present(owner, name)

    def _size_of(self, attributes: Any, kind: type) -> None:
        condition = f"len({self._guards.name(attributes)}) == {len(attributes)}"
        self._guards.require(condition, f"the attributes of a {kind.__name__}")

    def _visit_contents(self, value: Any, subject: str) -> None:
        guards = self._guards
        if isinstance(value, Tensor):
            self._externals.reached(value)
            self.visit(value._leaf_hooks, "a tensor's hooks")
        elif isinstance(value, np.ndarray):
            if value.nbytes > _MOST_ARRAY_BYTES or value.dtype.hasobject:
                raise UnguardableError(f"uses {subject}, an array too large to watch; use a tensor")
            array = guards.name(value)
            then = guards.name((value.shape, value.dtype, value.tobytes()))
            guards.require(f"({array}.shape, {array}.dtype, {array}.tobytes()) == {then}", subject)
        elif isinstance(value, CONTAINERS) and len(value) > _MOST_ITEMS:
            raise UnguardableError(
                f"uses {subject}, which has more than {_MOST_ITEMS:,} items to watch"
            )
        elif isinstance(value, CONTAINERS):
            self._externals.reached_container(value)
            guards.contents(value, subject)
            if isinstance(value, defaultdict):
                self.visit(value.default_factory, subject)
            for item in [*value, *(value.values() if isinstance(value, dict) else ())]:
                self.visit(item, subject)
