"""Moving elements between arrays on all threads, whatever their strides."""

from __future__ import annotations

import functools
import math
from typing import Any, TypeVar

import numpy as np

from tinygrad_lite.kernels.movement import halves
from tinygrad_lite.kernels.movement.copies_loops import Axis, Pixel, Side, move_tiles
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.buffers import Buffer
from tinygrad_lite.kernels.runtime.memory import Array, axis_order, ceil_div, inverse
from tinygrad_lite.kernels.runtime.planner import Planner
from tinygrad_lite.kernels.runtime.routine import Routine, composed, is_half

Operand = TypeVar("Operand", bound=Array | Buffer | None)

SMALLEST_FOR_KERNEL = 1 << 17
# NumPy converts half precision, and reverses short rows, an element at a time.
SMALLEST_IF_SLOW = 1 << 10
# A copy only moves bits, so the kernels for floats serve integers of the same width.
CARRIERS: dict[int, np.dtype[Any]] = {4: np.dtype(np.float32), 8: np.dtype(np.float64)}

_ELEMENTS_PER_BLOCK, _ELEMENTS_PER_TILE = 1 << 15, 1 << 13
_SQUARE_SIDE, _SHORTEST_ROW, _MOST_CHANNELS = 64, 8, 4
_ABSENT = Axis(1, 0, 0)


def _write(target: Array, source: Any) -> Array:
    """Do `target[...] = source`, for a source that shares no memory with the target."""
    target[...] = source
    return target


def _add(target: Array, source: Any) -> Array:
    """Do `target += source`, for floats that share no memory."""
    target += source
    return target


def _can_convert(read: np.dtype[Any], written: np.dtype[Any]) -> bool:
    if written.kind == "f":
        return read.kind in "fb" or read in (np.int64, np.uint8)
    return read.kind == "f" and written == np.uint8


def _plan_move(adding: bool, planner: Planner, target: Buffer, source: Any) -> Buffer | None:
    if isinstance(source, int | float):
        source = planner.constant(source, target.dtype)
    read, written = source.dtype, target.dtype
    if read == written and not adding:
        read = written = CARRIERS.get(target.itemsize) or np.dtype(f"u{target.itemsize}")
    elif is_half(read) or is_half(written):
        return None if adding else _plan_half_cast(planner, target, source)
    elif (adding and read != written) or not _can_convert(read, written):
        return None
    if (axes := _axes(target, source)) is None:
        return None
    others, down, across = _tiling(axes)
    tiles = math.prod(axis.size for axis in others)
    tiles *= ceil_div(down.size, down.tile) * ceil_div(across.size, across.tile)
    grain = _ELEMENTS_PER_BLOCK // (down.tile * min(across.tile, across.size))
    table = planner.constant(others, np.int64) if others else None
    arguments = source, target, table, len(others), down, across, adding
    kernel = move_tiles(read, written, None if adding else _pixel(down, across))
    planner.launch(kernel, tiles, grain, *arguments)
    return target


def _plan_half_cast(planner: Planner, target: Buffer, source: Buffer) -> Buffer | None:
    half, wide = (source, target) if is_half(source.dtype) else (target, source)
    if wide.dtype != np.float32 or (axes := _axes(target, source)) is None:
        return None
    across, down, *others = *axes, _ABSENT, _ABSENT
    if (across.read, across.write) != (1, 1) or any(axis.size > 1 for axis in others):
        return None
    kernel = halves.convert_rows(half.dtype.name, half is source)
    count = down.size * ceil_div(across.size, halves.RUN)
    grain = _ELEMENTS_PER_BLOCK // min(across.size, halves.RUN)
    planner.launch(kernel, count, grain, source, target, across.size, down.read, down.write)
    return target


def _axes(target: Buffer, source: Any) -> list[Axis] | None:
    """Return the axes from the target's fastest, joining those that both arrays run through."""
    if not target.size or any(step % x.itemsize for x in (source, target) for step in x.strides):
        return None
    if source.shape != target.shape:
        source = np.broadcast_to(source, target.shape)
    steps = zip(target.shape, source.strides, target.strides, strict=True)
    axes = [Axis(n, a // source.itemsize, b // target.itemsize) for n, a, b in steps if n > 1]
    merged: list[Axis] = []
    for axis in sorted(axes, key=lambda axis: abs(axis.write)):
        last = merged[-1] if merged else None
        if last and (axis.read, axis.write) == (last.read * last.size, last.write * last.size):
            merged[-1] = last._replace(size=last.size * axis.size)
        else:
            merged.append(axis)
    return merged


def _tiling(axes: list[Axis]) -> tuple[list[Axis], Side, Side]:
    """Return the axes that tiles do not cover, and the two that they do."""
    others = [*axes, _ABSENT, _ABSENT]
    across = others.pop(0)
    crossing = [axis for axis in others if abs(axis.read) == 1 < abs(across.read)]
    down = (crossing or others)[0]
    others.remove(down)
    if across.size < _SHORTEST_ROW <= down.size:
        across, down = down, across
    if 1 < down.size < _SHORTEST_ROW:
        columns, rows = _ELEMENTS_PER_TILE // _SHORTEST_ROW, down.size
    else:
        longest = _SQUARE_SIDE if crossing else _ELEMENTS_PER_TILE
        columns = min(across.size, longest)
        rows = min(down.size, _ELEMENTS_PER_TILE // columns)
    return [axis for axis in others if axis.size > 1], Side(*down, rows), Side(*across, columns)


def _pixel(down: Side, across: Side) -> Pixel | None:
    """Describe a tile whose few rows are interleaved, in the source or in the target."""
    longest = max(abs(across.read), abs(across.write))
    if not 1 < down.size <= _MOST_CHANNELS or not 1 < longest <= _MOST_CHANNELS:
        return None
    steps = [step if abs(step) == 1 else None for step in (down.read, down.write)]
    return Pixel(down.size, across.read, across.write, *steps)


write, add = (
    Routine(
        plain,
        plan=functools.partial(_plan_move, plain is _add),
        smallest=SMALLEST_FOR_KERNEL,
        halves=True,
    )
    for plain in (_write, _add)
)


def assign(target: Array, source: Array) -> None:
    """Do `target[...] = source`, for arrays that may overlap."""
    if source.size < SMALLEST_FOR_KERNEL or np.may_share_memory(target, source):
        target[...] = source
    else:
        write(target, source)


def _copy(x: Array, dtype: np.dtype[Any] | None = None) -> Array:
    """Return a C-contiguous copy, cast to `dtype` if one is given."""
    dtype = x.dtype if dtype is None else dtype
    if type(x) is not np.ndarray:
        return x.astype(dtype)
    if x.size >= SMALLEST_IF_SLOW and (x.itemsize == 2) != (dtype.itemsize == 2):
        if (converted := _by_kernel(x, dtype)) is not None:
            return converted
    if x.size * dtype.itemsize < memory.SMALLEST_KEPT:
        return x.astype(dtype, "C")
    return _write(memory.empty(x.shape, dtype), x)


def _plan_copy(planner: Planner, x: Buffer, dtype: np.dtype[Any] | None = None) -> Buffer | None:
    return _plan_move(False, planner, planner.empty(x.shape, dtype or x.dtype), x)


copy = Routine(_copy, plan=_plan_copy, smallest=SMALLEST_FOR_KERNEL, halves=True)
_by_kernel = Routine[Array | None](plan=_plan_copy, halves=True)


def _copy_like(x: Array, like: Array, dtype: np.dtype[Any] | None = None) -> Array:
    """Return a copy with its axes in the order in memory of `like`, and by default its dtype."""
    dtype = like.dtype if dtype is None else dtype
    if like.flags.c_contiguous or 0 in like.strides:
        return copy(x, dtype)
    order = axis_order(like.strides)
    return copy(x.transpose(order), dtype).transpose(inverse(order))


copy_like = composed(_copy_like, SMALLEST_FOR_KERNEL)
recast = composed(lambda x, dtype: _copy_like(x, x, dtype), SMALLEST_IF_SLOW)


def widened(x: Any) -> Any:
    """Return an array in half precision as float32, and anything else as it is."""
    return recast(x, CARRIERS[4]) if hasattr(x, "dtype") and is_half(x.dtype) else x


def duplicate(x: Array) -> Array:
    """Return a copy with the same order in memory."""
    if not x.flags.c_contiguous:
        return copy_like(x, x)
    return x.copy() if type(x) is np.ndarray and x.nbytes < memory.SMALLEST_KEPT else copy(x)


def contiguous(x: Operand) -> Operand:
    """Return an array or None as it is, or a copy if the array is not C-contiguous."""
    return x if x is None or x.flags.c_contiguous else copy(x)  # type: ignore[return-value]


def zeros(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """Return a C-contiguous array of zeros."""
    if math.prod(shape) * dtype.itemsize < memory.SMALLEST_KEPT:
        return np.zeros(shape, dtype)
    return write(memory.empty(shape, dtype), 0)


def full(shape: tuple[int, ...], dtype: np.dtype[Any], value: float | None) -> Array:
    """Return a C-contiguous array of one value. None leaves it unset."""
    array = memory.empty(shape, dtype)
    return array if value is None else fill(array, value)


def fill(array: Array, value: Any) -> Array:
    """Set every element to a value that its dtype can hold."""
    if array.size >= SMALLEST_FOR_KERNEL:
        return write(array, np.array(value, array.dtype))
    array.fill(value)
    return array
