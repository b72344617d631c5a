"""Hooks that run round every module's call, before the module's own."""

from __future__ import annotations

from collections import UserDict
from typing import Any

from tinygrad_lite.core.hooks import RemovableHandle, require_callable
from tinygrad_lite.nn.modules.hooks import Callback, Hookable, HookView, _Hook, call_with_hooks

__all__ = [
    "_global_backward_hooks",
    "_global_backward_pre_hooks",
    "_global_forward_hooks",
    "_global_forward_pre_hooks",
    "register_module_forward_hook",
    "register_module_forward_pre_hook",
    "register_module_full_backward_hook",
    "register_module_full_backward_pre_hook",
]


class _GlobalHooks(UserDict[object, _Hook]):
    """Keeps a flag true while it has entries. Calls test the flag, and `compile` guards it."""

    def __setitem__(self, key: object, hook: _Hook) -> None:
        super().__setitem__(key, hook)
        Hookable._any_global_hooks = True

    def __delitem__(self, key: object) -> None:
        super().__delitem__(key)
        Hookable._any_global_hooks = bool(self)


_HOOKS: Any = _GlobalHooks()
_global_forward_pre_hooks = HookView(_HOOKS, "forward_pre")
_global_forward_hooks = HookView(_HOOKS, "forward")
_global_backward_pre_hooks = HookView(_HOOKS, "backward_pre")
_global_backward_hooks = HookView(_HOOKS, "backward")


def call_with_global_hooks(module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Run `module.forward`, and all hooks round it."""
    return call_with_hooks(module, args, kwargs, list(_HOOKS.values()))


def _add(hook: _Hook) -> RemovableHandle:
    require_callable(hook.callback)
    return RemovableHandle(_HOOKS, hook)


def register_module_forward_pre_hook(hook: Callback) -> RemovableHandle:
    """Do `register_forward_pre_hook` for every module."""
    return _add(_Hook("forward_pre", hook))


def register_module_forward_hook(
    hook: Callback, *, with_kwargs: bool = False, always_call: bool = False
) -> RemovableHandle:
    """Do `register_forward_hook` for every module."""
    return _add(_Hook("forward", hook, with_kwargs, always_call))


def register_module_full_backward_pre_hook(hook: Callback) -> RemovableHandle:
    """Do `register_full_backward_pre_hook` for every module."""
    return _add(_Hook("backward_pre", hook))


def register_module_full_backward_hook(hook: Callback) -> RemovableHandle:
    """Do `register_full_backward_hook` for every module."""
    return _add(_Hook("backward", hook))
