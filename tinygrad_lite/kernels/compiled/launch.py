"""Turning a function over a block into a kernel that Python can call on a whole range."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from tinygrad_lite.kernels.compiled import cache, pool
from tinygrad_lite.kernels.compiled.lanes import INT64, Pointer
from tinygrad_lite.kernels.compiled.native import PointerType, lanewise
from tinygrad_lite.kernels.compiled.pool import run_blocks
from tinygrad_lite.kernels.tape import recording

Launch = Callable[..., float]

# Each kernel's copy of `_entry` finds its own here, and so needs no closure for Numba to hash.
_bind: Any = None


@lanewise
def word_at(address: Any) -> Any:
    """Read the 64 bits at an address that is held as an integer."""
    place = address.builder.inttoptr(address.value, INT64.as_pointer())
    return Pointer(address.builder, place, INT64)[0]


def _entry(state: Pointer, count: int, grain: int, arguments: Any) -> float:
    body, frame, size = _bind(arguments)
    if count < 0:  # a tape asks what would be called, with which arguments
        state[0] = body
        for word in range(size // 8):
            state[1 + word] = word_at(frame + 8 * word)
        return 0.0
    return run_blocks(state, body, frame, count, grain)


def _binder(body: Any) -> Any:
    """Make an intrinsic that returns where a C wrapper of `body` is, its arguments, their size."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        body_types = (types.int64, types.int64, *signature.args[0])
        body.compile(body_types)
        result = body.overloads[body_types]
        context.add_linking_libs([result.library])
        frame = cgutils.alloca_once_value(builder, values[0])

        wrapper = ir.Function(builder.module, pool.BLOCK_TYPE, "block")
        wrapper.linkage = "internal"
        inside = ir.IRBuilder(wrapper.append_basic_block())
        address, start, stop = wrapper.args
        arguments = cgutils.unpack_tuple(inside, inside.load(inside.inttoptr(address, frame.type)))
        _, total = context.call_internal_no_propagate(
            inside, result.fndesc, result.signature, [start, stop, *arguments]
        )
        inside.ret(total)
        addresses = [builder.ptrtoint(pointer, INT64) for pointer in (wrapper, frame)]
        size = INT64(context.get_abi_sizeof(values[0].type))
        return context.make_tuple(builder, signature.return_type, [*addresses, size])

    def bind(typing_context: Any, arguments: Any) -> Any:
        return types.UniTuple(types.int64, 3)(arguments), write

    return intrinsic(bind)


def _numba_type(kind: Any) -> Any:
    if isinstance(kind, Sequence):
        return types.BaseTuple.from_types([_numba_type(item) for item in kind])
    if isinstance(kind, np.dtype):
        return PointerType(types.uint8 if kind == np.bool_ else numba.from_dtype(kind))
    return types.int64 if kind is int else types.float64


def kernel(body: Callable[..., float], argument_kinds: Sequence[Any]) -> Launch:
    """Compile `body(start, stop, *arguments)`, an `inline` function that returns a float.

    Each kind is `int`, `float`, the dtype of a C-contiguous array, or a list of kinds for a
    tuple. The result is called as `launch(count, grain, *arguments)`, and returns the sum of
    `body` over the blocks of 0..count. Blocks are multiples of `grain`, the least work that is
    worth a thread.
    """
    entry_types = [pool.STATE_TYPE, types.int64, types.int64, _numba_type(argument_kinds)]
    entry = cache.compiled(_entry, entry_types, body.__qualname__, _bind=_binder(body))

    def launch(count: int, grain: int, *arguments: Any) -> float:
        total: float = entry(
            pool.shared_state() if count > grain else None, count, grain, arguments
        )
        if recording.tape is not None:
            recording.tape.note(entry, count, grain, arguments, total)
        return total

    return launch
