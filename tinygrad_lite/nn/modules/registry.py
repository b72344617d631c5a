"""What a module owns: its parameters, buffers and children, and walks over them."""

from __future__ import annotations

import weakref
from collections.abc import Iterable, Iterator
from types import FunctionType
from typing import TYPE_CHECKING, Any, cast

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.nn.parameter import Buffer, Parameter

if TYPE_CHECKING:
    from tinygrad_lite.nn.modules.module import Module
else:
    Module = Any  # for `typing.get_type_hints`, as the subclass cannot be imported here

_TABLES = ("_parameters", "_buffers", "_modules")


def joined(prefix: str, name: str) -> str:
    """Return the dotted path of `name` under `prefix`."""
    return f"{prefix}.{name}" if prefix else name


def _then_shown(method: Any) -> Any:
    def change(table: Table, /, *args: Any, **kwargs: Any) -> Any:
        names = list(table)
        try:
            return method(table, *args, **kwargs)
        finally:
            table.show([*names, *table])

    return change


class Table(dict[str, Any]):
    """A dict whose entries are also ordinary attributes of the modules that own it.

    So `self.weight` is read at full speed, where `__getattr__` would take many times as long.
    """

    __slots__ = ("owners",)

    def __init__(self, entries: Any = ()) -> None:
        super().__init__(entries)
        # Shallow copies of a module share its tables. Weak, so that a model is freed at once.
        self.owners: weakref.WeakValueDictionary[int, Registry] = weakref.WeakValueDictionary()

    def show(self, names: Iterable[str]) -> None:
        """Bring the owners' attributes of these names up to date."""
        for attributes in map(vars, self.owners.values()):
            for name in names:
                found = [attributes[t][name] for t in _TABLES if name in attributes.get(t, ())]
                if found:
                    attributes[name] = found[0]
                else:
                    attributes.pop(name, None)

    def __setitem__(self, name: str, value: Any) -> None:
        super().__setitem__(name, value)
        self.show([name])

    def __delitem__(self, name: str) -> None:
        super().__delitem__(name)
        self.show([name])

    def __reduce__(self) -> tuple[Any, ...]:
        return Table, (), None, None, iter(self.items())

    pop, popitem, clear = map(_then_shown, (dict.pop, dict.popitem, dict.clear))
    update, setdefault, __ior__ = map(_then_shown, (dict.update, dict.setdefault, dict.__ior__))


def _member(module: Registry, name: str) -> Any:
    attributes = module.__dict__
    for table_name in _TABLES:
        if name in attributes.get(table_name, ()):
            return attributes[table_name][name]
    raise AttributeError(f"{type(module).__name__!r} object has no attribute {name!r}")


def _mentions_getattr(kind: type) -> bool:
    functions = [x for x in vars(kind).values() if isinstance(x, FunctionType)]
    named = any("__getattr__" in function.__code__.co_names for function in functions)
    return named or hasattr(kind, "__getattr__")


class Registry:
    """Sorts assigned attributes into tables."""

    _parameters: dict[str, Parameter | None]
    _buffers: dict[str, Tensor | None]
    _modules: dict[str, Module | None]
    _non_persistent_buffers_set: set[str]

    def __init__(self) -> None:
        vars(self)["_non_persistent_buffers_set"] = set()
        for name in _TABLES:
            self._own(name, {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        for name in filter(state.__contains__, _TABLES):
            self._own(name, state[name])

    def _own(self, name: str, entries: dict[str, Any]) -> None:
        old = vars(self).get(name, ())
        table = vars(self)[name] = entries if isinstance(entries, Table) else Table(entries)
        table.owners[id(self)] = self
        table.show([*old, *table])

    def _put(self, table_name: str, name: str, value: Any) -> None:
        # A subclass's `__setstate__` may have filled `__dict__` without telling the table.
        vars(self)[table_name][name] = vars(self)[name] = value

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def __init_subclass__(cls, **options: Any) -> None:
        """Provide `__getattr__` once a user's class may call it."""
        # Members are found without it, and merely having it slows every attribute on Python 3.11.
        super().__init_subclass__(**options)
        if not cls.__module__.startswith("tinygrad_lite.") and _mentions_getattr(cls):
            Registry.__getattr__ = _member  # type: ignore[method-assign]

    def __setattr__(self, name: str, value: Any) -> None:
        """Set an attribute, and register it if it is a `Parameter`, a `Buffer` or a `Module`."""
        attributes = vars(self)
        if name in _TABLES:
            self._own(name, value)
        elif isinstance(value, Parameter) or name in attributes.get("_parameters", ()):
            if name in attributes.get("_parameters", ()) or name not in attributes:
                self.register_parameter(name, value)  # libraries patch this method
            else:
                self._store("_parameters", Parameter, name, value)
        elif isinstance(value, Registry) or name in attributes.get("_modules", ()):
            self._store("_modules", Registry, name, value)
        elif isinstance(value, Tensor) and isinstance(value, Buffer):
            self.register_buffer(name, value, value.persistent)
        elif name in attributes.get("_buffers", ()):
            self._store("_buffers", Tensor, name, value)
        else:
            super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        """Remove an attribute, and its registration."""
        super().__delattr__(name)
        self._forget(name)
        self._non_persistent_buffers_set.discard(name)

    def _forget(self, name: str, unless_in: object = None) -> None:
        for table in (self._parameters, self._buffers, self._modules):
            if table is not unless_in and name in table:
                del table[name]

    def _store(self, table_name: str, kind: type, name: str, value: Any) -> None:
        if table_name not in vars(self):
            raise AttributeError(f"cannot assign {name!r} before Module.__init__() is called")
        if value is not None and not isinstance(value, kind):
            wanted = "Module" if kind is Registry else kind.__name__
            raise TypeError(f"{name!r} must be a {wanted} or None, got {type(value).__name__}")
        if not isinstance(getattr(type(self), name, None), property | None):
            raise KeyError(f"attribute {name!r} already exists in class {type(self).__name__}")
        self._forget(name, unless_in=vars(self)[table_name])
        self._put(table_name, name, value)

    def _register(self, table_name: str, kind: type, name: str, value: Any) -> None:
        if not isinstance(name, str):
            raise TypeError(f"a name must be a string, got {type(name).__name__}")
        if not name or "." in name:
            raise KeyError(f'a name must not be empty or contain ".", got {name!r}')
        if name in vars(self) and name not in vars(self).get(table_name, ()):
            raise KeyError(f"attribute {name!r} already exists")
        self._store(table_name, kind, name, value)

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Add a parameter. None reserves the name."""
        self._register("_parameters", Parameter, name, param)

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Add a tensor that is not learnt. If `persistent`, it is part of the state dict."""
        self._register("_buffers", Tensor, name, tensor)
        self._non_persistent_buffers_set.discard(name)
        if not persistent:
            self._non_persistent_buffers_set.add(name)

    def add_module(self, name: str, module: Module | None) -> None:
        """Add a child module."""
        self._register("_modules", Registry, name, module)

    register_module = add_module

    def named_children(self) -> Iterator[tuple[str, Module]]:
        """Yield each direct child once, with its name."""
        return self._members("_modules", "", recurse=False, remove_duplicate=True)

    def children(self) -> Iterator[Module]:
        """Yield each direct child once."""
        return (child for _, child in self.named_children())

    def named_modules(
        self, memo: set[Any] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Module]]:
        """Yield this module and all below it, except those in `memo`, with their paths."""
        memo = set() if memo is None else memo
        if self not in memo:
            if remove_duplicate:
                memo.add(self)
            yield prefix, cast("Module", self)
            for name, child in self._modules.items():
                if child is not None:
                    yield from child.named_modules(memo, joined(prefix, name), remove_duplicate)

    def modules(self) -> Iterator[Module]:
        """Yield this module and all below it, each once."""
        return (module for _, module in self.named_modules())

    def _members(
        self, table_name: str, prefix: str, recurse: bool, remove_duplicate: bool
    ) -> Iterator[tuple[str, Any]]:
        seen = set()
        owners = self.named_modules(None, prefix, remove_duplicate) if recurse else [(prefix, self)]
        for path, owner in owners:
            for name, member in vars(owner)[table_name].items():
                if member is not None and not (remove_duplicate and id(member) in seen):
                    seen.add(id(member))
                    yield joined(path, name), member

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """Yield the parameters with their paths. A tied one comes once, under its first name."""
        return self._members("_parameters", prefix, recurse, remove_duplicate)

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """Yield each parameter once."""
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """Yield the buffers with their paths."""
        return self._members("_buffers", prefix, recurse, remove_duplicate)

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """Yield each buffer once."""
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def get_submodule(self, target: str) -> Module:
        """Return the module at a dotted path."""
        module = cast("Module", self)
        for name in filter(None, target.split(".")):
            child = getattr(module, name, None)  # a wrapper may pass the name on
            if not isinstance(child, Registry):
                raise AttributeError(f"{type(module).__name__} has no child module {name!r}")
            module = cast("Module", child)
        return module

    def set_submodule(self, target: str, module: Module, strict: bool = False) -> None:
        """Put a module at a dotted path. If `strict`, there must be one there already."""
        if not target or not isinstance(module, Registry):
            raise ValueError(f"expected a path and a Module, got {target!r} and {type(module)}")
        path, _, name = target.rpartition(".")
        parent = self.get_submodule(path)
        if strict or hasattr(parent, name):
            parent.get_submodule(name)
        setattr(parent, name, module)

    def _member_at(self, target: str, table_name: str) -> Any:
        path, _, name = target.rpartition(".")
        owner = self.get_submodule(path)
        if name not in vars(owner)[table_name]:
            raise AttributeError(f"{type(owner).__name__} has no {table_name[1:-1]} {name!r}")
        return vars(owner)[table_name][name]

    def get_parameter(self, target: str) -> Parameter:
        """Return the parameter at a dotted path."""
        return cast("Parameter", self._member_at(target, "_parameters"))

    def get_buffer(self, target: str) -> Tensor:
        """Return the buffer at a dotted path."""
        return cast("Tensor", self._member_at(target, "_buffers"))
