"""Subclasses of `Tensor`, and their `__torch_function__`.

Plain tensors pay nothing for it. A subclass gets its own copy of each method, which calls the
override. Functions such as `torch.add` meet a subclass only in their ops, until a
tensor is made whose class has an override of its own.
"""

from __future__ import annotations

import functools
import inspect
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tinygrad_lite._tensor.interception import intercept
from tinygrad_lite.core.builtin_ops import ALIAS, COPY_LIKE
from tinygrad_lite.core.op import Function, Op, apply
from tinygrad_lite.core.plan import REDIRECTS
from tinygrad_lite.core.state import TensorState, array_of, wrap

_OPERATOR = re.compile(
    "__([ri]?(add|sub|mul|truediv|floordiv|mod|pow|matmul|and|or|xor|lshift|rshift)"
    "|neg|pos|abs|invert|eq|ne|lt|le|gt|ge|getitem|setitem)__"
)


class _State(threading.local):
    depth = 0  # of `DisableTorchFunctionSubclass` blocks


_state = _State()


class DisableTorchFunctionSubclass:
    """In a `with` block, subclasses act as plain tensors."""

    def __enter__(self) -> None:
        _state.depth += 1

    def __exit__(self, *exception: object) -> None:
        _state.depth -= 1


DisableTorchFunction = DisableTorchFunctionSubclass


def _disabled_torch_function_impl(func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
    """Serve as the `__torch_function__` of a subclass whose results are plain tensors."""
    with DisableTorchFunctionSubclass():
        return func(*args, **kwargs or {})


class Subclassing:
    """Part of `Tensor`."""

    __slots__ = ()

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if Subclassing in cls.__bases__:  # `Tensor` itself
            return
        if cls.__module__.startswith("tinygrad_lite.") and "__torch_function__" not in vars(cls):
            cls.__torch_function__ = _disabled_torch_function_impl  # type: ignore[method-assign]
        if cls.__torch_function__ is _disabled_torch_function_impl:
            cls._dispatches = False  # type: ignore[attr-defined]
        else:
            _wrap_methods(cls)

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        """Call `func`, and give the tensors that it returns this class."""
        if not all(issubclass(cls, other) for other in types):
            return NotImplemented
        return _converted(_disabled_torch_function_impl(func, types, args, kwargs), cls)

    def as_subclass(self, cls: type[Any]) -> Any:
        """Return a tensor of another class that shares this one's memory and history."""
        if not (isinstance(cls, type) and issubclass(cls, TensorState)):
            raise TypeError(f"as_subclass expects a subclass of Tensor, got {cls!r}")
        with DisableTorchFunctionSubclass():
            alias: Any = apply(ALIAS, self)
        alias.__class__, alias._layout = cls, None
        return alias

    @staticmethod
    def _make_subclass(cls: type[Any], data: Any, require_grad: bool = False) -> Any:
        """Return a leaf of the class `cls` that shares the memory of `data`."""
        leaf = wrap(array_of(data, "data"), data._version_counter, cls)
        with DisableTorchFunctionSubclass():
            return leaf.requires_grad_(require_grad)


def _converted(result: Any, cls: Any) -> Any:
    if isinstance(result, tuple | list) and any(isinstance(x, TensorState) for x in result):
        return getattr(result, "_make", type(result))([_converted(x, cls) for x in result])
    plain = isinstance(result, Subclassing) and not isinstance(result, cls)
    return result.as_subclass(cls) if plain else result


def _wrap_methods(cls: Any) -> None:
    base = next(kind for kind in cls.__mro__ if Subclassing in kind.__bases__)
    # No layout is remembered, as it has to tell `apply` whether the override is active just now.
    # Every new tensor clears its layout, which is how the first one of this class is noticed.
    cls._layout = property(lambda self: None, lambda self, layout: _prepare_for(type(self)))
    cls._dispatches = property(lambda self: not _state.depth)
    for name in dir(base):
        member = inspect.getattr_static(base, name)
        if inspect.getattr_static(cls, name) is not member or name == "as_subclass":
            continue
        if name in ("T", "mT", "data"):
            setattr(cls, name, member.getter(_overridable(member.__get__)))
        elif inspect.isfunction(member) and (_OPERATOR.match(name) or not name.startswith("_")):
            setattr(cls, name, _overridable(member))


def _sees_functions(cls: Any) -> bool:
    # These two only choose the class of a result, so they may see ops in place of functions.
    homes = __name__, "torchvision.tv_tensors._tv_tensor"
    return cls.__torch_function__.__module__ not in homes


def _prepare_for(cls: Any) -> None:
    if _sees_functions(cls):
        intercept(_offer)


def _offer(func: Function, original: Function, args: Any, kwargs: dict[str, Any]) -> Any:
    if any(map(_sees_functions, _subclasses([*args, *kwargs.values()]))):
        return _dispatch(func, args, kwargs)
    return original(*args, **kwargs)


def _overridable(func: Function) -> Function:
    @functools.wraps(func)
    def method(*args: Any, **kwargs: Any) -> Any:
        return _dispatch(func, args, kwargs)

    return method


def _subclasses(values: Sequence[Any]) -> Iterator[Any]:
    for value in values:
        for item in value if type(value) in (tuple, list) else [value]:
            if isinstance(item, TensorState) and item._dispatches:
                yield type(item)


def _dispatch(func: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Offer a call to each subclass among its arguments, from the left, and children first."""
    types: list[Any] = []
    for kind in dict.fromkeys(_subclasses([*args, *kwargs.values()])):
        parents = [at for at, other in enumerate(types) if issubclass(kind, other)]
        types.insert(min(parents, default=len(types)), kind)
    if not types:
        return func(*args, **kwargs)
    for kind in types:
        result = kind.__torch_function__(func, tuple(types), args, kwargs)
        if result is not NotImplemented:
            return result
    raise TypeError(f"no implementation of {getattr(func, '__name__', func)} for the types {types}")


def _redirect(op: Op, arguments: Sequence[Any]) -> Function | None:
    types = set(_subclasses(arguments))
    if not types or op is COPY_LIKE:  # which lays out a gradient
        return None
    for kind in types:
        if _sees_functions(kind):
            raise NotImplementedError(
                f"{op.name} was reached by no public function that the __torch_function__ of "
                f"{kind.__name__} could be given; pass x.as_subclass(Tensor)"
            )
    if op.writes:
        return lambda *given: _disabled_torch_function_impl(op, types, given)
    return lambda *given: _dispatch(op, given, {})


REDIRECTS.insert(0, _redirect)
