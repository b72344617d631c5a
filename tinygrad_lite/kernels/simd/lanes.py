"""Numbers, SIMD vectors and pointers as Python objects, whose operators write LLVM instructions.

Left to itself, LLVM vectorises neither `exp`, nor a maximum, nor a short row. With explicit
vectors every loop is vectorised, and LLVM maps them to whatever the processor has.

A vector keeps its type when it meets a number. Single numbers follow Python: integers are int64,
`/` gives a float, `//` and `%` round down, and only two float32s give a float32.
"""

from __future__ import annotations

import ctypes
import os
import struct
from collections.abc import Iterable
from typing import Any

import numpy as np

from tinygrad_lite.kernels.simd.ir import code

VECTOR_BYTES = 64
LANES = VECTOR_BYTES // 4  # of float32 or int32, for kernels that take no other type
BIT, BYTE, INT32, INT64, FLOAT32, FLOAT64 = "i1", "i8", "i32", "i64", "float", "double"
BFLOAT16 = "bfloat"  # only ever handed to intrinsics

AVX512_ALLOWED = os.environ.get("TINYGRAD_LITE_AVX512") != "0"
# This only sizes blocks of registers. NumPy is asked because it is loaded already, and LLVM is not.
_SIMD: Any = np.show_config("dicts").get("SIMD Extensions", {})
_EXTENSIONS = {*_SIMD.get("baseline", ()), *_SIMD.get("found", ())}
HAS_AVX2 = bool({"AVX2", "X86_V3"} & _EXTENSIONS)
HAS_AVX512 = AVX512_ALLOWED and bool({"AVX512F", "X86_V4"} & _EXTENSIONS)


def _bits(element: str) -> int:
    return {BFLOAT16: 16, FLOAT32: 32, FLOAT64: 64}.get(element) or int(element[1:])


def element_of(dtype: np.dtype[Any]) -> str:
    """Return LLVM's name for a dtype. Integers are all taken as signed."""
    return (
        {4: FLOAT32, 8: FLOAT64}[dtype.itemsize] if dtype.kind == "f" else f"i{8 * dtype.itemsize}"
    )


def constant(number: Any, element: str, count: int = 0) -> Lanes:
    """Return a number of the given type, or a vector of `count` such numbers."""
    if element in (FLOAT32, FLOAT64):
        rounded = ctypes.c_float(number).value if element == FLOAT32 else number
        text = f"0x{struct.pack('>d', rounded).hex()}"
    else:
        text = str(int(number))
    return Lanes(f"splat ({element} {text})" if count else text, element, count)


def lift(value: Any) -> Any:
    """Make a Python number a run-time one: a bit, an int64 or a float64. Leave all else alone."""
    if isinstance(value, int | float):
        whole = BIT if isinstance(value, bool) else INT64
        return constant(value, FLOAT64 if isinstance(value, float) else whole)
    return value


def integers(numbers: Iterable[int]) -> Lanes:
    """Return a constant vector of int32."""
    items = [f"i32 {number}" for number in numbers]
    return Lanes(f"<{', '.join(items)}>", INT32, len(items))


def call(function: str | Lanes, result: str | Lanes | None, *arguments: Any) -> Any:
    """Call an LLVM intrinsic or a C function, by name or address. `result` shows its type."""
    values = [lift(argument) for argument in arguments]
    like = Lanes("", result) if isinstance(result, str) else result
    returned = "void" if like is None else like.type
    if isinstance(function, str):
        name, types = f"@{function}", ", ".join(value.type for value in values)
        code.definitions.setdefault(name, f"declare {returned} {name}({types}) nounwind")
    else:
        name = Pointer.at(function, BYTE).name
    instruction = f"call {returned} {name}({', '.join(map(str, values))})"
    return code.do(instruction) if like is None else like.new(instruction)


def _operator(on_floats: str | None, on_integers: str | None, bitwise: bool = False) -> Any:
    def method(self: Any, other: Any) -> Any:
        if not isinstance(other, Lanes | int | float):
            return NotImplemented
        left, right = unify(self, other)
        if not (left.is_float or left.count or bitwise):
            element = INT64 if on_integers else FLOAT64
            left, right = left.to(element), right.to(element)
        name = on_floats if left.is_float else on_integers
        if name is None:
            raise TypeError(f"{on_floats or on_integers} is not defined for {left.type}")
        return left.new(f"{name} {left}, {right.name}")

    return method, lambda self, other: method(other, self)


def _comparison(on_floats: str, on_integers: str) -> Any:
    def method(self: Lanes, other: Any) -> Any:
        left, right = unify(self, other)
        name = f"fcmp {on_floats}" if left.is_float else f"icmp {on_integers}"
        return left.new(f"{name} {left}, {right.name}", BIT)

    return method


class Lanes:
    """A vector, or with a `count` of 0 a single number, in the function being compiled."""

    __array_ufunc__ = None  # so that NumPy's scalars defer to the operators below

    def __init__(self, name: str, element: str, count: int = 0) -> None:
        self.name, self.element, self.count = name, element, count
        self.type = f"<{count} x {element}>" if count else element
        self.is_float, self.bits = element in (FLOAT32, FLOAT64), _bits(element)

    def __repr__(self) -> str:
        return f"{self.type} {self.name}"

    @property
    def suffix(self) -> str:
        """The type, as it is spelt in the names of LLVM's intrinsics."""
        return f"{f'v{self.count}' if self.count else ''}{'f' if self.is_float else 'i'}{self.bits}"

    def named(self, name: str) -> Lanes:
        """Return another value of this type."""
        return Lanes(name, self.element, self.count)

    def new(self, instruction: str, element: str | None = None) -> Lanes:
        """Write an instruction whose result has as many lanes as this."""
        return Lanes(code.compute(instruction), element or self.element, self.count)

    def like(self, other: Any) -> Lanes:
        """Convert a constant, a number or a vector to this one's type."""
        if not isinstance(other, Lanes):
            return constant(other, self.element, self.count)
        if other.count not in (0, self.count):
            raise TypeError(f"expected {self.type} or a number, got {other.type}")
        converted = other.to(self.element)
        return converted if other.count == self.count else converted.splat(self.count)

    def splat(self, count: int) -> Lanes:
        """Repeat a number in `count` lanes."""
        blank = Lanes("poison", self.element, count)
        return blank.new(f"insertelement {blank}, {self}, i32 0").shuffled([0] * count)

    def _cast(self, name: str, element: str) -> Lanes:
        return self.new(f"{name} {self} to {Lanes('', element, self.count).type}", element)

    def to(self, element: str) -> Lanes:
        """Convert each lane's value to another type."""
        if element == self.element:
            return self
        wider, to_float = _bits(element) > self.bits, element in (FLOAT32, FLOAT64)
        if self.is_float:
            name = ("fpext" if wider else "fptrunc") if to_float else "fptosi"
        elif self.element == BIT:
            name = "uitofp" if to_float else "zext"
        else:
            name = "sitofp" if to_float else "sext" if wider else "trunc"
        return self._cast(name, element)

    def reinterpret(self) -> Lanes:
        """View floats as the integers with the same bits, or the reverse."""
        floating = FLOAT32 if self.bits == 32 else FLOAT64
        return self._cast("bitcast", f"i{self.bits}" if self.is_float else floating)

    def intrinsic(self, name: str, *others: Any) -> Any:
        """Apply one of LLVM's elementwise intrinsics."""
        return call(f"llvm.{name}.{self.suffix}", self, self, *map(self.like, others))

    def shuffled(self, lanes: list[int], other: Lanes | None = None) -> Lanes:
        """Pick lanes by number; those of `other` follow this vector's own."""
        picks, second = integers(lanes), self if other is None else other
        return picks.new(f"shufflevector {self}, {second}, {picks}", self.element)

    __add__, __radd__ = _operator("fadd", "add")
    __sub__, __rsub__ = _operator("fsub", "sub")
    __mul__, __rmul__ = _operator("fmul", "mul")
    __truediv__, __rtruediv__ = _operator("fdiv", None)
    __lshift__, __rlshift__ = _operator(None, "shl")
    __rshift__, __rrshift__ = _operator(None, "ashr")
    __and__, __rand__ = _operator(None, "and", bitwise=True)
    __or__, __ror__ = _operator(None, "or", bitwise=True)
    __xor__, __rxor__ = _operator(None, "xor", bitwise=True)
    _truncated_quotient = _operator(None, "sdiv")[0]
    __lt__, __le__ = _comparison("olt", "slt"), _comparison("ole", "sle")
    __gt__, __ge__ = _comparison("ogt", "sgt"), _comparison("oge", "sge")
    __eq__, __ne__ = _comparison("oeq", "eq"), _comparison("une", "ne")

    def __divmod__(self, divisor: Any) -> tuple[Any, Any]:
        if isinstance(divisor, int) and divisor > 0 and divisor.bit_count() == 1:
            return self >> (divisor.bit_length() - 1), self & (divisor - 1)
        divisor = divisor + (divisor == 0)  # dividing by 0 would end the process
        quotient = self._truncated_quotient(divisor)
        rest = self - quotient * divisor
        rounded_up = (rest != 0) & ((rest ^ divisor) < 0)
        return quotient - rounded_up, where(rounded_up, rest + divisor, rest)

    def __rdivmod__(self, number: Any) -> Any:
        return divmod(lift(number), self)

    def __floordiv__(self, divisor: Any) -> Any:
        return divmod(self, divisor)[0]

    def __rfloordiv__(self, number: Any) -> Any:
        return divmod(number, self)[0]

    def __mod__(self, divisor: Any) -> Any:
        return divmod(self, divisor)[1]

    def __rmod__(self, number: Any) -> Any:
        return divmod(number, self)[1]

    def __neg__(self) -> Any:
        return self.new(f"fneg {self}") if self.is_float else 0 - self

    def __invert__(self) -> Any:
        return self ^ self.like(-1)

    def __abs__(self) -> Any:
        return self.intrinsic("fabs") if self.is_float else where(self < 0, -self, self)

    def __bool__(self) -> bool:
        raise TypeError("only an @inline function can branch on a value that is known at run time")


class Pointer:
    """The address of an array's elements in the function being compiled."""

    type = "ptr"

    def __init__(self, name: str, element: str) -> None:
        self.name, self.element = name, element

    @staticmethod
    def at(address: Any, element: str) -> Pointer:
        """Return the pointer whose address is an integer."""
        return Pointer(code.compute(f"inttoptr {lift(address)} to ptr"), element)

    def address(self) -> Lanes:
        """Return the address as an integer."""
        return Lanes(code.compute(f"ptrtoint {self} to i64"), INT64)

    def __repr__(self) -> str:
        return f"{self.type} {self.name}"

    def named(self, name: str) -> Pointer:
        """Return another pointer to such elements."""
        return Pointer(name, self.element)

    def like(self, other: Pointer) -> Pointer:
        """Return `other`, as pointers are never converted."""
        return other

    def __add__(self, offset: Any) -> Pointer:
        steps = lift(offset)
        if steps.is_float or steps.count:
            raise TypeError(f"an index must be one integer, got {steps.type}")
        return self.named(code.compute(f"getelementptr {self.element}, {self}, {steps.to(INT64)}"))

    def __getitem__(self, index: Any) -> Any:
        return Lanes(code.compute(f"load {self.element}, {self + index}"), self.element)

    def __setitem__(self, index: Any, number: Any) -> None:
        code.do(f"store {Lanes('', self.element).like(number)}, {self + index}")

    def __iter__(self) -> Any:
        raise TypeError("a pointer has no length, so it cannot be unpacked or looped over")

    def __bool__(self) -> bool:
        raise TypeError("test a pointer with `given`")

    def blank(self) -> Lanes:
        """Return a whole vector of zeros of the elements' type."""
        return constant(0, self.element, VECTOR_BYTES * 8 // _bits(self.element))


def widest(first: Any, second: Any) -> Any:
    """Return a value of the type that holds both, without writing any code."""
    first, second = lift(first), lift(second)
    if isinstance(first, Lanes) and isinstance(second, Lanes):
        if not (first.count or second.count) and first.is_float != second.is_float:
            return first if first.element == FLOAT64 else constant(0, FLOAT64)
        return max(first, second, key=lambda value: (value.count, value.is_float, value.bits))
    if type(first) is type(second) is Pointer and first.element == second.element:
        return first
    raise TypeError(f"no one type holds both {first} and {second}")


def unify(first: Any, second: Any) -> tuple[Any, Any]:
    """Bring both to one type: a vector's before a number's, a float's before an integer's."""
    like = widest(first, second)
    return like.like(first), like.like(second)


def where(mask: Any, chosen: Any, otherwise: Any) -> Any:
    """Select lane by lane, without a branch."""
    if not any(isinstance(value, Lanes | Pointer) for value in (mask, chosen, otherwise)):
        return chosen if mask else otherwise
    chosen, otherwise = unify(chosen, otherwise)
    return chosen.named(code.compute(f"select {lift(mask)}, {chosen}, {otherwise}"))
