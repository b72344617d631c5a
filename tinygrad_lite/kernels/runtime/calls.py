"""The builtin functions through which Python runs kernels, written in the kernel language.

They follow CPython's METH_FASTCALL convention and use its C API, and NumPy's, so that a call
costs tens of nanoseconds. Objects are held as integers. `launch.py` describes what each does.
"""

from __future__ import annotations

import ctypes
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tinygrad_lite.kernels.runtime import linker, pool
from tinygrad_lite.kernels.simd.ir import code
from tinygrad_lite.kernels.simd.lanes import (
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    VECTOR_BYTES,
    Lanes,
    Pointer,
    call,
    constant,
)
from tinygrad_lite.kernels.simd.language import inline, subroutine

# What a kernel's argument must be. Any other number is the length of a tuple.
INTEGER, FLOAT, ARRAY = -1, -2, -3

# A call borrows a workspace: words for objects, words for frames, and its kernels' scratch space.
MOST_WORDS = 4096
_WORKSPACE_BYTES = 16 * MOST_WORDS + VECTOR_BYTES + linker.SCRATCH_BYTES
_KEPT_WORKSPACES = 16
_workspaces = np.zeros(_KEPT_WORKSPACES, np.int64)

# Every object's header ends with its type. An array goes on with its data, axes and shape.
_HEADER = object.__basicsize__ // 8
_TYPE, _DATA, _SHAPE = _HEADER - 1, _HEADER, _HEADER + 2
_METH_FASTCALL, _NEW_FROM_DESCR = 0x80, 94


def _symbol(name: str) -> Lanes:
    name = f"@tinygrad_lite_{name}"
    code.definitions[name] = f"{name} = external global [0 x i8]"
    return Pointer(name, INT64).address()


def _words(address: Any) -> Pointer:
    return Pointer.at(address, INT64)


def _data(array: Any) -> Pointer:
    return _words(_words(array)[_DATA])


def _raise(message: str) -> int:
    name = f"@{code.new_name()[1:]}"
    code.definitions[name] = f'{name} = private constant [{len(message) + 1} x i8] c"{message}\\00"'
    call("PyErr_SetString", None, _symbol("TypeError"), Pointer(name, INT64))
    return 0


def _failed() -> Any:
    return call("PyErr_Occurred", INT64) != 0


def _release(item: Any) -> None:
    call("Py_DecRef", None, item)


def _shared(item: Any) -> Any:
    call("Py_IncRef", None, item)
    return item


def _scratch(workspace: Pointer) -> Any:
    return ((workspace + 2 * MOST_WORDS).address() + (VECTOR_BYTES - 1)) & -VECTOR_BYTES


@inline
def _is_array(item: Any) -> Any:
    kind = _words(item)[_TYPE]
    return kind == _symbol("ndarray") or call("PyType_IsSubtype", INT32, kind, _symbol("ndarray"))


def _with_workspace(function: Callable[..., Any]) -> linker.Export:
    @inline
    def entry(context: int, arguments: int, count: int) -> Any:
        kept, workspace = _words(_symbol("workspaces")), 0
        for slot in range(_KEPT_WORKSPACES):
            if workspace := pool.exchange(kept + slot, 0):
                break
        if not (workspace := workspace or call("malloc", INT64, _WORKSPACE_BYTES)):
            return call("PyErr_NoMemory", INT64)
        result = function(context, _words(arguments), count, _words(workspace))
        for slot in range(_KEPT_WORKSPACES):
            if not (workspace := pool.exchange(kept + slot, workspace)):
                return result
        call("free", None, workspace)
        return result

    return entry, [INT64] * 3


@inline
def _launch(state: Pointer, body: Any, frame: Pointer, count: int, grain: int, scratch: int) -> Any:
    if 0 < count <= grain:
        return call(body, FLOAT64, frame, 0, count, scratch) + 0.0  # as a sum, it is never -0
    return pool.run_blocks(state, body, frame, count, grain, scratch)


@inline
def _call_kernel(context: Any, arguments: Pointer, count: int, workspace: Pointer) -> Any:
    """`context` is an array: the body, the number of arguments, and their kinds, depth first."""
    plan, pending, frame = _data(context), workspace, workspace + MOST_WORDS
    if count != plan[1]:
        return _raise("a kernel got the wrong number of arguments")
    for at in range(count):
        pending[at] = arguments[count - 1 - at]
    kinds, word = plan + 2, frame
    while count:
        kind, item = kinds[0], pending[count - 1]
        kinds, count = kinds + 1, count - 1
        if kind >= 0:
            if call("PyTuple_Size", INT64, item) != kind:
                return _raise("a kernel needs a tuple of the length that it was built for")
            for at in range(kind):
                pending[count + at] = call("PyTuple_GetItem", INT64, item, kind - 1 - at)
            count += kind
            continue
        if kind == ARRAY:
            if item != _symbol("None") and not _is_array(item):
                return _raise("a kernel needs an array or None")
            word[0] = 0 if item == _symbol("None") else _words(item)[_DATA]
        elif kind == FLOAT:
            word[0] = (number := call("PyFloat_AsDouble", FLOAT64, item)).reinterpret()
            if number == -1 and _failed():
                return 0
        else:
            if not (whole := call("PyNumber_Long", INT64, item)):
                return 0
            word[0] = call("PyLong_AsLongLong", INT64, whole)
            _release(whole)
            if word[0] == -1 and _failed():
                return 0
        word += 1

    count, grain, owner, state = frame[0], frame[1], 0, _words(0)
    if count > grain:
        if not (owner := call("PyObject_CallNoArgs", INT64, _symbol("shared_state"))):
            return 0
        if owner != _symbol("None"):
            state = _data(owner)
    thread = call("PyEval_SaveThread", INT64)
    total = _launch(state, plan[0], frame + 2, count, grain, _scratch(workspace))
    call("PyEval_RestoreThread", None, thread)
    _release(owner)
    return call("PyFloat_FromDouble", INT64, total)


@inline
def _fill_frames(table: Pointer, operands: Any, words: Pointer) -> bool:
    """Work out every launch's words. This needs the GIL, and may raise, so it is done first."""
    (given, given_count), (outputs, output_count) = operands
    row = table + 2
    for _ in range(table[0]):
        count, row = row[4] + 2, row + 5
        for at in range(count):
            source, value = row[2 * at], row[2 * at + 1]
            if source >= given_count + output_count:
                return bool(_raise("a table of launches got too few operands"))
            if source >= 0:
                item = given[source] if source < given_count else outputs[source - given_count]
                if item == _symbol("None"):
                    value = 0
                elif _is_array(item):
                    value += _words(item)[_DATA]
                else:
                    value = (number := call("PyFloat_AsDouble", FLOAT64, item)).reinterpret()
                    if number == -1 and _failed():
                        return False
            words[at] = value
        row, words = row + 2 * count, words + count
    return True


@inline
def _run_launches(state: Pointer, table: Pointer, words: Pointer, scratch: int) -> Any:
    row = table + 2
    for number in range(table[0]):
        total = _launch(state, row[0], words + 2, row[1], row[2], scratch)
        if words[1]:
            total /= Pointer.at(words[1], FLOAT64)[0]
        if not abs(total) < math.inf:
            return number
        if words[0] and row[3] == 4:
            Pointer.at(words[0], FLOAT32)[0] = total
        elif words[0]:
            Pointer.at(words[0], FLOAT64)[0] = total
        row, words = row + (5 + 2 * (row[4] + 2)), words + (row[4] + 2)
    return -1


@subroutine
def _run(state: Pointer, array: Any, operands: Any, workspace: Pointer) -> Any:
    """Return the number of the launch that was not finite, or -1, or -2 after an exception."""
    table, size = _data(array), _words(_words(array)[_SHAPE])[0] // 2
    words, allocated, outcome = workspace + MOST_WORDS, 0, -2
    if size > MOST_WORDS:
        if not (allocated := call("malloc", INT64, 8 * size)):
            return call("PyErr_NoMemory", INT64) - 2
        words = _words(allocated)
    if _fill_frames(table, operands, words):
        thread = call("PyEval_SaveThread", INT64) if table[1] else 0
        outcome = _run_launches(state, table, words, _scratch(workspace))
        if thread:
            call("PyEval_RestoreThread", None, thread)
    if allocated:
        call("free", None, allocated)
    return outcome


@inline
def _run_table(context: Any, arguments: Pointer, count: int, workspace: Pointer) -> Any:
    if count < 2 or not _is_array(arguments[1]):
        return _raise("expected the pool's state, a table of launches, and operands")
    state = _data(arguments[0]) if _is_array(arguments[0]) else _words(0)
    outcome = _run(state, arguments[1], ((arguments + 2, count - 2), (workspace, 0)), workspace)
    return 0 if outcome == -2 else call("PyLong_FromLongLong", INT64, outcome)


@inline
def _numbered(number: int, given: Pointer, count: int, outputs: Pointer) -> Any:
    if number < 0:
        return _shared(_symbol("None"))
    return _shared(given[number] if number < count else outputs[number - count])


@inline
def _make(context: Any, arguments: Pointer, count: int, workspace: Pointer) -> Any:
    """`context` is a tuple that starts with an array, laid out by `launch.table_function`."""
    plan, outputs = _data(call("PyTuple_GetItem", INT64, context, 0)), workspace
    row, made, result, zero = plan + 3, 0, 0, constant(0, INT32)
    while made < plan[1]:
        layout = _shared(row[0]), row[1].to(INT32), row + 2
        outputs[made] = call(
            _symbol("new_array"), INT64, _symbol("ndarray"), *layout, 0, 0, zero, 0
        )
        if not outputs[made]:
            break
        row, made = row + (2 + row[1]), made + 1
    if made == plan[1]:
        outcome = _run(_words(0), plan[0], ((arguments, count), (outputs, made)), workspace)
        if outcome >= 0:
            result = _shared(_symbol("None"))
        elif outcome == -1 and plan[2] < 0:
            result = _numbered(row[0], arguments, count, outputs)
        elif outcome == -1:
            result = call("PyTuple_New", INT64, plan[2])
            for at in range(plan[2] if result else 0):
                item = _numbered(row[at], arguments, count, outputs)
                call("PyTuple_SetItem", INT32, result, at, item)
    for at in range(made):
        _release(outputs[at])
    return result


def _python_function(name: str, result: Any, *parameters: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


_ENTRIES = {"kernel": _call_kernel, "table": _run_table, "make": _make}


@functools.cache
def _addresses() -> dict[str, int]:
    """Return the address of each entry's machine code."""
    # This is how NumPy's header finds its C API, whose numbering is fixed.
    capsule = np._core._multiarray_umath._ARRAY_API  # type: ignore[attr-defined]
    opened = _python_function(
        "PyCapsule_GetPointer", ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p
    )
    symbols = {
        "new_array": ctypes.c_int64.from_address(opened(capsule, None) + 8 * _NEW_FROM_DESCR).value,
        "workspaces": _workspaces.ctypes.data,
        "shared_state": id(pool.shared_state),
        "ndarray": id(np.ndarray),
        "None": id(None),
        "TypeError": id(TypeError),
    }
    addresses = linker.link(
        *map(_with_workspace, _ENTRIES.values()),
        symbols={f"tinygrad_lite_{name}": address for name, address in symbols.items()},
    )
    return dict(zip(_ENTRIES, addresses, strict=True))


@functools.cache
def _definition(entry: str, name: str) -> int:
    """Return the address of a PyMethodDef, with its name after it. It is never freed."""
    allocate = _python_function("PyMem_RawMalloc", ctypes.c_void_p, ctypes.c_size_t)
    text = name.encode() + b"\0"
    address: int = allocate(32 + len(text))
    ctypes.memmove(address + 32, text, len(text))
    fields: list[Any] = [address + 32, _addresses()[entry], _METH_FASTCALL, 0]
    (ctypes.c_int64 * 4).from_address(address)[:] = fields
    return address


_new_builtin = _python_function(
    "PyCFunction_NewEx", ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
)


def builtin(entry: str, context: object, name: str = "kernels") -> Callable[..., Any]:
    """Return one of `_ENTRIES` as a builtin that keeps `context` alive. cProfile shows `name`."""
    function: Callable[..., Any] = _new_builtin(_definition(entry, name), context, None)
    return function
