"""Running a recorded list of launches in one call."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numba import types

from tinygrad_lite.kernels.compiled import cache, pool
from tinygrad_lite.kernels.compiled.lanes import FLOAT32, FLOAT64, Pointer
from tinygrad_lite.kernels.compiled.launch import word_at
from tinygrad_lite.kernels.compiled.native import PointerType, lanewise
from tinygrad_lite.kernels.compiled.pool import call_body, run_blocks
from tinygrad_lite.kernels.tape import Launch

_WORD = 8


def _storing(element: Any) -> Callable[[Any, Any], None]:
    @lanewise
    def store(address: Any, number: Any) -> None:
        place = address.builder.inttoptr(address.value, element.as_pointer())
        Pointer(address.builder, place, element)[0] = number

    return store


_store_single, _store_double = _storing(FLOAT32), _storing(FLOAT64)


def _run(state: Pointer, table: Pointer, numbers: Pointer, rows: int) -> int:
    for row in range(rows):
        at = table + 5 * row
        frame, count, grain, address, itemsize = at[0], at[1], at[2], at[3], at[4]
        if count > grain:
            total = run_blocks(state, word_at(frame), frame + _WORD, count, grain)
        else:
            total = call_body(word_at(frame), frame + _WORD, 0, count)
        if not (abs(total) < np.inf if itemsize else total == numbers[row]):
            return row
        if itemsize == 4:
            _store_single(address, total * numbers[row])
        elif itemsize == 8:
            _store_double(address, total * numbers[row])
    return -1


@functools.cache
def _entry() -> Callable[..., int]:
    pointers = [pool.STATE_TYPE, PointerType(types.int64), PointerType(types.float64)]
    return cache.compiled(_run, [*pointers, types.int64])


def replayer(launches: Sequence[Launch]) -> Callable[[], int]:
    """Return a function that runs the launches, whose frames the caller keeps alive.

    It returns the number of the first whose total was not as recorded, or else -1.
    """
    rows = [(x.frame.ctypes.data, x.count, x.grain, *x.store[:2]) for x in launches]
    numbers = np.array([x.store[2] if x.store[0] else x.total for x in launches], np.float64)
    arguments, entry = (np.array(rows, np.int64), numbers, len(rows)), _entry()
    if any(launch.count > launch.grain for launch in launches):
        return lambda: entry(pool.shared_state(), *arguments)
    return functools.partial(entry, None, *arguments)
