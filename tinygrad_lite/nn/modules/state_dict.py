"""Taking a module's state out by name, and putting it back."""

from __future__ import annotations

import contextlib
import functools
import warnings
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import writes
from tinygrad_lite.core.hooks import Hooks, RemovableHandle, require_callable
from tinygrad_lite.core.modes import no_grad
from tinygrad_lite.core.state import set_array
from tinygrad_lite.nn.modules.registry import Registry, joined
from tinygrad_lite.nn.parameter import Parameter, is_lazy

_EXTRA = "_extra_state"
# The key in a module's metadata of the writes that wait until every check has passed. It is there
# only if no hook or override takes part in loading, as those expect to see each write at once.
_POSTPONED = "postponed_writes"


class IncompatibleKeys(NamedTuple):
    """The keys that `load_state_dict` wanted and did not get, and the reverse."""

    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not self.missing_keys and not self.unexpected_keys:
            return "<All keys matched successfully>"
        return f"_IncompatibleKeys(missing_keys={self[0]}, unexpected_keys={self[1]})"


class _Adapted(NamedTuple):
    """A hook whose signature is not the one that its table calls."""

    hook: Callable[..., Any]
    skips: int = 0  # how many leading arguments the hook does not take

    def __call__(self, *args: Any) -> None:
        if (result := self.hook(*args[self.skips :])) is not None and not self.skips:
            raise RuntimeError(f"a state dict post-hook must return None, got {type(result)}")


def _table_on_demand() -> Any:
    return functools.cached_property(lambda module: OrderedDict())


def _hooks(module: Any, table: str) -> list[Any]:
    return list(vars(module).get(table, {}).values())


def _added(table: Hooks, hook: Any, entry: Any = None) -> RemovableHandle:
    require_callable(hook)
    return RemovableHandle(table, entry or hook)


def _overrides(module: Any, name: str) -> bool:
    return name in vars(module) or getattr(type(module), name) is not getattr(Stateful, name)


class Stateful(Registry):
    """Part of `Module`. Each module saves and loads its own members, in methods to override."""

    _version = 1  # saved in a state dict's `_metadata`, for `_load_from_state_dict` to read
    _state_dict_pre_hooks = _table_on_demand()
    _state_dict_hooks = _table_on_demand()
    _load_state_dict_pre_hooks = _table_on_demand()
    _load_state_dict_post_hooks = _table_on_demand()

    def get_extra_state(self) -> Any:
        """Override this to save something more than tensors in the state dict."""
        raise RuntimeError(f"{type(self).__name__} does not define get_extra_state")

    def set_extra_state(self, state: Any) -> None:
        """Override this to load what `get_extra_state` returned."""
        raise RuntimeError(f"{type(self).__name__} does not define set_extra_state")

    def register_state_dict_pre_hook(self, hook: Any) -> RemovableHandle:
        """Call `hook(module, prefix, keep_vars)` before the module's state is taken."""
        return _added(self._state_dict_pre_hooks, hook)

    def register_state_dict_post_hook(self, hook: Any) -> RemovableHandle:
        """Let `hook(module, state_dict, prefix, local_metadata)` change a state dict in place."""
        return _added(self._state_dict_hooks, hook, _Adapted(hook))

    def _register_state_dict_hook(self, hook: Any) -> RemovableHandle:
        return _added(self._state_dict_hooks, hook)  # which may return another state dict

    def register_load_state_dict_pre_hook(self, hook: Any) -> RemovableHandle:
        """Call `hook` with the module, and then the arguments of `_load_from_state_dict`."""
        return self._register_load_state_dict_pre_hook(hook, with_module=True)

    def _register_load_state_dict_pre_hook(
        self, hook: Any, with_module: bool = False
    ) -> RemovableHandle:
        entry = hook if with_module else _Adapted(hook, skips=1)
        return _added(self._load_state_dict_pre_hooks, hook, entry)

    def register_load_state_dict_post_hook(self, hook: Any) -> RemovableHandle:
        """Call `hook(module, incompatible_keys)` after loading. It may change the two lists."""
        return _added(self._load_state_dict_post_hooks, hook)

    def _own_state(self) -> dict[str, Tensor]:
        skipped = self._non_persistent_buffers_set
        kept = {name: x for name, x in self._buffers.items() if name not in skipped}
        return {name: x for name, x in {**self._parameters, **kept}.items() if x is not None}

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        for name, tensor in self._own_state().items():
            destination[prefix + name] = tensor if keep_vars else tensor.detach()
        if _overrides(self, "get_extra_state"):
            destination[prefix + _EXTRA] = self.get_extra_state()

    def state_dict(
        self, destination: Any = None, prefix: str = "", keep_vars: bool = False
    ) -> OrderedDict[str, Any]:
        """Return the parameters and persistent buffers by path. They share the module's memory.

        What a module's `get_extra_state` returns is saved too, for its `set_extra_state`.
        """
        if destination is None:
            destination = OrderedDict()
            destination._metadata = OrderedDict()
        metadata = {"version": self._version}
        getattr(destination, "_metadata", {})[prefix[:-1]] = metadata
        for hook in _hooks(self, "_state_dict_pre_hooks"):
            hook(self, prefix, keep_vars)
        self._save_to_state_dict(destination, prefix, keep_vars)
        for name, child in self._modules.items():
            if child is not None:
                child.state_dict(
                    destination=destination, prefix=f"{prefix}{name}.", keep_vars=keep_vars
                )
        for hook in _hooks(self, "_state_dict_hooks"):
            result = hook(self, destination, prefix, metadata)
            destination = destination if result is None else result
        return destination  # type: ignore[no-any-return]

    def _load_from_state_dict(
        self,
        state_dict: Any,
        prefix: str,
        local_metadata: dict[str, Any],
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        reports = missing_keys, unexpected_keys, error_msgs
        for hook in _hooks(self, "_load_state_dict_pre_hooks"):
            hook(self, state_dict, prefix, local_metadata, strict, *reports)
        own = self._own_state()
        assign = local_metadata.get("assign_to_params_buffers", False)
        for name, tensor in own.items():
            given = state_dict.get(key := prefix + name)
            if key not in state_dict:
                # Many published weights are older than batch norm's count of batches.
                if strict and name != "num_batches_tracked":
                    missing_keys.append(key)
            elif not isinstance(given, Tensor):
                error_msgs.append(f"{key} must be a Tensor, got {type(given).__name__}")
            elif is_lazy(given):
                if not is_lazy(tensor):
                    error_msgs.append(f"{key} is uninitialised in the state dict")
            elif given.shape != tensor.shape and (tensor.ndim, given.shape) != (0, (1,)):
                error_msgs.append(
                    f"size mismatch for {key}: got {given.shape}, need {tensor.shape}"
                )
            else:
                # Old checkpoints hold a scalar with the shape (1,).
                given = given[0] if given.ndim > tensor.ndim else given
                write = self._write(name, tensor, given, assign)
                local_metadata.get(_POSTPONED, []).append(write)
                if _POSTPONED not in local_metadata:
                    write()
        expected = {*own}
        if _overrides(self, "set_extra_state"):
            expected.add(_EXTRA)
            if prefix + _EXTRA in state_dict:
                self.set_extra_state(state_dict[prefix + _EXTRA])
            elif strict:
                missing_keys.append(prefix + _EXTRA)
        for key in state_dict if strict else ():
            if str(key).startswith(prefix):
                name, dot, _ = str(key).removeprefix(prefix).partition(".")
                if self._modules.get(name) is None if dot else name not in expected:
                    unexpected_keys.append(key)

    def _write(self, name: str, tensor: Tensor, given: Tensor, assign: bool) -> Callable[[], Any]:
        """Raise if a member cannot be given a value, or return a function that does it."""
        if not assign:
            writes.check_writable(tensor, recorded=False)
            if tensor.is_meta and not given.is_meta:
                warnings.warn(
                    "copying into a meta tensor does nothing; pass assign=True", stacklevel=2
                )
            if given.device != tensor.device:
                given = given.to(tensor.device)
            return functools.partial(no_grad()(tensor.copy_), given)
        if isinstance(tensor, Parameter):
            given = given if isinstance(given, Parameter) else Parameter(given, False)
            given.requires_grad_(tensor.requires_grad)
        return functools.partial(setattr, self, name, given)

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> IncompatibleKeys:
        """Copy values in, or with `assign` take the given tensors themselves.

        If `strict`, the keys must match. On an error nothing has changed.
        """
        if not isinstance(state_dict, Mapping):
            raise TypeError(f"expected state_dict to be dict-like, got {type(state_dict).__name__}")
        keys, metadata = IncompatibleKeys([], []), getattr(state_dict, "_metadata", None) or {}
        errors: list[str] = []
        postponed: list[Callable[[], Any]] = []
        # The user's code expects each value to be in place at once, so then they are backed up.
        is_custom = any(map(_has_custom_loading, self.modules()))
        options = {"assign_to_params_buffers": True} if assign else {}

        def load(module: Any, state: dict[str, Any], path: str) -> None:
            local = {**metadata.get(path, {}), **options}
            local.pop(_POSTPONED, None)
            local |= {} if is_custom else {_POSTPONED: postponed}
            prefix = path and f"{path}."
            module._load_from_state_dict(state, prefix, local, True, *keys, errors)
            parts: dict[str, OrderedDict[str, Any]] = {x: OrderedDict() for x in module._modules}
            for key, value in state.items():
                name, dot, _ = str(key).removeprefix(prefix).partition(".")
                if dot and name in parts:
                    parts[name][key] = value
            for name, child in module._modules.items():
                if child is not None:
                    load(child, parts[name], joined(path, name))
            for hook in _hooks(module, "_load_state_dict_post_hooks"):
                hook(module, keys)

        with _undone_on_error(self) if is_custom else contextlib.nullcontext():
            state: Any = OrderedDict(state_dict)
            state._metadata = metadata
            load(self, state, "")
            errors[:0] = [
                f"{kind} key(s) in state_dict: {', '.join(map(repr, listed))}"
                for kind, listed in zip(("Missing", "Unexpected"), keys, strict=True)
                if listed and strict
            ]
            if errors:
                heading = f"Error(s) in loading state_dict for {type(self).__name__}:"
                raise RuntimeError("\n\t".join([heading, *errors]))
        for write in postponed:
            write()
        return keys


def _has_custom_loading(module: Any) -> bool:
    return any(_overrides(module, x) for x in ("_load_from_state_dict", "set_extra_state")) or any(
        _hooks(module, x) for x in ("_load_state_dict_pre_hooks", "_load_state_dict_post_hooks")
    )


@contextlib.contextmanager
def _undone_on_error(root: Registry) -> Iterator[None]:
    """Put back every module's attributes, and its tensors' values, if the block raises."""
    tables: list[tuple[Any, Any]] = [
        (table, dict(table))
        for module in root.modules()
        for table in (module._parameters, module._buffers, module._modules, vars(module))
    ]
    tensors = [
        (x, type(x), x._array, x._array.copy() if writes.is_writable(x.data) else None)
        for x in (*root.parameters(), *root.buffers())
    ]
    try:
        yield
    except BaseException:
        for table, entries in tables:
            table.clear()
            table.update(entries)
        for tensor, kind, array, values in tensors:
            tensor.__class__ = kind  # a lazy parameter changes it
            set_array(tensor, array)
            if values is not None:
                array[...] = values
        raise
