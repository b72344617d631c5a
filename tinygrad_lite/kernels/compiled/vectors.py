"""Moving vectors to and from memory, choosing between them, and reducing across lanes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from tinygrad_lite.kernels.compiled.lanes import (
    INT32,
    INT64,
    VECTOR_BYTES,
    Lanes,
    Pointer,
    call,
    mangled,
)
from tinygrad_lite.kernels.compiled.native import lanewise


@lanewise
def given(pointer: Pointer) -> Any:
    """Tell whether an array was passed, and not None."""
    return Lanes(pointer.builder, cgutils.is_not_null(pointer.builder, pointer.value))


@lanewise
def lane_count(pointer: Pointer) -> Any:
    """Return how many of the elements fill a vector."""
    return Lanes(pointer.builder, INT64(pointer.blank().count))


@lanewise
def filled(pointer: Pointer, number: Any) -> Any:
    """Return a vector of the elements' type with `number` in every lane."""
    return pointer.blank().like(number)


def reserve(vectors: int) -> Callable[[Pointer], Pointer]:
    """Make a function that returns room on the stack for this many vectors of a pointer's type."""

    @lanewise
    def room(like: Pointer) -> Pointer:
        space = cgutils.alloca_once(like.builder, like.element, vectors * like.blank().count)
        space.align = VECTOR_BYTES
        return Pointer(like.builder, space, like.element)

    return room


scratch = reserve(66)


@lanewise
def lane_numbers(like: Lanes) -> Any:
    """Return 0, 1, 2 and so on, as int32."""
    return like.new(ir.Constant(ir.VectorType(INT32, like.count), list(range(like.count))))


@lanewise
def first_lanes(like: Lanes, count: Any) -> Any:
    """Return a mask of the first `count` lanes."""
    return lane_numbers(like) < where(count < like.count, count, like.count)


@lanewise
def read(source: Pointer, mask: Any = None, fill: Any = None) -> Any:
    """Read a vector, without a branch. Lanes outside the mask come from `fill`, or are 0."""
    fill = source.blank() if fill is None else fill
    builder, address, kind = source.builder, source.to_vector(fill), fill.value.type
    if mask is None:
        return fill.new(builder.load(address, align=1))
    name = f"llvm.masked.load.{mangled(kind)}.p0"
    return fill.new(call(builder, name, kind, address, INT32(1), mask.value, fill.value))


@lanewise
def write(target: Pointer, vector: Lanes, mask: Any = None) -> None:
    """Write a vector, or only its lanes within the mask, without a branch."""
    address = target.to_vector(vector)
    if mask is None:
        target.builder.store(vector.value, address, align=1)
    else:
        name = f"llvm.masked.store.{mangled(vector.value.type)}.p0"
        call(target.builder, name, ir.VoidType(), vector.value, address, INT32(1), mask.value)


@lanewise
def load(pointer: Pointer, count: Any, fill: Any) -> Any:
    """Read a vector's worth, but at most `count` elements; other lanes come from `fill`."""
    builder = pointer.builder
    fill = fill.to(pointer.element) if fill.count else filled(pointer, fill)
    result = cgutils.alloca_once(builder, fill.value.type)
    with builder.if_else((count >= fill.count).value, likely=True) as (whole, partial):
        with whole:
            builder.store(read(pointer, None, fill).value, result)
        with partial:
            builder.store(read(pointer, first_lanes(fill, count), fill).value, result)
    return fill.new(builder.load(result))


@lanewise
def store(pointer: Pointer, count: Any, vector: Any) -> None:
    """Write a vector, but at most `count` elements."""
    vector = vector.to(pointer.element)
    with pointer.builder.if_else((count >= vector.count).value, likely=True) as (whole, partial):
        with whole:
            write(pointer, vector)
        with partial:
            write(pointer, vector, first_lanes(vector, count))


@lanewise
def clear(pointer: Pointer, count: Any) -> None:
    """Set `count` elements to 0."""
    size = count * (pointer.blank().bits // 8)
    cgutils.memset(pointer.builder, pointer.value, size.value, 0)


@lanewise
def prefetch(pointer: Pointer) -> None:
    """Start bringing an address into the cache. It need not be valid."""
    address = pointer.builder.bitcast(pointer.value, cgutils.voidptr_t)
    call(pointer.builder, "llvm.prefetch.p0", ir.VoidType(), address, INT32(0), INT32(2), INT32(1))


@lanewise
def where(mask: Any, chosen: Any, otherwise: Any) -> Any:
    """Select lane by lane. At least one of the choices must be more than a Python constant."""
    if isinstance(chosen, Lanes):
        chosen, otherwise = chosen.with_(otherwise)
    else:
        chosen = otherwise.like(chosen)
    return mask.new(mask.builder.select(mask.value, chosen.value, otherwise.value))


def or_from_library(ordinary: Lanes, hard: Lanes, name: str, *operands: Lanes) -> Any:
    """Return `ordinary`, but in the rare `hard` lanes what C's function `name` gives instead."""
    builder, element, count = ordinary.builder, ordinary.element, ordinary.count
    result = cgutils.alloca_once(builder, ordinary.value.type)
    builder.store(ordinary.value, result)
    any_hard = cgutils.is_not_null(builder, builder.bitcast(hard.value, ir.IntType(count)))
    with builder.if_then(any_hard, likely=False):
        spilled = []
        for operand in operands:
            space = cgutils.alloca_once(builder, operand.value.type)
            builder.store(operand.value, space)
            spilled.append(builder.bitcast(space, element.as_pointer()))
        with cgutils.for_range(builder, INT64(count)) as loop:
            places = [builder.gep(space, [loop.index]) for space in spilled]
            full_name = f"{name}f" if ordinary.bits == 32 else name
            builder.store(call(builder, full_name, element, *map(builder.load, places)), places[0])
        exact = builder.load(builder.bitcast(spilled[0], result.type))
        builder.store(builder.select(hard.value, exact, ordinary.value), result)
    return ordinary.new(builder.load(result))


@lanewise
def larger(candidate: Any, best: Any) -> Any:
    """Return the larger, or `best` if either is NaN. This is one instruction on x86."""
    return where(candidate > best, candidate, best)


@lanewise
def converted(vector: Lanes, like: Lanes) -> Any:
    """Convert to the type of `like`."""
    return like.like(vector)


def _fold(vector: Any, combine: Callable[[Any, Any], Any]) -> Any:
    while vector.count > 1:
        lanes = list(range(vector.count))
        half = vector.count // 2
        vector = combine(vector.shuffled(lanes[:half]), vector.shuffled(lanes[half:]))
    return vector.new(vector.builder.extract_element(vector.value, INT32(0)))


@lanewise
def lane_sum(vector: Lanes) -> Any:
    """Add the lanes up, in a fixed order."""
    return _fold(vector, lambda left, right: left + right)


@lanewise
def lane_max(vector: Lanes) -> Any:
    """Return the largest lane."""
    return _fold(vector, larger)
