"""Saving and restoring the tensors, modules and generators that a call reaches.

A loss without arguments does not say what it touches, and it may clear gradients before its
first operation. So the state of all that it refers to is noted first, which copies no elements.
Only what it goes on to use is ever put back.
"""

from __future__ import annotations

import contextlib
import gc
import random
import sys
import weakref
from collections import defaultdict
from collections.abc import Iterable, Iterator
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.ancestry import ancestry
from tinygrad_lite.core.observers import Observer, observing
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.state import set_array
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.nn.modules.module import Module
from tinygrad_lite.nn.modules.registry import Table
from tinygrad_lite.ops.generator import Generator, default_generator

_KINDS = Tensor | Module | Generator
_LIBRARIES = {"tinygrad_lite", "numpy", "scipy", *sys.stdlib_module_names}


def _is_library(definition: Any) -> bool:
    """Tell whether a class or a function is from code whose globals hold none of the user's."""
    return str(definition.__module__).partition(".")[0] in _LIBRARIES


def _named(code: CodeType, scopes: list[dict[str, Any]]) -> list[Any]:
    """Return what `code` names in `scopes`, and in the Python modules that it names there."""
    inner = [each for each in code.co_consts if isinstance(each, CodeType)]
    found = [each for part in inner for each in _named(part, scopes.copy())]
    names = [*code.co_names, *(each for each in code.co_consts if isinstance(each, str))]
    for scope in scopes:  # which grows meanwhile
        for value in map(scope.get, names):
            found.append(value)
            if type(value) is ModuleType and all(vars(value) is not each for each in scopes):
                scopes.append(vars(value))
    return found


def _reached(roots: list[Any]) -> Iterable[Any]:
    """Return all that `roots` refer to, through attributes, items, closures and named globals."""
    seen: dict[int, Any] = {}
    while roots:
        item = roots.pop()
        if id(item) in seen or item is sys.modules:
            continue
        seen[id(item)], kind = item, type(item)  # `isinstance` would run the code of proxies
        if kind is FunctionType:
            roots += item.__closure__, item.__defaults__, item.__kwdefaults__, vars(item)
            if not _is_library(item):
                roots += _named(item.__code__, [item.__globals__, sys.modules])
        elif kind is weakref.ref:
            roots.append(item())
        elif issubclass(kind, ModuleType):  # which may hold settings that are passed around
            roots += [each for each in list(vars(item).values()) if issubclass(type(each), _KINDS)]
        elif kind is not FrameType and not (issubclass(kind, type) and _is_library(item)):
            roots += filter(gc.is_tracked, gc.get_referents(item))
    return seen.values()


class Snapshot:
    """The state of `known` and all that it reaches. `restore` may be called any number of times."""

    def __init__(self, known: Iterable[object] = ()) -> None:
        self._unused: dict[int, tuple[Any, Any]] = {}  # by id: an object and its state
        self._used: list[tuple[Any, Any]] = []
        self._related: dict[int, list[Any]] = defaultdict(list)  # by id: what is used with it
        self._memory: set[int] = set()  # the ids of the arrays that own the tensors' elements
        self._copies: dict[object, tuple[Array, Array]] = {}
        self._visited: set[Any] = set()
        self._random = random.getstate(), np.random.get_state()  # noqa: NPY002
        known = [default_generator, *known]
        for found in _reached(known.copy()):
            if issubclass(type(found), _KINDS):
                with contextlib.suppress(AttributeError):  # its constructor has not finished
                    self._unused[id(found)] = found, self._note(found)
        self.use(known)

    def _note(self, found: Any) -> Any:
        if isinstance(found, Generator):
            return found.get_state()
        if isinstance(found, Tensor):
            # `data` and `detach()` make other tensors of the same array.
            self._related[id(found._array)].append(found)
            self._memory.add(id(_owner(found._array)))
            history = found._edge, found._view, found._requires_grad
            return found._array, found._grad, history, found._version_counter[0]
        attributes = vars(found)
        members = list(attributes.values())  # at once, as another thread may be adding some
        for member in members:
            if isinstance(member, _KINDS):
                self._related[id(member)].append(found)
                self._related[id(found)].append(member)
        tables = [value for value in members if type(value) in (dict, list, set, Table)]
        return [(table, table.copy()) for table in (attributes, *tables)]

    def use(self, objects: Iterable[object]) -> None:
        """Have these restored, with their gradients and the whole of any model that holds them."""
        pending = list(objects)
        while pending:
            used = pending.pop()
            if isinstance(used, Tensor):
                pending += self._related.pop(id(used._array), ())
            if id(used) not in self._unused:
                continue
            _, state = entry = self._unused.pop(id(used))
            self._used.append(entry)
            pending += self._related.pop(id(used), ())
            # Kernels, optimizers and backward passes write to these without notice.
            if isinstance(used, Module):
                for tensor in (*used.parameters(recurse=False), *used.buffers(recurse=False)):
                    self.keep(tensor._array)
            elif isinstance(used, Tensor):
                array, grad, (edge, _, requires_grad), _ = state
                if requires_grad and edge is None:
                    self.keep(array)
                if grad is not None:
                    self.keep(grad._array)
                    pending.append(grad)
                # A backward pass would reach the leaves of its history too.
                pending += (history := ancestry([edge], self._visited))
                self._visited.update(history)

    def before_write(self, target: Tensor) -> None:
        """Keep the elements of `target`, unless they are newer than the snapshot."""
        base = target if target._view is None else target._view.base
        if id(_owner(base._array)) in self._memory:
            self.use([target, base])
            self.keep(target._array)

    def keep(self, array: Array) -> None:
        """Have the elements of `array` restored to what they are now."""
        key = array.ctypes.data, array.shape, array.strides, array.dtype
        if array.flags.writeable and key not in self._copies:
            self._copies[key] = array, array.copy(order="K")

    def restore(self) -> None:
        """Put back all that has been used."""
        # Where arrays overlap, the oldest copy is the true one.
        for array, copy in reversed(self._copies.values()):
            np.copyto(array, copy)
        for used, state in self._used:
            if isinstance(used, Generator):
                used.set_state(state)
            elif isinstance(used, Tensor):
                array, used._grad, history, used._version_counter[0] = state
                set_array(used, array)
                used._edge, used._view, used._requires_grad = history
            else:
                for table, contents in state:
                    _refill(table, contents)
        random.setstate(self._random[0])
        np.random.set_state(self._random[1])  # noqa: NPY002


def _owner(array: Array) -> Array:
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def _refill(table: Any, contents: Any) -> None:
    if isinstance(table, list):
        table[:] = contents
        return
    if list(table) != list(contents):
        table.clear()
    table.update(contents)


class _Keeper(Observer):
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot

    def apply(self, op: Op, arguments: tuple[Any, ...]) -> Any:
        for position in op.writes:
            self._snapshot.before_write(arguments[position])
        self._snapshot.use(arguments)
        return apply(op, *arguments)


@contextlib.contextmanager
def preserved(*known: object) -> Iterator[Snapshot]:
    """Undo the block's effects, however it ends. `known` are what it calls and is given."""
    snapshot = Snapshot(known)
    try:
        with observing(_Keeper(snapshot)):
            yield snapshot
    finally:
        snapshot.restore()
