"""Pointwise NumPy expressions that run as one compiled loop."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tinygrad_lite.kernels.elementwise.loop import compile_program
from tinygrad_lite.kernels.elementwise.operands import ABSENT, FULL, arrange
from tinygrad_lite.kernels.elementwise.symbols import BOOL, Symbol, flatten
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime.buffers import Buffer, Number
from tinygrad_lite.kernels.runtime.launch import Kernel
from tinygrad_lite.kernels.runtime.planner import Planner
from tinygrad_lite.kernels.runtime.routine import NUMBERS, Routine

_ELEMENTS_PER_BLOCK = 1 << 14


class Loop:
    """The kernel of `function`, a pointwise NumPy expression that returns a list of results.

    Operands are buffers (floating or bool), numbers or None, and broadcast as in NumPy. With
    `summed`, the first result is added up in float64 instead of being stored. With `wide`, all
    the arithmetic is in float64.
    """

    def __init__(
        self, function: Callable[..., Sequence[Any]], summed: bool = False, wide: bool = False
    ) -> None:
        self._function, self._summed, self._wide = function, summed, wide
        self._compiled = functools.cache(self._compile)

    def plan(
        self,
        planner: Planner,
        operands: Sequence[Any],
        into: Sequence[Buffer] = (),
        total: Buffer | None = None,
        divisor: Buffer | None = None,
    ) -> Sequence[Any]:
        """Return the stored results, which overwrite the operands in `into` if there are any."""
        dtype, shape, axes, columns, kinds, arranged = arrange(operands)
        kernel, dtypes = self._compiled(dtype, kinds)
        # Operands that needed no copy can be overwritten where they lie.
        whole = {id(x) for x, (kind, _) in zip(arranged, kinds, strict=True) if kind == FULL}
        direct = bool(into) and whole.issuperset(map(id, into))
        outputs = into if direct else [planner.empty(shape, each) for each in dtypes]
        size, arguments = math.prod(shape), (*arranged, *outputs)
        planner.launch(
            kernel, size, _ELEMENTS_PER_BLOCK, columns, arguments, total=total, divisor=divisor
        )
        if axes is not None and not direct:
            outputs = [output.transpose(axes) for output in outputs]
        return [*map(copies.write, into, outputs)] if into and not direct else outputs

    def _compile(self, dtype: np.dtype[Any], kinds: tuple[Any, ...]) -> tuple[Kernel, list[Any]]:
        inputs = [
            None if kind == ABSENT else Symbol("input", [position], element)
            for position, (kind, element) in enumerate(kinds)
        ]
        results = self._function(*inputs)
        stored = results[1:] if self._summed else results
        dtypes = [BOOL if isinstance(x, Symbol) and x.dtype == BOOL else dtype for x in stored]
        program = flatten(results)
        return compile_program(program, dtype, kinds, dtypes, self._summed, self._wide), dtypes


def can_loop(operands: Sequence[Any]) -> bool:
    """Tell whether the operands are floating arrays, with any masks, numbers and Nones."""
    kinds = set()
    for operand in operands:
        if type(operand) in (np.ndarray, Buffer):
            kinds.add(operand.dtype.kind if operand.size else "empty")
        elif not (operand is None or type(operand) is Number or type(operand) in NUMBERS):
            return False
    return "f" in kinds and kinds <= {"f", "b"}


class Formula(Routine[Any]):
    """A pointwise expression with one result. On tensors and symbols it runs as it is written."""

    def __init__(self, formula: Callable[..., Any]) -> None:
        super().__init__(formula, plan=self._plan, numbers=True)
        self._loop = Loop(lambda *operands: [formula(*operands)])

    def _plan(self, planner: Planner, *operands: Any) -> Any:
        return self._loop.plan(planner, operands)[0] if can_loop(operands) else None

    def overwriting(self, position: int) -> Routine[Any]:
        """Return the routine that stores the result in an operand, which no other may overlap."""

        def plain(*operands: Any) -> Any:
            return copies.write.plain(operands[position], self(*operands))

        def plan(planner: Planner, *operands: Any) -> Any:
            into = [operands[position]]
            return self._loop.plan(planner, operands, into)[0] if can_loop(operands) else None

        return Routine(plain, plan=plan, numbers=True)
