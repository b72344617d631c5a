"""Telling when a formula need not be read again, because it would take the same steps.

That is certain only if all that it can reach is numbers and the library's tensor operations, and
each of those is still the same object. Any other formula is read on every call.
"""

from __future__ import annotations

import dis
import operator
import sys
from collections.abc import Callable
from types import CodeType, FunctionType, ModuleType
from typing import Any

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.dtypes import get_default_dtype
from tinygrad_lite.core.modes import mode

_IMMUTABLE = (bool, int, float, str, type(None))
_MOST_CHANGES = 32  # in a row, after which looking for them is taken to be a waste


def _is_fixed(value: Any) -> bool:
    """Tell whether a value is immutable, or is a tensor operation or a module of the library."""
    value = value.fget if type(value) is property else value
    if type(value) is ModuleType:
        return value.__name__.partition(".")[0] == "tinygrad_lite"
    if type(value) is FunctionType:
        is_ours = _is_fixed(sys.modules.get(value.__globals__.get("__name__", ""), object()))
        return is_ours and hasattr(Tensor, value.__name__)
    return type(value) in _IMMUTABLE


def _names_in(code: CodeType) -> tuple[list[str], list[str]] | None:
    """Return the globals and the attributes that code reads, unless it does more with names."""
    variables, attributes = [], []
    for step in dis.get_instructions(code):
        if step.opname == "LOAD_GLOBAL":
            variables.append(step.argval)
        elif step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            if step.argval.startswith(("_", "new")):  # a new tensor could be filled at random
                return None
            attributes.append(step.argval)
        elif step.opcode in dis.hasname or step.opname in ("MAKE_FUNCTION", "STORE_DEREF"):
            return None
    return variables, attributes


class LastReading:
    """Calls `read(start, args, kwargs)`, which runs `formula`, unless its last result holds."""

    def __init__(self, formula: Any, read: Callable[..., tuple[Any, list[Any]]]) -> None:
        self._formula, self._read = formula, read
        self._code = formula.__code__ if type(formula) is FunctionType else None
        self._names = _names_in(self._code) if self._code else None
        self._last: tuple[list[Any], Any] = [], None
        self._changes = 0

    def __call__(self, start: Any, args: Any, kwargs: Any) -> tuple[Any, list[Any]]:
        """Return what was read, and the operands that the formula gave it."""
        # An observer, such as the compiler, has to see what the formula reads.
        if (
            self._code is None
            or not self._names
            or mode.observers
            or self._formula.__code__ is not self._code
        ):
            return self._read(start, args, kwargs)
        now = [start, get_default_dtype(), *self._within_reach(*self._names, args, kwargs)]
        before, reading = self._last
        if len(now) == len(before) and all(map(operator.is_, now, before)):
            self._changes = 0
            return reading  # type: ignore[no-any-return]
        result = self._read(start, args, kwargs)
        self._changes += 1
        if self._changes < _MOST_CHANGES and all(map(_is_fixed, now[2:] + result[1])):
            self._last = now, result
        else:
            self._code = None
        return result

    def _within_reach(self, variables: Any, attributes: Any, args: Any, kwargs: Any) -> list[Any]:
        formula = self._formula
        values = [len(args), *args, *kwargs, *kwargs.values(), *(formula.__defaults__ or ())]
        values += (formula.__kwdefaults__ or {}).values()
        try:
            values += [formula.__globals__[name] for name in variables]
            values += [cell.cell_contents for cell in formula.__closure__ or ()]
            modules = [value for value in values if type(value) is ModuleType]
            values += [getattr(Tensor, name) for name in attributes]
        except (KeyError, ValueError, AttributeError):  # a builtin, unset, or no tensor operation
            return [object()]
        return values + [getattr(module, name, None) for module in modules for name in attributes]
