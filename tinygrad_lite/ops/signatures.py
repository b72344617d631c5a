"""Having a wrapper show, in `help()` and to `inspect`, the parameters that it really takes."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from inspect import Parameter
from types import FunctionType
from typing import Any, TypeVar

Wrapper = TypeVar("Wrapper", bound=Callable[..., Any])


def wrapping(wrapper: Wrapper, wrapped: Callable[..., Any], **annotations: str) -> Wrapper:
    """Do `functools.wraps`, but change some annotations. One for `out` adds that keyword."""
    functools.update_wrapper(wrapper, wrapped)
    wrapper.__annotations__ = wrapped.__annotations__ | annotations
    return spelled_out(wrapper)


def in_place_form(method: Wrapper, function: Callable[..., Any]) -> Wrapper:
    """Name and describe the method that does `function` in place."""
    wrapping(method, function)
    kept = [item for item in function.__annotations__.items() if item[0] != "out"]
    method.__annotations__ = dict([("self", "Tensor"), *kept[1:]])
    method.__name__ = method.__qualname__ = f"{function.__name__}_"
    method.__doc__ = f"Do `{function.__name__}` in place, and return this tensor."
    return method


def spelled_out(function: Wrapper) -> Wrapper:
    """Have a signature follow the annotations, and list the keywords in an `Unpack[Options]`."""
    signature = vars(function)["__signature__"] = object.__new__(Signature)
    signature.function = function
    return function


class Signature(inspect.Signature):
    """One that is worked out when first read, since making hundreds would slow every start."""

    function: Any

    def __getattr__(self, name: str) -> Any:
        if function := vars(self).get("function"):
            returned = function.__annotations__["return"]
            super().__init__(_parameters(function), return_annotation=returned)
        return object.__getattribute__(self, name)


def _parameters(function: FunctionType) -> list[Parameter]:
    annotations, innermost = function.__annotations__, bare_copy(inspect.unwrap(function))
    found = dict(inspect.signature(innermost).parameters)
    keywords = {"out": annotations["out"]} if "out" in annotations else {}
    found.pop("out", None)
    if annotations.get("options") == "Unpack[Options]":
        del found["options"]
        options = innermost.__globals__["Options"].__annotations__
        keywords |= {name: kind.__forward_arg__ for name, kind in options.items()}
    parameters = list(found.values())
    if "self" in annotations:
        parameters[0] = Parameter("self", Parameter.POSITIONAL_ONLY, annotation="Tensor")
    for name, kind in keywords.items():
        default = False if kind == "bool" else None
        parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=kind))
    return parameters


def bare_copy(function: Any) -> FunctionType:
    """Return another function with the same code and parameters, and without added attributes."""
    code, defaults = function.__code__, function.__defaults__
    copy = FunctionType(code, function.__globals__, None, defaults, function.__closure__)
    for name in (*functools.WRAPPER_ASSIGNMENTS, "__annotations__", "__kwdefaults__"):
        setattr(copy, name, getattr(function, name))
    return copy
