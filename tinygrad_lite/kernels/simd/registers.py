"""Pieces for inner loops that keep a block of sums in registers.

Such code is mostly Python loops over the block, to be unrolled. So it is written in plain
functions, which ask for the few run-time loops and branches with `counting`, `cases` and `when`.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

from tinygrad_lite.kernels.simd.elementary import multiply_add
from tinygrad_lite.kernels.simd.ir import Block, code
from tinygrad_lite.kernels.simd.lanes import BIT, INT64, Lanes, Pointer, constant, lift, unify
from tinygrad_lite.kernels.simd.language import truth
from tinygrad_lite.kernels.simd.vectors import on_stack, read, write


def within(numbers: Any, limit: Any) -> Any:
    """Test 0 <= numbers < limit, with one unsigned comparison."""
    numbers, limit = unify(numbers, limit)
    return numbers.new(f"icmp ult {numbers}, {limit.name}", BIT)


@contextlib.contextmanager
def when(condition: Any) -> Iterator[None]:
    """Write the body of a `with` statement to run only if the condition holds."""
    code.block, after = code.branch(lift(truth(condition)))
    yield
    code.block.jump(after)
    code.block = after


def counting(count: Any) -> Iterator[Any]:
    """Write the body of a Python loop once, as a compiled loop from 0 up to `count`."""
    counter, head = on_stack(constant(0, INT64)), Block()
    code.block.jump(head)
    code.block = head
    index = counter[0]
    code.block, after = code.branch(index < count)
    yield index
    counter[0] = index + 1
    code.block.jump(head)
    code.block = after


def cases(choices: Iterable[int], chosen: Any) -> Iterator[int]:
    """Write the body of a Python loop for each choice, to run when it is the chosen one."""
    for choice in choices:
        with when(chosen == choice):
            yield choice


class Sums:
    """Rows of vectors that LLVM keeps in registers, each starting from 0."""

    def __init__(self, like: Pointer, height: int, width: int) -> None:
        self.zero = like.blank()
        self.slots = [[on_stack(self.zero) for _ in range(width)] for _ in range(height)]

    def row(self, number: int) -> list[Lanes]:
        """Return the present sums of a row."""
        return [read(slot) for slot in self.slots[number]]

    def add(self, number: int, factor: Any, vectors: list[Lanes]) -> None:
        """Add to a row the products of a number, or a vector, with `vectors`."""
        factor = self.zero.like(factor)
        for slot, total, vector in zip(self.slots[number], self.row(number), vectors, strict=True):
            write(slot, multiply_add(vector, factor, total))

    add_products = add  # of operands, which a subclass may hold in another form
