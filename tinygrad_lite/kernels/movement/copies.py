"""Moving elements between arrays on all threads, whatever their strides."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.movement.copies_loops import move_tiles
from tinygrad_lite.kernels.tape import recording, spoil

SMALLEST_FOR_KERNEL = 1 << 17
# A copy only moves bits, so the kernels for floats serve integers of the same width.
CARRIERS: dict[int, np.dtype[Any]] = {4: np.dtype(np.float32), 8: np.dtype(np.float64)}

_ELEMENTS_PER_BLOCK, _ELEMENTS_PER_TILE = 1 << 15, 1 << 13
_SQUARE_SIDE, _SHORTEST_ROW = 64, 8


class _Axis(NamedTuple):
    size: int
    read: int  # the step in the source, in elements
    write: int  # and in the target


_ABSENT = _Axis(1, 0, 0)


def write(target: NDArray[Any], source: Any) -> None:
    """Do `target[...] = source`, for a source that shares no memory with the target."""
    if target.size < SMALLEST_FOR_KERNEL and recording.tape is None:
        target[...] = source
    elif not _ran_kernel(target, source, False):
        spoil()
        target[...] = source


def add(target: NDArray[Any], source: Any) -> None:
    """Do `target += source`, for floats that share no memory."""
    if target.size < SMALLEST_FOR_KERNEL and recording.tape is None:
        target += source
    elif not _ran_kernel(target, source, True):
        spoil()
        target += source


def _ran_kernel(target: NDArray[Any], source: Any, adding: bool) -> bool:
    tape = recording.tape
    if type(source) is not np.ndarray:
        source = np.asarray(source, target.dtype)
        if tape is not None:
            tape.keep(source)
    width = target.itemsize
    if not (settings.enabled and source.dtype == target.dtype and width in CARRIERS):
        return False
    if not (source.flags.aligned and target.flags.aligned and target.flags.writeable):
        return False
    if source.shape != target.shape:
        source = np.broadcast_to(source, target.shape)
    tiles, grain, *layout = _plan(target.shape, source.strides, target.strides, width)
    if tape is not None:
        tape.keep(layout[0])
    _kernel(width)(tiles, grain, source, target, *layout, int(adding))
    return True


@functools.cache
def _kernel(width: int) -> Callable[..., float]:
    return move_tiles(CARRIERS[width])


def _merged(axes: list[_Axis]) -> list[_Axis]:
    """Order the axes from the target's fastest, and join those that both arrays run through."""
    merged: list[_Axis] = []
    for axis in sorted(axes, key=lambda axis: abs(axis.write)):
        last = merged[-1] if merged else None
        if last and (axis.read, axis.write) == (last.read * last.size, last.write * last.size):
            merged[-1] = last._replace(size=last.size * axis.size)
        else:
            merged.append(axis)
    return merged


@functools.lru_cache(maxsize=1024)
def _plan(
    shape: tuple[int, ...], reads: tuple[int, ...], writes: tuple[int, ...], width: int
) -> tuple[Any, ...]:
    """Choose the two axes that tiles cover, and return the kernel's range and layout."""
    steps = zip(shape, reads, writes, strict=True)
    axes = _merged([_Axis(n, read // width, write // width) for n, read, write in steps if n > 1])
    others = [*axes, _ABSENT, _ABSENT]
    across = others.pop(0)
    crossing = [axis for axis in others if axis.read == 1 and across.read > 1]
    down = (crossing or others)[0]
    others.remove(down)
    if across.size < _SHORTEST_ROW <= down.size:
        across, down = down, across
        columns, rows = _ELEMENTS_PER_TILE // _SHORTEST_ROW, down.size
    else:
        longest = _SQUARE_SIDE if crossing and down.size >= _SHORTEST_ROW else _ELEMENTS_PER_TILE
        columns = min(across.size, longest)
        rows = min(down.size, _ELEMENTS_PER_TILE // columns)
    others = [axis for axis in others if axis.size > 1]
    tiles = math.prod(axis.size for axis in others)
    tiles *= -(-down.size // rows) * -(-across.size // columns)
    grain = _ELEMENTS_PER_BLOCK // (rows * min(columns, across.size))
    return (
        tiles,
        grain,
        np.array([*others, _ABSENT], np.int64),
        len(others),
        (*down, rows),
        (*across, columns),
    )
