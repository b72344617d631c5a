"""What a call did to arrays: a list of steps over numbered slots."""

from __future__ import annotations

import bisect
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tinygrad_lite.kernels.movement.copies import duplicate
from tinygrad_lite.kernels.runtime.memory import Array, axis_order


@dataclass(frozen=True)
class Step:
    """`slots[output] = function(*slots[inputs])`."""

    function: Callable[..., Any]
    inputs: tuple[int, ...]
    output: int
    pure: bool = True  # draws nothing and checks nothing, so it may be dropped or done early
    plannable: bool = False  # it acts through its arguments alone, so may be tried on buffers
    pointwise: bool = False  # a formula that also runs on symbols
    writes: tuple[int, ...] = ()  # the inputs that it overwrites
    may_raise: bool = False  # although it is pure


@dataclass(frozen=True)
class Layout:
    """What is known of a slot that holds an array."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    strides: tuple[int, ...]
    size: int
    root: int  # the slot whose memory it lies in


def moving_axes(array: Any) -> list[int]:
    """Return the axes of an array or layout that move through memory, from the slowest."""
    return [
        axis for axis in axis_order(array.strides) if array.shape[axis] > 1 and array.strides[axis]
    ]


def as_array(result: Any) -> Any:
    """Return a step's result, with a NumPy scalar turned back into a 0-d array."""
    return np.asarray(result) if isinstance(result, np.generic) else result


class Trace:
    """Steps as they happen. An array is recognised by its identity for as long as it lives."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.size = 0
        self.layouts: dict[int, Layout] = {}
        # Options, and arrays that stay where they are from call to call, such as parameters.
        self.fixed: dict[int, Any] = {}
        # Values that depend on no tensor, unless their memory turns out to be written to.
        self.constants: dict[int, Any] = {}
        self._known: dict[int, tuple[weakref.ref[Array], int]] = {}

    def find(self, array: Array) -> int | None:
        """Return the slot of an array that has been seen."""
        reference, slot = self._known.get(id(array), (None, None))
        return slot if reference is not None and reference() is array else None

    def name(self, array: Array, slot: int) -> None:
        """Let an array stand for a slot."""
        self._known[id(array)] = (weakref.ref(array), slot)

    def new_slot(self, value: Any, bases: Sequence[Any] = ()) -> int:
        """Give a value a slot. An array may be a view of one of `bases`."""
        slot, self.size = self.size, self.size + 1
        if isinstance(value, np.ndarray):
            root = slot
            for base in bases:
                if isinstance(base, np.ndarray) and np.may_share_memory(value, base):
                    found = self.find(base)
                    root = root if found is None else self.root(found)
            self.layouts[slot] = Layout(value.shape, value.dtype, value.strides, value.size, root)
            self.name(value, slot)
        return slot

    def root(self, slot: int) -> int:
        """Return the slot whose memory this one lies in."""
        return self.layouts[slot].root if slot in self.layouts else slot

    def fix(self, value: Any) -> int:
        """Give a slot to a value that is the same object in every call."""
        slot = self.new_slot(value)
        self.fixed[slot] = value
        return slot

    def option(self, value: Any) -> int:
        """Give a slot to a value that will never change."""
        slot = self.fix(value)
        self.constants[slot] = value
        return slot

    def constant(self, array: Array) -> None:
        """Note a new array that every call would fill with the same values."""
        if self.find(array) is None:
            self.add(duplicate, [self.option(duplicate(array))], array, plannable=True)

    def add(
        self,
        function: Callable[..., Any],
        inputs: Sequence[int],
        result: Any,
        bases: Sequence[Any] = (),
        **traits: Any,
    ) -> int:
        """Note a step that has run, and return the slot of its result."""
        if isinstance(result, np.ndarray) and (slot := self.find(result)) is not None:
            if not traits.get("pure", True):  # its checks still have to run
                self.steps.append(Step(function, tuple(inputs), self.new_slot(None), pure=False))
            return slot  # it handed on an array as it was
        step = Step(function, tuple(inputs), self.new_slot(result, bases), **traits)
        self.steps.append(step)
        # Without a `result`, the step writes or gives a tuple, and there is no value to keep.
        if step.pure and result is not None and all(slot in self.constants for slot in inputs):
            self.constants[step.output] = result
        return step.output

    def view_from_root(self, slot: int) -> Callable[[Array], Array] | None:
        """Return a function that takes this slot's view from another value of its root, if any."""
        steps = []
        while slot != self.root(slot):
            step = self.steps[bisect.bisect_left(self.steps, slot, key=lambda each: each.output)]
            if step.inputs[0] not in self.layouts or not self.fixed.keys() >= {*step.inputs[1:]}:
                return None
            steps.append((step.function, [self.fixed[option] for option in step.inputs[1:]]))
            slot = step.inputs[0]

        def view(array: Array) -> Array:
            for function, options in reversed(steps):
                array = function(array, *options)
            return array

        return view

    def written(self) -> set[int]:
        """Return the roots of all that is overwritten."""
        return {self.root(slot) for step in self.steps for slot in step.writes}
