"""Callbacks round an optimizer's steps and state dicts.

Subclasses write their own `step`, so it has to be wrapped. That waits until some step hook is
registered, and costs nothing before.
"""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable
from typing import Any, ClassVar

from tinygrad_lite.core.hooks import Hooks, RemovableHandle, require_callable

Callback = Callable[..., Any]

# PyTorch's names, as optimizers that wrap another make these tables themselves.
_TABLES = [
    f"_optimizer_{event}_{moment}_hooks"
    for event in ("step", "state_dict", "load_state_dict")
    for moment in ("pre", "post")
]
_wrapped: weakref.WeakKeyDictionary[type, bool] = weakref.WeakKeyDictionary()  # classes in use


def _add(hooks: Hooks, hook: Callback, prepend: bool = False) -> RemovableHandle:
    require_callable(hook)
    return RemovableHandle(hooks, hook, prepend)


def _add_step_hook(hooks: Hooks, hook: Callback) -> RemovableHandle:
    handle = _add(hooks, hook)
    for kind in list(_wrapped):
        _wrap_step(kind)
    return handle


def _wrap_step(kind: Any) -> None:
    if _wrapped.get(kind):
        return
    step = kind.step

    @functools.wraps(step)
    def hooked(self: Any, *args: Any, **kwargs: Any) -> Any:
        if type(self) is not kind:  # a subclass's step is calling, and has run the hooks
            return step(self, *args, **kwargs)
        args = (self, *args)
        for hook in [*self._global_pre_hooks.values(), *self._optimizer_step_pre_hooks.values()]:
            if (changed := hook(self, args, kwargs)) is not None:
                if not isinstance(changed, tuple) or len(changed) != 2:
                    raise RuntimeError(
                        f"a step pre-hook must return None or (args, kwargs), got {changed!r}"
                    )
                args, kwargs = changed
        result = step(*args, **kwargs)
        for hook in [*self._optimizer_step_post_hooks.values(), *self._global_post_hooks.values()]:
            hook(self, args, kwargs)
        return result

    kind.step, _wrapped[kind] = hooked, True


class Hookable:
    """Part of `Optimizer`. Copies and pickles leave the hooks behind."""

    _global_pre_hooks: ClassVar[Hooks] = {}
    _global_post_hooks: ClassVar[Hooks] = {}
    _optimizer_step_pre_hooks: Hooks
    _optimizer_step_post_hooks: Hooks
    _optimizer_state_dict_pre_hooks: Hooks
    _optimizer_state_dict_post_hooks: Hooks
    _optimizer_load_state_dict_pre_hooks: Hooks
    _optimizer_load_state_dict_post_hooks: Hooks

    def _prepare_hooks(self) -> None:
        for name in _TABLES:
            setattr(self, name, getattr(self, name, {}))
        if self._global_pre_hooks or self._global_post_hooks:
            _wrap_step(type(self))
        _wrapped.setdefault(type(self), False)

    def _step_hook_tables(self) -> list[Hooks]:
        own = [getattr(self, name) for name in _TABLES[:2] if hasattr(self, name)]
        return [self._global_pre_hooks, self._global_post_hooks, *own]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _TABLES}

    def _notify(self, table: str) -> None:
        for hook in list(getattr(self, table, {}).values()):
            hook(self)

    def _amended(self, table: str, state_dict: dict[str, Any]) -> dict[str, Any]:
        for hook in list(getattr(self, table, {}).values()):
            if (changed := hook(self, state_dict)) is not None:
                state_dict = changed
        return state_dict

    def register_step_pre_hook(self, hook: Callback) -> RemovableHandle:
        """Call `hook(optimizer, args, kwargs)` before `step`. It may return other arguments."""
        return _add_step_hook(self._optimizer_step_pre_hooks, hook)

    def register_step_post_hook(self, hook: Callback) -> RemovableHandle:
        """Call `hook(optimizer, args, kwargs)` after `step`."""
        return _add_step_hook(self._optimizer_step_post_hooks, hook)

    def register_state_dict_pre_hook(
        self, hook: Callback, prepend: bool = False
    ) -> RemovableHandle:
        """Call `hook(optimizer)` before `state_dict`."""
        return _add(self._optimizer_state_dict_pre_hooks, hook, prepend)

    def register_state_dict_post_hook(
        self, hook: Callback, prepend: bool = False
    ) -> RemovableHandle:
        """Call `hook(optimizer, state_dict)` after `state_dict`. It may return another."""
        return _add(self._optimizer_state_dict_post_hooks, hook, prepend)

    def register_load_state_dict_pre_hook(
        self, hook: Callback, prepend: bool = False
    ) -> RemovableHandle:
        """Call `hook(optimizer, state_dict)` before loading. It may return another to load."""
        return _add(self._optimizer_load_state_dict_pre_hooks, hook, prepend)

    def register_load_state_dict_post_hook(
        self, hook: Callback, prepend: bool = False
    ) -> RemovableHandle:
        """Call `hook(optimizer)` after loading."""
        return _add(self._optimizer_load_state_dict_post_hooks, hook, prepend)


def register_optimizer_step_pre_hook(hook: Callback) -> RemovableHandle:
    """Give every optimizer a step pre-hook, which runs before its own."""
    return _add_step_hook(Hookable._global_pre_hooks, hook)


def register_optimizer_step_post_hook(hook: Callback) -> RemovableHandle:
    """Give every optimizer a step post-hook, which runs after its own."""
    return _add_step_hook(Hookable._global_post_hooks, hook)
