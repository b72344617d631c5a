"""Powers, exponentials and chained products of matrices."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.state import array_of
from tinygrad_lite.kernels.matmul.blas import serially
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.ops.creation import eye
from tinygrad_lite.ops.selection import WHERE
from tinygrad_lite.ops.solving import inv, square

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = ["matrix_exp", "matrix_power"]


def _exp(a: Array) -> Any:
    from scipy.linalg import expm

    return serially(expm, a.astype(np.float64)).astype(a.dtype) if a.size else a.copy()


def _exp_rule(grad: Any, a: Any) -> Any:
    """Take the upper right block of the exponential of [[a.mT, grad], [0, a.mT]]."""
    n = a.shape[-1]
    block, place = np.divmod(np.arange(2 * n), max(n, 1))
    tiled = (..., place[:, None], place)
    corner = WHERE(block[:, None] < block, grad[tiled], 0)
    return _EXP(WHERE(block[:, None] == block, a.mT[tiled], corner))[..., :n, n:]


_EXP: Op = Op("linalg_matrix_exp", _exp, [_exp_rule])


def matrix_exp(input: Tensor) -> Tensor:
    """Return the sum of `matrix_power(input, k) / k!` over k = 0, 1, 2 and so on."""
    return apply(_EXP, square("matrix_exp", input))


def matrix_power(input: Tensor, n: int) -> Tensor:
    """Multiply each matrix by itself `n` times, or its inverse if `n` is negative."""
    shape, n = array_of(input).shape, operator.index(n)
    if len(shape) < 2 or shape[-1] != shape[-2]:
        raise RuntimeError(f"matrix_power expects square matrices, got shape {shape}")
    if n == 0:
        return input.clone().copy_(eye(shape[-1], dtype=input.dtype, device=input.device))
    result = base = inv(input) if n < 0 else input.clone()
    for digit in f"{abs(n):b}"[1:]:
        result = result @ result @ base if digit == "1" else result @ result
    return result


def multi_dot(tensors: Sequence[Tensor]) -> Tensor:
    """Multiply matrices in the order that takes least work. The first and last may be vectors."""
    shapes = [array_of(x).shape for x in tensors]
    ranks = [len(shape) for shape in shapes]
    if len(ranks) < 2 or {ranks[0], ranks[-1]} - {1, 2} or set(ranks[1:-1]) - {2}:
        raise RuntimeError(f"multi_dot expects two or more matrices, got shapes {shapes}")
    sizes = [(1, *shapes[0])[-2], *(shape[0] for shape in shapes[1:]), (*shapes[-1], 1)[1]]

    @functools.cache
    def best(start: int, stop: int) -> tuple[int, int]:
        """Return the least cost of this stretch, and where to cut it for that."""
        ends = sizes[start] * sizes[stop]
        cuts = range(start + 1, stop)
        costs = [(best(start, at)[0] + best(at, stop)[0] + ends * sizes[at], at) for at in cuts]
        return min(costs, default=(0, start))

    return _chain(tensors, best, 0, len(shapes))


def _chain(tensors: Sequence[Tensor], best: Any, start: int, stop: int) -> Tensor:
    if stop - start == 1:
        return tensors[start]
    cut = best(start, stop)[1]
    return _chain(tensors, best, start, cut) @ _chain(tensors, best, cut, stop)
