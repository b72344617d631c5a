"""Modules that hold a collection of parameters."""

from __future__ import annotations

import operator
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.nn.modules.containers import Keyed
from tinygrad_lite.nn.modules.module import Module
from tinygrad_lite.nn.parameter import Parameter

__all__ = ["ParameterDict", "ParameterList"]


def _learnable(value: Any) -> Any:
    is_plain = isinstance(value, Tensor) and not isinstance(value, Parameter)
    return Parameter(value) if is_plain else value


def _line(key: int | str, value: Any) -> str:
    if not isinstance(value, Tensor):
        return f"  ({key}): Object of type: {type(value).__name__}"
    kind = value.dtype if isinstance(key, int) else value.type()  # as PyTorch prints the two
    return f"  ({key}): Parameter containing: [{kind} of size {'x'.join(map(str, value.shape))}]"


class ParameterList(Module):
    """A list whose tensors become parameters. It may hold other values too.

    Shapes: none, as it is not called. Its tensors may all differ.

    >>> [each.shape for each in nn.ParameterList([torch.ones(2), torch.ones(3, 4)]).parameters()]
    [torch.Size([2]), torch.Size([3, 4])]
    """

    def __init__(self, values: Iterable[Any] | None = None) -> None:
        super().__init__()
        self._size = 0
        self.extend(() if values is None else values)

    def _name_at(self, index: int) -> str:
        if not -self._size <= operator.index(index) < self._size:
            raise IndexError(f"index {index} is out of range for {self._size} parameters")
        return str(operator.index(index) % self._size)

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[Any]:
        return (getattr(self, str(index)) for index in range(self._size))

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return type(self)(list(self)[index])
        return getattr(self, self._name_at(index))

    def __setitem__(self, index: int, value: Any) -> None:
        setattr(self, self._name_at(index), _learnable(value))

    def append(self, value: Any) -> Self:
        """Add a value at the end."""
        setattr(self, str(self._size), _learnable(value))
        self._size += 1
        return self

    def extend(self, values: Iterable[Any]) -> Self:
        """Add values at the end."""
        if isinstance(values, Tensor):
            raise TypeError("ParameterList expects an iterable of tensors, got a single Tensor")
        for value in list(values):
            self.append(value)
        return self

    __iadd__ = extend

    def extra_repr(self) -> str:
        return "\n".join(_line(index, value) for index, value in enumerate(self))


class ParameterDict(Keyed):
    """A dict whose tensors become parameters. It may hold other values too.

    Shapes: none, as it is not called. Its tensors may all differ.

    >>> nn.ParameterDict({"scale": torch.ones(2)})["scale"]
    Parameter containing:
    tensor([1., 1.], requires_grad=True)
    """

    def __init__(self, parameters: Any = None) -> None:
        super().__init__()
        self._keys: dict[str, None] = {}
        self.update(() if parameters is None else parameters)

    def _names(self) -> dict[str, Any]:
        return self._keys

    def __setitem__(self, key: str, value: Any) -> None:
        if not isinstance(key, str):
            raise TypeError(f"a key must be a string, got {type(key).__name__}")
        if not key or "." in key:
            raise KeyError(f'a key must not be empty or contain ".", got {key!r}')
        if key not in self and hasattr(self, key):
            raise KeyError(f"attribute {key!r} already exists")
        setattr(self, key, _learnable(value))
        self._keys[key] = None

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        self._keys.pop(name, None)

    def __reversed__(self) -> Iterator[str]:
        return reversed(self._keys)

    def update(self, entries: Any) -> None:
        """Add or replace entries. As in PyTorch, those of a plain dict are sorted by key."""
        if isinstance(entries, Mapping) and not isinstance(entries, OrderedDict):
            entries = [(key, entries[key]) for key in sorted(entries)]
        super().update(entries)

    def get(self, key: str, default: Any = None) -> Any:
        """Return the value for `key`, or `default` if there is none."""
        return self[key] if key in self else default  # noqa: SIM401 (this is `get`)

    def setdefault(self, key: str, default: Any = None) -> Any:
        """Return the value for `key`, which is first set to `default` if there is none."""
        if key not in self:
            self[key] = default
        return self[key]

    def popitem(self) -> tuple[str, Any]:
        """Remove and return the newest entry."""
        if not self._keys:
            raise KeyError("the ParameterDict is empty")
        key = next(reversed(self))
        return key, self.pop(key)

    def copy(self) -> ParameterDict:
        """Return a new dict of the same parameters."""
        return ParameterDict(self)

    def fromkeys(self, keys: Iterable[str], default: Any = None) -> ParameterDict:
        """Return a new dict with `default` under each key."""
        return ParameterDict((key, default) for key in keys)

    def __ior__(self, other: Any) -> Self:
        self.update(other)
        return self

    def __or__(self, other: Any) -> ParameterDict:
        return self.copy().__ior__(other)

    def extra_repr(self) -> str:
        return "\n".join(_line(key, value) for key, value in self.items())
