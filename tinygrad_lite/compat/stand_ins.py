"""What `names.TABLE` is made of."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any, NoReturn

from tinygrad_lite.compat.not_planned import explain


def hint(function: Any = None, *options: Any, **named_options: Any) -> Any:
    """Return the function as it is. Given options alone, return a decorator that does."""
    return function if callable(function) else hint


def no(*args: Any, **kwargs: Any) -> bool:
    """Return False."""
    return False


def idle(*args: Any, **kwargs: Any) -> None:
    """Do nothing, as there is nothing for this to act on."""


class Unmarked(contextlib.ContextDecorator, contextlib.nullcontext[None]):
    """A block or function that is marked for a tool which is not running, or such a mark."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()


class _SaysWhy(type):
    def __repr__(cls) -> str:
        # It is all that an error shows when one is passed on, as in `dtype=torch.complex64`.
        path = vars(cls).get("_path")
        return f"<{explain(path)}>" if path else super().__repr__()


class _Refused(metaclass=_SaysWhy):
    _path: str

    def __new__(cls, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(explain(cls._path))


def _refused(path: str) -> type:
    # A class, so that it serves in annotations, as a base and in `isinstance`.
    module, _, name = path.rpartition(".")
    namespace = {"_path": path, "__module__": f"torch.{module}".rstrip(".")}
    return type(name, (_Refused,), namespace)


class Row:
    """The names that one module has only as part of `torch`. Each text is a list of words.

    `borrows` lists our modules whose contents it shows. `refused` names raise when called. The
    other kinds are the functions above, and `values` are served as given, even over ours.
    """

    def __init__(
        self, borrows: str = "", *, refused: str = "", values: Any = (), **kinds: str
    ) -> None:
        self.borrows, self._refused, self.values = borrows.split(), refused.split(), dict(values)
        self._stand_ins = {
            name: _KINDS[kind] for kind, names in kinds.items() for name in names.split()
        }

    def contents(self, path: str) -> dict[str, Any]:
        """Return the row's stand-ins, for the module at `path`."""
        refused = {name: _refused(f"{path}.{name}".lstrip(".")) for name in self._refused}
        return refused | self._stand_ins


_KINDS: dict[str, Callable[..., Any]] = {
    "hint": hint,
    "no": no,
    "zero": lambda device=None: 0,
    "idle": idle,
    "unmarked": Unmarked,
}
