"""Matrix products as tiles on our own pool, each computed by single-threaded BLAS."""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import get_cython_function_address

from tinygrad_lite.kernels.compiled.lanes import BYTE, INT32, Pointer
from tinygrad_lite.kernels.compiled.launch import Launch, kernel
from tinygrad_lite.kernels.compiled.native import inline, lanewise
from tinygrad_lite.kernels.compiled.vectors import given, lane_count, load, store


@lanewise
def _gemm(routine: Any, a: Any, b: Any, out: Pointer, out_step: Any, sizes: Any, add: Any) -> None:
    """Call Fortran's gemm, which takes addresses and sees our product as its transpose."""
    builder, element = out.builder, out[0]
    rows, columns, depth = sizes

    def address(number: Any) -> Any:
        return cgutils.alloca_once_value(builder, number.value)

    def flag(transposed: Any) -> Any:
        return address((ord("N") + transposed * (ord("T") - ord("N"))).to(BYTE))

    (a_data, a_step, a_transposed), (b_data, b_step, b_transposed) = a, b
    arguments = [
        *(flag(b_transposed), flag(a_transposed)),
        *(address(size.to(INT32)) for size in (columns, rows, depth)),
        address(element.like(1)),
        *(b_data.value, address(b_step.to(INT32)), a_data.value, address(a_step.to(INT32))),
        *(address(element.like(add)), out.value, address(out_step.to(INT32))),
    ]
    signature = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
    builder.call(builder.inttoptr(routine.value, signature.as_pointer()), arguments)


@inline
def _tiles(
    start: int,
    stop: int,
    a: Pointer,
    b: Pointer,
    bias: Pointer,
    out: Pointer,
    add: int,
    layout: Any,
    routine: int,
) -> float:
    m, n, k, tile_rows, tile_columns, a_transposed, b_transposed, a_batch, b_batch = layout
    across, down = (n + tile_columns - 1) // tile_columns, (m + tile_rows - 1) // tile_rows
    for tile in range(start, stop):
        batch = tile // (across * down)
        row, column = tile // across % down * tile_rows, tile % across * tile_columns
        rows, columns = min(tile_rows, m - row), min(tile_columns, n - column)
        corner = out + ((batch * m + row) * n + column)
        if given(bias):
            for line in range(rows):
                for at in range(0, columns, lane_count(out)):
                    vector = load(bias + (column + at), columns - at, 0.0)
                    store(corner + (line * n + at), columns - at, vector)
        left = a + (batch * a_batch + (row if a_transposed else row * k))
        right = b + (batch * b_batch + (column * k if b_transposed else column))
        _gemm(
            routine,
            (left, m if a_transposed else k, a_transposed),
            (right, k if b_transposed else n, b_transposed),
            corner,
            n,
            (rows, columns, k),
            add != 0 or given(bias),
        )
    return 0.0


def product(dtype: np.dtype[Any]) -> Launch:
    """Build `launch(tiles, grain, a, b, bias, out, add, layout)`."""
    name = "sgemm" if dtype == np.float32 else "dgemm"
    routine = get_cython_function_address("scipy.linalg.cython_blas", name)
    launch = kernel(_tiles, [dtype, dtype, dtype, dtype, int, [int] * 9, int])
    return lambda *arguments: launch(*arguments, routine)
