"""Modules, dataclasses and enums in a checkpoint, rebuilt without running any of their code.

While a file is read, each object is a `Shell`, which has none of its class's methods. So a file
cannot have one hashed, compared, measured or asked for an attribute. It gets its class last.
"""

from __future__ import annotations

import enum
import functools
import inspect
import sys
from collections import OrderedDict
from typing import Any

from tinygrad_lite import nn
from tinygrad_lite._tensor import Tensor
from tinygrad_lite.nn.modules.registry import _TABLES, Registry
from tinygrad_lite.serialization import allowed
from tinygrad_lite.serialization.storages import CheckpointError, shown

_HOOK_TABLES = (
    "_forward_pre_hooks", "_forward_hooks", "_backward_pre_hooks", "_backward_hooks",
    "_forward_pre_hooks_with_kwargs", "_forward_hooks_with_kwargs", "_forward_hooks_always_called",
    "_state_dict_pre_hooks", "_state_dict_hooks", "_load_state_dict_pre_hooks",
    "_load_state_dict_post_hooks",
)  # fmt: skip
_HOOK_STATE = (*_HOOK_TABLES, "_call_hooks", "_hook_views", "_any_global_hooks")
_RESERVED = {*_HOOK_STATE, *_TABLES, "_non_persistent_buffers_set"}


class Shell(Registry):
    """Holds the place of an object until the whole file has been read."""


class _UnhashableShell(Shell):
    def __hash__(self) -> int:
        raise CheckpointError(
            "it has a key that only its own class can hash; see serialization.add_safe_globals"
        )


@functools.cache
def functions() -> dict[str, Any]:
    """Return what a module may keep as its activation, by dotted name. These only compute."""
    found, top_level = {}, vars(sys.modules["tinygrad_lite"])
    for name, function in vars(nn.functional).items():
        if inspect.isfunction(function) and not name.startswith("_"):
            found[f"torch.{name}"] = top_level.get(name, function)
            # Of several names for one function, `save` writes the last.
            found[f"torch._C._nn.{name}"] = found[f"torch.nn.functional.{name}"] = function
    return found


def _static(kind: type, name: str) -> Any:
    return inspect.getattr_static(kind, name, None)


def is_enum(kind: Any) -> bool:
    """Tell whether this is an enum class whose members a file could not fill with items."""
    is_class = issubclass(type(kind), enum.EnumType)
    return is_class and not issubclass(kind, list | dict | set)


def is_dataclass(kind: type) -> bool:
    """Do `dataclasses.is_dataclass`, without asking a metaclass."""
    return _static(kind, "__dataclass_fields__") is not None


def is_rebuilt(kind: Any) -> bool:
    """Tell whether this is a class of modules or a dataclass."""
    return issubclass(type(kind), type) and (issubclass(kind, nn.Module) or is_dataclass(kind))


def find(module: str, name: str) -> Any:
    """Return the class or activation that a file names, if it is already imported."""
    if function := functions().get(f"{module}.{name}"):
        return function
    if module == "torch.nn" or module.startswith("torch.nn.modules."):
        found = vars(nn).get(name.removeprefix("NonDynamicallyQuantizable"))
    else:
        found = sys.modules.get(module)
        for part in name.split("."):  # statically, as a package may import what it is asked for
            found = inspect.getattr_static(found, part, None)
    return found if is_rebuilt(found) or is_enum(found) else None


def name_of(kind: type) -> tuple[str, str]:
    """Return the module and the name to save a class under: PyTorch's, for a built-in layer."""
    is_layer = vars(nn).get(kind.__name__) is kind
    return ("torch.nn" if is_layer else kind.__module__), kind.__qualname__


def _sets_own_state(kind: type) -> bool:
    return _static(kind, "__setstate__") not in (None, Registry.__setstate__)


def obstacle(kind: type) -> str | None:
    """Say why the objects of a class are more than their attributes, if they are."""
    if not allowed.is_trusted(kind) and (_sets_own_state(kind) or _static(kind, "__del__")):
        return "has __setstate__ or __del__, and was not passed to serialization.add_safe_globals"
    if any(vars(base).get("__slots__") or not base.__flags__ & 512 for base in kind.__mro__[:-1]):
        return "has slots or a built-in base"  # 512 marks a class that was made at run time
    return None


def member(kind: Any, arguments: tuple[Any, ...]) -> Any:
    """Return the member of an enum that has a value. Calling the class would run its code."""
    found = vars(kind)["_value2member_map_"].get(*arguments[:1])
    if found is None:
        raise CheckpointError(f"{kind.__name__} has no member with the value {shown(arguments)}")
    return found


def module_state(module: nn.Module) -> dict[str, Any]:
    """Return a module's attributes as PyTorch lays them out."""
    state = module.__getstate__()
    if not isinstance(state, dict) or any(state.get(name) for name in _HOOK_STATE):
        raise TypeError(
            f"cannot save a {type(module).__name__} that has hooks, is still lazy or has a state "
            "that is not a dict; save its state_dict()"
        )
    tables = {name: dict(state[name]) for name in _TABLES}
    hidden = {*_HOOK_STATE, *(name for table in tables.values() for name in table)}
    own = {name: value for name, value in state.items() if name not in hidden}
    # What PyTorch's versions of these layers need and ours do not.
    if isinstance(module, nn.RNN | nn.LSTM | nn.GRU):
        weights = {name: x for name, x in tables["_parameters"].items() if x is not None}
        own |= {"_flat_weights": [*weights.values()], "_flat_weights_names": [*weights]}
    elif isinstance(module, nn.TransformerEncoderLayer):
        own.setdefault("activation_relu_or_gelu", 0)
    return own | tables | {name: OrderedDict() for name in _HOOK_TABLES}


def _attributes(state: Any) -> dict[str, Any]:
    if type(state) not in (dict, OrderedDict) or any(type(name) is not str for name in state):
        raise CheckpointError(f"it has {shown(state)} where attributes by name belong")
    return dict(state)


class Rebuilder:
    """Makes the objects of one file."""

    def __init__(self) -> None:
        self._kinds: dict[int, tuple[Shell, type]] = {}
        self._states: dict[int, Any] = {}  # in the order of the file, so children come first

    def new(self, kind: type) -> Shell:
        """Return the shell of an object."""
        if reason := obstacle(kind):
            raise CheckpointError(f"it holds a {kind.__name__}, which {reason}")
        by_identity = _static(kind, "__hash__") is object.__hash__
        shell = object.__new__(Shell if by_identity else _UnhashableShell)
        self._kinds[id(shell)] = shell, kind
        return shell

    def build(self, shell: Shell, state: Any) -> None:
        """Note an object's state."""
        self._states[id(shell)] = state

    def contents(self) -> list[Any]:
        """Return the states, which are not in their objects yet."""
        return list(self._states.values())

    def _checked_module_state(self, state: Any) -> dict[str, Any]:
        state = _attributes(state)
        if any([state.pop(name, None) for name in _HOOK_STATE]):  # noqa: C419 (pop them all)
            raise CheckpointError("it holds a module with hooks, which would run code")
        for name, wanted in zip(_TABLES, (Tensor, Tensor, nn.Module), strict=True):
            state[name] = _attributes(state.get(name))
            for key, value in state[name].items():
                kind = self._kinds[id(value)][1] if id(value) in self._kinds else type(value)
                if key in _RESERVED or not (value is None or issubclass(kind, wanted)):
                    raise CheckpointError(f"it has a {kind.__name__} as a module's {key!r}")
        return {"_non_persistent_buffers_set": set(), **state, "_call_hooks": {}}

    def finish(self) -> None:
        """Give each shell its attributes, and then its class."""
        for key, (shell, kind) in self._kinds.items():
            if issubclass(kind, nn.Module):
                self._states[key] = self._checked_module_state(self._states.get(key))
            if not _sets_own_state(kind):
                vars(shell).update(_attributes(self._states.get(key, {})))
                for name in _TABLES if issubclass(kind, nn.Module) else ():
                    Registry._own(shell, name, vars(shell)[name])
        for shell, kind in self._kinds.values():
            object.__setattr__(shell, "__class__", kind)
        for key, state in self._states.items():
            shell, kind = self._kinds[key]
            if _sets_own_state(kind):  # which the user has vouched for
                _static(kind, "__setstate__")(shell, state)
