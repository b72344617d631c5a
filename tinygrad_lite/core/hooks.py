"""Tables of callbacks, and the handles that take one out again."""

from __future__ import annotations

from typing import Any, Self

Hooks = dict[object, Any]  # in the order in which they run

# Among a node's hooks, the key of the one that serves `retain_grad`.
RETAIN = "retain_grad"


class RemovableHandle:
    """Stands for a registered hook. As a context manager, it removes the hook on exit."""

    def __init__(self, hooks: Hooks, hook: Any, prepend: bool = False) -> None:
        """Add `hook` to `hooks`."""
        self._hooks, self._key = hooks, object()
        hooks[self._key] = hook
        for key in list(hooks)[:-1]:
            if prepend or key is RETAIN:  # what is retained is what the last hook returned
                hooks[key] = hooks.pop(key)

    @property
    def id(self) -> object:
        """The hook's key in its table."""
        return self._key

    def remove(self) -> None:
        """Remove the hook, if it is still there."""
        self._hooks.pop(self._key, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


def require_callable(hook: Any) -> None:
    """Refuse now what would fail only when the hook is due."""
    if not callable(hook):
        raise TypeError(f"a hook must be callable, got {type(hook).__name__}")
