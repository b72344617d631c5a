"""Turning a function over a block into a kernel, and running kernels singly or from a table."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tinygrad_lite.kernels.runtime import calls, linker
from tinygrad_lite.kernels.simd.lanes import FLOAT64, INT64, Pointer, element_of, lift
from tinygrad_lite.kernels.simd.language import map_leaves


class Kernel(functools.partial[float]):
    """Machine code, called as `kernel(count, grain, *arguments)`.

    The call returns the sum of the body over the blocks of 0..count. Blocks are multiples of
    `grain`, the least work that is worth a thread.
    """

    # Of `double body(int64 *frame, int64 start, int64 stop, void *scratch)`. The frame has a word
    # for each argument, with tuples flattened: an address, an int64 or the bits of a float64.
    address: int
    name: str
    kinds: tuple[Any, ...]  # of each word: int, float or a dtype


Builder = Callable[[np.dtype[Any]], Kernel]


def _as_tuples(kinds: Any) -> Any:
    if not isinstance(kinds, list | tuple):
        return kinds
    return tuple.__new__(type(kinds) if isinstance(kinds, tuple) else tuple, map(_as_tuples, kinds))


def _depth_first(kinds: tuple[Any, ...]) -> Iterator[Any]:
    for kind in kinds:
        yield kind
        if isinstance(kind, tuple):
            yield from _depth_first(kind)


def _code_of(kind: Any) -> int:
    if isinstance(kind, tuple):
        return len(kind)
    if isinstance(kind, np.dtype):
        return calls.ARRAY
    if kind is not int and kind is not float:
        raise TypeError(f"an argument's kind must be int, float, a dtype or a tuple, got {kind!r}")
    return calls.INTEGER if kind is int else calls.FLOAT


def kernel(body: Callable[..., float], argument_kinds: Sequence[Any]) -> Kernel:
    """Compile `body(start, stop, *arguments)`, an `inline` function that returns a float.

    Each kind is `int`, `float`, or the dtype of a C-contiguous array, which may be None. A list or
    tuple of kinds stands for a tuple, and a `NamedTuple` of kinds gives the body its field names.
    """
    kinds = _as_tuples(argument_kinds)
    codes = [_code_of(kind) for kind in _depth_first((int, int, *kinds))]
    if len(codes) > calls.MOST_WORDS:
        raise ValueError(f"a kernel takes up to {calls.MOST_WORDS} arguments, got {len(codes)}")

    def block(frame: Any, start: Any, stop: Any) -> Any:
        words = (Pointer.at(frame, INT64)[at] for at in range(len(codes)))

        def argument(kind: Any) -> Any:
            if isinstance(kind, np.dtype):
                return Pointer.at(next(words), element_of(kind))
            return next(words) if kind is int else next(words).reinterpret()

        total = body(start, stop, *map_leaves(argument, kinds))
        if total is None:
            raise TypeError(f"{body.__name__} must return a number, got None")
        return lift(total).to(FLOAT64)

    (address,) = linker.link((block, [INT64] * 3))
    made = Kernel(calls.builtin("kernel", np.array([address, 2 + len(kinds), *codes], np.int64)))
    named = body.func if isinstance(body, functools.partial) else body
    made.address, made.name = address, f"{named.__module__.rpartition('.')[2]}.{named.__name__}"
    made.kinds = tuple(kind for kind in _depth_first(kinds) if not isinstance(kind, tuple))
    return made


@functools.cache
def kernel_of(body: Callable[..., float], *kinds: Any) -> Kernel:
    """Do as `kernel`, once for each body and kinds."""
    return kernel(body, kinds)


@functools.cache
def table_runner() -> Callable[..., int]:
    """Return the builtin `run_table(state, table, *operands)`, which runs launches in order.

    `state` is `pool.shared_state()`, or None to work alone. `table` is a flat int64 array: the
    number of launches, whether to release the GIL, and then for each launch

        address, count, grain, itemsize, n, and n + 2 pairs (source, value).

    The pairs give the address of the total, the address of a float64 divisor, and the n words of
    the frame. A source of -1 means the value itself. Any other is an operand's number: an array
    gives its address plus the value, None gives 0, and a number gives its bits as a float64.

    A launch's total is divided by the divisor, and stored as a float of `itemsize` bytes; either
    step is left out if its address is 0. The run stops at a total that is not finite, and returns
    that launch's number. Otherwise it returns -1.
    """
    return calls.builtin("table", None)


def table_function(
    table: NDArray[np.int64],
    outputs: Sequence[tuple[Sequence[int], np.dtype[Any]]],
    result: int | tuple[int, ...],
    kept: Any = (),
    name: str = "kernels",
) -> Callable[..., Any]:
    """Return a builtin `make(*operands)` that allocates outputs, and runs a table on one thread.

    Each output is a shape and a dtype, is C-contiguous, and is numbered after the operands. `make`
    returns the operand or output numbered `result`, where -1 stands for None, or a tuple for a
    tuple of numbers. If a total was not finite, it returns None. It keeps `kept` alive.
    """
    if len(outputs) > calls.MOST_WORDS:
        raise ValueError(f"a table makes up to {calls.MOST_WORDS} outputs, got {len(outputs)}")
    dtypes = [np.dtype(dtype) for _, dtype in outputs]
    plan = [id(table), len(outputs), len(result) if isinstance(result, tuple) else -1]
    for (shape, _), dtype in zip(outputs, dtypes, strict=True):
        plan += [id(dtype), len(shape), *shape]
    plan += result if isinstance(result, tuple) else [result]
    return calls.builtin("make", (np.array(plan, np.int64), table, dtypes, kept), name)
