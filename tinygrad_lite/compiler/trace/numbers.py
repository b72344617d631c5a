"""Python numbers that differ from call to call: floats that change, and what `.item()` gives.

While a call is recorded, each is a `Live`, which notes the arithmetic done on it. That is no
subclass of `float`, so not even native code can look at the value unnoticed. A call is given such
stand-ins only after a *rehearsal* with real numbers has shown that it has no side effects.
"""

from __future__ import annotations

import dis
import gc
import math
import operator
import weakref
from collections import deque
from collections.abc import Callable
from types import CellType, FrameType, SimpleNamespace
from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.compiler.trace.steps import Trace
from tinygrad_lite.core import trees
from tinygrad_lite.core.state import wrap
from tinygrad_lite.nn.parameter import Parameter

_ARITHMETIC = ("add", "sub", "mul", "truediv")
_ITEM = "item"  # among the sources of a number, the others being places of floats
_DIVISIONS = (operator.truediv, operator.floordiv, operator.mod)


class Live:
    """Stands for a number, and has the slot that holds it in a replay."""

    def __init__(self, numbers: Numbers, value: Any, slot: int, sources: set[Any]) -> None:
        self._numbers, self._value, self._slot, self._sources = numbers, value, slot, sources
        self._is_item = _ITEM in sources
        numbers.made.append(weakref.ref(self))

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # for `isinstance`
        return type(self._value)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._numbers.look(self), name)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        # As an array, the number would turn float32 operands into float64.
        return getattr(ufunc, method)(*map(self._numbers.look, inputs), **options)


def _looking(function: Callable[..., Any]) -> Callable[..., Any]:
    def method(self: Live, *others: Any, **options: Any) -> Any:
        return function(*map(self._numbers.look, (self, *others)), **options)

    return method


def _computing(function: Callable[..., Any], reflected: bool = False) -> Callable[..., Any]:
    def method(self: Live, *others: Any) -> Any:
        return self._numbers.compute(function, (*others, self) if reflected else (self, *others))

    return method


for _name in (*_ARITHMETIC, "pow", "floordiv", "mod", "neg", "pos", "abs"):
    setattr(Live, f"__{_name}__", _computing(getattr(operator, _name)))
    setattr(Live, f"__r{_name}__", _computing(getattr(operator, _name), reflected=True))
for _name in ("and", "or", "xor", "lshift", "rshift"):
    _function = getattr(operator, f"__{_name}__")
    setattr(Live, f"__{_name}__", _looking(_function))
    setattr(Live, f"__r{_name}__", _looking(lambda x, y, function=_function: function(y, x)))
for _function in (
    *(operator.lt, operator.le, operator.eq, operator.ne, operator.gt, operator.ge),
    *(operator.index, operator.invert, math.floor, math.ceil, math.trunc, round, divmod),
    *(bool, int, float, complex, str, repr, format, hash, np.array),
):
    setattr(Live, f"__{_function.__name__}__", _looking(_function))
Live.__rdivmod__ = _looking(lambda x, y: divmod(y, x))  # type: ignore[attr-defined]
Live.__reduce_ex__ = _looking(lambda x, protocol: (type(x), (x,)))  # type: ignore[method-assign]


class Numbers:
    """The changing numbers of one recording. In a rehearsal they stay as they are."""

    def __init__(self, trace: Trace, are_live: bool) -> None:
        self._trace, self.are_live = trace, are_live
        self.made: list[weakref.ref[Live]] = []
        self.needed = False  # whether the call has any
        self.places: set[Any] = set()  # of the floats that change
        self.were_looked_at: set[Any] = set()  # the sources of the first number that was
        self.on_look: Callable[[], None] = lambda: None
        self.inputs: dict[int, str] = {}  # the slots that each call fills, and from where
        self._returned: Live | None = None

    def argument(self, value: float, expression: str, place: Any) -> Any:
        """Return what the call gets in place of a float that changes."""
        self.needed = True
        self.places.add(place)
        if not self.are_live:
            return value
        self.inputs[slot := self._trace.new_slot(value)] = expression
        return Live(self, value, slot, {place})

    def look(self, number: Any) -> Any:
        """Return the real value. What the call does from here on may depend on it."""
        if type(number) is not Live:
            return number
        self.were_looked_at = self.were_looked_at or number._sources
        if number._is_item:
            self.on_look()
        return number._value

    def compute(self, function: Callable[..., Any], operands: tuple[Any, ...]) -> Any:
        """Do an operator's work, as a step if that is possible."""
        if not self.were_looked_at and all(type(x) in (Live, int, float) for x in operands):
            values = [x._value if type(x) is Live else x for x in operands]
            # Other powers may be complex for one value and real for the next.
            if function is not operator.pow or type(operands[1]) is int:
                slots = [x._slot if type(x) is Live else self._trace.option(x) for x in operands]
                is_safe = function not in _DIVISIONS or type(operands[1]) is not Live
                is_safe &= function is not operator.pow  # which may overflow
                slot = self._trace.add(function, slots, None, pure=is_safe)
                sources = {y for x in operands if type(x) is Live for y in x._sources}
                try:
                    return Live(self, function(*values), slot, sources)
                except ArithmeticError:
                    pass  # it is raised again below, as something that depends on the value
        if function.__name__ in _ARITHMETIC and type(operands[1]) in (Tensor, Parameter):
            return function(self._beside(operands[0], operands[1]), operands[1])
        return function(*map(self.look, operands))

    def _beside(self, number: Live, tensor: Tensor) -> Any:
        """Return a 0-d tensor that acts on `tensor` as the number would, or else the number."""
        dtype = tensor._array.dtype
        if self.were_looked_at or number._is_item or dtype not in (np.float32, np.float64):
            return self.look(number)
        with np.errstate(over="ignore"):
            array = np.array(number._value, dtype)
        self._trace.add(np.array, [number._slot, self._trace.option(dtype)], array)
        return wrap(array)

    def hand_over(self, frame: FrameType, is_library: bool) -> None:
        """Replace the stand-ins among a frame's variables, as only a trace function can."""
        variables = frame.f_locals
        given = list(variables.items())
        tensors = [value for _, value in given if type(value) in (Tensor, Parameter)]
        is_operator = any(_is_running(frame, getattr(Tensor, f"__{x}__")) for x in _ARITHMETIC)
        for name, value in given:
            if type(value) is Live:
                beside = is_operator and len(tensors) == 1
                variables[name] = self._beside(value, tensors[0]) if beside else self.look(value)
            elif is_library:  # a copy of a container would not do for the user's code
                if any(type(leaf) is Live for leaf in _shallow_leaves(value)):
                    variables[name] = trees.map_leaves(self.look, value)

    def read(self, frame: FrameType, is_outermost: Callable[[FrameType], bool]) -> bool:
        """Take over a frame of `Tensor.item`, or return False if its result cannot be followed."""
        array, caller = frame.f_locals["self"]._array, frame.f_back
        slot = self._trace.find(array)
        if caller is None or slot is None or array.size != 1 or array.dtype.kind not in "fiu":
            return False
        is_float = caller.f_code is Tensor.__float__.__code__
        if is_float:  # which has to give a real float, so that must leave the call at once
            user = caller.f_back
            if (
                not (user and is_outermost(user) and _returns_float(user))
                or array.dtype.kind != "f"
            ):
                return False
        self.needed = True
        if self.are_live:
            step = self._trace.add(np.ndarray.item, [slot], None)
            live = Live(self, array.item(), step, {_ITEM})
            self._returned = live if is_float else None
            given = SimpleNamespace(size=1, item=lambda: live._value if is_float else live)
            frame.f_locals["self"] = SimpleNamespace(_array=given)
        return True

    def result(self, result: Any) -> Any:
        """Return the call's result, with a stand-in for the value of `return float(tensor)`."""
        live, self._returned = self._returned, None
        if live is not None and result is live._value:
            return live
        self.look(live)
        return result

    def withdraw(self) -> None:
        """Put real numbers in place of any stand-ins that the call has left somewhere."""
        for reference in self.made:
            if (live := reference()) is not None:
                _replace(live, live._value)


def _is_running(frame: FrameType, method: Any) -> bool:
    """Tell whether a frame is a call of `method`. Operators share code, and differ in closure."""
    cells = zip(method.__code__.co_freevars, method.__closure__ or (), strict=True)
    return frame.f_code is method.__code__ and all(
        frame.f_locals[name] is cell.cell_contents for name, cell in cells
    )


def _shallow_leaves(value: Any, depth: int = 3) -> list[Any]:
    if not depth or not trees.is_branch(value):
        return [value]
    return [x for _, item in trees.children(value) for x in _shallow_leaves(item, depth - 1)]


def with_real_numbers(value: Any) -> Any:
    """Return a call's result without stand-ins. Parts that hold none stay the same objects."""

    def holds_one(part: Any) -> bool:
        return trees.is_branch(part) and any(type(x) is Live for x in _shallow_leaves(part))

    return trees.map_leaves(lambda x: x._value if type(x) is Live else x, value, holds_one)


def _replace(old: Any, new: Any) -> None:
    """Make whatever holds `old` hold `new`."""
    identity = id(old)  # a closure over `old` itself would be among its holders

    def swapped(item: Any) -> Any:
        return new if id(item) == identity else item

    for holder in gc.get_referrers(old):
        if type(holder) is CellType:
            holder.cell_contents = new
        elif type(holder) is slice:
            _replace(holder, slice(*map(swapped, (holder.start, holder.stop, holder.step))))
        elif isinstance(holder, tuple):
            if trees.is_branch(holder):
                _replace(holder, getattr(holder, "_make", tuple)(map(swapped, holder)))
        elif isinstance(holder, dict) and identity in map(id, holder):
            items = [(swapped(key), swapped(item)) for key, item in holder.items()]
            holder.clear()  # so that the keys keep their order
            for key, item in items:
                holder[key] = item
        else:
            is_table = isinstance(holder, dict | list | deque)
            table = holder if is_table else getattr(holder, "__dict__", {})
            for key, item in list(trees.children(table)):
                if item is old:
                    table[key] = new


def _returns_float(frame: FrameType) -> bool:
    """Tell whether a frame is at the call in `return float(...)`."""
    code = [x for x in dis.get_instructions(frame.f_code) if x.opname != "PRECALL"]
    after = [x for x in code if x.offset > frame.f_lasti and x.opname != "CALL"][:1]
    call = code[code.index(after[0]) - 1] if after and after[0].opname == "RETURN_VALUE" else None
    if call is None or call.positions != list(frame.f_code.co_positions())[frame.f_lasti // 2]:
        return False
    starts = {(x.positions[0], x.positions[2]) for x in code if x.argval == "float" and x.positions}
    return call.positions is not None and (call.positions[0], call.positions[2]) in starts
