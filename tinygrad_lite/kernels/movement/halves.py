"""Widening float16 and bfloat16 to float32, and rounding back, to the nearest even.

It is done on the bits, as not every processor has instructions for it.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from tinygrad_lite.kernels.runtime.launch import Kernel, kernel
from tinygrad_lite.kernels.runtime.memory import ceil_div
from tinygrad_lite.kernels.simd.lanes import FLOAT32, INT32, Pointer, where
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.vectors import lane_count, load, store

RUN = 1 << 12  # the most elements in one piece of work

_REBIAS = (127 - 15) << 23  # the gap between the exponents' biases, in place in a float32
_INFINITY, _HALF_INFINITY = 0x7F800000, 0x7C00


def _from_bfloat16(half: Any) -> Any:
    return (half.to(INT32) << 16).reinterpret()


def _to_bfloat16(x: Any) -> Any:
    bits = x.reinterpret()
    nearest = (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16
    return where((bits & 0x7FFFFFFF) > _INFINITY, nearest.like(0x7FC0), nearest).to("i16")


def _from_float16(half: Any) -> Any:
    bits = half.to(INT32)
    size = bits & 0x7FFF
    normal = where(size >= _HALF_INFINITY, (size << 13) | _INFINITY, (size << 13) + _REBIAS)
    subnormal = (size.to(FLOAT32) * 2.0**-24).reinterpret()
    return (where(size < 0x400, subnormal, normal) | (bits >> 15 << 31)).reinterpret()


def _to_float16(x: Any) -> Any:
    bits = x.reinterpret()
    size = bits & 0x7FFFFFFF
    normal = (size - _REBIAS + 0xFFF + ((size >> 13) & 1)) >> 13
    # Beside 0.5, float32 has the spacing of float16's subnormals, so the addition rounds.
    subnormal = (abs(x) + 0.5).reinterpret() - 0x3F000000
    half = where(size < _REBIAS + (1 << 23), subnormal, normal)
    half = where(half > _HALF_INFINITY, half.like(_HALF_INFINITY), half)
    return (where(size > _INFINITY, half.like(0x7E00), half) | ((bits >> 16) & 0x8000)).to("i16")


WIDEN = {"float16": _from_float16, "bfloat16": _from_bfloat16}
_ROUND = {"float16": _to_float16, "bfloat16": _to_bfloat16}


def reader(stored: np.dtype[Any]) -> tuple[np.dtype[Any], Any]:
    """Return the dtype that a kernel declares for an array, and a `load` that widens halves."""
    if (widen := WIDEN.get(stored.name)) is None:
        return stored, load

    def load_widened(pointer: Pointer, count: Any, fill: Any) -> Any:
        """Read one vector of float32. The `fill` must be 0."""
        return widen(load(pointer, count, Pointer("", FLOAT32).blank().like(fill)))

    return np.dtype(np.int16), load_widened


@functools.cache
def convert_rows(half: str, widening: bool) -> Kernel:
    """Build the kernel that converts rows of consecutive elements, a run at a time."""
    convert = (WIDEN if widening else _ROUND)[half]

    @inline
    def convert_runs(
        start: int, stop: int, source: Pointer, target: Pointer, length: int, read: int, write: int
    ) -> float:
        runs = ceil_div(length, RUN)
        for piece in range(start, stop):
            row, left = piece // runs, piece % runs * RUN
            here, there = source + (row * read + left), target + (row * write + left)
            count = min(RUN, length - left)
            for at in range(0, count, lane_count(source)):
                store(there + at, count - at, convert(load(here + at, count - at, 0)))
        return 0.0

    elements = [np.dtype(np.int16), np.dtype(np.float32)]
    return kernel(convert_runs, [*(elements if widening else elements[::-1]), int, int, int])
