"""SIMD vectors as Python objects, whose operators write LLVM instructions.

Left to itself, LLVM vectorises neither `exp`, nor a maximum, nor a short row. With explicit
vectors every loop is vectorised, and LLVM maps them to whatever the processor has.
"""

from __future__ import annotations

from typing import Any

from llvmlite import binding, ir
from numba.core import cgutils, config

VECTOR_BYTES = 64
HAS_AVX512 = "+avx512f" in (config.CPU_FEATURES or binding.get_host_cpu_features().flatten())
BIT, BYTE, INT32, INT64 = (ir.IntType(width) for width in (1, 8, 32, 64))
FLOAT32, FLOAT64 = ir.FloatType(), ir.DoubleType()


def _bits(element: Any) -> int:
    return 32 if element == FLOAT32 else 64 if element == FLOAT64 else int(element.width)


def mangled(type_: Any) -> str:
    """Return a type as it is spelt in the names of LLVM's intrinsics."""
    if isinstance(type_, ir.VectorType):
        return f"v{type_.count}{mangled(type_.element)}"
    return f"{'i' if isinstance(type_, ir.IntType) else 'f'}{_bits(type_)}"


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Call the LLVM intrinsic or C function `name`."""
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _operator(on_floats: str | None, on_integers: str, reflected: bool = False) -> Any:
    def method(self: Lanes, other: Any) -> Lanes:
        left, right = self.with_(other)[:: -1 if reflected else 1]
        name = on_floats if on_floats and left.is_float else on_integers
        return left.new(getattr(left.builder, name)(left.value, right.value))

    return method


def _comparison(symbol: str) -> Any:
    def method(self: Lanes, other: Any) -> Lanes:
        left, right = self.with_(other)
        builder = left.builder
        on_floats = builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered
        compare = on_floats if left.is_float else builder.icmp_signed
        return left.new(compare(symbol, left.value, right.value))

    return method


class Lanes:
    """A vector, or a single number, in the function being compiled."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder = builder
        self.value = value
        is_vector = isinstance(value.type, ir.VectorType)
        self.count: int = value.type.count if is_vector else 0
        self.element = value.type.element if is_vector else value.type
        self.is_float = not isinstance(self.element, ir.IntType)
        self.bits = _bits(self.element)

    def new(self, value: Any) -> Lanes:
        """Wrap another value of the same function."""
        return Lanes(self.builder, value)

    def _type_of(self, element: Any) -> Any:
        return ir.VectorType(element, self.count) if self.count else element

    def like(self, other: Any) -> Lanes:
        """Convert a constant, a number or a vector to this one's type."""
        if isinstance(other, Lanes):
            converted = other.to(self.element)
            return converted if other.count or not self.count else converted.spread(self.count)
        number = ir.Constant(self.element, float(other) if self.is_float else int(other))
        if not self.count:
            return self.new(number)
        return self.new(ir.Constant(self.value.type, [number] * self.count))

    def with_(self, other: Any) -> tuple[Lanes, Lanes]:
        """Bring both to one type: a vector's before a number's, a float's before a mask's."""
        if isinstance(other, Lanes) and other._rank() > self._rank():
            return other.like(self), other
        return self, self.like(other)

    def _rank(self) -> tuple[int, bool, int]:
        return self.count, self.is_float, self.bits

    def spread(self, count: int) -> Lanes:
        """Repeat a number in `count` lanes."""
        blank = ir.Constant(ir.VectorType(self.element, count), ir.Undefined)
        first = self.builder.insert_element(blank, self.value, INT32(0))
        zeros = ir.Constant(ir.VectorType(INT32, count), None)
        return self.new(self.builder.shuffle_vector(first, blank, zeros))

    def to(self, element: Any) -> Lanes:
        """Convert each lane's value to another type."""
        if element == self.element:
            return self
        wider, to_float = _bits(element) > self.bits, not isinstance(element, ir.IntType)
        if self.is_float:
            name = ("fpext" if wider else "fptrunc") if to_float else "fptosi"
        elif self.element == BIT:
            name = "uitofp" if to_float else "zext"
        else:
            name = "sitofp" if to_float else "sext" if wider else "trunc"
        return self.new(getattr(self.builder, name)(self.value, self._type_of(element)))

    def reinterpret(self) -> Lanes:
        """View floats as the integers with the same bits, or the reverse."""
        floating = FLOAT32 if self.bits == 32 else FLOAT64
        element = ir.IntType(self.bits) if self.is_float else floating
        return self.new(self.builder.bitcast(self.value, self._type_of(element)))

    def intrinsic(self, name: str, *others: Any) -> Lanes:
        """Apply one of LLVM's elementwise intrinsics."""
        arguments = [self.value, *(self.like(other).value for other in others)]
        full_name = f"llvm.{name}.{mangled(self.value.type)}"
        return self.new(call(self.builder, full_name, self.value.type, *arguments))

    def shuffled(self, lanes: list[int], other: Lanes | None = None) -> Lanes:
        """Pick lanes by number; those of `other` follow this vector's own."""
        picks = ir.Constant(ir.VectorType(INT32, len(lanes)), lanes)
        second = self if other is None else other
        return self.new(self.builder.shuffle_vector(self.value, second.value, picks))

    __add__, __radd__ = _operator("fadd", "add"), _operator("fadd", "add", True)
    __sub__, __rsub__ = _operator("fsub", "sub"), _operator("fsub", "sub", True)
    __mul__, __rmul__ = _operator("fmul", "mul"), _operator("fmul", "mul", True)
    __truediv__, __rtruediv__ = _operator("fdiv", "sdiv"), _operator("fdiv", "sdiv", True)
    __and__, __or__, __xor__ = (_operator(None, name) for name in ("and_", "or_", "xor"))
    __lshift__, __rshift__ = _operator(None, "shl"), _operator(None, "ashr")
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("<", "<=", ">", ">="))
    __eq__, __ne__ = map(_comparison, ("==", "!="))

    def __neg__(self) -> Lanes:
        return self.new((self.builder.fneg if self.is_float else self.builder.neg)(self.value))

    def __invert__(self) -> Lanes:
        inverted: Lanes = self ^ -1
        return inverted

    def __abs__(self) -> Lanes:
        return self.intrinsic("fabs")


class Pointer:
    """The address of an array's elements in the function being compiled."""

    def __init__(self, builder: Any, value: Any, element: Any) -> None:
        self.builder = builder
        self.value = value
        self.element = element

    def __add__(self, offset: Any) -> Pointer:
        steps = offset.to(INT64).value if isinstance(offset, Lanes) else INT64(offset)
        return Pointer(self.builder, self.builder.gep(self.value, [steps]), self.element)

    def __getitem__(self, index: Any) -> Any:
        return Lanes(self.builder, self.builder.load((self + index).value))

    def __setitem__(self, index: Any, number: Any) -> None:
        self.builder.store(self[index].like(number).value, (self + index).value)

    def blank(self) -> Lanes:
        """Return a whole vector of zeros of the elements' type."""
        count = VECTOR_BYTES * 8 // _bits(self.element)
        return Lanes(self.builder, ir.Constant(ir.VectorType(self.element, count), None))

    def to_vector(self, like: Lanes) -> Any:
        """Return this address as that of a vector."""
        return self.builder.bitcast(self.value, like.value.type.as_pointer())
