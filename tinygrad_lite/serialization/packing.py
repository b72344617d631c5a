"""Laying arrays out in storages, so that those which share memory share one storage."""

from __future__ import annotations

from typing import NamedTuple

from numpy.lib.stride_tricks import as_strided

from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime.memory import Array


class Position(NamedTuple):
    """Where an array lies, in elements."""

    storage: int
    offset: int
    strides: list[int]


class _Span(NamedTuple):
    """The addresses that an array covers. Spans sort by dtype and alignment, then address."""

    kind: tuple[str, int]
    start: int
    stop: int
    number: int


def pack(arrays: list[Array]) -> tuple[list[Array], list[Position]]:
    """Return flat storages, which are views wherever possible, and each array's position in them.

    Sharing is judged by address, which holds however a view was made. Only the range that is
    in use gets stored, so a slice does not bring its whole base along.
    """
    arrays = [array if _expressible(array) else copies.copy(array) for array in arrays]
    groups: list[list[_Span]] = []
    stops: list[int] = []
    for span in sorted(map(_span, arrays, range(len(arrays)))):
        if groups and span.kind == groups[-1][0].kind and span.start < min(stops[-1], span.stop):
            groups[-1].append(span)
            stops[-1] = max(stops[-1], span.stop)
        else:
            groups.append([span])
            stops.append(span.stop)

    storages: list[Array] = []
    positions: dict[int, Position] = {}
    # In order of first use, not of address, so that equal checkpoints make equal files.
    for group in sorted(groups, key=lambda group: min(span.number for span in group)):
        first = group[0]
        array = arrays[first.number]
        count = (max(span.stop for span in group) - first.start) // array.itemsize
        if len(group) == 1 and count > array.size:  # it has gaps, which nothing else looks into
            array = arrays[first.number] = copies.copy(array)
            count = array.size
        for span in group:
            offset = (span.start - first.start) // array.itemsize
            positions[span.number] = Position(len(storages), offset, _strides(arrays[span.number]))
        whole = count == array.size and array.flags.c_contiguous
        storages.append(array.ravel() if whole else as_strided(array, [count], [array.itemsize]))
    return storages, [positions[number] for number in range(len(arrays))]


def _expressible(array: Array) -> bool:
    """Tell whether the strides are whole elements and not negative, as the format needs."""
    return array.flags.c_contiguous or all(
        stride >= 0 and stride % array.itemsize == 0 for stride in array.strides
    )


def _strides(array: Array) -> list[int]:
    if not array.flags.c_contiguous:
        return [stride // array.itemsize for stride in array.strides]
    # NumPy lets a dimension of size 1, or an empty array, have any stride at all.
    strides, step = [], 1
    for size in reversed(array.shape):
        strides.append(step)
        step *= max(size, 1)
    return strides[::-1]


def _span(array: Array, number: int) -> _Span:
    if array.size == 0:
        return _Span(("", 0), 0, 0, number)
    start, length = array.ctypes.data, array.nbytes
    if not array.flags.c_contiguous:
        dims = zip(array.shape, array.strides, strict=True)
        length = array.itemsize + sum((size - 1) * stride for size, stride in dims)
    return _Span((array.dtype.str, start % array.itemsize), start, start + length, number)
