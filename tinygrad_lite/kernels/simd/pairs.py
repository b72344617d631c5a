"""Pairs of bfloat16, which some processors multiply twice as fast as float32.

A pair takes the place of one float32, and is loaded, stored and shuffled as one. The instructions
round to the nearest even, and take numbers below 1e-38 as 0.
"""

from __future__ import annotations

import functools
from typing import Any

from tinygrad_lite.kernels.simd.ir import code
from tinygrad_lite.kernels.simd.lanes import BFLOAT16, FLOAT32, HAS_AVX512, LANES, Lanes, call
from tinygrad_lite.kernels.simd.registers import Sums
from tinygrad_lite.kernels.simd.vectors import write


@functools.cache
def available() -> bool:
    """Tell whether kernels may use the instructions."""
    from llvmlite import binding

    return HAS_AVX512 and bool(binding.get_host_cpu_features().get("avx512bf16"))


def _viewed(vector: Lanes, element: str) -> Lanes:
    like = Lanes("", element, vector.count * vector.bits // Lanes("", element).bits)
    return like.named(code.compute(f"bitcast {vector} to {like.type}"))


def _rounded(first: Lanes, second: Lanes) -> Any:
    both = Lanes("", BFLOAT16, 2 * LANES)
    return call("llvm.x86.avx512bf16.cvtne2ps2bf16.512", both, second, first)


def pair_neighbours(first: Lanes, second: Lanes) -> Lanes:
    """Round two vectors that lie end to end, and pair each even lane with the next."""
    return _viewed(_rounded(first, second), FLOAT32)


def pair_lanes(first: Lanes, second: Lanes) -> Lanes:
    """Round two vectors, and pair each lane of one with the same lane of the other."""
    order = [lane + half for lane in range(LANES) for half in (0, LANES)]
    return _viewed(_viewed(_rounded(first, second), "i16").shuffled(order), FLOAT32)


class PairSums(Sums):
    """Sums in float32, to which each lane of pairs adds two products."""

    def add_products(self, number: int, factor: Any, vectors: list[Lanes]) -> None:
        """Add to a row the products of one pair with vectors of pairs."""
        name, factor = "llvm.x86.avx512bf16.dpbf16ps.512", _viewed(self.zero.like(factor), BFLOAT16)
        for slot, total, vector in zip(self.slots[number], self.row(number), vectors, strict=True):
            write(slot, call(name, total, total, _viewed(vector, BFLOAT16), factor))
