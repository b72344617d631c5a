"""Moving vectors to and from memory, choosing between them, and reducing across lanes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tinygrad_lite.kernels.simd.ir import code
from tinygrad_lite.kernels.simd.lanes import (
    BIT,
    BYTE,
    INT32,
    INT64,
    VECTOR_BYTES,
    Lanes,
    Pointer,
    call,
    constant,
    integers,
    lift,
    where as where,
)
from tinygrad_lite.kernels.simd.language import SCRATCH, inline

_ZERO, _ONE, _TWO = (constant(number, INT32) for number in range(3))


def given(pointer: Pointer) -> Any:
    """Tell whether an array was passed, and not None."""
    return Lanes(code.compute(f"icmp ne {pointer}, null"), BIT)


def null(like: Pointer) -> Pointer:
    """Return the pointer that stands for None."""
    return like.named("null")


def lane_count(pointer: Pointer) -> int:
    """Return how many of the elements fill a vector."""
    return pointer.blank().count


def filled(pointer: Pointer, number: Any) -> Any:
    """Return a vector of the elements' type with `number` in every lane."""
    return pointer.blank().like(number)


def reserve(vectors: int) -> Callable[[Pointer], Pointer]:
    """Make a function that returns scratch space for this many vectors of a pointer's type.

    Each call in a kernel's code has its own part of the running thread's space, on the heap.
    """

    def reserved(like: Pointer) -> Pointer:
        start = SCRATCH + code.scratch_bytes
        code.scratch_bytes += vectors * VECTOR_BYTES
        return like.named(start.name)

    return reserved


scratch = reserve(66)


def on_stack(vector: Lanes) -> Pointer:
    """Copy a vector to the stack. If it is only ever used whole, LLVM keeps it in registers."""
    pointer = Pointer(code.compute(f"alloca {vector.type}", code.blocks[0]), vector.element)
    write(pointer, vector)
    return pointer


def lane_numbers(like: Lanes) -> Any:
    """Return 0, 1, 2 and so on, as int32."""
    return integers(range(like.count))


def first_lanes(like: Lanes, count: Any) -> Any:
    """Return a mask of the first `count` lanes."""
    return lane_numbers(like) < where(count < like.count, count, like.count)


def read(source: Pointer, mask: Any = None, fill: Any = None) -> Any:
    """Read a vector, without a branch. Lanes outside the mask come from `fill`, or are 0."""
    fill = source.blank() if fill is None else fill
    if mask is None:
        return fill.new(f"load {fill.type}, {source}, align 1")
    return call(f"llvm.masked.load.{fill.suffix}.p0", fill, source, _ONE, mask, fill)


def gather(source: Pointer, indices: Lanes, mask: Lanes) -> Any:
    """Read each lane from its own index. Lanes outside the mask are 0."""
    fill = constant(0, source.element, indices.count)
    addresses = source.named(code.compute(f"getelementptr {source.element}, {source}, {indices}"))
    addresses.type = f"<{fill.count} x ptr>"
    name = f"llvm.masked.gather.{fill.suffix}.v{fill.count}p0"
    return call(name, fill, addresses, _ONE, mask, fill)


def write(target: Pointer, vector: Lanes, mask: Any = None) -> None:
    """Write a vector, or only its lanes within the mask, without a branch."""
    if mask is None:
        code.do(f"store {vector}, {target}, align 1")
    else:
        call(f"llvm.masked.store.{vector.suffix}.p0", None, vector, target, _ONE, mask)


def any_lane(mask: Lanes) -> Any:
    """Tell whether a mask holds in some lane."""
    return call(f"llvm.vector.reduce.or.{mask.suffix}", BIT, mask)


def as_bits(mask: Lanes) -> Any:
    """Return an integer with a bit for each lane of a mask."""
    bits = f"i{mask.count}"
    return Lanes(code.compute(f"bitcast {mask} to {bits}"), bits)


def likely(condition: Any, outcome: bool = True) -> Any:
    """Return the condition, and have the code laid out for its usual outcome."""
    return condition.intrinsic("expect", outcome) if isinstance(condition, Lanes) else condition


@inline
def load(pointer: Pointer, count: Any, fill: Any) -> Any:
    """Read a vector's worth, but at most `count` elements; other lanes come from `fill`."""
    fill = fill.to(pointer.element) if lift(fill).count else filled(pointer, fill)
    if likely(count >= fill.count):
        return read(pointer, None, fill)
    return read(pointer, first_lanes(fill, count), fill)


@inline
def store(pointer: Pointer, count: Any, vector: Any) -> None:
    """Write a vector, but at most `count` elements."""
    vector = vector.to(pointer.element)
    if likely(count >= vector.count):
        write(pointer, vector)
    else:
        write(pointer, vector, first_lanes(vector, count))


def clear(pointer: Pointer, count: Any) -> None:
    """Set `count` elements to 0."""
    size = lift(count).to(INT64) * (pointer.blank().bits // 8)
    call("llvm.memset.p0.i64", None, pointer, constant(0, BYTE), size, False)


def prefetch(pointer: Pointer) -> None:
    """Start bringing an address into the cache. It need not be valid."""
    call("llvm.prefetch.p0", None, pointer, _ZERO, _TWO, _ONE)


@inline
def or_from_library(ordinary: Lanes, hard: Lanes, name: str, *operands: Lanes) -> Any:
    """Return `ordinary`, but in the rare `hard` lanes what C's function `name` gives instead."""
    if likely(any_lane(hard), False):
        copies = [on_stack(operand) for operand in operands]
        name = f"{name}f" if ordinary.bits == 32 else name
        for lane in range(ordinary.count):
            copies[0][lane] = call(name, ordinary.element, *[copy[lane] for copy in copies])
        return where(hard, read(copies[0], None, ordinary), ordinary)
    return ordinary


def larger(candidate: Any, best: Any) -> Any:
    """Return the larger, or `best` if either is NaN. This is one instruction on x86."""
    return where(candidate > best, candidate, best)


def converted(vector: Lanes, like: Lanes) -> Any:
    """Convert to the type of `like`."""
    return like.like(vector)


def _fold(vector: Any, combine: Callable[[Any, Any], Any]) -> Any:
    while vector.count > 1:
        lanes = list(range(vector.count))
        half = vector.count // 2
        vector = combine(vector.shuffled(lanes[:half]), vector.shuffled(lanes[half:]))
    return Lanes(code.compute(f"extractelement {vector}, i32 0"), vector.element)


def lane_sum(vector: Lanes) -> Any:
    """Add the lanes up, in a fixed order."""
    return _fold(vector, lambda left, right: left + right)


def lane_max(vector: Lanes) -> Any:
    """Return the largest lane."""
    return _fold(vector, larger)
