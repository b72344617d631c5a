"""Choosing between a kernel and plain NumPy, once for each signature."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

import numpy as np
from numpy import ndarray

from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.runtime import plans
from tinygrad_lite.kernels.runtime.buffers import Buffer, Number, UnplannableError
from tinygrad_lite.kernels.runtime.planner import Planner

Function = Callable[..., Any]
Result = TypeVar("Result")

NUMBERS = frozenset({bool, int, float, np.float32, np.float64})


def is_half(dtype: np.dtype[Any]) -> bool:
    """Tell whether a dtype is float16 or bfloat16."""
    return dtype.itemsize == 2 and dtype.kind in "fV"


def _decline(*arguments: Any) -> Any:
    return None


class Routine(Generic[Result]):
    """A function on arrays, done by kernels where they apply, and otherwise by `plain`.

    The kernels come in one of two forms. Either gives None to decline.

    - `plan(planner, *arguments)` runs once for a signature, on buffers. It states launches, and
      returns the result's buffers. Later calls are a single native one, and `compile` joins them.
    - `driver(*arguments)` runs on every call, on arrays, and launches kernels itself.

    Neither is used unless some array has `smallest` elements. With `numbers`, Python's numbers
    are operands that may change from call to call, and not options that a plan can read.
    Kernels see half precision only with `halves`.
    """

    def __init__(
        self,
        plain: Callable[..., Result] = _decline,
        *,
        plan: Function | None = None,
        driver: Function | None = None,
        smallest: int = 1,
        numbers: bool = False,
        halves: bool = False,
    ) -> None:
        self.plain = self.__wrapped__ = plain
        self.plan, self._driver, self._smallest, self._halves = plan, driver, smallest, halves
        self.operand_types = frozenset({type(None), *(NUMBERS if numbers else ())})

    def __call__(self, *arguments: Any) -> Result:
        """Run on arrays. On buffers, add to the plan that they belong to."""
        if self._smallest > 1:  # sizes are quicker to read than a signature
            for argument in arguments:
                kind = type(argument)
                if kind is Buffer or (kind is ndarray and argument.size >= self._smallest):
                    break
            else:
                return self.plain(*arguments)
        branch = plans.root[self]
        for argument in arguments:
            kind = type(argument)
            if kind is ndarray:
                branch = branch[argument.shape, argument.strides, argument.dtype]
            elif kind is Buffer:
                return self._stated(argument.planner, arguments)
            elif kind in self.operand_types:
                branch = branch[kind]
            elif kind in plans.WHOLE and self.plan is not None:
                branch = branch[kind][argument]
            elif hasattr(argument, "dtype"):  # a tensor or a symbol
                return self.plain(*arguments)
            elif self.plan is not None:  # which alone reads options
                branch = plans.by_option(branch[kind], argument)
        run = branch.get(None)
        if run is None:
            run = branch[None] = self.choose(arguments)
        result: Result = run(*arguments)
        return self.plain(*arguments) if result is None and run is not self.plain else result

    def choose(self, arguments: Sequence[Any]) -> Function:
        """Return what to call for all arguments like these. If that gives None, call `plain`."""
        if not settings.enabled or not (self.plan or self._driver) or self._unfit(arguments):
            return self.plain
        largest = None
        for x in arguments:
            if type(x) is ndarray:
                largest = max(x.size, largest or 0)
            elif hasattr(x, "dtype") and type(x) not in NUMBERS:  # a tensor or a symbol
                return self.plain
        if largest is not None and largest < self._smallest:
            return self.plain
        if self._driver is not None:
            return self._driver
        planner, sealed = Planner(len(arguments)), list(arguments)
        for position, argument in enumerate(arguments):
            if type(argument) is ndarray:
                sealed[position] = Buffer(planner, argument, position, argument)
            elif argument is not None and type(argument) in self.operand_types:
                sealed[position] = Number(position)
        with contextlib.suppress(UnplannableError, ValueError):  # `plain` will name a mistake
            return planner.function(self._stated(planner, sealed))
        return self.plain

    def _unfit(self, arguments: Sequence[Any]) -> bool:
        for argument in () if self._halves else arguments:
            kind = type(argument)
            dtype = argument.dtype if kind is ndarray or kind is Buffer else argument
            if isinstance(dtype, np.dtype) and is_half(dtype):
                return True
        return False

    def _stated(self, planner: Planner, arguments: Sequence[Any]) -> Result:
        result: Result | None = None
        if self.plan is not None and not self._unfit(arguments):
            result = self.plan(planner, *arguments)
        if result is None:
            raise UnplannableError(f"{self.plain} states no launches for these arguments")
        return result


def composed(function: Callable[..., Result], smallest: int = 1) -> Routine[Result]:
    """Make one routine of a function that only takes views and calls other routines."""
    return Routine(
        function, plan=lambda _, *given: function(*given), smallest=smallest, halves=True
    )
