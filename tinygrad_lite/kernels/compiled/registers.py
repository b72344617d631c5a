"""Pieces for inner loops that keep a block of sums in registers, and so must not branch."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from numba.core import cgutils

from tinygrad_lite.kernels.compiled.elementary import multiply_add
from tinygrad_lite.kernels.compiled.lanes import Lanes, Pointer
from tinygrad_lite.kernels.compiled.native import lanewise


@lanewise
def within(numbers: Any, limit: Any) -> Any:
    """Test 0 <= numbers < limit, with one unsigned comparison."""
    return numbers.new(numbers.builder.icmp_unsigned("<", numbers.value, numbers.like(limit).value))


def counting(count: Lanes) -> Iterator[Any]:
    """Write the body of a Python loop once, as a compiled loop from 0 up to `count`."""
    with cgutils.for_range(count.builder, count.value) as loop:
        yield count.new(loop.index)


def cases(choices: Iterable[int], chosen: Any) -> Iterator[int]:
    """Write the body of a Python loop for each choice, to run when it is the chosen one."""
    for choice in choices:
        with chosen.builder.if_then((chosen == choice).value):
            yield choice


class Sums:
    """Rows of vectors that LLVM keeps in registers, each starting from 0."""

    def __init__(self, like: Pointer, height: int, width: int) -> None:
        self.zero, self.builder = like.blank(), like.builder
        self.slots = [
            [cgutils.alloca_once_value(self.builder, self.zero.value) for _ in range(width)]
            for _ in range(height)
        ]

    def row(self, number: int) -> list[Lanes]:
        """Return the present sums of a row."""
        return [self.zero.new(self.builder.load(slot)) for slot in self.slots[number]]

    def add(self, number: int, factor: Any, vectors: list[Lanes]) -> None:
        """Add to a row the products of a number, or a vector, with `vectors`."""
        factor = self.zero.like(factor)
        for slot, total, vector in zip(self.slots[number], self.row(number), vectors, strict=True):
            self.builder.store(multiply_add(vector, factor, total).value, slot)
