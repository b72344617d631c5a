"""What lets Numba functions hold vectors and pointers, and call code written with `Lanes`."""

from __future__ import annotations

import hashlib
import operator
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import NativeValue, lower_builtin, models, register_model, unbox

from tinygrad_lite.kernels.compiled.lanes import (
    BIT,
    BYTE,
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    Lanes,
    Pointer,
)

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels neither allocate nor raise, which spares reference counts and halves compile time.
OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

_DATA_FIELD, _MOST_AXES = 4, 64

_NUMBA_TYPES = {
    BIT: types.boolean,
    BYTE: types.uint8,
    INT32: types.int32,
    INT64: types.int64,
    FLOAT32: types.float32,
    FLOAT64: types.float64,
}
_LLVM_TYPES = {numba_type: llvm_type for llvm_type, numba_type in _NUMBA_TYPES.items()}


class VectorType(types.Type):  # type: ignore[misc]
    """Numba's name for a vector."""

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"{dtype}x{count}")


class PointerType(types.CPointer):  # type: ignore[misc]
    """Numba's name for an array passed as a bare address. None becomes a null pointer."""


def _llvm_type(numba_type: Any) -> Any:
    if isinstance(numba_type, VectorType):
        return ir.VectorType(_LLVM_TYPES[numba_type.dtype], numba_type.count)
    if isinstance(numba_type, PointerType):
        return _LLVM_TYPES[numba_type.dtype].as_pointer()
    if isinstance(numba_type, types.BaseTuple):
        return ir.LiteralStructType([_llvm_type(item) for item in numba_type])
    return _LLVM_TYPES[types.unliteral(numba_type)]


register_model(PointerType)(models.PointerModel)
register_model(VectorType)(
    lambda manager, vector: models.PrimitiveModel(manager, vector, _llvm_type(vector))
)


def _unbox_pointer(pointer_type: Any, obj: Any, context: Any) -> Any:
    builder, python = context.builder, context.pyapi
    address = cgutils.alloca_once_value(builder, ir.Constant(_llvm_type(pointer_type), None))
    with builder.if_then(builder.icmp_unsigned("!=", obj, python.borrow_none())):
        # The caller keeps the array alive. Numba describes one in a few fields, then its axes.
        fields = cgutils.alloca_once(
            builder, address.type.pointee, _DATA_FIELD + 1 + 2 * _MOST_AXES
        )
        status = python.numba_array_adaptor(obj, builder.bitcast(fields, cgutils.voidptr_t))
        with builder.if_else(cgutils.is_null(builder, status), likely=True) as (array, other):
            with array:
                builder.store(builder.load(builder.gep(fields, [INT32(_DATA_FIELD)])), address)
            with other:
                python.err_set_string("PyExc_TypeError", "a kernel needs an array or None")
    return NativeValue(builder.load(address), is_error=python.c_api_error())


unbox(PointerType)(_unbox_pointer)


def _wrap(builder: Any, numba_type: Any, value: Any) -> Any:
    if isinstance(numba_type, types.BaseTuple):
        items = cgutils.unpack_tuple(builder, value, len(numba_type))
        return tuple(_wrap(builder, *pair) for pair in zip(numba_type, items, strict=True))
    if isinstance(numba_type, PointerType):
        return Pointer(builder, value, _LLVM_TYPES[numba_type.dtype])
    return Lanes(builder, value)


def _numba_type(result: Any) -> Any:
    if result is None:
        return types.none
    if isinstance(result, tuple):
        return types.BaseTuple.from_types([_numba_type(item) for item in result])
    element = _NUMBA_TYPES[result.element]
    if isinstance(result, Pointer):
        return PointerType(element)
    return VectorType(element, result.count) if result.count else element


def _register(
    function: Callable[..., Any], patterns: list[tuple[Any, ...]], ours_only: bool = False
) -> None:
    def run(builder: Any, argument_types: Any, values: Any) -> Any:
        return function(*_wrap_all(builder, argument_types, values))

    class Template(AbstractTemplate):  # type: ignore[misc]
        key = staticmethod(function)

        def generic(self, arguments: Any, keywords: Any) -> Any:
            if ours_only and not any(isinstance(x, VectorType | PointerType) for x in arguments):
                return None
            # Writing the code into a scratch function shows what type it returns.
            signature = ir.FunctionType(ir.VoidType(), [_llvm_type(x) for x in arguments])
            scratch = ir.Function(ir.Module(), signature, "scratch")
            result = run(ir.IRBuilder(scratch.append_basic_block()), arguments, scratch.args)
            return _numba_type(result)(*map(types.unliteral, arguments))

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        # Our loops are vectorised already. Unrolling them would only slow compilation.
        builder.function.attributes.add("optsize")
        result = run(builder, signature.args, values)
        if isinstance(result, tuple):
            return context.make_tuple(builder, signature.return_type, [x.value for x in result])
        return context.get_dummy_value() if result is None else result.value

    infer_global(function, types.Function(Template))
    for pattern in patterns:
        lower_builtin(function, *pattern)(lower)


def _wrap_all(builder: Any, argument_types: Any, values: Any) -> list[Any]:
    return [_wrap(builder, *pair) for pair in zip(argument_types, values, strict=True)]


def digest(*parts: Any) -> str:
    """Return a short name that changes whenever the parts do."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


def _name_by_closure(function: Any) -> None:
    # Numba names machine code after the function. Two specialisations of one closure would
    # collide, both in its disk cache and when loaded from there into one process.
    captured = [cell.cell_contents for cell in function.__closure__ or ()]
    names = [getattr(value, "__qualname__", value) for value in captured]
    function.__qualname__ = f"{function.__name__}_{digest(function.__qualname__, names)}"


def lanewise(function: Function) -> Function:
    """Let Numba code call `function`, which runs at compile time on `Lanes` and `Pointer`s."""
    _name_by_closure(function)
    _register(function, [(types.VarArg(types.Any),)])
    return function


def inline(function: Function) -> Function:
    """Compile `function` with Numba, as part of each kernel that calls it."""
    _name_by_closure(function)
    compiler = numba.njit(forceinline=True, no_cpython_wrapper=True, **OPTIONS)
    return cast(Function, compiler(function))


for _name in ("add", "sub", "mul", "truediv", "and_", "or_", "lt", "le", "gt", "ge", "eq", "ne"):
    _patterns = [(VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType)]
    if _name == "add":
        _patterns.append((PointerType, types.Integer))
    _register(getattr(operator, _name), _patterns, ours_only=True)
    if hasattr(operator, f"i{_name}"):
        _register(getattr(operator, f"i{_name}"), _patterns, ours_only=True)
for _unary in (operator.neg, operator.invert, abs):
    _register(_unary, [(VectorType,)], ours_only=True)
