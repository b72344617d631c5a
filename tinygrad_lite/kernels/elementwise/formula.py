"""The one loop behind every pointwise op, loss and optimizer update."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from tinygrad_lite.kernels.elementwise.loop import compile_program
from tinygrad_lite.kernels.elementwise.operands import ABSENT, FULL, NUMBER, kind_of, plan_for
from tinygrad_lite.kernels.elementwise.symbols import BOOL, Symbol, flatten
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.memory import Array

_ELEMENTS_PER_BLOCK = 1 << 14


class _Variant(NamedTuple):
    launch: Callable[..., float]
    output_dtypes: list[np.dtype[Any]]


class Loop:
    """Runs `function`, a pointwise NumPy expression that returns a tuple, in a single pass.

    Operands are arrays (of one floating dtype, or bool), numbers or None, and broadcast as in
    NumPy. With `summed`, the first result is added up in float64 instead of being stored.
    With `wide`, all the arithmetic is in float64.
    """

    def __init__(
        self, function: Callable[..., Sequence[Any]], summed: bool = False, wide: bool = False
    ) -> None:
        self._function = function
        self._summed = summed
        self._wide = wide
        self._variants: dict[tuple[Any, ...], _Variant] = {}

    def __call__(
        self, operands: Sequence[Any], into: Sequence[Array] | None = None
    ) -> tuple[float, Sequence[Array]]:
        """Return the sum and the stored results, which can overwrite operands named by `into`."""
        return self.if_aligned(operands, into) or self._broadcast(operands, into)

    def if_aligned(
        self,
        operands: Sequence[Any],
        into: Sequence[Array] | None = None,
        numbers: tuple[Any, ...] = (),
        number_types: tuple[type, ...] = (),
    ) -> tuple[float, Sequence[Array]] | None:
        """Do the same if the arrays are contiguous and alike, which needs no planning.

        `numbers` are further operands, for a caller that uses the same ones many times.
        """
        like = None
        for operand in operands:
            if type(operand) is ndarray:
                if like is None:
                    like, shape, dtype = operand, operand.shape, operand.dtype
                elif operand.shape != shape or operand.dtype is not dtype:
                    return None
                if not operand.flags.c_contiguous:
                    return None
        if like is None:
            return None

        key = (dtype, number_types, *map(type, operands))
        variant = self._variants.get(key)
        if variant is None:
            if dtype.kind != "f" or not can_loop((*operands, *numbers)):
                return None
            kinds = [(FULL, dtype) if type(x) is ndarray else kind_of(x, dtype) for x in operands]
            kinds += [kind_of(number, dtype) for number in numbers]
            variant = self._variants[key] = self._compile(dtype, kinds)
        launch, output_dtypes = variant
        if into is None:
            into = []
            for output_dtype in output_dtypes:
                into.append(memory.empty(shape, output_dtype))
        count = like.size
        return launch(count, _ELEMENTS_PER_BLOCK, count, (*operands, *numbers, *into)), into

    def _broadcast(
        self, operands: Sequence[Any], into: Sequence[Array] | None
    ) -> tuple[float, Sequence[Array]]:
        layouts: list[Any] = []
        for x in operands:
            if type(x) is ndarray:
                layouts.append((x.shape, x.strides, x.dtype))
            else:
                layouts.append(None if x is None else NUMBER)
        dtype, shape, original_order, columns, kinds, arrangers = plan_for(tuple(layouts))
        variant = self._variants.get(kinds)
        if variant is None:
            variant = self._variants[kinds] = self._compile(dtype, kinds)
        arranged = list(operands)
        for place, arrange in arrangers.items():
            arranged[place] = arrange(operands[place])
        # Operands that needed no copy can be overwritten where they lie.
        as_given = (
            [id(x) for x, (kind, _) in zip(arranged, kinds, strict=True) if kind == FULL]
            if into
            else ()
        )
        direct = into is not None and all(id(array) in as_given for array in into)
        outputs = (
            into if into and direct else [memory.empty(shape, x) for x in variant.output_dtypes]
        )
        total = variant.launch(
            math.prod(shape), _ELEMENTS_PER_BLOCK, columns, (*arranged, *outputs)
        )
        if into is None:
            return total, [output.transpose(original_order) for output in outputs]
        if not direct:
            for destination, output in zip(into, outputs, strict=True):
                copies.write(destination, output.transpose(original_order))
        return total, into

    def _compile(self, dtype: np.dtype[Any], kinds: Sequence[tuple[str, Any]]) -> _Variant:
        inputs = [
            None if kind == ABSENT else Symbol("input", [place], element)
            for place, (kind, element) in enumerate(kinds)
        ]
        results = self._function(*inputs)
        stored = results[1:] if self._summed else results
        outputs = [BOOL if isinstance(x, Symbol) and x.dtype == BOOL else dtype for x in stored]
        launch = compile_program(
            flatten(results), dtype, tuple(kinds), outputs, self._summed, self._wide
        )
        return _Variant(launch, outputs)


def can_loop(operands: Sequence[Any]) -> bool:
    """Tell whether the operands are floating arrays, with any masks, numbers and Nones."""
    kinds = set()
    for operand in operands:
        if type(operand) is ndarray:
            kinds.add(operand.dtype.kind)
        elif not (operand is None or isinstance(operand, float | int | np.floating)):
            return False
    return "f" in kinds and kinds <= {"f", "b"}
